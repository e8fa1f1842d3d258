"""Rows of unequal length, and batches that waste little on padding."""

import math
from collections.abc import Mapping
from typing import NamedTuple, Protocol

import numpy as np

NO_ROW = -1
_BATCHES_SORTED_TOGETHER = 50
_TOKENS_WORTH_A_PIECE = 150  # On a CPU, a pass through an encoder costs about so many besides its own.


class Batch(NamedTuple):
    inputs: Mapping[str, np.ndarray]
    rows: np.ndarray  # For each line of the network's output, the row that it speaks of, or NO_ROW.


class Feed(Protocol):
    """A table in the form that one network reads."""

    def plan(self, wanted: np.ndarray, random: np.random.Generator | None = None) -> list[np.ndarray]:
        """One pass over the rows of the mask `wanted`, as an entry for each batch: shuffled, if for training."""

    def load(self, entry: np.ndarray, random: np.random.Generator | None = None) -> Batch: ...


def offsets_of(lengths: np.ndarray) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def padded(values: np.ndarray, starts: np.ndarray, lengths: np.ndarray, width: int, filler: int = 0) -> np.ndarray:
    """The runs of `values` from `starts`, as the lines of a matrix."""
    steps = np.arange(width)
    inside = steps < lengths[:, None]
    lines = np.full(inside.shape, filler, np.int64)
    lines[inside] = values[(starts[:, None] + steps)[inside]]
    return lines


def training_batches(lengths: np.ndarray, size: int, random: np.random.Generator) -> list[np.ndarray]:
    """Places in `lengths`, `size` at a time and alike in length, in a new order at every call."""
    order = random.permutation(len(lengths))
    pools = np.arange(len(order)) // (size * _BATCHES_SORTED_TOGETHER)
    order = order[np.lexsort((lengths[order], pools))]
    return [order[first : first + size] for first in random.permutation(range(0, len(order), size))]


def pieces(lengths: np.ndarray, most_tokens: int) -> list[np.ndarray]:
    """Places in a batch's `lengths`, in pieces that are read in turn: none too large, and none padded much."""

    def cut(places: np.ndarray) -> list[np.ndarray]:
        own = lengths[places]
        saved = np.arange(1, len(own) + 1) * (own[-1] - own)  # The padding, by a cut after each place.
        if saved.max() > _TOKENS_WORTH_A_PIECE:
            at = 1 + int(saved.argmax())
        elif len(own) > 1 and len(own) * own[-1] > most_tokens:
            at = max(1, len(own) // math.ceil(len(own) * own[-1] / most_tokens))
        else:
            return [places]
        return cut(places[at:]) + cut(places[:at])

    return cut(np.argsort(lengths, kind="stable"))


def scoring_batches(lengths: np.ndarray, tokens: int) -> list[np.ndarray]:
    """Places in `lengths`, the longest first, with about so many tokens to a batch."""
    order, batches, first = np.argsort(-lengths, kind="stable"), [], 0
    while first < len(order):
        size = max(1, tokens // max(1, int(lengths[order[first]])))
        batches.append(order[first : first + size])
        first += size
    return batches
