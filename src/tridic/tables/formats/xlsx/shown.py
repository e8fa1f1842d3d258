"""What a person sees in an xlsx sheet but its stored values lack: leading zeros, and formulas never computed."""

import html
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

from tridic.tables.formats.grid import Rows, cell_text, put_cell
from tridic.tables.formats.xlsx.package import Package, has_comments
from tridic.tables.formats.xlsx.rows import REFERENCE, STYLE, column_index, column_letters
from tridic.tables.formats.xlsx.worksheet import Area, Worksheet

_FORMULA_CELL = re.compile(rb"<c(\s[^>]*)>\s*<f\b[^>]*?(?:/>|>([^<]*)</f>)\s*(?:<v>([^<]*)</v>)?")
_USUAL_START = re.compile(rb"(?:\xef\xbb\xbf)?(?:<\?[^>]*>\s*)*<worksheet\s")
_MERGED = re.compile(rb"""<mergeCell\s[^>]*?\bref\s*=\s*["']([^"']*)""")
_TOKEN = re.compile(r'"(?:[^"]|"")*"|[\w.$]+\(?|\S')
_CELL_NAME = re.compile(r"\$?([A-Z]{1,3})\$?(\d+)")
_JOINING = ("CONCATENATE(", "CONCAT(", "_XLFN.CONCAT(")


def merged_if_plain(package: Package, name: str) -> list[Area] | None:
    """The merged areas of a sheet that shows nothing but its stored values; None for any other.

    Its XML, which is larger than its values, is only skimmed.
    """
    part, merged, rest = package.sheet_part(name), list[Area](), b""
    assert part
    blocks = package.blocks(part)
    first = next(blocks, b"")
    if _padding_formats(package) or not _USUAL_START.match(first):
        return None
    for block in chain([first], blocks, [b"<"]):
        tags, start, end = (rest + block).rpartition(b"<")
        if b"<f" in tags or has_comments(tags):
            return None
        if b"<mergeCell" in tags:
            merged += filter(None, (Area.parse(area.decode()) for area in _MERGED.findall(tags)))
        rest = start + end
    return merged


def restore_zeros(sheet: Worksheet, rows: Rows) -> None:
    """Turn a code such as 101 in the format 00000 into the text 00101."""
    digits = _padding_formats(sheet.package)
    if not digits:
        return
    for tag in sheet.find(re.compile(rb'<c(?=\s)[^>]*?\ss="(?:%b)"[^>]*>' % b"|".join(digits))):
        place, style = REFERENCE.search(tag[0]), STYLE.search(tag[0])
        if place and style:
            row, column = int(place[2]) - 1, column_index(place[1])
            value = _value_at(rows, row, column)
            if isinstance(value, float) and value.is_integer() and 0 <= value < 10 ** (digits[style[1]] - 1):
                rows[row][column] = f"{value:0{digits[style[1]]}.0f}"


def compute_formulas(sheet: Worksheet, rows: Rows) -> list[str]:
    """Fill in formulas that a program wrote with no value. Links and joined texts are worked out; others are empty.

    Returns the cells of those others.
    """
    # XlsxWriter stores 0 for every formula, and asks the spreadsheet to compute them all when it opens the file.
    settings = sheet.package.workbook.find("{*}calcPr")
    stand_ins = (b"0",) if settings is not None and settings.get("fullCalcOnLoad") in ("1", "true") else ()
    formulas = {}
    for cell in sheet.find(_FORMULA_CELL):
        tag, formula, value = cell.groups(b"")
        if (value in stand_ins or (not value and b't="str"' not in tag)) and (place := REFERENCE.search(tag)):
            formulas[int(place[2]) - 1, column_index(place[1])] = html.unescape(formula.decode())
    unknown = []
    for row, column in list(formulas):
        text = _Formula(formulas, rows).result(row, column)
        put_cell(rows, row, column, text)
        unknown += [f"{column_letters(column)}{row + 1}"] if text is None else []
    return unknown


class _Formula:
    """Texts and cells of the same sheet, joined by & or CONCATENATE, and HYPERLINK around them."""

    def __init__(self, formulas: dict[tuple[int, int], str], rows: Rows, depth: int = 0) -> None:
        self._formulas, self._rows, self._depth = formulas, rows, depth
        self._tokens: list[str] = []

    def result(self, row: int, column: int) -> str | None:
        self._tokens = _TOKEN.findall(self._formulas[row, column].removeprefix("="))[::-1]
        try:
            text = self._joined()
        except (ValueError, IndexError, RecursionError):
            return None
        return None if self._tokens else text

    def _joined(self) -> str:
        text = self._term()
        while self._tokens[-1:] == ["&"]:
            self._tokens.pop()
            text += self._term()
        return text

    def _term(self) -> str:
        token = self._tokens.pop()
        if token.startswith('"'):
            return token[1:-1].replace('""', '"')
        if token.upper() == "HYPERLINK(":
            return list(self._arguments())[-1]
        if token.upper() in _JOINING:
            return "".join(self._arguments())
        if cell := _CELL_NAME.fullmatch(token):
            return self._cell(int(cell[2]) - 1, column_index(cell[1]))
        return cell_text(float(token)) or ""

    def _arguments(self) -> Iterator[str]:
        separator = ","
        while separator in ",;":
            yield self._joined()
            separator = self._tokens.pop()
        if separator != ")":
            raise ValueError(separator)

    def _cell(self, row: int, column: int) -> str:
        if (row, column) not in self._formulas:
            return cell_text(_value_at(self._rows, row, column)) or ""
        # The bound on depth ends circles, and texts that double at every step.
        text = _Formula(self._formulas, self._rows, self._depth + 1).result(row, column) if self._depth < 2 else None
        if text is None:
            raise ValueError(row, column)
        return text


def _padding_formats(package: Package) -> dict[bytes, int]:
    """The cell formats that are nothing but zeros, each with its number of digits."""
    codes = {entry.get("numFmtId"): entry.get("formatCode", "") for entry in package.styles.iterfind("{*}numFmts/*")}
    used = (codes.get(entry.get("numFmtId"), "") for entry in package.styles.iterfind("{*}cellXfs/*"))
    return {b"%d" % index: len(code) for index, code in enumerate(used) if re.fullmatch("00+", code)}


def _value_at(rows: Rows, row: int, column: int) -> Any:
    return rows[row][column] if 0 <= row < len(rows) and column < len(rows[row]) else None
