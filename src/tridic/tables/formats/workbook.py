"""Reading the tables of a workbook: xlsx, xlsb, xls or ods, or the markup that passes for one."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import polars as pl
from lxml import etree
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from tridic.errors import InputError
from tridic.messages import Message, notify, warn
from tridic.runner import start
from tridic.tables.columns import find_column, shown_names
from tridic.tables.formats.grid import Grid, MergedDown, make_grid, put_cell
from tridic.tables.formats.markup_sheets import OdsDetails, ods_details, read_markup
from tridic.tables.formats.xlsx.package import Package
from tridic.tables.formats.xlsx.rows import column_index
from tridic.tables.formats.xlsx.shown import compute_formulas, merged_if_plain, restore_zeros
from tridic.tables.formats.xlsx.worksheet import Area, Worksheet
from tridic.tables.header import (
    SAMPLE_ROWS,
    Header,
    count_filled,
    find_header,
    name_columns,
    report_title,
    unique_names,
)
from tridic.tables.limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES, MB, check_expansion, check_spread
from tridic.tables.origin import Origin, SheetTable

_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')
_CELL_WITH_VALUE = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>/]*>')
_DAMAGE = (CalamineError, zipfile.BadZipFile, zlib.error, etree.LxmlError, EOFError, OSError, KeyError, ValueError)


class Workbook:
    """The sheets of a file, each read when it is asked for."""

    def __init__(self, data: bytes, name: str | Message, is_markup: bool = False) -> None:
        self.name, self._data = name, data
        self._grids: dict[str, Grid] = {}
        self._members: list[str] = []
        with self._reporting_damage():
            if is_markup:
                self._grids = {grid.name: grid for grid in read_markup(data, name)}
                self.visible = {grid.name: grid.visible for grid in self._grids.values()}
                return
            if data.startswith(b"PK"):
                with zipfile.ZipFile(io.BytesIO(data)) as archive:
                    _check_size(archive, len(data), name)
                    self._members = [member.replace("\\", "/").lower() for member in archive.namelist()]
            sheets = (sheet for sheet in self._book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet)
            self.visible = {sheet.name: sheet.visible == SheetVisibleEnum.Visible for sheet in sheets}

    def __getstate__(self) -> dict[str, object]:
        """An upload is read in another process than the one that writes its download."""
        return {name: value for name, value in vars(self).items() if name not in ("_book", "_ods_details")}

    @cached_property
    def _book(self) -> CalamineWorkbook:
        return CalamineWorkbook.from_filelike(io.BytesIO(self._data))

    @property
    def package(self) -> Package | None:
        """A copy of an xlsx file to edit; None for any other format."""
        return Package(self._data) if "xl/workbook.xml" in self._members else None

    def grid(self, sheet_name: str) -> Grid:
        if sheet_name not in self._grids:
            with self._reporting_damage():
                self._grids[sheet_name] = self._load(sheet_name)
        return self._grids[sheet_name]

    def grids(self) -> list[Grid]:
        return list(map(self.grid, self.visible))

    def _load(self, sheet_name: str) -> Grid:
        visible, package = self.visible[sheet_name], self.package
        if package and package.sheet_part(sheet_name):
            skimmed = start(partial(merged_if_plain, package, sheet_name))
            stored = self._rows(self._sheet(sheet_name))
            if (areas := skimmed()) is not None:
                return make_grid(sheet_name, visible, stored, _merged_down(areas))
            rows = list(stored)
            del stored  # calamine's copy goes before the XML comes.
            sheet = Worksheet(package, sheet_name)
            restore_zeros(sheet, rows)
            uncomputed = compute_formulas(sheet, rows)
            return replace(make_grid(sheet_name, visible, rows, _merged_down(sheet.merged())), uncomputed=uncomputed)
        if "content.xml" in self._members:
            rows, (merged, values) = list(self._rows(self._sheet(sheet_name))), self._ods_details[sheet_name]
            for (row, column), value in values.items():
                put_cell(rows, row, column, value)
            return make_grid(sheet_name, visible, rows, merged)
        other = self._sheet(sheet_name, with_merges=True)
        merged = [MergedDown(column, top, bottom) for (top, column), (bottom, _) in other.merged_cell_ranges or ()]
        return make_grid(sheet_name, visible, self._rows(other), merged)

    def _sheet(self, sheet_name: str, with_merges: bool = False) -> CalamineSheet:
        return self._book.get_sheet_by_name(sheet_name, load_merged_cells=with_merges)

    def _rows(self, sheet: CalamineSheet) -> Iterator[list[Any]]:
        """From A1 on. calamine gives the empty rows above the values, but not the empty columns before them."""
        if sheet.start and sheet.end:
            check_spread(self.name, sheet.end[0] + 1, sheet.end[1] + 1)
            margin, rows = [None] * sheet.start[1], sheet.iter_rows(empty_as_none=True)
            return (margin + row for row in rows) if margin else rows
        return iter(())

    @cached_property
    def _ods_details(self) -> dict[str, OdsDetails]:
        with zipfile.ZipFile(io.BytesIO(self._data)) as archive:
            return ods_details(archive.read("content.xml"))

    @contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except BaseException as cause:
            # A number far past the calendar in a date's format overflows, or makes calamine panic.
            if not isinstance(cause, (*_DAMAGE, RuntimeError, OverflowError)) and "Panic" not in type(cause).__name__:
                raise
            raise InputError(
                "workbook-damaged",
                "{name} is no workbook, or is cut, damaged or locked with a password; save it again as xlsx or CSV",
                name=self.name,
            ) from cause


def _merged_down(areas: list[Area]) -> list[MergedDown]:
    return [MergedDown(area.left, area.top - 1, area.bottom - 1) for area in areas]


class _Sheet(NamedTuple):
    grid: Grid
    header: Header

    @property
    def names(self) -> list[str]:
        return unique_names(self.grid.text.row(self.header.row))

    def merit(self) -> tuple[int, bool]:
        """The sheet with the most expected columns is best, and one with a table is better than one with notes."""
        rows = self.grid.text.height - self.header.row - 1
        return self.header.matches, rows > 0 and count_filled(self.grid.text.row(self.header.row)) > 1


def read_workbook(
    book: Workbook, sheet_name: str | None, expect: Sequence[str], origin: Origin | None
) -> Iterator[pl.DataFrame]:
    """The table on the best sheet. With an `origin`, the tables on all sheets that have the needed columns, as one."""
    names = _candidates(book) if sheet_name is None else [_named(book, sheet_name)]
    sheets = [_Sheet(grid, header) for grid in map(book.grid, names) if (header := _find_header(grid, expect))]
    if not sheets and sheet_name is not None:
        raise InputError("sheet-empty", "{name}: the sheet '{sheet}' is empty", name=book.name, sheet=sheet_name)
    if not sheets:
        raise InputError("workbook-empty", "{name} is empty", name=book.name)
    chosen = [max(sheets, key=_Sheet.merit)]
    if origin and origin.whole:
        chosen = [sheet for sheet in sheets if _is_needed(sheet, chosen[0], origin)] or chosen
    # Only sheets that could have been meant are worth a notice, which notes and charts are not.
    rivals = [sheet.grid.name for sheet in sheets if any(sheet.merit())]
    _report_sheets(book.name, [sheet.grid.name for sheet in chosen], rivals)
    tables = [_table(sheet, book.name, expect) for sheet in chosen]
    yield tables[0].cells if origin is None else origin.add_workbook(book, tables)


def _candidates(book: Workbook) -> list[str]:
    """The visible sheets, without tridic's own, which a curious user may have uncovered."""
    visible = [name for name, is_visible in book.visible.items() if is_visible]
    return [name for name in visible if not name.startswith("_")] or visible


