"""Sparse weights for many classes: each feature has a short list of the classes that it speaks for.

Scoring a row walks its features' lists, so the work hardly depends on how many classes there are.
"""

from typing import NamedTuple

import numpy as np

from tridic.kernels import inlined, kernel
from tridic.kernels.lanes import WIDTH, any_above, copy_lanes, load, spread, store
from tridic.models.linear.design import Sparse
from tridic.models.scores import insert_ranked

_NEGATIVES = 8  # A row corrects only so many of the classes that it lacks, the best scoring ones,
_NEGLIGIBLE = np.float32(-6)  # and none whose log odds are under this.
_FIRST_SQUARES = np.float32(0.1)  # Where AdaGrad's sums of squared gradients start.
_OUT = np.float32(-1e9)
_INHERITED = np.float32(0.4)  # The share of a branch's score that goes to what lies under it.


class Postings(NamedTuple):
    """Feature N has the entries from `offsets[N]` up to `offsets[N + 1]`. The entries end in one vector of padding.

    Columns are the classes, and then the branches of their tree.
    """

    offsets: np.ndarray
    columns: np.ndarray
    weights: np.ndarray
    biases: np.ndarray  # By columns, padded to whole vectors.
    children: np.ndarray  # The tree's edges, from the root down.
    parents: np.ndarray


class _Workspace(NamedTuple):
    """The postings that one row calls for, end to end, and the sums by columns."""

    columns: np.ndarray
    amounts: np.ndarray
    sources: np.ndarray  # Which of the row's features each stems from.
    features: np.ndarray
    values: np.ndarray
    starts: np.ndarray  # Where each of those features' postings start here.
    sums: np.ndarray


def padded_biases(biases: np.ndarray) -> np.ndarray:
    return np.append(biases, np.full(-len(biases) % WIDTH, _OUT)).astype(np.float32)


def workspace(postings: Postings, links: Sparse, rows: Sparse) -> _Workspace:
    """Room for any of `rows`, whose columns are rows of `links`, whose columns are features."""
    most = np.empty(2, np.int64)
    measure_work(postings.offsets, links, rows, most)
    return workspace_of_size(postings, *most)


def workspace_of_size(postings: Postings, features: int, entries: int) -> _Workspace:
    amounts, sources = np.zeros((2, entries + WIDTH), np.float32)
    return _Workspace(
        np.zeros(entries + WIDTH, np.uint32),
        amounts,
        sources,
        np.empty(features, np.uint32),
        np.empty(features, np.float32),
        np.empty(features, np.int64),
        np.zeros(len(postings.biases), np.float32),
    )


