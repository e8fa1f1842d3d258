"""Working out the separator and the header of a delimited file from its first lines."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from tridic.errors import InputError
from tridic.messages import Message
from tridic.tables.header import SAMPLE_ROWS, count_filled, find_header, report_title
from tridic.tables.limits import MAX_ROW_BYTES, check_width

NO_SEPARATOR = "\x1f"  # Of a one-column file, whose commas are text.
_SAMPLE_BYTES = 1 << 20
_SEPARATORS = "\t;,|"
# SNLI and MultiNLI leave the quotes in their sentences unescaped.
_UNQUOTED_CORPUS_COLUMN = "sentence1_binary_parse"


@dataclass(frozen=True)
class Dialect:
    separator: str
    header: list[str]
    body_line: int  # How many lines come before the first row.
    quoted: bool = True
    spaced: bool = False  # Typed with a space after each separator.


@dataclass(frozen=True)
class _Reading:
    """The first lines as they read with one separator."""

    separator: str
    rows: list[list[str]]
    header_row: int
    body_line: int
    matches: int

    @property
    def header(self) -> list[str]:
        return self.rows[self.header_row]

    def merit(self) -> tuple[int, int, float]:
        """Expected names count first, then whether it looks like a table, then how many lines it explains."""
        if self.separator == NO_SEPARATOR:
            return self.matches, 1, 0
        body = [row for row in self.rows[self.header_row + 1 :] if count_filled(row)]
        ragged = sum(len(row) != len(self.header) for row in body)
        titles = sum(count_filled(row) > 0 for row in self.rows[: self.header_row])
        # A one-column file of sentences or names can pass for a title over a table cut at its commas.
        doubtful = not body or ragged > len(body) / 5 or any(cell.startswith(" ") for cell in self.header)
        is_table = len(self.header) > 1 and not (titles and doubtful and not self.matches)
        return self.matches, 2 if is_table else 0, len(body) - 2 * ragged - titles / 2


def sniff_dialect(start: bytes, name: str | Message, separator: str | None, expect: Sequence[str]) -> Dialect:
    # The csv module has one limit for the whole process, and no other way to read a cell of over 131,072 characters.
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_ROW_BYTES))
    sample = start[:_SAMPLE_BYTES].decode(errors="ignore")
    declared = re.match(r'"?sep=([ -~\t])"?[,;\t]*(\r\n?|\n)', sample, re.IGNORECASE)
    if declared:
        sample, separator = "\n" + sample[declared.end() :], separator or declared[1]
    readings = [_read(sample, candidate, expect) for candidate in separator or _SEPARATORS + NO_SEPARATOR]
    if not all(readings):
        raise InputError(
            "table-empty", "{name} is empty; a table needs a line of column names, then its rows", name=name
        )
    best = max(filter(None, readings), key=_Reading.merit)
    header = best.header
    check_width(name, len(header))
    report_title(name, best.rows[: best.header_row])
    spaced = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
    if spaced:
        lines = islice(io.StringIO(sample, newline=""), best.body_line)
        *_, header = csv.reader(lines, delimiter=best.separator, skipinitialspace=True)
    quoted = not (best.separator == "\t" and _UNQUOTED_CORPUS_COLUMN in header)
    return Dialect(best.separator, header, best.body_line, quoted, spaced)


def is_headerless_text(sample: str, expect: Sequence[str]) -> bool:
    """Whether these are lines of text: no header has an expected name, and no separator cuts all lines alike."""
    readings = [reading for separator in _SEPARATORS if (reading := _read(sample, separator, expect))]
    for reading in readings:
        widths = set(map(len, reading.rows))
        in_prose = reading.separator != "\t" and any(cell.startswith(" ") for row in reading.rows for cell in row)
        if reading.matches or (len(reading.rows) > 1 and len(widths) == 1 and widths != {1} and not in_prose):
            return False
    return bool(readings)


def _read(sample: str, separator: str, expect: Sequence[str]) -> _Reading | None:
    reader = csv.reader(io.StringIO(sample, newline=""), delimiter=separator)
    rows, ends = [], []
    for row in islice(filter(None, reader), SAMPLE_ROWS):
        rows.append(row)
        ends.append(reader.line_num)
    header = find_header(rows, expect)
    return header and _Reading(separator, rows, header.row, ends[header.row], header.matches)
