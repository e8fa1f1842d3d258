"""The part of `fast` that learns a label of many classes, with sparse weights. docs/tags.md describes the method."""

import math
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import polars as pl

from tridic.errors import InputError
from tridic.kernels.lanes import WIDTH
from tridic.models.base import Scores, State, Task
from tridic.models.linear.class_rows import with_class_rows
from tridic.models.linear.design import Design, Sparse, without_common_grams
from tridic.models.linear.fast import Fast, FastSettings
from tridic.models.linear.lookup import Found, Lookup
from tridic.models.linear.postings import (
    Postings,
    best_columns,
    choose_postings,
    credit_hits,
    descend,
    padded_biases,
    workspace,
)
from tridic.models.scores import SHORTLIST, classes_at
from tridic.models.tagging import has_tags
from tridic.models.trees import Tree
from tridic.runner import map_threads

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_SHORTLISTED = 20  # Classes for each row, unless a row can have nearly so many tags.
_CLASSES_OF_A_TERM, _CLASSES_OF_A_GRAM = 96, 16
_LEAST_GRAM_SHARE = 0.03  # Of a gram's rows, that a class must have to be listed for it.
_VOTES = (0.45, 0.1, 1.5, 5)  # Times a feature's squared norm, its IDF, and the share of its rows that the class has.
_FEWEST_ROWS_TO_WEIGH, _MOST_ROWS_TO_WEIGH = 300, 2000
_PRIOR_FAVOURS = (0.0, -0.4, -0.8, -1.2, 0.4)  # Times the log of a class's count of rows.
_VOTING_TERMS = 12  # A row of more terms has only so many votes.
_BIAS_PER_LOG_ROWS = 0.45
_NO_FOLD = -2


class _Descent(NamedTuple):
    rate: float  # Times a feature's squared norm and its IDF.
    bias: float
    passes_per_epoch: float


# A row's only class is learnt against its near neighbours, which takes a closer fit than a row's loose tags do.
_FOR_TAGS, _FOR_ONE_CLASS = _Descent(0.3, -6, 0.5), _Descent(0.45, -9.5, 0.75)


