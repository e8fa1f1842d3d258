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


class Voice(BaseModel):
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

    voices: dict[str, list[Voice]]  # By label.
    columns: Sequence[Mapping[str, str]] = ()  # For each member, its input columns that go by another name here.

    def fit(self, task: Task, scored_folds: int | None = None) -> Scores:
        raise NotImplementedError("an ensemble is joined from trained models")

    def weights(self, label: str) -> np.ndarray:
        return np.array([voice.weight for voice in self.voices[label]], np.float32)

    def set_weights(self, label: str, weights: Sequence[float] | np.ndarray) -> None:
        self.voices[label] = [
            voice.model_copy(update={"weight": float(weight / sum(weights))})
            for voice, weight in zip(self.voices[label], weights, strict=True)
        ]

    def opinions(self, batch: pl.DataFrame) -> dict[str, np.ndarray]:
        """By label, probabilities as voices by rows by classes. A member that has no text to read gives zeros."""
        inputs = [self.member_inputs(place, batch) for place in range(len(self.children))]
        scores = [child.scores(own) for child, own in zip(self.children, inputs, strict=True)]
        opinions = {}
        for label, voices in self.voices.items():
            classes = 1 + max(max(voice.places) for voice in voices)
            opinions[label] = np.zeros((len(voices), batch.height, classes), np.float32)
            for opinion, voice in zip(opinions[label], voices, strict=True):
                opinion[:, list(voice.places)] = voice.calibration.probabilities(scores[voice.member][voice.label])
                opinion[empty_rows(inputs[voice.member], self.children[voice.member].roles.fields)] = 0
        return opinions

    def mix(self, label: str, opinions: np.ndarray) -> np.ndarray:
        mixed = np.tensordot(self.weights(label) + _LEAST_PROBABILITY, opinions, 1)
        mixed /= np.maximum(mixed.sum(axis=1, keepdims=True), _LEAST_PROBABILITY)
        return np.log(np.maximum(mixed, _LEAST_PROBABILITY))

    def scores(self, batch: pl.DataFrame) -> Scores:
        return {label: self.mix(label, opinions) for label, opinions in self.opinions(batch).items()}

    def explain(self, batch: pl.DataFrame, chosen: Mapping[str, np.ndarray]) -> dict[str, pl.Series]:
        """Each row's reasons come from the member that did most for its class."""
        opinions, everyone, reasons = self.opinions(batch), np.arange(batch.height), {}
        for label, picks in chosen.items():
            backers = (opinions[label][:, everyone, picks] * self.weights(label)[:, None]).argmax(axis=0)
            reasons[label] = pl.Series(dtype=pl.String).clear(batch.height)
            for place, voice in enumerate(self.voices[label]):
                if not (backed := backers == place).any():
                    continue
                rows = everyone if self.roles.dialogue else np.flatnonzero(backed)
                own_class = np.zeros(opinions[label].shape[2], np.int64)
                own_class[list(voice.places)] = np.arange(len(voice.places))
                inputs = self.member_inputs(voice.member, batch[rows])
                lines = self.children[voice.member].explain(inputs, {voice.label: own_class[picks[rows]]})
                reasons[label].scatter(np.flatnonzero(backed), lines[voice.label].filter(backed[rows]))
        return reasons

    def member_inputs(self, member: int, batch: pl.DataFrame) -> pl.DataFrame:
        renamed = self.columns[member] if self.columns else {}
        return pl.DataFrame([batch[renamed.get(name, name)].alias(name) for name in self.children[member].roles.inputs])

    def state(self) -> State:
        voices = {label: [voice.model_dump(mode="json") for voice in each] for label, each in self.voices.items()}
        return State({"voices": voices, "columns": list(self.columns)})

    def restore(self, state: State) -> Self:
        self.voices = {label: [Voice(**voice) for voice in each] for label, each in state.facts["voices"].items()}
        self.columns = state.facts["columns"]
        return self


def fit_weights(opinions: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """The weights under which the mean of `opinions` (members by rows by classes) makes `targets` likeliest."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax, softmax

    spoke = opinions.sum(axis=2, dtype=np.float64)
    for_target = opinions[:, np.arange(len(targets)), targets].astype(np.float64)

    def loss(logits: np.ndarray) -> float:
        weights = softmax(logits)
        likelihood = np.log(weights @ for_target + _LEAST_PROBABILITY) - np.log(weights @ spoke + _LEAST_PROBABILITY)
        return -float(likelihood.sum() + _PULL_TO_EQUAL * log_softmax(logits).sum())

    return softmax(minimize(loss, np.zeros(len(opinions)), method="L-BFGS-B").x)
