"""One class against the rest with the squared hinge loss, by dual coordinate descent, sixteen problems at a time.

A problem is one class of one label with one fold held out; each has a lane. Arrays by lanes are flat. Rows are distinct
texts, and a text that was given several labels pulls both ways at once, so "yeah" ten thousand times is one exact step.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tridic.kernels import inlined, kernel
from tridic.kernels.lanes import WIDTH, Lanes, aligned_zeros, any_above, copy_lanes, load, positive_part, spread, store
from tridic.models.linear.design import Design, Links, Sparse
from tridic.runner import map_threads

NO_SCORES = np.empty(0, np.float32)

_SMALL_STEP = 1e-3
_BIAS_SQUARED_NORM = np.float32(0.05)
_SNAPSHOTS = 3  # The result is the mean of the weights at so many points of the last epoch.
_ROWS_AT_ONCE = 16_000
_LONGEST_RUN = 16
_SMOOTHING = np.float32(0.03)
_LEAST_EMPHASIS = np.float32(0.2)
_VOTE = np.float32(0.18)
_RARE_CLASS_LIFT = 0.08  # A class's own rows cost more, by this power of the odds against it.

_Scratch = tuple[np.ndarray, np.ndarray]  # For one row's features and their values.


class Problems(NamedTuple):
    """By rows and lanes, the weight of the rows that belong to the lane's class, and of those that do not."""

    inside: np.ndarray
    outside: np.ndarray


