"""A predicted table that people filter and correct. Corrections are stored, and return with the same rows."""

import hashlib
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from tridic.errors import InputError
from tridic.files import PathLike
from tridic.labelling.keys import stored_tables
from tridic.labelling.predictor import Predictor, with_markup
from tridic.labelling.store import Answer, Cells, LabelStore, labels_by_row
from tridic.tables import as_text, find_column, require_column, write_table
from tridic.tables.splits import dialogue_numbers
from tridic.text.accents import strip_accents

_NO_TEXT = "blank"


@dataclass(frozen=True)
class ReviewRow:
    number: int  # From 0, in the order of the file.
    fields: Cells
    labels: Cells
    confidences: dict[str, float | None]
    review: bool
    checked: bool
    reason: str


class Review:
    def __init__(
        self, predictor: Predictor, table: pl.DataFrame, added: pl.DataFrame, keys: pl.Series, store: LabelStore
    ) -> None:
        """`added` and `keys` are what the predictor's `columns_for_review` and `keys` gave for `table`."""
        self.predictor, self.table, self._added, self._store = predictor, table, added, store
        self._keys = keys.fill_null(_NO_TEXT)
        self._checked = np.zeros(table.height, np.bool_)
        self._lock = threading.Lock()
        self._reapply()

    def summary(self) -> dict[str, Any]:
        """The number of rows: in all, to review, checked, and of each class."""
        added = self._added
        classes = {
            name: dict(added[f"{name}_predicted"].alias("").drop_nulls().value_counts().sort("").rows())
            for name in self.predictor.choices
        }
        to_review = int(added.select(self._doubtful).to_series().sum())
        return {"rows": added.height, "to_review": to_review, "checked": int(self._checked.sum()), "classes": classes}

    def find(
        self, labels: Mapping[str, str], only_doubtful: bool = False, search: str = "", page: str | None = None
    ) -> pl.Series:
        """The numbers of the rows that have these `labels` and every word of `search`, in any case and accents."""
        if unknown := labels.keys() - self.predictor.choices.keys():
            raise InputError(f"the model has no label {min(unknown)!r}; it has {', '.join(self.predictor.choices)}")
        tests = [pl.col(f"{name}_predicted") == value for name, value in labels.items()]
        tests += [self._doubtful] if only_doubtful else []
        tests += [
            pl.lit(self._text.str.contains(word, literal=True))
            for word in strip_accents(pl.Series([search]))[0].split()
        ]
        if page is not None:
            tests.append(pl.lit(as_text(self.table[require_column(self.table.columns, "page")]) == page))
        numbers = pl.int_range(pl.len())
        return self._added.select(numbers.filter(*tests) if tests else numbers).to_series()

    def rows(self, numbers: pl.Series) -> list[ReviewRow]:
        predictor, added = self.predictor, self._added[numbers]
        shown = [name for name in predictor.roles.inputs if name != predictor.roles.dialogue]
        inputs = predictor.read(self.table[numbers]).select(shown)
        if predictor.is_books:
            inputs = with_markup(inputs, self.table[numbers])
        return [
            ReviewRow(
                number=number,
                fields=fields,
                labels={name: cells[f"{name}_predicted"] for name in predictor.choices},
                confidences={name: cells[f"{name}_confidence"] for name in predictor.choices},
                review=any(cells[name] for name in predictor.review_columns),
                checked=bool(self._checked[number]),
                reason="; ".join(filter(None, (cells[name] for name in predictor.reason_columns))),
            )
            for number, fields, cells in zip(numbers, inputs.to_dicts(), added.to_dicts(), strict=True)
        ]

    def correct(self, number: int, changes: Mapping[str, str], labeller: str) -> None:
        """Store the row's labels with these `changes`; with none, confirm them. Its exact copies get them too."""
        with self._lock:
            labels, key = self._with_changes(number, changes), self._keys[number]
            (cells,), same_text = self._cells([number]), (self._keys == key).arg_true()
            if len(same_text) > 1 or key == _NO_TEXT:  # Two books of one title may well need different labels.
                key = f"{key}-{_digest(cells)}"
            self._store.add(Answer(key, labels, labeller, "correction"), self._dialogue_of(number) | {key: cells})
            copies = [row for row, other in zip(same_text, self._cells(same_text), strict=True) if other == cells]
            self._apply(copies, [labels] * len(copies))

    def result(self) -> tuple[pl.DataFrame, str]:
        """Every input column and the new ones, and the suffix that those got to keep clear of the input's."""
        added, suffix, runs = self._added, "", 1
        while any(find_column(self.table.columns, name + suffix) for name in added.columns):
            runs += 1
            suffix = f"_{runs}"
        return self.table.hstack(added.rename(lambda name: name + suffix)), suffix

    def write(self, output: PathLike) -> None:
        table, suffix = self.result()
        write_table(table, output, style=self.predictor.style(suffix))

    @property
    def _doubtful(self) -> pl.Expr:
        return pl.any_horizontal(self.predictor.review_columns)

    @cached_property
    def _text(self) -> pl.Series:
        cells = [as_text(column).alias(str(place)) for place, column in enumerate(self.table)]
        return strip_accents(
            pl.DataFrame(cells).select(pl.concat_str(pl.all(), separator="\n", ignore_nulls=True)).to_series()
        )

    def _with_changes(self, number: int, changes: Mapping[str, str]) -> Cells:
        choices, conditions = self.predictor.choices, self.predictor.conditions
        labels = {name: self._added[f"{name}_predicted"][number] for name in choices}
        for name, value in changes.items():
            if value not in choices.get(name, ()):
                raise InputError(f"the model has no {name!r} of {value!r}; see /v1/model for its labels and classes")
            labels[name] = value
            if name in conditions and conditions[name][0] not in changes:  # To give a subject is to say "textbook".
                labels[conditions[name][0]] = conditions[name][1]
        return {name: value if self._applies(name, labels) else None for name, value in labels.items()}

    def _applies(self, name: str, labels: Cells) -> bool:
        condition = self.predictor.conditions.get(name)
        return condition is None or labels.get(condition[0]) == condition[1]

    def _cells(self, numbers: Sequence[int] | np.ndarray | pl.Series) -> list[Cells]:
        return pl.DataFrame([as_text(column) for column in self.table[numbers]]).to_dicts()

    def _dialogue_of(self, number: int) -> dict[str, Cells]:
        """The turns by key: without the others, a turn cannot be learnt from."""
        roles = self.predictor.roles
        if roles.dialogue is None or self._keys[number] == _NO_TEXT:
            return {}
        names = roles.dialogue_names(self.table, self.predictor.renames)
        dialogues = dialogue_numbers(names)
        turns = np.flatnonzero((dialogues == dialogues[number]) & (self._keys != _NO_TEXT).to_numpy())
        return dict(zip(self._keys[turns], self._cells(turns), strict=True))

    def _reapply(self) -> None:
        """A row is known by all its cells or, where that leaves no doubt, by its text alone: prices change."""
        stored, known, choices = self._store.rows(), labels_by_row(self._store.answers()), self.predictor.choices
        by_text: dict[str, dict[str, Cells]] = {}
        for (key, cells), text in zip(stored.items(), self._stored_keys(stored), strict=True):
            labels = known.get(key)
            if text and labels and all(labels.get(name, "") in (None, *choices[name]) for name in choices):
                by_text.setdefault(text, {})[_digest(cells)] = labels
        numbers = self._keys.is_in(pl.Series(list(by_text), dtype=pl.String).implode()).arg_true()
        texts, found = self._keys[numbers], {}
        for number, text, is_alone, cells in zip(numbers, texts, texts.is_unique(), self._cells(numbers), strict=True):
            candidates = by_text[text]
            if labels := candidates.get(_digest(cells)):
                found[number] = labels
            elif is_alone and len(candidates) == 1 and text != _NO_TEXT:
                (found[number],) = candidates.values()
        if found:
            self._apply(list(found), list(found.values()))

    def _stored_keys(self, stored: Mapping[str, Cells]) -> Iterator[str | None]:
        for table in stored_tables(stored):
            try:
                yield from self.predictor.keys(table).fill_null(_NO_TEXT)
            except InputError:  # Rows of some other kind of table.
                yield from [None] * table.height

    def _apply(self, numbers: list[int], labels: list[Cells]) -> None:
        names = self.predictor.choices
        # A row with no label at all is one that a person confirmed as empty.
        lacking = [[name for name in names if one[name] is None and self._applies(name, one)] for one in labels]
        unfinished = [bool(lacks) and any(one.values()) for lacks, one in zip(lacking, labels, strict=True)]
        cells: dict[str, list[Any]] = dict.fromkeys(self.predictor.review_columns, unfinished)
        cells |= {column: ["checked by a person"] * len(numbers) for column in self.predictor.reason_columns}
        for name in names:
            cells[f"{name}_predicted"] = [one[name] for one in labels]
            cells[f"{name}_confidence"] = [None if one[name] is None else 1.0 for one in labels]
        added = self._added
        self._added = added.with_columns(
            added[name].clone().scatter(numbers, pl.Series(values, dtype=added[name].dtype))
            for name, values in cells.items()
        )
        self._checked[numbers] = np.logical_not(unfinished)


def _digest(cells: Cells) -> str:
    """The same under other headers and in another order of columns."""
    return hashlib.sha256(repr(sorted(filter(None, cells.values()))).encode()).hexdigest()[:16]
