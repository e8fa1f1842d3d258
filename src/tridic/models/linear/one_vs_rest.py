"""Training a dense linear model: every class of every label against the rest, for the final model and for each fold."""

from functools import partial
from typing import NamedTuple

import numpy as np

from tridic.kernels import kernel
from tridic.kernels.lanes import WIDTH, aligned_zeros, load, store
from tridic.models.base import UNLABELLED, Task
from tridic.models.linear.design import Design, Links
from tridic.models.linear.lookup import Lookup, empty_weights, quantize
from tridic.models.linear.solver import NO_SCORES, Problems, Solver, add_up, multiply, squared_lengths
from tridic.runner import map_threads

_NO_FOLD = -2
_FEWEST_ROWS_IN_STAGES = 30_000  # With fewer, it saves a tenth of a second, and each row matters more.
_FEWEST_EPOCHS_IN_STAGES = 4
_MOST_LATE_SHARE = 0.3
_CATCHING_UP = 2  # Passes over the rows that join late.
_RARE_SHARE, _TURNS = 0.125, 4
_TEXTS_IN_TURN = 16  # Neighbours go together, for the cache.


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
    trainer = _Trainer(task, design, texts, cost, start)
    class_count = len(trainer.learnt.biases)
    runs = _runs(task, class_count, scored_folds)
    can_join_late = len(orders) >= _FEWEST_EPOCHS_IN_STAGES and np.mean(task.folds == 0) <= _MOST_LATE_SHARE
    if runs == [_NO_FOLD, 0] and class_count > WIDTH and len(texts) >= _FEWEST_ROWS_IN_STAGES and can_join_late:
        commonest_first = np.argsort(-np.concatenate(list(map(task.class_counts, task.classes))), kind="stable")
        lanes, learn = _Lanes(commonest_first, np.zeros(class_count, np.int64)), trainer.learn_in_stages
    else:
        lanes = _Lanes(np.tile(np.arange(class_count), len(runs)), np.repeat(runs, class_count))
        learn = partial(trainer.learn, final_fold=runs[0])
    blocks = [_Lanes(*(values[at : at + WIDTH] for values in lanes)) for at in range(0, len(lanes.folds), WIDTH)]
    for _ in map_threads(partial(learn, orders=orders), blocks):
        pass
    return trainer.learnt


