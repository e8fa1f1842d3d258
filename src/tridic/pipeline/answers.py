"""From a batch of a user's rows to its answers, and from those to the columns that the user gets."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import mul
from typing import NamedTuple

import polars as pl

from tridic.classifier import Classifier
from tridic.errors import UsageError
from tridic.messages import warn
from tridic.models.explanations import after_doubts
from tridic.pipeline.doubts import CHECKED_BEFORE, UNSURE, doubt_sentences
from tridic.pipeline.memory.identity import identify, record_of
from tridic.pipeline.memory.matching import related
from tridic.pipeline.memory.overlay import applies, given_parents, overlay
from tridic.pipeline.memory.recall import NOTE, Memory, Recalled
from tridic.profile import Profile, Reading, Rule, Where
from tridic.tables.roles import THE_TABLE, Renames

_NO_TEXT = pl.lit(None, pl.String)


class Answered(NamedTuple):
    batch: pl.DataFrame
    inputs: pl.DataFrame
    answers: pl.DataFrame
    recalled: Recalled | None = None


@dataclass(frozen=True)
class Pipeline:
    """A model, and what is asked of it.

    Its answers have the classifier's columns, with what people checked in place of the model's guesses; `doubt` and
    `about`; `of_reading`, the code of what reading found; for each label `<label>_time`, which says when it
    was checked; and the notes that people added.
    """

    classifier: Classifier
    top: int = 1
    explain: bool = False
    precision: float | None = None  # Gives each label a review mark.
    review_below: float | None = None  # Gives each row one mark instead, and one reason.
    rules: Mapping[str, Rule] = field(default_factory=dict)
    renames: Renames | None = None
    suffix: str = ""
    where: Where = THE_TABLE

    def __post_init__(self) -> None:
        if self.review_below is not None and not 0 <= self.review_below <= 1:
            raise UsageError(
                "review-below-range",
                "--review-below {share:g}: give a share between 0 and 1, such as 0.9",
                share=self.review_below,
            )

    @property
    def profile(self) -> Profile:
        return self.classifier.profile

    @property
    def labels(self) -> list[str]:
        """The model's, then those that rules give."""
        return list(dict.fromkeys([*self.profile.classes, *self.rules]))

    def also_giving(self, labels: Iterable[str]) -> "Pipeline":
        """With further labels that only people give."""
        others = {label: _no_label for label in labels if label not in self.labels}
        return replace(self, rules={**self.rules, **others})

    def read(self, batch: pl.DataFrame) -> Reading:
        return self.profile.read(batch, self.renames, self.where)

    def record(self, batch: pl.DataFrame, inputs: pl.DataFrame) -> pl.DataFrame:
        return record_of(self.profile.ids(batch, self.renames), inputs)

    def answer(self, batch: pl.DataFrame, memory: Memory | None = None, only_related: bool = False) -> Answered:
        """The whole way for a batch that cuts no dialogue in two.

        With `only_related`, a memory that has no bearing on any of its rows counts as none.
        """
        reading, recalled = self.read(batch), None
        if memory is not None and not (only_related and memory.entries.is_empty()):
            record = self.record(batch, reading.inputs)
            identities = identify(self.profile, record, batch)
            if not only_related or related(identities, memory.entries).any():
                recalled = memory.recall(identities, record)
        return Answered(
            batch, reading.inputs, self.settle(reading, self.predict(reading, recalled), recalled), recalled
        )

    def predict(self, reading: Reading, recalled: Recalled | None = None) -> pl.DataFrame:
        """The model's own columns. Where a person has made a label apply, the model answers that one too."""
        given = given_parents(recalled.rows, self.profile.conditions) if recalled else None
        return self.classifier.prediction_columns(
            reading.inputs,
            self.top,
            self.explain,
            self.precision,
            given=given,
            sure_from=self.review_below,
            with_unlike=True,
        )

    def settle(self, reading: Reading, predicted: pl.DataFrame, recalled: Recalled | None = None) -> pl.DataFrame:
        """Put what people checked over the model's columns, apply the rules, and find each row's doubt."""
        if recalled is None:
            unchecked = {f"{label}_time": pl.lit(None, pl.Int64) for label in self.labels}
            answers = predicted.with_columns(**unchecked, doubt=_NO_TEXT, about=_NO_TEXT)
        else:
            answers = overlay(predicted, recalled.rows, self.profile)
        for label in self.rules:
            own, time = pl.col(f"{label}_value") if recalled else _NO_TEXT, pl.col(f"{label}_time")
            checked = own.is_not_null() & time.is_not_null()
            value = pl.when(checked).then(own.replace("", None)).otherwise(self.by_rule(label, answers, reading.inputs))
            answers = answers.with_columns(value.alias(f"{label}_predicted"), pl.when(checked).then(time))
        answers = answers.drop((f"{label}_value" for label in self.labels), strict=False)
        return answers if self.review_below is None else self._with_row_doubts(answers, reading.doubts)

    def warn_if_unlike(self, inputs: pl.DataFrame) -> None:
        """Say so if much of a file, of which these are some rows, is unlike the training rows."""
        # A profile with reasons of its own is made for records from anywhere.
        if self.classifier.novelty and not self.profile.doubts:
            for difference in self.classifier.novelty.differences(inputs):
                warn(difference)

    def by_rule(self, label: str, answers: pl.DataFrame, inputs: pl.DataFrame) -> pl.Series:
        """A rule sees the model's labels, and those that earlier rules gave."""
        earlier = self.labels[: self.labels.index(label)]
        labels = {name: answers[column] for name in earlier if (column := f"{name}_predicted") in answers.columns}
        return self.rules[label](pl.DataFrame(labels), inputs)

    def columns(self, answers: pl.DataFrame, known: bool = False) -> pl.DataFrame:
        """The added columns in their documented order, reasons in words. `known` adds the column of that name."""
        flag = [self.any_checked.alias("known")] if known else []
        if self.review_below is None:
            shown = self._by_label(answers, known).hstack(answers.select(flag))
        else:
            shown = answers.select(
                *(f"{label}_predicted" for label in self.labels),
                *(name for label in self.labels if (name := f"{label}_sure") in answers.columns),
                *flag,
                self.doubtful(answers).alias("review"),
                *(f"{label}_confidence" for label in self.profile.classes),
                reason=self.reasons(answers),
            )
        notes = [column.alias(column.name.removeprefix(NOTE)) for column in answers if column.name.startswith(NOTE)]
        return (shown.rename(lambda name: name + self.suffix) if self.suffix else shown).hstack(notes)

    def reasons(self, answers: pl.DataFrame) -> pl.Series:
        """Why each row is marked, and then the words that decided its labels."""
        if has_checks := answers.select(self.any_checked.any()).item():
            answers = self._with_checks_explained(answers)
        evidence = pl.lit(self.profile.evidence(answers)) if self.explain else _NO_TEXT
        if has_checks:
            evidence = pl.when(self.all_checked).then(pl.lit(str(CHECKED_BEFORE))).otherwise(evidence)
        return answers.select(after_doubts(doubt_sentences(answers, self.profile), evidence)).to_series()

    def doubtful(self, answers: pl.DataFrame) -> pl.Expr:
        """Whether a row has a review mark."""
        marks = [name for label in self.labels if (name := f"{label}_review") in answers.columns]
        return pl.any_horizontal(pl.col("doubt").is_not_null(), *marks)

    @property
    def any_checked(self) -> pl.Expr:
        return pl.any_horizontal(pl.col(f"{label}_time").is_not_null() for label in self.labels)

    @property
    def all_checked(self) -> pl.Expr:
        """Whether each of the model's labels is checked or does not apply."""
        conditions = self.profile.conditions
        return pl.all_horizontal(
            pl.col(f"{label}_time").is_not_null() | ~applies(label, conditions) for label in self.profile.classes
        )

    def _with_row_doubts(self, answers: pl.DataFrame, of_reading: pl.Series | None) -> pl.DataFrame:
        sure = {label: pl.col(f"{label}_confidence").fill_null(1) for label in self.profile.classes}
        for label in self.profile.tags:  # That a further tag may be missing is no cause for a look.
            if f"{label}_sure" in answers.columns:
                are_all_sure = pl.col(f"{label}_sure") == pl.col(f"{label}_predicted")
                sure[label] = pl.when(are_all_sure).then(1.0).otherwise(sure[label])
        together = reduce(mul, sure.values())
        least = pl.min_horizontal(sure.values())
        weakest = pl.coalesce(pl.when(one == least).then(pl.lit(label)) for label, one in sure.items())
        answers = answers.with_columns(of_reading=_NO_TEXT if of_reading is None else of_reading)
        marks = pl.col("of_reading").is_in(list(self.profile.doubts)) & ~self.all_checked
        first = pl.coalesce("doubt", pl.when(marks).then("of_reading"))
        unsure = first.is_null() & (together < self.review_below)
        return answers.with_columns(
            doubt=pl.when(unsure).then(pl.lit(UNSURE.code)).otherwise(first),
            about=pl.when(unsure).then(weakest).otherwise("about"),
        )

    def _by_label(self, answers: pl.DataFrame, known: bool) -> pl.DataFrame:
        """The classifier's columns. With a memory, each label also has a mark and says why."""
        own = ("doubt", "about", *(f"{label}_{part}" for label in self.labels for part in ("time", "unlike")))
        names = [name for name in answers.columns if name not in own and not name.startswith(NOTE)]
        if not known:
            return answers.select(names)
        doubts = doubt_sentences(answers, self.profile)
        answers = self._with_checks_explained(answers)
        for label in self.profile.classes:
            mark, why = f"{label}_review", f"{label}_explanation"
            marked = doubts.is_not_null() | answers.get_column(mark, default=False)
            answers = answers.with_columns(marked.alias(mark), after_doubts(doubts, pl.col(why)).alias(why))
            names += [name for name in (mark, why) if name not in names]
        return answers.select(names)

    def _with_checks_explained(self, answers: pl.DataFrame) -> pl.DataFrame:
        return answers.with_columns(
            pl.when(pl.col(f"{label}_time").is_not_null())
            .then(pl.lit(str(CHECKED_BEFORE)))
            .otherwise(pl.col(why) if why in answers.columns else _NO_TEXT)
            .alias(why)
            for label, why in ((label, f"{label}_explanation") for label in self.profile.classes)
        )


def _no_label(labels: pl.DataFrame, inputs: pl.DataFrame) -> pl.Series:
    return pl.Series(dtype=pl.String).clear(labels.height)
