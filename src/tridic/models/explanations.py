"""Explanations as users read them: `title: algebra, matematica; authors: Bergamini`, the weightiest first."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from tridic.models.base import Model
from tridic.text.tokens import Tokens, tokenize

_MOST_WORDS = 4
_LEAST_SHARE = 0.2  # Of the credit of the row's weightiest word.
_MOST_OMISSIONS = 24  # Words tried in each field of a row; every one costs a prediction.


def word_credits(column: pl.Series, words: Tokens, credits: np.ndarray) -> pl.DataFrame:
    """For `describe`: the words of `column`, as they were typed, that have some credit."""
    tokens = np.flatnonzero(credits > 0)
    rows = np.searchsorted(words.offsets, tokens, side="right") - 1
    spans = words.spans[tokens].astype(np.int64)
    return credited(rows, column.name, _cut(words, spans[:, 0], spans[:, 1]), credits[tokens])


def credited(rows: np.ndarray, field: str, words: pl.Series, credits: np.ndarray) -> pl.DataFrame:
    """For `describe`: what speaks for the chosen class in each of `rows`, and how much."""
    columns = [pl.Series("row", rows, pl.Int64), words.alias("word"), pl.Series("credit", credits, pl.Float64)]
    return pl.DataFrame(columns).with_columns(field=pl.lit(field))


def describe(reasons: Sequence[pl.DataFrame], rows: int) -> pl.Series:
    """One explanation for each row, from frames that `credited` made."""
    credit = pl.col("credit")
    lines = (
        pl.concat(reasons)
        .lazy()
        .filter(credit > 0, credit >= _LEAST_SHARE * credit.max().over("row"))
        .sort("row", "credit", descending=[False, True], maintain_order=True)
        .unique(["row", "field", "word"], keep="first", maintain_order=True)
        .filter(pl.int_range(pl.len()).over("row") < _MOST_WORDS)
        .group_by("row", "field", maintain_order=True)
        .agg("word")
        .group_by("row", maintain_order=True)
        .agg(line=pl.col("field") + ": " + pl.col("word").list.join(", "))
        .select("row", pl.col("line").list.join("; "))
        .collect()
    )
    return pl.Series(dtype=pl.String).clear(rows).scatter(lines["row"], lines["line"])


def explain_by_omission(
    model: Model[Any], batch: pl.DataFrame, chosen: Mapping[str, np.ndarray]
) -> dict[str, pl.Series]:
    """For any kind of model: a word's credit is how much the chosen class loses when the word is left out."""

    def lead(table: pl.DataFrame, rows: np.ndarray) -> dict[str, np.ndarray]:
        if model.roles.dialogue:  # Each variant stands alone, or it would be read as its neighbours' context.
            table = table.with_columns(pl.int_range(pl.len()).cast(pl.String).alias(model.roles.dialogue))
        scores = model.scores(table)
        places = np.arange(len(rows))
        return {
            label: scores[label][places, picks[rows]] - scores[label].mean(axis=1) for label, picks in chosen.items()
        }

    whole = lead(batch, np.arange(batch.height))
    reasons: dict[str, list[pl.DataFrame]] = {label: [] for label in chosen}
    for field in model.roles.fields:
        words = tokenize(batch[field])
        rows = np.repeat(np.arange(batch.height), np.diff(words.offsets))
        tokens = np.flatnonzero(np.arange(len(rows)) - words.offsets[rows] < _MOST_OMISSIONS)
        rows, spans = rows[tokens], words.spans.astype(np.int64)
        before = _cut(words, spans[words.offsets[rows], 0], spans[tokens, 0])
        after = _cut(words, spans[tokens, 1], spans[words.offsets[rows + 1] - 1, 1])
        without = lead(batch[rows].with_columns((before + after).alias(field)), rows) if len(rows) else None
        for label in chosen:
            credits = np.zeros(len(words.hashes))
            if without:
                credits[tokens] = whole[label][rows] - without[label]
            reasons[label].append(word_credits(batch[field], words, credits))
    return {label: describe(found, batch.height) for label, found in reasons.items()}


def _cut(words: Tokens, starts: np.ndarray, ends: np.ndarray) -> pl.Series:
    if not len(starts):
        return pl.Series(dtype=pl.String)
    whole = pl.lit(words.text.tobytes(), pl.Binary)
    spans = pl.DataFrame({"start": starts, "length": ends - starts})
    return spans.select(whole.bin.slice(pl.col("start"), pl.col("length")).cast(pl.String)).to_series()
