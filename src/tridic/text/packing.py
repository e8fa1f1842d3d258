"""Between a column of texts and the bytes that kernels read and write, with no Python object for a row."""

import numpy as np
import polars as pl

END = 0  # The byte after each cell of packed text.


def pack(texts: pl.Series) -> np.ndarray:
    """The cells as UTF-8, each followed by END. A null is empty, and no cell may hold END itself."""
    cells = texts.alias("").fill_null("").extend_constant("", 1)
    return np.frombuffer(cells.str.join(chr(END)).cast(pl.Binary).item(), np.uint8)


def unpack(packed: np.ndarray) -> pl.Series:
    """The cells of packed text, of which there is at least one."""
    whole = pl.Series([packed[:-1].tobytes()]).cast(pl.String)
    return whole.str.split(chr(END)).explode()
