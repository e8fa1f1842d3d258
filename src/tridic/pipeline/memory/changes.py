"""Telling, cell by cell, what a person did to a table of labels from what they left alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from operator import or_

import polars as pl

from tridic.pipeline.answers import Pipeline
from tridic.pipeline.memory.identity import text_column
from tridic.pipeline.memory.overlay import OF_A_GUESS, applies
from tridic.pipeline.memory.state import States

_TRUE = ("true", "pravda", "wahr", "1", "ano", "áno", "yes")
# Anything else in a mark's cell, such as "?", vouches for nothing.
_CLEARED = ("", "false", "nepravda", "falsch", "0", "ne", "nie", "no", "ok")
_SAME_CONFIDENCE = 1.5e-4
_LIKELY_RUNNER_UP = 0.05
_CHECKED_ON_THE_FIRST_PAGE = "checked by a person"  # What the page of the first release wrote as the reason.

_NEVER = pl.lit(None, pl.Int64)


@dataclass(frozen=True)
class Changes:
    """Each method gives `<label>_value`, `<label>_time` and `unsure`, as the entries of a `Memory` have them."""

    pipeline: Pipeline
    # tridic's columns by their plain names. Every label has its `_predicted`, spelt as the model's.
    shown: pl.DataFrame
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
            as_written, earlier = states.shows(label, values), states.checked_at(label, values)
            changed = ~as_written.fill_null(values.is_null())
            if label in self.pipeline.rules and not as_written.any():  # A person added the column.
                changed = values.is_not_null()
            was_marked = states.was_marked(mark)
            checked = self._checked(label, changed, was_marked & self._is_cleared(mark))
            withdrawn = ~checked & earlier.is_not_null() & ~was_marked & self._is_true(mark)
            value = pl.when(checked | (earlier.is_not_null() & ~withdrawn)).then(values.fill_null(""))
            time = pl.when(checked | withdrawn).then(now).otherwise(earlier.fill_null(states.withdrawn_at(label)))
            checks[label] = value, time
        return self._entries(checks)

    def against_model(self, inputs: pl.DataFrame, certain_only: bool) -> pl.DataFrame:
        """For a table with no states: the model answers again, and the confidences tell if it wrote the table.

        If not, a label that this model finds likely too may be the other model's and no person's: it is `unsure`.
        """
        pipeline, given = self.pipeline, self._parents_as_written()
        said = pipeline.classifier.prediction_columns(inputs, precision=pipeline.precision, given=given)
        labels = [label for label in self.present if label in pipeline.profile.classes]
        differs = {name: self.shown[f"{name}_predicted"].ne_missing(said[f"{name}_predicted"]) for name in labels}
        runners_up = self._runners_up(inputs, reduce(or_, differs.values(), self._nowhere), given)
        checks, any_certain, any_doubted = {}, self._nowhere, self._nowhere
        for label in labels:
            value, confidence = self.shown[f"{label}_predicted"], self._confidence(label)
            same_model = ((confidence - said[f"{label}_confidence"]).abs() < _SAME_CONFIDENCE).fill_null(False)
            is_cleared = self._is_cleared(self._mark_of(label))
            changed, is_plain = self._changed(label, differs[label], same_model, given)
            cleared = self._was_marked(label, said, same_model) & is_cleared
            certain = self._checked(label, changed & is_plain, cleared) | self._written_as_checked(label, said)
            was_lent = confidence.eq_missing(OF_A_GUESS) & ~same_model & ~is_cleared & ~self._is_implied(label)
            perhaps = (self._checked(label, changed, self._nowhere) | was_lent) & ~certain & (not certain_only)
            may_be_a_model_s = was_lent | ((value == runners_up[label]) & confidence.is_not_null()).fill_null(False)
            any_certain = any_certain | certain | (perhaps & ~may_be_a_model_s)
            any_doubted = any_doubted | (perhaps & may_be_a_model_s)
            checks[label] = self._check(label, certain | perhaps)
        for label in (label for label in self.present if label in pipeline.rules):
            checks[label] = self._check(label, self._departs_from_rule(label, said, inputs))
        # Where one change is plainly a person's, the row's others are too.
        return self._entries(checks, pl.lit(any_doubted & ~any_certain))

    def _parents_as_written(self) -> dict[str, pl.Series]:
        """A label that did not apply was written without a confidence, which tells what its parent was."""
        parents: dict[str, pl.Series] = {}
        for label, (parent, value) in self.pipeline.profile.conditions.items():
            if {f"{parent}_confidence", f"{label}_confidence"} <= set(self.shown.columns):
                applied = pl.when(self._confidence(label).is_not_null()).then(pl.lit(value))
                parents[parent] = pl.select(applied.otherwise(parents.get(parent))).to_series()
        return parents

    def _is_implied(self, parent: str) -> pl.Series:
        """Where a label was written only because one that depends on it was checked."""
        children = [label for label, (other, _) in self.pipeline.profile.conditions.items() if other == parent]
        return reduce(or_, map(self._was_certain, children), self._nowhere)

    def _changed(
        self, label: str, differs: pl.Series, same_model: pl.Series, parents: dict[str, pl.Series]
    ) -> tuple[pl.Series, pl.Series]:
        """Where a cell seems changed, and where that is beyond doubt."""
        value, conditions = self.shown[f"{label}_predicted"], self.pipeline.profile.conditions
        if f"{label}_confidence" not in self.shown.columns:
            return differs | ~self._is_true(self._mark_of(label)), self._nowhere
        if label in parents:
            needed = next(needed for parent, needed in conditions.values() if parent == label)
            return value.eq_missing(needed) != parents[label].is_not_null(), ~self._nowhere
        was_empty = self._confidence(label).is_null()
        changed = value.is_not_null().zip_with(was_empty, differs) if label in conditions else differs
        return changed, same_model | (was_empty != value.is_null())

    def _entries(self, checks: Mapping[str, tuple[pl.Expr, pl.Expr]], unsure: pl.Expr | None = None) -> pl.DataFrame:
        columns = []
        for label in self.pipeline.labels:
            value, time = checks.get(label, (pl.lit(None, pl.String), _NEVER))
            columns += [value.alias(f"{label}_value"), time.cast(pl.Int64).alias(f"{label}_time")]
        found = self.shown.with_columns(*columns, unsure=False if unsure is None else unsure)
        return found.drop(self.shown.columns)

    def _check(self, label: str, is_checked: pl.Series) -> tuple[pl.Expr, pl.Expr]:
        where = pl.when(is_checked)
        return where.then(pl.col(f"{label}_predicted").fill_null("")), where.then(self.saved)

    def _checked(self, label: str, changed: pl.Series, cleared: pl.Series) -> pl.Series:
        """A cleared mark vouches for the model's labels that apply. What a rule gave follows from those."""
        filled, applies = self.shown[f"{label}_predicted"].is_not_null(), self._applies(label)
        vouched = cleared & applies & (filled | (label not in self.pipeline.profile.conditions))
        return (changed & (filled | applies)) | (vouched & (label not in self.pipeline.rules))

    def _applies(self, label: str) -> pl.Series:
        return self.shown.select(applies(label, self.pipeline.profile.conditions) | self._nowhere).to_series()

    @property
    def _nowhere(self) -> pl.Series:
        return pl.repeat(False, self.shown.height, eager=True)

    def _mark_of(self, label: str) -> str:
        return "review" if "review" in self.shown.columns else f"{label}_review"

    def _text(self, name: str) -> pl.Series:
        return text_column(self.shown, name)

    def _is_true(self, name: str) -> pl.Series:
        return self._reads(name, _TRUE).fill_null(False)

    def _is_cleared(self, mark: str) -> pl.Series:
        return self._reads(mark, _CLEARED).fill_null(mark in self.shown.columns)

    def _reads(self, name: str, words: tuple[str, ...]) -> pl.Series:
        cells = self._text(name)
        return cells.is_in([cell for cell in cells.drop_nulls().unique() if cell.strip().lower() in words])

    def _confidence(self, label: str) -> pl.Series:
        return self._text(f"{label}_confidence").str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)

    def _was_marked(self, label: str, said: pl.DataFrame, same_model: pl.Series) -> pl.Series:
        if self._mark_of(label) not in self.shown.columns:
            return self._nowhere
        # In every language a doubt is a sentence with a capital letter, and the evidence has none or names a label.
        if "reason" in self.shown.columns:
            reason = self._text("reason")
            is_evidence = [reason.str.starts_with(f"{name} (") for name in self.pipeline.profile.classes]
            return (reason.str.contains(r"^\p{Lu}") & ~reduce(or_, is_evidence)).fill_null(False)
        return same_model & said.get_column(f"{label}_review", default=False)

    def _was_certain(self, label: str) -> pl.Series:
        return self._was_known(label) & self._confidence(label).eq_missing(1)

    def _was_known(self, label: str) -> pl.Series:
        why = self._text("reason" if "reason" in self.shown.columns else f"{label}_explanation")
        return self._is_true("known") | why.eq_missing(_CHECKED_ON_THE_FIRST_PAGE)

    def _written_as_checked(self, label: str, said: pl.DataFrame) -> pl.Series:
        """A label that was checked as empty has no confidence, although the model has an answer."""
        is_empty = self.shown[f"{label}_predicted"].is_null()
        as_empty = self._is_true("known") & self._confidence(label).is_null() & said[f"{label}_predicted"].is_not_null()
        return self._applies(label) & ((~is_empty & self._was_certain(label)) | (is_empty & as_empty))

    def _runners_up(self, inputs: pl.DataFrame, rows: pl.Series, given: dict[str, pl.Series]) -> dict[str, pl.Series]:
        """By label, the model's second answer where it is likely enough, in the `rows` that are true."""
        classifier = self.pipeline.classifier
        needs_context = rows.any() and classifier.roles.dialogue is not None
        places = (rows | needs_context).arg_true()
        parents = {parent: values[places] for parent, values in given.items()}
        ranked, found = classifier.prediction_columns(inputs[places], 2, given=parents), {}
        for label in classifier.profile.classes:
            found[label] = pl.Series(dtype=pl.String).clear(inputs.height)
            if (second := f"{label}_predicted_2") in ranked.columns:
                is_likely = pl.col(f"{label}_confidence_2") >= _LIKELY_RUNNER_UP
                found[label].scatter(places, ranked.select(pl.when(is_likely).then(second)).to_series())
        return found

    def _departs_from_rule(self, label: str, said: pl.DataFrame, inputs: pl.DataFrame) -> pl.Series:
        """From what the rule gives for the row's labels, and also from what it gives for the model's."""
        value = self.shown[f"{label}_predicted"]
        rows = value.ne_missing(self.pipeline.by_rule(label, self.shown, inputs)).arg_true()
        rows = rows.filter(value[rows].ne_missing(self.pipeline.by_rule(label, said[rows], inputs[rows])))
        departs = self._nowhere.scatter(rows, True)
        if label in self.pipeline.profile.rules:
            return departs
        # A user's rule may have been another then, so what most rows with the same labels have is no correction.
        labels = [f"{name}_predicted" for name in self.pipeline.profile.classes]
        alike = pl.len().over(*labels, value.name)
        is_usual = self.shown.select((alike > 2) & (2 * alike > pl.len().over(labels))).to_series()
        return value.is_not_null() & departs & ~is_usual