def best_columns(
    postings: Postings, links: Sparse, rows: Sparse, room: _Workspace, class_count: int, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's `size` best classes and their scores."""
    shape = len(rows.offsets) - 1, size
    classes, scores = np.zeros(shape, np.int32), np.empty(shape, np.float32)
    rank_columns(postings, links, rows, room, class_count, classes, scores)
    return classes, scores


@kernel
def rank_columns(
    postings: Postings,
    links: Sparse,
    rows: Sparse,
    room: _Workspace,
    class_count: int,
    classes: np.ndarray,
    scores: np.ndarray,
) -> None:
    for row in range(len(scores)):
        for place in range(scores.shape[1]):
            scores[row, place] = _OUT
        _add_up(postings, links, rows, row, room)
        _take_best(room.sums, postings.biases, class_count, classes[row], scores[row])


def credit_hits(postings: Postings, links: Sparse, rows: Sparse, chosen: np.ndarray) -> np.ndarray:
    """How much each entry of `rows` adds to the score of its row's `chosen` class."""
    credits, shares = np.zeros(len(rows.columns), np.float32), np.zeros(len(postings.biases), np.float32)
    above = np.full(len(postings.biases), -1)
    above[postings.children] = postings.parents
    _credit(postings, links, rows, chosen, above, shares, credits)
    return credits


@kernel
def _credit(
    postings: Postings,
    links: Sparse,
    rows: Sparse,
    chosen: np.ndarray,
    above: np.ndarray,
    shares: np.ndarray,
    credits: np.ndarray,
) -> None:
    for row in range(len(chosen)):
        _mark_lineage(above, chosen[row], np.float32(1), shares)
        for entry in _entries(rows.offsets, row):
            for link in _entries(links.offsets, rows.columns[entry]):
                value = rows.values[entry] * links.values[link]
                for at in _entries(postings.offsets, links.columns[link]):
                    credits[entry] += value * postings.weights[at] * shares[postings.columns[at]]
        _mark_lineage(above, chosen[row], np.float32(0), shares)


def descend(
    postings: Postings,
    links: Sparse,
    rows: Sparse,
    room: _Workspace,
    order: np.ndarray,
    texts: np.ndarray,
    truth: Sparse,
    row_weights: np.ndarray,
    rates: np.ndarray,
) -> None:
    """AdaGrad on the logistic loss of each column against the rest. Row N of `truth` has the text `texts[N]`."""
    squares = np.full(len(postings.weights), _FIRST_SQUARES, np.float32)
    rivals, rival_scores = np.zeros(_NEGATIVES, np.int32), np.empty(_NEGATIVES, np.float32)
    spare = squares, np.zeros(len(postings.biases), np.float32), rivals, rival_scores
    _descend(postings, links, rows, room, (order, texts, truth, row_weights), rates, spare)


@kernel
def _descend(
    postings: Postings,
    links: Sparse,
    rows: Sparse,
    room: _Workspace,
    examples: tuple[np.ndarray, np.ndarray, Sparse, np.ndarray],
    rates: np.ndarray,
    spare: tuple[np.ndarray, ...],
) -> None:
    (order, texts, truth, row_weights), (squares, errors, rivals, rival_scores) = examples, spare
    columns = room.columns
    for row in order:
        count, weight = _add_up(postings, links, rows, texts[row], room), row_weights[row]
        for entry in _entries(truth.offsets, row):
            own = truth.columns[entry]
            errors[own] = weight / (np.float32(1) + np.exp(room.sums[own] + postings.biases[own]))
            room.sums[own] = _OUT
        for place in range(_NEGATIVES):
            rival_scores[place] = _NEGLIGIBLE
        _take_best(room.sums, postings.biases, len(errors), rivals, rival_scores)
        for place in range(_NEGATIVES):
            if rival_scores[place] > _NEGLIGIBLE:
                errors[rivals[place]] = -weight / (np.float32(1) + np.exp(-rival_scores[place]))

        for place in range(np.uint64(count)):
            if errors[columns[place]] != 0:
                source = np.uint64(room.sources[place])
                feature, gradient = room.features[source], errors[columns[place]] * room.values[source]
                at = np.uint64(np.int64(postings.offsets[feature]) + np.int64(place) - room.starts[source])
                squares[at] += gradient * gradient
                postings.weights[at] += rates[feature] * gradient / np.sqrt(squares[at])

        for entry in _entries(truth.offsets, row):
            errors[truth.columns[entry]] = 0
        for rival in rivals:
            errors[rival] = 0


def choose_postings(
    terms_of: Sparse, counts: Sparse, least: np.ndarray, most: np.ndarray, feature_rows: np.ndarray, shares: np.ndarray
) -> Sparse:
    """For each feature, the columns that it goes with most tellingly, and in how many rows it does.

    `terms_of` is features by terms, and `counts` is terms by columns. A feature keeps `most` columns at most, each
    with a count of `least` or more. By chance, a column would have its `shares` of the `feature_rows`.
    """
    met_by_term = np.append(0, np.cumsum(np.diff(counts.offsets)[terms_of.columns]))
    room = WIDTH + np.minimum(np.diff(met_by_term[terms_of.offsets]), most).sum()
    chosen = Sparse(np.zeros(len(most) + 1, np.int64), np.zeros(room, np.uint32), np.zeros(room, np.float32))
    spare = tuple(np.zeros(len(shares) + 1, kind) for kind in (np.float32, np.uint32, np.int32, np.float32))
    size = _choose(terms_of, counts, (least, most), (feature_rows, shares), spare, chosen)
    return Sparse(chosen.offsets, chosen.columns[: size + WIDTH], chosen.values[: size + WIDTH])


@kernel
def _choose(
    terms_of: Sparse,
    counts: Sparse,
    limits: tuple[np.ndarray, np.ndarray],
    chance: tuple[np.ndarray, np.ndarray],
    spare: tuple[np.ndarray, ...],
    chosen: Sparse,
) -> int:
    (least, most), (feature_rows, shares), (sums, met, best, merits) = limits, chance, spare
    size = 0
    for feature in range(len(most)):
        found = passed = 0
        for link in _entries(terms_of.offsets, feature):
            for entry in _entries(counts.offsets, terms_of.columns[link]):
                met[found] = column = counts.columns[entry]
                found += sums[column] == 0
                sums[column] += counts.values[entry]
        for column in met[:found]:
            best[passed] = column
            passed += sums[column] >= least[feature]
        if passed > most[feature]:
            kept, kept_merits = best[: most[feature]], merits[: most[feature]]
            for place in range(len(kept)):
                kept_merits[place] = 0
            for place in range(passed):
                column = best[place]  # Insertion only writes to places that have been read.
                merit = sums[column] * np.log1p(sums[column] / (feature_rows[feature] * shares[column]))
                insert_ranked(kept, kept_merits, place, column, merit)
            passed = len(kept)
        for column in best[:passed]:
            chosen.columns[size], chosen.values[size] = column, sums[column]
            size += 1
        chosen.offsets[feature + 1] = size
        for column in met[:found]:
            sums[column] = 0
    return size


@inlined
def _entries(offsets: np.ndarray, row: int) -> range:
    # Unsigned, so that numba does not test each index for being negative.
    return range(np.uint64(offsets[np.uint64(row)]), np.uint64(offsets[np.uint64(row + 1)]))


@inlined
def _mark_lineage(above: np.ndarray, column: int, share: np.float32, shares: np.ndarray) -> None:
    while column >= 0:
        shares[column] = share
        column, share = above[column], share * _INHERITED


@kernel
def measure_work(offsets: np.ndarray, links: Sparse, rows: Sparse, most: np.ndarray) -> None:
    """Write the `most` features that a row has, and the most postings."""
    most[0] = most[1] = 0
    for row in range(len(rows.offsets) - 1):
        features = entries = 0
        for entry in _entries(rows.offsets, row):
            for link in _entries(links.offsets, rows.columns[entry]):
                features += 1
                entries += offsets[links.columns[link] + 1] - offsets[links.columns[link]]
        most[0], most[1] = max(most[0], features), max(most[1], entries)


@inlined
def _add_up(postings: Postings, links: Sparse, rows: Sparse, row: int, room: _Workspace) -> int:
    """Add a row's postings to `room.sums`, and count them.

    Copying whole vectors first lets the waits for memory overlap, and leaves one loop with no branch to mispredict.
    """
    found = 0
    for entry in _entries(rows.offsets, row):
        for link in _entries(links.offsets, rows.columns[entry]):
            room.features[found], room.values[found] = links.columns[link], rows.values[entry] * links.values[link]
            found += 1
    count, columns = 0, room.columns
    for source in range(found):
        feature = room.features[source]
        at, end, room.starts[source] = postings.offsets[feature], postings.offsets[feature + np.uint32(1)], count
        while True:
            copy_lanes(postings.columns, at, columns, count)
            store(room.amounts, count, load(postings.weights, at) * room.values[source])
            store(room.sources, count, spread(source))
            count, at = count + min(WIDTH, end - at), at + WIDTH
            if at >= end:
                break
    for place in range(np.uint64(count)):
        room.sums[columns[place]] += room.amounts[place]
    for edge in range(len(postings.children)):
        room.sums[postings.children[edge]] += _INHERITED * room.sums[postings.parents[edge]]
    return count


@inlined
def _take_best(sums: np.ndarray, biases: np.ndarray, limit: int, columns: np.ndarray, scores: np.ndarray) -> None:
    """Rank the columns under `limit` that beat the `scores` given, and clear the sums."""
    last = len(scores) - 1
    for first in range(0, len(sums), WIDTH):
        if any_above(load(sums, first) + load(biases, first), scores[last]):
            for column in range(np.uint64(first), np.uint64(max(first, min(first + WIDTH, limit)))):
                insert_ranked(columns, scores, last, column, sums[column] + biases[column])
        store(sums, first, spread(0))
