"""Putting what people checked over what the model says."""

import polars as pl

from tridic.pipeline.doubts import CONTRADICTION, COPIES_DISAGREE, MAYBE_CORRECTED, MISSING, RETITLED
from tridic.profile import Conditions, Profile

OF_A_GUESS = 0.5  # The confidence of a label that is neither checked nor the model's.
_BELOW_CHECKED = 0.9999
_ALWAYS_MARKED = (COPIES_DISAGREE.code, MAYBE_CORRECTED.code, RETITLED.code)


def applies(label: str, conditions: Conditions) -> pl.Expr:
    """Whether a row of answers should have `label` at all."""
    if label not in conditions:
        return pl.lit(True)
    parent, value = conditions[label]
    return pl.col(f"{parent}_predicted").eq_missing(value)


def given_parents(recalled: pl.DataFrame, conditions: Conditions) -> dict[str, pl.Series]:
    """For each label on which others depend, the value that people's labels give it, or null."""
    return {parent: recalled.select(_parent(parent, conditions)).to_series() for parent, _ in conditions.values()}


def overlay(predicted: pl.DataFrame, recalled: pl.DataFrame, profile: Profile) -> pl.DataFrame:
    """`predicted` with people's labels, the times of their checks, and the doubts that these raise."""
    labels, conditions = list(profile.classes), profile.conditions
    rows = predicted.hstack(recalled).with_columns(
        *(pl.col(f"{label}_predicted").fill_null("").alias(f"{label}_model") for label in labels),
        touched=pl.any_horizontal(pl.col("guess").is_not_null(), *map(_checked, labels)),
    )
    # A label that was ruled out after it was checked stays in the memory, but not in sight.
    rows = rows.with_columns(
        pl.when(~_ruled_out(label, conditions)).then(pl.col(f"{label}_{part}"))
        for label in conditions
        for part in ("value", "time")
    )
    rows = rows.with_columns(column for label in labels for column in _label_columns(label, conditions, rows.columns))
    rows = _with_doubts(rows, labels, conditions)
    return rows.drop("guess", "lends", "former", "touched", *(f"{label}_model" for label in labels))


def _checked(label: str) -> pl.Expr:
    return pl.col(f"{label}_time").is_not_null() & pl.col(f"{label}_value").is_not_null()


def _persons(label: str) -> pl.Expr:
    """The label that was checked, or that a guess lends."""
    return pl.when(_checked(label) | pl.col("lends")).then(pl.col(f"{label}_value"))


def _parent(parent: str, conditions: Conditions) -> pl.Expr:
    """To give a book a subject is to call it a textbook."""
    children = {label: value for label, (other, value) in conditions.items() if other == parent}
    implied = [pl.when(_checked(label) & (_persons(label) != "")).then(pl.lit(children[label])) for label in children]
    lent = [pl.when(_persons(label) != "").then(pl.lit(children[label])) for label in children]
    return pl.coalesce(pl.when(_checked(parent)).then(_persons(parent)), *implied, _persons(parent), *lent)


def _ruled_out(label: str, conditions: Conditions) -> pl.Expr:
    parent, value = conditions[label]
    typed_since = _checked(label) & (_persons(label) != "") & (pl.col(f"{label}_time") >= pl.col(f"{parent}_time"))
    return ((_parent(parent, conditions) != value) & ~typed_since.fill_null(False)).fill_null(False)


def _label_columns(label: str, conditions: Conditions, columns: list[str]) -> list[pl.Expr]:
    is_parent = any(parent == label for parent, _ in conditions.values())
    own = _parent(label, conditions) if is_parent else _persons(label)
    replaced = _checked(label) | (own != pl.col(f"{label}_model")).fill_null(False)
    value = own.replace("", None)
    confidence = pl.when(value.is_not_null()).then(pl.when(_checked(label)).then(1.0).otherwise(OF_A_GUESS))
    model_s = pl.col(f"{label}_confidence")
    # On a row that people have had a hand in, confidence 1 always means a checked label.
    model_s = (
        pl.when(own.is_not_null() | pl.col("touched")).then(model_s.clip(upper_bound=_BELOW_CHECKED)).otherwise(model_s)
    )
    changes = {"predicted": value, "sure": value, "review": ~_checked(label), "explanation": pl.lit(None, pl.String)}
    return [
        pl.when(replaced).then(confidence).otherwise(model_s).alias(f"{label}_confidence"),
        pl.when(_checked(label)).then(pl.col(f"{label}_time")),
        *(
            pl.when(replaced).then(change).otherwise(name).alias(name)
            for part, change in changes.items()
            if (name := f"{label}_{part}") in columns
        ),
    ]


def _with_doubts(rows: pl.DataFrame, labels: list[str], conditions: Conditions) -> pl.DataFrame:
    guessed = {label: pl.when(~_checked(label)).then(pl.col(f"{label}_value")) for label in labels}
    any_guessed = pl.any_horizontal(value.is_not_null() for value in guessed.values())
    any_differs = pl.any_horizontal(value != pl.col(f"{label}_model") for label, value in guessed.items())
    lent = pl.concat_str([value.replace("", None) for value in guessed.values()], separator=", ", ignore_nulls=True)
    about_guess = (
        pl.when(pl.col("guess") == RETITLED.code)
        .then(pl.col("former").fill_null(""))
        .when(~pl.col("guess").is_in(_ALWAYS_MARKED))
        .then(lent)
    )
    cases = []
    for label, (parent, value) in conditions.items():
        parent_agrees = pl.when(_checked(parent)).then(f"{parent}_value").otherwise(f"{parent}_model") == value
        contradicts = _checked(label) & (pl.col(f"{label}_value") != "") & ~parent_agrees
        cases.append((contradicts, pl.lit(CONTRADICTION.code), pl.lit(label)))
    is_doubtful_guess = any_guessed & (any_differs | pl.col("guess").is_in(_ALWAYS_MARKED))
    cases.append((is_doubtful_guess, pl.col("guess"), about_guess))
    for label, (parent, value) in conditions.items():
        made_to_apply = _checked(parent) & (pl.col(f"{parent}_value") == value) & (pl.col(f"{parent}_model") != value)
        cases.append((made_to_apply & ~_checked(label), pl.lit(MISSING.code), pl.lit(label)))
    return rows.with_columns(
        doubt=pl.coalesce(pl.when(holds).then(code) for holds, code, _ in cases),
        about=pl.coalesce(pl.when(holds).then(about.fill_null("")) for holds, _, about in cases),
    )
