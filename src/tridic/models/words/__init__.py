"""What words mean: a table of vectors for Czech, Slovak, English and German. Only training reads it."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from safetensors.numpy import load_file

from tridic.models.linear.bags import salt
from tridic.models.linear.design import TEXT_GRAMS
from tridic.models.linear.keys import build_index, look_up_all, number_keys
from tridic.text.tokens import combine, tokenize

LANGUAGES = ("cs", "sk", "en", "de")
DIMENSIONS = 128
_PAST_RAREST = 100_000
_TELLING_LENGTH = 0.7  # About that of a common noun's vector.
_LEAST_SHARE = 0.15  # A further language counts as spoken in some text if it alone has so many of its distinct words.


class Language(NamedTuple):
    """Forms and vectors come commonest first. A vector is the longer, the more its word says."""

    keys: np.ndarray
    rows: np.ndarray  # Each form's vector. Rare forms of one lemma share one.
    vectors: np.ndarray  # int8.
    steps: np.ndarray  # For each vector, what 1 in it is worth.
    slots: np.ndarray  # The index of `keys`.

    def at(self, rows: np.ndarray) -> np.ndarray:
        return self.vectors[rows] * self.steps[rows, None]


class Meanings(NamedTuple):
    """What the table has for some distinct words."""

    places: np.ndarray  # Those of the words that have a vector.
    vectors: np.ndarray
    languages: list[Language]  # Those that the words are in, the main one first.
    coverage: float  # The share of the words that are in these languages.


def word_keys(hashes: np.ndarray) -> np.ndarray:
    """The keys of tokens in the table, which are also those of their bare words in a linear model."""
    return combine(hashes, salt(TEXT_GRAMS))  # type: ignore[arg-type, return-value]


def find_meanings(keys: np.ndarray, keep_accents: bool = False) -> Meanings:
    """A word that several languages have, such as `most` or `rad`, is read in the one that has the most of `keys`."""
    languages = [_language(code, keep_accents) for code in LANGUAGES]
    found = [look_up_all(language.slots, keys) for language in languages]
    missing = np.ones(len(keys), np.bool_)
    places, vectors, spoken, coverage = [], [], [], 0.0
    while languages:
        # The word lists overlap in their rare words, so those count for less.
        best = int(np.argmax([np.sum(1 - rows[missing & (rows > 0)] / _PAST_RAREST) for rows in found]))
        language, rows = languages.pop(best), found.pop(best)
        own = np.flatnonzero(missing & (rows > 0))
        missing[own] = False
        places.append(own)
        vectors.append(language.at(rows[own] - 1))
        if len(own) > _LEAST_SHARE * len(keys):
            spoken.append(language)
            coverage += len(own) / len(keys)
    return Meanings(np.concatenate(places), np.concatenate(vectors), spoken, coverage)


def text_vectors(texts: pl.Series) -> np.ndarray:
    """For each text, the sum of its words' vectors: all zeros if the table has none of them."""
    from scipy.sparse import csr_array

    tokens = tokenize(texts)
    keys = word_keys(tokens.hashes)
    words, firsts = number_keys(keys)
    meanings = find_meanings(keys[firsts])
    counts = csr_array((np.ones(len(words), np.float32), words, tokens.offsets), shape=(len(texts), len(firsts)))
    return counts[:, meanings.places] @ meanings.vectors


def name_vectors(names: Sequence[str]) -> np.ndarray:
    """What sets each class's name apart from the others. One such as `B`, `7` or `yes` says little, and is short."""
    vectors = text_vectors(as_words(names))
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), _TELLING_LENGTH)
    return vectors - vectors.mean(axis=0)


def as_words(names: Sequence[str]) -> pl.Series:
    """`card_arrival`, `CardArrival` and `CARD-ARRIVAL` as people would write them."""
    spaced = pl.Series(names, dtype=pl.String).str.replace_all(r"(\p{Ll})(\p{Lu})", "$1 $2")
    return spaced.str.replace_all(r"[_/|>-]+", " ").str.to_lowercase()


@cache
def _language(code: str, keep_accents: bool) -> Language:
    stored = load_file(Path(__file__).with_name(f"{code}.safetensors"))
    keys = word_keys(tokenize(pl.Series([stored["forms"].tobytes().decode()]), keep_accents).hashes)
    rows = stored["rows"].astype(np.uint32)
    return Language(keys, rows, stored["vectors"], stored["steps"].astype(np.float32), build_index(keys, rows))