class Solver:
    """Rows may join `problems` between runs. `start` has another model's scores, which are to be added to."""

    def __init__(
        self, design: Design, lengths: np.ndarray, problems: Problems, cost: float, start: np.ndarray = NO_SCORES
    ) -> None:
        inside, outside = (_lane_sums(side) + np.float32(1e-3) for side in problems)
        costs = np.append(cost * (outside / inside) ** _RARE_CLASS_LIFT, np.full(WIDTH, cost)).astype(np.float32)
        emphasis, self._votes = _count_features(design, problems)
        if len(start):  # That model has its votes already.
            self._votes[:] = 0
        steps = aligned_zeros(len(lengths) * WIDTH)
        _lane_lengths(design.rows, design.term_squared_norms, lengths, add_up(design.terms, emphasis), emphasis, steps)
        self._weights, self._bias, duals = aligned_zeros(len(emphasis)), aligned_zeros(WIDTH), aligned_zeros(len(steps))
        scratch = _scratch(design.rows, design.terms)
        self._given = design.rows, design.terms, scratch, steps, emphasis, problems, start, costs, duals

    def run(self, orders: Sequence[np.ndarray] | np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By features and lanes, what a feature adds to a term's score; and the biases. Each order is an epoch."""
        for order in orders[:-1]:
            _descend(order, *self._given, self._weights, self._bias)
        mean_weights, mean_bias = aligned_zeros(len(self._weights)), aligned_zeros(WIDTH)
        for stretch in np.array_split(orders[-1], _SNAPSHOTS):
            _descend(stretch, *self._given, self._weights, self._bias)
            mean_weights += self._weights
            mean_bias += self._bias
        mean_weights /= _SNAPSHOTS
        mean_weights += self._votes
        return mean_weights, mean_bias / _SNAPSHOTS


def _count_features(design: Design, problems: Problems) -> tuple[np.ndarray, np.ndarray]:
    """Two things that plain counting says of each feature and lane.

    The emphasis is how freely the weight may move: the size of the naive Bayes log ratio (Wang and Manning, 2012).
    The vote is added to the weight afterwards: the hinge loss teaches nothing to a word whose rows were right anyway.
    """
    term_count, feature_count = len(design.term_keys), len(design.feature_squared_norms)
    in_terms, out_terms = aligned_zeros(term_count * WIDTH), aligned_zeros(term_count * WIDTH)
    _tally(design.rows, problems, np.float32(1), in_terms, out_terms)
    inside, outside = aligned_zeros(feature_count * WIDTH), aligned_zeros(feature_count * WIDTH)
    _tally(design.terms, Problems(in_terms, out_terms), np.float32(np.inf), inside, outside)
    _compare(inside, outside, _lane_sums(inside), _lane_sums(outside), design.feature_squared_norms)
    np.abs(np.log(inside, out=inside), out=inside)
    inside += _LEAST_EMPHASIS
    inside.reshape(-1, WIDTH)[:] *= design.feature_squared_norms[:, None]
    return inside, outside


def shuffles(rows: int, epochs: int, random: "np.random.Generator") -> np.ndarray:
    """An order for each epoch, for rows that lie in random order already. Short runs stay together, for the cache."""
    run = min(_LONGEST_RUN, rows // 1000 + 1)
    starts = np.stack([random.permutation(-(-rows // run)) for _ in range(epochs)]) * run
    orders = (starts[:, :, None] + np.arange(run)).ravel()
    return orders[orders < rows].reshape(epochs, rows)


def squared_lengths(design: Design) -> np.ndarray:
    """Exactly: words that share grams make a row longer than the sum of its words' squared norms says."""
    lengths, norms = np.empty(len(design.rows.offsets) - 1, np.float32), design.feature_squared_norms

    def measure(first: int) -> None:
        rows = design.rows._replace(offsets=design.rows.offsets[first : first + _ROWS_AT_ONCE + 1])
        own = lengths[first : first + _ROWS_AT_ONCE]
        _squared_lengths(rows, design.terms, _scratch(rows, design.terms), norms, np.zeros_like(norms), own)

    for _ in map_threads(measure, range(0, len(lengths), _ROWS_AT_ONCE)):
        pass
    return lengths


def add_up(terms: Links, weights: np.ndarray) -> np.ndarray:
    """Each term's sum of its features' `weights`, by lanes."""
    sums = np.empty((len(terms.offsets) - 1) * WIDTH, np.float32)
    _add_up(terms, weights, sums)
    return sums


def multiply(matrix: Sparse, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """These `rows` of `matrix` times `weights`, by lanes."""
    product = np.empty(len(rows) * WIDTH, np.float32)
    _multiply(matrix, rows, weights, product)
    return product


def _lane_sums(values: np.ndarray) -> np.ndarray:
    return np.einsum("rl->l", values.reshape(-1, WIDTH))


def _scratch(rows: Sparse, terms: Links) -> _Scratch:
    """Room for `_spell_out` of any row."""
    longest = int(np.diff(rows.offsets).max()) * int(np.diff(terms.offsets).max())
    return np.empty(longest + WIDTH, np.uint32), np.empty(longest + WIDTH, np.float32)


@inlined
def _spell_out(rows: Sparse, row: int, terms: Links, features: np.ndarray, values: np.ndarray) -> int:
    """List a row's features and their values; count them.

    Copying whole vectors has no branch to mispredict, and the loops over the list then have only one.
    """
    count = 0
    for entry in _entries(rows, row):
        term, value = rows.columns[entry], spread(rows.values[entry])
        link, end = np.int64(terms.offsets[term]), np.int64(terms.offsets[term + 1])
        while link < end:
            copy_lanes(terms.columns, link, features, count)
            store(values, count, value)
            count, link = count + min(WIDTH, int(end - link)), link + WIDTH
    return count


@kernel
def _squared_lengths(
    rows: Sparse, terms: Links, scratch: _Scratch, squared_norms: np.ndarray, dense: np.ndarray, lengths: np.ndarray
) -> None:
    features, values = scratch
    for row in range(len(lengths)):
        count, total = _spell_out(rows, row, terms, features, values), np.float32(0)
        for at in range(count):
            dense[features[at]] += values[at]
        for at in range(count):
            total += dense[features[at]] ** 2 * squared_norms[features[at]]
            dense[features[at]] = 0
        lengths[row] = total


@kernel
def _add_up(terms: Links, weights: np.ndarray, sums: np.ndarray) -> None:
    for term in range(len(terms.offsets) - 1):
        total = spread(0)
        for link in _entries(terms, term):
            total = total + load(weights, terms.columns[link] * WIDTH)
        store(sums, term * WIDTH, total)


@kernel
def _multiply(matrix: Sparse, rows: np.ndarray, weights: np.ndarray, product: np.ndarray) -> None:
    for place in range(len(rows)):
        total = spread(0)
        for link in _entries(matrix, rows[place]):
            total = total + load(weights, matrix.columns[link] * WIDTH) * matrix.values[link]
        store(product, place * WIDTH, total)


@inlined
def _entries(matrix: Sparse | Links, row: int) -> range:
    # Unsigned, so that numba does not test each index for being negative.
    return range(np.uint64(matrix.offsets[row]), np.uint64(matrix.offsets[row + 1]))


@kernel
def _tally(matrix: Sparse | Links, by_row: Problems, most: np.float32, inside: np.ndarray, outside: np.ndarray) -> None:
    """Add each row's weights, up to `most`, to every column that the row has."""
    for row in range(len(matrix.offsets) - 1):
        own, other = load(by_row.inside, row * WIDTH), load(by_row.outside, row * WIDTH)
        own, other = own - positive_part(own - most), other - positive_part(other - most)
        _add_to_columns(matrix, row, own, inside)
        _add_to_columns(matrix, row, other, outside)


@inlined
def _add_to_columns(matrix: Sparse | Links, row: int, amount: Lanes, sums: np.ndarray) -> None:
    if any_above(amount, 0):
        for link in _entries(matrix, row):
            at = matrix.columns[link] * WIDTH
            store(sums, at, load(sums, at) + amount)


@kernel
def _compare(
    inside: np.ndarray,
    outside: np.ndarray,
    inside_sums: np.ndarray,
    outside_sums: np.ndarray,
    squared_norms: np.ndarray,
) -> None:
    """Turn the counts `inside` into likelihood ratios, and those `outside` into votes."""
    all_inside, all_outside = load(inside_sums, 0) + 1, load(outside_sums, 0) + 1
    odds, share = all_outside / all_inside, all_inside / (all_inside + all_outside)
    for feature in range(len(squared_norms)):
        at = feature * WIDTH
        own, other = load(inside, at), load(outside, at)
        store(inside, at, odds * (own + _SMOOTHING) / (other + _SMOOTHING))
        store(outside, at, (own - share * (own + other)) / (own + other + 1) * (_VOTE * squared_norms[feature]))


@kernel
def _lane_lengths(
    rows: Sparse,
    plain: np.ndarray,
    lengths: np.ndarray,
    emphasised: np.ndarray,
    emphasis: np.ndarray,
    result: np.ndarray,
) -> None:
    """Each row's squared length under `emphasis`, which is scaled in place to leave the mean length as it was.

    `plain` and `emphasised` are the terms' squared norms without it and with it.
    """
    all_emphasised, all_plain = spread(1e-9), 1e-9
    for row in range(len(lengths)):
        total, squared_norm = spread(0), np.float32(1e-12)
        for entry in _entries(rows, row):
            term, square = rows.columns[entry], rows.values[entry] * rows.values[entry]
            total, squared_norm = total + load(emphasised, term * WIDTH) * square, squared_norm + plain[term] * square
        total = total * (lengths[row] / squared_norm)
        store(result, row * WIDTH, total)
        all_emphasised, all_plain = all_emphasised + total, all_plain + lengths[row]
    scale = all_plain / all_emphasised
    for at in range(0, len(emphasis), WIDTH):
        store(emphasis, at, load(emphasis, at) * scale)
    for at in range(0, len(result), WIDTH):
        store(result, at, load(result, at) * scale + _BIAS_SQUARED_NORM)


@kernel
def _descend(
    order: np.ndarray,
    rows: Sparse,
    terms: Links,
    scratch: _Scratch,
    lengths: np.ndarray,
    emphasis: np.ndarray,
    problems: Problems,
    start: np.ndarray,
    costs: np.ndarray,
    duals: np.ndarray,
    weights: np.ndarray,
    biases: np.ndarray,
) -> None:
    bias, inside_cost, outside_cost = load(biases, 0), load(costs, 0) * 2, load(costs, WIDTH) * 2
    features, values = scratch
    for row in order:
        at = row * WIDTH
        length, dual = load(lengths, at), load(duals, at)
        up, down = load(problems.inside, at) * inside_cost * length, load(problems.outside, at) * outside_cost * length
        if not any_above(up + down, 0):
            continue
        count, score = _spell_out(rows, row, terms, features, values), bias
        if len(start):
            score = score + load(start, at)
        for place in range(count):
            score = score + load(weights, features[place] * WIDTH) * values[place]
        # The best score for this row alone: between the margins both pulls act, and beyond one only the other.
        without = score - dual * length
        between = (without + up - down) / (up + down + 1)
        above, below = (without - down) / (down + 1), (without + up) / (up + 1)
        best = between + positive_part(above - between) - positive_part(between - below)
        step = (up * positive_part(1 - best) - down * positive_part(1 + best)) / length - dual
        if not any_above(step * step, _SMALL_STEP**2):
            continue
        store(duals, at, dual + step)
        bias = bias + step * _BIAS_SQUARED_NORM
        for place in range(count):
            feature = features[place] * WIDTH
            store(weights, feature, load(weights, feature) + load(emphasis, feature) * (step * values[place]))
    store(biases, 0, bias)
