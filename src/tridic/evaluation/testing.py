"""`evaluate`: how well one model does on one labelled table."""

from typing import Any

import polars as pl

from tridic.evaluation.scores import RIGHT, score_answers
from tridic.evaluation.trial import ModelSource, Trial, as_classifier, mappable_columns, try_model
from tridic.tables import ReadOptions, Source
from tridic.tables.roles import Renames, check_renames, renames_for

_UNSEEN_LABELS_KEPT = 100


def evaluate(
    model: ModelSource,
    data: Source,
    *,
    renames: Renames | None = None,
    options: ReadOptions | None = None,
) -> dict[str, dict[str, Any]]:
    """The figures of each of the model's labels that `data` has: what `tridic evaluate --json` prints."""
    classifier = as_classifier(model)
    check_renames(renames, mappable_columns(classifier))
    trial = try_model(classifier, data, renames_for(data, renames), options)
    return {label: score_trial(trial, label) for label in trial.answers}


def score_trial(trial: Trial, label: str) -> dict[str, Any]:
    answers = trial.answers[label]
    fresh = answers.filter(~pl.col("seen"))
    unseen = answers.filter(~pl.col("truth").is_in(trial.classifier.labels[label].classes))
    unseen_counts = unseen.group_by("truth").len().sort("len", "truth", descending=[True, False])
    scores = score_answers(answers)
    tables = {name: scores.pop(name) for name in ("classes", "confusions")}
    return {
        **scores,
        "grouped_by": trial.grouped_by,
        "unlabelled_rows": trial.rows - answers.height - trial.no_consensus[label],
        "no_consensus_rows": trial.no_consensus[label],
        "rows_in_training": answers.height - fresh.height,
        "accuracy_without_training_rows": fresh.select(RIGHT.mean()).item(),
        "unseen_label_rows": unseen.height,
        "unseen_labels": dict(unseen_counts.head(_UNSEEN_LABELS_KEPT).rows()),
        **tables,
    }