def _named(book: Workbook, wanted: str) -> str:
    numbered = {str(number): name for number, name in enumerate(book.visible, 1)}
    if found := find_column(book.visible, wanted) or numbered.get(wanted):
        return found
    raise InputError(
        "sheet-missing",
        "{name} has no sheet '{sheet}'; its sheets are: {sheets:all}",
        name=book.name,
        sheet=wanted,
        sheets=shown_names(book.visible),
    )


def _find_header(grid: Grid, expect: Sequence[str]) -> Header | None:
    """Of a header in two rows, whose plain names are merged down over both, the lower row names the columns."""
    header = find_header(grid.text.head(SAMPLE_ROWS).rows(), expect)
    if header is None:
        return None
    ends = (cell.last_row - grid.top for cell in grid.merged if cell.first_row - grid.top <= header.row)
    return header._replace(row=min(max([header.row, *ends]), grid.text.height - 1))


def _is_needed(sheet: _Sheet, best: _Sheet, origin: Origin) -> bool:
    if origin.fields:
        return bool(origin.fields(sheet.names))
    return sheet.header.matches == best.header.matches > 0


def _report_sheets(name: str | Message, chosen: list[str], all_names: list[str]) -> None:
    if len(chosen) > 1:
        notify("sheets-read", "{name}: reading the sheets {sheets}; --sheet picks one", name=name, sheets=chosen)
    elif others := [other for other in all_names if other not in chosen]:
        notify(
            "sheet-read",
            "{name}: reading the sheet '{sheet}'; --sheet picks another ({others:all})",
            name=name,
            sheet=chosen[0],
            others=shown_names(others),
        )


