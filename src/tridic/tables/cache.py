"""Tables that take seconds to make from what is installed, kept in the user's cache folder."""

from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256

import polars as pl

from tridic.errors import TridicError
from tridic.files import atomic_path, cache_folder


def cached_table(name: str, source: bytes, make: Callable[[], pl.DataFrame]) -> pl.DataFrame:
    """What `make` gives. `source` must change whenever that does. With no folder to write to, it is made each time."""
    file_name = f"{name} {sha256(source + pl.__version__.encode()).hexdigest()[:16]}.arrow"
    with suppress(OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return pl.read_ipc((cache_folder("tables") / file_name).read_bytes())
    table = make()
    with suppress(OSError, TridicError):
        folder = cache_folder("tables")
        for outdated in folder.glob(f"{name} *.arrow"):
            outdated.unlink()
        with atomic_path(folder / file_name) as partial, partial.open("wb") as file:
            table.write_ipc(file)
    return table