class ManyClasses(Fast):
    """Its `lookup` finds rows of `links`, which lead to the features that have `postings`."""

    kind = "many-classes"

    postings: Postings
    links: Sparse
    shortlist_size: int

    def fit(self, task: Task, scored_folds: int | None = None) -> Scores:
        (label,), class_count, height = task.classes, self.lay_out(task), task.table.height
        runs = [*([] if task.has_dev else [_NO_FOLD]), *range(task.folds_to_score(scored_folds))]
        own_task, task = task, with_class_rows(task, self.roles, [label])
        design, texts, _ = self.design(task, WIDTH)
        design = without_common_grams(design)
        trainer = _Trainer(task, label, design, texts, self.settings)
        most_tags = int(np.diff(task.target_classes(label).indptr).max())
        self.shortlist_size = min(class_count, max(_SHORTLISTED, most_tags + _SHORTLISTED // 2))
        held_out = np.zeros((height, self.shortlist_size), SHORTLIST)
        held_out["score"] = np.nan

        learnt = dict(zip(runs, map_threads(trainer.fit, runs), strict=True))
        vote = self._best_vote(trainer, learnt[0], task, label)

        def score(fold: int) -> None:
            rows = np.flatnonzero(task.folds == fold)
            held_out[rows] = self.shortlist(learnt[fold].postings(vote), trainer.links, trainer.rows_of(rows))

        for _ in map_threads(score, [fold for fold in runs if fold != _NO_FOLD]):
            pass
        self.postings = learnt[runs[0]].postings(vote)
        if label not in task.tag_sets:  # The calibration of tags has offsets of its own.
            self._weigh_priors(own_task, label, held_out)
        self._keep_links(design, trainer.links)
        return {label: held_out}

    def shortlist(self, postings: Postings, links: Sparse, rows: Sparse) -> np.ndarray:
        (columns,) = self.columns.values()
        shortlist = np.empty((len(rows.offsets) - 1, self.shortlist_size), SHORTLIST)
        room = workspace(postings, links, rows)
        found = best_columns(postings, links, rows, room, columns.stop, self.shortlist_size)
        shortlist["class"], shortlist["score"] = found
        return shortlist

    def state(self) -> State:
        state = super().state()
        state.facts["shortlist_size"] = self.shortlist_size
        postings = self.postings._replace(weights=self.postings.weights.astype(np.float16))
        for prefix, arrays in (("postings", postings), ("links", self.links)):
            state.arrays |= {f"{prefix} {name}": array for name, array in arrays._asdict().items()}
        return state

    def restore(self, state: State) -> Self:
        postings = Postings(*(state.arrays.pop(f"postings {name}") for name in Postings._fields))
        self.postings = postings._replace(weights=postings.weights.astype(np.float32))
        self.links = Sparse(*(state.arrays.pop(f"links {name}") for name in Sparse._fields))
        self.shortlist_size = state.facts["shortlist_size"]
        super().restore(state)
        self._check_bounds()
        return self

    def _find(self, batch: pl.DataFrame, rows: slice) -> Found:
        return _FoundPostings(self, batch[rows])

    def _best_vote(self, trainer: "_Trainer", learnt: "_Learnt", task: Task, label: str) -> float:
        """How much counting is worth beside descent, by the rows of the first fold. Noisy labels favour counting."""
        rows = np.flatnonzero((task.folds == 0) & task.labelled(label))
        if len(rows) < _FEWEST_ROWS_TO_WEIGH:
            return _VOTES[0]
        rows = rows[:: 1 + len(rows) // _MOST_ROWS_TO_WEIGH]
        texts, truth = trainer.rows_of(rows), task.memberships(label)[rows]
        wanted = np.arange(self.shortlist_size) < np.diff(truth.indptr)[:, None]

        def right_classes(vote: float) -> int:
            classes = self.shortlist(learnt.postings(vote), trainer.links, texts)["class"]
            return int(np.count_nonzero(has_tags(truth, classes) & wanted))

        return _VOTES[np.argmax(list(map_threads(right_classes, _VOTES)))]

    def _weigh_priors(self, task: Task, label: str, held_out: np.ndarray) -> None:
        """Favour common classes as far as held-out rows bear out. Descent tends to overdo it."""
        rows = np.flatnonzero(task.scored_rows(label, held_out))
        if len(rows) < _FEWEST_ROWS_TO_WEIGH:
            return
        priors = np.log1p(task.class_counts(label), dtype=np.float32)
        lists, truth = held_out[rows], task.targets[label][rows]

        def right_rows(favour: float) -> float:
            places = (lists["score"] + favour * priors[lists["class"]]).argmax(axis=1)
            return float(task.weights[rows] @ (classes_at(lists, places) == truth))

        offsets = max(_PRIOR_FAVOURS, key=right_rows) * priors
        self.postings.biases[: len(offsets)] += offsets
        lists["score"] += offsets[lists["class"]]
        held_out[rows] = np.take_along_axis(lists, np.argsort(-lists["score"], axis=1, kind="stable"), axis=1)

    def _keep_links(self, design: Design, term_links: Sparse) -> None:
        """A term leads to its features. After the terms come the features of unseen words' parts, each to itself."""
        features, places = np.unique(design.part_features, return_inverse=True)
        self.links = Sparse(
            np.append(term_links.offsets, term_links.offsets[-1] + 1 + np.arange(len(features))),
            np.append(term_links.columns, features),
            np.append(term_links.values, 1 / design.feature_squared_norms[features]),
        )
        self.lookup = Lookup.of(
            term_keys=design.term_keys,
            part_keys=design.part_keys,
            term_squared_norms=design.term_squared_norms,
            part_rows=(len(design.term_keys) + places).astype(np.uint32),
            weights=np.zeros(WIDTH, np.int16),
            steps=np.empty(0, np.float32),
            biases=np.empty(0, np.float32),
        )

    def _check_bounds(self) -> None:
        """Kernels do not check them, and these arrays come from a file."""
        postings, links, (classes,) = self.postings, self.links, self.columns.values()
        columns = np.concatenate([postings.columns, postings.children, postings.parents])
        fits = (
            _are_offsets(postings.offsets, min(len(postings.columns), len(postings.weights)) - WIDTH)
            and _are_offsets(links.offsets, min(len(links.columns), len(links.values)))
            and links.columns.max(initial=0) < len(postings.offsets) - 1
            and max(len(self.lookup.term_keys) - 1, self.lookup.part_rows.max(initial=0)) < len(links.offsets) - 1
            and max(columns.max(), classes.stop - 1) < len(postings.biases)
            and len(postings.biases) % WIDTH == 0
            and len(postings.children) == len(postings.parents)
            and np.all((postings.children < classes.stop) | (postings.parents < postings.children))
            and np.all(postings.parents >= classes.stop)
            and 0 < self.shortlist_size <= classes.stop
        )
        if not fits:
            raise InputError("model-postings-damaged", "the model's sparse weights do not fit together; train it again")


class _Learnt(NamedTuple):
    """Descent teaches little to a word whose rows were right anyway, so each also votes as it was counted."""

    by_descent: Postings
    votes: np.ndarray

    def postings(self, vote: float) -> Postings:
        weights = self.by_descent.weights + np.float32(vote) * self.votes
        # Rounded as a model file holds them.
        return self.by_descent._replace(weights=weights.astype(np.float16).astype(np.float32))


class _FoundPostings(Found):
    def __init__(self, model: ManyClasses, table: pl.DataFrame) -> None:
        super().__init__(model.lookup, model.bag_maker, table, model.weighting)
        self._model = model

    @property
    def _rows(self) -> Sparse:
        return Sparse(self.hits.offsets, self.hits.rows, self.hits.factors)

    def scores(self) -> np.ndarray:
        return self._model.shortlist(self._model.postings, self._model.links, self._rows)

    def credits(self, chosen: np.ndarray) -> np.ndarray:
        by_hit = credit_hits(self._model.postings, self._model.links, self._rows, chosen.astype(np.int64))
        return np.bincount(self.hits.entries, by_hit, len(self.reading.terms.keys))


class _Trainer:
    """What the final model and the folds' models share."""

    def __init__(self, task: Task, label: str, design: Design, texts: np.ndarray, settings: FastSettings) -> None:
        from scipy.sparse import csr_array

        self._task, self._label, self._design, self._texts = task, label, design, texts
        descent = _FOR_TAGS if label in task.tag_sets else _FOR_ONE_CLASS
        self._rate, self._bias = descent.rate * math.sqrt(settings.cost), descent.bias
        self._passes = math.ceil(descent.passes_per_epoch * settings.epochs)
        self._truth, self._children, self._parents = _with_branches(task, label)
        features = design.terms.columns[:-WIDTH]
        self.links = Sparse(design.terms.offsets.astype(np.int64), features, np.ones(len(features), np.float32))
        shape = len(design.term_keys), len(design.feature_squared_norms)
        self._terms_of = csr_array(self.links[::-1], shape=shape).T.tocsr()
        self._rows = csr_array(design.rows[::-1], shape=(len(design.rows.offsets) - 1, shape[0]))

    def rows_of(self, rows: np.ndarray) -> Sparse:
        return _as_sparse(self._rows[self._texts[rows]])

    def fit(self, fold: int) -> _Learnt:
        """Learn from all rows but those of `fold`."""
        task, design = self._task, self._design
        rows = np.flatnonzero(task.learnable & task.labelled(self._label) & (task.folds != fold) & (task.weights > 0))
        weights = (task.weights / max(task.weights[rows].sum(), 1e-9) * len(rows)).astype(np.float32)
        has_terms = self._rows[self._texts[rows]]
        has_terms.data = np.repeat(weights[rows], np.diff(has_terms.indptr))
        feature_rows = (self._terms_of @ has_terms.sum(axis=0)).astype(np.float32)
        column_rows = weights[rows] @ self._truth[rows]
        shares = ((column_rows + 0.1) / (len(rows) + 1)).astype(np.float32)

        is_term = np.arange(len(feature_rows)) < len(design.term_keys)
        counted = choose_postings(
            _as_sparse(self._terms_of),
            _as_sparse(has_terms.T.tocsr() @ self._truth[rows]),
            np.where(is_term, 0, _LEAST_GRAM_SHARE * feature_rows).astype(np.float32),
            np.where(is_term, _CLASSES_OF_A_TERM, _CLASSES_OF_A_GRAM),
            feature_rows,
            shares,
        )
        biases = padded_biases(self._bias + _BIAS_PER_LOG_ROWS * np.log1p(column_rows))
        postings = Postings(*counted[:2], np.zeros_like(counted.values), biases, self._children, self._parents)

        scales = design.feature_squared_norms * np.log1p(len(rows) / (feature_rows + 1)).astype(np.float32)
        random = np.random.default_rng([task.seed, fold - _NO_FOLD])
        order = np.concatenate([random.permutation(rows) for _ in range(self._passes)])
        room, truth = workspace(postings, self.links, design.rows), _as_sparse(self._truth)
        descend(postings, self.links, design.rows, room, order, self._texts, truth, weights, self._rate * scales)
        worth = scales / (feature_rows + 1) * min(1, _VOTING_TERMS * len(rows) / max(has_terms.nnz, 1))
        features = np.repeat(np.arange(len(scales)), np.diff(counted.offsets))
        votes = counted.values
        votes[:-WIDTH] -= feature_rows[features] * shares[counted.columns[:-WIDTH]]  # What chance alone gives.
        votes[:-WIDTH] *= worth[features]
        return _Learnt(postings, votes)


def _with_branches(task: Task, label: str) -> tuple["csr_array", np.ndarray, np.ndarray]:
    """Rows by columns, where the branches of a tree follow the classes; and the tree's edges from the root down."""
    from scipy.sparse import hstack

    truth, classes = task.memberships(label), task.classes[label]
    if not (separator := task.separator(label)):
        return truth, np.empty(0, np.uint32), np.empty(0, np.uint32)
    tree = Tree(classes, separator)
    under, branches = tree.memberships(), tree.branches()
    column_of = dict(zip(branches.tolist(), range(len(classes), len(classes) + len(branches)), strict=True))
    parent_of: dict[int, int] = {}
    for number, nodes in enumerate(tree.nodes.tolist()):
        line = [*(column_of[node] for node in nodes if node in column_of), number]
        parent_of.update(zip(line[1:], line, strict=False))
    children = sorted(parent_of, key=lambda column: (column < len(classes), column))
    truth = hstack([truth, (truth @ under[:, branches]).sign()], format="csr")
    return truth, np.array(children, np.uint32), np.array([parent_of[child] for child in children], np.uint32)


def _as_sparse(matrix: "csr_array") -> Sparse:
    """Of one type, so that each kernel is compiled once."""
    return Sparse(matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data.astype(np.float32))


def _are_offsets(offsets: np.ndarray, room: int) -> bool:
    return len(offsets) > 0 and offsets[0] == 0 and bool(np.all(np.diff(offsets) >= 0)) and offsets[-1] <= room
