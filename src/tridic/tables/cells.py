"""Values of any type as the text that a person would have typed."""

import datetime
import json
import math
from collections.abc import Sequence
from typing import Any

import polars as pl

# A JSON column that no polars type holds without change. `json` is the source of each value that is no string.
MIXED_JSON = pl.Struct({"text": pl.String, "json": pl.String})
# What a value that is no text is to a spreadsheet.
_KINDS: dict[type, str] = {
    bool: "boolean",
    int: "number",
    float: "number",
    datetime.date: "date",
    datetime.datetime: "datetime",
    datetime.time: "time",
    datetime.timedelta: "duration",
}
VALUE_KIND = pl.Enum(sorted(set(_KINDS.values())))
# A spreadsheet's column, in which each cell has its own kind. That of text is null.
TYPED_TEXT = pl.Struct({"text": pl.String, "kind": VALUE_KIND})
_SPREADSHEET_DIGITS = 15


class JsonNumber(str):
    """A number as the file spells it: 12.50 is not 12.5."""

    __slots__ = ()


def as_text(series: pl.Series) -> pl.Series:
    """Any column as String, with null for an empty cell, no `.0` on a whole number and no time on a plain date."""
    name, dtype, series = series.name, series.dtype, nameless(series)
    if dtype in (MIXED_JSON, TYPED_TEXT):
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


def value_kinds(series: pl.Series) -> pl.Series:
    """The VALUE_KIND of each cell. A number with more digits than a spreadsheet keeps counts as text."""
    dtype, series = series.dtype, nameless(series)
    if dtype == pl.String:
        return pl.Series(dtype=VALUE_KIND).clear(len(series))
    text = as_text(series)
    if dtype == TYPED_TEXT:
        kind = pl.lit(series.struct.field("kind"))
    elif dtype == MIXED_JSON:
        source = pl.lit(series.struct.field("json"))
        kind = pl.when(source.is_in(["true", "false"])).then(pl.lit("boolean"))
        kind = kind.when(source.str.contains(r"^-?[0-9]")).then(pl.lit("number"))
    elif isinstance(dtype, pl.Datetime):
        kind = pl.when(text.str.len_bytes() > len("2024-01-02")).then(pl.lit("datetime")).otherwise(pl.lit("date"))
    else:
        kind = pl.lit("number" if dtype.is_numeric() else _KINDS.get(dtype.to_python()), pl.String)
    is_text = text.is_null()
    if dtype.is_numeric() or dtype in (MIXED_JSON, TYPED_TEXT):
        is_text |= text.str.contains(rf"^-?[0-9]{{{_SPREADSHEET_DIGITS + 1}}}") & (not dtype.is_float())
    return pl.select(pl.when(~is_text).then(kind).cast(VALUE_KIND)).to_series()


def python_kinds(values: Sequence[Any]) -> pl.Series:
    return pl.Series(list(map(_KINDS.get, map(type, values))), dtype=pl.String).cast(VALUE_KIND)


def typed_text(text: pl.Series, kinds: pl.Series) -> pl.Series:
    return pl.DataFrame({"text": text, "kind": kinds.cast(VALUE_KIND)}).to_struct(text.name)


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
    if isinstance(value, datetime.timedelta):
        hours, rest = divmod(abs(value), datetime.timedelta(hours=1))
        return f"{'-' if value.days < 0 else ''}{hours:02}{str(rest)[1:]}"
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
