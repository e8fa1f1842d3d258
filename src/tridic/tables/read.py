"""Reading a table from any source: a file, a folder or glob of files, standard input, or a table in memory."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext

import polars as pl

from tridic.errors import InputError, UsageError
from tridic.messages import Message
from tridic.tables.cells import as_text, nameless
from tridic.tables.columns import THE_TABLE, find_column
from tridic.tables.file_reader import BATCH_ROWS, FileReader
from tridic.tables.formats.other_tools import join_exported_labels, read_class_folders
from tridic.tables.frames import to_polars
from tridic.tables.limits import MAX_CELL_BYTES, MB
from tridic.tables.options import ReadOptions, Source, source_name
from tridic.tables.origin import Origin
from tridic.tables.shards import align, class_files, shard_paths

_BATCH_BYTES = 64 * MB


def read_table(
    source: Source, options: ReadOptions | None = None, *, expect: Sequence[str] = (), origin: Origin | None = None
) -> pl.DataFrame:
    """The whole table, with every column as String and null for an empty cell.

    Args:
        source: A path, a folder, a glob, "-" for standard input, a polars or pandas frame, or a list of dicts.
        options: The encoding, separator or sheet, where they should not be detected.
        expect: The columns that you are after, which helps to find the header row and the sheet.
        origin: Is filled with the form of the input, for `write_table`. With it, every sheet that has the needed
            columns is read, and a text file with no header is one text a line, in the first column of `expect`.
    """
    frames = [frame for _, frame in _frames(source, options or ReadOptions(), expect, False, origin)]
    return pl.concat(frames, how="diagonal").rechunk()


def stream_table(
    source: Source,
    options: ReadOptions | None = None,
    *,
    expect: Sequence[str] = (),
    keep_types: bool = False,
    batch_rows: int = BATCH_ROWS,
    origin: Origin | None = None,
) -> Iterator[pl.DataFrame]:
    """The table in batches, and one empty batch if it has no rows.

    Args:
        source: As for `read_table`.
        options: As for `read_table`.
        expect: As for `read_table`.
        keep_types: Leave the values of Parquet, JSON and frames as they are, to be passed on to a writer.
        batch_rows: The rows in a batch. There are fewer where rows are long.
        origin: As for `read_table`.
    """
    if batch_rows < 1:
        raise UsageError("batch-rows-wrong", "batch_rows must be at least 1")
    return _batches(_same_columns(_frames(source, options or ReadOptions(), expect, keep_types, origin)), batch_rows)


def sheet_names(source: Source) -> list[str]:
    """The names of a workbook's sheets, hidden ones too. Anything else has none.

    Args:
        source: As for `read_table`.
    """
    if not isinstance(source, str | os.PathLike) or not os.path.isfile(source):
        return []
    with open(source, "rb") as file:
        return FileReader(file, os.fspath(source), ReadOptions()).sheet_names()


def _same_columns(frames: Iterable[tuple[str | Message, pl.DataFrame]]) -> Iterator[pl.DataFrame]:
    width = None
    for name, frame in frames:
        width = width or frame.width
        if frame.width > width:
            raise InputError(
                "shard-column-added",
                "{name} has a column '{column}' that the files before it lack; "
                "give all files the same columns, or run it on its own",
                name=name,
                column=frame.columns[width],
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
    source: Source, options: ReadOptions, expect: Sequence[str], keep_types: bool, origin: Origin | None
) -> Iterator[tuple[str | Message, pl.DataFrame]]:
    """The pieces of the table, each with the name of its file."""
    if not isinstance(source, str | os.PathLike):
        yield THE_TABLE, _finish(to_polars(source), THE_TABLE, keep_types)
        return
    paths = shard_paths(source)
    if os.path.isdir(source) and class_files(folder := os.fspath(source)):
        yield folder, _finish(read_class_folders(folder, paths, options.encoding), folder, keep_types=False)
        return
    schema = None
    for path in paths:
        name = source_name(path)
        if path == "-" and sys.stdin.isatty():
            raise UsageError("nothing-piped", "- stands for standard input, but nothing is piped in; give a file name")
        with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
            for frame in FileReader(file, name, options, expect, keep_types, origin).frames():
                frame = _finish(frame if keep_types else join_exported_labels(frame), name, keep_types)
                if schema is not None and frame.schema != schema:
                    for column in expect:
                        if find_column(schema, column) and not find_column(frame.columns, column):
                            raise InputError(
                                "shard-column-missing",
                                "{name} lacks the column '{column}' of the files before it; add it",
                                name=name,
                                column=column,
                            )
                    frame = align(frame, schema, name)
                schema = frame.schema
                yield name, frame
    if origin and len(paths) > 1:
        origin.workbook = None


def _finish(frame: pl.DataFrame, name: str | Message, keep_types: bool) -> pl.DataFrame:
    columns = [column if keep_types else as_text(column) for column in frame]
    if frame.estimated_size() > MAX_CELL_BYTES:
        for column in columns:
            if column.dtype == pl.String and (nameless(column).str.len_bytes() > MAX_CELL_BYTES).any():
                raise InputError(
                    "cell-too-large",
                    "{name}: a cell in the column '{column}' is over {most} MB, the limit; "
                    "shorten it, or look for a quote that is never closed",
                    name=name,
                    column=column.name,
                    most=MAX_CELL_BYTES // MB,
                )
    return frame if keep_types else pl.DataFrame(columns)
