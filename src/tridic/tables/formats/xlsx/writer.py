"""Writing a workbook: a new one, or the user's own with columns added. Text stays text in both."""

import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count
from typing import BinaryIO

import polars as pl
import xlsxwriter

from tridic.errors import InputError
from tridic.messages import warn
from tridic.tables.cells import as_text, nameless, typed_text, value_kinds
from tridic.tables.columns import find_column
from tridic.tables.formats.grid import Grid
from tridic.tables.formats.workbook import Workbook
from tridic.tables.formats.xlsx.package import Package
from tridic.tables.formats.xlsx.rows import EPOCH_1900, EPOCH_1904, column_letters, render_cells
from tridic.tables.formats.xlsx.worksheet import Area, Worksheet
from tridic.tables.limits import MAX_COLUMNS
from tridic.tables.options import CHOICES_SHEET, SheetStyle
from tridic.tables.origin import Origin, SheetTable

MAX_ROWS = 1_048_575  # Below the header.
MAX_CELL_LENGTH = 32_767
_MAX_NAME_LENGTH = 31
_MAX_WRAPPED_LINES = 6
_BATCH_ROWS = 10_000
_NUMBER_FORMATS = {
    None: "@",  # It keeps what is typed later as text too.
    "number": "General",
    "boolean": "General",
    "date": "yyyy-mm-dd",
    "datetime": "yyyy-mm-dd hh:mm:ss",
    "time": "hh:mm:ss",
    "duration": "[h]:mm:ss",
}


@dataclass(frozen=True)
class _Column:
    """Values on their way into a column of a sheet."""

    place: int
    values: pl.Series
    formats: Mapping[str | None, int]  # By kind of value. Where it has none, a cell keeps its format.
    only: pl.Series | None = None  # Which cells to write, the emptied ones included. Default: those with a value.


