"""What every kind of model is given, and what it must do."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict

from tridic.errors import InputError, UsageError
from tridic.models.scores import best_classes, values
from tridic.models.trees import Nesting, find_separator
from tridic.tables.roles import Roles

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# By label, float32 rows by classes. Or a shortlist: see `scores`. Higher is likelier; `Label` makes probabilities.
Scores = dict[str, np.ndarray]
UNLABELLED = -1
MOST_CLASSES = 100_000
_ENOUGH_TO_CALIBRATE = 1500
_ENOUGH_FOR_TAGS = 600  # Each such row shows several right and wrong answers.


class Condition(NamedTuple):
    """The rows of a batch in which `label` has this best class, and those that count `anyway`."""

    label: str
    best: int
    anyway: np.ndarray

    def met(self, scores: Scores, rows: slice = slice(None)) -> np.ndarray:
        """By the `scores` of some `rows`. Where they lack the label, any row may meet it."""
        return self.anyway[rows] | (best_classes(scores[self.label]) == self.best if self.label in scores else True)


Conditions = Mapping[str, Condition]


@dataclass(frozen=True)
class Task:
    """What to learn from. Arrays have one entry for each row of `table`."""

    table: pl.DataFrame  # The roles' input columns, as text; an empty cell is null. Dialogues are whole and in order.
    classes: dict[str, tuple[str, ...]]  # By label.
    targets: dict[str, np.ndarray]  # By label: an index into its classes or its `tag_sets`, or UNLABELLED.
    weights: np.ndarray
    fingerprints: np.ndarray  # Equal for rows with the same text.
    groups: np.ndarray  # Rows of one group stay on one side of any further split.
    folds: np.ndarray  # From 0, stratified and by group.
    has_dev: bool  # Fold 0 is the user's development set: only to be scored, never learnt.
    seed: int
    # By label of tags: its distinct sets by its classes.
    tag_sets: dict[str, "csr_array"] = field(default_factory=dict)

    # By label, the places of the dev rows that have a label, but none of its classes.
    foreign: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def fold_count(self) -> int:
        return int(self.folds.max()) + 1

    @property
    def learnable(self) -> np.ndarray:
        """The rows that the final model may learn from."""
        return self.folds != 0 if self.has_dev else np.ones(len(self.folds), np.bool_)

    def folds_to_score(self, asked: int | None) -> int:
        """For a kind that is cheap to train: as many folds as `asked`, or else as calibration needs."""
        if asked is None:
            share = max(
                (_ENOUGH_FOR_TAGS if label in self.tag_sets else _ENOUGH_TO_CALIBRATE)
                / max(self.labelled(label).sum(), 1)
                for label in self.targets
            )
            asked = 1 if self.has_dev else math.ceil(share * self.fold_count)
        return min(asked, self.fold_count)

    def only(self, labels: Sequence[str]) -> Self:
        """The same rows, with just these labels."""
        return replace(
            self,
            classes={name: self.classes[name] for name in labels},
            targets={name: self.targets[name] for name in labels},
            tag_sets={name: self.tag_sets[name] for name in labels if name in self.tag_sets},
        )

    @property
    def learnt(self) -> np.ndarray:
        """The learnable rows that have any label."""
        return self.learnable & np.any([self.labelled(label) for label in self.targets], axis=0)

    def labelled(self, label: str) -> np.ndarray:
        return self.targets[label] != UNLABELLED

    def target_classes(self, label: str) -> "csr_array":
        """The values of `targets` by classes, with 1 for the classes that a value stands for."""
        from scipy.sparse import eye_array

        if label in self.tag_sets:
            return self.tag_sets[label]
        return eye_array(len(self.classes[label]), dtype=np.float32, format="csr")

    def memberships(self, label: str) -> "csr_array":
        """Rows by classes, with 1 for a row's class or for each of its tags. An unlabelled row has none."""
        from scipy.sparse import csr_array

        labelled, classes = self.labelled(label), self.target_classes(label)
        picks = self.targets[label][labelled]
        offsets = np.append(0, np.cumsum(labelled))
        choice = csr_array((np.ones(len(picks), np.float32), picks, offsets), shape=(len(labelled), classes.shape[0]))
        return choice @ classes

    def separator(self, label: str) -> str | None:
        """What stands between the parts of the label's classes, if they are paths."""
        return find_separator(self.classes[label])

    def class_counts(self, label: str) -> np.ndarray:
        """How many rows of each class there are to learn from."""
        codes = self.targets[label][self.learnable & self.labelled(label)]
        if label in self.tag_sets:
            codes = self.tag_sets[label][codes].indices
        return np.bincount(codes, minlength=len(self.classes[label]))

    def class_worth(self, label: str) -> np.ndarray:
        """For a label of single classes, the mean weight of each class's rows against that of all rows."""
        rows = self.learnable & self.labelled(label)
        return mean_weights(self.targets[label][rows], self.weights[rows], len(self.classes[label]))

    def scored_rows(self, label: str, held_out: np.ndarray) -> np.ndarray:
        """The rows to judge `held_out` scores by: labelled ones that have some; only dev rows, if any."""
        scored = self.labelled(label) & ~np.isnan(values(held_out)[:, 0])
        return scored & (self.folds == 0) if self.has_dev else scored

    def foreign_rows(self, label: str, held_out: np.ndarray) -> np.ndarray:
        """The places of the label's `foreign` rows that have `held_out` scores."""
        rows = self.foreign.get(label, np.empty(0, np.intp))
        return rows[~np.isnan(values(held_out)[rows, 0])]

    def no_scores(self) -> Scores:
        """Held-out scores with no row filled in yet."""
        return {
            label: np.full((len(self.folds), len(names)), np.nan, np.float32) for label, names in self.classes.items()
        }


