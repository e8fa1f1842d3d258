"""`ensemble`: a weighted mean of several models' probabilities. Members keep their columns, classes and calibration."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict

from tridic.models.base import Model, Scores, Settings, State, Task
from tridic.models.calibration import Calibration, logit
from tridic.models.combine.shortlists import best_first, look_up, shortlist
from tridic.models.scores import is_shortlist, values
from tridic.models.tagging import TagCalibration
from tridic.text.tokens import empty_rows

_LEAST_PROBABILITY = np.float32(1e-9)
_LISTED = 32  # Of each member's classes, where any of them gives a shortlist.
_PULL_TO_EQUAL = 0.5  # In rows' worth of evidence.


class Vote(BaseModel):
    """One member's part in one label."""

    model_config = ConfigDict(frozen=True)

    member: int
    label: str  # The member's own name for it.
    places: tuple[int, ...]  # Where each of the member's classes stands among the ensemble's.
    calibration: Calibration
    weight: float = 1.0
    tags: TagCalibration | None = None

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """In the form of `scores`, and for the member's own classes."""
        found = self.tags.probabilities(scores) if self.tags else self.calibration.probabilities(values(scores))
        return shortlist(found, scores["class"]) if is_shortlist(scores) else found


class Tally(NamedTuple):
    """The members' probabilities for one label, side by side."""

    probabilities: np.ndarray  # Members by rows by columns. A member that has no text to read gives zeros.
    classes: np.ndarray  # Rows by columns: every class, or those that some member has on its shortlist.
    kept: int | None = None  # For shortlists, how many of the columns make the ensemble's own.

    def take(self, rows: np.ndarray) -> "Tally":
        return Tally(self.probabilities[:, rows], self.classes[rows], self.kept)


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

    def tallies(self, batch: pl.DataFrame) -> dict[str, Tally]:
        inputs = [self.member_inputs(place, batch) for place in range(len(self.children))]
        scores = [child.joint_scores(own) for child, own in zip(self.children, inputs, strict=True)]
        empty = [empty_rows(own, child.roles.fields) for child, own in zip(self.children, inputs, strict=True)]
        tallies = {}
        for label, votes in self.votes.items():
            own = [vote.probabilities(scores[vote.member][vote.label]) for vote in votes]
            tallies[label] = _tally_shortlists(votes, own) if any(map(is_shortlist, own)) else _tally(votes, own)
            for probabilities, vote in zip(tallies[label].probabilities, votes, strict=True):
                probabilities[empty[vote.member]] = 0
        return tallies

    def mix(self, label: str, tally: Tally) -> np.ndarray:
        """The logs of the mean probabilities, or for tags their log odds."""
        weights = self.weights(label) + _LEAST_PROBABILITY
        mixed = np.tensordot(weights, tally.probabilities, 1)
        if self.votes[label][0].tags:
            shares = np.maximum(weights @ tally.probabilities.any(axis=2), _LEAST_PROBABILITY)
            scores = logit(mixed / shares[:, None]).astype(np.float32)
        else:
            mixed /= np.maximum(mixed.sum(axis=1, keepdims=True), _LEAST_PROBABILITY)
            scores = np.log(np.maximum(mixed, _LEAST_PROBABILITY))
        if tally.kept is None:
            return scores
        return best_first(shortlist(np.where(tally.classes < 0, -np.inf, scores), tally.classes), tally.kept)

    def scores(self, batch: pl.DataFrame) -> Scores:
        return {label: self.mix(label, tally) for label, tally in self.tallies(batch).items()}

    def explain(self, batch: pl.DataFrame, chosen: Mapping[str, np.ndarray]) -> dict[str, pl.Series]:
        """Each row's reasons come from the member that did most for its class."""
        tallies, all_rows, reasons = self.tallies(batch), np.arange(batch.height), {}
        for label, picks in chosen.items():
            columns = (tallies[label].classes == picks[:, None]).argmax(axis=1)
            shares = tallies[label].probabilities[:, all_rows, columns] * self.weights(label)[:, None]
            strongest = shares.argmax(axis=0)
            reasons[label] = pl.Series(dtype=pl.String).clear(batch.height)
            for place, vote in enumerate(self.votes[label]):
                if not (is_strongest := strongest == place).any():
                    continue
                rows = all_rows if self.roles.dialogue else np.flatnonzero(is_strongest)
                own_class = np.zeros(_class_count(self.votes[label]), np.int64)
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


def fit_weights(by_member: np.ndarray, truth: np.ndarray, are_tags: bool = False) -> np.ndarray:
    """The weights under which the mean of a tally's probabilities makes `truth`, a mask of its columns, likeliest."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax, softmax

    answered = np.asarray(by_member.any(axis=2), np.float64)
    # The probability that each member gave to what was so: to a row's class, or to each tag's being there or not.
    if are_tags:
        for_truth = np.where(truth, by_member, answered[:, :, None] - by_member)
    else:
        for_truth = (by_member * truth).sum(axis=2, keepdims=True, dtype=np.float64)

    def loss(logits: np.ndarray) -> float:
        weights = softmax(logits)
        likelihoods = np.tensordot(weights, for_truth, 1) / (weights @ answered + _LEAST_PROBABILITY)[:, None]
        return -float(np.log(likelihoods + _LEAST_PROBABILITY).sum() + _PULL_TO_EQUAL * log_softmax(logits).sum())

    return softmax(minimize(loss, np.zeros(len(by_member)), method="L-BFGS-B").x)


def _class_count(votes: Sequence[Vote]) -> int:
    return 1 + max(max(vote.places) for vote in votes)


def _tally(votes: Sequence[Vote], own: Sequence[np.ndarray]) -> Tally:
    probabilities = np.zeros((len(votes), len(own[0]), _class_count(votes)), np.float32)
    for columns, vote, found in zip(probabilities, votes, own, strict=True):
        columns[:, list(vote.places)] = found
    return Tally(probabilities, np.broadcast_to(np.arange(probabilities.shape[2]), probabilities.shape[1:]))


def _tally_shortlists(votes: Sequence[Vote], own: Sequence[np.ndarray]) -> Tally:
    """The members' lists, end to end. A class that an earlier list has already is -1."""
    lists = [best_first(found, _LISTED) for found in own]
    for listed, vote in zip(lists, votes, strict=True):
        listed["class"] = np.take(vote.places, listed["class"])
    classes, nothing = np.hstack([listed["class"] for listed in lists]), np.zeros(len(own[0]))
    columns = shortlist(np.broadcast_to(np.arange(classes.shape[1]), classes.shape), classes)
    classes[look_up(columns, classes, nothing) < np.arange(classes.shape[1])] = -1
    probabilities = np.stack([look_up(listed, classes, nothing) for listed in lists])
    return Tally(probabilities, classes, max(listed.shape[1] for listed in lists))
