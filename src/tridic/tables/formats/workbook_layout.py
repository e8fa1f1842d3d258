"""The look of a written workbook: header, widths, filters, drop-downs, tints and notes."""

import io
from typing import Any

import polars as pl
import xlsxwriter
from xlsxwriter.utility import xl_col_to_name

from tridic.tables.cells import as_text, nameless
from tridic.tables.options import CHOICES_SHEET, SheetStyle

_MAX_WRAPPED_LINES = 6


def lay_out(sample: pl.DataFrame, rows: int, widths: dict[str, float], style: SheetStyle) -> io.BytesIO:
    """The workbook with a header and one blank last row, whose cells carry the formats of their columns."""
    output = io.BytesIO()
    with xlsxwriter.Workbook(output, {"in_memory": True}) as book:
        sheet = book.add_worksheet(style.name)
        heading = book.add_format({"bold": True, "bg_color": "#E7E6E6", "bottom": 1, "num_format": "@"})
        for at, column in enumerate(sample):
            # "@" keeps what is typed later as text too, and "0" keeps a long number from showing as 9.79E+12.
            number_format = "@" if column.dtype == pl.String else "0" if _are_long_codes(column) else "General"
            look = book.add_format(
                {"num_format": number_format, "valign": "top", "text_wrap": column.name in style.wrap}
            )
            sheet.set_column(at, at, widths[column.name], look)
            sheet.write_string(0, at, column.name, heading)
            if rows:
                sheet.write_blank(rows, at, None, look)
        sheet.freeze_panes(1, 0)
        if sample.width:
            sheet.autofilter(0, 0, rows, sample.width - 1)
            sheet.ignore_errors({"number_stored_as_text": f"A1:{xl_col_to_name(sample.width - 1)}{rows + 1}"})
        marks = [f"${xl_col_to_name(at)}2=TRUE" for at, name in enumerate(sample.columns) if name in style.highlight]
        if marks and rows:
            tint = book.add_format({"bg_color": "#FFF2CC"})
            rule = {"type": "formula", "criteria": f"=OR({','.join(marks)})", "format": tint}
            sheet.conditional_format(1, 0, rows, sample.width - 1, rule)
        for title, lines in style.notes.items():
            notes = book.add_worksheet(title)
            notes.set_column(0, 0, 110, book.add_format({"text_wrap": True, "valign": "top"}))
            for at, line in enumerate(lines):
                notes.write_string(at, 0, line)
        _add_choices(book, sheet, sample.columns, max(rows, 1), style)
    return output


def _add_choices(book: Any, sheet: Any, columns: list[str], rows: int, style: SheetStyle) -> None:
    """Drop-downs take their values from a hidden sheet: a list written inline holds 255 characters and no comma."""
    choices = [(at, style.choices[name]) for at, name in enumerate(columns) if style.choices.get(name)]
    if not choices:
        return
    lists = book.add_worksheet(CHOICES_SHEET)
    lists.hide()
    for place, (at, values) in enumerate(choices):
        for row, value in enumerate(values):
            lists.write_string(row, place, value)
        letter = xl_col_to_name(place)
        source = f"='{CHOICES_SHEET}'!${letter}$1:${letter}${len(values)}"
        sheet.data_validation(1, at, rows, at, {"validate": "list", "source": source, "error_type": "warning"})


def _are_long_codes(column: pl.Series) -> bool:
    numbers = nameless(column).cast(pl.Float64).fill_nan(None)
    return (numbers.abs() >= 1e10).any() and (numbers % 1 == 0).all()


def column_widths(sample: pl.DataFrame, style: SheetStyle) -> dict[str, float]:
    """Enough for the header with its filter button, for most values and for the choices."""
    widths = {}
    for column in sample:
        usual = as_text(nameless(column).head(2000)).str.len_chars().quantile(0.95) or 0
        longest = max([usual, *map(len, style.choices.get(column.name, ()))])
        widths[column.name] = style.widths.get(column.name) or min(max(len(column.name) + 4, longest * 1.15 + 2, 9), 60)
    return widths


def row_heights(frame: pl.DataFrame, widths: dict[str, float], style: SheetStyle) -> pl.Expr:
    """In points. Left to itself, LibreOffice lets wrapped rows overlap and Excel gives a long text the whole screen."""
    lines = [
        (text.str.len_chars() * 1.2 / widths[name]).ceil() + text.str.count_matches("\n", literal=True)
        for name in style.wrap
        if name in widths and (text := nameless(frame[name])).dtype == pl.String
    ]
    return pl.max_horizontal(*lines, pl.lit(1)).clip(1, _MAX_WRAPPED_LINES).cast(pl.Int32) * 15
