"""JSON Lines and JSON arrays of objects, with every value kept as it is spelt."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import polars as pl

from tridic.errors import InputError
from tridic.messages import Message
from tridic.tables.cells import MIXED_JSON, JsonNumber, json_source, text_series, value_text
from tridic.tables.formats.other_tools import Record, flatten_label_studio
from tridic.tables.limits import MAX_ROW_BYTES, MB, check_width
from tridic.tables.shards import format_suffix
from tridic.tables.spool import open_spool

_AS_SPELT: dict[str, Any] = {"parse_int": JsonNumber, "parse_float": JsonNumber, "parse_constant": lambda _: None}
_DECODER = json.JSONDecoder(**_AS_SPELT, strict=False)  # It takes a raw tab or line break in a string.
# Between records: commas, comment lines, and the code fence that comes along from a chat or a README.
_GAP = re.compile(r"(?:[\s,\ufeff]+|(?://|```)[^\r\n]*(?=[\r\n]))*+")
_START = re.compile(_GAP.pattern + r'(\[\s*(\]\s*$|\{)|\{\s*["}])')


def looks_like_json(sample: str) -> bool:
    return _START.match(sample) is not None


def read_json(blocks: Iterator[bytes], name: str | Message, keep_types: bool) -> Iterator[pl.DataFrame]:
    """A key or a type may first appear in the last record, so all are parsed before any is given out."""
    dtypes: dict[str, set[pl.DataType]] = {}
    with open_spool() as spool:
        for records in flatten_label_studio(_unwrapped(_records(blocks, name), name), name):
            keys = dict.fromkeys(chain.from_iterable(dict.fromkeys(map(tuple, records))))
            check_width(name, len(keys | dtypes))
            try:
                columns = [_column([record.get(key) for record in records], keep_types).alias(key) for key in keys]
            except RecursionError:
                raise InputError(
                    "json-too-deep", "{name} has a record that is nested too deeply; flatten it", name=name
                ) from None
            for column in columns:
                dtypes.setdefault(column.name, set()).update([column.dtype] if column.count() else [])
            spool.add(pl.DataFrame(columns, height=len(records)))
        if not dtypes:
            raise InputError(
                "json-empty", "{name} is empty; a table needs at least one JSON object with a key", name=name
            )
        schema = {key: MIXED_JSON if len(seen) > 1 else next(iter(seen), pl.String()) for key, seen in dtypes.items()}
        for frame in spool:
            yield pl.DataFrame([_conform(frame, key, dtype).alias(key) for key, dtype in schema.items()])


def _unwrapped(batches: Iterator[list[Record]], name: str | Message) -> Iterator[list[Record]]:
    """A file that is one object may be a whole table: `{"books": [rows]}`, or by columns, as pandas writes it."""
    batches = filter(None, batches)
    start = list(islice(batches, 2))
    if sum(map(len, start)) == 1 and format_suffix(name) not in (".jsonl", ".ndjson"):
        whole = start[0][0]
        tables = [value for value in whole.values() if isinstance(value, list) and set(map(type, value)) == {dict}]
        columns = [dict(enumerate(value)) if isinstance(value, list) else value for value in whole.values()]
        if columns and all(isinstance(column, dict) and column.keys() == columns[0].keys() for column in columns):
            start = [[dict(zip(whole, (column[key] for column in columns), strict=True)) for key in columns[0]]]
        # With a text of its own, the object is one row that happens to hold a list.
        if len(tables) == 1 and str not in map(type, whole.values()):
            start = tables
    return chain(start, batches)


def _records(blocks: Iterator[bytes], name: str | Message) -> Iterator[list[Record]]:
    text, line, in_array = "", 1, False
    for block in chain(blocks, [None]):
        text += "\n" if block is None else block.decode()
        records, position = _plain_lines(text)
        fault = None
        while (position := _GAP.match(text, position).end()) < len(text):  # type: ignore[union-attr]
            if text[position] == "{":
                try:
                    record, position = _DECODER.raw_decode(text, position)
                except json.JSONDecodeError as error:
                    fault = Message(
                        "json-invalid",
                        "this record is not valid JSON ({cause})",
                        cause=error.msg.removesuffix(" at").lower(),
                    )
                    break
                except RecursionError:
                    fault = Message("json-record-deep", "this record is nested too deeply")
                    break
                records.append(record)
            elif text[position] == ("]" if in_array else "["):
                position, in_array = position + 1, not in_array
            else:
                fault = Message("json-not-object", "a row must be a JSON object, {{...}}")
                break
        line += text.count("\n", 0, position)
        text = text[position:]
        if block is None and in_array and not fault:
            fault = Message("json-cut", "the array is never closed, so the file may be cut")
        # Until then, the fault may only be that the block ends within a record.
        if fault and (block is None or len(text) > MAX_ROW_BYTES):
            if block is not None:
                fault = Message(
                    "json-or-too-long",
                    "{fault}, or it is over the limit of {most} MB",
                    fault=fault,
                    most=MAX_ROW_BYTES // MB,
                )
            raise InputError(
                "json-line",
                "{name}, line {line}: {fault}; mend or remove it: {text!r}",
                name=name,
                line=line,
                fault=fault,
                text=text[:60],
            )
        yield records


def _plain_lines(text: str) -> tuple[list[Record], int]:
    """The records on the whole lines of `text`, and where they end. As one array they parse twice as fast."""
    end = max(text.rfind("\n"), 0)
    try:
        records = json.loads("[" + text[:end].lstrip().replace("\n", ",\n") + "]", **_AS_SPELT)
    except (json.JSONDecodeError, RecursionError):
        return [], 0
    return (records, end) if set(map(type, records)) == {dict} else ([], 0)


def _column(values: list[Any], keep_types: bool) -> pl.Series:
    kinds = set(map(type, values)) - {type(None)}
    text = text_series("", values if kinds <= {str, JsonNumber} else [value_text(value) for value in values])
    if kinds <= {str} or not keep_types:
        return text
    if kinds == {bool}:
        return pl.Series(values, dtype=pl.Boolean)
    if kinds == {JsonNumber}:
        for dtype in (pl.Int64, pl.Float64):
            numbers = text.cast(dtype, strict=False)
            if numbers.cast(pl.String).equals(text):
                return numbers
        return _mixed(text, text)
    sources = [None if value is None or type(value) is str else json_source(value) for value in values]
    return _mixed(text, text_series("", sources))


def _mixed(text: pl.Series, sources: pl.Series) -> pl.Series:
    return pl.DataFrame({"text": text, "json": sources}).to_struct()


def _conform(frame: pl.DataFrame, key: str, dtype: pl.DataType) -> pl.Series:
    column = frame.get_column(key, default=None)
    if column is None or not column.count():
        return pl.Series(dtype=dtype).clear(frame.height)
    if column.dtype == dtype:
        return column
    text = column.cast(pl.String)
    return _mixed(text, text.clear(len(text)) if column.dtype == pl.String else text)