class WorkbookWriter:
    """The rows of a new workbook go to disk as they come. Those for the user's own are gathered until the end."""

    def __init__(self, name: str, style: SheetStyle, origin: Origin | None) -> None:
        self._name, self._style, self._origin = name, style, origin or Origin()
        self._frames: list[pl.DataFrame] = []
        self._rows = 0
        self._extra_sheets: dict[str, tuple[pl.DataFrame, bool]] = {}
        self._choices: list[list[str]] = []  # The columns of the hidden sheet behind the drop-downs.

    def add_rows(self, frame: pl.DataFrame) -> None:
        self._frames.append(self._fitted(frame, self._rows))
        self._rows += frame.height
        if not self._origin.sheets and sum(waiting.height for waiting in self._frames) >= _BATCH_ROWS:
            self._new_table.add(self._take_rows())

    def add_sheet(self, name: str, frame: pl.DataFrame, hidden: bool) -> None:
        if frame.height > MAX_ROWS:
            raise _too_large(self._name)
        self._extra_sheets[name] = self._fitted(frame, 0), hidden

    def save(self, file: BinaryIO) -> None:
        origin, style = self._origin, self._style
        if origin.workbook and self._rows == sum(sheet.cells.height for sheet in origin.sheets):
            package = self._extended(origin.workbook, self._take_rows())
        elif self._rows > MAX_ROWS:
            raise _too_large(self._name)
        else:
            self._new_table.add(origin.with_types(self._take_rows()))
            self._finish(self._new_table)
            package = self._new_table.sheet.package
        for title, lines in style.notes.items():
            name = self._name_for_notes(title, lines)
            package.clear_sheet(name, hidden=False)
            notes = Worksheet(package, name)
            notes.set_column(0, width=110, customWidth=1)
            _write_lists(notes, [lines], package.cell_format(wrap=True))
        for name, (frame, hidden) in self._extra_sheets.items():
            package.clear_sheet(name, hidden)
            extra = _NewTable(Worksheet(package, name), SheetStyle())
            extra.add(frame)
            self._finish(extra)
        if self._choices:
            package.clear_sheet(CHOICES_SHEET, hidden=True)
            _write_lists(Worksheet(package, CHOICES_SHEET), self._choices, package.cell_format("@"))
        with_macros = self._name.lower().endswith(".xlsm")
        package.set_type(with_macros)
        if not with_macros and package.remove_related("vbaProject"):
            warn("macros-dropped", "{name} has none of the input's macros; to keep them, write .xlsm", name=self._name)
        package.save(file)

    @cached_property
    def _new_table(self) -> "_NewTable":
        return _NewTable(Worksheet(_blank_workbook([self._style.name]), self._style.name), self._style)

    def _take_rows(self) -> pl.DataFrame:
        frames, self._frames = self._frames, []
        return _joined(frames)

    def _name_for_notes(self, title: str, lines: Sequence[str]) -> str:
        """The notes of an earlier run, known by their first line, are replaced. A user's sheet of that name is not."""
        book = self._origin.workbook
        for name in chain([title], (f"{title} ({number})" for number in count(2))):
            taken = book and find_column(book.visible, name)
            if not book or not taken or book.grid(taken).text.head(1).rows() == [tuple(lines[:1])]:
                break
        return name

    def _fitted(self, frame: pl.DataFrame, rows_above: int) -> pl.DataFrame:
        # A workbook that is kept has shown that its sheets hold the rows.
        if (rows_above + frame.height > MAX_ROWS and not self._origin.workbook) or frame.width > MAX_COLUMNS:
            raise _too_large(self._name)
        return pl.DataFrame([self._fitted_column(column, rows_above) for column in frame])

    def _fitted_column(self, column: pl.Series, rows_above: int) -> pl.Series:
        if column.dtype.is_numeric() or column.dtype == pl.Boolean:
            return column
        text = as_text(nameless(column))
        rows = _too_long(text)
        if not rows:
            return column
        values = {"name": self._name, "column": column.name, "row": rows_above + rows[0] + 1, "most": MAX_CELL_LENGTH}
        if not self._style.cut_long_cells:
            raise InputError(
                "cell-too-long",
                "{name}: '{column}' in row {row} is longer than the {most:,} characters that a workbook's cell "
                "holds; write .csv or .parquet instead",
                **values,
            )
        warn(
            "cell-cut",
            "'{column}' in row {row} is cut to the {most:,} characters that a workbook's cell holds; "
            "a CSV file keeps it whole",
            **values,
        )
        units = (cell.encode("utf-16-le")[: 2 * (MAX_CELL_LENGTH - 1)] for cell in text.gather(rows))
        return text.clone().scatter(rows, [cut.decode("utf-16-le", "ignore") + "…" for cut in units]).alias(column.name)

    def _extended(self, workbook: Workbook, table: pl.DataFrame) -> Package:
        """The input workbook, with each sheet's share of the rows of `table`."""
        package, names = workbook.package, {sheet.name: sheet.name for sheet in self._origin.sheets}
        if package is None:
            package, names = _converted(workbook.grids())
        elif self._style.choices and CHOICES_SHEET in workbook.visible:  # Other columns may still use those lists.
            self._choices = [column.drop_nulls().to_list() for column in workbook.grid(CHOICES_SHEET).text]
        # It lists the cells with formulas, of which some may be replaced. Excel makes it again.
        package.remove_related("calcChain")
        read = {name for sheet in self._origin.sheets for name in sheet.places}
        for sheet in self._origin.sheets:
            rows, table = table.head(sheet.cells.height), table.slice(sheet.cells.height)
            # A column that only other sheets have is empty here.
            columns = [one for one in rows if one.name in sheet.places or one.name not in read or one.count()]
            self._extend(Worksheet(package, names[sheet.name]), sheet, columns)
        return package

    def _extend(self, sheet: Worksheet, table: SheetTable, columns: list[pl.Series]) -> None:
        style, header = self._style, table.header_row
        added = [column for column in columns if column.name not in table.places]
        first = max(table.last_column, sheet.last_used_column(header)) + 1
        places = table.places | {column.name: place for place, column in enumerate(added, first)}
        if first + len(added) > MAX_COLUMNS:
            raise _too_large(self._name)
        writes = [_add_column(sheet, places[column.name], column, style) for column in added]
        for column in (column for column in columns if column.name in table.places):
            changed = as_text(nameless(column)).ne_missing(nameless(table.cells[column.name]))
            if changed.any():
                writes.append(_Column(places[column.name], column, {}, changed))
        area = Area(header, min(places.values()), max([header, *table.rows.tail(1)]), max(places.values()))
        sortable = table.rows.filter(~table.rows.is_in(list(sheet.rows_with_sums())))  # A total stays at the bottom.
        sheet.filter(area._replace(bottom=max([header, *sortable.tail(1)])), [column.name for column in added])
        self._decorate(sheet, area, places, _own_places(places, [column.name for column in added], style), style)
        heading = sheet.format_at(header, max(table.places.values()))
        batches = _batches(sheet, table.rows, writes)
        totals = sheet.totals_rows()
        body = (batch.filter(~pl.col("row").is_in(totals)) for batch in batches) if totals else batches
        sheet.save(chain(_header(sheet, header, {places[one.name]: one.name for one in added}, heading), body))

    def _finish(self, table: "_NewTable") -> None:
        if not table.names:
            return
        sheet, area = table.sheet, Area(1, 0, table.rows + 1, len(table.names) - 1)
        sheet.freeze_header()
        sheet.filter(area, table.names)
        sheet.allow_numbers_as_text(area)
        places = {name: place for place, name in enumerate(table.names)}
        self._decorate(sheet, area, places, range(len(places)), table.style)
        sheet.save()

    def _decorate(
        self, sheet: Worksheet, area: Area, places: Mapping[str, int], tinted: Sequence[int], style: SheetStyle
    ) -> None:
        sheet.cover(area)
        top, bottom = area.top + 1, max(area.bottom, area.top + 1)
        for name, place in places.items():
            if name in style.hidden:
                sheet.set_column(place, hidden=1)
            # The values come from a hidden sheet, since a list written inline holds 255 characters and no comma.
            if values := list(style.choices.get(name, ())):
                self._choices += [] if values in self._choices else [values]
                at = self._choices.index(values)
                sheet.add_drop_down(Area(top, place, bottom, place), CHOICES_SHEET, Area(1, at, len(values), at))
        if marks := [places[name] for name in style.highlight if name in places]:
            sheet.tint_marked(tinted, marks, top, bottom)


