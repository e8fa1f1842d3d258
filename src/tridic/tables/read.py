"""Reading a table from any source. A file's format is told by its content, so pipes and misnamed files work."""

import io
import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from itertools import chain
from typing import BinaryIO

import polars as pl

from tridic.errors import InputError, UsageError
from tridic.tables.byte_stream import byte_blocks, utf8_blocks
from tridic.tables.cells import as_text, nameless
from tridic.tables.columns import find_column
from tridic.tables.formats.delimited import read_delimited
from tridic.tables.formats.json_records import looks_like_json, read_json
from tridic.tables.formats.transcripts import is_transcript, may_be_whisper, text_turns, turns_table, whisper_turns
from tridic.tables.formats.verbmobil import read_verbmobil, verbmobil_separator
from tridic.tables.frames import to_polars
from tridic.tables.limits import MAX_CELL_BYTES, MB
from tridic.tables.options import ReadOptions, Source
from tridic.tables.shards import align, format_suffix, shard_paths

BATCH_ROWS = 50_000
_BATCH_BYTES = 64 * MB
_OTHER_FORMATS = {
    (b"%pdf-",): "a PDF file",
    (b"<?xml", b"<!doctype html", b"<html", b"<table"): "XML or a web page",
    (b"bzh9", b"\xfd7zxz", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"rar!\x1a"): "an archive",
}


def read_table(source: Source, options: ReadOptions | None = None, *, expect: Sequence[str] = ()) -> pl.DataFrame:
    """The whole table, with every column as String and null for an empty cell.

    `expect` names the columns that the caller is after, which helps to find the header row and the sheet.
    """
    frames = [frame for _, frame in _frames(source, options or ReadOptions(), expect, keep_types=False)]
    return pl.concat(frames, how="diagonal").rechunk()


def stream_table(
    source: Source,
    options: ReadOptions | None = None,
    *,
    expect: Sequence[str] = (),
    keep_types: bool = False,
    batch_rows: int = BATCH_ROWS,
) -> Iterator[pl.DataFrame]:
    """The table in batches of `batch_rows` (fewer where rows are long), and one empty batch if it has no rows.

    With `keep_types` the values of Parquet, JSON and frames stay as they are, to be passed on to a writer.
    """
    if batch_rows < 1:
        raise UsageError("batch_rows must be at least 1")
    return _batches(_same_columns(_frames(source, options or ReadOptions(), expect, keep_types)), batch_rows)


def _same_columns(frames: Iterable[tuple[str, pl.DataFrame]]) -> Iterator[pl.DataFrame]:
    width = None
    for name, frame in frames:
        width = width or frame.width
        if frame.width > width:
            raise InputError(
                f"{name} has a column '{frame.columns[width]}' that the files before it lack; "
                "give all files the same columns, or run it on its own"
            )
        yield frame


def _batches(frames: Iterator[pl.DataFrame], rows: int) -> Iterator[pl.DataFrame]:
    waiting, given = None, False
    for frame in frames:
        waiting = frame if waiting is None else waiting.vstack(frame)
        while waiting.height >= rows or (waiting.height and waiting.estimated_size() > _BATCH_BYTES):
            yield waiting.head(rows).rechunk()
            waiting, given = waiting.slice(rows) if waiting.height > rows else waiting.clear(), True
    if waiting is not None and (waiting.height or not given):
        yield waiting.rechunk()


def _frames(
    source: Source, options: ReadOptions, expect: Sequence[str], keep_types: bool
) -> Iterator[tuple[str, pl.DataFrame]]:
    """The pieces of the table, each with the name of its file."""
    if not isinstance(source, str | os.PathLike):
        yield "the table", _finish(to_polars(source), "the table", keep_types)
        return
    schema = None
    for path in shard_paths(source):
        name = "standard input" if path == "-" else path
        if path == "-" and sys.stdin.isatty():
            raise UsageError("- stands for standard input, but nothing is piped in; give a file name")
        with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
            for frame in _read_file(file, name, options, expect, keep_types):
                frame = _finish(frame, name, keep_types)
                if schema is not None and frame.schema != schema:
                    for column in expect:
                        if find_column(schema, column) and not find_column(frame.columns, column):
                            raise InputError(f"{name} lacks the column '{column}' of the files before it; add it")
                    frame = align(frame, schema, name)
                schema = frame.schema
                yield name, frame


def _finish(frame: pl.DataFrame, name: str, keep_types: bool) -> pl.DataFrame:
    columns = [column if keep_types else as_text(column) for column in frame]
    if frame.estimated_size() > MAX_CELL_BYTES:
        for column in columns:
            if column.dtype == pl.String and (nameless(column).str.len_bytes() > MAX_CELL_BYTES).any():
                raise InputError(
                    f"{name}: a cell in the column '{column.name}' is over {MAX_CELL_BYTES // MB} MB, the limit; "
                    "shorten it, or look for a quote that is never closed"
                )
    return frame if keep_types else pl.DataFrame(columns)


def _read_file(
    file: BinaryIO, name: str, options: ReadOptions, expect: Sequence[str], keep_types: bool
) -> Iterator[pl.DataFrame]:
    blocks = byte_blocks(file, name)
    first = next(blocks, b"")
    blocks = chain([first], blocks)
    if first.startswith(b"PAR1\x15") or (first.startswith(b"PAR1") and format_suffix(name) == ".parquet"):
        on_disk = os.path.isfile(name) and not name.lower().endswith(".gz")
        return _read_parquet(os.path.abspath(name) if on_disk else io.BytesIO(b"".join(blocks)), name)
    if first.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from tridic.tables.formats.word import is_word, word_turns
        from tridic.tables.formats.workbook import read_workbook

        content = b"".join(blocks)
        if is_word(content):
            return iter([turns_table(word_turns(content, name), name)])
        return read_workbook(content, name, options.sheet, expect)
    for marks, kind in _OTHER_FORMATS.items():
        if first[:100].removeprefix(b"\xef\xbb\xbf").lstrip().lower().startswith(marks):
            raise InputError(f"{name} is {kind}, not a table; give a CSV, xlsx, JSON Lines or Parquet file")

    blocks = utf8_blocks(blocks, name, options.encoding)
    first = next(blocks)
    blocks = chain([first], blocks)
    sample = first[:100_000].decode(errors="ignore")
    if sample.count("\0") > len(sample) / 4 or "\0" in sample[:1000].partition("\n")[0]:
        raise InputError(f"{name} is not text; give a table, or if it is UTF-16, give --encoding utf-16-le")
    if format_suffix(name) == ".json" and may_be_whisper(sample):
        content = b"".join(blocks)
        if turns := whisper_turns(content.decode(), expect):
            return iter([turns_table(turns, name)])
        blocks = iter([content])
    if looks_like_json(sample) or format_suffix(name) in (".json", ".jsonl", ".ndjson"):
        return read_json(blocks, name, keep_types)
    if sample.strip() and (separator := verbmobil_separator(sample, format_suffix(name))):
        return read_verbmobil(blocks, name, separator)
    if not options.separator and is_transcript(sample, format_suffix(name), expect):
        return iter([turns_table(text_turns(b"".join(blocks).decode(), name), name)])
    return read_delimited(blocks, name, options.separator, expect)


def _read_parquet(source: str | BinaryIO, name: str) -> Iterator[pl.DataFrame]:
    try:
        table = pl.scan_parquet(source, glob=False, hive_partitioning=False)
        yield pl.DataFrame(schema=table.collect_schema())
        yield from table.collect_batches(chunk_size=BATCH_ROWS)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
        raise InputError(f"{name} is a cut or damaged Parquet file; copy or download it again") from None
