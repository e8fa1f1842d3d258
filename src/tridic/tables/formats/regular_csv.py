"""polars' CSV reader, used only on bytes that it is sure to read right.

On a stray quote it can lose rows, and it pads short ones, both without a word. So a block is checked first.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from tridic.tables.cells import as_text
from tridic.tables.formats.dialect import Dialect

_QUOTE, _LF, _CR = b'"\n\r'


class Parsed(NamedTuple):
    rows: pl.DataFrame
    size: int  # Bytes used; the rest is an unfinished row.
    lines: int


def parse_regular(data: bytes, dialect: Dialect) -> Parsed | None:
    """The whole rows at the start of `data`, or None unless all are well quoted and as wide as the header."""
    separator, width = ord(dialect.separator), len(dialect.header)
    codes = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(codes == _QUOTE) if dialect.quoted else np.empty(0, np.intp)

    def unquoted(places: np.ndarray) -> np.ndarray:
        return places[np.searchsorted(quotes, places) % 2 == 0]

    size = _whole_rows(data, quotes)
    if not size:
        return None
    codes, quotes = codes[:size], quotes[: np.searchsorted(quotes, size)]
    is_break = codes == _LF
    lines = breaks = int(np.count_nonzero(is_break))
    returns_at_ends = 0
    opening, closing = quotes[0::2], quotes[1::2]
    # A quote at the very start looks back at index -1, which is a line break too.
    if not (
        np.isin(codes[opening - 1], (separator, _LF, _QUOTE)).all()
        and np.isin(codes[closing + 1], (separator, _LF, _CR, _QUOTE)).all()
    ):
        return None
    if _CR in data:
        returns = np.flatnonzero(codes == _CR)
        lone = returns[codes[returns + 1] != _LF]
        if len(unquoted(lone)):
            return None
        lines, returns_at_ends = lines + len(lone), len(unquoted(returns))

    names = [str(position) for position in range(width)]
    try:
        # The header line also keeps polars from taking a first cell such as x^2 for a compression mark.
        rows = pl.read_csv(
            b"".join([dialect.separator.join(names).encode(), b"\n", memoryview(data)[:size]]),
            separator=dialect.separator,
            quote_char='"' if dialect.quoted else None,
            schema=dict.fromkeys(names, pl.String),
            truncate_ragged_lines=False,
        )
    except pl.exceptions.PolarsError:
        return None
    if rows.height != breaks and rows.height != len(unquoted(np.flatnonzero(is_break))):
        return None
    if dialect.separator == "\t" and lines != rows.height:  # Perhaps two stray quotes, lines apart.
        return None
    # Every byte must be in a cell or be punctuation. A padded row comes out with more separators than it had.
    escaped_quotes = np.count_nonzero(codes[closing + 1] == _QUOTE)
    punctuation = rows.height * width + len(quotes) - escaped_quotes + returns_at_ends
    in_cells = sum(rows.select(pl.all().str.len_bytes().sum()).row(0))
    if in_cells + punctuation != size:
        return None
    if width == 1:
        if rows.to_series().str.contains(r"^\s+$").any():
            return None
        rows = rows.drop_nulls()
    if (closing - opening == 1).any():  # polars keeps "" apart from an empty cell.
        rows = pl.DataFrame([as_text(column) for column in rows])
    return Parsed(rows, size, lines)


def _whole_rows(data: bytes, quotes: np.ndarray) -> int:
    """The size of `data` up to its last line break outside quotes."""
    end = data.rfind(_LF)
    while (before := np.searchsorted(quotes, end)) % 2:
        end = data.rfind(_LF, 0, quotes[before - 1])
    return end + 1