class _Trainer:
    """Fills in `learnt`, for one block of lanes at a time on each thread."""

    def __init__(self, task: Task, design: Design, texts: np.ndarray, cost: float, start: np.ndarray | None) -> None:
        self._task, self._design, self._texts, self._cost, self._start = task, design, texts, cost, start
        self._members, self._lengths = _members(task), squared_lengths(design)
        self._labels = [label for label, names in task.classes.items() for _ in names]  # By column.
        self._fold_rows = [np.flatnonzero(task.folds == fold) for fold in range(task.fold_count)]
        # The weights have a row for each term, and then one for each feature from which unseen words are scored.
        self._part_features, part_places = np.unique(design.part_features, return_inverse=True)
        term_count, class_count = len(design.term_keys), len(self._labels)
        flat_weights, self._weights = empty_weights(term_count + len(self._part_features), class_count)
        self.learnt = Learnt(
            flat_weights,
            steps=np.empty(class_count, np.float32),
            biases=np.empty(class_count, np.float32),
            part_keys=design.part_keys,
            part_rows=(term_count + part_places).astype(np.uint32),
            held_out=np.full((len(texts), class_count), np.nan, np.float32),
        )

    def learn(self, block: _Lanes, orders: np.ndarray, final_fold: int) -> None:
        """Each lane learns from all folds but its own."""
        start = NO_SCORES if self._start is None else self._start.take(np.resize(block.columns, WIDTH), axis=1).ravel()
        by_feature, bias = Solver(self._design, self._lengths, self._problems(block), self._cost, start).run(orders)
        by_term = add_up(self._design.terms, by_feature)
        self._keep_held_out(block, by_term, bias)
        if block.folds[0] == final_fold:
            self._keep_weights(block.columns[block.folds == final_fold], by_feature, by_term, bias)

    def learn_in_stages(self, block: _Lanes, orders: np.ndarray) -> None:
        """The same lanes score fold 0 and then, in the last epoch, learn it too. That halves the work."""
        problems, late = self._problems(block), self._fold_rows[0]
        solver = Solver(self._design, self._lengths, problems, self._cost)
        own_texts = _own_texts(problems)
        by_feature, bias = solver.run(_thinned(orders[:-1], own_texts))
        self._keep_held_out(block, add_up(self._design.terms, by_feature), bias)

        self._add_rows(block._replace(folds=np.full(len(block.folds), _NO_FOLD)), late, problems)
        is_late = np.bincount(self._texts[late], minlength=len(own_texts)) > 0
        catching_up = [order[is_late[order]] for order in orders[:_CATCHING_UP]]
        by_feature, bias = solver.run([*catching_up, _thinned(orders, _own_texts(problems))[-1]])
        self._keep_weights(block.columns, by_feature, add_up(self._design.terms, by_feature), bias)

    def _problems(self, block: _Lanes) -> Problems:
        problems = Problems(*(aligned_zeros(len(self._lengths) * WIDTH) for _ in Problems._fields))
        self._add_rows(block, np.flatnonzero(self._task.learnable), problems)
        return problems

    def _add_rows(self, block: _Lanes, rows: np.ndarray, problems: Problems) -> None:
        task, labels, members = self._task, [self._labels[column] for column in block.columns], self._members
        for label in dict.fromkeys(labels):
            targets = task.targets[label].astype(np.int64)
            # By the values of the targets and by folds, the lanes that they count in. The last fold is never held out.
            own = np.zeros((max(targets.max(), members.columns.max()) + 1, WIDTH), np.float32)
            in_fold = np.zeros((task.fold_count + 1, WIDTH), np.float32)
            for lane in (lane for lane, of_lane in enumerate(labels) if of_lane == label):
                column = block.columns[lane]
                own[members.columns[members.offsets[column] : members.offsets[column + 1]], lane] = 1
                in_fold[:, lane] = np.arange(len(in_fold)) != block.folds[lane]
            _fill_problems(rows, self._texts, targets, task.folds, task.weights, own, in_fold, problems)

    def _keep_held_out(self, block: _Lanes, by_term: np.ndarray, bias: np.ndarray) -> None:
        for fold in np.unique(block.folds[block.folds != _NO_FOLD]):
            rows, lanes = self._fold_rows[fold], np.flatnonzero(block.folds == fold)
            scores = multiply(self._design.rows, self._texts[rows], by_term).reshape(-1, WIDTH) + bias
            self.learnt.held_out[np.ix_(rows, block.columns[lanes])] = scores[:, lanes]

    def _keep_weights(self, columns: np.ndarray, by_feature: np.ndarray, by_term: np.ndarray, bias: np.ndarray) -> None:
        """Of the block's first lanes, which are these columns."""
        by_part = by_feature.reshape(-1, WIDTH).take(self._part_features, axis=0)
        by_part /= self._design.feature_squared_norms[self._part_features, None]
        rounded = np.empty((len(self._weights), len(columns)), np.int16)
        self.learnt.steps[columns] = quantize(np.concatenate([by_term.reshape(-1, WIDTH), by_part]), rounded)
        self._weights[:, columns], self.learnt.biases[columns] = rounded, bias[: len(columns)]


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


def _own_texts(problems: Problems) -> np.ndarray:
    """The texts that belong to some lane's class."""
    return np.einsum("rl->r", problems.inside.reshape(-1, WIDTH)) > 0


def _thinned(orders: np.ndarray, own_texts: np.ndarray) -> list[np.ndarray]:
    """Where nearly all texts belong to none of a block's classes, those take turns over the epochs."""
    if own_texts.mean() > _RARE_SHARE:
        return list(orders)
    turns = np.resize(np.repeat(np.arange(_TURNS, dtype=np.uint8), _TEXTS_IN_TURN), len(own_texts))
    return [order[(own_texts | (turns == epoch % _TURNS))[order]] for epoch, order in enumerate(orders)]


@kernel
def _fill_problems(
    rows: np.ndarray,
    texts: np.ndarray,
    targets: np.ndarray,
    folds: np.ndarray,
    weights: np.ndarray,
    own: np.ndarray,
    in_fold: np.ndarray,
    problems: Problems,
) -> None:
    for row in rows:
        if targets[row] != UNLABELLED:
            at, weight = texts[row] * WIDTH, load(in_fold[folds[row]], 0) * weights[row]
            inside = weight * load(own[targets[row]], 0)
            store(problems.inside, at, load(problems.inside, at) + inside)
            store(problems.outside, at, load(problems.outside, at) + (weight - inside))
