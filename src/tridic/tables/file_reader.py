"""Reading one file. Its format is told by its content, so pipes and misnamed files work."""

import codecs
import io
import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import BinaryIO, cast

import polars as pl

from tridic.errors import InputError
from tridic.messages import Message, notify
from tridic.tables.byte_stream import byte_blocks, readable_name, utf8_blocks
from tridic.tables.formats.delimited import read_delimited
from tridic.tables.formats.dialect import NO_SEPARATOR, is_headerless_text, sniff_dialect
from tridic.tables.formats.json_records import looks_like_json, read_json
from tridic.tables.formats.other_tools import looks_like_fasttext, read_fasttext, text_lines
from tridic.tables.formats.transcripts import is_transcript, may_be_whisper, text_turns, turns_table, whisper_turns
from tridic.tables.formats.verbmobil import read_verbmobil, verbmobil_separator
from tridic.tables.limits import check_expansion
from tridic.tables.options import CsvDialect, ReadOptions
from tridic.tables.origin import Origin
from tridic.tables.shards import TABLE_SUFFIXES, format_suffix

BATCH_ROWS = 50_000
_ZIP, _OLD_OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_OFFICE_PARTS = {"[Content_Types].xml", "content.xml", "xl/workbook.xml"}
_ARCHIVE = Message("file-is-archive", "an archive")
_PHOTO = Message("file-is-photo", "a photo or another picture")
_NO_TABLES = {
    rb"%PDF-": Message("file-is-pdf", "a PDF file"),
    rb"BZh9|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": _ARCHIVE,
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP|\0...ftyp(?:hei[cx]|mif1|avif)|BM....\0{4}": _PHOTO,
}
_MARKUP = re.compile(
    r"\s*<(?:\?xml|!doctype\s|!--|html\b|table\b|meta\s|head>|body\b|style\b|(?:\w+:)?workbook\b)", re.I
)
_SHEET_MARKUP = re.compile(r"^\s*<table\b|urn:schemas-microsoft-com:office:(?:spreadsheet|excel)", re.I)


