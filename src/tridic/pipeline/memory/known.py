"""Reading what people checked from workbooks, tables and label databases, and carrying it into the next output."""

import os
import re
import time
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import chain
from typing import TypeGuard

import polars as pl

from tridic.errors import InputError
from tridic.files import PathLike
from tridic.messages import notify, warn
from tridic.pipeline.answers import Pipeline
from tridic.pipeline.memory.carried import carried_entries, carried_labels, own_columns, read_carried
from tridic.pipeline.memory.changes import Changes
from tridic.pipeline.memory.identity import identify, row_prints
from tridic.pipeline.memory.layout import Layout
from tridic.pipeline.memory.matching import FORMER_PRINT
from tridic.pipeline.memory.recall import NOTE, Memory
from tridic.pipeline.memory.state import STATE, States
from tridic.pipeline.memory.store import LabelStore, is_database
from tridic.pipeline.memory.stored import StoredChecks
from tridic.runner import map_threads
from tridic.tables import Origin, ReadOptions, Source, as_text, find_column
from tridic.tables.roles import renames_for, source_name

_POSITION = "\0position"


def read_known(
    sources: Sequence[Source], pipeline: Pipeline, headers: Sequence[str] = (), options: ReadOptions | None = None
) -> Memory:
    """One memory of all the `sources`. `headers` are this week's, and so no columns that a person added.

    Where rows get one review mark, a label that only an earlier run gave is remembered too, if it was corrected.
    """
    entries, unusable, saved = [], list[dict[str, str]](), 0
    for number, source in enumerate(sources):
        if is_database(source):
            found = StoredChecks(LabelStore(source), pipeline.profile, pipeline.labels, pipeline.renames).entries
            unusable.append({})
        else:
            # A plain file's date says little, so of two such files the one that is named later is the later one.
            saved = _workbook_time(source) or max(saved + 1, _file_time(source))
            table = CheckedTable(source, pipeline, saved, headers, options)
            found = table.entries()
            if table.unusable and pipeline.review_below is not None:
                return read_known(sources, pipeline.also_giving(table.unusable), headers, options)
            unusable.append(table.unusable)
        entries.append(found.with_columns(source=pl.lit(number, pl.UInt32)))
    for source, found, others in zip(sources, entries, unusable, strict=True):
        report_checks(source, found, pipeline.labels, others)
    return Memory(pipeline.profile, pipeline.labels, pl.concat(entries, how="diagonal"))


