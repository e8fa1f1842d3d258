"""A table's fields as numbered words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from tridic.messages import notify
from tridic.models.neural.networks.shape import POOL, NetworkSettings
from tridic.models.neural.training.batches import Batch, offsets_of, padded, scoring_batches, training_batches
from tridic.tables.roles import Roles
from tridic.text.lemmas import lemmatize
from tridic.text.tokens import tokenize

PADDING, UNKNOWN, FIRST_WORD = 0, 1, 2
_SCORING_TOKENS = 4096
_WORD_DROPOUT = 0.25  # A word seen N times is read as unknown in this many of N + this many of its uses.


class Ragged(NamedTuple):
    """Row N has the `values` from `offsets[N]` up to `offsets[N + 1]`."""

    values: np.ndarray
    offsets: np.ndarray

    def of_rows(self, rows: np.ndarray) -> np.ndarray:
        return self.values[np.repeat(rows, np.diff(self.offsets))]


def hash_fields(table: pl.DataFrame, roles: Roles, settings: NetworkSettings) -> list[Ragged]:
    fields, cut = [], np.zeros(table.height, np.bool_)
    for field in roles.fields:
        column = table[field]
        tokens = tokenize(
            lemmatize(column, settings.lemmas) if settings.lemmas and field not in roles.names else column
        )
        lengths = np.diff(tokens.offsets)
        cut |= lengths > settings.max_tokens
        kept = np.arange(len(tokens.hashes)) - np.repeat(tokens.offsets[:-1], lengths) < settings.max_tokens
        fields.append(Ragged(tokens.hashes[kept], offsets_of(np.minimum(lengths, settings.max_tokens))))
    if cut.any():
        notify(
            "rows-cut-to-words",
            "{n:row is|rows are} cut at the model's limit of {limit} words.",
            n=int(cut.sum()),
            limit=settings.max_tokens,
        )
    return fields


def vocabulary_places(roles: Roles) -> list[int]:
    """Which vocabulary each field uses: the text fields share the first, and each names field has its own."""
    return [1 + roles.names.index(field) if field in roles.names else 0 for field in roles.fields]


def number_words(hashes: np.ndarray, vocabulary: np.ndarray) -> np.ndarray:
    """`vocabulary` holds sorted hashes."""
    if not len(vocabulary):
        return np.full(len(hashes), UNKNOWN)
    places = np.minimum(np.searchsorted(vocabulary, hashes), len(vocabulary) - 1)
    return np.where(vocabulary[places] == hashes, places + FIRST_WORD, UNKNOWN)


@dataclass
class Words:
    """A feed, whose entries are row numbers."""

    fields: Sequence[Ragged]
    batch_size: int = 32
    dropout: Sequence[np.ndarray] = ()  # By field and word: how often training reads it as unknown.

    @classmethod
    def of(cls, hashed: Sequence[Ragged], vocabularies: Sequence[np.ndarray], roles: Roles) -> "Words":
        used = zip(hashed, vocabulary_places(roles), strict=True)
        return cls([Ragged(number_words(runs.values, vocabularies[place]), runs.offsets) for runs, place in used])

    def prepare(self, learnt: np.ndarray, vocabularies: Sequence[np.ndarray], roles: Roles) -> None:
        """Rare words are hidden now and then, which teaches the network what to do with unknown ones."""
        places = vocabulary_places(roles)
        counts = [np.zeros(len(words) + FIRST_WORD) for words in vocabularies]
        for runs, place in zip(self.fields, places, strict=True):
            counts[place] += np.bincount(runs.of_rows(learnt), minlength=len(counts[place]))
        chances = [np.where(each > 0, _WORD_DROPOUT / (_WORD_DROPOUT + each), 0) for each in counts]
        self.dropout = [chances[place] for place in places]

    def plan(self, wanted: np.ndarray, random: np.random.Generator | None = None) -> list[np.ndarray]:
        rows = np.flatnonzero(wanted)
        lengths = np.sum([np.diff(runs.offsets)[rows] for runs in self.fields], axis=0)
        if random is None:
            return [rows[batch] for batch in scoring_batches(lengths + POOL * len(self.fields), _SCORING_TOKENS)]
        return [rows[batch] for batch in training_batches(lengths, self.batch_size, random)]

    def load(self, entry: np.ndarray, random: np.random.Generator | None = None) -> Batch:
        inputs = {}
        for place, runs in enumerate(self.fields):
            starts = runs.offsets[entry]
            lengths = runs.offsets[entry + 1] - starts
            ids = padded(runs.values, starts, lengths, POOL * max(1, -(-int(lengths.max()) // POOL)), PADDING)
            if random is not None:
                ids[random.random(ids.shape) < self.dropout[place][ids]] = UNKNOWN
            inputs[f"field_{place}"] = ids
        return Batch(inputs, entry)
