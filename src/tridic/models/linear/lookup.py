"""A trained linear model: one vector of class scores for each known term, so that predicting is look-ups and adds."""

from copy import copy
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from tridic.errors import InputError
from tridic.kernels import inlined, kernel
from tridic.kernels.lanes import WIDTH, copy_lanes, load, spread, store
from tridic.models.linear.bags import NO_GRAMS, BagMaker
from tridic.models.linear.keys import build_index, look_up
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


def room_for_hits(hits: int, rows: int) -> Hits:
    """`join_hits` reads and writes whole vectors, and so needs one more."""
    arrays = (np.empty(hits + WIDTH, kind) for kind in (np.uint32, np.float32, np.uint32))
    return Hits(np.zeros(rows + 1, np.int64), *arrays)


class CellHits(NamedTuple):
    """The hits of each cell, which is one row's part of one bag, before the row's other cells set their scale."""

    hits: Hits
    squared_norms: np.ndarray
    letters: np.ndarray  # This and the next are room to spell a word in.
    parts: np.ndarray

    @classmethod
    def room(cls, hits: int, cells: int) -> "CellHits":
        letters, parts = np.empty(MOST_LETTERS, np.uint64), np.empty(MOST_PARTS, np.uint64)
        return cls(room_for_hits(hits, cells), np.empty(cells, np.float32), letters, parts)


class Found:
    """Some rows, looked up."""

    def __init__(self, lookup: Lookup, maker: BagMaker, table: pl.DataFrame, weighting: Weighting | None) -> None:
        self._lookup, self._recipes, self._weighting = lookup, maker.records, weighting or PLAIN_SUM
        self.reading = words, terms, _ = maker.read(table)
        found, cells = np.empty(len(terms.keys), np.uint32), len(terms.offsets) - 1
        self._by_cell = CellHits.room(look_up_terms(lookup, self._recipes, words, terms, found), cells)
        find_hits(lookup, self._recipes, self._weighting, words, terms, found, self._by_cell)
        self._cells: np.ndarray | None = None

    def rearranged(self, rows: np.ndarray) -> Self:
        """Other rows, made of the cells of these. `rows` has, by bags, the row that each takes its cell from."""
        other = copy(self)
        other._cells = rows + np.arange(len(rows))[:, None] * self.reading.rows
        vars(other).pop("hits", None)
        return other

    @cached_property
    def hits(self) -> Hits:
        offsets, bags = self._by_cell.hits.offsets, len(self._recipes)
        if self._cells is None:
            cells, count = np.arange(len(offsets) - 1).reshape(bags, -1), offsets[-1]
        else:
            cells, count = self._cells, _count_hits(offsets, self._cells.ravel())
        hits = room_for_hits(count, cells.shape[1])
        join_hits(self._by_cell, cells, self._recipes, self._weighting, np.empty(bags, np.float32), hits)
        return Hits(hits.offsets, *(array[:count] for array in hits[1:]))

    def scores(self) -> np.ndarray:
        """Rows by classes."""
        scores = np.empty((len(self.hits.offsets) - 1, len(self._lookup.steps)), np.float32)
        add_hits(self._lookup, self.hits, np.empty(scores.shape[1] + WIDTH, np.float32), scores)
        return scores

    def credits(self, chosen: np.ndarray) -> np.ndarray:
        """How much each entry of the terms adds to the score of its row's `chosen` column; nothing for -1."""
        credits = np.zeros(len(self.reading.terms.keys), np.float32)
        _credit(self._lookup, self.hits, chosen, credits)
        return credits


@kernel
def look_up_terms(lookup: Lookup, recipes: np.ndarray, words: Tokens, terms: Terms, found: np.ndarray) -> int:
    """Write what `look_up` gives for each entry. Return the room that their hits need."""
    bags, entries = len(recipes), terms.offsets[-1]
    for entry in range(entries):  # In a loop of their own, the waits for memory overlap.
        found[entry] = look_up(lookup.term_index, terms.keys[entry])
    rows, room = (len(terms.offsets) - 1) // bags, entries + 1
    for bag in range(bags):
        if recipes[bag]["gram_salt"] != NO_GRAMS:
            for entry in range(terms.offsets[bag * rows], terms.offsets[(bag + 1) * rows]):
                room += (found[entry] == 0) * most_parts(words.spans, terms.tokens[entry])
    return room


