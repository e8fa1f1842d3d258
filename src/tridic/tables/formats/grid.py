"""The cells of one sheet, whatever the format of its workbook."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import Any, NamedTuple

import polars as pl

from tridic.tables.cells import VALUE_KIND, python_kinds, text_series, typed_text, value_text

_BATCH_ROWS = 10_000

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


def make_grid(name: str, visible: bool, rows: Iterable[list[Any]], merged: Iterable[MergedDown]) -> Grid:
    """The rows are taken in batches, since as Python values they need several times the memory."""
    merged = [cell for cell in merged if cell.first_row < cell.last_row]
    filled = _filled_down(rows, merged) if merged else iter(rows)
    batches = [_text_and_kinds(batch) for batch in iter(lambda: list(islice(filled, _BATCH_ROWS)), [])]
    if not any(column.count() for text, _ in batches for column in text):
        return Grid(name, visible, pl.DataFrame(), pl.DataFrame(), 0, 0, [])
    text, kinds = (pl.concat(frames, how="diagonal") for frames in zip(*batches, strict=True))
    top = min(column.is_not_null().arg_true()[0] for column in text if column.count())
    left = next(at for at, column in enumerate(text) if column.count())
    return Grid(name, visible, text[top:, left:], kinds[top:, left:], top, left, merged)


def _filled_down(rows: Iterable[list[Any]], merged: list[MergedDown]) -> Iterator[list[Any]]:
    """A cell that is merged down gives its value to each of its rows."""
    starting = defaultdict(list)
    for cell in merged:
        starting[cell.first_row].append(cell)
    values: dict[MergedDown, Any] = {}
    for number, row in enumerate(rows):
        values = {cell: value for cell, value in values.items() if cell.last_row >= number}
        for cell, value in values.items():
            put_cell([row], 0, cell.column, value)
        values |= {cell: row[cell.column] for cell in starting.get(number, ()) if cell.column < len(row)}
        yield row


def _text_and_kinds(rows: Rows) -> tuple[pl.DataFrame, pl.DataFrame]:
    texts, kinds = {}, {}
    for at, values in enumerate(list(zip_longest(*rows)) or [(None,) * len(rows)]):
        try:
            text, kind = text_series("", list(values)), pl.Series(dtype=VALUE_KIND).clear(len(values))
        except TypeError:
            text, kind = text_series("", list(map(cell_text, values))), python_kinds(values)
        texts[str(at)], kinds[str(at)] = text.replace("", None), kind
    return pl.DataFrame(texts), pl.DataFrame(kinds)


def cell_text(value: Any) -> str | None:
    """A spreadsheet shows 15 digits, so 0.1 + 0.2 is 0.3 there."""
    if type(value) is float:
        return f"{value:.0f}" if 1e15 <= abs(value) < 1e21 else f"{value:.15g}"
    return value_text(value)


def put_cell(rows: Rows, row: int, column: int, value: Any) -> None:
    rows.extend([] for _ in range(row + 1 - len(rows)))
    rows[row].extend([None] * (column + 1 - len(rows[row])))
    rows[row][column] = value
