"""A label database as the entries of a memory, and the keys under which a file's rows are stored in it."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

import polars as pl
import polars.selectors as cs

from tridic.errors import InputError
from tridic.pipeline.memory.identity import IDENTITY, identify, inputs_of, record_of
from tridic.pipeline.memory.matching import LOOSEST_SURE, Index, related
from tridic.pipeline.memory.recall import NOTE, Memory, Recalled
from tridic.pipeline.memory.store import Answer, Cells, LabelStore, Origin, Row, task_of
from tridic.profile import Profile
from tridic.tables import as_text, find_column
from tridic.tables.cells import value_kinds
from tridic.tables.roles import Renames
from tridic.tables.splits import dialogue_numbers
from tridic.text.tokens import fingerprints

_IDENTICAL = ("code", "public_id", "text", "cells")


class StoredChecks:
    """Stored rows are matched by their content, never by their key: the model may have been another when they came."""

    def __init__(
        self, store: LabelStore, profile: Profile, labels: Sequence[str], renames: Renames | None = None
    ) -> None:
        self.store, self._profile, self._labels, self._renames = store, profile, labels, renames or {}
        answers, rows = store.answers(), store.rows()
        self.revision = max((answer.id for answer in answers), default=0)
        self.entries = self._entries(rows, answers)
        self._keys = set(rows)

    def refresh(self, also: Sequence[str] = ()) -> pl.DataFrame:
        """Take in the answers given since, and the rows with the keys `also`. Returns their entries, old and new."""
        fresh = self.store.answers(after=self.revision)
        if not fresh and not also:
            return self.entries.clear()
        self.revision = max((answer.id for answer in fresh), default=self.revision)
        rows = self.store.rows([*also, *(answer.key for answer in fresh)])
        changed = self._entries(rows, self.store.answers(list(rows)))
        is_old = self.entries["key"].is_in(list(rows))
        old, self.entries = self.entries.filter(is_old), pl.concat([self.entries.filter(~is_old), changed])
        self._keys |= rows.keys()
        return pl.concat([old, changed])

    def memory(self, identities: pl.DataFrame | None = None, also: pl.DataFrame | None = None) -> Memory:
        """Of all entries, or of those that matter to some rows. `also` are the entries of a later source."""
        sources = [self.entries] if also is None else [self.entries, also.select(~cs.starts_with(NOTE))]
        parts = [entries.with_columns(source=pl.lit(number, pl.UInt32)) for number, entries in enumerate(sources)]
        entries = pl.concat(parts, how="diagonal")
        entries = entries if identities is None else entries.filter(related(entries, identities))
        return Memory(self._profile, self._labels, entries)

    def take_in(self, checks: pl.DataFrame, table: pl.DataFrame) -> None:
        """Store the checks of a corrected `table`, each once, however often the file is brought."""
        is_checked = pl.any_horizontal(pl.col(f"{label}_time").is_not_null() for label in self._labels)
        checks = checks.filter(related(checks, checks.filter(is_checked & ~pl.col("unsure"))) | is_checked)
        if checks.is_empty():
            return
        keys, inputs = self.keys_for(checks, checks), inputs_of(checks, self._profile)
        in_table = checks["position"] < table.height
        own = self.under_own_names(table[checks["position"].filter(in_table)])
        ids = [checks[name] for name in ("id", "isbn") if checks[name].count() and name not in inputs.columns]
        rows = self.rows_to_store(keys.filter(in_table), own, inputs.filter(in_table))
        rows |= self.rows_to_store(
            keys.filter(~in_table), inputs.hstack(ids).filter(~in_table), inputs.filter(~in_table)
        )
        recalled = self.memory(checks).recall(checks)
        answers = list(self._changes(checks.with_columns(key=keys), recalled.rows))
        done = self.store.done([answer.request for answer in answers])
        self.store.add([*self.inherited(keys, recalled), *(one for one in answers if one.request not in done)], rows)
        self.refresh(keys.to_list())

    def under_own_names(self, table: pl.DataFrame) -> pl.DataFrame:
        """Stored under the names that the model knows, the rows of a scan train it as they are."""
        roles = self._profile.roles
        found = {name: roles.locate(name, table.columns, self._renames) for name in roles.inputs}
        moved = {header: name for name, header in found.items() if header and not roles.locate(name, [header])}
        kept = [column for column in table if column.name in moved or column.name not in moved.values()]
        return pl.DataFrame([column.alias(moved.get(column.name, column.name)) for column in kept])

    def keys_for(self, record: pl.DataFrame, identities: pl.DataFrame) -> pl.Series:
        """A key for each row, no two the same: that of its entry if it plainly has one, else a new one."""
        entries = self.entries.filter(related(self.entries, identities))
        identities = identities.select(IDENTITY)
        turn = pl.int_range(pl.len()).over(_IDENTICAL).alias("turn")
        keys = identities.select(*_IDENTICAL, turn).join(
            entries.select(*_IDENTICAL, turn, "key"),
            [*_IDENTICAL, "turn"],
            "left",
            nulls_equal=True,
            maintain_order="left",
        )["key"]
        rest, free = keys.is_null().arg_true(), entries.filter(~pl.col("key").is_in(keys.drop_nulls().implode()))
        for row, entry in self._closest(identities[rest], free):
            keys[rest[row]] = free["key"][entry]
        rest = keys.is_null().arg_true()
        return keys.scatter(rest, self._new_keys(record[rest]))

    def rows_to_store(self, keys: pl.Series, table: pl.DataFrame, inputs: pl.DataFrame) -> dict[str, Row]:
        """`table` holds whole dialogues, if the model reads any."""
        cells, roles = pl.DataFrame([as_text(column) for column in table]).to_dicts(), self._profile.roles
        typed = pl.DataFrame([value_kinds(column).alias(column.name) for column in table])
        kinds = [{name: kind for name, kind in row.items() if kind} for row in typed.to_dicts()]
        if not roles.dialogue:
            return {key: Row(cells[at], kinds=kinds[at]) for at, key in enumerate(keys)}
        header, names = roles.locate(roles.dialogue, table.columns), inputs[roles.dialogue].forward_fill()
        numbers = dialogue_numbers(names)
        rows: dict[str, Row] = {}
        for _, run in groupby(range(table.height), key=numbers.__getitem__):
            turns = list(run)
            dialogue = hashlib.sha256("".join(keys[turn] for turn in turns).encode()).hexdigest()[:16]
            named = {header: names[turns[0]]} if header else {}
            rows |= {
                keys[turn]: Row(cells[turn] | named, dialogue, at, header, kinds[turn]) for at, turn in enumerate(turns)
            }
        return rows

    def inherited(self, keys: pl.Series, recalled: Recalled) -> list[Answer]:
        """A row that gets a key of its own takes along the checks that it shared with another."""
        new = pl.Series([key not in self._keys for key in keys], dtype=pl.Boolean)
        rows = recalled.rows.with_columns(key=keys).filter(new)
        return [
            Answer(key, {label: value}, "", "copy", time=time)
            for label in self._labels
            for key, value, time in rows.select("key", f"{label}_value", f"{label}_time").drop_nulls().rows()
        ]

    def _changes(self, checks: pl.DataFrame, stored: pl.DataFrame) -> Iterator[Answer]:
        for label in self._labels:
            value, time = checks[f"{label}_value"], checks[f"{label}_time"]
            is_stored = value.eq_missing(stored[f"{label}_value"]) & (time <= stored[f"{label}_time"]).fill_null(False)
            # The time of a change is that of the latest save, so the change is named by when its workbook was written.
            stamp = pl.min_horizontal(f"{label}_time", checks.get_column("written", default=None))
            ruled_out = {
                child: needed for child, (parent, needed) in self._profile.conditions.items() if parent == label
            }
            news = checks.select("key", value, time, stamp=stamp)
            for key, new, when, since in news.filter(time.is_not_null() & ~is_stored & ~checks["unsure"]).rows():
                request = hashlib.sha256(repr((key, label, new, since)).encode()).hexdigest()[:16]
                labels = {label: new} | {
                    child: None for child, needed in ruled_out.items() if new not in (None, needed)
                }
                origin: Origin = "withdrawal" if new is None else "correction"
                yield Answer(
                    key, labels, "", origin, time=when, request=request, task=task_of(list(self._profile.classes))
                )

    def _closest(self, identities: pl.DataFrame, entries: pl.DataFrame) -> Iterator[tuple[int, int]]:
        """Rows and entries one to one. A row that could be either of two entries with other labels is neither."""
        checks = entries.select(pl.struct(f"{label}_value" for label in self._labels).hash()).to_series()
        pairs = Index(entries, self._profile.lasting_codes).pairs(identities)
        pairs = pairs.filter(pl.col("match") <= LOOSEST_SURE, pl.col("match") == pl.col("match").min().over("row"))
        pairs = pairs.with_columns(checks=checks[pairs["entry"]]).filter(pl.col("checks").n_unique().over("row") == 1)
        rows, taken = set(), set()
        for row, entry in pairs.sort("match", "row", "entry").select("row", "entry").rows():
            if row not in rows and entry not in taken:
                rows.add(row)
                taken.add(entry)
                yield row, entry

    def _new_keys(self, record: pl.DataFrame) -> list[str]:
        """The same for the same file on any machine. The letter keeps a spreadsheet from rounding a key."""
        fields = ["id", *(f"input:{name}" for name in sorted(self._profile.roles.fields))]
        keys, counts = [], Counter[int]()
        for mark in fingerprints(record, fields).tolist():
            while (key := f"r{mark}-{counts[mark]}" if counts[mark] else f"r{mark}") in self._keys:
                counts[mark] += 1
            counts[mark] += 1
            keys.append(key)
        return keys

    def _entries(self, rows: Mapping[str, Row], answers: Sequence[Answer]) -> pl.DataFrame:
        by_headers: dict[tuple[str, ...], list[str]] = {self._profile.roles.inputs: []}
        for key, row in rows.items():
            by_headers.setdefault(tuple(row.cells), []).append(key)
        parts = [part for headers, keys in by_headers.items() for part in self._identified(headers, keys, rows)]
        entries = pl.concat(parts).with_columns(unsure=False, carried=False).with_row_index("position")
        for label in self._labels:
            # "Does not apply" leaves the check before it in the memory, for the day when it applies again.
            checks = {
                answer.key: (answer.key, answer.labels[label], answer.time)
                for answer in answers
                if label in answer.labels and (answer.labels[label] is not None or answer.origin == "withdrawal")
            }
            schema = {"key": pl.String, f"{label}_value": pl.String, f"{label}_time": pl.Int64}
            found = pl.DataFrame(list(checks.values()), schema, orient="row")
            entries = entries.join(found, on="key", how="left", maintain_order="left")
        return entries

    def _identified(self, headers: Sequence[str], keys: list[str], rows: Mapping[str, Row]) -> Iterator[pl.DataFrame]:
        cells: list[Cells] = [rows[key].cells for key in keys]
        table = pl.DataFrame(cells, dict.fromkeys(headers, pl.String))
        renames = {name: header for name, header in self._renames.items() if find_column(headers, header)}
        try:
            inputs = self._profile.read(table, renames).inputs
        except InputError:  # Rows of some other kind of table: they match nothing here.
            return
        record = record_of(self._profile.ids(table, renames), inputs)
        dialogues = pl.Series([rows[key].dialogue for key in keys], dtype=pl.String)
        identities = identify(self._profile, record, table, dialogues if dialogues.count() else None)
        yield pl.concat([record, identities], how="horizontal").with_columns(key=pl.Series(keys, dtype=pl.String))
