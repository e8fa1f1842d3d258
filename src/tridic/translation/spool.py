"""Batches of rows kept on disk between passes."""

import io
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import polars as pl

from tridic.files import cache_folder


class Spool:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._sizes: list[int] = []

    def append(self, batch: pl.DataFrame) -> None:
        self._sizes.append(self._file.write(batch.write_ipc_stream(None, compression="lz4").getbuffer()))

    def __iter__(self) -> Iterator[pl.DataFrame]:
        self._file.seek(0)
        return (pl.read_ipc_stream(io.BytesIO(self._file.read(size))) for size in self._sizes)


@contextmanager
def open_spool() -> Iterator[Spool]:
    """The file has no name, so even a kill leaves nothing behind. It avoids /tmp, which is often held in memory."""
    with tempfile.TemporaryFile(dir=cache_folder("translation")) as file:
        yield Spool(file)
