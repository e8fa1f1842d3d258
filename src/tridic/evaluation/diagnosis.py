"""Where a model fails: its surest mistakes with their reasons, and rows whose label is more likely at fault."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tridic.classifier import Classifier
from tridic.evaluation.scores import RIGHT, are_tags
from tridic.models.base import Model
from tridic.models.label import Label
from tridic.models.scores import places_of, values
from tridic.models.tagging import has_tags
from tridic.tables import refuse_clash
from tridic.tables.labels import class_numbers
from tridic.tables.roles import Roles
from tridic.tables.tags import split_tags, tag_matrix

MISTAKES_SHOWN = 20
_LEAST_ODDS = 4  # A label is suspect when another is so many times likelier.
_LEAST_PROBABILITY = 1e-9
_SUSPICION = {"suggested": pl.String, "support": pl.Float64, "given": pl.Float64}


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


def with_suspicions(classifier: Classifier, name: str, inputs: pl.DataFrame, answers: pl.DataFrame) -> pl.DataFrame:
    """`answers` with the class that is `suggested` for each wrong row, its `support`, and that of the `given` label.

    For tags it is the likeliest one that the row lacks, and `given` is the probability that the row rightly lacks it.
    """
    label, wrong = classifier.labels[name], answers.filter(~RIGHT).drop_nulls("predicted")
    rows = wrong["row"].to_numpy()
    read = inputs if classifier.roles.dialogue else inputs[rows]  # A turn is scored among its neighbours.
    truth = wrong["truth"].clear(read.height).scatter(rows, wrong["truth"]) if read is inputs else wrong["truth"]
    parts, start = [], 0
    for batch in classifier.batches([read]) if len(rows) else ():
        scores = classifier.model.joint_scores(batch)[name]
        parts.append(_suspicions(label, scores, truth.slice(start, batch.height)))
        start += batch.height
    found = pl.concat([pl.DataFrame(schema=_SUSPICION), *parts])
    found = (found[rows] if read is inputs else found).with_columns(wrong["row"])
    joined = answers.join(found, on="row", how="left", maintain_order="left")
    return joined.with_columns(
        pl.when(RIGHT).then("confidence").otherwise(side).alias(side) for side in ("support", "given")
    )


def _suspicions(label: Label, scores: np.ndarray, truth: pl.Series) -> pl.DataFrame:
    ranked, rows = label.answers(scores), np.arange(len(scores))
    if label.tags:
        lacking = np.where(has_tags(tag_matrix(truth, label.classes), ranked.classes), 0, ranked.probabilities)
        picks, support = ranked.classes[rows, lacking.argmax(axis=1)], lacking.max(axis=1)
        given = 1 - support
    else:
        picks, support, targets = ranked.classes[:, 0], ranked.confidence, class_numbers(truth, label.classes)
        given = label.calibration.probabilities(values(scores))[rows, places_of(scores, targets)]
        given[targets < 0] = np.nan
    return pl.DataFrame({"suggested": label.names(picks), "support": support, "given": given}, _SUSPICION).fill_nan(
        None
    )


def surest_mistakes(answers: pl.DataFrame) -> pl.DataFrame:
    wrong = answers.filter(~RIGHT).drop_nulls("predicted")
    return wrong.sort("confidence", "row", descending=[True, False]).head(MISTAKES_SHOWN)


def reasons(classifier: Classifier, name: str, inputs: pl.DataFrame, answers: pl.DataFrame) -> dict[int, str | None]:
    """By row, the words behind each of the surest mistakes. For tags, behind one that is wrongly given."""
    mistakes = surest_mistakes(answers)
    if are_tags(answers):
        extra = split_tags(mistakes["predicted"]).list.set_difference(split_tags(mistakes["truth"])).list.first()
        mistakes = mistakes.with_columns(extra, is_alone=extra == mistakes["predicted"]).drop_nulls("predicted")
    if mistakes.is_empty():
        return {}
    picks = class_numbers(mistakes["predicted"], classifier.labels[name].classes)
    words = classifier.model.explain(classifier.roles.each_alone(inputs[mistakes["row"]]), {name: picks})[name]
    if are_tags(answers):
        words = words.zip_with(mistakes["is_alone"], mistakes["predicted"] + " (" + words + ")")
    return dict(zip(mistakes["row"], words, strict=True))


def rank_suspects(answers: pl.DataFrame) -> pl.DataFrame:
    """Rows whose label is unlikely, the most suspect first, from answers `with_suspicions`: one or several a row."""
    given, support = (pl.col(name).clip(_LEAST_PROBABILITY).log().mean().exp() for name in ("given", "support"))
    return (
        answers.drop_nulls("given")
        .filter((~RIGHT).mean().over("row") > 0.5)
        .group_by("row")
        .agg(pl.first("truth"), pl.col("suggested").drop_nulls().mode().min(), support, given)
        .filter(pl.col("support") >= _LEAST_ODDS * pl.col("given"))
        .sort(pl.col("given") / pl.col("support"), "row")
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
            suspect_label_probability=pl.col("given").round(6),
            suggested_label="suggested",
            suggested_label_probability=pl.col("support").round(4),
        ).unique("suspect_row", keep="first", maintain_order=True)
        refuse_clash(table.columns, added.columns)
        parts.append(table[added["suspect_row"] - 1].hstack(added))
    return pl.concat(parts)
