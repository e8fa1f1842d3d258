"""A trained linear model: one vector of class scores for each known term, so that predicting is look-ups and adds."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from tridic.errors import InputError
from tridic.kernels import inlined, kernel
from tridic.models.linear.bags import NO_GRAMS, Bag, BagMaker
from tridic.models.linear.keys import build_index, look_up
from tridic.models.linear.lanes import WIDTH, load, spread, store
from tridic.models.linear.terms import Terms
from tridic.models.linear.weighting import (
    MOST_LETTERS,
    MOST_PARTS,
    PLAIN_SUM,
    Weighting,
    most_parts,
    scale_bags,
    spell,
    word_squared_norm,
)
from tridic.text.tokens import Tokens

_LEVELS = 4095  # Finer steps change no prediction, and make a model file larger.
_FORMAT_1_NAMES = {"term_energies": "term_squared_norms"}


class Lookup(NamedTuple):
    term_keys: np.ndarray  # Term N has row N of the weights.
    term_squared_norms: np.ndarray
    part_keys: np.ndarray
    part_rows: np.ndarray
    weights: np.ndarray  # int16 rows of all labels' classes, flat, and one vector of padding.
    steps: np.ndarray  # For each class, what 1 in `weights` is worth.
    biases: np.ndarray
    term_index: np.ndarray
    part_index: np.ndarray

    @classmethod
    def of(cls, **arrays: np.ndarray) -> "Lookup":
        """From everything but the indexes, which are quicker to make than to store."""
        arrays = {_FORMAT_1_NAMES.get(name, name): array for name, array in arrays.items()}
        sizes = {name: len(array) for name, array in arrays.items()}
        rows = max(sizes["term_keys"], int(arrays["part_rows"].max(initial=0)) + (sizes["part_rows"] > 0))
        alike = (("term_keys", "term_squared_norms"), ("part_keys", "part_rows"), ("steps", "biases"))
        # Kernels do not check bounds, and these arrays may come from a file.
        if any(sizes[one] != sizes[other] for one, other in alike) or sizes["weights"] < rows * sizes["steps"] + WIDTH:
            raise InputError("model-weights-damaged", "the model's weights do not fit together; train it again")
        term_index = build_index(arrays["term_keys"], np.arange(sizes["term_keys"], dtype=np.uint32))
        return cls(**arrays, term_index=term_index, part_index=build_index(arrays["part_keys"], arrays["part_rows"]))

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: array for name, array in self._asdict().items() if not name.endswith("_index")}


def empty_weights(rows: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """`Lookup.weights` to be filled, and a view of it by rows and classes."""
    flat = np.zeros(rows * classes + WIDTH, np.int16)
    return flat, flat[:-WIDTH].reshape(rows, classes)


def quantize(weights: np.ndarray, into: np.ndarray) -> float:
    """Round `weights`, which are spoilt, into the first columns' worth of int16; return the step."""
    step = max(float(weights.max(initial=0)), -float(weights.min(initial=0)), 1e-9) / _LEVELS
    weights *= np.float32(1 / step)
    into[:] = np.rint(weights, out=weights)[:, : into.shape[1]]
    return step


class Hits(NamedTuple):
    """A sparse matrix of rows by rows of the weights. Row N has those from `offsets[N]` up to `offsets[N + 1]`."""

    offsets: np.ndarray
    rows: np.ndarray
    factors: np.ndarray
    entries: np.ndarray  # The entry of the terms that each stems from.


class Found:
    """Some rows, looked up."""

    def __init__(self, lookup: Lookup, maker: BagMaker, table: pl.DataFrame, weighting: Weighting | None) -> None:
        self._lookup, self._maker, self._reading = lookup, maker, maker.read(table)
        self.hits = find_hits(lookup, maker.records, weighting or PLAIN_SUM, self._reading.words, self._reading.terms)

    @cached_property
    def bags(self) -> list[Bag]:
        return self._maker.bags(self._reading)

    def scores(self) -> np.ndarray:
        """Rows by classes."""
        return add_hits(self._lookup, self.hits)

    def credits(self, chosen: np.ndarray) -> list[np.ndarray]:
        """For each bag, how much each of its entries adds to the score of its row's `chosen` column."""
        terms, rows = self._reading.terms, self._reading.rows
        credits = np.zeros(len(terms.keys), np.float32)
        _credit(self._lookup, self.hits, chosen, credits)
        return np.split(credits, terms.offsets[rows:-1:rows])


