"""`evaluate`: how well one model does on one labelled table."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from tridic.classifier import ModelSource, as_classifier
from tridic.errors import InputError
from tridic.evaluation.answers import Run, expected_headers, inputs_in, mappable_columns, run_test
from tridic.evaluation.arguments import checked_outputs
from tridic.evaluation.compare.candidates import Candidate
from tridic.evaluation.compare.folds import cross_validate, deal_folds
from tridic.evaluation.diagnosis import (
    Diagnosis,
    rank_suspects,
    reasons,
    suspect_rows,
    training_curves,
    with_suspicions,
)
from tridic.evaluation.scores import RIGHT, are_tags, depth_scores, metric_of, row_scores, score_answers
from tridic.examples import Examples
from tridic.files import PathLike
from tridic.messages import notify
from tridic.runner import Runner
from tridic.tables import ReadOptions, Source, read_table, shard_paths, stream_table
from tridic.tables.roles import Renames, check_renames, renames_for, source_name
from tridic.tables.tags import split_tags

_UNSEEN_LABELS_KEPT = 100
_MOSTLY_SEEN = 0.5
_FOLDS, _REPEATS = 5, 3


def evaluate(
    model: ModelSource,
    data: Source,
    *,
    report: PathLike | None = None,
    suspects: PathLike | None = None,
    renames: Renames | None = None,
    options: ReadOptions | None = None,
) -> dict[str, dict[str, Any]]:
    """Score a model on a labelled table. Returns, by label, what `tridic evaluate --json` prints.

    Args:
        model: A model, or a model file.
        data: A table with the model's text columns and at least one of its labels.
        report: A web page to write, which shows where the model fails.
        suspects: A table to write, with the rows that are probably mislabelled.
        renames: The table's own names for the model's columns.
        options: The encoding, separator or sheet to read.
    """
    classifier, where = as_classifier(model), source_name(data)
    check_renames(renames, mappable_columns(classifier))
    renames = renames_for(data, renames)
    expected = expected_headers(classifier, renames)
    with checked_outputs(report, suspects, [model, *shard_paths(data)]) as suspect_writer:
        # Only a diagnosis needs the rows again; plain scores let each batch go.
        table = read_table(data, options, expect=expected) if report or suspects else None
        tables = stream_table(data, options, expect=expected) if table is None else [table]
        run = run_test(classifier, tables, where, renames)
        result = {label: score_run(run, label) for label in run.answers}
        if table is not None:
            found = {label: diagnose(run, label, table, renames) for label in result}
            if suspect_writer:
                suspect_writer.write(suspect_rows(table, found))
            if report:
                from tridic.evaluation.report.html import write_evaluation

                write_evaluation(report, result, found, where, None if model is classifier else str(model))
    return result


def score_run(run: Run, name: str) -> dict[str, Any]:
    answers, label = run.answers[name], run.classifier.labels[name]
    fresh, scores = answers.filter(~pl.col("seen")), score_answers(answers)
    truth = answers.select("row", "truth")
    if are_tags(answers):
        truth = truth.with_columns(split_tags(answers["truth"])).explode("truth").drop_nulls()
    unseen = truth.filter(~pl.col("truth").is_in(label.classes))
    unseen_counts = unseen.group_by("truth").len().sort("len", "truth", descending=[True, False])
    tables = {table: scores.pop(table) for table in ("classes", "confusions")}
    return {
        **scores,
        "grouped_by": run.grouped_by,
        "unlabelled_rows": run.rows - answers.height - run.no_consensus[name],
        "no_consensus_rows": run.no_consensus[name],
        "rows_in_training": answers.height - fresh.height,
        f"{metric_of(answers)}_without_training_rows": float(row_scores(fresh).mean()) if fresh.height else None,
        "accuracy_without_training_rows": fresh.select(RIGHT.mean()).item(),
        "unseen_label_rows": unseen["row"].n_unique(),
        "unseen_labels": dict(unseen_counts.head(_UNSEEN_LABELS_KEPT).rows()),
        **({"depths": depth_scores(answers, label.separator)} if label.separator else {}),
        **tables,
    }


def diagnose(run: Run, label: str, table: pl.DataFrame, renames: Renames | None) -> Diagnosis:
    classifier, answers, suspects = run.classifier, run.answers[label], None
    inputs = inputs_in(classifier, table, renames)
    if answers["seen"].to_numpy().mean() > _MOSTLY_SEEN:
        suspects = _suspects_by_cross_validation(run, label, inputs)
    return Diagnosis(
        answers=answers,
        inputs=inputs,
        roles=classifier.roles,
        row_numbers=np.arange(1, table.height + 1),
        reasons=reasons(classifier, label, inputs, answers),
        suspects=rank_suspects(with_suspicions(classifier, label, inputs, answers)) if suspects is None else suspects,
        curves=training_curves(classifier.model),
    )


def _suspects_by_cross_validation(run: Run, label: str, inputs: pl.DataFrame) -> pl.DataFrame | None:
    """A model has learnt its training rows' wrong labels by heart, so models that did not see them must judge."""
    roles, answers = run.classifier.roles, run.answers[label]
    links = [inputs[roles.dialogue]] if roles.dialogue else []
    if roles.group and "group" in answers.columns:
        links.append(_every_row(run, label, "group").cast(pl.String).alias(roles.group + " "))
    truth = _every_row(run, label).alias(label).to_frame()
    examples = Examples(inputs, roles, truth, np.ones(inputs.height, np.float32), pl.DataFrame(links))
    examples = replace(examples, tags=(label,) if are_tags(answers) else (), partly_labelled=True)
    try:
        design = deal_folds(examples, _FOLDS, _REPEATS, seed=0)
    except InputError:  # Too few rows or classes to learn from.
        return None
    notify(
        "suspects-cross-validated",
        "{label}: the model has seen these rows, so suspect labels are found by cross-validating `fast`.",
        label=label,
    )
    return cross_validate(design, [(Candidate("fast", "fast"), roles)], Runner())[0].suspects()


def _every_row(run: Run, label: str, column: str = "truth") -> pl.Series:
    answers = run.answers[label]
    return answers[column].clear(run.rows).scatter(answers["row"], answers[column])