class _NewTable:
    """A table that goes into an empty sheet, part by part. The first part decides the look of the columns."""

    def __init__(self, sheet: Worksheet, style: SheetStyle) -> None:
        self.sheet, self.style, self.rows = sheet, style, 0
        self.names: list[str] = []
        self._wrapped: dict[str, float] = {}  # The widths of the columns that wrap.

    def add(self, part: pl.DataFrame) -> None:
        sheet, style = self.sheet, self.style
        if not part.width:
            return
        if self.names:
            writes = [_Column(place, column, _formats(sheet, column, style)) for place, column in enumerate(part)]
        else:
            self.names = part.columns
            self._wrapped = {column.name: _width(column, style) for column in part if column.name in style.wrap}
            writes = [_add_column(sheet, place, column, style) for place, column in enumerate(part)]
            sheet.append(_header(sheet, 1, dict(enumerate(self.names)), sheet.package.cell_format("@", heading=True)))
        numbers = pl.int_range(part.height, eager=True) + self.rows + 2
        sheet.append(_batches(sheet, numbers, writes, _row_heights(part, self._wrapped)))
        self.rows += part.height


def _joined(frames: list[pl.DataFrame]) -> pl.DataFrame:
    """Where batches differ in the type of a column, each of its cells keeps its own kind."""
    columns = []
    for pieces in zip(*frames, strict=True):
        if len({piece.dtype for piece in pieces}) > 1:
            pieces = tuple(typed_text(as_text(piece), value_kinds(piece)) for piece in pieces)
        columns.append(pl.concat(pieces))
    return pl.DataFrame(columns)


def _blank_workbook(sheet_names: Sequence[str], active: int = 0) -> Package:
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        for name in sheet_names:
            book.add_worksheet(name)
        book.worksheets()[active].activate()
    return Package(file.getvalue())


def _converted(grids: list[Grid]) -> tuple[Package, dict[str, str]]:
    """The sheets of another format as xlsx, and the name that each has there."""
    names: dict[str, str] = {}
    for number, grid in enumerate(grids, 1):
        name = grid.name.translate(dict.fromkeys(map(ord, "[]:*?/\\"), "_"))[:_MAX_NAME_LENGTH].strip("'")
        is_free = name and name.lower() not in map(str.lower, names.values())
        names[grid.name] = name if is_free else f"{name[: _MAX_NAME_LENGTH - 6]} ({number})"
    package = _blank_workbook(list(names.values()), active=max(range(len(grids)), key=lambda at: grids[at].visible))
    for grid in grids:
        if grid.top + grid.text.height > MAX_ROWS + 1:
            raise _too_large(grid.name)
        package.clear_sheet(names[grid.name], hidden=not grid.visible)
        sheet = Worksheet(package, names[grid.name])
        writes = [_add_column(sheet, grid.left + at, grid.typed(at), SheetStyle()) for at in range(grid.text.width)]
        sheet.cover(Area(1, 0, max(1, grid.top + grid.text.height), max(0, grid.left + grid.text.width - 1)))
        sheet.save(_batches(sheet, pl.int_range(1, grid.text.height + 1, eager=True) + grid.top, writes))
    return package, names


def _own_places(places: Mapping[str, int], added: Sequence[str], style: SheetStyle) -> list[int]:
    """The columns that are tridic's: those that it adds, and those of an earlier run that the style names."""
    return sorted({places[name] for name in (*added, *style.choices, *style.highlight) if name in places})


def _write_lists(sheet: Worksheet, lists: Sequence[Sequence[str]], cell_format: int) -> None:
    """Each list as a column, with no header."""
    height = max(map(len, lists))
    columns = [pl.Series(values, dtype=pl.String).extend_constant(None, height - len(values)) for values in lists]
    writes = [_Column(place, column, {None: cell_format}) for place, column in enumerate(columns)]
    sheet.save(_batches(sheet, pl.int_range(1, height + 1, eager=True), writes))


