"""Parking frames on disk, for work that must see all rows before the first can go on."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import polars as pl


class Spool:
    """Gives back the frames that were added. Only the last one is held in memory."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._sizes: list[int] = []
        self._last: list[pl.DataFrame] = []

    def add(self, frame: pl.DataFrame) -> None:
        for earlier in self._last:
            self._sizes.append(self._file.write(earlier.write_ipc(None).getbuffer()))
        self._last = [frame]

    def __iter__(self) -> Iterator[pl.DataFrame]:
        self._file.seek(0)
        for size in self._sizes:
            yield pl.read_ipc(self._file.read(size))
        yield from self._last


@contextmanager
def open_spool(folder: Path | None = None) -> Iterator[Spool]:
    """The file has no name, so even a kill leaves nothing behind."""
    with tempfile.TemporaryFile(dir=folder) as file:
        yield Spool(file)
