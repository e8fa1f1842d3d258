"""A trained linear model: one vector of class scores for each known term, so that predicting is look-ups and adds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tridic.errors import InputError
from tridic.kernels import kernel
from tridic.models.linear.bags import NO_GRAMS, Bag, Terms
from tridic.models.linear.keys import find_slot, index_keys
from tridic.models.linear.lanes import WIDTH, load, spread, store
from tridic.models.linear.weighting import MOST_PARTS, Weighting, bag_scales, word_parts
from tridic.text.tokens import LONGEST_SPELLING, Tokens

_LEVELS = 4095  # Finer steps change no prediction, and make a model file larger.
_NO_PARTS = Weighting(0.0, 0.0, 0.0)


class Lookup(NamedTuple):
    """Keys are terms and, after them, the parts of words. Term N has row N of the weights."""

    keys: np.ndarray
    term_energies: np.ndarray
    part_rows: np.ndarray
    weights: np.ndarray  # int16 rows of all labels' classes, flat, and one vector of padding.
    steps: np.ndarray  # For each class, what 1 in `weights` is worth.
    biases: np.ndarray
    slots: np.ndarray

    @classmethod
    def of(cls, **arrays: np.ndarray) -> "Lookup":
        """From everything but the slots, which are quicker to make than to store."""
        lookup = cls(**arrays, slots=index_keys(arrays["keys"]))
        terms, parts = len(lookup.term_energies), len(lookup.part_rows)
        rows = max(terms, int(lookup.part_rows.max(initial=0)) + (parts > 0))
        # Kernels do not check bounds, and these arrays may come from a file.
        if len(lookup.keys) != terms + parts or len(lookup.weights) < rows * len(lookup.steps) + WIDTH:
            raise InputError("the model's weights do not fit together; train it again")
        return lookup

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: array for name, array in self._asdict().items() if name != "slots"}

    def has(self, keys: np.ndarray) -> np.ndarray:
        return _has(self.slots, self.keys, keys)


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


def score_bags(lookup: Lookup, bags: Sequence[Bag], weighting: Weighting | None) -> np.ndarray:
    """Rows by classes. Without a `weighting`, terms are simply summed."""
    found, scales = _find_bags(lookup, bags, weighting)
    rows, classes = scales.shape[1], len(lookup.steps)
    stride = -(-classes // WIDTH) * WIDTH
    totals = np.zeros(rows * stride, np.float32)
    for bag, hits, scale in zip(bags, found, scales, strict=True):
        _add_bag(bag.terms.offsets, hits, scale, lookup.weights, classes, totals)
    return _finish(totals.reshape(rows, stride), lookup.steps, lookup.biases)


def term_credits(
    lookup: Lookup, bags: Sequence[Bag], weighting: Weighting | None, chosen: np.ndarray
) -> list[np.ndarray]:
    """For each bag, how much each of its entries adds to the score of its row's `chosen` column."""
    found, scales = _find_bags(lookup, bags, weighting)
    return [
        _credit(bag.terms.offsets, hits, scale * lookup.steps[chosen], lookup.weights, len(lookup.steps), chosen)
        for bag, hits, scale in zip(bags, found, scales, strict=True)
    ]


class _Hits(NamedTuple):
    """The rows of the weights that a bag calls for: entry N has those from `ends[N]` up to `ends[N + 1]`."""

    ends: np.ndarray
    rows: np.ndarray
    factors: np.ndarray


def _find_bags(lookup: Lookup, bags: Sequence[Bag], weighting: Weighting | None) -> tuple[list[_Hits], np.ndarray]:
    energies = np.empty((len(bags), len(bags[0].terms.offsets) - 1), np.float32)
    found = [
        _Hits(*_find(lookup, bag.terms, bag.words, bag.gram_salt, weighting or _NO_PARTS, bag_energies))
        for bag, bag_energies in zip(bags, energies, strict=True)
    ]
    if weighting is None:
        return found, np.ones_like(energies)
    return found, bag_scales(energies, np.array([bag.weight for bag in bags], np.float32), weighting)