def _table(sheet: _Sheet, name: str | Message, expect: Sequence[str]) -> SheetTable:
    grid, row = sheet.grid, sheet.header.row
    report_title(name, grid.text.head(row).rows())
    if grid.uncomputed:
        warn(
            "formulas-not-computed",
            "{name}: the sheet '{sheet}' has formulas with no stored value, which count as empty ({cells}); "
            "to have them computed, open the file in a spreadsheet and save it",
            name=name,
            sheet=grid.name,
            cells=grid.uncomputed,
        )
    body, kinds = grid.text.slice(row + 1), grid.kinds.slice(row + 1)
    (cells,) = name_columns([body.clone()], grid.text.row(row), name, expect)
    positions = {column: position for position, column in enumerate(sheet.names) if column in cells.columns}
    rows = pl.int_range(body.height, eager=True)
    if cells.height < body.height:
        rows = (
            body[:, list(positions.values())].select(pl.any_horizontal(pl.all().is_not_null())).to_series().arg_true()
        )
    return SheetTable(
        name=grid.name,
        cells=cells,
        kinds=pl.DataFrame([kinds[:, position].gather(rows).alias(column) for column, position in positions.items()]),
        places={column: grid.left + position for column, position in positions.items()},
        last_column=grid.left + grid.text.width - 1,
        header_row=grid.top + row + 1,
        rows=rows.cast(pl.Int64) + grid.top + row + 2,
    )


def _check_size(archive: zipfile.ZipFile, packed: int, name: str | Message) -> None:
    unpacked = sum(member.file_size for member in archive.infolist())
    check_expansion(name, packed, unpacked)
    if unpacked > MAX_WORKBOOK_BYTES:
        raise InputError(
            "workbook-too-large",
            "{name} unpacks to over {most:,} MB, the limit; save it as CSV",
            name=name,
            most=MAX_WORKBOOK_BYTES // MB,
        )
    for member in archive.namelist():
        if re.fullmatch(r"xl/worksheets/[^/]+\.xml", member):
            check_spread(name, *_extent(archive, member))


def _extent(archive: zipfile.ZipFile, member: str) -> tuple[int, int]:
    """How many rows and columns a sheet has up to its furthest value, or a harmless bound on them."""
    with archive.open(member) as xml:
        block = xml.read(4096)
        stated = _DIMENSION.search(block)
        if stated and int(stated[2]) * (column_index(stated[1]) + 1) <= MAX_SHEET_CELLS:
            return int(stated[2]), column_index(stated[1]) + 1
        # The stated size also counts cells that are only formatted, often whole rows and columns of them.
        rows = columns = 0
        while block:
            if cells := _CELL_WITH_VALUE.findall(block):
                rows = max(rows, int(cells[-1][1]))
                columns = max(columns, *(column_index(letters) + 1 for letters in {letters for letters, _ in cells}))
            following = xml.read(4 * MB)
            block = following and block[-200:] + following
    return rows, columns
