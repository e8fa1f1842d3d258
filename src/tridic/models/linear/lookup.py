"""A trained linear model: one vector of class scores for each known term, so that predicting is look-ups and adds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tridic.errors import InputError
from tridic.kernels import kernel
from tridic.models.linear.bags import NO_GRAMS, Bag, Terms
from tridic.models.linear.keys import build_index, look_up
from tridic.models.linear.lanes import WIDTH, load, spread, store
from tridic.models.linear.weighting import Weighting, bag_scales, word_parts, word_squared_norm
from tridic.text.tokens import Tokens

_LEVELS = 4095  # Finer steps change no prediction, and make a model file larger.
_NO_PARTS = Weighting(0.0, 0.0, 0.0)


class Lookup(NamedTuple):
    term_keys: np.ndarray  # Term N has row N of the weights.
    term_energies: np.ndarray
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
        sizes = {name: len(array) for name, array in arrays.items()}
        rows = max(sizes["term_keys"], int(arrays["part_rows"].max(initial=0)) + (sizes["part_rows"] > 0))
        alike = (("term_keys", "term_energies"), ("part_keys", "part_rows"), ("steps", "biases"))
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


class _Hits(NamedTuple):
    """The rows of the weights that a bag calls for: entry N has those from `ends[N]` up to `ends[N + 1]`."""

    ends: np.ndarray
    rows: np.ndarray
    factors: np.ndarray


class Found:
    """Some rows' bags, looked up. Without a `weighting`, terms are simply summed."""

    def __init__(self, lookup: Lookup, bags: Sequence[Bag], weighting: Weighting | None) -> None:
        energies = np.empty((len(bags), len(bags[0].terms.offsets) - 1), np.float32)
        self.bags, self._lookup = bags, lookup
        self._hits = [
            _Hits(*_find(lookup, bag.terms, bag.words, bag.gram_salt, weighting or _NO_PARTS, bag_energies))
            for bag, bag_energies in zip(bags, energies, strict=True)
        ]
        weights = np.array([bag.weight for bag in bags], np.float32)
        self._scales = np.ones_like(energies) if weighting is None else bag_scales(energies, weights, weighting)

    def scores(self) -> np.ndarray:
        """Rows by classes."""
        lookup, rows, classes = self._lookup, self._scales.shape[1], len(self._lookup.steps)
        stride = -(-classes // WIDTH) * WIDTH
        totals = np.zeros(rows * stride, np.float32)
        for bag, hits, scale in zip(self.bags, self._hits, self._scales, strict=True):
            _add_bag(bag.terms.offsets, hits, scale, lookup.weights, classes, totals)
        return _finish(totals.reshape(rows, stride), lookup.steps, lookup.biases)

    def credits(self, chosen: np.ndarray) -> list[np.ndarray]:
        """For each bag, how much each of its entries adds to the score of its row's `chosen` column."""
        steps, weights = self._lookup.steps, self._lookup.weights
        return [
            _credit(bag.terms.offsets, hits, scale * steps[chosen], weights, len(steps), chosen)
            for bag, hits, scale in zip(self.bags, self._hits, self._scales, strict=True)
        ]


@kernel
def _look_up_all(index: np.ndarray, keys: np.ndarray) -> np.ndarray:
    found = np.empty(len(keys), np.uint32)
    for at in range(len(keys)):
        found[at] = look_up(index, keys[at])
    return found


@kernel
def _find(
    lookup: Lookup, terms: Terms, words: Tokens, salt: np.uint64, weighting: Weighting, energies: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    found, spelt = _look_up_all(lookup.term_index, terms.keys), salt != NO_GRAMS
    unseen = np.flatnonzero(found == 0) if spelt else np.empty(0, np.int64)
    parts, part_counts = word_parts(words, terms.tokens[unseen], salt)
    found_parts, room = _look_up_all(lookup.part_index, parts), len(found) + len(parts) + 1
    ends, rows, factors = np.empty(len(found) + 1, np.int64), np.empty(room, np.uint32), np.empty(room, np.float32)
    count = word = part = ends[0] = 0
    for row in range(len(energies)):
        energy = np.float32(0)
        for entry in range(terms.offsets[row], terms.offsets[row + 1]):
            term = np.int64(found[entry]) - 1
            rows[count], factors[count] = term, 1
            count += int(term >= 0)
            if not spelt:
                energy += np.float32(1)
            elif term >= 0:
                energy += lookup.term_energies[term]
            else:
                factor = weighting.bare_word
                for _ in range(part_counts[word]):
                    rows[count], factors[count] = found_parts[part] - 1, factor
                    count, part, factor = count + (found_parts[part] > 0), part + 1, weighting.gram
                energy += word_squared_norm(part_counts[word], weighting)
                word += 1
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