class FileReader:
    """The arguments are those of `stream_table`."""

    def __init__(
        self,
        file: BinaryIO,
        name: str | Message,
        options: ReadOptions,
        expect: Sequence[str] = (),
        keep_types: bool = False,
        origin: Origin | None = None,
    ) -> None:
        self._name, self._options, self._expect = name, options, expect
        self._keep_types, self._origin = keep_types, origin
        self._file, self._suffix, self._encoding = file, format_suffix(name), options.encoding or "utf-8"
        self._label = readable_name(str(name))  # For cells that name the file.
        self._start, self._blocks = _peek(byte_blocks(file, name))

    def sheet_names(self) -> list[str]:
        if not self._start.startswith((_ZIP, _OLD_OFFICE)):
            return []
        from tridic.tables.formats.workbook import Workbook

        content = b"".join(self._blocks)
        members = _members(content)
        is_other_zip = members and not any(member.startswith(("xl/", "content.xml")) for member in members)
        return [] if is_other_zip else list(Workbook(content, self._name).visible)

    def frames(self) -> Iterator[pl.DataFrame]:
        start = self._start
        if start.startswith(b"PAR1\x15") or (start.startswith(b"PAR1") and self._suffix == ".parquet"):
            return self._parquet()
        if start.startswith((_ZIP, _OLD_OFFICE)):
            return self._container(b"".join(self._blocks))
        for signature, kind in _NO_TABLES.items():
            if re.match(signature, start, re.DOTALL):
                raise self._no_table(kind)
        return self._text()

    def _no_table(self, kind: Message) -> InputError:
        return InputError(
            "file-is-no-table",
            "{name} is {kind}, not a table; give a CSV, xlsx, JSON Lines or Parquet file",
            name=self._name,
            kind=kind,
        )

    def _parquet(self) -> Iterator[pl.DataFrame]:
        name = str(self._name)
        # polars streams only from a path, which must be valid Unicode.
        on_disk = os.path.isfile(name) and not name.lower().endswith(".gz") and os.path.abspath(name).isprintable()
        source = os.path.abspath(name) if on_disk else io.BytesIO(b"".join(self._blocks))
        try:
            table = pl.scan_parquet(source, glob=False, hive_partitioning=False)
            yield pl.DataFrame(schema=table.collect_schema())
            yield from table.collect_batches(chunk_size=BATCH_ROWS)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
            raise InputError(
                "parquet-damaged", "{name} is a cut or damaged Parquet file; copy or download it again", name=self._name
            ) from None

    def _container(self, content: bytes) -> Iterator[pl.DataFrame]:
        from tridic.tables.formats.word import is_word, word_turns

        if is_word(content):
            return iter([turns_table(word_turns(content, self._label), self._label)])
        members = _members(content)
        if members and not _OFFICE_PARTS.intersection(members):
            return self._zipped_table(content, members)
        return self._workbook(content)

    def _zipped_table(self, content: bytes, members: list[str]) -> Iterator[pl.DataFrame]:
        """doccano exports its table in a zip file."""
        suffixes = {*TABLE_SUFFIXES, ".json", ".txt"}
        tables = [member for member in members if format_suffix(member) in suffixes and "/._" not in member]
        if len(tables) != 1 or isinstance(self._file, zipfile.ZipExtFile):
            raise self._no_table(_ARCHIVE)
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive, archive.open(tables[0]) as member:
                check_expansion(self._name, len(content), archive.getinfo(tables[0]).file_size)
                name = f"{self._name}/{tables[0]}"
                file = cast(BinaryIO, member)
                yield from FileReader(file, name, self._options, self._expect, self._keep_types, self._origin).frames()
        except (zipfile.BadZipFile, zlib.error, RuntimeError):
            raise self._no_table(_ARCHIVE) from None

    def _workbook(self, content: bytes, is_markup: bool = False) -> Iterator[pl.DataFrame]:
        from tridic.tables.formats.workbook import Workbook, read_workbook

        return read_workbook(Workbook(content, self._name, is_markup), self._options.sheet, self._expect, self._origin)

    def _text(self) -> Iterator[pl.DataFrame]:
        name, suffix, expect, separator = self._name, self._suffix, self._expect, self._options.separator
        start, blocks = _peek(utf8_blocks(self._blocks, name, self._options.encoding, self._note_encoding))
        sample = start[:100_000].decode(errors="ignore")
        if sample.count("\0") > len(sample) / 4 or "\0" in sample[:1000].partition("\n")[0]:
            raise InputError(
                "file-is-no-text",
                "{name} is not text; give a table, or if it is UTF-16, give --encoding utf-16-le",
                name=name,
            )
        if _MARKUP.match(sample):
            if suffix not in (".xls", ".xlsx") and not _SHEET_MARKUP.search(sample[:4096]):
                raise self._no_table(Message("file-is-markup", "XML or a web page"))
            return self._workbook(b"".join(blocks), is_markup=True)
        if suffix == ".json" and may_be_whisper(sample):
            content = b"".join(blocks)
            if turns := whisper_turns(content.decode(), expect):
                return iter([turns_table(turns, self._label)])
            blocks = iter([content])
        if looks_like_json(sample) or suffix in (".json", ".jsonl", ".ndjson"):
            return read_json(blocks, name, self._keep_types)
        if looks_like_fasttext(sample):
            return read_fasttext(blocks, name)
        if sample.strip() and (between := verbmobil_separator(sample, suffix)):
            return read_verbmobil(blocks, self._label, between)
        if not separator and is_transcript(sample, suffix, expect):
            return iter([turns_table(text_turns(b"".join(blocks).decode(), self._label), self._label)])
        may_be_lines = self._origin and self._origin.whole and not separator and suffix in ("", ".txt")
        if may_be_lines and expect and is_headerless_text(sample, expect):
            notify("lines-read", "{name} has no header; reading each line as one text", name=name)
            return (lines.replace("", None).to_frame(expect[0]) for lines in text_lines(blocks))
        dialect = sniff_dialect(start, name, separator, expect)
        if self._origin and self._origin.dialect is None:
            self._origin.dialect = self._dialect_to_write(dialect.separator)
        return read_delimited(blocks, name, dialect, expect)

    def _note_encoding(self, encoding: str) -> None:
        self._encoding = encoding

    def _dialect_to_write(self, separator: str) -> CsvDialect:
        encoding = codecs.lookup(self._encoding).name
        if separator == NO_SEPARATOR:  # With one column, only its encoding shows that Czech Excel saved the file.
            separator = ";" if encoding == "cp1250" else ","
        elif (
            separator == "\t" and self._suffix != ".csv"
        ):  # Its name asks for tabs, and that of a .csv output does not.
            separator = ","
        has_mark = self._start.startswith(codecs.BOM_UTF8) or encoding == "utf-16"
        return CsvDialect(separator, for_excel=has_mark or separator == ";")


def _peek(blocks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    first = next(blocks, b"")
    return first, chain([first], blocks)


def _members(content: bytes) -> list[str]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return archive.namelist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return []
