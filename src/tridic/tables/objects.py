"""What Python callers hold in their hands, as tables: texts in any container, and labels that are not text."""

import glob
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import polars as pl

from tridic.errors import InputError, UsageError
from tridic.tables.cells import text_series, value_text
from tridic.tables.frames import is_frame, to_polars
from tridic.tables.shards import TABLE_SUFFIXES, format_suffix, shard_paths

LabelType = Literal["int", "float", "bool", "text"]
_DTYPES = {"int": pl.Int64, "float": pl.Float64}
_LONGEST_PATH = 4096


def names_table(source: object) -> bool:
    """Whether `source` is meant as a path. A string is, if it names a table or plainly is the name of a lost one."""
    if not isinstance(source, str):
        return isinstance(source, os.PathLike)
    if len(source) > _LONGEST_PATH or "://" in source or "\0" in source:
        return False
    is_one_word = len(source.split()) == 1
    if os.path.isfile(source) or (format_suffix(source) in TABLE_SUFFIXES and is_one_word):
        return True
    is_pattern = glob.has_magic(source) and os.path.isdir(os.path.dirname(source).partition("*")[0])
    try:
        return bool(source.strip("./\\*") and (os.path.isdir(source) or is_pattern) and shard_paths(source))
    except InputError:
        return False


def rows_to_polars(rows: Any, needed: Sequence[str], inputs: Sequence[str]) -> pl.DataFrame:
    """A table, or else one text or many, or tuples of texts.

    Texts go into the one `needed` column. Tuples fill the `needed` columns, or all the `inputs`.
    """
    if is_frame(rows):
        return to_polars(rows)
    if isinstance(rows, Mapping):
        is_record = any(value is None or isinstance(value, str) for value in rows.values())
        return to_polars([rows] if is_record else rows)
    items = as_list(rows)
    if items and isinstance(items[0], Mapping):
        return to_polars(items)
    if not items:
        return pl.DataFrame(schema=dict.fromkeys(needed, pl.String))
    columns = columns_of_items(items)
    names = needed if len(columns) == len(needed) else inputs
    if len(columns) != len(names):
        raise InputError(
            "needs-columns", "this model reads the columns {names:all}; give a table or records", names=needed
        )
    return pl.DataFrame([text_column(name, cells) for name, cells in zip(names, columns, strict=True)])


def as_list(items: Any) -> list[Any]:
    """The items of a series, an array or any other iterable, with None for a missing one. A string is one item."""
    if isinstance(items, str):
        return [items]
    if hasattr(items, "toarray") or (
        getattr(getattr(items, "dtype", None), "kind", "") in ("f", "i") and items.ndim > 1
    ):
        raise UsageError(
            "numbers-for-text",
            "this is a sparse or dense matrix of numbers, such as a vectorizer makes; give the texts themselves",
        )
    if hasattr(items, "iloc"):
        return items.astype(object).where(items.notna(), None).tolist()
    if not isinstance(items, Iterable) or isinstance(items, bytes):
        raise UsageError("not-texts", "this {kind} is neither texts nor a table", kind=type(items).__name__)
    for method in ("to_pylist", "to_list", "tolist"):  # Arrow, polars, numpy.
        if hasattr(items, method):
            return getattr(items, method)()
    return list(items)


def columns_of_items(items: Sequence[Any]) -> list[Sequence[Any]]:
    """One column for plain items; for tuples or lists, a column for each of their places."""
    if not items or not isinstance(items[0], list | tuple):
        return [items]
    if any(not isinstance(item, list | tuple) or len(item) != len(items[0]) for item in items):
        raise InputError("rows-uneven", "the rows have different numbers of texts; give each the same number")
    return list(zip(*items, strict=True))


def text_column(name: str, cells: Sequence[Any]) -> pl.Series:
    is_text = set(map(type, cells)) <= {str, type(None)}
    return text_series(name, list(cells if is_text else map(value_text, cells)))


def label_type(column: pl.Series) -> LabelType | None:
    """The kind of a column's values; None if it has none."""
    if column.null_count() == len(column):
        return None
    if column.dtype.is_numeric():
        return "int" if column.dtype.is_integer() else "float"
    return "bool" if column.dtype == pl.Boolean else "text"


def typed_classes(classes: Sequence[str], kind: LabelType | None) -> pl.Series:
    """The classes as values of that kind, or as text unless every one of them is such a value."""
    names = pl.Series(classes, dtype=pl.String)
    if kind == "bool":
        typed = names.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None)
    else:
        typed = names.cast(_DTYPES.get(kind or "", pl.String), strict=False)
    return names if typed.has_nulls() else typed
