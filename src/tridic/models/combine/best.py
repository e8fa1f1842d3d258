"""`best`: trains what fits in the time, and joins it with `fast` if rows that had no say in the weights gain by it."""

import logging
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from pydantic import Field, Json

from tridic.errors import MissingDependencyError, require_extra
from tridic.models import create_model
from tridic.models.base import Model, Scores, Settings, State, Task
from tridic.models.combine.planning import neural_recipes, partial_views
from tridic.models.combine.pooling import Pool, scored_by_all
from tridic.models.linear.fast import FastSettings
from tridic.models.neural.lessons import Location
from tridic.tables.roles import Roles
from tridic.text.tokens import fingerprints

log = logging.getLogger(__name__)

_CLOSING_SHARE = 0.04  # Of the time.
_ROWS_TO_WEIGH_VIEWS = 15_000
_LEAST_GAIN = 0.001
_LEAST_WEIGHT = 0.05  # A member with less is not worth its time at prediction.


class BestSettings(Settings):
    minutes: float = Field(10, gt=0, le=10_000, description="The time for all of the training.")
    encoder: Location | None = Field(None, description="Default: by the text's language and the machine's speed.")
    fast: FastSettings | Json[FastSettings] = Field(
        FastSettings.model_validate({}), description="Of its `fast` members."
    )


class _Member(NamedTuple):
    name: str
    model: Model[Any]
    held_out: Scores
    is_cheap: bool


class Best(Model[BestSettings]):
    kind = "best"
    settings_type = BestSettings

    _pools: dict[str, Pool]  # By label; none if `fast` stands alone.

    def fit(self, task: Task, scored_folds: int | None = None) -> Scores:
        deadline = time.monotonic() + 60 * self.settings.minutes * (1 - _CLOSING_SHARE)
        require_extra("neural", "torch", "transformers", "onnx", "onnxruntime")
        members = self._linear_members(task, scored_folds)
        for kind, settings in neural_recipes(task, self.roles, self.settings.encoder, deadline):
            model = create_model(kind, self.roles, settings)
            try:
                members.append(_Member(kind, model, model.fit(task, scored_folds), is_cheap=False))
            except MissingDependencyError as missing:
                if self.settings.encoder:
                    raise
                log.warning("Going on without %s: %s.", kind, missing)
        members = _worth_keeping(task, members)
        self.children, self.history = [member.model for member in members], members[-1].model.history
        if len(members) == 1:
            self._pools = {}
            return members[0].held_out
        self._pools, held_out = {label: _fit_pool(task, label, members) for label in task.targets}, task.no_scores()
        for label, pool in self._pools.items():
            scored = scored_by_all([member.held_out[label] for member in members])
            held_out[label][scored] = pool.mix([member.held_out[label][scored] for member in members])
        return held_out

    def scores(self, batch: pl.DataFrame) -> Scores:
        scores = [child.scores(batch[list(child.roles.inputs)]) for child in self.children]
        return {label: pool.mix([own[label] for own in scores]) for label, pool in self._pools.items()} or scores[0]

    def explain(self, batch: pl.DataFrame, chosen: Mapping[str, np.ndarray]) -> dict[str, pl.Series]:
        return super().explain(batch, chosen) if self._pools else self.children[0].explain(batch, chosen)

    def explained_scores(self, batch: pl.DataFrame) -> tuple[Scores, dict[str, pl.Series]]:
        return super().explained_scores(batch) if self._pools else self.children[0].explained_scores(batch)

    def state(self) -> State:
        return State({"pools": {label: pool.model_dump(mode="json") for label, pool in self._pools.items()}})

    def restore(self, state: State) -> Self:
        self._pools = {label: Pool(**pool) for label, pool in state.facts["pools"].items()}
        return self

    def _linear_members(self, task: Task, scored_folds: int | None) -> list[_Member]:
        if scored_folds is None and not task.has_dev:
            enough = math.ceil(_ROWS_TO_WEIGH_VIEWS * task.fold_count / task.table.height)
            scored_folds = min(enough, task.fold_count)

        def member(name: str, roles: Roles, own_task: Task) -> _Member:
            model = create_model("fast", roles, self.settings.fast.model_dump())
            return _Member(name, model, model.fit(own_task, scored_folds), is_cheap=True)

        members = [member("fast", self.roles, task)]
        for roles in partial_views(self.roles):
            # A row with nothing in these fields is still an example of what such rows are.
            narrowed = replace(task, fingerprints=fingerprints(task.table, roles.fields))
            members.append(member(f"fast on {' + '.join(roles.fields)}", roles, narrowed))
        return members


