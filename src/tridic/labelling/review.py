"""A predicted table that people filter and correct. Corrections are stored, and return with the same rows."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from tridic.errors import InputError
from tridic.files import PathLike
from tridic.pipeline.answers import Answered, Pipeline
from tridic.pipeline.doubts import doubt_sentences
from tridic.pipeline.memory.carried import carried_table
from tridic.pipeline.memory.matching import related
from tridic.pipeline.memory.recall import Memory, warn_of_overruled
from tridic.pipeline.memory.store import (
    Answer,
    Cells,
    LabelStore,
    labels_by_row,
    new_request,
    refuse_unseen_change,
    task_of,
)
from tridic.pipeline.memory.stored import StoredChecks
from tridic.pipeline.output import write_answers
from tridic.tables import Origin, as_text, find_column, require_column
from tridic.tables.tags import JOINT, split_tags
from tridic.text.accents import strip_accents

_MOST_NAMESAKES_STORED = 32
_MOST_COUNTED = 500


@dataclass
class Predictions:
    """A file as the model sees it, before any memory."""

    table: pl.DataFrame  # Without the columns of an earlier run.
    answers: pl.DataFrame
    identities: pl.DataFrame
    origin: Origin | None = None
    checks: pl.DataFrame | None = None  # If the file is an earlier output, its entries.
    notes: Sequence[str] = ()  # And the columns that a person added to it.


@dataclass(frozen=True)
class ReviewRow:
    number: int  # From 0, in the order of the file.
    fields: Cells
    ids: Cells
    labels: Cells
    derived: Cells  # What follows from the labels by a rule, such as a textbook's grade.
    confidences: dict[str, float | None]
    explanations: Cells
    checked_labels: list[str]
    review: bool
    checked: bool  # Every label is.
    doubt: str
    reason: str
    revision: int  # Send it with a correction, so that a change made since then is not overwritten unseen.


class Review:
    def __init__(self, pipeline: Pipeline, found: Predictions, store: LabelStore, keep: bool = True) -> None:
        """The checks that the file itself holds go into `store`, unless nothing of it is to be kept."""
        self.pipeline, self.table, self._found, self._store = pipeline, found.table, found, store
        self._labels, self._identities, self._answers = pipeline.labels, found.identities, found.answers
        self._classes = list(pipeline.profile.classes)  # The model's labels, without those that rules give.
        self._summary: tuple[pl.DataFrame, dict[str, Any]] | None = None
        self._search_lock = threading.Lock()
        self._has_memory = False  # Whether anything checked has a bearing on this file.
        with store.lock:
            self._stored = StoredChecks(store, pipeline.profile, self._labels, pipeline.renames)
            self._unstored = found.checks
            if found.checks is not None:
                checked = found.checks.filter(pipeline.any_checked)
                warn_of_overruled(self._memory(checked).recall(checked).overruled)
                if keep:
                    self._stored.take_in(found.checks, self._typed(found.table))
                    self._unstored = found.checks.filter("unsure")
            self._recall(self._memory().entries)
        self._shown_at = np.full(self.table.height, self._stored.revision)

    def summary(self) -> dict[str, Any]:
        """The number of rows: in all, to review, with every label checked, with any, and of each class."""
        answers, pipeline = self._current(), self.pipeline
        if self._summary is None or self._summary[0] is not answers:
            counts = answers.select(
                rows=pl.len(),
                to_review=pipeline.doubtful(answers).sum(),
                checked=pipeline.all_checked.sum(),
                touched=pipeline.any_checked.sum(),
            )
            self._summary = answers, counts.row(0, named=True) | {"classes": self._count_classes(answers)}
        return self._summary[1]

    def classes(self, numbers: pl.Series) -> dict[str, dict[str, int]]:
        """By label, how many of these rows have each class."""
        if len(numbers) == self.table.height:
            return self.summary()["classes"]
        return self._count_classes(self._answers.select(f"{label}_predicted" for label in self._classes)[numbers])

    def prepare_search(self) -> pl.Series:
        with self._search_lock:
            return self._text

    def find(
        self,
        labels: Mapping[str, str],
        only_doubtful: bool = False,
        search: str = "",
        page: str | None = None,
        only_checked: bool = False,
    ) -> pl.Series:
        """The numbers of the rows that have these `labels` and every word of `search`, in any case and accents."""
        answers, tests = self._current(), []
        for label, value in labels.items():
            cells = pl.col(f"{self._known_label(label)}_predicted")
            is_tag = label in self.pipeline.profile.tags
            tests.append(("; " + cells + "; ").str.contains(f"; {value}; ", literal=True) if is_tag else cells == value)
        tests += [self.pipeline.doubtful(answers)] if only_doubtful else []
        tests += [self.pipeline.any_checked] if only_checked else []
        words = strip_accents(pl.Series([search]))[0].split()
        tests += [pl.lit(self.prepare_search().str.contains(word, literal=True)) for word in words]
        if page is not None:
            tests.append(pl.lit(as_text(self.table[require_column(self.table.columns, "page")]) == page))
        numbers = pl.int_range(pl.len())
        return answers.select(numbers.filter(*tests) if tests else numbers).to_series()

    def rows(self, numbers: pl.Series) -> list[ReviewRow]:
        pipeline, profile = self.pipeline, self.pipeline.profile
        with self._store.lock:
            answers, revision = self._current()[numbers], self._stored.revision
            self._shown_at[numbers.to_numpy()] = revision
        table = self.table[numbers]
        fields = profile.shown(table, pipeline.renames).drop(profile.roles.dialogue or [])
        answers = answers.with_columns(
            review=pipeline.doubtful(answers),
            checked=pipeline.all_checked,
            doubt=doubt_sentences(answers, profile).fill_null(""),
            reason=pipeline.reasons(answers).fill_null(""),
        )
        return [
            ReviewRow(
                number=number,
                fields=shown,
                ids=ids,
                labels={label: cells[f"{label}_predicted"] for label in self._classes},
                derived={label: cells[f"{label}_predicted"] for label in pipeline.rules},
                confidences={label: cells[f"{label}_confidence"] for label in self._classes},
                explanations={label: cells.get(f"{label}_explanation") for label in self._classes},
                checked_labels=[label for label in self._classes if cells[f"{label}_time"] is not None],
                revision=revision,
                **{name: cells[name] for name in ("review", "checked", "doubt", "reason")},
            )
            for number, shown, ids, cells in zip(
                numbers,
                fields.to_dicts(),
                profile.ids(table, pipeline.renames).to_dicts(),
                answers.to_dicts(),
                strict=True,
            )
        ]

    def correct(
        self,
        number: int,
        changes: Mapping[str, str] | None,
        labeller: str,
        revision: int | None = None,
        request: str | None = None,
    ) -> None:
        """Check the labels in `changes`. With none, confirm all the row's labels; with None, take its checks back.

        Identical rows get the same. `revision` is that of the row as the person saw it; a `request` acts once.
        """
        with self._store.lock:
            if request and self._store.done([request]):
                return
            self._current()
            seen = int(self._shown_at[number]) if revision is None else revision
            self._shown_at[number] = self._stored.revision
            rows, copies, keys = self._rows_stored_with(number)
            table, identities = self.table[rows], self._identities[rows]
            recalled, place = self._memory(identities).recall(identities), int(np.searchsorted(rows, number))
            labels = self._labels_to_store(number, changes, recalled.rows.row(place, named=True))
            labeller, history = self._store.known_name(labeller), self._store.answers([keys[place]])
            answer = Answer(
                keys[place],
                labels,
                labeller,
                "withdrawal" if changes is None else "correction",
                task=task_of(self._classes),
                request=request or new_request(),
            )
            as_seen = self._as_seen(number, answer, history, seen) if changes == {} else answer
            refuse_unseen_change(as_seen, [one for one in history if one.id > seen])
            answers = [*self._stored.inherited(keys, recalled), *(answer.for_row(key) for key in keys.filter(copies))]
            inputs = self.pipeline.read(table).inputs
            typed = self._stored.under_own_names(self._typed(table))
            self._store.add(answers, self._stored.rows_to_store(keys, typed, inputs))
            self._recall(self._stored.refresh(keys.to_list()))

    def write(self, output: PathLike) -> None:
        """Every column of the file and the new ones. A workbook also carries what was checked of other rows."""
        with self._store.lock:
            answers, memory = self._current(), self._memory()
        used = memory.recall(self._identities.filter(related(self._identities, memory.entries))).used

        def parts() -> Iterator[Answered]:
            start = 0
            for batch in self.pipeline.classifier.batches([self.table], self.pipeline.renames):
                yield Answered(batch, self.pipeline.read(batch).inputs, answers.slice(start, batch.height))
                start += batch.height

        write_answers(
            output,
            replace(self.pipeline, suffix=self._free_suffix(answers)),
            parts(),
            lambda: carried_table(memory, used),
            known=self._has_memory or self._found.checks is not None,
            origin=self._found.origin,
            alone=True,
            notes=self._found.notes,
        )

    @cached_property
    def _text(self) -> pl.Series:
        cells = [as_text(column).alias(str(place)) for place, column in enumerate(self.table)]
        return strip_accents(
            pl.DataFrame(cells).select(pl.concat_str(pl.all(), separator="\n", ignore_nulls=True)).to_series()
        )

    def _free_suffix(self, answers: pl.DataFrame) -> str:
        """The file may have a `reason` or a `review` of its own."""
        added, suffix, runs = self.pipeline.columns(answers.clear(), known=True).columns, "", 1
        while any(find_column(self.table.columns, name + suffix) for name in added):
            suffix = f"_{(runs := runs + 1)}"
        return suffix

    def _count_classes(self, answers: pl.DataFrame) -> dict[str, dict[str, int]]:
        classes = {}
        for label in self._classes:
            cells = answers[f"{label}_predicted"].alias("").drop_nulls()
            values = cells.str.split(JOINT).explode() if label in self.pipeline.profile.tags else cells
            classes[label] = dict(
                values.value_counts().sort("count", "", descending=[True, False]).head(_MOST_COUNTED).rows()
            )
        return classes

    def _current(self) -> pl.DataFrame:
        """The answers, with whatever anyone has stored by now."""
        with self._store.lock:
            self._recall(self._stored.refresh())
            return self._answers

    def _memory(self, identities: pl.DataFrame | None = None) -> Memory:
        return self._stored.memory(identities, self._unstored)

    def _recall(self, entries: pl.DataFrame) -> None:
        """Settle again the rows on which `entries` have a bearing."""
        if entries.is_empty() or (numbers := related(self._identities, entries).arg_true()).is_empty():
            return
        pipeline, identities, self._has_memory = self.pipeline, self._identities[numbers], True
        reading, recalled = pipeline.read(self.table[numbers]), self._memory(identities).recall(identities)
        predicted = self._found.answers[numbers].drop("doubt", "about", *(f"{label}_time" for label in self._labels))
        if pipeline.profile.conditions:
            predicted = pipeline.predict(reading, recalled)
        settled, before = pipeline.settle(reading, predicted, recalled), self._answers[numbers]
        self._answers = self._answers.with_columns(
            self._answers[old.name].clone().scatter(numbers, settled[old.name])
            for old in before
            if not old.equals(settled[old.name])
        )

    def _rows_stored_with(self, number: int) -> tuple[np.ndarray, pl.Series, pl.Series]:
        """The row, its identical copies, and its dialogue or a few namesakes; which of them are copies; their keys.

        A turn cannot be learnt from without the others, and a namesake that is stored is not taken for the row later.
        """
        own = self._identities[number]
        near = related(self._identities, own).arg_true()
        identities, table = self._identities[near], self.table[near]
        keys = self._stored.keys_for(self.pipeline.record(table, self.pipeline.read(table).inputs), identities)
        is_copy = (identities["cells"] == own["cells"]) & (identities["text"] == own["text"])
        if self.pipeline.profile.roles.dialogue:
            place = int(near.search_sorted(number))
            starts = np.flatnonzero(identities["place"] == 0)
            start = starts[np.searchsorted(starts, place, "right") - 1]
            wanted = pl.Series(np.arange(len(near))).is_between(start, start + own["turns"].item(), "left")
        else:
            wanted = is_copy | ((~is_copy).cum_sum() <= _MOST_NAMESAKES_STORED)
        return near.filter(wanted).to_numpy(), is_copy.filter(wanted), keys.filter(wanted)

    def _as_seen(self, number: int, confirmation: Answer, history: list[Answer], seen: int) -> Answer:
        """What a person confirms is the row as it was shown to them, at the revision `seen`."""
        of_model = {label: self._found.answers[f"{label}_predicted"][number] for label in self._classes}
        earlier = (one for one in history if one.id <= seen or one.labeller == confirmation.labeller)
        return replace(confirmation, labels=of_model | labels_by_row(earlier).get(confirmation.key, {}))

    def _labels_to_store(self, number: int, changes: Mapping[str, str] | None, remembered: dict[str, Any]) -> Cells:
        if changes is None:
            of_rules = [label for label in self.pipeline.rules if remembered[f"{label}_time"] is not None]
            return dict.fromkeys([*self._classes, *of_rules])
        conditions = self.pipeline.profile.conditions
        shown = {label: self._answers[f"{label}_predicted"][number] for label in self._classes}
        labels: Cells = {label: self._valid(label, value) for label, value in changes.items()}
        if not changes:
            labels = {label: value or "" for label, value in shown.items() if value or label not in conditions}
        for label, (parent, value) in conditions.items():
            if changes.get(label) and parent not in changes and shown[parent] != value:
                labels[parent] = value  # To give a subject is to say "textbook".
        for label, (parent, value) in conditions.items():
            if labels.get(parent, value) != value:
                labels[label] = None
            elif parent in labels and label not in labels and remembered[f"{label}_time"] is not None:
                labels[label] = remembered[f"{label}_value"]  # It applies again.
        return labels

    def _known_label(self, label: str) -> str:
        if label not in self._classes:
            raise InputError(
                "label-unknown-to-model",
                "the model has no label {label!r}; it has {labels:all}",
                label=label,
                labels=self._classes,
            )
        return label

    def _valid(self, label: str, value: str) -> str:
        profile, cell = self.pipeline.profile, pl.Series([value])
        values = split_tags(cell)[0].to_list() if self._known_label(label) in profile.tags else [value]
        if strange := set(values) - set(profile.choices[label]):
            raise InputError(
                "class-unknown-to-model",
                "the model has no {label!r} of {value!r}; see /v1/model for its labels and classes",
                label=label,
                value=min(strange),
            )
        return JOINT.join(values)

    def _typed(self, table: pl.DataFrame) -> pl.DataFrame:
        return self._found.origin.with_types(table) if self._found.origin else table
