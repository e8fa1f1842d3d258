"""What `books classify` says when it is done."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from tridic.books.classify.sorter import NAME_AS_TITLE, NO_TITLE, PREDICTED
from tridic.books.schema.labels import LEVELS

_SHORT_LEVELS = dict(zip(LEVELS, ("1. st. ZŠ", "2. st. ZŠ", "Střední", "Jazyková", "Autoškola"), strict=True))
_FIRST_ROW = 2  # As a spreadsheet counts, under the header.
_LONGEST_GAP = 30  # Sound rows within one named range.
_RANGES_SHOWN = 5


@dataclass
class Summary:
    rows: int = 0
    to_review: int = 0
    known: int | None = None
    categorised: int | None = None
    counts: Counter[tuple[str | None, ...]] = field(default_factory=Counter)  # By textbook, subject and level.
    uncategorised: Counter[tuple[str | None, ...]] = field(default_factory=Counter)  # Textbooks, by subject and level.
    where: str = ""
    _odd_rows: dict[str, list[np.ndarray]] = field(
        default_factory=lambda: {NO_TITLE: [], NAME_AS_TITLE: []}, repr=False
    )

    def add(self, added: pl.DataFrame) -> None:
        """Count a batch of the columns that `Sorter` gives."""
        for doubt, rows in self._odd_rows.items():
            rows.append(added["reason"].str.starts_with(doubt).arg_true().to_numpy() + (self.rows + _FIRST_ROW))
        self.rows += added.height
        self.to_review += int(added["review"].sum())
        self.counts.update(_count(added, PREDICTED))
        if "known" in added.columns:
            self.known = (self.known or 0) + int(added["known"].sum())
        if "category_predicted" in added.columns:
            self.categorised = (self.categorised or 0) + added["category_predicted"].count()
            left = added.filter(pl.col("category_predicted").is_null(), textbook_predicted="ano")
            self.uncategorised.update(_count(left, PREDICTED[1:]))

    def warnings(self) -> list[str]:
        untitled, names = (np.concatenate(rows) for rows in self._odd_rows.values())
        lines = []
        if len(untitled):
            lines.append(f"No title in {_ranges(untitled)}.")
        if len(names):
            lines.append(
                f"The title looks like a person's name in {_ranges(names)}; are title and author swapped there?"
            )
        if self.known == 0 and self.rows:
            lines.append("No row matches the --known file; is it a checked copy of this catalogue?")
        if self.uncategorised:
            kinds = [", ".join(filter(None, kind)) or "no subject" for kind, _ in self.uncategorised.most_common(3)]
            lines.append(
                f"The map has no category for {self.uncategorised.total():,} textbooks, such as: {'; '.join(kinds)}."
            )
        return lines

    def __str__(self) -> str:
        textbooks, others = (sum(n for kind, n in self.counts.items() if kind[0] == value) for value in ("ano", "ne"))
        parts = [f"{textbooks:,} textbooks", f"{others:,} other books"]
        if untitled := self.rows - textbooks - others:
            parts.append(f"{untitled:,} without a title")
        lines = [*self._table(), f"{self.rows:,} rows{self.where}: {', '.join(parts)}."]
        if self.known is not None:
            lines.append(f"Checked before: {self.known:,}. New or changed: {self.rows - self.known:,}.")
        if self.categorised is not None:
            lines.append(f"Given a category: {self.categorised:,}.")
        return "\n".join([*lines, f"Marked for review: {self.to_review:,} ({self.to_review / max(self.rows, 1):.0%})."])

    def _table(self) -> list[str]:
        cells: Counter[tuple[str, str]] = Counter()
        for (textbook, subject, level), count in self.counts.items():
            if textbook == "ano":
                for row in (subject or "?", "all"):
                    cells.update({(row, level or "?"): count, (row, "all"): count})
        if not cells:
            return []
        found = {level for _, level in cells} - {"all"}
        levels = [*(level for level in LEVELS if level in found), *sorted(found - set(LEVELS)), "all"]
        subjects = sorted({row for row, _ in cells}, key=lambda row: (row == "all", -cells[row, "all"], row))
        rows = [["", *(_SHORT_LEVELS.get(level, level) for level in levels)]]
        rows += [
            [row, *(f"{cells[row, level]:,}" if cells[row, level] else "·" for level in levels)] for row in subjects
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return [*("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows), ""]


def _count(frame: pl.DataFrame, columns: tuple[str, ...]) -> dict[tuple[str | None, ...], int]:
    return {row[:-1]: row[-1] for row in frame.group_by(columns, maintain_order=True).len().rows()}


def _ranges(rows: np.ndarray) -> str:
    """Such as "1,412 rows of the output: 17, 1720-3190". The fullest ranges are named."""
    starts = np.flatnonzero(np.diff(rows, prepend=-_LONGEST_GAP) > _LONGEST_GAP)
    ends = np.append(starts[1:], len(rows)) - 1
    shown = np.sort(np.argsort(starts - ends, kind="stable")[:_RANGES_SHOWN])
    named: list[str] = []
    for start, end in zip(starts[shown], ends[shown], strict=True):
        named += map(str, rows[start : end + 1]) if end - start < 2 else [f"{rows[start]}-{rows[end]}"]
    if len(rows) == 1:
        return f"row {named[0]} of the output"
    return f"{len(rows):,} rows of the output: {', '.join(named)}{' and others' if len(starts) > len(shown) else ''}"
