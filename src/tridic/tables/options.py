"""What a caller can say about reading and writing a table."""

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import polars as pl

from tridic.errors import UsageError
from tridic.files import PathLike

# The last member is a pandas frame, which cannot be named without importing pandas.
Source: TypeAlias = PathLike | pl.DataFrame | Sequence[Mapping[str, Any]] | Any

CHOICES_SHEET = "_choices"  # The hidden sheet of a written workbook that holds the values of its drop-downs.


@dataclass(frozen=True)
class ReadOptions:
    """Each is detected when left out."""

    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.separator in ("tab", "\\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and (len(self.separator.encode()) != 1 or self.separator in '"\r\n'):
            raise UsageError(f"--separator {self.separator!r}: give one character, such as ';', or 'tab'")
        if self.encoding is not None:
            try:
                "".encode(codecs.lookup(self.encoding).name)
            except LookupError:
                raise UsageError(f"--encoding {self.encoding}: unknown; try utf-8 or windows-1250") from None


@dataclass(frozen=True)
class SheetStyle:
    """The look of a workbook; other formats ignore it."""

    name: str = "Data"
    choices: Mapping[str, Sequence[str]] = field(default_factory=dict)  # column: values of its drop-down
    highlight: Sequence[str] = ()  # boolean columns whose true rows are tinted
    widths: Mapping[str, float] = field(default_factory=dict)
    wrap: Sequence[str] = ()
    notes: Mapping[str, Sequence[str]] = field(default_factory=dict)  # name of a further sheet: its lines
