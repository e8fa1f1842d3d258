"""Writing a table in the format of its extension, batch by batch, whole or not at all."""

import codecs
import gzip
import io
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from tridic.errors import InputError, UsageError
from tridic.files import PathLike, atomic_path, is_standard_output, is_stream, start_saving
from tridic.runner import start
from tridic.tables.cells import MIXED_JSON, TYPED_TEXT, as_text, nameless, value_kinds
from tridic.tables.columns import THE_TABLE
from tridic.tables.frames import to_polars
from tridic.tables.options import CsvDialect, SheetStyle, Source, chosen_dialect
from tridic.tables.origin import Origin
from tridic.tables.shards import align, format_suffix
from tridic.tables.spool import open_spool

Sink = Callable[[pl.DataFrame], object]

_CSV, _TSV = ("", ".csv"), (".tsv", ".txt")
_JSON = (".jsonl", ".ndjson", ".json")
_WORKBOOKS = (".xlsx", ".xlsm")
_BATCH_ROWS = 50_000
# A signed number and a lone dash are safe. Apostrophes count, so that guarding can be undone.
_FORMULA = r"^'*(?:\s*[=@]|[\t\r]|\s*[+-].*[^\d\s.,%]|\s*[+-].*\n)"


class TableWriter:
    """What `open_writer` gives."""

    def __init__(self, sink: Sink, add_sheet: Callable[[str, pl.DataFrame, bool], object] | None = None) -> None:
        self._sink, self._add_sheet = sink, add_sheet
        self._columns: list[str] | None = None

    def write(self, frame: pl.DataFrame) -> None:
        """Add rows.

        Args:
            frame: The rows. The first frame sets the columns, even if it has no rows.
        """
        self._columns = self._columns or frame.columns
        if frame.columns != self._columns:
            raise UsageError(
                "batch-columns-differ",
                "every batch must have the columns {first:all}, not {given:all}",
                first=self._columns,
                given=frame.columns,
            )
        if frame.width:
            for batch in frame.iter_slices(_BATCH_ROWS) if frame.height else [frame]:
                self._sink(batch)

    def add_sheet(self, name: str, frame: pl.DataFrame, hidden: bool = False) -> None:
        """Add a further table to a workbook. Other formats ignore it.

        Args:
            name: The name of its sheet. In a workbook that is kept, it replaces a sheet of that name.
            frame: The table.
            hidden: Whether the sheet is hidden.
        """
        if self._add_sheet:
            self._add_sheet(name, frame, hidden)


@contextmanager
def open_writer(
    output: PathLike,
    *,
    style: SheetStyle | None = None,
    origin: Origin | None = None,
    dialect: CsvDialect | None = None,
) -> Iterator[TableWriter]:
    """A writer for a table in batches. The file is replaced only when the block ends well.

    Args:
        output: The file, whose extension picks the format. "-" is plain CSV on standard output.
        style: The look of a workbook.
        origin: What `stream_table` has noted of the input, so that the output takes its form.
        dialect: The dialect of a CSV file, in place of that of the input. `csv_dialect` overrules it.
    """
    name = "-" if is_standard_output(output) else os.fspath(output)
    suffix, packed = check_table_name(name), name.lower().endswith(".gz")
    with _open_output(name, packed) as file:
        if suffix in _WORKBOOKS:
            from tridic.tables.formats.xlsx.writer import WorkbookWriter

            book = WorkbookWriter(name, style or SheetStyle(), origin)
            yield TableWriter(book.add_rows, book.add_sheet)
            book.save(file)
            return
        sink: AbstractContextManager[Sink]
        if suffix == ".parquet":
            sink = _parquet_sink(file)
        elif suffix in _JSON:
            sink = _json_sink(file, array=suffix == ".json")
        else:
            sink = _CsvSink(file, name, dialect, origin or Origin())
        with sink as write:
            yield TableWriter(write)


def write_table(
    frame: Source,
    output: PathLike,
    *,
    style: SheetStyle | None = None,
    origin: Origin | None = None,
    dialect: CsvDialect | None = None,
) -> None:
    """Write a whole table.

    Args:
        frame: The table.
        output: As for `open_writer`.
        style: As for `open_writer`.
        origin: As for `open_writer`.
        dialect: As for `open_writer`.
    """
    with open_writer(output, style=style, origin=origin, dialect=dialect) as writer:
        writer.write(to_polars(frame))


def check_table_name(output: PathLike) -> str:
    """The extension of `output`, which must be that of a format that can be written."""
    name = os.fspath(output)
    suffix, packed = format_suffix(name), name.lower().endswith(".gz")
    if suffix not in (*_CSV, *_TSV, *_JSON) and (packed or suffix not in (*_WORKBOOKS, ".parquet")):
        raise UsageError(
            "format-unknown",
            "cannot tell a format from {name}; end it in .csv, .csv.gz, .tsv, .xlsx, .jsonl or .parquet",
            name=name,
        )
    return suffix


