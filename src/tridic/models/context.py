"""`context`: mends a turn's scores by the scores of the turns around it. Their true labels are never read."""

from collections.abc import Mapping
from typing import Self

import numpy as np
import polars as pl
from pydantic import Field
from threadpoolctl import threadpool_limits

from tridic.models.base import UNLABELLED, Model, Scores, Settings, State, Task
from tridic.models.calibration import Calibration
from tridic.models.corrector import Corrector
from tridic.tables.splits import dialogue_numbers, value_codes

_OFFSETS = (-3, -2, -1, 1, 2)
_SHARE_WITHOUT_SPEAKERS = 0.1  # Of the training rows, so that the model also works where speakers are not known.
_FEWEST_ROWS = 200
_ROWS_AT_ONCE = 4096


class ContextSettings(Settings):
    hidden: int = Field(128, ge=1)


class _Turns:
    """The second stage's view of a table: each turn's own probabilities, and its neighbours' by who said them."""

    def __init__(self, logs: np.ndarray, dialogues: np.ndarray, speakers: np.ndarray) -> None:
        self.logs = logs
        self._shares = np.sqrt(np.exp(logs))  # The root lets the second and third guess be heard.
        self._dialogues, self._speakers = dialogues, speakers

    def features(self, rows: np.ndarray, anonymous: np.ndarray | bool = False) -> np.ndarray:
        near = rows[:, None] + np.array(_OFFSETS)
        inside = (near >= 0) & (near < len(self._dialogues))
        near = np.where(inside, near, rows[:, None])
        inside &= self._dialogues[near] == self._dialogues[rows, None]
        own, theirs = self._speakers[rows, None], self._speakers[near]
        unknown = (own == 0) | (theirs == 0) | np.reshape(anonymous, (-1, 1))
        same = np.where(unknown, 0.5, own == theirs)
        sides = (np.stack([same, 1 - same], axis=2) * inside[:, :, None]).astype(np.float32)
        neighbours = sides[:, :, :, None] * self._shares[near][:, :, None, :]
        return np.hstack([self._shares[rows], sides.reshape(len(rows), -1), neighbours.reshape(len(rows), -1)])


class Context(Model[ContextSettings]):
    kind = "context"
    settings_type = ContextSettings

    _sharpness: dict[str, float]
    _correctors: dict[str, Corrector]

    def fit(self, task: Task, scored_folds: int | None = None) -> Scores:
        alone = self.children[0].fit(task, task.fold_count)
        self._sharpness, self._correctors = {}, {}
        held_out = task.no_scores()
        for label, targets in task.targets.items():
            known = (targets != UNLABELLED) & task.learnable
            self._sharpness[label] = Calibration.fit(alone[label][known], targets[known]).sharpness
            turns = self._turns(task.table, label, alone[label])
            if np.count_nonzero(known) < _FEWEST_ROWS:
                held_out[label] = turns.logs
                continue
            for fold in reversed(range(min(scored_folds or 1, task.fold_count))):
                corrector = self._learn(turns, task, targets, np.flatnonzero(known & (task.folds != fold)), fold)
                rows = np.flatnonzero(task.folds == fold)
                held_out[label][rows] = _correct(corrector, turns, rows)
            # Two networks err less than one, and the one that the first fold scored is there already.
            whole = self._learn(turns, task, targets, np.flatnonzero(known), task.fold_count)
            self._correctors[label] = whole.averaged_with(corrector)
        return held_out

    def scores(self, batch: pl.DataFrame) -> Scores:
        scores = {}
        for label, alone in self.children[0].scores(batch).items():
            turns, corrector = self._turns(batch, label, alone), self._correctors.get(label)
            scores[label] = turns.logs if corrector is None else _correct(corrector, turns, np.arange(batch.height))
        return scores

    def explain(self, batch: pl.DataFrame, chosen: Mapping[str, np.ndarray]) -> dict[str, pl.Series]:
        alone, reasons = self.children[0].scores(batch), {}
        for label, words in self.children[0].explain(batch, chosen).items():
            swayed = pl.Series(alone[label].argmax(axis=1) != chosen[label])
            context = pl.when(swayed).then(pl.lit("the neighbouring turns"))
            reasons[label] = pl.select(pl.concat_str(context, words, separator="; ", ignore_nulls=True)).to_series()
        return reasons

    def state(self) -> State:
        arrays = {
            f"{place} {name}": array
            for place, corrector in enumerate(self._correctors.values())
            for name, array in corrector._asdict().items()
        }
        return State({"sharpness": self._sharpness, "corrected": list(self._correctors)}, arrays)

    def restore(self, state: State) -> Self:
        self._sharpness = state.facts["sharpness"]
        self._correctors = {
            label: Corrector(*(state.arrays[f"{place} {name}"] for name in Corrector._fields))
            for place, label in enumerate(state.facts["corrected"])
        }
        return self

    def _turns(self, table: pl.DataFrame, label: str, scores: np.ndarray) -> _Turns:
        logs = np.log(Calibration(sharpness=self._sharpness[label]).probabilities(scores) + np.float32(1e-6))
        speakers = value_codes(table[self.roles.speaker]) if self.roles.speaker else np.zeros(table.height, np.uint32)
        return _Turns(logs, dialogue_numbers(table[str(self.roles.dialogue)]), speakers)

    def _learn(self, turns: _Turns, task: Task, targets: np.ndarray, rows: np.ndarray, run: int) -> Corrector:
        random = np.random.default_rng([task.seed, run])

        def batch(places: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
            chosen = rows[places]
            features = turns.features(chosen, random.random(len(chosen)) < _SHARE_WITHOUT_SPEAKERS)
            return features, turns.logs[chosen], targets[chosen], task.weights[chosen]

        # Products this small gain nothing from threads, and their rounding would depend on how many there are.
        with threadpool_limits(1, user_api="blas"):
            return Corrector.fit(batch, len(rows), self.settings.hidden, random)


def _correct(corrector: Corrector, turns: _Turns, rows: np.ndarray) -> np.ndarray:
    pieces = np.array_split(rows, len(rows) // _ROWS_AT_ONCE + 1)
    return np.concatenate([corrector.apply(turns.features(piece), turns.logs[piece])[0] for piece in pieces])
