"""`best`: trains what fits in the time, and joins it with `fast` if rows that had no say in the weights gain by it."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from pydantic import Field, Json

from tridic.errors import MissingDependencyError, require_extra
from tridic.messages import notify, warn
from tridic.models import create_model
from tridic.models.base import MOST_CLASSES, Conditions, Model, Scores, Settings, State, Task
from tridic.models.combine.planning import neural_recipes, partial_views
from tridic.models.combine.pooling import Pool, Truth, scored_by_all
from tridic.models.linear.fast import FastSettings
from tridic.models.neural.model import Location, NeuralModel
from tridic.models.scores import best_classes, values
from tridic.models.tagging import has_tags
from tridic.tables.roles import Roles
from tridic.text.tokens import fingerprints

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
    is_linear: bool


class Best(Model[BestSettings]):
    kind = "best"
    settings_type = BestSettings
    learns_tags = True
    most_classes = MOST_CLASSES

    _pools: dict[str, Pool]  # By label; none if `fast` stands alone.

    def fit(self, task: Task, scored_folds: int | None = None) -> Scores:
        deadline = time.monotonic() + 60 * self.settings.minutes * (1 - _CLOSING_SHARE)
        require_extra("neural", "torch", "transformers", "onnx", "onnxruntime")
        members = self._linear_members(task, scored_folds)
        recipes = neural_recipes(task, self.roles, self.settings.encoder, deadline)
        if max(map(len, task.classes.values())) > NeuralModel.most_classes:
            notify(
                "best-linear-only",
                "With over {most:,} classes, only linear models are joined.",
                most=NeuralModel.most_classes,
            )
            recipes = iter(())
        for kind, settings in recipes:
            model = create_model(kind, self.roles, settings)
            try:
                members.append(_Member(kind, model, model.fit(task, scored_folds), is_linear=False))
            except MissingDependencyError as missing:
                if self.settings.encoder:
                    raise
                warn("best-member-skipped", "Going on without {kind}: {reason}.", kind=kind, reason=missing.message)
        members = _select_members(task, members)
        self.children, self.history = [member.model for member in members], members[-1].model.history
        if len(members) == 1:
            self._pools = {}
            return members[0].held_out
        self._pools, held_out = {label: _fit_pool(task, label, members) for label in task.targets}, {}
        for label, pool in self._pools.items():
            scores = [member.held_out[label] for member in members]
            scored, held_out[label] = scored_by_all(scores), scores[0].copy()
            values(held_out[label])[~scored] = np.nan
            held_out[label][scored] = pool.mix([own[scored] for own in scores])
        return held_out

    def scores(self, batch: pl.DataFrame) -> Scores:
        scores = [child.scores(batch[list(child.roles.inputs)]) for child in self.children]
        return {label: pool.mix([own[label] for own in scores]) for label, pool in self._pools.items()} or scores[0]

    def explain(self, batch: pl.DataFrame, chosen: Mapping[str, np.ndarray]) -> dict[str, pl.Series]:
        return super().explain(batch, chosen) if self._pools else self.children[0].explain(batch, chosen)

    def explained_scores(
        self, batch: pl.DataFrame, *, where: Conditions | None = None
    ) -> tuple[Scores, dict[str, pl.Series]]:
        explained = super().explained_scores if self._pools else self.children[0].explained_scores
        return explained(batch, where=where)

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
            return _Member(name, model, model.fit(own_task, scored_folds), is_linear=True)

        members = [member("fast", self.roles, task)]
        for roles in partial_views(self.roles):
            # A row with nothing in these fields is still an example of what such rows are.
            narrowed = replace(task, fingerprints=fingerprints(task.table, roles.fields))
            members.append(member(f"fast({', '.join(roles.fields)})", roles, narrowed))
        return members


def _fit_pool(task: Task, label: str, members: Sequence[_Member], among: np.ndarray | bool = True) -> Pool:
    rows = task.scored_rows(label, members[0].held_out[label]) & among
    scores, linear = [member.held_out[label][rows] for member in members], sum(member.is_linear for member in members)
    weights = task.weights * (task.learnable & task.labelled(label))
    shares = (weights @ task.memberships(label) / weights[weights > 0].mean() + 1) / (np.count_nonzero(weights) + 2)
    return Pool.fit(scores, _truth(task, label).take(rows), shares, linear)


def _truth(task: Task, label: str) -> Truth:
    return Truth(task.memberships(label), task.weights, label in task.tag_sets)


def _select_members(task: Task, members: list[_Member]) -> list[_Member]:
    """`fast` and all that have weight; failing that the linear ones, which more rows validate; failing that `fast`."""
    fast, *others = members
    weights = np.max([_report_weights(task, label, members) for label in task.targets], axis=0)
    weighty = [fast, *(each for each, weight in zip(others, weights[1:], strict=True) if weight >= _LEAST_WEIGHT)]
    linear = [member for member in weighty if member.is_linear]
    for chosen in [weighty, linear] if len(linear) < len(weighty) else [weighty]:
        if len(chosen) == 1:
            continue
        in_accuracy, in_brier = np.concatenate([_gains(task, label, chosen) for label in task.targets], axis=1)
        if _is_clear(in_brier):
            notify(
                "best-gain",
                "On {n:separate row|separate rows} they gain {points:.1f} points over fast.",
                n=len(in_accuracy),
                points=100 * in_accuracy.mean(),
            )
            return chosen
    if others:
        notify("best-no-gain", "Keeping fast alone: the rest gains nothing on separate rows.")
    else:
        notify("best-no-members", "Keeping fast alone: no other model could be trained.")
    return [fast]


def _validation_rows(task: Task, label: str, members: Sequence[_Member]) -> np.ndarray:
    """The labelled rows that every member held out."""
    return np.all([task.scored_rows(label, member.held_out[label]) for member in members], axis=0)


def _report_weights(task: Task, label: str, members: Sequence[_Member]) -> tuple[float, ...]:
    weights, rows = _fit_pool(task, label, members).weights, _validation_rows(task, label, members)
    truth = task.memberships(label)[rows]
    for member, weight in zip(members, weights, strict=True):
        right = np.count_nonzero(has_tags(truth, best_classes(member.held_out[label][rows])[:, None]))
        notify(
            "best-member-weight",
            "{label}: {member} is {accuracy:.1%} right and weighs {weight:.2f}.",
            label=label,
            member=member.name,
            accuracy=right / max(1, rows.sum()),
            weight=weight,
        )
    return weights


def _gains(task: Task, label: str, members: Sequence[_Member]) -> np.ndarray:
    """What the pool gains over `fast` on each row, in accuracy and in Brier score.

    The rows are cut in two, and each half is scored with weights that were fitted on the other.
    """
    from scipy.special import expit, softmax

    validation, gains = _validation_rows(task, label, members), []
    first_half = np.isin(task.groups, np.unique(task.groups[validation])[::2])
    for half in (first_half, ~first_half):
        rows, pool = validation & half, _fit_pool(task, label, members, among=~half)
        scores, truth = [member.held_out[label][rows] for member in members], _truth(task, label).take(rows)
        logits, is_true = pool.logits(scores), truth.columns_of(scores[0])
        pooled = expit(logits) if truth.are_tags else softmax(logits, axis=1)
        gain = _row_scores(pooled, is_true) - _row_scores(pool.member_probabilities(0, scores[0]), is_true)
        gains.append(gain * truth.weights / task.weights.mean())
    return np.concatenate(gains, axis=1)


def _row_scores(probabilities: np.ndarray, is_true: np.ndarray) -> np.ndarray:
    """Whether each row's first choice is right, and its Brier score turned so that higher is better."""
    right = is_true[np.arange(len(is_true)), probabilities.argmax(axis=1)]
    return np.stack([right, -np.square(probabilities - is_true).sum(axis=1)])


def _is_clear(gains: np.ndarray) -> bool:
    """Whether the mean gain in Brier score passes its standard error. Accuracy would turn on two or three rows."""
    return len(gains) > 1 and bool(gains.mean() > max(_LEAST_GAIN, gains.std() / math.sqrt(len(gains))))
