"""Writing a table in the format of its extension, batch by batch, whole or not at all."""

import gzip
import io
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

import polars as pl

from tridic.errors import UsageError
from tridic.files import PathLike, atomic_path
from tridic.tables.cells import MIXED_JSON, as_text, nameless
from tridic.tables.options import SheetStyle
from tridic.tables.shards import align, format_suffix
from tridic.tables.spool import open_spool

Sink = Callable[[pl.DataFrame], object]

_SEPARATORS = {"": ",", ".csv": ",", ".tsv": "\t", ".txt": "\t"}
_JSON = (".jsonl", ".ndjson", ".json")
_BATCH_ROWS = 50_000


class TableWriter:
    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._columns: list[str] | None = None

    def write(self, frame: pl.DataFrame) -> None:
        """Add rows. The first frame sets the columns, even if it has no rows."""
        self._columns = self._columns or frame.columns
        if frame.columns != self._columns:
            raise UsageError(f"every batch must have the columns {self._columns}, not {frame.columns}")
        if frame.width:
            for batch in frame.iter_slices(_BATCH_ROWS) if frame.height else [frame]:
                self._sink(batch)


@contextmanager
def open_writer(output: PathLike, *, style: SheetStyle | None = None) -> Iterator[TableWriter]:
    """A writer for `output`, which is replaced only when the block ends well. `-` is CSV on standard output."""
    name = os.fspath(output)
    suffix, packed = format_suffix(name), name.lower().endswith(".gz")
    if suffix not in (*_SEPARATORS, *_JSON) and (packed or suffix not in (".xlsx", ".parquet")):
        raise UsageError(f"cannot tell a format from {name}; end it in .csv, .csv.gz, .tsv, .xlsx, .jsonl or .parquet")
    with _open_output(name, packed) as file:
        sink: AbstractContextManager[Sink]
        if suffix == ".xlsx":
            from tridic.tables.formats.workbook_writer import workbook_sink

            sink = workbook_sink(file, name, style or SheetStyle())
        elif suffix == ".parquet":
            sink = _parquet_sink(file)
        elif suffix in _JSON:
            sink = _json_sink(file, array=suffix == ".json")
        else:
            sink = nullcontext(_csv_sink(file, _SEPARATORS[suffix]))
        with sink as write:
            yield TableWriter(write)


def write_table(frame: pl.DataFrame, output: PathLike, *, style: SheetStyle | None = None) -> None:
    with open_writer(output, style=style) as writer:
        writer.write(frame)


@contextmanager
def _open_output(name: str, packed: bool) -> Iterator[Any]:
    if name == "-":
        sys.stdout.flush()
        # A notebook's standard output takes only text.
        stdout = getattr(sys.stdout, "buffer", None) or io.BytesIO()
        yield stdout
        if not hasattr(sys.stdout, "buffer"):
            sys.stdout.write(stdout.getvalue().decode())  # type: ignore[union-attr]
        sys.stdout.flush()
        return
    with atomic_path(name) as path, path.open("wb") as file:
        packer = partial(gzip.GzipFile, "", "wb", compresslevel=3, mtime=0)
        with packer(fileobj=file) if packed else nullcontext(file) as stream:
            yield stream


def _csv_sink(file: Any, separator: str) -> Sink:
    started = False

    def write(frame: pl.DataFrame) -> None:
        nonlocal started
        native = (pl.String, pl.Enum, pl.Categorical, pl.Boolean)
        columns = [column if column.dtype in native else as_text(column) for column in frame]
        blank = False
        if len(columns) == 1:  # Unquoted, an empty or blank cell would make a blank line, which is no row.
            text = nameless(columns[0]).cast(pl.String).fill_null("")
            columns, blank = [text.alias(columns[0].name)], text.str.contains(r"^\s+$").any()
        # Through a buffer, so that a full disk or a closed pipe raises Python's own error.
        buffer = io.BytesIO()
        pl.DataFrame(columns).write_csv(
            buffer, include_header=not started, separator=separator, quote_style="always" if blank else None
        )
        file.write(buffer.getbuffer())
        started = True

    return write


@contextmanager
def _json_sink(file: Any, array: bool) -> Iterator[Sink]:
    between = b",\n" if array else b"\n"
    started = False

    def write(frame: pl.DataFrame) -> None:
        nonlocal started
        if frame.height:
            objects = _json_lines(frame)
            file.write(between if started else b"")
            file.write(objects.replace(b"\n", between) if array else objects)
            started = True

    file.write(b"[\n" if array else b"")
    yield write
    file.write((b"\n" if started else b"") + (b"]\n" if array else b""))


def _json_lines(frame: pl.DataFrame) -> bytes:
    """One object on each line, with no line break after the last."""
    frame = pl.DataFrame([as_text(column) if column.dtype in (pl.Object, pl.Binary) else column for column in frame])
    if MIXED_JSON not in frame.dtypes:
        buffer = io.BytesIO()
        frame.write_ndjson(buffer)
        return buffer.getvalue()[:-1]
    members = [json.dumps(column.name, ensure_ascii=False) + ":" + _json_values(nameless(column)) for column in frame]
    return pl.select(("{" + pl.concat_str(members, separator=",") + "}").str.join("\n")).item().encode()


def _json_values(column: pl.Series) -> pl.Series:
    if column.dtype == MIXED_JSON:
        return column.struct.field("json").fill_null(_json_values(column.struct.field("text")))
    objects = column.to_frame("v").to_struct().struct.json_encode()
    return objects.str.strip_prefix('{"v":').str.strip_suffix("}")


@contextmanager
def _parquet_sink(file: Any) -> Iterator[Sink]:
    """polars cannot append to a Parquet file, so the batches wait on disk and go through one streaming query."""
    from polars.io.plugins import register_io_source

    schema: dict[str, pl.DataType] = {}

    def write(frame: pl.DataFrame) -> None:
        textual = (pl.Enum, pl.Object, MIXED_JSON)
        frame = pl.DataFrame([as_text(column) if column.dtype in textual else column for column in frame])
        schema.update({name: dtype for name, dtype in frame.schema.items() if schema.get(name, pl.Null) == pl.Null})
        spool.add(frame)

    with open_spool() as spool:
        yield write
        table = register_io_source(
            lambda *_: (align(frame, pl.Schema(schema), "a batch") for frame in spool), schema=schema
        )
        try:
            table.sink_parquet(file)
        except pl.exceptions.PolarsError as error:
            raise OSError(f"cannot write the Parquet file: {error}") from None
