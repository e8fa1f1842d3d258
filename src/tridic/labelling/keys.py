"""Knowing a row again by its text, wherever it stands in the file."""

from collections.abc import Callable, Iterator, Mapping
from itertools import groupby

import numpy as np
import polars as pl

from tridic.errors import InputError
from tridic.labelling.store import Cells
from tridic.tables.roles import Roles
from tridic.text.tokens import fingerprints

Reader = Callable[[pl.DataFrame], pl.DataFrame]  # From a user's table to the columns that a model reads.


def row_keys(inputs: pl.DataFrame, roles: Roles) -> pl.Series:
    """A key for each row of a model's inputs; null for a row with no text.

    Rows that differ only in case, accents or spacing are one row to a model, and get one key. A turn's key also
    tells its dialogue and which of the equal turns there it is: "okay" is no one thing.
    """
    prints = fingerprints(inputs, sorted(roles.fields))
    keys = "r" + pl.Series(prints).cast(pl.String)  # The letter keeps a spreadsheet from rounding it.
    if roles.dialogue:
        names = inputs[roles.dialogue].str.strip_chars().replace("", None).forward_fill().fill_null("")
        turns = (keys + "@" + names).to_frame("turn")
        keys = turns.select(pl.format("{}#{}", "turn", pl.int_range(pl.len()).over("turn"))).to_series()
    return keys.scatter(np.flatnonzero(prints == 0), None).alias("key")


def stored_tables(rows: Mapping[str, Cells]) -> Iterator[pl.DataFrame]:
    """A database's rows in order. They may come from files with different headers, so there may be several tables."""
    for headers, run in groupby(rows.values(), key=tuple):
        yield pl.DataFrame(list(run), dict.fromkeys(headers, pl.String))


def stored_inputs(rows: Mapping[str, Cells], read: Reader, roles: Roles) -> pl.DataFrame:
    """What `read` gives for a database's rows."""
    parts = [pl.DataFrame(schema=dict.fromkeys(roles.inputs, pl.String))]
    for table in stored_tables(rows):
        try:
            parts.append(read(table).select(roles.inputs))
        except InputError:  # Rows of some other kind of table: they match nothing here.
            parts.append(parts[0].clear(table.height))
    return pl.concat(parts)