@kernel
def find_hits(lookup: Lookup, recipes: np.ndarray, weighting: Weighting, words: Tokens, terms: Terms) -> Hits:
    """A known term is one hit. An unknown word has one for each of its known parts."""
    bags, rows = len(recipes), (len(terms.offsets) - 1) // len(recipes)
    found = np.empty(len(terms.keys), np.uint32)
    for entry in range(len(found)):  # In a loop of their own, the waits for memory overlap.
        found[entry] = look_up(lookup.term_index, terms.keys[entry])
    room = len(found) + 1
    for bag in range(bags):
        if recipes[bag]["gram_salt"] != NO_GRAMS:
            for entry in range(terms.offsets[bag * rows], terms.offsets[(bag + 1) * rows]):
                room += (found[entry] == 0) * most_parts(words.spans, terms.tokens[entry])

    offsets, bag_ends = np.empty(rows + 1, np.int64), np.empty(bags, np.int64)
    hits = Hits(offsets, np.empty(room, np.uint32), np.empty(room, np.float32), np.empty(room, np.uint32))
    letters, parts = np.empty(MOST_LETTERS, np.uint64), np.empty(MOST_PARTS, np.uint64)
    scales, bag_weights = np.empty(bags, np.float32), recipes["weight"]
    count = offsets[0] = 0
    for row in range(rows):
        for bag in range(bags):
            gram_salt, squared_norm = recipes[bag]["gram_salt"], np.float32(0)
            cell = bag * rows + row
            for entry in range(np.uint64(terms.offsets[cell]), np.uint64(terms.offsets[cell + 1])):
                term = found[entry]
                count = _add_hit(hits, count, term, 1.0, entry)
                if gram_salt == NO_GRAMS:
                    squared_norm += np.float32(1)
                elif term:
                    squared_norm += lookup.term_squared_norms[np.uint64(term - 1)]
                else:
                    part_count = spell(words, terms.tokens[entry], gram_salt, letters, parts, 0)
                    squared_norm += word_squared_norm(part_count, weighting)
                    for part in range(part_count):
                        known = np.uint32(look_up(lookup.part_index, parts[part]))
                        count = _add_hit(hits, count, known, weighting.gram if part else weighting.bare_word, entry)
            scales[bag], bag_ends[bag] = squared_norm, count
        offsets[row + 1] = count
        if weighting.floor:
            scale_bags(scales, bag_weights, weighting)
            start = offsets[row]
            for bag in range(bags):
                for hit in range(np.uint64(start), np.uint64(bag_ends[bag])):
                    hits.factors[hit] *= scales[bag]
                start = bag_ends[bag]
    return Hits(offsets, hits.rows[:count], hits.factors[:count], hits.entries[:count])


@inlined
def _add_hit(hits: Hits, count: int, found: np.uint32, factor: float, entry: int) -> int:
    """`found` is what `look_up` gave. A miss is written too, and then overwritten, which costs less than a branch."""
    at = np.uint64(count)
    hits.rows[at], hits.factors[at], hits.entries[at] = found - 1, factor, entry
    return count + int(found > 0)


@kernel
def add_hits(lookup: Lookup, hits: Hits) -> np.ndarray:
    """The scores, rows by classes."""
    rows, classes = len(hits.offsets) - 1, len(lookup.steps)
    scores, totals = np.empty((rows, classes), np.float32), np.empty(classes + WIDTH, np.float32)
    for row in range(rows):
        for first in range(0, classes, WIDTH):  # The last vector reads into the next row; those lanes are never used.
            total = spread(0)
            for hit in range(np.uint64(hits.offsets[row]), np.uint64(hits.offsets[row + 1])):
                total = total + load(lookup.weights, hits.rows[hit] * classes + first) * hits.factors[hit]
            store(totals, first, total)
        for column in range(classes):
            scores[row, column] = totals[column] * lookup.steps[column] + lookup.biases[column]
    return scores


@kernel
def _credit(lookup: Lookup, hits: Hits, chosen: np.ndarray, credits: np.ndarray) -> None:
    for row in range(len(chosen)):
        for hit in range(hits.offsets[row], hits.offsets[row + 1]):
            weight = lookup.weights[hits.rows[hit] * len(lookup.steps) + chosen[row]] * lookup.steps[chosen[row]]
            credits[hits.entries[hit]] += weight * hits.factors[hit]
