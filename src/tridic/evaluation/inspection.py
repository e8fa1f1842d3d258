"""The diagnosis of a trained model on a labelled table."""

import logging

import numpy as np
import polars as pl

from tridic.errors import InputError
from tridic.evaluation.compare.candidates import Candidate
from tridic.evaluation.compare.folds import cross_validate, lay_out
from tridic.evaluation.diagnosis import (
    Diagnosis,
    rank_suspects,
    reasons,
    surest_mistakes,
    training_curves,
    weigh_labels,
)
from tridic.evaluation.scores import RIGHT
from tridic.evaluation.trial import Trial
from tridic.examples import Examples
from tridic.runner import Runner
from tridic.tables.labels import class_numbers
from tridic.tables.roles import Renames

log = logging.getLogger(__name__)

_MOSTLY_SEEN = 0.5
_FOLDS, _REPEATS = 5, 3


def diagnose(trial: Trial, label: str, table: pl.DataFrame, renames: Renames | None) -> Diagnosis:
    classifier, answers = trial.classifier, trial.answers[label]
    inputs, mistakes = classifier.roles.select(table, renames), surest_mistakes(answers)
    picks = class_numbers(mistakes["predicted"], classifier.labels[label].classes)
    suspects = (
        _suspects_by_relearning(trial, label, inputs) if answers["seen"].to_numpy().mean() > _MOSTLY_SEEN else None
    )
    return Diagnosis(
        answers=answers,
        texts=inputs[list(classifier.roles.fields)],
        row_numbers=np.arange(1, table.height + 1),
        reasons=dict(zip(mistakes["row"], reasons(classifier, label, inputs[mistakes["row"]], picks), strict=True)),
        suspects=_suspects_by_own_opinion(trial, label, inputs) if suspects is None else suspects,
        curves=training_curves(classifier.model),
    )


def _suspects_by_own_opinion(trial: Trial, label: str, inputs: pl.DataFrame) -> pl.DataFrame:
    wrong = trial.answers[label].filter(~RIGHT)
    if trial.classifier.roles.dialogue:  # A turn is judged among its neighbours.
        given = weigh_labels(trial.classifier, label, inputs, _every_row(trial, label))[2][wrong["row"].to_numpy()]
    else:
        given = weigh_labels(trial.classifier, label, inputs[wrong["row"]], wrong["truth"])[2]
    return rank_suspects(wrong.with_columns(given=pl.Series(given, nan_to_null=True)))


def _suspects_by_relearning(trial: Trial, label: str, inputs: pl.DataFrame) -> pl.DataFrame | None:
    """A model has learnt its training rows' wrong labels by heart, so models that did not see them must judge."""
    roles, answers = trial.classifier.roles, trial.answers[label]
    links = [inputs[roles.dialogue]] if roles.dialogue else []
    if roles.group and "group" in answers.columns:
        links.append(_every_row(trial, label, "group").cast(pl.String).alias(roles.group + " "))
    truth = _every_row(trial, label).alias(label).to_frame()
    examples = Examples(inputs, roles, truth, np.ones(inputs.height, np.float32), pl.DataFrame(links))
    try:
        design = lay_out(examples, _FOLDS, _REPEATS, seed=0)
    except InputError:  # Too few rows or classes to learn from.
        return None
    log.info("%s: the model has seen these rows, so suspect labels are found by cross-validating `fast`.", label)
    return cross_validate(design, [(Candidate("fast", "fast"), roles)], Runner())[0].suspects()


def _every_row(trial: Trial, label: str, column: str = "truth") -> pl.Series:
    answers = trial.answers[label]
    return answers[column].clear(trial.rows).scatter(answers["row"], answers[column])
