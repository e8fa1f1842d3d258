"""Writing a table in the format of its extension."""

import gzip
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from tridic.files import PathLike, atomic_path
from tridic.tables.options import SheetStyle


class TableWriter:
    def __init__(self) -> None:
        self.frames: list[pl.DataFrame] = []

    def write(self, frame: pl.DataFrame) -> None:
        self.frames.append(frame)


@contextmanager
def open_writer(output: PathLike, *, style: SheetStyle | None = None) -> Iterator[TableWriter]:
    writer = TableWriter()
    yield writer
    frame, name = pl.concat(writer.frames), os.fspath(output)
    if name == "-":
        sys.stdout.write(frame.write_csv())
        return
    with atomic_path(output) as path:
        if name.endswith(".xlsx"):
            with path.open("wb") as file:
                frame.write_excel(file)
        elif name.endswith(".parquet"):
            frame.write_parquet(path)
        else:
            data = (
                frame.write_ndjson() if ".jsonl" in name else frame.write_csv(separator="\t" if ".tsv" in name else ",")
            )
            path.write_bytes(gzip.compress(data.encode()) if name.endswith(".gz") else data.encode())


def write_table(frame: pl.DataFrame, output: PathLike, *, style: SheetStyle | None = None) -> None:
    with open_writer(output, style=style) as writer:
        writer.write(frame)
