"""Telling, cell by cell, what a person did to a table of labels from what they left alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import polars as pl

from tridic.pipeline.answers import Pipeline
from tridic.pipeline.memory.overlay import OF_A_GUESS, applies
from tridic.pipeline.memory.state import States

_TRUE = ("true", "pravda", "wahr", "1")
_SAME_CONFIDENCE = 1.5e-4
_LIKELY_RUNNER_UP = 0.05
_CHECKED_ON_THE_FIRST_PAGE = "checked by a person"  # What the page of the first release wrote as the reason.

_NEVER = pl.lit(None, pl.Int64)


@dataclass(frozen=True)
class Changes:
    """Each method gives `<label>_value`, `<label>_time` and `unsure`, as the entries of a `Memory` have them."""

    pipeline: Pipeline
    shown: (
        pl.DataFrame
    )  # tridic's columns by their plain names. Every label has its `_predicted`, spelt as the model's.
    present: list[str]  # The labels that the table has a column for.
    saved: int  # When it was saved.

    def of_plain_table(self) -> pl.DataFrame:
        """Every label is checked."""
        labels = pl.DataFrame({label: self.shown[f"{label}_predicted"] for label in self.pipeline.labels})
        filled = self.pipeline.profile.with_implied(labels)
        return self._entries({one.name: (pl.lit(one), pl.when(one.is_not_null()).then(self.saved)) for one in filled})

    def against_states(self, states: States) -> pl.DataFrame:
        """A label is checked if its cell was changed, its mark was cleared, or it was written as checked."""
        now = pl.max_horizontal(pl.lit(self.saved), pl.lit(states.written) + 1)
        checks = {}
        for label in self.present:
            values, mark = self.shown[f"{label}_predicted"], self._mark_of(label)
            changed = pl.lit(~states.shows(label, values).fill_null(values.is_null()))
            was_marked, earlier = pl.lit(states.was_marked(mark)), pl.lit(states.checked_at(label, values))
            cleared = was_marked & ~self._is_true(mark) & (mark in self.shown.columns)
            checked = self._checked(label, changed, cleared)
            withdrawn = ~checked & earlier.is_not_null() & ~was_marked & self._is_true(mark)
            value = pl.when(checked | (earlier.is_not_null() & ~withdrawn)).then(pl.lit(values).fill_null(""))
            checks[label] = value, pl.when(checked | withdrawn).then(now).otherwise(earlier)
        return self._entries(checks)

    def against_model(self, inputs: pl.DataFrame, certain_only: bool) -> pl.DataFrame:
        """For a table with no states: the model answers again, and the confidences tell if it is the one that wrote it.

        If it is not, a label that this model finds likely too may be the other model's and no person's: it is `unsure`.
        """
        pipeline, conditions = self.pipeline, self.pipeline.profile.conditions
        confidences = {label: self._confidence(label) for label in pipeline.profile.classes}
        # A label that did not apply was written without a confidence, which tells what its parent was.
        asked = {parent: (value, confidences[label].is_not_null()) for label, (parent, value) in conditions.items()}
        asked = {parent: told for parent, told in asked.items() if f"{parent}_confidence" in self.shown.columns}
        given = {
            parent: self.shown.select(pl.when(was).then(pl.lit(value)))[:, 0] for parent, (value, was) in asked.items()
        }
        said = pipeline.classifier.prediction_columns(inputs, precision=pipeline.precision, given=given)
        differing = {
            label: self.shown[f"{label}_predicted"].ne_missing(said[f"{label}_predicted"]) for label in confidences
        }
        runners_up = self._runners_up(inputs, pl.select(pl.any_horizontal(*differing.values()))[:, 0], given)
        checks, certain, doubted = {}, [pl.lit(False)], [pl.lit(False)]
        for label in (label for label in self.present if label in confidences):
            value, confidence, mark = pl.col(f"{label}_predicted"), confidences[label], self._mark_of(label)
            same_model = ((confidence - said[f"{label}_confidence"]).abs() < _SAME_CONFIDENCE).fill_null(False)
            changed, is_plain = pl.lit(differing[label]), same_model | (confidence.is_null() != value.is_null())
            if f"{label}_confidence" not in self.shown.columns:
                changed, is_plain = changed | ~self._is_true(mark), pl.lit(False)
            elif label in asked:
                changed, is_plain = (value.eq_missing(asked[label][0]) != asked[label][1]), pl.lit(True)
            elif label in conditions:
                changed = pl.when(confidence.is_null()).then(value.is_not_null()).otherwise(changed)
            was_lent = (confidence == OF_A_GUESS).fill_null(False) & ~same_model & self._is_true(mark)
            cleared = self._was_marked(label, said, same_model) & ~self._is_true(mark)
            for_certain = self._checked(label, changed & is_plain, cleared) | self._written_as_checked(label)
            perhaps = (self._checked(label, changed, pl.lit(False)) | was_lent) & ~for_certain & (not certain_only)
            may_be_a_model_s = was_lent | (value.eq(runners_up[label]) & confidence.is_not_null()).fill_null(False)
            certain.append(for_certain | (perhaps & ~may_be_a_model_s))
            doubted.append(perhaps & may_be_a_model_s)
            checks[label] = self._check(label, for_certain | perhaps)
        for label in (label for label in self.present if label in pipeline.rules):
            checks[label] = self._check(label, self._departs_from_rule(label, said, inputs))
        return self._entries(checks, pl.any_horizontal(doubted) & ~pl.any_horizontal(certain))

    def _entries(self, checks: Mapping[str, tuple[pl.Expr, pl.Expr]], unsure: pl.Expr | None = None) -> pl.DataFrame:
        columns = []
        for label in self.pipeline.labels:
            value, time = checks.get(label, (pl.lit(None, pl.String), _NEVER))
            columns += [value.alias(f"{label}_value"), time.cast(pl.Int64).alias(f"{label}_time")]
        found = self.shown.with_columns(*columns, unsure=False if unsure is None else unsure)
        return found.drop(self.shown.columns)

    def _check(self, label: str, is_checked: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
        return pl.when(is_checked).then(pl.col(f"{label}_predicted").fill_null("")), pl.when(is_checked).then(
            self.saved
        )

    def _checked(self, label: str, changed: pl.Expr, cleared: pl.Expr) -> pl.Expr:
        """A cleared mark vouches for the model's labels that apply. What a rule gave follows from those."""
        conditions, filled = self.pipeline.profile.conditions, pl.col(f"{label}_predicted").is_not_null()
        vouched = cleared & applies(label, conditions) & (filled | (label not in conditions))
        return (changed & (filled | applies(label, conditions))) | (vouched & (label not in self.pipeline.rules))

    def _mark_of(self, label: str) -> str:
        return "review" if "review" in self.shown.columns else f"{label}_review"

    def _text(self, name: str) -> pl.Expr:
        return pl.col(name).str.strip_chars() if name in self.shown.columns else pl.lit(None, pl.String)

    def _is_true(self, name: str) -> pl.Expr:
        return self._text(name).str.to_lowercase().is_in(_TRUE).fill_null(False)

    def _confidence(self, label: str) -> pl.Expr:
        return self._text(f"{label}_confidence").str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)

    def _was_marked(self, label: str, said: pl.DataFrame, same_model: pl.Expr) -> pl.Expr:
        if self._mark_of(label) not in self.shown.columns:
            return pl.lit(False)
        # In every language a doubt is a sentence with a capital letter, and what follows it has none.
        if "reason" in self.shown.columns:
            return self._text("reason").str.contains(r"^\p{Lu}").fill_null(False)
        return same_model & said.get_column(f"{label}_review", default=False)

    def _written_as_checked(self, label: str) -> pl.Expr:
        why = pl.coalesce(self._text("reason"), self._text(f"{label}_explanation"))
        is_known = self._is_true("known") | why.eq_missing(_CHECKED_ON_THE_FIRST_PAGE)
        filled = pl.col(f"{label}_predicted").is_not_null() & applies(label, self.pipeline.profile.conditions)
        return is_known & self._confidence(label).eq_missing(1) & filled

    def _runners_up(self, inputs: pl.DataFrame, rows: pl.Series, given: dict[str, pl.Series]) -> dict[str, pl.Series]:
        """By label, the model's second answer where it is likely enough, in the `rows` that are true."""
        classifier = self.pipeline.classifier
        places = (rows | (rows.any() and classifier.roles.dialogue is not None)).arg_true()
        ranked = classifier.prediction_columns(inputs[places], 2, given={k: v[places] for k, v in given.items()})
        nothing = pl.Series(dtype=pl.String).clear(inputs.height)
        return {
            label: nothing.clone().scatter(
                places,
                ranked.select(pl.when(pl.col(f"{label}_confidence_2") >= _LIKELY_RUNNER_UP).then(second))[:, 0],
            )
            if (second := f"{label}_predicted_2") in ranked.columns
            else nothing
            for label in classifier.profile.classes
        }

    def _departs_from_rule(self, label: str, said: pl.DataFrame, inputs: pl.DataFrame) -> pl.Expr:
        """The rule may have been another one then, so what most rows with the same labels have is no correction."""
        value, rule = pl.col(f"{label}_predicted"), partial(self.pipeline.by_rule, label, inputs=inputs)
        departs = value.ne_missing(rule(self.shown)) & value.ne_missing(rule(said))
        if label in self.pipeline.profile.rules:
            return departs
        labels = [f"{name}_predicted" for name in self.pipeline.profile.classes]
        alike = pl.len().over(*labels, value)
        is_usual = (alike > 2) & (2 * alike > pl.len().over(labels))
        return value.is_not_null() & departs & ~is_usual
