"""Tables that are already in memory."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from tridic.errors import UsageError
from tridic.tables.cells import as_text, text_series, value_text
from tridic.tables.header import unique_names


def to_polars(table: Any) -> pl.DataFrame:
    """A polars or pandas frame or a list of dicts as a polars frame. Columns of mixed types become text."""
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        return table.collect() if isinstance(table, pl.LazyFrame) else table
    if hasattr(table, "iloc") and hasattr(table, "columns"):
        names = unique_names([str(name) for name in table.columns])
        return pl.DataFrame([_from_pandas(name, table.iloc[:, index]) for index, name in enumerate(names)])
    if isinstance(table, Sequence) and all(isinstance(row, Mapping) for row in table):
        keys = dict.fromkeys(key for row in table for key in row)
        return pl.DataFrame([_from_values(str(key), [row.get(key) for row in table]) for key in keys])
    raise UsageError(
        "not-a-table",
        "this {kind} is no table; give a path, a polars or pandas frame or a list of dicts",
        kind=type(table).__name__,
    )


def add_to_pandas(table: Any, added: pl.DataFrame) -> Any:
    """A copy of a pandas frame with further columns. Its index and its own columns stay as they are."""
    return table.assign(**{column.name: column.to_numpy() for column in added})


def _from_pandas(name: str, column: Any) -> pl.Series:
    # polars' own conversion needs pyarrow, and fails on a column that mixes numbers with text.
    if type(column.dtype).__module__.startswith("numpy") and column.dtype.kind in "biufMm":
        values = column.to_numpy()
        unit = {"M": "datetime64[us]", "m": "timedelta64[us]"}.get(values.dtype.kind, values.dtype)
        return pl.Series(name, values.astype(unit), nan_to_null=True)
    return _from_values(name, column.astype(object).where(column.notna(), None).tolist())


def _from_values(name: str, values: list[Any]) -> pl.Series:
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {str}:
        return text_series(name, values)
    if kinds in ({bool}, {float}) or (kinds == {int} and all(abs(value or 0) < 2**63 for value in values)):
        return pl.Series(name, values)
    return as_text(text_series(name, [value_text(value) for value in values]))
