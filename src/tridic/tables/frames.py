"""Tables that are already in memory."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from tridic.errors import UsageError
from tridic.tables.cells import as_text, text_series, value_text
from tridic.tables.header import unique_names


def is_frame(table: Any) -> bool:
    """Whether it is a polars or pandas frame, an Arrow table or a Hugging Face data set."""
    return isinstance(table, pl.LazyFrame) or hasattr(table, "columns") or hasattr(table, "column_names")


def to_polars(table: Any) -> pl.DataFrame:
    """What `is_frame` accepts, a list of dicts or a dict of lists as a polars frame. Mixed columns become text."""
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        return table.collect() if isinstance(table, pl.LazyFrame) else table
    if hasattr(table, "iloc") and hasattr(table, "columns"):
        names = unique_names([str(name) for name in table.columns])
        return pl.DataFrame([_from_pandas(name, table.iloc[:, index]) for index, name in enumerate(names)])
    if isinstance(table, Mapping):
        return _from_columns(table)
    if hasattr(table, "with_format") and hasattr(table, "__len__"):
        return _from_dataset(table)
    if hasattr(table, "__arrow_c_stream__") and is_frame(table):
        return pl.DataFrame(table)
    rows: list[Any] = list(table) if isinstance(table, Iterable) else [None]
    if all(isinstance(row, Mapping) for row in rows):
        keys = dict.fromkeys(key for row in rows for key in row)
        return pl.DataFrame([_from_values(str(key), [row.get(key) for row in rows]) for key in keys])
    raise UsageError(
        "not-a-table",
        "this {kind} is no table; give a path, a data frame, a list of dicts or a dict of lists",
        kind=type(table).__name__,
    )


def add_to_pandas(table: Any, added: pl.DataFrame) -> Any:
    """A copy of a pandas frame with further columns. Its index and its own columns stay as they are."""
    return table.assign(**{column.name: column.to_numpy() for column in added})


def _from_columns(columns: Mapping[Any, Any]) -> pl.DataFrame:
    if any(map(is_frame, columns.values())):
        raise UsageError("table-of-splits", "these are several tables; choose one of {names:all}", names=list(columns))
    made = []
    for name, values in columns.items():
        if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
            raise UsageError("column-no-list", "the column '{name}' is no list; give a list for each column", name=name)
        if hasattr(values, "iloc"):
            made.append(_from_pandas(str(name), values))
        else:
            made.append(_from_values(str(name), values.tolist() if hasattr(values, "tolist") else list(values)))
    if len(set(map(len, made))) > 1:
        lengths = [f"{column.name} ({len(column)})" for column in made]
        raise UsageError("columns-uneven", "the columns differ in length: {lengths:all}", lengths=lengths)
    return pl.DataFrame(made)


def _from_dataset(dataset: Any) -> pl.DataFrame:
    """A Hugging Face data set. It numbers the classes of a ClassLabel, with -1 for none; they get their names."""
    table = pl.DataFrame(dataset.with_format("arrow")[:])
    for name, feature in dataset.features.items():
        if names := getattr(getattr(feature, "feature", feature), "names", None):
            numbers, named = table[name], pl.element().replace_strict(dict(enumerate(names)), default=None)
            cells = numbers.list.eval(named) if numbers.dtype == pl.List else numbers.implode().list.eval(named).item()
            table = table.with_columns(cells.alias(name))
    return table


def _from_pandas(name: str, column: Any) -> pl.Series:
    # polars' own conversion needs pyarrow, and fails on a column that mixes numbers with text.
    if type(column.dtype).__module__.startswith("numpy") and column.dtype.kind in "biufMm":
        values = column.to_numpy()
        unit = {"M": "datetime64[us]", "m": "timedelta64[us]"}.get(values.dtype.kind, values.dtype)
        return pl.Series(name, values.astype(unit), nan_to_null=True)
    return _from_values(name, column.astype(object).where(column.notna(), None).tolist())


def _from_values(name: str, values: list[Any]) -> pl.Series:
    kinds = set(map(type, values)) - {type(None)}
    if any(issubclass(kind, np.generic) for kind in kinds):
        values = [value.item() if isinstance(value, np.number | np.bool_) else value for value in values]
        kinds = set(map(type, values)) - {type(None)}
    if kinds <= {str}:
        return text_series(name, values)
    if kinds in ({bool}, {float}) or (kinds == {int} and all(abs(value or 0) < 2**63 for value in values)):
        return pl.Series(name, values)
    return as_text(text_series(name, [value_text(value) for value in values]))
