"""Finding the table in a grid of cells as people lay it out: under a title, with gaps and unnamed columns."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import polars as pl

from tridic.errors import InputError
from tridic.messages import Message, notify
from tridic.tables.cells import nameless
from tridic.tables.columns import column_key

SAMPLE_ROWS = 60
_FULL_ROWS_ABOVE_HEADER = 8
# A number, a date, or the start of a line of export details.
_NO_COLUMN_NAME = re.compile(r"^[\d\s.,:/-]+$|^#|:\s*$")

Row = Sequence[str | None]


class Header(NamedTuple):
    row: int
    matches: int  # How many of the expected names it holds.


def is_blank(cell: str | None) -> bool:
    return not cell or cell.isspace()


def count_filled(row: Row) -> int:
    return sum(not is_blank(cell) for cell in row)


def find_header(rows: Sequence[Row], expect: Sequence[str]) -> Header | None:
    """The row with the most expected names, or else the first that is as full as a header. None if all are blank."""
    filled = {index: count for index, row in enumerate(rows) if (count := count_filled(row))}
    if not filled:
        return None
    # Judge by the usual rows lower down, so that neither the title nor one ragged row sets the width.
    usual = Counter(len(rows[index]) for index in list(filled)[len(filled) // 2 :]).most_common(1)[0][0]
    counts = sorted(count for index, count in filled.items() if len(rows[index]) == usual)
    width = counts[-2:][0]
    full = [index for index, count in filled.items() if _could_be_header(rows[index], count, width)]
    last = full[_FULL_ROWS_ABOVE_HEADER] if len(full) > _FULL_ROWS_ABOVE_HEADER else len(rows)
    wanted = {column_key(name) for name in expect}
    headers = [
        Header(index, len(wanted & {column_key(cell) for cell in rows[index] if cell and len(cell) < 500}))
        for index in filled
        if index <= last
    ]
    return max(
        (header for header in headers if not _is_data_row(header, rows, width)),
        key=lambda header: (header.matches, header.row in full),
    )


def _is_data_row(header: Header, rows: Sequence[Row], width: int) -> bool:
    """Whether one cell just happens to say "Popis", in a table whose own header has no expected name."""
    if header.matches != 1 or width == 1:
        return False
    for row in reversed(rows[: header.row]):
        if not count_filled(row):
            return False
        if count_filled(row) >= width and not any(_NO_COLUMN_NAME.search(cell or "") for cell in row):
            return True
    return False


def _could_be_header(row: Row, filled: int, width: int) -> bool:
    first = (row[0] or "").strip()
    if filled >= width or (not first and filled == width - 1):  # pandas leaves its index column unnamed.
        return True
    return filled > width / 2 and not first.startswith("#") and not first.endswith(":")


def report_title(name: str | Message, rows_above: Sequence[Row]) -> None:
    if count := sum(count_filled(row) > 0 for row in rows_above):
        notify("title-skipped", "{name}: skipped {n:line|lines} above the header", name=name, n=count)


def unique_names(header: Row) -> list[str]:
    """The names as typed; an empty one becomes `column_3`, and a second `title` becomes `title_2`."""
    typed, names = set(header), dict[str, None]()
    repeats = Counter[str]()
    for position, cell in enumerate(header, 1):
        name = base = f"column_{position}" if is_blank(cell) else str(cell)
        while name in names or (name != cell and name in typed):
            repeats[base] += 1
            name = f"{base}_{repeats[base] + 1}"
        names[name] = None
    return list(names)


def name_columns(
    frames: Iterable[pl.DataFrame], header: Row, name: str | Message, expect: Sequence[str]
) -> Iterator[pl.DataFrame]:
    """Put `header` on the frames of cells below it, and leave out a spreadsheet's empty columns and rows."""
    wanted = {column_key(column) for column in expect}
    for cell, count in Counter(header).items():
        if cell and count > 1 and column_key(cell) in wanted:
            raise InputError(
                "column-repeated",
                "{name} has {n:column|columns} called '{column}'; rename all but one",
                name=name,
                n=count,
                column=cell,
            )
    names = unique_names(header)
    unused: list[str] | None = None
    empty_rows = 0
    for frame in frames:
        frame.columns = names
        if unused is None:
            unused = [names[at] for at, cell in enumerate(header) if is_blank(cell) and _is_empty(frame[:, at])]
        for column in unused:
            if not _is_empty(frame[column]):
                raise InputError(
                    "column-unnamed",
                    "{name}: far down, column {number} holds a value but it has no name; give it one in the header",
                    name=name,
                    number=names.index(column) + 1,
                )
        frame = pl.DataFrame([column for column in frame if column.name not in unused]) if unused else frame
        # Where the table is nothing but the wanted text, an empty row is an empty text. Elsewhere it is a gap.
        only_text = frame.width == 1 or set(map(column_key, frame.columns)) == wanted
        if not only_text and all(column.has_nulls() for column in frame):
            kept = frame.filter(pl.any_horizontal(pl.all().is_not_null()))
            empty_rows += frame.height - kept.height
            frame = kept
        yield frame
    if empty_rows:
        notify(
            "empty-rows-skipped", "{name}: skipped {n:row|rows} with no value in any column", name=name, n=empty_rows
        )


def _is_empty(column: pl.Series) -> bool:
    return not nameless(column).drop_nulls().str.contains(r"\S").any()
