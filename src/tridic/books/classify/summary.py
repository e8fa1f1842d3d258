"""What `books classify` says when it is done."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tridic.books.classify.profile import NAME_AS_TITLE, NO_TITLE, PLAINLY_SWAPPED, SWAPPED
from tridic.books.schema.labels import CHOICES, LEVELS
from tridic.files import PathLike
from tridic.messages import Message, notify, warn
from tridic.pipeline.answers import Pipeline
from tridic.tables import write_table

PREDICTED = tuple(f"{name}_predicted" for name in CHOICES)

_SHORT_LEVELS = dict(zip(LEVELS, ("1. st. ZŠ", "2. st. ZŠ", "Střední", "Jazyková", "Autoškola"), strict=True))
_FIRST_ROW = 2  # As a spreadsheet counts, under the header.
_LONGEST_GAP = 30  # Sound rows within one named range.
_RANGES_SHOWN = 5
_CHANGES_SHOWN = 20


class Summary:
    """The counts of a run. `known` and `categorised` are None where it had no `--known` or gave no category.

    `changes` lists what was changed in a feed, and is None for a table.
    """

    def __init__(self, pipeline: Pipeline, has_known: bool) -> None:
        self.rows = self.to_review = 0
        self.known = 0 if has_known else None
        self.categorised = 0 if "category" in pipeline.labels else None
        self.counts: Counter[tuple[str | None, ...]] = Counter()  # By textbook, subject and level.
        self.uncategorised: Counter[tuple[str | None, ...]] = Counter()  # Textbooks, by subject and level.
        self.changes: pl.DataFrame | None = None
        self.where = ""
        self._changes_file: Path | None = None
        self._sorts_textbooks = set(CHOICES) <= set(pipeline.labels)
        self._swapped: list[np.ndarray] = []
        self._any_checked = pipeline.any_checked
        self._untitled: list[np.ndarray] = []
        self._named: list[np.ndarray] = []

    def add(self, answers: pl.DataFrame) -> None:
        for rows, doubts in ((self._untitled, [NO_TITLE]), (self._named, [NAME_AS_TITLE, SWAPPED])):
            found = answers["doubt"].is_in([doubt.code for doubt in doubts]).arg_true()
            rows.append(found.to_numpy() + (self.rows + _FIRST_ROW))
        self._swapped.append(
            (answers["of_reading"] == PLAINLY_SWAPPED).arg_true().to_numpy() + (self.rows + _FIRST_ROW)
        )
        self.rows += answers.height
        self.to_review += answers["doubt"].count()
        if self._sorts_textbooks:
            self.counts.update(_count(answers, PREDICTED))
        if self.known is not None:
            self.known += answers.select(self._any_checked.sum()).item()
        if self.categorised is not None:
            self.categorised += answers["category_predicted"].count()
        if self.categorised is not None and self._sorts_textbooks:
            left = answers.filter(pl.col("category_predicted").is_null(), textbook_predicted="ano")
            self.uncategorised.update(_count(left, PREDICTED[1:]))

    def list_changes(self, changes: Sequence[tuple[Any, ...]], items: pl.DataFrame, feed: PathLike) -> None:
        """`items` has the id and title of each. A list too long to print goes to a table beside the feed."""
        from tridic.books.classify.feed_categories import Change

        table = pl.DataFrame(changes, {"item": pl.UInt32, **dict.fromkeys(Change._fields[1:], pl.String)}, orient="row")
        self.changes = items[table["item"]].hstack(table.drop("item"))
        path = Path(re.sub(r"(?i)\.xml(\.gz)?$", ".changes.csv", os.fspath(feed)))
        # An earlier run's list is replaced in any case, so that it is not taken for this one's.
        if len(changes) > _CHANGES_SHOWN or path.is_file():
            write_table(self.changes, path)
            self._changes_file = path

    def warn(self) -> None:
        if len(swapped := np.concatenate(self._swapped)):
            notify(
                "rows-swapped",
                "Title and author are swapped in {rows}; each was read as the other.",
                rows=_ranges(swapped),
            )
        if len(untitled := np.concatenate(self._untitled)):
            warn("rows-untitled", "No title in {rows}.", rows=_ranges(untitled))
        if len(named := np.concatenate(self._named)):
            warn(
                "rows-with-names",
                "The title looks like a person's name in {rows}; are title and author swapped there?",
                rows=_ranges(named),
            )
        if self.uncategorised:
            warn(
                "textbooks-uncategorised",
                "The map has no category for {n:textbook|textbooks}, such as: {kinds}.",
                n=self.uncategorised.total(),
                kinds="; ".join(", ".join(filter(None, kind)) or "?" for kind, _ in self.uncategorised.most_common(3)),
            )

    def __str__(self) -> str:
        textbooks, others = (sum(n for kind, n in self.counts.items() if kind[0] == value) for value in ("ano", "ne"))
        parts = [
            Message("count-textbooks", "{n:textbook|textbooks}", n=textbooks),
            Message("count-other-books", "{n:other book|other books}", n=others),
        ]
        if untitled := self.rows - textbooks - others:
            parts.append(Message("count-untitled", "{n:,} without a title", n=untitled))
        lines = [Message("sorted-rows", "{n:row|rows}{where}: {parts}.", n=self.rows, where=self.where, parts=parts)]
        if not self._sorts_textbooks:
            lines = [Message("sorted-books", "{n:row|rows}{where}.", n=self.rows, where=self.where)]
        if self.known is not None:
            new = self.rows - self.known
            lines.append(Message("sorted-known", "Checked before: {n:,}. Not checked: {new:,}.", n=self.known, new=new))
        if self.categorised is not None and self.changes is None:
            lines.append(Message("sorted-categorised", "Given a category: {n:,}.", n=self.categorised))
        share = self.to_review / max(self.rows, 1)
        lines.append(Message("sorted-marked", "Marked for review: {n:,} ({share:.0%}).", n=self.to_review, share=share))
        return "\n".join([*self._table(), *map(str, [*lines, *self._listed_changes()])])

    def _listed_changes(self) -> list[Message | str]:
        if self.changes is None:
            return []
        lines: list[Message | str] = [
            Message(
                "feed-changes",
                "Changes in the feed: {n:,}. Nothing doubtful was written into it.",
                n=self.changes.height,
            )
        ]
        for code, title, field, before, after in self.changes.head(_CHANGES_SHOWN).rows():
            item = " ".join(f"{code or ''} {title or ''}".split())[:60]
            lines.append(f"  {item}, {field}: {before or '-'} -> {after or '-'}")
        if self._changes_file:
            lines.append(Message("feed-changes-file", "All of them are listed in {path}.", path=self._changes_file))
        return lines

    def _table(self) -> list[str]:
        cells: Counter[tuple[str, str]] = Counter()
        total = str(Message("table-total", "all"))
        for (textbook, subject, level), count in self.counts.items():
            if textbook == "ano":
                for row in (subject or "?", total):
                    cells.update({(row, level or "?"): count, (row, total): count})
        if not cells:
            return []
        found = {level for _, level in cells} - {total}
        levels = [*(level for level in LEVELS if level in found), *sorted(found - set(LEVELS)), total]
        subjects = sorted({row for row, _ in cells}, key=lambda row: (row == total, -cells[row, total], row))
        rows = [["", *(_SHORT_LEVELS.get(level, level) for level in levels)]]
        rows += [
            [row, *(f"{cells[row, level]:,}" if cells[row, level] else "·" for level in levels)] for row in subjects
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return [*("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows), ""]


def _count(frame: pl.DataFrame, columns: tuple[str, ...]) -> dict[tuple[str | None, ...], int]:
    return {row[:-1]: row[-1] for row in frame.group_by(columns, maintain_order=True).len().rows()}


def _ranges(rows: np.ndarray) -> Message:
    """Such as "1,412 rows of the output: 17, 1720-3190". The fullest ranges are named."""
    starts = np.flatnonzero(np.diff(rows, prepend=-_LONGEST_GAP) > _LONGEST_GAP)
    ends = np.append(starts[1:], len(rows)) - 1
    shown = np.sort(np.argsort(starts - ends, kind="stable")[:_RANGES_SHOWN])
    named: list[str] = []
    for start, end in zip(starts[shown], ends[shown], strict=True):
        named += map(str, rows[start : end + 1]) if end - start < 2 else [f"{rows[start]}-{rows[end]}"]
    if len(rows) == 1:
        return Message("output-row", "row {number} of the output", number=named[0])
    named += ["…"] if len(starts) > len(shown) else []
    return Message("output-rows", "{n:row|rows} of the output: {ranges:all}", n=len(rows), ranges=named)