class CheckedTable:
    """A plain table of labels, or an earlier output in which a person may have changed some.

    `headers` are this week's. `certain_only` leaves out what may be only another model's answer.
    """

    def __init__(
        self,
        source: Source,
        pipeline: Pipeline,
        saved: int,
        headers: Sequence[str] = (),
        options: ReadOptions | None = None,
        certain_only: bool = False,
    ) -> None:
        self._saved, self._headers, self._certain_only = saved, headers, certain_only
        self._where, profile = source_name(source), pipeline.profile
        renames = renames_for(source, pipeline.renames)

        def fields(columns: Sequence[str]) -> dict[str, str]:
            # A kept workbook may have sheets of books that were not sorted.
            if headers and not (Layout.of(columns, pipeline.labels).columns or profile.label_columns(columns)):
                return {}
            return profile.columns_read(columns, renames) or profile.columns_read(columns)

        expect = [*profile.headers(), *renames.values()]
        tables = profile.stream(source, options, expect=expect, keep_types=False, origin=Origin(fields))
        first = next(tables)
        self._tables, columns = _numbered(chain([first], tables)), first.columns
        # A map is written for the catalogue; a sheet made from it has the standard headers already.
        mapped = {name: header for name, header in renames.items() if find_column(columns, header)}
        self._pipeline = replace(pipeline, renames=mapped, where=self._where)
        self._carried = read_carried(source) if _is_file(source) else pl.DataFrame()
        self._layout = Layout.of(columns, pipeline.labels)
        self._filled = self._filled_columns(columns)
        self.notes = self._note_columns(columns)  # Those that a person added.
        self._data = [name for name in columns if name not in self._layout.own and name not in self.notes]
        self.unusable: dict[str, str] = {}  # Corrected labels that the pipeline does not give, and their columns.

    def entries(self) -> pl.DataFrame:
        """For a `Memory`. `position` is an entry's row in the table; those that it only carries come after the last."""
        pipeline = self._pipeline
        if STATE in self._layout.columns:  # States may have to be fetched from anywhere in the table.
            entries = self._entries(self._in_written_order(pl.concat(self._tables)))
        else:
            entries = pl.concat(map_threads(self._entries, pipeline.classifier.batches(self._tables, pipeline.renames)))
        if not self._layout.is_output and not entries.select(_any_checked(pipeline.labels).any()).item():
            raise InputError(
                "known-unlabelled",
                "{where} has no row with a label; fill in the column '{label}'",
                where=self._where,
                label=pipeline.labels[0],
            )
        if self._carried.is_empty():
            return entries
        self.unusable |= {
            label: f"{label}_predicted" for label in carried_labels(self._carried) if label not in pipeline.labels
        }
        carried = carried_entries(self._carried, pipeline.profile, pipeline.labels)
        carried = carried.drop((NOTE + name for name in self._headers), strict=False)
        return pl.concat([entries, carried.with_row_index("position", entries.height)], how="diagonal")

    def _filled_columns(self, columns: list[str]) -> dict[str, str]:
        """By label, a column of its own, as a plain table has."""
        filled, first_label = self._pipeline.profile.label_columns(columns), self._pipeline.labels[0]
        if not filled and not self._layout.columns:
            raise InputError(
                "known-no-labels",
                "{where} has no column '{label}' or '{label}_predicted'; give a table of labels or a corrected output",
                where=self._where,
                label=first_label,
            )
        # Beside answers, a lone "Subject" is the catalogue's own column.
        return {} if self._layout.columns and first_label not in filled else filled

    def _note_columns(self, columns: list[str]) -> list[str]:
        others = [name for name in columns if name not in self._layout.own and name not in self._filled.values()]
        return [name for name in others if self._was_added(name, columns)]

    def _was_added(self, name: str, columns: Sequence[str]) -> bool:
        """Whether a person added this column to an output."""
        if not self._layout.is_output or find_column(self._headers, name):
            return False
        if own := own_columns(self._carried):
            return name not in own
        if columns.index(name) > columns.index(self._layout.own[0]):
            return True
        # Before tridic's columns stand the input's, so only this week's headers can tell.
        return bool(self._headers) and not self._certain_only and not self._pipeline.profile.field_of(name)

    def _in_written_order(self, table: pl.DataFrame) -> pl.DataFrame:
        """A turn is known by its dialogue, which sorting the workbook has torn apart."""
        if not self._pipeline.profile.roles.dialogue:
            return table
        data = table[:, self._data]
        states = self._states(table, self._pipeline.record(data, self._pipeline.read(data).inputs))
        table = table.with_columns(states.cells.alias(self._layout.columns[STATE]))
        return table[states.numbers.forward_fill().arg_sort()]

    def _states(self, table: pl.DataFrame, record: pl.DataFrame) -> States:
        return States(table[self._layout.columns[STATE]], row_prints(self._pipeline.profile, record), self._where)

    def _entries(self, table: pl.DataFrame) -> pl.DataFrame:
        pipeline, layout, data = self._pipeline, self._layout, table[:, self._data]
        inputs = pipeline.read(data).inputs
        record, changes = pipeline.record(data, inputs), self._changes(table, layout.columns)
        further = [as_text(table[name]).alias(NOTE + name) for name in self.notes]
        if STATE in layout.columns:
            states = self._states(table, record)
            checks = changes.against_states(states)
            further.append(states.written.alias("written"))
            if not pipeline.profile.roles.dialogue:
                further.append(states.former_prints.alias(FORMER_PRINT))
            self.unusable = {
                label: name for label, name in layout.others.items() if states.holds_checks(label, table[name])
            }
        elif layout.is_output:
            checks = changes.against_model(inputs, self._certain_only)
        else:
            checks = changes.of_plain_table()
        if self._filled:
            checks = self._with_filled_labels(table, checks)
        entries = record.hstack(identify(pipeline.profile, record, data)).hstack([*checks, *further])
        return entries.with_columns(position=table[_POSITION], carried=False)

    def _changes(self, table: pl.DataFrame, columns: dict[str, str]) -> Changes:
        shown = {name: table[header] for name, header in columns.items()}
        profile, labels = self._pipeline.profile, self._pipeline.labels
        present = [label for label in labels if f"{label}_predicted" in columns]
        first_row = table[_POSITION][0] if table.height else 0
        for label in labels:
            name = f"{label}_predicted"
            cells = shown.get(name, pl.Series(dtype=pl.String).clear(table.height))
            shown[name] = profile.spell(cells, label, self._where, first_row)
        return Changes(self._pipeline, pl.DataFrame(shown), present, self._saved)

    def _with_filled_labels(self, table: pl.DataFrame, corrected: pl.DataFrame) -> pl.DataFrame:
        """Labels in columns of their own count too. A correction overrules those that came with the input."""
        layout, labels = self._layout, self._pipeline.labels
        came_with_input = layout.is_output and not self._was_added(self._filled[labels[0]], table.columns)
        if came_with_input and self._certain_only:
            return corrected
        filled = self._changes(table, {f"{label}_predicted": name for label, name in self._filled.items()})
        own = filled.of_plain_table()
        if not layout.columns:
            return own
        has_own = own.select(_any_checked(labels)).to_series()
        if came_with_input:
            return _first_checks(corrected, own, labels, has_own)
        differs = pl.any_horizontal(own[f"{label}_value"] != corrected[f"{label}_value"] for label in self._filled)
        if differing := pl.select(differs.sum()).item():
            warn(
                "known-two-labels",
                "{where}: in {n:row|rows} the columns {names} differ from the corrected ones; the former are used.",
                where=self._where,
                n=differing,
                names=list(self._filled.values()),
            )
        if layout.is_output:
            return _first_checks(own, corrected, labels, has_own)
        return pl.DataFrame([column.zip_with(has_own, corrected[column.name]) for column in own])


