"""Pretrained Hugging Face encoders, for `vectors` and `transformer`."""

from typing import Literal

from pydantic import Field

from tridic.models.neural.model import Location, NeuralSettings

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
MAX_TOKENS = 256


class EncoderSettings(NeuralSettings):
    encoder: Location = Field(MULTILINGUAL, min_length=1, description="A Hugging Face model, or a folder with one.")
    max_tokens: int = Field(MAX_TOKENS, ge=8, le=8192, description="Longer rows are cut, the longest fields first.")
    precision: Literal["auto", "bf16", "fp32"] = Field("auto", description="Of training; auto is bf16 where native.")
