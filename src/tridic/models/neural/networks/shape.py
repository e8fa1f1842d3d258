"""What tells one network from another: its fixed shape, and the sizes that users can set."""

import os
from typing import Any, Literal, NamedTuple

from pydantic import Field, field_validator

from tridic.models.neural.model import Location, NeuralSettings

POOL = 3  # Positions that become one between a convolution and the recurrent layer on top of it.


class Shape(NamedTuple):
    widths: tuple[int, ...] = ()  # A convolution for each.
    cell: Literal["gru", "lstm"] | None = None
    stacked: bool = False  # The recurrent layer reads the convolution's output, not the words.
    reads_previous_act: bool = False


class NetworkSettings(NeuralSettings):
    dimensions: int = Field(100, ge=1, le=2048, description="Of word vectors that are learnt with the network.")
    filters: int = Field(128, ge=1, le=4096, description="Of each convolution.")
    units: int | None = Field(None, ge=1, le=2048, description="Of each direction. Default: 32, or 64 for long fields.")
    name_units: int = Field(64, ge=1, le=2048, description="Of the branch of a names field.")
    hidden: int = Field(128, ge=0, le=8192, description="Units of the dense layer; 0 leaves it out.")
    dropout: float = Field(0.5, ge=0, lt=1, description="Before the output layer.")
    epochs: int = Field(30, ge=1, le=1000, description="At most.")
    patience: int = Field(3, ge=1, description="Stop after so many epochs with no gain on held-out groups.")
    batch_size: int = Field(32, ge=1, le=65536, description="Rows to a step.")
    learning_rate: float = Field(1e-3, gt=0, description="Adam's.")
    minutes: float | None = Field(None, gt=0, description="Stop after this time at the latest.")
    max_tokens: int = Field(300, ge=1, le=10_000, description="Longer fields are cut.")
    lemmas: str | None = Field(None, description="Read lemmas of this language, such as cs, in place of word forms.")
    word_vectors: tuple[Location, ...] = Field((), description=".vec files, apart by commas; an earlier one wins.")
    tune_vectors: bool = Field(True, description="Go on training the vectors of `word_vectors`.")
    spare_words: int = Field(100_000, ge=0, description="Words of `word_vectors` to keep though training lacks them.")

    @field_validator("word_vectors", mode="before")
    @classmethod
    def _as_paths(cls, given: Any) -> Any:
        if isinstance(given, str | os.PathLike):
            given = [given] if os.path.isfile(given) else [part.strip() for part in str(given).split(",")]
        return [str(path) for path in given if path] if isinstance(given, list | tuple) else given