def unguard_formulas(text: pl.Expr) -> pl.Expr:
    """Text as it was before a dialect guarded its formulas."""
    return pl.when(text.str.contains(_FORMULA)).then(text.str.strip_prefix("'")).otherwise(text)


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
    streamed = is_stream(name) and format_suffix(name) not in _WORKBOOKS
    with nullcontext(name) if streamed else atomic_path(name) as path, open(path, "ab" if streamed else "wb") as file:
        packer = partial(gzip.GzipFile, "", "wb", compresslevel=3, mtime=0)
        with packer(fileobj=file) if packed else nullcontext(file) as stream:
            yield stream


class _CsvSink:
    """Writes a batch on a thread of its own while the next one is being made."""

    def __init__(self, file: Any, name: str, dialect: CsvDialect | None, origin: Origin) -> None:
        self._file, self._name, self._dialect, self._origin = file, name, dialect, origin
        self._started, self._buffer = False, io.BytesIO()
        self._finish_writing: Callable[[], None] = lambda: None

    def __enter__(self) -> Sink:
        return self._add

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        with suppress(Exception) if failure else nullcontext():
            self._finish_writing()

    def _add(self, frame: pl.DataFrame) -> None:
        finish, self._finish_writing = self._finish_writing, lambda: None
        finish()
        dialect = self._choose_dialect()
        if dialect.separator == ";" or dialect.guard_formulas:
            frame = self._origin.with_types(frame)
        self._finish_writing = start(partial(self._write, frame, dialect))

    def _write(self, frame: pl.DataFrame, dialect: CsvDialect) -> None:
        columns = [_csv_cells(nameless(column), dialect).alias(column.name) for column in frame]
        blank = False
        if len(columns) == 1:  # Unquoted, an empty or blank cell would make a blank line, which is no row.
            text = nameless(columns[0]).cast(pl.String).fill_null("")
            columns, blank = [text.alias(columns[0].name)], text.str.contains(r"^\s+$").any()
        # Through a buffer, so that a full disk or a closed pipe raises Python's own error.
        buffer = self._buffer
        buffer.seek(0)
        buffer.write(codecs.BOM_UTF8 if dialect.for_excel and not self._started else b"")
        pl.DataFrame(columns).write_csv(
            buffer,
            include_header=not self._started,
            separator=dialect.separator,
            line_terminator="\r\n" if dialect.for_excel else "\n",
            quote_style="always" if blank else None,
        )
        self._file.write(buffer.getbuffer()[: buffer.tell()])
        start_saving(self._file)
        self._started = True

    def _choose_dialect(self) -> CsvDialect:
        """Not before the first rows come, since only then has the input been seen."""
        default = None if self._name == "-" else self._dialect or self._origin.dialect
        dialect = chosen_dialect.get() or default or CsvDialect()
        if self._dialect and self._dialect.guard_formulas:
            dialect = replace(dialect, guard_formulas=True)
        return replace(dialect, separator="\t") if format_suffix(self._name) in _TSV else dialect


def _csv_cells(column: pl.Series, dialect: CsvDialect) -> pl.Series:
    decimal_commas = dialect.separator == ";"
    if not (decimal_commas or dialect.guard_formulas):
        return column if column.dtype in (pl.String, pl.Enum, pl.Categorical, pl.Boolean) else as_text(column)
    text, kinds = as_text(column), value_kinds(column)
    cells: Any = pl.when(kinds == "number").then(text.str.replace(".", ",", literal=True) if decimal_commas else text)
    if dialect.guard_formulas:
        cells = cells.when(kinds.is_null() & text.str.contains(_FORMULA)).then("'" + text)
    return pl.select(cells.otherwise(text)).to_series()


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
    textual = (pl.Object, pl.Binary, TYPED_TEXT)
    frame = pl.DataFrame([as_text(column) if column.dtype in textual else column for column in frame])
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
        textual = (pl.Enum, pl.Object, MIXED_JSON, TYPED_TEXT)
        frame = pl.DataFrame([as_text(column) if column.dtype in textual else column for column in frame])
        schema.update({name: dtype for name, dtype in frame.schema.items() if schema.get(name, pl.Null) == pl.Null})
        spool.add(frame)

    with open_spool() as spool:
        yield write
        table = register_io_source(
            lambda *_: (align(frame, pl.Schema(schema), THE_TABLE) for frame in spool), schema=schema
        )
        try:
            table.sink_parquet(file)
        except pl.exceptions.PolarsError as error:
            raise InputError("parquet-unwritten", "cannot write the Parquet file: {cause}", cause=str(error)) from None
