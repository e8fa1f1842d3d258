"""Explanations as users read them: `title: algebra, matematica; authors: Bergamini`, the weightiest first."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tridic.kernels import kernel
from tridic.models.base import Model
from tridic.models.scores import places_of, values
from tridic.text.tokens import Tokens, tokenize

_MOST_WORDS = 4
_LEAST_SHARE = 0.2  # Of the credit of the row's weightiest word.
_MOST_OMISSIONS = 24  # Words tried in each field of a row; every one costs a prediction.


class Reasons(NamedTuple):
    """Words of one field, with the row of each and how much it speaks for that row's chosen class."""

    field: str
    rows: np.ndarray
    hashes: np.ndarray  # Equal for one word.
    credits: np.ndarray
    spell: Callable[[np.ndarray], pl.Series]  # The words at these places. Only the few that are shown become text.


def word_credits(field: str, words: Tokens, credits: np.ndarray) -> Reasons:
    """The words that have some credit."""
    tokens = np.flatnonzero(credits > 0)
    rows = np.repeat(np.arange(len(words.offsets) - 1), np.diff(words.offsets))[tokens]

    def as_typed(places: np.ndarray) -> pl.Series:
        return _cut(words, *words.spans[tokens[places]].astype(np.int64).T)

    return Reasons(field, rows, words.hashes[tokens], credits[tokens], as_typed)


def describe(reasons: Sequence[Reasons], rows: int) -> pl.Series:
    """One explanation for each of so many rows."""
    sizes = [len(found.rows) for found in reasons]
    fields = np.repeat(np.arange(len(reasons)), sizes)
    of_rows = np.concatenate([found.rows for found in reasons])
    hashes = np.concatenate([found.hashes for found in reasons])
    credits = np.concatenate([found.credits for found in reasons], dtype=np.float64)
    picks = np.full((_MOST_WORDS, rows), -1)
    _pick(np.argsort(of_rows, kind="stable"), of_rows, fields, hashes, credits, picks)

    # A pick of -1 means no word, so each list that picks point into ends in a null.
    shown, starts = np.sort(picks[picks >= 0]), np.cumsum([0, *sizes])
    spelt = [found.spell(shown[fields[shown] == place] - starts[place]) for place, found in enumerate(reasons)]
    words = pl.concat(spelt, rechunk=True).extend_constant(None, 1)
    picked_words = np.where(picks < 0, -1, np.searchsorted(shown, picks))
    picked_fields = np.append(fields, -1)[picks]
    openings = pl.Series([*(f"{found.field}: " for found in reasons), None])
    joints = pl.concat([pl.Series([", "]), "; " + openings])

    pieces = [openings[picked_fields[0]], words[picked_words[0]]]
    for place in range(1, _MOST_WORDS):
        field = picked_fields[place]
        joint = np.where(field == picked_fields[place - 1], 0, field + 1)
        pieces += [joints[np.where(field < 0, -1, joint)], words[picked_words[place]]]
    return pl.select(pl.concat_str(pieces, ignore_nulls=True)).to_series().replace("", None)


@kernel
def _pick(
    order: np.ndarray,
    of_rows: np.ndarray,
    fields: np.ndarray,
    hashes: np.ndarray,
    credits: np.ndarray,
    picks: np.ndarray,
) -> None:
    """Fills `picks`, places by rows: each row's weightiest distinct words, those of one field together."""
    start = 0
    for row in range(picks.shape[1]):
        end, least = start, 0.0
        while end < len(order) and of_rows[order[end]] == row:
            end += 1
        for count in range(_MOST_WORDS):
            best, top = -1, least
            for at in range(start, end):
                if credits[order[at]] > top:
                    best, top = order[at], credits[order[at]]
            if best < 0:
                break
            least = max(least, _LEAST_SHARE * top)
            for at in range(start, end):
                if fields[order[at]] == fields[best] and hashes[order[at]] == hashes[best]:
                    credits[order[at]] = 0
            place = count
            for earlier in range(count):
                if fields[picks[earlier, row]] == fields[best]:
                    place = earlier + 1
            for later in range(count, place, -1):
                picks[later, row] = picks[later - 1, row]
            picks[place, row] = best
        start = end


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
    reasons: dict[str, list[Reasons]] = {label: [] for label in chosen}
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
            reasons[label].append(word_credits(field, words, credits))
    return {label: describe(found, batch.height) for label, found in reasons.items()}


def _cut(words: Tokens, starts: np.ndarray, ends: np.ndarray) -> pl.Series:
    if not len(starts):
        return pl.Series(dtype=pl.String)
    lengths = np.maximum(ends - starts, 0)  # Tokens that one sign expands to overlap.
    gathered = np.empty(lengths.sum(), np.uint8)  # polars would take milliseconds just to receive the whole text.
    _gather(words.text, np.ascontiguousarray(starts), lengths, gathered)
    whole = pl.lit(gathered.tobytes(), pl.Binary)
    spans = pl.DataFrame({"start": np.cumsum(lengths) - lengths, "length": lengths})
    return spans.select(whole.bin.slice(pl.col("start"), pl.col("length")).cast(pl.String)).to_series()


@kernel
def _gather(text: np.ndarray, starts: np.ndarray, lengths: np.ndarray, gathered: np.ndarray) -> None:
    count = 0
    for span in range(len(starts)):
        for at in range(starts[span], starts[span] + lengths[span]):
            gathered[count] = text[at]
            count += 1