def _fit_pool(task: Task, label: str, members: Sequence[_Member], among: np.ndarray | bool = True) -> Pool:
    rows = task.scored_rows(label, members[0].held_out[label]) & among
    scores, cheap = [member.held_out[label][rows] for member in members], sum(member.is_cheap for member in members)
    return Pool.fit(scores, task.targets[label][rows], task.class_counts(label), cheap)


def _worth_keeping(task: Task, members: list[_Member]) -> list[_Member]:
    """All that have weight; failing that the cheap ones, which more rows can judge; failing that `fast`."""
    weights = np.max([_report(task, label, members) for label in task.targets], axis=0)
    heard = [
        members[0],
        *(each for each, weight in zip(members[1:], weights[1:], strict=True) if weight >= _LEAST_WEIGHT),
    ]
    cheap = [member for member in heard if member.is_cheap]
    for team in [heard, cheap] if len(cheap) < len(heard) else [heard]:
        if len(team) > 1:
            gains = np.concatenate([_gains(task, label, team) for label in task.targets], axis=1)
            if _is_clear(gains[1]):
                log.info(
                    "On %s separate rows they gain %.1f points over fast.", f"{gains.shape[1]:,}", 100 * gains[0].mean()
                )
                return team
    reason = "the rest gains nothing on separate rows" if members[1:] else "no other model could be trained"
    log.info("Keeping fast alone: %s.", reason)
    return members[:1]


def _judges(task: Task, label: str, members: Sequence[_Member]) -> np.ndarray:
    return np.all([task.scored_rows(label, member.held_out[label]) for member in members], axis=0)


def _report(task: Task, label: str, members: Sequence[_Member]) -> tuple[float, ...]:
    weights, rows = _fit_pool(task, label, members).weights, _judges(task, label, members)
    for member, weight in zip(members, weights, strict=True):
        right = np.count_nonzero(member.held_out[label][rows].argmax(axis=1) == task.targets[label][rows])
        log.info(
            "%s: %s is %.1f%% right and weighs %.2f.", label, member.name, 100 * right / max(1, rows.sum()), weight
        )
    return weights


def _gains(task: Task, label: str, members: Sequence[_Member]) -> np.ndarray:
    """For each row, what they gain over `fast` in being right, and in Brier score: weighed on the other half."""
    from scipy.special import softmax

    judges, gains = _judges(task, label, members), []
    halves = np.isin(task.groups, np.unique(task.groups[judges])[::2])
    for half in (halves, ~halves):
        rows, pool = judges & half, _fit_pool(task, label, members, among=~half)
        scores, truth = [member.held_out[label][rows] for member in members], task.targets[label][rows]
        mixed, alone = softmax(pool.mix(scores), axis=1), pool.calibrations[0].probabilities(scores[0])
        gains.append(_merits(mixed, truth) - _merits(alone, truth))
    return np.concatenate(gains, axis=1)


def _merits(probabilities: np.ndarray, truth: np.ndarray) -> np.ndarray:
    for_truth = probabilities[np.arange(len(truth)), truth]
    return np.stack([probabilities.argmax(axis=1) == truth, 2 * for_truth - np.square(probabilities).sum(axis=1)])


def _is_clear(gains: np.ndarray) -> bool:
    """By the Brier score, and by more than its standard error: counting right rows would turn on two or three."""
    return len(gains) > 1 and bool(gains.mean() > max(_LEAST_GAIN, gains.std() / math.sqrt(len(gains))))
