"""What a caller can say about reading and writing a table."""

import codecs
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import polars as pl

from tridic.errors import UsageError
from tridic.files import PathLike
from tridic.messages import Message
from tridic.tables.columns import THE_TABLE

# The last member is a pandas frame, which cannot be named without importing pandas.
Source: TypeAlias = PathLike | pl.DataFrame | Sequence[Mapping[str, Any]] | Any

CHOICES_SHEET = "_choices"  # The hidden sheet of a written workbook that holds the values of its drop-downs.


def source_name(source: Source) -> str | Message:
    """How a message refers to a table."""
    if not isinstance(source, str | os.PathLike):
        return THE_TABLE
    return Message("source-stdin", "standard input") if os.fspath(source) == "-" else str(source)


@dataclass(frozen=True)
class ReadOptions:
    """How to read a file. What is left out is detected.

    Args:
        encoding: The encoding of a text file, under any name that Python knows.
        separator: The one character between the cells of a CSV file, or "tab".
        sheet: The name of a workbook's sheet, or its number from 1. It may be a hidden one.
    """

    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.separator in ("tab", "\\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and (len(self.separator.encode()) != 1 or self.separator in '"\r\n'):
            raise UsageError(
                "separator-wrong",
                "--separator {given!r}: give one character, such as ';', or 'tab'",
                given=self.separator,
            )
        if self.encoding is not None:
            try:
                "".encode(codecs.lookup(self.encoding).name)
            except LookupError:
                raise UsageError(
                    "encoding-unknown", "--encoding {given}: unknown; try utf-8 or windows-1250", given=self.encoding
                ) from None


@dataclass(frozen=True)
class SheetStyle:
    """The look of a workbook; other formats ignore it. In a workbook that is kept, the user's columns keep theirs.

    Args:
        name: The name of the sheet.
        choices: For each column with a drop-down, its values.
        highlight: Boolean columns whose true rows are tinted.
        widths: Widths in characters, for columns that should not take theirs from their values.
        wrap: Columns whose text wraps.
        notes: Further sheets by their names, each as lines of text.
        hidden: Columns that are hidden. They stay inside the filter, so sorting moves them too.
        cut_long_cells: Cut a text that a cell cannot hold, with a warning, instead of refusing the table.
    """

    name: str = "Data"
    choices: Mapping[str, Sequence[str]] = field(default_factory=dict)
    highlight: Sequence[str] = ()
    widths: Mapping[str, float] = field(default_factory=dict)
    wrap: Sequence[str] = ()
    notes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    hidden: Sequence[str] = ()
    cut_long_cells: bool = False


@dataclass(frozen=True)
class CsvDialect:
    """How a CSV file is written. Its encoding is always UTF-8.

    Args:
        separator: The character between cells. With a semicolon, numbers get decimal commas.
        for_excel: Start with a byte-order mark, without which Excel garbles accents, and end lines as Windows does.
        guard_formulas: Put an apostrophe before a text that a spreadsheet would take for a formula.
    """

    separator: str = ","
    for_excel: bool = False
    guard_formulas: bool = False


DIALECTS = {
    "plain": CsvDialect(),
    "excel": CsvDialect(",", for_excel=True, guard_formulas=True),
    "excel-cs": CsvDialect(";", for_excel=True, guard_formulas=True),
}
chosen_dialect: ContextVar[CsvDialect | None] = ContextVar("chosen_dialect", default=None)


@contextmanager
def csv_dialect(name: str) -> Iterator[None]:
    """Write every CSV table of the block in one dialect, whatever its input was. This is `--dialect`.

    Args:
        name: "plain", "excel" or "excel-cs".
    """
    if name not in DIALECTS:
        raise UsageError("dialect-unknown", "--dialect {given}: give one of {known}", given=name, known=list(DIALECTS))
    token = chosen_dialect.set(DIALECTS[name])
    try:
        yield
    finally:
        chosen_dialect.reset(token)
