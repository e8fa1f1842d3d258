"""Writing a workbook in which text stays text.

xlsxwriter lays out everything but the rows below the header. Those are rendered by polars, a column at a time,
which is many times faster than a call for each cell.
"""

import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

import polars as pl
from xlsxwriter.utility import xl_col_to_name

from tridic.errors import InputError
from tridic.tables.cells import as_text, nameless
from tridic.tables.formats.workbook_layout import column_widths, lay_out, row_heights
from tridic.tables.options import SheetStyle

MAX_ROWS = 1_048_575  # Below the header.
MAX_COLUMNS = 16_384
MAX_CELL_LENGTH = 32_767
_DATA_SHEET = "xl/worksheets/sheet1.xml"
_MEND = "write .csv or .parquet instead"
_FORBIDDEN_IN_XML = [*range(9), 11, 12, *range(14, 32), 0xFFFE, 0xFFFF]
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"} | {
    chr(code): f"_x{code:04X}_" for code in _FORBIDDEN_IN_XML
}


@contextmanager
def workbook_sink(file: BinaryIO, name: str, style: SheetStyle) -> Iterator[Callable[[pl.DataFrame], None]]:
    frames: list[pl.DataFrame] = []

    def add(frame: pl.DataFrame) -> None:
        rows_above = sum(earlier.height for earlier in frames)
        if rows_above + frame.height > MAX_ROWS or frame.width > MAX_COLUMNS:
            raise InputError(f"{name}: a sheet holds at most {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns; {_MEND}")
        frame = pl.DataFrame([_storable(nameless(column)).alias(column.name) for column in frame])
        for column in frame:
            if (row := _first_too_long(nameless(column))) is not None:
                raise InputError(
                    f"{name}: '{column.name}' in row {rows_above + row + 1} is longer than "
                    f"the {MAX_CELL_LENGTH:,} characters that a workbook's cell holds; {_MEND}"
                )
        frames.append(frame)

    yield add
    _write(file, frames or [pl.DataFrame()], style)


def _storable(column: pl.Series) -> pl.Series:
    """Booleans and numbers stay so, except whole numbers past Excel's 15 digits."""
    exact_integers = column.dtype.is_integer() and not (column.cast(pl.Float64).abs() >= 1e15).any()
    return column if column.dtype == pl.Boolean or column.dtype.is_float() or exact_integers else as_text(column)


def _first_too_long(column: pl.Series) -> int | None:
    if column.dtype != pl.String or not (column.str.len_bytes() > MAX_CELL_LENGTH).any():
        return None
    # Excel counts in UTF-16, where an emoji is two.
    too_long = column.str.len_chars() + column.str.count_matches(r"[\x{10000}-\x{10FFFF}]") > MAX_CELL_LENGTH
    return too_long.arg_true()[0] if too_long.any() else None


def _write(file: BinaryIO, frames: list[pl.DataFrame], style: SheetStyle) -> None:
    rows = sum(frame.height for frame in frames)
    sample = next((frame for frame in frames if frame.height), frames[0])
    widths = column_widths(sample, style)
    layout = lay_out(sample, rows, widths, style)
    with zipfile.ZipFile(layout) as parts, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        for part in parts.namelist():
            if part != _DATA_SHEET or not rows:
                book.writestr(part, parts.read(part))
                continue
            before, blank_row, after = re.split(f'(<row r="{rows + 1}".*?</row>)', parts.read(part).decode())
            formats = re.findall(r' s="(\d+)"', blank_row)
            # Some programs reject Zip64, so it is used only where the sheet may need it.
            size = sum(frame.estimated_size() + 90 * frame.height * frame.width for frame in frames)
            with book.open(part, "w", force_zip64=size > 1 << 30) as sheet:
                sheet.write(before.encode())
                first_row = 2
                for frame in frames:
                    heights = row_heights(frame, widths, style) if style.wrap else None
                    sheet.write(_rows_xml(frame, first_row, formats, heights))
                    first_row += frame.height
                sheet.write(after.encode())


def _rows_xml(frame: pl.DataFrame, first_row: int, formats: list[str], heights: pl.Expr | None) -> bytes:
    number = pl.int_range(first_row, first_row + frame.height, eager=True).cast(pl.String)
    cells = []
    for at, (column, format_id) in enumerate(zip(map(nameless, frame), formats, strict=True)):
        if column.dtype == pl.String:
            # Excel reads _x0041_ as a character code, unless its underscore is written as one.
            column = column.str.replace_all(r"_(x[0-9A-Fa-f]{4})", "_x005F_$1").str.replace_many(_ESCAPES)
            opening, closing = ' t="inlineStr"><is><t xml:space="preserve">', "</t></is></c>"
        elif column.dtype == pl.Boolean:
            column, opening, closing = column.cast(pl.UInt8), ' t="b"><v>', "</v></c>"
        else:
            column, opening, closing = column.set(~column.is_finite().fill_null(True), None), "><v>", "</v></c>"
        start, middle = pl.lit(f'<c r="{xl_col_to_name(at)}'), pl.lit(f'" s="{format_id}"{opening}')
        cells.append(pl.concat_str(start, number, middle, column.cast(pl.String), pl.lit(closing)))
    height = [] if heights is None else [pl.lit('" customHeight="1" ht="'), heights]
    row = pl.concat_str(pl.lit('<row r="'), number, *height, pl.lit('">'), *cells, pl.lit("</row>"), ignore_nulls=True)
    return pl.select(row.str.join("").cast(pl.Binary)).item() if frame.height else b""
