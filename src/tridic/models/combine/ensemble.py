"""`ensemble`: a weighted mean of several models' probabilities. Members keep their columns, classes and calibration."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict

from tridic.models.base import Model, Scores, Settings, State, Task
from tridic.models.calibration import Calibration
from tridic.text.tokens import empty_rows

_LEAST_PROBABILITY = np.float32(1e-9)
_PULL_TO_EQUAL = 0.5  # In rows' worth of evidence.


class Vote(BaseModel):
    """One member's part in one label."""

    model_config = ConfigDict(frozen=True)

    member: int
    label: str  # The member's own name for it.
    places: tuple[int, ...]  # Where each of the member's classes stands among the ensemble's.
    calibration: Calibration
    weight: float = 1.0


class Ensemble(Model[Settings]):
    kind = "ensemble"
    settings_type = Settings

    votes: dict[str, list[Vote]]  # By label.
    columns: Sequence[Mapping[str, str]] = ()  # For each member, its input columns that go by another name here.

    def fit(self, task: Task, scored_folds: int | None = None) -> Scores:
        raise NotImplementedError("an ensemble is joined from trained models")

    def weights(self, label: str) -> np.ndarray:
        return np.array([vote.weight for vote in self.votes[label]], np.float32)

    def set_weights(self, label: str, weights: Sequence[float] | np.ndarray) -> None:
        self.votes[label] = [
            vote.model_copy(update={"weight": float(weight / sum(weights))})
            for vote, weight in zip(self.votes[label], weights, strict=True)
        ]

    def member_probabilities(self, batch: pl.DataFrame) -> dict[str, np.ndarray]:
        """By label, probabilities as members by rows by classes. A member that has no text to read gives zeros."""
        inputs = [self.member_inputs(place, batch) for place in range(len(self.children))]
        scores = [child.joint_scores(own) for child, own in zip(self.children, inputs, strict=True)]
        by_member = {}
        for label, votes in self.votes.items():
            classes = 1 + max(max(vote.places) for vote in votes)
            by_member[label] = np.zeros((len(votes), batch.height, classes), np.float32)
            for own_probabilities, vote in zip(by_member[label], votes, strict=True):
                own_probabilities[:, list(vote.places)] = vote.calibration.probabilities(
                    scores[vote.member][vote.label]
                )
                own_probabilities[empty_rows(inputs[vote.member], self.children[vote.member].roles.fields)] = 0
        return by_member

    def mix(self, label: str, by_member: np.ndarray) -> np.ndarray:
        mixed = np.tensordot(self.weights(label) + _LEAST_PROBABILITY, by_member, 1)
        mixed /= np.maximum(mixed.sum(axis=1, keepdims=True), _LEAST_PROBABILITY)
        return np.log(np.maximum(mixed, _LEAST_PROBABILITY))

    def scores(self, batch: pl.DataFrame) -> Scores:
        return {label: self.mix(label, by_member) for label, by_member in self.member_probabilities(batch).items()}

    def explain(self, batch: pl.DataFrame, chosen: Mapping[str, np.ndarray]) -> dict[str, pl.Series]:
        """Each row's reasons come from the member that did most for its class."""
        by_member, all_rows, reasons = self.member_probabilities(batch), np.arange(batch.height), {}
        for label, picks in chosen.items():
            strongest = (by_member[label][:, all_rows, picks] * self.weights(label)[:, None]).argmax(axis=0)
            reasons[label] = pl.Series(dtype=pl.String).clear(batch.height)
            for place, vote in enumerate(self.votes[label]):
                if not (is_strongest := strongest == place).any():
                    continue
                rows = all_rows if self.roles.dialogue else np.flatnonzero(is_strongest)
                own_class = np.zeros(by_member[label].shape[2], np.int64)
                own_class[list(vote.places)] = np.arange(len(vote.places))
                inputs = self.member_inputs(vote.member, batch[rows])
                lines = self.children[vote.member].explain(inputs, {vote.label: own_class[picks[rows]]})
                reasons[label].scatter(np.flatnonzero(is_strongest), lines[vote.label].filter(is_strongest[rows]))
        return reasons

    def member_inputs(self, member: int, batch: pl.DataFrame) -> pl.DataFrame:
        renamed = self.columns[member] if self.columns else {}
        return pl.DataFrame([batch[renamed.get(name, name)].alias(name) for name in self.children[member].roles.inputs])

    def state(self) -> State:
        votes = {label: [vote.model_dump(mode="json") for vote in each] for label, each in self.votes.items()}
        return State({"voices": votes, "columns": list(self.columns)})

    def restore(self, state: State) -> Self:
        self.votes = {label: [Vote(**vote) for vote in each] for label, each in state.facts["voices"].items()}
        self.columns = state.facts["columns"]
        return self


def fit_weights(by_member: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The weights under which the mean of `by_member` (members by rows by classes) makes `targets` likeliest."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax, softmax

    answered = by_member.sum(axis=2, dtype=np.float64)
    for_target = by_member[:, np.arange(len(targets)), targets].astype(np.float64)

    def loss(logits: np.ndarray) -> float:
        weights = softmax(logits)
        likelihood = np.log(weights @ for_target + _LEAST_PROBABILITY) - np.log(weights @ answered + _LEAST_PROBABILITY)
        return -float(likelihood.sum() + _PULL_TO_EQUAL * log_softmax(logits).sum())

    return softmax(minimize(loss, np.zeros(len(by_member)), method="L-BFGS-B").x)
