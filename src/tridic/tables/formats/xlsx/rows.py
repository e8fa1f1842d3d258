"""The rows of a sheet as XML. polars renders new cells a column at a time, many times faster than a call for each."""

import datetime
import re
from collections.abc import Iterator, Mapping
from functools import cache
from itertools import chain, pairwise

import polars as pl

from tridic.tables.cells import as_text, nameless, value_kinds

EPOCH_1900, EPOCH_1904 = datetime.datetime(1899, 12, 30), datetime.datetime(1904, 1, 1)
REFERENCE = re.compile(rb'\sr="([A-Z]*)(\d+)"')
STYLE = re.compile(rb'\ss="(\d+)"')
_ROW_TAG = re.compile(rb"<row(?:\s[^>]*)?/?>")
_CELL_START = re.compile(rb"(?=<c[\s/>])")
_SPANS = re.compile(rb'\sspans="[^"]*"')
_FORBIDDEN_IN_XML = [*range(9), 11, 12, *range(14, 32), 0xFFFE, 0xFFFF]
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"} | {
    chr(code): f"_x{code:04X}_" for code in _FORBIDDEN_IN_XML
}
# Excel reads _x0041_ as a character code, unless its underscore is written as one.
_LIKE_A_CODE = r"_(x[0-9A-Fa-f]{4})"
_TO_ESCAPE = "[{}]".format("".join(f"\\u{ord(character):04X}" for character in _ESCAPES))
# Before March 1900, Excel's calendar is a day off and other spreadsheets' is not.
_FIRST_SURE_DAY = datetime.datetime(1900, 3, 1)


@cache
def column_letters(column: int) -> str:
    """A for 0, AA for 26."""
    return (column_letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


@cache
def column_index(letters: str | bytes) -> int:
    codes = letters.encode() if isinstance(letters, str) else letters
    return sum((code - ord("A") + 1) * 26**power for power, code in enumerate(reversed(codes))) - 1


def render_cells(
    column: pl.Series, place: int, rows: pl.Series, formats: Mapping[str | None, int], epoch: datetime.datetime
) -> pl.Expr:
    """The XML of each cell, or null for an empty one.

    `rows` are the rows' numbers from 1, as text. `formats` has the cell format for each kind of value (None for text).
    """
    text, kinds = as_text(nameless(column)), value_kinds(column)

    def cell(kind: str | None, before: str, value: pl.Expr, after: str) -> pl.Expr:
        style = f' s="{formats[kind]}"' if kind in formats else ""
        start = pl.lit(f'<c r="{column_letters(place)}')
        return pl.concat_str(start, pl.lit(rows), pl.lit(f'"{style}{before}'), value, pl.lit(f"{after}</c>"))

    typed = [
        pl.when(kinds == kind).then(
            cell(kind, ' t="b"><v>' if kind == "boolean" else "><v>", _stored(pl.lit(text), kind, epoch), "</v>")
        )
        for kind in kinds.drop_nulls().unique()
    ]
    inline = cell(None, ' t="inlineStr"><is><t xml:space="preserve">', _escaped(text), "</t></is>")
    return pl.coalesce(*typed, inline) if typed else inline


def _escaped(text: pl.Series) -> pl.Expr:
    """Most columns need no change, and testing them is several times quicker than rewriting them."""
    escaped = pl.lit(text)
    if text.str.contains(_LIKE_A_CODE).any():
        escaped = escaped.str.replace_all(_LIKE_A_CODE, "_x005F_$1")
    return escaped.str.replace_many(_ESCAPES) if text.str.contains(_TO_ESCAPE).any() else escaped


def _stored(text: pl.Expr, kind: str, epoch: datetime.datetime) -> pl.Expr:
    """The number that stands for a value in a sheet. Null where there is none, so that the value stays text."""
    if kind == "boolean":
        return (text == "true").cast(pl.UInt8)
    if kind == "number":
        return pl.when(text.cast(pl.Float64, strict=False).is_finite()).then(text)
    clock = text.str.extract_groups(r"(\d+):(\d\d):(\d\d(?:\.\d+)?)").struct
    hours, minutes, seconds = (clock.field(group).cast(pl.Float64) for group in "123")
    days = (hours * 3600 + minutes * 60 + seconds) / 86_400
    if kind in ("time", "duration"):
        return pl.when(text.str.starts_with("-")).then(-days).otherwise(days)
    day = text.str.head(10).str.to_datetime("%Y-%m-%d", strict=False)
    return pl.when(day >= max(epoch, _FIRST_SURE_DAY)).then((day - epoch).dt.total_days() + days.fill_null(0))


def split_rows(xml: bytes, start: int, end: int) -> Iterator[tuple[int, bytes, bytes]]:
    """The number, the opening tag and the cells of each row between two places."""
    number = 0
    for tag, following in pairwise(chain(_ROW_TAG.finditer(xml, start, end), [None])):
        assert tag
        opening, stated = tag[0], REFERENCE.search(tag[0])
        number = int(stated[2]) if stated else number + 1
        if not stated:
            opening = b'<row r="%d"' % number + opening[4:]
        if opening.endswith(b"/>"):
            yield number, opening[:-2] + b">", b""
        else:
            closing = xml.rfind(b"</row", tag.end(), following.start() if following else end)
            yield number, opening, xml[tag.end() : closing]


def split_cells(cells: bytes, row: int) -> dict[int, bytes]:
    """The cells of one row by their column, each with its reference."""
    found, column = {}, -1
    for cell in _CELL_START.split(cells)[1:]:
        stated = REFERENCE.search(cell, 0, cell.index(b">"))
        column = column_index(stated[1]) if stated else column + 1
        found[column] = cell if stated else b'<c r="%b%d"' % (column_letters(column).encode(), row) + cell[2:]
    return found


def merge_rows(old: Iterator[tuple[int, bytes, bytes]], new: Iterator[tuple[int, bytes]]) -> Iterator[bytes]:
    """The `old` rows with the `new` cells in them. Both come in the order of their numbers."""
    waiting = next(new, None)
    for number, opening, cells in old:
        while waiting and waiting[0] < number:
            yield b'<row r="%d">%b</row>' % waiting
            waiting = next(new, None)
        if waiting and waiting[0] == number:
            opening, cells = _SPANS.sub(b"", opening), _merge_cells(cells, waiting[1], number)
            waiting = next(new, None)
        yield b"%b%b</row>" % (opening, cells)
    for row in chain([waiting] if waiting else [], new):
        yield b'<row r="%d">%b</row>' % row


def _merge_cells(old: bytes, new: bytes, row: int) -> bytes:
    last = old.rfind(b"<c ")
    last_old, first_new = REFERENCE.match(old, last + 2), REFERENCE.match(new, 2)
    is_last = old.find(b"<c", last + 1) < 0
    if last_old and first_new and is_last and column_index(last_old[1]) < column_index(first_new[1]):
        return old + new
    cells = split_cells(old, row)
    for column, cell in split_cells(new, row).items():
        replaced = cells.get(column, b">")
        style = STYLE.search(replaced, 0, replaced.index(b">"))
        keeps_style = style and not STYLE.search(cell, 0, cell.index(b">"))
        cells[column] = b"<c" + style[0] + cell[2:] if style and keeps_style else cell
    return b"".join(cell for _, cell in sorted(cells.items()))
