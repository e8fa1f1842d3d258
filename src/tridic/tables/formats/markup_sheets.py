"""Sheets written as markup: the HTML tables and Excel 2003 XML that shops export as .xls, and details of ods."""

import datetime
import io
import re
from collections import defaultdict
from itertools import product
from typing import Any, NamedTuple

from lxml import etree, html

from tridic.errors import InputError
from tridic.messages import Message
from tridic.tables.formats.grid import Grid, MergedDown, Rows, make_grid, put_cell
from tridic.tables.limits import MAX_COLUMNS, MAX_SHEET_CELLS, check_spread

_EXCEL_2003 = "urn:schemas-microsoft-com:office:spreadsheet"
_SS = f"{{{_EXCEL_2003}}}"
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_HAS_ODS_DETAILS = re.compile(rb'rows-spanned="(?!1")|time-value="(?!PT[01]\dH)|"float"[^>]*><text:p>0\d')
_LINE_BREAK = "\ue000"  # Stands for <br> while the white space around it is collapsed.


def read_markup(text: bytes, name: str | Message) -> list[Grid]:
    """The sheets of Excel 2003 XML, or the tables of an HTML page, from its text in UTF-8."""
    if _EXCEL_2003.encode() in text[:4096] and re.search(rb"<(\w+:)?Workbook\b", text[:4096]):
        parser = etree.XMLParser(encoding="utf-8", resolve_entities=False, huge_tree=True)
        sheets = etree.fromstring(text.lstrip(), parser).iter(f"{_SS}Worksheet")
        return [_excel_2003_sheet(sheet, number, name) for number, sheet in enumerate(sheets, 1)]
    page = html.document_fromstring(text, html.HTMLParser(encoding="utf-8", huge_tree=True))
    # A table that holds other tables only lays out the page.
    tables = [table for table in page.iter("table") if table.find(".//table") is None]
    if not tables:
        raise InputError(
            "page-without-table",
            "{name} is a web page with no table in it; open it in a spreadsheet and save it as xlsx",
            name=name,
        )
    return [_html_table(table, number, name) for number, table in enumerate(tables, 1)]


def _html_table(table: Any, number: int, name: str | Message) -> Grid:
    etree.strip_elements(table, "script", "style", with_tail=False)
    for line_end in table.iter("br", "p", "div"):
        line_end.tail = _LINE_BREAK + (line_end.tail or "")
    rows: Rows = []
    merged = []
    taken_until: dict[int, int] = {}  # By column, the last row that a cell from above covers.
    for row, line in enumerate(table.iter("tr")):
        rows.append([])
        column = 0
        for cell in line.iterchildren("td", "th"):
            while taken_until.get(column, -1) >= row:
                column += 1
            text = re.sub(r"[ \t\r\n]+", " ", cell.text_content())
            text = re.sub(f" ?{_LINE_BREAK} ?", "\n", text).strip()
            across, down = _count(cell.get("colspan"), 1), _count(cell.get("rowspan"), 1)
            check_spread(name, row + 1, column + 1)
            put_cell(rows, row, column, text)
            if down > 1:
                merged.append(MergedDown(column, row, row + down - 1))
                taken_until |= dict.fromkeys(range(column, column + min(across, MAX_COLUMNS)), row + down - 1)
            column += across
    return make_grid(f"Table {number}", True, rows, merged)


def _excel_2003_sheet(sheet: Any, number: int, name: str | Message) -> Grid:
    rows: Rows = []
    merged, row = [], -1
    for line in sheet.iter(f"{_SS}Row"):
        row, column = _count(line.get(f"{_SS}Index"), row + 2) - 1, 0
        for cell in line.iterchildren(f"{_SS}Cell"):
            column = _count(cell.get(f"{_SS}Index"), column + 1) - 1
            if (data := cell.find(f"{_SS}Data")) is not None:
                check_spread(name, row + 1, column + 1)
                put_cell(rows, row, column, _excel_2003_value(data.get(f"{_SS}Type"), "".join(data.itertext())))
                merged.append(MergedDown(column, row, row + _count(cell.get(f"{_SS}MergeDown"), 0)))
            column += 1 + _count(cell.get(f"{_SS}MergeAcross"), 0)
        row += _count(line.get(f"{_SS}Span"), 0)
    visible = "Hidden" not in (sheet.findtext("{*}WorksheetOptions/{*}Visible") or "")
    return make_grid(sheet.get(f"{_SS}Name") or f"Sheet {number}", visible, rows, merged)


def _excel_2003_value(kind: str | None, text: str) -> Any:
    try:
        if kind == "Number":
            return int(text) if text.isdecimal() else float(text)
        if kind == "DateTime":
            moment = datetime.datetime.fromisoformat(text)
            return moment.time() if moment.year < 1900 else moment
    except ValueError:
        return text
    return text == "1" if kind == "Boolean" else None if kind == "Error" else text


class OdsDetails(NamedTuple):
    """What calamine leaves out of an ods sheet."""

    merged: list[MergedDown]
    values: dict[tuple[int, int], Any]  # By row and column: long durations, and codes with their leading zeros.


def ods_details(content: bytes) -> defaultdict[str, OdsDetails]:
    """From the content.xml of an ods file, by the name of the sheet."""
    sheets = defaultdict[str, OdsDetails](lambda: OdsDetails([], {}))
    if not _HAS_ODS_DETAILS.search(content):
        return sheets
    row = 0
    tags = (f"{_ODS}table", f"{_ODS}table-row")
    for _, line in etree.iterparse(io.BytesIO(content), tag=tags, resolve_entities=False):
        if line.tag == tags[0]:
            row = 0
            continue
        sheet = sheets[next(line.iterancestors(tags[0])).get(f"{_ODS}name")]
        rows, column = range(row, row + _count(line.get(f"{_ODS}number-rows-repeated"), 1)), 0
        for cell in line:
            columns = range(column, column + _count(cell.get(f"{_ODS}number-columns-repeated"), 1))
            if (down := _count(cell.get(f"{_ODS}number-rows-spanned"), 1)) > 1:
                sheet.merged.append(MergedDown(column, row, row + down - 1))
            if (value := _ods_value(cell)) is not None:
                sheet.values.update(dict.fromkeys(product(rows, columns), value))
            column = columns.stop
        row = rows.stop
        line.clear()
    return sheets


def _ods_value(cell: Any) -> Any:
    kind = cell.get(f"{_OFFICE}value-type")
    if kind == "float" and re.fullmatch(r"0\d+", shown := cell.findtext("{*}p") or ""):
        return shown
    if kind == "time" and (parts := re.fullmatch(r"(-?)PT(\d+)H(\d+)M([\d.]+)S", cell.get(f"{_OFFICE}time-value", ""))):
        hours, minutes, seconds = (float(parts[1] + part) for part in parts.groups()[1:])
        if parts[1] or hours >= 24:
            return datetime.timedelta(hours=hours, minutes=minutes, seconds=seconds)
    return None


def _count(attribute: str | None, default: int) -> int:
    number = (attribute or "").strip()
    return min(int(number), MAX_SHEET_CELLS) or default if number.isdecimal() and len(number) < 20 else default