def mean_weights(classes: np.ndarray, weights: np.ndarray, class_count: int) -> np.ndarray:
    """For each class, the mean weight of its rows that have any, against that of all such rows; 1 without rows."""
    counts = np.bincount(classes, weights > 0, class_count)
    totals = np.bincount(classes, weights, class_count) * counts.sum() / max(weights.sum(), 1e-9)
    return np.where(counts > 0, totals / np.maximum(counts, 1), 1)


class Settings(BaseModel):
    """What `--set KEY=VALUE` can change. Each kind has its own subclass, whose field descriptions are its help."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


@dataclass
class State:
    """What one node has learnt, as a model file stores it."""

    facts: dict[str, Any] = field(default_factory=dict)  # JSON.
    arrays: dict[str, np.ndarray] = field(default_factory=dict)  # safetensors.
    files: dict[str, bytes] = field(default_factory=dict)  # ONNX graphs, tokenizers.


KindSettings = TypeVar("KindSettings", bound=Settings)


class Model(ABC, Generic[KindSettings]):
    """A node in a model's tree. Once fitted or restored, it can be pickled and serves many threads at once."""

    kind: ClassVar[str]
    settings_type: ClassVar[type[Settings]]
    stacks_context: ClassVar[bool] = False  # Given a dialogue role, it is put under a `context` node.
    learns_tags: ClassVar[bool] = False  # It can fit labels that have `Task.tag_sets`, each class against the rest.
    most_classes: ClassVar[int] = 5000

    def __init__(self, settings: KindSettings, roles: Roles, children: Sequence["Model[Any]"] = ()) -> None:
        self.settings = settings
        self.roles = roles
        self.children = list(children)
        self.history: list[dict[str, float]] = []  # For a training curve: "epoch", and figures such as "loss".
        self.nestings: list[Nesting] = []  # Of the root of a tree, once it is calibrated.

    def check_tags(self, labels: Sequence[str]) -> None:
        """Refuse labels of tags, unless this node and all under it can learn them."""
        if labels and not self.learns_tags:
            raise UsageError(
                "kind-without-tags",
                "{kind} gives one class to a row, so it cannot learn the tags in {names:all}; use --model fast, "
                "or --label with --exact-labels to keep each cell whole",
                kind=self.kind,
                names=list(labels),
            )
        for child in self.children:
            child.check_tags(labels)

    def check(self, task: Task) -> None:
        """Refuse a task that this kind cannot learn, before any work."""
        self.check_tags(list(task.tag_sets))
        for name, classes in task.classes.items():
            if len(classes) > self.most_classes:
                raise InputError(
                    "kind-too-many-classes",
                    "the column '{name}' has {n:,} different values, and {kind} learns at most {most:,} classes; "
                    "use --model fast, if it is the right column",
                    name=name,
                    n=len(classes),
                    kind=self.kind,
                    most=self.most_classes,
                )

    @abstractmethod
    def fit(self, task: Task, scored_folds: int | None = None) -> Scores:
        """Learn, and return held-out scores: each from a model that did not learn from its row's fold, else NaN.

        `scored_folds` asks for so many whole folds, from 0. None leaves it to what the kind can afford: at least
        some whole groups of fold 0, and all of it if that is the development set.
        """

    @abstractmethod
    def scores(self, batch: pl.DataFrame) -> Scores:
        """Finite scores for every row of the roles' input columns, also for empty rows. Dialogues come whole."""

    def joint_scores(self, batch: pl.DataFrame) -> Scores:
        """The scores that are calibrated: those of nested labels agree with one another."""
        return self.joined(self.scores(batch))

    def joined(self, scores: Scores) -> Scores:
        for nesting in self.nestings:
            scores = scores | nesting.apply(scores)
        return scores

    def text_vectors(self, names: pl.Series, texts: pl.Series) -> np.ndarray:
        """For guessing classes: a vector of meaning, or zeros, for each of their names and then each text.

        It works before `fit`.
        """
        from tridic.models.words import text_vectors

        return self.children[0].text_vectors(names, texts) if self.children else text_vectors(pl.concat([names, texts]))

    def explain(self, batch: pl.DataFrame, chosen: Mapping[str, np.ndarray]) -> dict[str, pl.Series]:
        """By label, the words and fields that speak for each row's `chosen` class."""
        from tridic.models.explanations import explain_by_omission

        return explain_by_omission(self, batch, chosen)

    def explained_scores(
        self, batch: pl.DataFrame, *, where: Conditions | None = None
    ) -> tuple[Scores, dict[str, pl.Series]]:
        """The scores, and what speaks for each row's best class: for a label in `where`, at least in those rows."""
        scores, where = self.scores(batch), {} if self.roles.dialogue else where or {}
        best = {label: best_classes(own) for label, own in scores.items()}
        reasons = self.explain(batch, {label: best[label] for label in scores if label not in where})
        if where:
            rows = np.flatnonzero(np.any([condition.met(scores) for condition in where.values()], axis=0))
            found = self.explain(batch[rows], {label: best[label][rows] for label in where}) if len(rows) else {}
            for label in where:
                reasons[label] = pl.Series(dtype=pl.String).clear(batch.height).scatter(rows, found.get(label))
        return scores, reasons

    @abstractmethod
    def state(self) -> State:
        """What this node, without its children, has learnt."""

    @abstractmethod
    def restore(self, state: State) -> Self:
        """Take up what `state` gave."""
