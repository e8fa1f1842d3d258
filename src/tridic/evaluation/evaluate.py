"""`evaluate`: how well one model does on one labelled table."""

from typing import Any

import polars as pl

from tridic.classifier import ModelSource, as_classifier
from tridic.evaluation.diagnosis import suspect_rows
from tridic.evaluation.inspection import diagnose
from tridic.evaluation.outputs import checked_outputs
from tridic.evaluation.scores import RIGHT, score_answers
from tridic.evaluation.trial import Trial, expected_headers, mappable_columns, run_trial
from tridic.files import PathLike
from tridic.tables import ReadOptions, Source, read_table, shard_paths, stream_table
from tridic.tables.roles import Renames, check_renames, renames_for, source_name

_UNSEEN_LABELS_KEPT = 100


def evaluate(
    model: ModelSource,
    data: Source,
    *,
    report: PathLike | None = None,
    suspects: PathLike | None = None,
    renames: Renames | None = None,
    options: ReadOptions | None = None,
) -> dict[str, dict[str, Any]]:
    """The figures of each of the model's labels that `data` has: what `tridic evaluate --json` prints.

    `report` is a web page to write, and `suspects` a table of the rows that are probably mislabelled.
    """
    classifier, where = as_classifier(model), source_name(data)
    check_renames(renames, mappable_columns(classifier))
    renames = renames_for(data, renames)
    expected = expected_headers(classifier, renames)
    with checked_outputs(report, suspects, [model, *shard_paths(data)]) as suspect_writer:
        # Only a diagnosis needs the rows again; plain scores let each batch go.
        table = read_table(data, options, expect=expected) if report or suspects else None
        tables = stream_table(data, options, expect=expected) if table is None else [table]
        trial = run_trial(classifier, tables, where, renames)
        result = {label: score_trial(trial, label) for label in trial.answers}
        if table is not None:
            found = {label: diagnose(trial, label, table, renames) for label in result}
            if suspect_writer:
                suspect_writer.write(suspect_rows(table, found))
            if report:
                from tridic.evaluation.report.html import write_evaluation

                write_evaluation(report, result, found, where, None if model is classifier else str(model))
    return result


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
