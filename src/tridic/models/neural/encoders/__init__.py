"""Pretrained Hugging Face encoders, for `vectors` and `transformer`."""

from typing import Literal

import polars as pl
from pydantic import Field

from tridic.models.neural.model import Location, NeuralSettings

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MAX_TOKENS = 256
_ENGLISH_SHARE = 0.85  # Of the words.


class EncoderSettings(NeuralSettings):
    encoder: Location = Field(MULTILINGUAL, min_length=1, description="A Hugging Face model, or a folder with one.")
    max_tokens: int = Field(MAX_TOKENS, ge=8, le=8192, description="Longer rows are cut, the longest fields first.")
    precision: Literal["auto", "bf16", "int16", "fp32"] = Field(
        "auto", description="Of training; auto is the fastest on this machine."
    )


def is_english(texts: pl.Series) -> bool:
    import simplemma

    sample = texts.sample(min(len(texts), 1000), seed=0).str.slice(0, 300)
    words = sample.str.to_lowercase().str.extract_all(r"\p{L}{3,}").explode().drop_nulls()
    return sum(simplemma.is_known(word, lang="en") for word in words) > _ENGLISH_SHARE * len(words)