@kernel
def _places(slots: np.ndarray, known: np.ndarray, keys: np.ndarray, places: np.ndarray) -> None:
    """Each key's place plus one, or 0. In a loop of its own, so that the waits for memory overlap."""
    for at in range(len(keys)):
        places[at] = slots[find_slot(slots, known, keys[at])]


@kernel
def _has(slots: np.ndarray, known: np.ndarray, keys: np.ndarray) -> np.ndarray:
    places = np.empty(len(keys), np.uint32)
    _places(slots, known, keys, places)
    return places > 0


@kernel
def _find(
    lookup: Lookup, terms: Terms, words: Tokens, salt: np.uint64, weighting: Weighting, energies: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    places = np.empty(len(terms.keys), np.uint32)
    _places(lookup.slots, lookup.keys, terms.keys, places)
    room = len(places)
    if salt != NO_GRAMS:
        for place in places:
            room += MOST_PARTS * (place == 0)
    ends, rows, factors = np.empty(len(places) + 1, np.int64), np.empty(room, np.uint32), np.empty(room, np.float32)
    letters, parts = np.empty(LONGEST_SPELLING + 2, np.uint32), np.empty(MOST_PARTS, np.uint64)
    part_places, term_count = np.empty(MOST_PARTS, np.uint32), len(lookup.term_energies)
    count = ends[0] = 0
    for row in range(len(energies)):
        energy = np.float32(0)
        for entry in range(terms.offsets[row], terms.offsets[row + 1]):
            place = np.int64(places[entry])
            if 0 < place <= term_count:
                rows[count], factors[count] = place - 1, 1
                count += 1
                energy += lookup.term_energies[place - 1]
            else:
                energy += np.float32(1)
                if salt != NO_GRAMS and place == 0:
                    part_count = word_parts(words, terms.tokens[entry], salt, letters, parts)
                    _places(lookup.slots, lookup.keys, parts[:part_count], part_places)
                    for part in range(part_count):
                        factor = np.float32(weighting.gram if part else weighting.bare_word)
                        energy += factor
                        if part_places[part] > term_count:
                            rows[count], factors[count] = lookup.part_rows[part_places[part] - 1 - term_count], factor
                            count += 1
            ends[entry + 1] = count
        energies[row] = energy
    return ends, rows[:count], factors[:count]


@kernel
def _add_bag(
    offsets: np.ndarray, hits: _Hits, scales: np.ndarray, weights: np.ndarray, classes: int, totals: np.ndarray
) -> None:
    at = 0
    for row in range(len(scales)):
        for first in range(0, classes, WIDTH):  # The last vector reads into the next row; those lanes are never used.
            total = spread(0)
            for hit in range(np.uint64(hits.ends[offsets[row]]), np.uint64(hits.ends[offsets[row + 1]])):
                total = total + load(weights, hits.rows[hit] * classes + first) * hits.factors[hit]
            store(totals, at, load(totals, at) + total * scales[row])
            at += WIDTH


@kernel
def _finish(totals: np.ndarray, steps: np.ndarray, biases: np.ndarray) -> np.ndarray:
    scores = np.empty((len(totals), len(steps)), np.float32)
    for row in range(len(totals)):
        for column in range(len(steps)):
            scores[row, column] = totals[row, column] * steps[column] + biases[column]
    return scores


@kernel
def _credit(
    offsets: np.ndarray, hits: _Hits, scales: np.ndarray, weights: np.ndarray, classes: int, chosen: np.ndarray
) -> np.ndarray:
    credits = np.zeros(offsets[-1], np.float32)
    for row in range(len(scales)):
        for entry in range(offsets[row], offsets[row + 1]):
            for hit in range(hits.ends[entry], hits.ends[entry + 1]):
                credits[entry] += weights[hits.rows[hit] * classes + chosen[row]] * hits.factors[hit] * scales[row]
    return credits
