"""The cells of one sheet, whatever the format of its workbook."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, NamedTuple

import polars as pl

from tridic.tables.cells import VALUE_KIND, python_kinds, text_series, typed_text, value_text

Rows = list[list[Any]]  # Python values from A1 on, with None for an empty cell. Rows may differ in length.


class MergedDown(NamedTuple):
    """A cell that spans several rows, which count from 0. The last one belongs to it."""

    column: int
    first_row: int
    last_row: int


@dataclass(frozen=True)
class Grid:
    """A sheet from its first row and its first column with a value."""

    name: str
    visible: bool
    text: pl.DataFrame
    kinds: pl.DataFrame
    top: int  # How many rows are left out above, and columns on the left.
    left: int
    merged: list[MergedDown]
    uncomputed: Sequence[str] = ()  # The cells whose formulas have no value.

    def typed(self, column: int) -> pl.Series:
        return typed_text(self.text[:, column], self.kinds[:, column])


def make_grid(name: str, visible: bool, rows: Rows, merged: Iterable[MergedDown]) -> Grid:
    """A cell that is merged down gives its value to each of its rows."""
    merged = [cell for cell in merged if cell.first_row < min(cell.last_row, len(rows))]
    for column, first_row, last_row in merged:
        if column < len(rows[first_row]) and (value := rows[first_row][column]) is not None:
            for row in range(first_row + 1, min(last_row + 1, len(rows))):
                put_cell(rows, row, column, value)
    top = next((at for at, row in enumerate(rows) if any(cell not in (None, "") for cell in row)), len(rows))
    texts: list[pl.Series] = []
    kinds: list[pl.Series] = []
    left = 0
    for values in map(list, zip_longest(*rows[top:])):
        if set(map(type, values)) <= {str, type(None)}:
            text, kind = text_series("", values), pl.Series(dtype=VALUE_KIND).clear(len(values))
        else:
            text, kind = text_series("", list(map(cell_text, values))), python_kinds(values)
        text = text.replace("", None)
        if texts or text.count():
            texts.append(text.alias(str(len(texts))))
            kinds.append(kind.alias(str(len(kinds))))
        else:
            left += 1
    return Grid(name, visible, pl.DataFrame(texts), pl.DataFrame(kinds), top, left, merged)


def cell_text(value: Any) -> str | None:
    """A spreadsheet shows 15 digits, so 0.1 + 0.2 is 0.3 there."""
    if type(value) is float:
        return f"{value:.0f}" if 1e15 <= abs(value) < 1e21 else f"{value:.15g}"
    return value_text(value)


def put_cell(rows: Rows, row: int, column: int, value: Any) -> None:
    rows.extend([] for _ in range(row + 1 - len(rows)))
    rows[row].extend([None] * (column + 1 - len(rows[row])))
    rows[row][column] = value
