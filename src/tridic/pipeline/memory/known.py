"""Reading what people checked from workbooks, tables and label databases, and carrying it into the next output."""

import os
import re
import time
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import TypeGuard

import polars as pl

from tridic.errors import InputError
from tridic.files import PathLike, atomic_path
from tridic.messages import notify, warn
from tridic.pipeline.answers import Pipeline
from tridic.pipeline.memory.changes import Changes
from tridic.pipeline.memory.identity import identify
from tridic.pipeline.memory.layout import Layout
from tridic.pipeline.memory.recall import NOTE, Memory
from tridic.pipeline.memory.state import STATE, States, row_prints
from tridic.pipeline.memory.store import LabelStore, is_database
from tridic.pipeline.memory.stored import StoredChecks
from tridic.runner import map_threads
from tridic.tables import Origin, ReadOptions, Source, as_text, find_column, read_table, sheet_names
from tridic.tables.roles import renames_for, source_name

CARRIED_SHEET = "_tridic"
_KEPT, _OWN = "kept:", "column:"  # Prefixes in the carried table, so that no reader takes it for data.
_POSITION = "\0position"
_LONGEST_CARRIED_TEXT = 16_000  # Twice as many units of UTF-16 still fit in a cell.


def read_known(
    sources: Sequence[Source], pipeline: Pipeline, headers: Sequence[str] = (), options: ReadOptions | None = None
) -> Memory:
    """One memory of all the `sources`. `headers` are this week's, and so no columns that a person added."""
    entries, saved = [], 0
    for number, source in enumerate(sources):
        if is_database(source):
            found = StoredChecks(LabelStore(source), pipeline.profile, pipeline.labels, pipeline.renames).entries
        else:
            # A plain file's date says little, so of two such files the one that is named later is the later one.
            saved = _workbook_time(source) or max(saved + 1, _file_time(source))
            found = CheckedTable(source, pipeline, saved, headers, options).entries()
        report_checks(source, found, pipeline.labels)
        entries.append(found.with_columns(source=pl.lit(number, pl.UInt32)))
    return Memory(pipeline.profile, pipeline.labels, pl.concat(entries, how="diagonal"))