def _first_checks(first: pl.DataFrame, second: pl.DataFrame, labels: Sequence[str], certain: pl.Series) -> pl.DataFrame:
    """For each label the check in `first`, else that in `second`. In the rows that are `certain`, none is unsure."""
    is_unsure = (first["unsure"] | second["unsure"]) & ~certain
    first, second = (side.select(pl.when(~(side["unsure"] & certain)).then(pl.all())) for side in (first, second))
    columns = [
        first[name].zip_with(first[f"{label}_time"].is_not_null(), second[name])
        for label in labels
        for name in (f"{label}_value", f"{label}_time")
    ]
    return pl.DataFrame([*columns, is_unsure])


def saved_at(source: Source) -> int:
    return _workbook_time(source) or _file_time(source)


def _workbook_time(source: Source) -> int | None:
    """When a spreadsheet saved the file. Unlike the file's date, this survives copying, but it is in whole seconds."""
    if not _is_file(source) or not zipfile.is_zipfile(source):
        return None
    try:
        with zipfile.ZipFile(source) as workbook:
            found = re.search(rb"modified[^>]*>(\d[\d:T.-]+)Z?<", workbook.read("docProps/core.xml"))
        saved = datetime.fromisoformat(found[1].decode() + "Z") if found else None
    except (KeyError, ValueError, zipfile.BadZipFile):
        return None
    return min(_file_time(source), int(saved.timestamp()) * 1000 + 999) if saved else None


def _numbered(tables: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    rows = 0
    for table in tables:
        yield table.with_row_index(_POSITION, rows)
        rows += table.height


def _is_file(source: Source) -> TypeGuard[PathLike]:
    return isinstance(source, str | os.PathLike) and os.path.isfile(source)


def _file_time(source: Source) -> int:
    return (os.stat(source).st_mtime_ns if _is_file(source) else time.time_ns()) // 1_000_000


def _any_checked(labels: Sequence[str]) -> pl.Expr:
    return pl.any_horizontal(pl.col(f"{label}_value").is_not_null() for label in labels)


def report_checks(
    source: Source, entries: pl.DataFrame, labels: Sequence[str], unusable: Mapping[str, str] | None = None
) -> None:
    checked, unsure = _any_checked(labels) & ~pl.col("unsure"), pl.col("unsure")
    counts = entries.select(checked=checked.sum(), unsure=unsure.sum()).row(0, named=True)
    notify(
        "known-counted",
        "{where}: {checked:row is|rows are} checked; {untouched:row was|rows were} left alone.",
        where=source_name(source),
        checked=counts["checked"],
        untouched=entries.height - counts["checked"] - counts["unsure"],
    )
    if counts["unsure"]:
        warn(
            "known-unsure",
            "{where} was written by another model, so {n:label|labels} may be its answers or your corrections. "
            "They are kept and marked for review.",
            where=source_name(source),
            n=counts["unsure"],
        )
    if unusable:
        warn(
            "known-other-labels",
            "{where} has corrections under {names}, which this run does not give. Keep that file: only it has them.",
            where=source_name(source),
            names=list(unusable.values()),
        )
