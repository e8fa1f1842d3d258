"""CSV and TSV, block by block: through polars where a block is regular, through the csv module where it is not."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain

import polars as pl

from tridic.errors import InputError
from tridic.messages import Message
from tridic.tables.formats.dialect import NO_SEPARATOR, Dialect
from tridic.tables.header import count_filled, is_blank, name_columns
from tridic.tables.limits import MAX_ROW_BYTES, MB

# Less than this is not worth importing numpy for.
SMALL_BYTES = 16 << 10
# An irregular block is retried in pieces, so that one odd row slows only its neighbours.
PIECE_BYTES = 128 << 10


def read_delimited(
    blocks: Iterator[bytes], name: str | Message, dialect: Dialect, expect: Sequence[str]
) -> Iterator[pl.DataFrame]:
    first = next(blocks)
    above_body = re.match(rb"(?:[^\r\n]*(?:\r\n?|\n|\Z)){%d}" % dialect.body_line, first)
    assert above_body
    body = chain([first[above_body.end() :]], blocks)
    return name_columns(_Parser(dialect, name).frames(body), dialect.header, name, expect)


class _Parser:
    def __init__(self, dialect: Dialect, name: str | Message) -> None:
        self.dialect, self.name = dialect, name
        self.width = len(dialect.header)
        self.named_width = max(at for at, cell in enumerate(dialect.header, 1) if not is_blank(cell))
        self.schema = {str(position): pl.String for position in range(self.width)}
        self.line = dialect.body_line  # Lines done.
        self.pending = b""
        self.awaits_quote = False  # `pending` ends inside a quoted cell.
        other = f"[^{re.escape(dialect.separator)}]"
        self.loose_cell = re.compile(f'{re.escape(dialect.separator)}(?:"((?:[^"]|"")*)" *(?!{other})|({other}*))')

    def frames(self, blocks: Iterator[bytes]) -> Iterator[pl.DataFrame]:
        """At most one frame for each block."""
        for block in blocks:
            if len(self.pending) > MAX_ROW_BYTES:
                raise InputError(
                    "row-too-long",
                    "{name}, line {line}: a row runs past the limit of {most} MB; "
                    "look for a quote that is never closed",
                    name=self.name,
                    line=self.line + 1,
                    most=MAX_ROW_BYTES // MB,
                )
            if self.awaits_quote and b'"' not in block:
                self.pending += block
                continue
            self.awaits_quote = False
            yield pl.concat(self._parse(self.pending + block))
        yield self._parse_carefully(self.pending, final=True)

    def _parse(self, data: bytes) -> list[pl.DataFrame]:
        """The whole rows of `data`. What is left of it becomes `pending`."""
        if (rows := self._parse_regular(data)) is not None:
            return [rows]
        frames: list[pl.DataFrame] = []
        start, self.pending = 0, b""
        while start < len(data) or not frames:
            end = start + max(PIECE_BYTES, len(self.pending))  # Doubling keeps the time for one huge row linear.
            piece, start = self.pending + data[start:end], end
            self.awaits_quote = False
            rows = self._parse_regular(piece)
            frames.append(self._parse_carefully(piece) if rows is None else rows)
        return frames

    def _parse_regular(self, data: bytes) -> pl.DataFrame | None:
        if len(data) < SMALL_BYTES or self.dialect.spaced:
            return None
        from tridic.tables.formats.regular_csv import parse_regular

        if (parsed := parse_regular(data, self.dialect)) is None:
            return None
        self.pending = data[parsed.size :]
        self.line += parsed.lines
        return parsed.rows

    def _parse_carefully(self, data: bytes, final: bool = False) -> pl.DataFrame:
        # A carriage return at the very end may be the first half of a Windows line end.
        size = len(data) if final else max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
        lines = io.StringIO(data[:size].decode(), newline="").readlines()
        rows: list[list[str]] = []
        done = 0
        while done < len(lines):
            done = self._take_sound_rows(lines, done, rows)
            if done < len(lines):
                if not final and self._is_unfinished(lines, done):
                    self.awaits_quote = b'"' not in data[size:]
                    break
                rows.append(self._split_loosely(lines[done].rstrip("\r\n"), done))
                done += 1
        self.pending = "".join(lines[done:]).encode() + data[size:]
        self.line += done
        frame = pl.DataFrame(list(zip(*rows, strict=True)) or None, self.schema, orient="col")
        return frame.select(pl.all().replace("", None))

    def _reader(self, lines: list[str], start: int) -> "csv.Reader":  # type: ignore[name-defined]
        return csv.reader(
            map(lines.__getitem__, range(start, len(lines))),
            delimiter=self.dialect.separator,
            quoting=csv.QUOTE_MINIMAL if self.dialect.quoted else csv.QUOTE_NONE,
            skipinitialspace=self.dialect.spaced,
            strict=True,
        )

    def _take_sound_rows(self, lines: list[str], start: int, rows: list[list[str]]) -> int:
        """Add rows up to the first whose quotes are amiss, and return the index of its line."""
        reader, done, width = self._reader(lines, start), start, self.width
        tabs = self.dialect.separator == "\t"
        try:
            for row in reader:
                end = start + reader.line_num
                if tabs and (len(row) != width or end > done + 1) and self._are_plain_rows(lines[done:end]):
                    break
                if len(row) == width and (width > 1 or not lines[done].isspace()):
                    rows.append(row)
                elif count_filled(row):
                    rows.append(self._fit(row, lines[done], done))
                done = end
        except csv.Error:
            pass
        return done

    def _are_plain_rows(self, lines: list[str]) -> bool:
        """Whether these lines are whole rows of a TSV file that was written with no regard for quotes."""
        return self.width > 1 and all(line.count("\t") == self.width - 1 for line in (lines[0], lines[-1]))

    def _is_unfinished(self, lines: list[str], start: int) -> bool:
        try:
            next(self._reader(lines, start))
        except csv.Error as error:
            return "unexpected end" in str(error)
        return False

    def _split_loosely(self, line: str, index: int) -> list[str]:
        """One line in which a quote is text, as in `"Babička" a jiné povídky`."""
        if self.dialect.separator == "\t" and self._are_plain_rows([line]):
            return line.split("\t")
        cells = self.loose_cell.findall(self.dialect.separator + line)
        row = [quoted.replace('""', '"') or plain for quoted, plain in cells]
        if any(plain.startswith('"') and plain.count('"') == 1 for _, plain in cells):
            raise InputError(
                "quote-open",
                "{name}, line {line}: a quote opens a cell and does not close it; "
                'close it, and write each quote inside the cell as "": {text!r}',
                name=self.name,
                line=self.line + index + 1,
                text=line[:60],
            )
        return self._fit(row, line, index)

    def _fit(self, row: list[str], line: str, index: int) -> list[str]:
        """A row may differ from the header only in empty cells at its end."""
        if len(row) >= self.named_width and not count_filled(row[self.width :]):
            return (row + [""] * self.width)[: self.width]
        separator = self.dialect.separator
        mend = Message("mend-long-row", "put quotes around a text that holds {separator!r}", separator=separator)
        if len(row) < self.width:
            mend = Message(
                "mend-short-row", "add the missing cells, or put quotes around a text that holds a line break"
            )
        elif separator == NO_SEPARATOR:
            mend = Message("mend-separator", "give --separator")
        raise InputError(
            "row-ragged",
            "{name}, line {line}: {n:cell|cells} where the header has {width}; {mend}: {text!r}",
            name=self.name,
            line=self.line + index + 1,
            n=len(row),
            width=self.width,
            mend=mend,
            text=line.rstrip()[:60],
        )
