"""Explanations as users read them: `title: algebra, matematica; authors: Bergamini`, the weightiest first."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from tridic.kernels import inlined, kernel
from tridic.models.base import Model
from tridic.models.scores import places_of, values
from tridic.text.packing import END, unpack
from tridic.text.tokens import Tokens, tokenize_columns

_MOST_WORDS = 4
_LEAST_SHARE = 0.2  # Of the credit of the row's weightiest word.
_MOST_OMISSIONS = 24  # Words tried in each field of a row; every one costs a prediction.
_COMMA, _SEMICOLON, _SPACE = b",; "


def describe(fields: Sequence[str], words: Tokens, credits: np.ndarray) -> pl.Series:
    """One explanation for each row. `words` has all rows of each field in turn, and `credits` a number for each."""
    rows = (len(words.offsets) - 1) // len(fields)
    picks = np.full((rows, _MOST_WORDS, 2), -1)
    size = _pick(words, credits, np.empty((len(credits), 2), np.int64), picks)
    openings = [f"{field}: ".replace(chr(END), "").encode() for field in fields]
    starts = np.cumsum([0, *map(len, openings)])
    around_a_word = max(map(len, openings)) + len("; ") + 1
    text = np.empty(size + rows * _MOST_WORDS * around_a_word, np.uint8)
    size = _spell(words, picks, np.frombuffer(b"".join(openings), np.uint8), starts, text)
    return unpack(text[:size]).replace("", None)


def after_doubts(doubts: pl.Series, evidence: pl.Series | pl.Expr) -> pl.Expr:
    """Why a row is marked, and then the words that decided. Either may be null."""
    return pl.concat_str(doubts, evidence, separator=" ", ignore_nulls=True).replace("", None)


@kernel
def _pick(words: Tokens, credits: np.ndarray, rivals: np.ndarray, picks: np.ndarray) -> int:
    """Fill in the token and the field of each row's weightiest distinct words, those of one field together.

    Returns their bytes in all. `rivals` is room for those tokens of a row that may be picked.
    """
    rows, size = len(picks), 0
    for row in range(rows):
        count, least = 0, 0.0
        for field in range((len(words.offsets) - 1) // rows):
            for token in range(words.offsets[field * rows + row], words.offsets[field * rows + row + 1]):
                if credits[token] > least:
                    rivals[count, 0], rivals[count, 1] = token, field
                    count, least = count + 1, max(least, _LEAST_SHARE * credits[token])
        for rank in range(_MOST_WORDS):
            best, of_field, top = -1, -1, least
            for at in range(count):
                if rivals[at, 1] >= 0 and credits[rivals[at, 0]] > top:
                    best, of_field, top = rivals[at, 0], rivals[at, 1], credits[rivals[at, 0]]
            if best < 0:
                break
            for at in range(count):
                if rivals[at, 1] == of_field and words.hashes[rivals[at, 0]] == words.hashes[best]:
                    rivals[at, 1] = -1
            place = rank
            for earlier in range(rank):
                if picks[row, earlier, 1] == of_field:
                    place = earlier + 1
            for later in range(rank, place, -1):
                picks[row, later, 0], picks[row, later, 1] = picks[row, later - 1, 0], picks[row, later - 1, 1]
            picks[row, place, 0], picks[row, place, 1] = best, of_field
            size += words.spans[best, 1] - words.spans[best, 0]
    return size


@kernel
def _spell(words: Tokens, picks: np.ndarray, openings: np.ndarray, starts: np.ndarray, text: np.ndarray) -> int:
    """Write the explanations as packed text, and return its size."""
    size = 0
    for row in range(len(picks)):
        before = -1
        for place in range(_MOST_WORDS):
            token, field = picks[row, place, 0], picks[row, place, 1]
            if token < 0:
                break
            if place:
                text[size], text[size + 1] = _COMMA if field == before else _SEMICOLON, _SPACE
                size += 2
            if field != before:
                size = _copy(openings, starts[field], starts[field + 1], text, size)
            size = _copy(words.text, np.int64(words.spans[token, 0]), np.int64(words.spans[token, 1]), text, size)
            before = field
        text[size] = END
        size += 1
    return size


@inlined
def _copy(source: np.ndarray, start: Any, end: Any, text: np.ndarray, size: int) -> int:
    for at in range(start, end):
        text[size] = source[at]
        size += 1
    return size


def explain_by_omission(
    model: Model[Any], batch: pl.DataFrame, chosen: Mapping[str, np.ndarray]
) -> dict[str, pl.Series]:
    """For any kind of model: a word's credit is how much the chosen class loses when the word is left out."""

    def lead(table: pl.DataFrame, rows: np.ndarray) -> dict[str, np.ndarray]:
        scores = model.scores(model.roles.each_alone(table))
        places = np.arange(len(rows))
        return {
            label: values(scores[label])[places, places_of(scores[label], picks[rows])]
            - values(scores[label]).mean(axis=1)
            for label, picks in chosen.items()
        }

    whole = lead(batch, np.arange(batch.height))
    fields = model.roles.fields
    all_words = tokenize_columns([batch[field] for field in fields])
    credits = {label: np.zeros(len(all_words.hashes)) for label in chosen}
    for place, field in enumerate(fields):
        words = all_words.of_rows(place * batch.height, (place + 1) * batch.height)
        rows = np.repeat(np.arange(batch.height), np.diff(words.offsets))
        tokens = np.flatnonzero(np.arange(len(rows)) - words.offsets[rows] < _MOST_OMISSIONS)
        if not len(tokens):
            continue
        rows, spans = rows[tokens], words.spans.astype(np.int64)
        before = _cut(words, spans[words.offsets[rows], 0], spans[tokens, 0])
        after = _cut(words, spans[tokens, 1], spans[words.offsets[rows + 1] - 1, 1])
        without = lead(batch[rows].with_columns((before + after).alias(field)), rows)
        for label in chosen:
            credits[label][all_words.offsets[place * batch.height] + tokens] = whole[label][rows] - without[label]
    return {label: describe(fields, all_words, credits[label]) for label in chosen}


def _cut(words: Tokens, starts: np.ndarray, ends: np.ndarray) -> pl.Series:
    lengths = np.maximum(ends - starts, 0)  # Tokens that one sign expands to overlap.
    whole = pl.lit(words.text.tobytes(), pl.Binary)
    spans = pl.DataFrame({"start": starts, "length": lengths})
    return spans.select(whole.bin.slice(pl.col("start"), pl.col("length")).cast(pl.String)).to_series()