@dataclass
class CheckedTable:
    """A plain table of labels, or an earlier output in which a person may have changed some."""

    source: Source
    pipeline: Pipeline
    saved: int
    headers: Sequence[str] = ()
    options: ReadOptions | None = None
    certain_only: bool = False  # Leave out what may be only another model's answer.

    def entries(self) -> pl.DataFrame:
        """For a `Memory`. `position` is an entry's row in the table; those that it only carries come after the last."""
        self._where, classifier = source_name(self.source), self.pipeline.classifier
        renames = renames_for(self.source, self.pipeline.renames)
        profile = self.pipeline.profile
        expect = [*profile.headers(), *renames.values()]
        origin = Origin(lambda headers: profile.columns_read(headers, renames) or profile.columns_read(headers))
        tables = profile.stream(self.source, self.options, expect=expect, keep_types=False, origin=origin)
        first = next(tables)
        # A map is written for the catalogue; a sheet made from it has the standard headers already.
        renames = {name: header for name, header in renames.items() if find_column(first.columns, header)}
        self.pipeline = replace(self.pipeline, renames=renames, where=self._where)
        carried = _read_carried(self.source)
        self._find_columns(first.columns, carried)
        tables = _numbered(chain([first], tables))
        if STATE in self._layout.columns:  # States may have to be fetched from anywhere in the table.
            entries = self._entries(self._in_written_order(pl.concat(tables)))
        else:
            entries = pl.concat(map_threads(self._entries, classifier.batches(tables, renames)))
        if not self._layout.is_output and not entries.select(_any_checked(self.pipeline.labels).any()).item():
            raise InputError(
                "known-unlabelled",
                "{where} has no row with a label; fill in the column '{label}'",
                where=self._where,
                label=self.pipeline.labels[0],
            )
        if carried is None or carried.is_empty():
            return entries
        return pl.concat([entries, self._carried_entries(carried, entries.height)], how="diagonal")

    def _find_columns(self, columns: list[str], carried: pl.DataFrame | None) -> None:
        profile, labels = self.pipeline.profile, self.pipeline.labels
        self._layout = layout = Layout.of(columns, labels)
        self._filled = profile.label_columns(columns)
        if not self._filled and not layout.columns:
            raise InputError(
                "known-no-labels",
                "{where} has no column '{label}' or '{label}_predicted'; give a table of labels or a corrected output",
                where=self._where,
                label=labels[0],
            )
        if layout.columns and labels[0] not in self._filled:  # A lone "Subject" is then the catalogue's own column.
            self._filled = {}
        others = [name for name in columns if name not in layout.own and name not in self._filled.values()]
        if carried is not None and any(name.startswith(_OWN) for name in carried.columns):
            self.notes = [name for name in others if _OWN + name not in carried.columns]
        else:
            start = columns.index(layout.own[0]) if layout.is_output else len(columns)
            is_field = {name: profile.field_of(name) or not self.headers or self.certain_only for name in others}
            self.notes = [
                name for name in others if layout.is_output and (columns.index(name) > start or not is_field[name])
            ]
        self.notes = [name for name in self.notes if not find_column(self.headers, name)]
        self._data = [name for name in columns if name not in layout.own and name not in self.notes]

    def _in_written_order(self, table: pl.DataFrame) -> pl.DataFrame:
        """A turn is known by its dialogue, which sorting the workbook has torn apart."""
        if not self.pipeline.profile.roles.dialogue:
            return table
        data = table.select(table[name] for name in self._data)
        states = self._states(table, self.pipeline.record(data, self.pipeline.read(data).inputs))
        return table.with_columns(states.cells.alias(self._layout.columns[STATE]))[
            states.numbers.forward_fill().arg_sort()
        ]

    def _states(self, table: pl.DataFrame, record: pl.DataFrame) -> States:
        return States(table[self._layout.columns[STATE]], row_prints(self.pipeline, record), self._where)

    def _entries(self, table: pl.DataFrame) -> pl.DataFrame:
        pipeline, layout = self.pipeline, self._layout
        data = pl.DataFrame([table[name] for name in self._data])
        inputs = pipeline.read(data).inputs
        record, written = pipeline.record(data, inputs), pl.lit(None, pl.Int64)
        changes = self._changes(table, layout.columns)
        if STATE in layout.columns:
            states = self._states(table, record)
            checks, written = changes.against_states(states), pl.lit(states.written)
        elif layout.is_output:
            checks = changes.against_model(inputs, self.certain_only)
        else:
            checks = changes.of_plain_table()
        if self._filled and not self.certain_only:
            checks = self._under_filled_labels(table, checks)
        notes = [as_text(table[name]).alias(NOTE + name) for name in self.notes]
        parts = [record, identify(pipeline.profile, record, data), checks.hstack(notes)]
        return pl.concat(parts, how="horizontal").with_columns(position=table[_POSITION], written=written)

    def _changes(self, table: pl.DataFrame, columns: dict[str, str]) -> Changes:
        shown = {name: table[header] for name, header in columns.items()}
        present = [label for label in self.pipeline.labels if f"{label}_predicted" in shown]
        for label in self.pipeline.labels:
            cells = shown.get(f"{label}_predicted", pl.Series(dtype=pl.String).clear(table.height))
            shown[f"{label}_predicted"] = self.pipeline.profile.spell(
                cells, label, self._where, table[_POSITION][0] if table.height else 0
            )
        return Changes(self.pipeline, pl.DataFrame(shown), present, self.saved)

    def _under_filled_labels(self, table: pl.DataFrame, corrected: pl.DataFrame) -> pl.DataFrame:
        """Where a row has labels in columns of their own, those count, and not its predicted ones."""
        filled = self._changes(table, {f"{label}_predicted": name for label, name in self._filled.items()})
        own = filled.of_plain_table()
        has_own = own.select(_any_checked(self.pipeline.labels)).to_series()
        values = [f"{label}_value" for label in self._filled]
        if differing := int(pl.select(pl.any_horizontal(own[name] != corrected[name] for name in values).sum()).item()):
            warn(
                "known-two-labels",
                "{where}: in {n:row|rows} the columns {names} differ from the corrected ones; the former are used.",
                where=self._where,
                n=differing,
                names=list(self._filled.values()),
            )
        return pl.DataFrame([column.zip_with(has_own, corrected[column.name]) for column in own])

    def _carried_entries(self, carried: pl.DataFrame, after: int) -> pl.DataFrame:
        profile = self.pipeline.profile

        def kept(name: str) -> pl.Series:
            return carried.get_column(_KEPT + name, default=pl.Series(dtype=pl.String).clear(carried.height)).alias(
                name
            )

        record = pl.DataFrame(
            [kept(name) for name in ("id", "isbn", *(f"input:{name}" for name in profile.roles.inputs))]
        )
        notes = [kept(name[len(_KEPT) :]) for name in carried.columns if name.startswith(_KEPT + NOTE)]
        identities = identify(profile, record, dialogues=kept("dialogue"))
        return pl.concat([record, identities], how="horizontal").with_columns(
            *(note for note in notes if not find_column(self.headers, note.name.removeprefix(NOTE))),
            *(kept(f"{label}_time").cast(pl.Int64) for label in self.pipeline.labels),
            *(
                pl.when(kept(f"{label}_time").is_not_null()).then(kept(f"{label}_value").fill_null(""))
                for label in self.pipeline.labels
            ),
            unsure=kept("unsure").is_not_null(),
            position=pl.int_range(pl.len(), dtype=pl.UInt32) + after,
        )


