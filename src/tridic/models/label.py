"""A trained label: its classes, and how a model's scores become answers, confidences and the parts that are sure."""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict

from tridic.models.base import Task, mean_weights
from tridic.models.calibration import Calibration, logit
from tridic.models.scores import best_classes, classes_at, highest, is_shortlist, places_of, values
from tridic.models.tagging import TagCalibration, has_tags
from tridic.models.trees import Tree
from tridic.tables.tags import JOINT

_MOST_TAGGED_ROWS = 10_000  # To calibrate on.
_LEAST_SIBLING_PROBABILITY = 0.15
_CLASSES_IN_BRANCHES = 32  # So many of a row's likeliest classes add up to the probabilities of their branches.


class Answers(NamedTuple):
    """A label's answers for some rows. A row is given the first `counts` of its ranked classes."""

    classes: np.ndarray  # Rows by ranks, the likeliest first.
    probabilities: np.ndarray
    counts: np.ndarray
    confidence: np.ndarray  # The probability that all of the answer is right, and that no tag is missing.

    @property
    def given(self) -> np.ndarray:
        return np.arange(self.classes.shape[1]) < self.counts[:, None]


class Label(BaseModel):
    model_config = ConfigDict(frozen=True)

    classes: tuple[str, ...]
    counts: tuple[int, ...]  # Training rows of each class.
    calibration: Calibration  # For tags, that of the whole set.
    held_out_rows: int
    held_out_accuracy: float | None  # For tags, the share of rows whose whole set is right.
    applies_when: tuple[str, str] | None = None  # Another label, and the value without which this one stays empty.
    tags: TagCalibration | None = None  # Set if a row may have several classes.
    held_out_f1: float | None = None  # The micro F1 of tags.
    separator: str | None = None  # Set if the classes are paths.
    parts: tuple[Calibration, ...] = ()  # By depth, for the parts of an answer: its branches, or its single tags.
    shortlisted: bool = False  # The model scores only a shortlist of the classes.

    @classmethod
    def fit(cls, task: Task, name: str, held_out: np.ndarray, of_rows: np.ndarray | None = None) -> Self:
        """Calibrate by the held-out scores that a model's `fit` returned, which are `of_rows` of the task or of all."""
        of_rows = np.arange(len(held_out)) if of_rows is None else of_rows
        has_scores = np.full((len(task.folds), 1), np.nan, np.float32)
        has_scores[of_rows] = values(held_out)[:, :1]
        scored = np.flatnonzero(task.scored_rows(name, has_scores)[of_rows])
        if name in task.tag_sets:
            scored = scored[:: 1 + len(scored) // _MOST_TAGGED_ROWS]
        scores, rows = held_out[scored], of_rows[scored]
        label = cls(
            classes=task.classes[name],
            counts=task.class_counts(name).tolist(),
            calibration=Calibration(),
            held_out_rows=len(rows),
            held_out_accuracy=None,
            separator=task.separator(name),
            shortlisted=is_shortlist(held_out),
        )
        if name in task.tag_sets:
            label = label._fit_tags(task, name, scores, rows)
        else:
            truth = task.targets[name][rows]
            accuracy = float((best_classes(scores) == truth).mean()) if len(rows) else None
            # A class's worth sways the answers. How often they are right is still a matter of the rows as they come.
            weights = task.weights[rows]
            weights = weights / mean_weights(truth, weights, len(label.classes))[truth]
            calibration = Calibration.fit(values(scores), places_of(scores, truth), weights)
            label = label.model_copy(update={"calibration": calibration, "held_out_accuracy": accuracy})
        return label._fit_parts(task, name, scores, rows) if label.tags or label.separator else label

    @property
    def held_out_score(self) -> float | None:
        """The figure to compare models by: accuracy, or the micro F1 of tags."""
        return self.held_out_f1 if self.tags else self.held_out_accuracy

    @cached_property
    def tree(self) -> Tree:
        return Tree(self.classes, self.separator)

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """Rows by classes. A row of tags need not sum to 1. Classes that a shortlist lacks get 0."""
        listed = self.tags.probabilities(scores) if self.tags else self.calibration.probabilities(values(scores))
        if not is_shortlist(scores):
            return listed
        whole = np.zeros((len(scores), len(self.classes)), np.float32)
        np.put_along_axis(whole, scores["class"], listed, axis=1)
        return whole

    def answers(self, scores: np.ndarray, top: int = 1, for_parts: bool = False) -> Answers:
        """With at least `top` ranks where the scores have so many; with `for_parts`, as many as `sure_cells` needs."""
        top = max(top, _CLASSES_IN_BRANCHES) if for_parts and self.separator else top
        if self.tags:
            classes, probabilities = self.tags.ranked(scores, top)
            counts = self.tags.counts(probabilities)
            confidence = self.calibration.scaled(self.tags.set_logits(probabilities, counts))
            return Answers(classes, probabilities, counts, confidence)
        best, confidence = self.calibration.best(values(scores))
        places, probabilities = best[:, None], confidence[:, None]
        if top > 1:
            everything = self.calibration.probabilities(values(scores))
            everything[np.arange(len(best)), best] = np.inf  # It stays first in a tie.
            places, probabilities = highest(everything, top)
            probabilities[:, 0] = confidence
        return Answers(classes_at(scores, places), probabilities, np.ones(len(best), np.int64), confidence)

    def names(self, classes: np.ndarray) -> pl.Series:
        return self._names[classes.astype(np.uint32)]

    def cells(self, answers: Answers) -> pl.Series:
        """The answers as text; null for a row that is given no tag."""
        if not self.tags:
            return self.names(answers.classes[:, 0])
        rows, ranks = np.nonzero(answers.given)
        return joined_by_row(self.names(answers.classes[rows, ranks]), rows, len(answers.counts))

    def sure_cells(self, answers: Answers, precision: float, settled: np.ndarray, promised: bool = True) -> pl.Series:
        """Each given class, cut to its deepest part that is right at `precision`. `settled` rows keep all of theirs.

        Unless the precision is `promised` by held-out rows, a part need only be that likely.
        """
        rows, picks, logits = self._parts_of(answers, settled)
        nodes = self.tree.nodes[picks]
        sure = np.stack(
            [
                part.scaled(of_depth) >= max(precision, part.threshold(precision) if promised else 0)
                for part, of_depth in zip(self.parts, logits.T, strict=True)
            ],
            axis=1,
        )
        sure = (sure | settled[rows, None]) & (nodes >= 0)
        depths = np.where(sure, np.arange(nodes.shape[1]), -1).max(axis=1)
        rows, nodes, depths = rows[depths >= 0], nodes[depths >= 0], depths[depths >= 0]
        # One number for a row and a node. A branch is left out where the row has it already, or something under it.
        keys = rows[:, None] * len(self.tree.names) + nodes
        deepest = keys[np.arange(len(rows)), depths]
        kept = np.sort(np.unique(deepest, return_index=True)[1])
        kept = kept[settled[rows[kept]] | ~np.isin(deepest[kept], keys[np.arange(nodes.shape[1]) < depths[:, None]])]
        return joined_by_row(self._node_names[nodes[kept, depths[kept]]], rows[kept], len(answers.counts))

    @cached_property
    def _names(self) -> pl.Series:
        return pl.Series(self.classes)

    @cached_property
    def _node_names(self) -> pl.Series:
        return pl.Series(self.tree.names)

    def _parts_of(
        self, answers: Answers, settled: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each given class's row, its number, and by depths the log odds that the row lies on its branch."""
        considered = answers.given
        if self.tags and self.separator:  # Siblings that all fall under the cut can still add up to a sure branch.
            likely = answers.probabilities >= _LEAST_SIBLING_PROBABILITY
            considered |= likely if settled is None else likely & ~settled[:, None]
        rows, ranks = np.nonzero(considered)
        picks, classes, probabilities = answers.classes[rows, ranks], answers.classes[rows], answers.probabilities[rows]
        if not self.tags:
            return rows, picks, logit(self.tree.along(picks, classes, probabilities))
        against = np.log1p(-np.clip(probabilities, 1e-6, 1 - 1e-6))
        on_branch = -np.expm1(self.tree.along(picks, classes, against))
        if self.separator and not self.tags.may_be_empty:  # Torn between two siblings, a row is surely on their branch.
            on_branch /= -np.expm1(against.sum(axis=1, keepdims=True))
        return rows, picks, logit(on_branch)

    def _fit_tags(self, task: Task, name: str, scores: np.ndarray, rows: np.ndarray) -> Self:
        members = task.memberships(name)
        truth, sizes = members[rows], np.diff(members.indptr)[task.labelled(name) & task.learnable]
        tags = TagCalibration.fit(scores, truth, np.array(self.counts), sizes)
        if not len(rows):
            return self.model_copy(update={"tags": tags})
        answers = self.model_copy(update={"tags": tags}).answers(scores)
        hits, wanted = (has_tags(truth, answers.classes) & answers.given).sum(axis=1), np.diff(truth.indptr)
        right = (hits == wanted) & (hits == answers.counts)
        return self.model_copy(
            update={
                "tags": tags,
                "calibration": Calibration.of_odds(tags.set_logits(answers.probabilities, answers.counts), right),
                "held_out_accuracy": float(right.mean()),
                "held_out_f1": float(2 * hits.sum() / max(1, wanted.sum() + answers.counts.sum())),
            }
        )

    def _fit_parts(self, task: Task, name: str, scores: np.ndarray, rows: np.ndarray) -> Self:
        true_nodes = task.memberships(name)[rows] @ self.tree.memberships()
        given_rows, picks, logits = self._parts_of(self.answers(scores, for_parts=True))
        nodes = self.tree.nodes[picks]
        right = has_tags(true_nodes[given_rows], np.maximum(nodes, 0))
        parts = [
            Calibration.of_odds(logits[exists, depth], right[exists, depth])
            for depth, exists in enumerate(nodes.T >= 0)
        ]
        return self.model_copy(update={"parts": tuple(parts)})


def joined_by_row(texts: pl.Series, rows: np.ndarray, height: int, joint: str = JOINT) -> pl.Series:
    """For each of `height` rows its `texts` in one cell, or null. `rows` does not fall."""
    pairs = pl.DataFrame({"row": pl.Series(rows).set_sorted(), "text": texts})
    cells = pairs.group_by("row", maintain_order=True).agg("text")
    joined = cells["text"].list.join(joint)
    return joined if cells.height == height else texts.clear(height).scatter(cells["row"], joined)
