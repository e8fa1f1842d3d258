"""Reading the table of an xlsx, xls or ods workbook."""

import io
import logging
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import fastexcel
import polars as pl

from tridic.errors import InputError
from tridic.tables.columns import find_column, list_names
from tridic.tables.header import SAMPLE_ROWS, Header, count_filled, find_header, name_columns, report_title
from tridic.tables.limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES, MB, check_expansion
from tridic.tables.options import CHOICES_SHEET

log = logging.getLogger(__name__)

_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')
_CELL_WITH_VALUE = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>/]*>')


class _Sheet(NamedTuple):
    name: str
    cells: pl.DataFrame
    header: Header

    def merit(self) -> tuple[int, bool]:
        rows = self.cells.height - self.header.row - 1
        return self.header.matches, rows > 0 and count_filled(self.cells.row(self.header.row)) > 1


def read_workbook(data: bytes, name: str, sheet_name: str | None, expect: Sequence[str]) -> Iterator[pl.DataFrame]:
    try:
        if data.startswith(b"PK"):
            _check_size(data, name)
        book = fastexcel.read_excel(data)
        sheet = _choose_sheet(book, name, sheet_name, expect)
        cells = _with_plain_dates(book, sheet)
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise InputError(
            f"{name} is no workbook, or is cut, damaged or locked with a password; save it again as xlsx or CSV"
        ) from None
    row = sheet.header.row
    report_title(name, cells.head(row).rows())
    return name_columns([cells.slice(row + 1)], cells.row(row), name, expect)


def _choose_sheet(book: fastexcel.ExcelReader, name: str, wanted: str | None, expect: Sequence[str]) -> _Sheet:
    """The first visible sheet with the most expected columns; one with a table comes before one with notes."""
    names = book.sheet_names
    if wanted is not None:
        numbered = {str(number): sheet for number, sheet in enumerate(names, 1)}
        found = find_column(names, wanted) or numbered.get(wanted)
        if found is None:
            raise InputError(f"{name} has no sheet '{wanted}'; its sheets are: {list_names(names)}")
        names = [found]
    best, others = None, list(names)
    for sheet_name in names:
        loaded = book.load_sheet(sheet_name, header_row=None, dtypes="string")
        header = None
        if loaded.height and (wanted is not None or loaded.visible == "visible"):
            cells = loaded.to_polars().select(pl.all().replace("", None))
            header = find_header(cells.head(SAMPLE_ROWS).rows(), expect)
        if header is None:
            others.remove(sheet_name)
            continue
        sheet = _Sheet(sheet_name, cells, header)
        best = max(best or sheet, sheet, key=_Sheet.merit)
        if best.merit() >= (len(expect), True):
            break
    if best is None:
        raise InputError(f"{name} is empty" if wanted is None else f"{name}: the sheet '{names[0]}' is empty")
    if others := [other for other in others if other not in (best.name, CHOICES_SHEET)]:
        log.info("%s: reading the sheet '%s'; --sheet picks another (%s)", name, best.name, list_names(others))
    return best


def _with_plain_dates(book: fastexcel.ExcelReader, sheet: _Sheet) -> pl.DataFrame:
    """fastexcel pads a date with midnight and a time with a date in 1899. Undo that, but not in cells of text."""
    padding = r"^1899-12-31 (\d\d:\d\d:\d\d(?:\.\d+)?)$|^(\d{4}-\d\d-\d\d) 00:00:00$"
    padded = [at for at, column in enumerate(sheet.cells) if column.str.contains(padding).any()]
    if not padded:
        return sheet.cells
    dates = book.load_sheet(sheet.name, header_row=None, dtypes="datetime").to_polars()
    return sheet.cells.with_columns(
        sheet.cells[:, at].str.replace(padding, "$1$2").zip_with(dates[:, at].is_not_null(), sheet.cells[:, at])
        for at in padded
    )


def _check_size(data: bytes, name: str) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        check_expansion(name, len(data), unpacked)
        if unpacked > MAX_WORKBOOK_BYTES:
            raise InputError(f"{name} unpacks to over {MAX_WORKBOOK_BYTES // MB:,} MB, the limit; save it as CSV")
        for member in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", member) and _is_too_spread_out(archive, member):
                raise InputError(
                    f"{name} has a sheet whose values span over {MAX_SHEET_CELLS:,} cells, the limit; "
                    "delete stray cells far from the table, or save it as CSV"
                )


def _is_too_spread_out(archive: zipfile.ZipFile, member: str) -> bool:
    with archive.open(member) as xml:
        block = xml.read(4096)
        stated = _DIMENSION.search(block)
        if stated and _area([stated.groups()]) <= MAX_SHEET_CELLS:
            return False
        # The stated size also counts cells that are only formatted, often whole rows and columns of them.
        corners = []
        while block:
            if cells := _CELL_WITH_VALUE.findall(block):
                corners += [cells[-1], (max({column for column, _ in cells}, key=_column_number), b"1")]
            following = xml.read(4 * MB)
            block = following and block[-200:] + following
    return bool(corners) and _area(corners) > MAX_SHEET_CELLS


def _area(cells: Sequence[Sequence[bytes]]) -> int:
    return max(_column_number(column) for column, _ in cells) * max(int(row) for _, row in cells)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))
