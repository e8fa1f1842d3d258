"""Training a dense linear model: every class of every label against the rest, for the final model and for each fold."""

from typing import NamedTuple

import numpy as np

from tridic.kernels import kernel
from tridic.kernels.lanes import WIDTH, aligned_zeros
from tridic.models.base import UNLABELLED, Task
from tridic.models.linear.design import Design, Links
from tridic.models.linear.lookup import Lookup, empty_weights, quantize
from tridic.models.linear.solver import NO_SCORES, Problems, add_up, multiply, solve, squared_lengths
from tridic.runner import map_threads

_NO_FOLD = -2


class Learnt(NamedTuple):
    """The arrays of a `Lookup`, and held-out scores as the task's rows by all labels' classes."""

    weights: np.ndarray
    steps: np.ndarray
    biases: np.ndarray
    part_keys: np.ndarray
    part_rows: np.ndarray
    held_out: np.ndarray


class _Lanes(NamedTuple):
    """What each lane learns: a class of a label, with a fold held out."""

    labels: np.ndarray
    columns: np.ndarray  # The class's place among all labels' classes.
    folds: np.ndarray


def fit_one_vs_rest(
    task: Task,
    design: Design,
    texts: np.ndarray,
    cost: float,
    orders: np.ndarray,
    scored_folds: int | None,
    start: np.ndarray | None = None,
) -> Learnt:
    """`texts` has each row's place in `design`, and `orders` a shuffle of those for each epoch.

    With `start`, the scores that another model gives to the texts, it learns what to add to those.
    """
    sizes = [len(names) for names in task.classes.values()]
    class_count, text_count, term_count = sum(sizes), len(design.rows.offsets) - 1, len(design.term_keys)
    runs = _runs(task, class_count, scored_folds)
    lanes = _Lanes(
        labels=np.tile(np.repeat(np.arange(len(sizes)), sizes), len(runs)),
        columns=np.tile(np.arange(class_count), len(runs)),
        folds=np.repeat(runs, class_count),
    )
    targets = np.stack([np.where(task.learnable, codes, UNLABELLED) for codes in task.targets.values()], axis=1)
    members, lengths = _members(task), squared_lengths(design)

    # The weights have a row for each term, and then one for each feature from which unseen words are scored.
    part_features, part_places = np.unique(design.part_features, return_inverse=True)
    flat_weights, weights = empty_weights(term_count + len(part_features), class_count)
    steps, biases = np.empty(class_count, np.float32), np.empty(class_count, np.float32)
    held_out = np.full((len(texts), class_count), np.nan, np.float32)

    def learn(first: int) -> None:
        block = _Lanes(*(values[first : first + WIDTH] for values in lanes))
        problems = Problems(aligned_zeros(text_count * WIDTH), aligned_zeros(text_count * WIDTH))
        _fill_problems(
            block, _lane_members(block, members, targets), texts, targets, task.folds, task.weights, problems
        )
        own = NO_SCORES if start is None else start.take(np.resize(block.columns, WIDTH), axis=1).ravel()
        by_feature, bias = solve(design, lengths, problems, cost, orders, own)
        by_term = add_up(design.terms, by_feature)
        if block.folds[-1] != _NO_FOLD:
            _keep_held_out(block, texts, task.folds, multiply(design.rows, by_term), bias, held_out)
        if first < class_count:
            columns = slice(first, min(first + WIDTH, class_count))
            by_part = by_feature.reshape(-1, WIDTH)[part_features] / design.feature_squared_norms[part_features, None]
            steps[columns] = quantize(np.concatenate([by_term.reshape(-1, WIDTH), by_part]), weights[:, columns])
            biases[columns] = bias[: columns.stop - first]

    for _ in map_threads(learn, range(0, len(lanes.folds), WIDTH)):
        pass
    part_rows = (term_count + part_places).astype(np.uint32)
    return Learnt(flat_weights, steps, biases, design.part_keys, part_rows, held_out)


def lookup_of(design: Design, learnt: Learnt) -> Lookup:
    arrays = {name: array for name, array in learnt._asdict().items() if name != "held_out"}
    return Lookup.of(term_keys=design.term_keys, term_squared_norms=design.term_squared_norms, **arrays)


def _runs(task: Task, class_count: int, scored_folds: int | None) -> list[int]:
    """The fold that each run holds out. The first run gives the final model."""
    folds = task.folds_to_score(scored_folds)
    if task.has_dev:
        return list(range(folds))
    if not folds:
        return [_NO_FOLD]
    lanes = -(-(folds + 1) * class_count // WIDTH) * WIDTH  # Lanes that would stay empty score more folds for nothing.
    return [_NO_FOLD, *range(min(lanes // class_count - 1, task.fold_count))]


def _members(task: Task) -> Links:
    """All labels' classes by the values of their targets that stand for them."""
    counts, values = [], []
    for label, classes in task.classes.items():
        tag_sets = task.tag_sets[label].tocsc() if label in task.tag_sets else None
        counts.append(np.ones(len(classes), np.int64) if tag_sets is None else np.diff(tag_sets.indptr))
        values.append(np.arange(len(classes)) if tag_sets is None else tag_sets.indices)
    return Links(np.append(0, np.cumsum(np.concatenate(counts))), np.concatenate(values).astype(np.uint32))


def _lane_members(lanes: _Lanes, members: Links, targets: np.ndarray) -> np.ndarray:
    """The values of the targets by lanes: 1 where a value stands for the lane's class. The last row is UNLABELLED's."""
    by_target = np.zeros((max(targets.max(), members.columns.max()) + 2, WIDTH), np.float32)
    for lane, column in enumerate(lanes.columns):
        by_target[members.columns[members.offsets[column] : members.offsets[column + 1]], lane] = 1
    return by_target


@kernel
def _fill_problems(
    lanes: _Lanes,
    by_target: np.ndarray,
    texts: np.ndarray,
    targets: np.ndarray,
    folds: np.ndarray,
    weights: np.ndarray,
    problems: Problems,
) -> None:
    for row in range(len(texts)):
        at = texts[row] * WIDTH
        for lane in range(len(lanes.folds)):
            target = targets[row, lanes.labels[lane]]
            weight = weights[row] * ((target != UNLABELLED) & (folds[row] != lanes.folds[lane]))
            problems.inside[at + lane] += weight * by_target[target, lane]
            problems.outside[at + lane] += weight * (1 - by_target[target, lane])


@kernel
def _keep_held_out(
    lanes: _Lanes, texts: np.ndarray, folds: np.ndarray, scores: np.ndarray, bias: np.ndarray, into: np.ndarray
) -> None:
    for row in range(len(texts)):
        if lanes.folds[0] <= folds[row] <= lanes.folds[-1]:
            for lane in range(len(lanes.folds)):
                if folds[row] == lanes.folds[lane]:
                    into[row, lanes.columns[lane]] = scores[texts[row] * WIDTH + lane] + bias[lane]
