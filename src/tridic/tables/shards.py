"""A folder or a glob of files that together make one table."""

import glob
import os
import re
from pathlib import PurePath

import polars as pl

from tridic.errors import InputError
from tridic.messages import Message
from tridic.tables.cells import as_text
from tridic.tables.columns import find_column
from tridic.tables.options import Source

TABLE_SUFFIXES = {".csv", ".tsv", ".jsonl", ".ndjson", ".parquet", ".xlsx", ".xlsm", ".xls", ".ods", ".conll"}
# Beside real tables these are a README, a manifest or the transcripts that they were made from.
_PERHAPS_TABLES = {".txt", ".json", ".vtt", ".srt", ".docx"}
# The files of a class folder. Those of newsgroups and mailboxes have numbers for names.
_TEXT_FILE = re.compile(r"\.txt|\.text|\.md|\.eml|\.?\d*")


def format_suffix(path: str | Message) -> str:
    """`.csv` for `BOOKS.CSV` and for `books.csv.gz`."""
    return PurePath(str(path).lower().removesuffix(".gz")).suffix


def shard_paths(source: Source) -> list[str]:
    """The files that `source` stands for, part-2 before part-10. A table in memory has none."""
    if not isinstance(source, str | os.PathLike):
        return []
    path = os.fspath(source)
    if os.path.isdir(path):
        files = list(filter(os.path.isfile, _entries(path)))
        paths = [file for file in files if format_suffix(file) in TABLE_SUFFIXES] or class_files(path)
        paths = paths or [file for file in files if format_suffix(file) in _PERHAPS_TABLES]
        if not paths:
            raise InputError(
                "folder-without-table",
                "the folder {path} holds no table; give a CSV, xlsx, JSON Lines or Parquet file, "
                "or a folder with a folder of text files for each class",
                path=path,
            )
    elif path == "-" or os.path.exists(path):
        return [path]
    else:
        paths = [file for file in glob.glob(path, recursive=True) if os.path.isfile(file)]
        if not paths:
            raise InputError("file-missing", "{path}: no such file; check its name and folder", path=path)
    return sorted(paths, key=lambda file: (natural_key(file), file))


def class_files(folder: str) -> list[str]:
    """The texts of a folder that has a folder for each class, and no table of its own."""
    entries = _entries(folder)
    if any(format_suffix(entry) in TABLE_SUFFIXES and os.path.isfile(entry) for entry in entries):
        return []
    classes = [
        [file for file in _entries(entry) if _TEXT_FILE.fullmatch(format_suffix(file)) and os.path.isfile(file)]
        for entry in filter(os.path.isdir, entries)
    ]
    return [file for files in classes for file in files] if sum(map(bool, classes)) > 1 else []


def _entries(folder: str) -> list[str]:
    return [os.path.join(folder, name) for name in os.listdir(folder) if not name.startswith((".", "_", "~$"))]


def natural_key(name: str) -> list[str | int]:
    """Sorts 2 before 10, whatever the case."""
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"(\d+)", name.casefold()))]


def align(frame: pl.DataFrame, schema: pl.Schema, name: str | Message) -> pl.DataFrame:
    """A later shard under the names and types of the earlier ones. Its own further columns come last."""
    if frame.schema == schema:
        return frame
    own = {column.name: column for column in frame}
    columns = []
    for column_name, dtype in schema.items():
        found = find_column((key for key in own if key == column_name or key not in schema), column_name)
        column = pl.Series(dtype=dtype).clear(frame.height) if found is None else _cast(own.pop(found), dtype, name)
        columns.append(column.alias(column_name))
    return pl.DataFrame([*columns, *own.values()])


def _cast(column: pl.Series, dtype: pl.DataType, name: str | Message) -> pl.Series:
    if column.dtype == dtype:
        return column
    if dtype == pl.String:
        return as_text(column)
    try:
        cast = column.cast(dtype)
        if as_text(cast).equals(as_text(column)):
            return cast
    except pl.exceptions.PolarsError:
        pass
    raise InputError(
        "shard-type-differs",
        "{name}: the column '{column}' has another type than in the files before; run it on its own",
        name=name,
        column=column.name,
    )