@kernel
def find_hits(
    lookup: Lookup,
    recipes: np.ndarray,
    weighting: Weighting,
    words: Tokens,
    terms: Terms,
    found: np.ndarray,
    by_cell: CellHits,
) -> None:
    """A known term is one hit. An unknown word has one for each of its known parts."""
    hits, squared_norms, letters, parts = by_cell
    rows, count = len(squared_norms) // len(recipes), 0
    for bag in range(len(recipes)):
        gram_salt = recipes[bag]["gram_salt"]
        for cell in range(bag * rows, (bag + 1) * rows):
            squared_norm = np.float32(0)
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
            squared_norms[cell], hits.offsets[cell + 1] = squared_norm, count


@kernel
def _count_hits(offsets: np.ndarray, cells: np.ndarray) -> int:
    count = 0
    for at in range(len(cells)):
        count += offsets[np.uint64(cells[at] + 1)] - offsets[np.uint64(cells[at])]
    return count


@kernel
def join_hits(
    by_cell: CellHits, cells: np.ndarray, recipes: np.ndarray, weighting: Weighting, scales: np.ndarray, hits: Hits
) -> None:
    """Fill in the scaled hits of rows that are made of these `cells`, by bags and rows. `scales` is spare room."""
    own, bag_weights, count = by_cell.hits, recipes["weight"], 0
    for row in range(cells.shape[1]):
        for bag in range(len(scales)):
            scales[bag] = by_cell.squared_norms[np.uint64(cells[bag, row])] if weighting.floor else 1
        if weighting.floor:
            scale_bags(scales, bag_weights, weighting)
        for bag in range(len(scales)):
            at, end = own.offsets[np.uint64(cells[bag, row])], own.offsets[np.uint64(cells[bag, row] + 1)]
            while True:  # Copying whole vectors leaves few branches to mispredict.
                copy_lanes(own.rows, at, hits.rows, count)
                copy_lanes(own.entries, at, hits.entries, count)
                store(hits.factors, count, load(own.factors, at) * scales[bag])
                count, at = count + min(WIDTH, end - at), at + WIDTH
                if at >= end:
                    break
        hits.offsets[row + 1] = count


@inlined
def _add_hit(hits: Hits, count: int, found: np.uint32, factor: float, entry: int) -> int:
    """`found` is what `look_up` gave. A miss is written too, and then overwritten, which costs less than a branch."""
    at = np.uint64(count)
    hits.rows[at], hits.factors[at], hits.entries[at] = found - 1, factor, entry
    return count + int(found > 0)


@kernel
def add_hits(lookup: Lookup, hits: Hits, totals: np.ndarray, scores: np.ndarray) -> None:
    """Fill in the `scores`, rows by classes. `totals` has room for one row and a vector more."""
    rows, classes = scores.shape
    for row in range(rows):
        for first in range(0, classes, WIDTH):  # The last vector reads into the next row; those lanes are never used.
            total = spread(0)
            for hit in range(np.uint64(hits.offsets[row]), np.uint64(hits.offsets[row + 1])):
                total = total + load(lookup.weights, hits.rows[hit] * classes + first) * hits.factors[hit]
            store(totals, first, total)
        for column in range(classes):
            scores[row, column] = totals[column] * lookup.steps[column] + lookup.biases[column]


@kernel
def _credit(lookup: Lookup, hits: Hits, chosen: np.ndarray, credits: np.ndarray) -> None:
    weights, rows, factors, entries = lookup.weights, hits.rows, hits.factors, hits.entries
    classes = np.uint64(len(lookup.steps))
    for row in range(len(chosen)):
        if chosen[row] >= 0:
            column, step = np.uint64(chosen[row]), lookup.steps[chosen[row]]
            for hit in range(np.uint64(hits.offsets[row]), np.uint64(hits.offsets[row + 1])):
                credits[entries[hit]] += weights[rows[hit] * classes + column] * step * factors[hit]
