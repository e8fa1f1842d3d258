"""The seven networks of the theses, as presets over one set of blocks. docs/neural.md draws them."""

from pydantic import Field

from tridic.models.neural.networks.model import Network
from tridic.models.neural.networks.shape import NetworkSettings, Shape


class Cnn1Settings(NetworkSettings):
    filters: int = Field(40, ge=1, le=4096, description="Of each convolution.")
    hidden: int = Field(256, ge=0, le=8192, description="Units of the dense layer; 0 leaves it out.")


class Cnn2Settings(NetworkSettings):
    filters: int = Field(100, ge=1, le=4096, description="Of each convolution.")
    hidden: int = Field(0, ge=0, le=8192, description="Units of the dense layer; 0 leaves it out.")


class BiLstmSettings(NetworkSettings):
    units: int | None = Field(100, ge=1, le=2048, description="Of each recurrent direction.")
    hidden: int = Field(0, ge=0, le=8192, description="Units of the dense layer; 0 leaves it out.")


class Cnn(Network):
    kind = "cnn"
    shape = Shape(widths=(3,))


class Gru(Network):
    kind = "gru"
    shape = Shape(cell="gru")


class DeepCnnGru(Network):
    kind = "deep-cnn-gru"
    shape = Shape(widths=(3,), cell="gru", stacked=True)


class DualCnnGru(Network):
    kind = "dual-cnn-gru"
    shape = Shape(widths=(3,), cell="gru")


class Cnn1(Network):
    kind = "cnn1"
    settings_type = Cnn1Settings
    shape = Shape(widths=(4,))


class Cnn2(Network):
    kind = "cnn2"
    settings_type = Cnn2Settings
    shape = Shape(widths=(3, 4, 5))


class BiLstm(Network):
    kind = "bilstm"
    settings_type = BiLstmSettings
    shape = Shape(cell="lstm", reads_previous_act=True)
