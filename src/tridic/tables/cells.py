"""Values of any type as the text that a person would have typed."""

import datetime
import json
import math
from typing import Any

import polars as pl

# A JSON column that no polars type holds without change. `json` is the source of each value that is no string.
MIXED_JSON = pl.Struct({"text": pl.String, "json": pl.String})


class JsonNumber(str):
    """A number as the file spells it: 12.50 is not 12.5."""

    __slots__ = ()


def as_text(series: pl.Series) -> pl.Series:
    """Any column as String, with null for an empty cell, no `.0` on a whole number and no time on a plain date."""
    name, dtype, series = series.name, series.dtype, nameless(series)
    if dtype == MIXED_JSON:
        text = series.struct.field("text")
    elif dtype.is_float():
        text = series.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    elif isinstance(dtype, pl.Datetime):
        zone = "%:z" if dtype.time_zone else ""
        text = series.dt.to_string(f"%Y-%m-%d %H:%M:%S%.f{zone}").str.strip_suffix(" 00:00:00")
    elif dtype.is_nested() or dtype in (pl.Object, pl.Binary, pl.Duration, pl.Time):
        text = text_series("", [value_text(value) for value in series.to_list()])
    else:
        text = series.cast(pl.String)
    return (text.replace("", None) if text.str.len_bytes().min() == 0 else text).alias(name)


def nameless(series: pl.Series) -> pl.Series:
    """polars takes a name such as `*` or `^a$` for a pattern, even within the methods of that one series."""
    return series.alias("")


def text_series(name: str, values: list[str | None]) -> pl.Series:
    try:
        return pl.Series(name, values, pl.String)
    except UnicodeEncodeError:  # Half of an emoji, as is left when a text is cut by UTF-16 length.
        mended = [value and value.encode("utf-16", "surrogatepass").decode("utf-16", "replace") for value in values]
        return pl.Series(name, mended, pl.String)


def value_text(value: Any) -> str | None:
    """One Python value as text. A list of plain values, such as authors, is joined with semicolons."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return None if math.isnan(value) else str(value).removesuffix(".0")
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, list | tuple) and not any(isinstance(item, list | tuple | dict) for item in value):
        return "; ".join(filter(None, map(value_text, value)))
    if isinstance(value, list | tuple | dict):
        return json_source(value)
    return value_text(value.tolist()) if hasattr(value, "tolist") else str(value)


def json_source(value: Any) -> str:
    if isinstance(value, JsonNumber):
        return str(value)
    if isinstance(value, dict):
        return "{" + ",".join(f"{json_source(str(key))}:{json_source(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(json_source, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=value_text)
