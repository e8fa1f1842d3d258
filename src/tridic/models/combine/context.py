"""`context`: mends a turn's scores by the scores of the turns around it. Their true labels are never read."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Self

import numpy as np
import polars as pl
from pydantic import Field

from tridic.models.base import UNLABELLED, Model, Scores, Settings, State, Task
from tridic.models.blas import one_blas_thread
from tridic.models.calibration import Calibration
from tridic.models.combine.corrector import Corrector
from tridic.models.combine.speakers import recurring_speakers, speaker_names, speaker_numbers
from tridic.models.scores import best_classes, is_shortlist
from tridic.tables.roles import Roles
from tridic.tables.splits import dialogue_numbers, value_codes
from tridic.text.tokens import tokenize

_OFFSETS = (-3, -2, -1, 1, 2)
_LONG_TURN = 100  # Words.
_SHARE_ANONYMOUS = 0.1  # Of the training rows, so that the model also works where speakers are not known.
_FEWEST_ROWS = 200
_ROWS_AT_ONCE = 4096


class ContextSettings(Settings):
    hidden: int = Field(128, ge=1)


class _Turns:
    """The second stage's view of a table: each turn's own probabilities, and its neighbours' by who said them."""

    logs: np.ndarray
    _shares: np.ndarray

    def __init__(self, table: pl.DataFrame, roles: Roles, recurring: Sequence[str]) -> None:
        self._dialogues = dialogue_numbers(table[str(roles.dialogue)])
        names = speaker_names(table, roles) if roles.speaker else pl.Series(dtype=pl.String).clear(table.height)
        self._speakers = value_codes(names)
        self._roles = speaker_numbers(names, recurring)[:, None] == np.arange(1, len(recurring) + 1)
        words = sum(np.diff(tokenize(table[field]).offsets) for field in roles.fields)
        self._lengths = np.log1p(np.minimum(words, _LONG_TURN), dtype=np.float32) / 2 - 1

    def scored(self, scores: np.ndarray, sharpness: float) -> Self:
        """The same turns with the first stage's scores for one label."""
        turns = copy(self)
        turns.logs = np.log(Calibration(sharpness=sharpness).probabilities(scores) + np.float32(1e-6))
        turns._shares = np.sqrt(np.exp(turns.logs))  # The root lets the second and third guess be heard.
        return turns

    def features(self, rows: np.ndarray, random: np.random.Generator | None = None) -> np.ndarray:
        """In training, some turns lose their speakers, and as many only the speakers' names."""
        draw = np.full((len(rows), 1), 2) if random is None else random.random((len(rows), 1)) / _SHARE_ANONYMOUS
        near = rows[:, None] + np.array(_OFFSETS)
        inside = (near >= 0) & (near < len(self._dialogues))
        near = np.where(inside, near, rows[:, None])
        inside &= self._dialogues[near] == self._dialogues[rows, None]
        own, theirs = self._speakers[rows, None], self._speakers[near]
        same = np.where((own == 0) | (theirs == 0) | (draw < 1), 0.5, own == theirs)
        sides = (np.stack([same, 1 - same], axis=2) * inside[:, :, None]).astype(np.float32)
        neighbours = sides[:, :, :, None] * self._shares[near][:, :, None, :]
        return np.hstack(
            [
                self._shares[rows],
                self._roles[rows] & (draw >= 2),
                self._lengths[rows, None],
                self._lengths[near] * inside,
                sides.reshape(len(rows), -1),
                neighbours.reshape(len(rows), -1),
            ]
        )


class Context(Model[ContextSettings]):
    kind = "context"
    settings_type = ContextSettings
    learns_tags = True

    _sharpness: dict[str, float]  # By label. Tags and shortlists have none, and keep each turn's own scores.
    _correctors: dict[str, Corrector]
    _recurring: list[str]

    def check(self, task: Task) -> None:
        self.children[0].check(task)

    def fit(self, task: Task, scored_folds: int | None = None) -> Scores:
        alone = self.children[0].fit(task, task.fold_count)
        self._sharpness, self._correctors, self._recurring = {}, {}, recurring_speakers(task.table, self.roles)
        plain = [label for label in task.targets if label not in task.tag_sets and not is_shortlist(alone[label])]
        held_out = alone | task.only(plain).no_scores()
        unscored = _Turns(task.table, self.roles, self._recurring)
        for label, targets in task.only(plain).targets.items():
            known = (targets != UNLABELLED) & task.learnable
            self._sharpness[label] = Calibration.fit(alone[label][known], targets[known]).sharpness
            turns = unscored.scored(alone[label], self._sharpness[label])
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
        scores = self.children[0].scores(batch)
        unscored = _Turns(batch, self.roles, self._recurring)
        for label, sharpness in self._sharpness.items():
            turns, corrector = unscored.scored(scores[label], sharpness), self._correctors.get(label)
            scores[label] = turns.logs if corrector is None else _correct(corrector, turns, np.arange(batch.height))
        return scores

    def explain(self, batch: pl.DataFrame, chosen: Mapping[str, np.ndarray]) -> dict[str, pl.Series]:
        alone, reasons = self.children[0].scores(batch), {}
        for label, words in self.children[0].explain(batch, chosen).items():
            swayed = pl.Series((best_classes(alone[label]) != chosen[label]) & (label in self._correctors))
            context = pl.when(swayed).then(pl.lit("the neighbouring turns"))
            reasons[label] = pl.select(pl.concat_str(context, words, separator="; ", ignore_nulls=True)).to_series()
        return reasons

    def state(self) -> State:
        arrays = {
            f"{place} {name}": array
            for place, corrector in enumerate(self._correctors.values())
            for name, array in corrector._asdict().items()
        }
        return State(
            {"sharpness": self._sharpness, "speakers": self._recurring, "corrected": list(self._correctors)}, arrays
        )

    def restore(self, state: State) -> Self:
        self._sharpness, self._recurring = state.facts["sharpness"], state.facts["speakers"]
        self._correctors = {
            label: Corrector(*(state.arrays[f"{place} {name}"] for name in Corrector._fields))
            for place, label in enumerate(state.facts["corrected"])
        }
        return self

    def _learn(self, turns: _Turns, task: Task, targets: np.ndarray, rows: np.ndarray, run: int) -> Corrector:
        random = np.random.default_rng([task.seed, run])

        def batch(places: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
            chosen = rows[places]
            return turns.features(chosen, random), turns.logs[chosen], targets[chosen], task.weights[chosen]

        # Products this small gain nothing from threads, and their rounding would depend on how many there are.
        with one_blas_thread():
            return Corrector.fit(batch, len(rows), self.settings.hidden, random)


def _correct(corrector: Corrector, turns: _Turns, rows: np.ndarray) -> np.ndarray:
    pieces = np.array_split(rows, len(rows) // _ROWS_AT_ONCE + 1)
    return np.concatenate([corrector.apply(turns.features(piece), turns.logs[piece])[0] for piece in pieces])
