"""Where a model fails: its surest mistakes with their reasons, and rows whose label is more likely at fault."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tridic.classifier import Classifier
from tridic.evaluation.scores import RIGHT
from tridic.models.base import Model
from tridic.tables import refuse_clash
from tridic.tables.labels import class_numbers
from tridic.tables.roles import Roles

MISTAKES_SHOWN = 20
_LEAST_ODDS = 4  # A label is suspect when another is so many times likelier.
_LEAST_PROBABILITY = 1e-9


@dataclass(frozen=True)
class Diagnosis:
    """What a report shows of one model and one label. In every frame, `row` is a place in `inputs`."""

    answers: pl.DataFrame
    inputs: pl.DataFrame
    roles: Roles
    row_numbers: np.ndarray  # For each of `inputs`, its row in the user's table, from 1.
    reasons: dict[int, str | None]  # By row, for the surest mistakes.
    suspects: pl.DataFrame
    curves: list[tuple[str, list[dict[str, float]]]]


def label_probabilities(
    classifier: Classifier, label: str, inputs: pl.DataFrame, truth: pl.Series
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's likeliest class, its probability, and the probability of `truth` (NaN for an unknown class)."""
    targets, parts, start = class_numbers(truth, classifier.labels[label].classes), [], 0
    for batch in classifier.batches([inputs]):
        probabilities, own = classifier.probabilities(batch)[label], targets[start : start + batch.height]
        given = np.where(own < 0, np.nan, probabilities[np.arange(batch.height), own])
        parts.append((probabilities.argmax(axis=1), probabilities.max(axis=1), given))
        start += batch.height
    picks, confidence, given = map(np.concatenate, zip(*parts, strict=True))
    return picks, confidence, given


def surest_mistakes(answers: pl.DataFrame) -> pl.DataFrame:
    wrong = answers.filter(~RIGHT).drop_nulls("predicted")
    return wrong.sort("confidence", "row", descending=[True, False]).head(MISTAKES_SHOWN)


def reasons(classifier: Classifier, label: str, inputs: pl.DataFrame, picks: np.ndarray) -> list[str | None]:
    if inputs.is_empty():
        return []
    return classifier.model.explain(classifier.roles.each_alone(inputs), {label: picks})[label].to_list()


def rank_suspects(answers: pl.DataFrame) -> pl.DataFrame:
    """Rows whose label is unlikely, the most suspect first, from answers with `given`: one or several for a row."""
    given, confidence = (pl.col(name).clip(_LEAST_PROBABILITY).log().mean().exp() for name in ("given", "confidence"))
    return (
        answers.drop_nulls(["predicted", "given"])
        .filter((~RIGHT).mean().over("row") > 0.5)
        .group_by("row")
        .agg(pl.first("truth"), pl.col("predicted").filter(~RIGHT).mode().min(), confidence, given)
        .filter(pl.col("confidence") >= _LEAST_ODDS * pl.col("given"))
        .sort(pl.col("given") / pl.col("confidence"), "row")
    )


def training_curves(model: Model[Any]) -> list[tuple[str, list[dict[str, float]]]]:
    members = [curve for child in model.children for curve in training_curves(child)]
    return members or ([(model.kind, model.history)] if model.history else [])


def suspect_rows(table: pl.DataFrame, diagnoses: dict[str, Diagnosis]) -> pl.DataFrame:
    """The suspect rows of the user's `table`, whole, label by label."""
    parts = []
    for label, found in diagnoses.items():
        added = found.suspects.select(
            suspect_row=pl.Series(found.row_numbers[found.suspects["row"].to_numpy()]),
            suspect_column=pl.lit(label),
            suspect_label="truth",
            suspect_label_probability=pl.col("given").cast(pl.Float64).round(6),
            suggested_label="predicted",
            suggested_label_probability=pl.col("confidence").cast(pl.Float64).round(4),
        ).unique("suspect_row", keep="first", maintain_order=True)
        refuse_clash(table.columns, added.columns)
        parts.append(table[added["suspect_row"] - 1].hstack(added))
    return pl.concat(parts)
