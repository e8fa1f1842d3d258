"""Reading a table from any source."""

import csv
import gzip
import io
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from tridic.errors import InputError
from tridic.tables.cells import as_text
from tridic.tables.options import ReadOptions, Source


def read_table(source: Source, options: ReadOptions | None = None, *, expect: Sequence[str] = ()) -> pl.DataFrame:
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        if name != "-" and not os.path.exists(name):
            raise InputError(f"{name}: no such file")
        data = sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
        data = gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data
        if not data.strip():
            raise InputError(f"{name} is empty")
        if data[:2] == b"PK":
            frame = pl.read_excel(data, infer_schema_length=0)
        elif data[:4] == b"PAR1":
            frame = pl.read_parquet(data)
        elif data[:1] == b"{":
            frame = pl.read_ndjson(data)
        else:
            text = data.decode("utf-8-sig")
            separator = max(",;\t", key=text.partition("\n")[0].count)
            header, *rows = filter(None, csv.reader(io.StringIO(text, newline=""), delimiter=separator))
            frame = pl.DataFrame(rows, schema=dict.fromkeys(header, pl.String), orient="row")
    else:
        frame = pl.DataFrame(source)
    return pl.DataFrame([as_text(column) for column in frame])


def stream_table(
    source: Source,
    options: ReadOptions | None = None,
    *,
    expect: Sequence[str] = (),
    keep_types: bool = False,
    batch_rows: int = 50_000,
) -> Iterator[pl.DataFrame]:
    frame = read_table(source, options, expect=expect)
    yield from frame.iter_slices(batch_rows) if frame.height else [frame]