def carried_table(memory: Memory, used: pl.Series) -> pl.DataFrame:
    """What is remembered of rows that an output does not have, as text."""
    entries = memory.unused(used)
    texts = [name for name in entries.columns if name in ("id", "isbn") or name.startswith(("input:", NOTE))]
    kept = entries.select(
        pl.col(texts).str.head(_LONGEST_CARRIED_TEXT),
        *(f"{label}_value" for label in memory.labels),
        *(
            pl.when(pl.col(f"{label}_value").is_not_null()).then(f"{label}_time").cast(pl.String)
            for label in memory.labels
        ),
        dialogue=pl.concat_str("source", "dialogue", separator="-"),
        unsure=pl.when("unsure").then(pl.lit("true")),
    )
    return kept.rename(lambda name: _KEPT + name)


def with_own_columns(carried: pl.DataFrame | None, headers: Sequence[str]) -> pl.DataFrame:
    """The table for a workbook's hidden sheet. It also names the input's columns; any other was added by a person."""
    carried = pl.DataFrame() if carried is None else carried
    return pl.DataFrame(
        [*carried, *(pl.Series(_OWN + name, dtype=pl.String).clear(carried.height) for name in headers)]
    )


def carried_file(output: PathLike) -> Path:
    """Where the carried table goes if the output has no room for it."""
    return Path(f"{os.fspath(output)}.known")


def write_carried_file(output: PathLike, carried: pl.DataFrame | None) -> None:
    if carried is None or carried.is_empty():
        carried_file(output).unlink(missing_ok=True)
        return
    with atomic_path(carried_file(output)) as partial:
        carried.write_parquet(partial)
    notify(
        "known-carried-beside",
        "What was checked of {n:row|rows} that this table lacks is kept in {path}; keep the two files together.",
        n=carried.height,
        path=carried_file(output).name,
    )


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


def _read_carried(source: Source) -> pl.DataFrame | None:
    if not _is_file(source):
        return None
    parts = [read_table(carried_file(source))] if carried_file(source).is_file() else []
    if CARRIED_SHEET in sheet_names(source):
        parts.append(read_table(source, ReadOptions(sheet=CARRIED_SHEET)))
    return pl.concat(parts, how="diagonal") if parts else None


def _any_checked(labels: Sequence[str]) -> pl.Expr:
    return pl.any_horizontal(pl.col(f"{label}_value").is_not_null() for label in labels)


def report_checks(source: Source, entries: pl.DataFrame, labels: Sequence[str]) -> None:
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