def _add_column(sheet: Worksheet, place: int, column: pl.Series, style: SheetStyle) -> _Column:
    """Give a column of the sheet the width and the formats that these values need."""
    formats, kinds = _formats(sheet, column, style), value_kinds(column).drop_nulls()
    usual = formats[kinds[0] if len(kinds) else None]
    sheet.set_column(place, width=f"{_width(column, style):.2f}", customWidth=1, style=usual, hidden=0)
    return _Column(place, column, formats)


def _formats(sheet: Worksheet, column: pl.Series, style: SheetStyle) -> dict[str | None, int]:
    codes = {kind: _NUMBER_FORMATS[kind] for kind in (None, *sorted(value_kinds(column).drop_nulls().unique()))}
    if "number" in codes and _are_long_codes(column):
        codes["number"] = "0"  # Or an ISBN shows as 9.79E+12.
    return {kind: sheet.package.cell_format(code, wrap=column.name in style.wrap) for kind, code in codes.items()}


def _header(sheet: Worksheet, row: int, names: Mapping[int, str], heading: int) -> Iterator[pl.DataFrame]:
    cells = [_Column(place, pl.Series([name]), {None: heading}) for place, name in names.items()]
    return _batches(sheet, pl.Series([row]), cells)


def _batches(
    sheet: Worksheet, rows: pl.Series, columns: Sequence[_Column], heights: pl.Series | None = None
) -> Iterator[pl.DataFrame]:
    """The new cells of each row, as `Worksheet.save` takes them."""
    settings = sheet.package.workbook.find("{*}workbookPr")
    epoch = EPOCH_1904 if settings is not None and settings.get("date1904") in ("1", "true") else EPOCH_1900
    for start in range(0, len(rows) if columns else 0, _BATCH_ROWS):
        numbers, cells = rows.slice(start, _BATCH_ROWS), []
        spelt = numbers.cast(pl.String)
        for column in sorted(columns, key=lambda column: column.place):
            xml = render_cells(column.values.slice(start, _BATCH_ROWS), column.place, spelt, column.formats, epoch)
            if column.only is None:
                cells.append(xml)
            else:
                emptied = pl.format(f'<c r="{column_letters(column.place)}{{}}"/>', pl.lit(numbers))
                cells.append(pl.when(column.only.slice(start, _BATCH_ROWS)).then(pl.coalesce(xml, emptied)))
        batch = pl.select(
            row=numbers,
            cells=pl.concat_str(cells, ignore_nulls=True),
            height=pl.lit(None, pl.Int32) if heights is None else heights.slice(start, _BATCH_ROWS),
        )
        yield batch.filter(pl.col("cells") != "")


def _width(column: pl.Series, style: SheetStyle) -> float:
    """Enough for the header with its filter button, for most values and for the choices."""
    usual = as_text(nameless(column).head(2000)).str.len_chars().quantile(0.95) or 0
    longest = max([usual, *map(len, style.choices.get(column.name, ()))])
    return style.widths.get(column.name) or min(max(len(column.name) + 4.5, longest * 1.15 + 2.5, 9), 60)


def _row_heights(table: pl.DataFrame, widths: Mapping[str, float]) -> pl.Series | None:
    """In points. Left to itself, LibreOffice lets wrapped rows overlap and Excel gives a long text the whole screen."""
    lines = []
    for column in (column for column in table if column.name in widths):
        text = as_text(nameless(column))
        lines.append((text.str.len_chars() * 1.2 / widths[column.name]).ceil() + text.str.count_matches("\n"))
    if not lines:
        return None
    return pl.select(pl.max_horizontal(*lines, pl.lit(1)).clip(1, _MAX_WRAPPED_LINES).cast(pl.Int32) * 15).to_series()


def _are_long_codes(column: pl.Series) -> bool:
    numbers = as_text(nameless(column)).cast(pl.Float64, strict=False)
    return (numbers.abs() >= 1e10).any() and (numbers % 1 == 0).all()


def _too_long(text: pl.Series) -> list[int]:
    if not (text.str.len_bytes() > MAX_CELL_LENGTH).any():
        return []
    # Excel counts in UTF-16, where an emoji is two.
    lengths = text.str.len_chars() + text.str.count_matches(r"[\x{10000}-\x{10FFFF}]")
    return (lengths > MAX_CELL_LENGTH).arg_true().to_list()


def _too_large(name: str) -> InputError:
    return InputError(
        "sheet-too-large",
        "{name}: a sheet holds at most {rows:,} rows and {columns:,} columns; write .csv or .parquet instead",
        name=name,
        rows=MAX_ROWS,
        columns=MAX_COLUMNS,
    )
