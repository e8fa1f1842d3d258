"""What every kind of model is given, and what it must do."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict

from tridic.tables.roles import Roles

# By label, float32 rows by classes. Higher is likelier; the classifier makes probabilities of them by softmax.
Scores = dict[str, np.ndarray]
UNLABELLED = -1
_ENOUGH_TO_CALIBRATE = 1500


@dataclass(frozen=True)
class Task:
    """What to learn from. Arrays have one entry for each row of `table`."""

    table: pl.DataFrame  # The roles' input columns, as text; an empty cell is null. Dialogues are whole and in order.
    classes: dict[str, tuple[str, ...]]  # By label.
    targets: dict[str, np.ndarray]  # By label: an index into its classes, or UNLABELLED.
    weights: np.ndarray
    fingerprints: np.ndarray  # Equal for rows with the same text.
    groups: np.ndarray  # Rows of one group stay on one side of any further split.
    folds: np.ndarray  # From 0, stratified and by group.
    has_dev: bool  # Fold 0 is the user's development set: only to be scored, never learnt.
    seed: int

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
            fewest = min(int(np.count_nonzero(codes != UNLABELLED)) for codes in self.targets.values())
            asked = 1 if self.has_dev else math.ceil(_ENOUGH_TO_CALIBRATE * self.fold_count / max(fewest, 1))
        return min(asked, self.fold_count)

    def class_counts(self, label: str) -> np.ndarray:
        """How many rows of each class there are to learn from."""
        codes = self.targets[label][self.learnable]
        return np.bincount(codes[codes != UNLABELLED], minlength=len(self.classes[label]))

    def scored_rows(self, label: str, held_out: np.ndarray) -> np.ndarray:
        """The rows to judge `held_out` scores by: labelled ones that have some; only dev rows, if any."""
        scored = (self.targets[label] != UNLABELLED) & ~np.isnan(held_out[:, 0])
        return scored & (self.folds == 0) if self.has_dev else scored

    def no_scores(self) -> Scores:
        """Held-out scores with no row filled in yet."""
        return {
            label: np.full((len(self.folds), len(names)), np.nan, np.float32) for label, names in self.classes.items()
        }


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

    def __init__(self, settings: KindSettings, roles: Roles, children: Sequence["Model[Any]"] = ()) -> None:
        self.settings = settings
        self.roles = roles
        self.children = list(children)
        self.history: list[dict[str, float]] = []  # For a training curve: "epoch", and figures such as "loss".

    @abstractmethod
    def fit(self, task: Task, scored_folds: int | None = None) -> Scores:
        """Learn, and return held-out scores: each from a model that did not learn from its row's fold, else NaN.

        `scored_folds` asks for so many whole folds, from 0. None leaves it to what the kind can afford: at least
        some whole groups of fold 0, and all of it if that is the development set.
        """

    @abstractmethod
    def scores(self, batch: pl.DataFrame) -> Scores:
        """Finite scores for every row of the roles' input columns, also for empty rows. Dialogues come whole."""

    def explain(self, batch: pl.DataFrame, chosen: Mapping[str, np.ndarray]) -> dict[str, pl.Series]:
        """By label, the words and fields that speak for each row's `chosen` class."""
        from tridic.models.explanations import explain_by_omission

        return explain_by_omission(self, batch, chosen)

    def explained_scores(self, batch: pl.DataFrame) -> tuple[Scores, dict[str, pl.Series]]:
        """The scores, and what speaks for each row's best class."""
        scores = self.scores(batch)
        return scores, self.explain(batch, {label: own.argmax(axis=1) for label, own in scores.items()})

    @abstractmethod
    def state(self) -> State:
        """What this node, without its children, has learnt."""

    @abstractmethod
    def restore(self, state: State) -> Self:
        """Take up what `state` gave."""
