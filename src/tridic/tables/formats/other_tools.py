"""Training data as other tools keep it: fastText's lines, a folder for each class, Label Studio and doccano."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import polars as pl

from tridic.messages import Message, collect_notices, notify
from tridic.tables.byte_stream import readable_name, utf8_blocks
from tridic.tables.cells import as_text, value_text

Record = dict[str, Any]

_FASTTEXT_LABEL = r"(?:^|\s)__label__\S+"
_DOCCANO_COLUMNS = {"id", "text", "label", "Comments"}
_STUDIO_VALUES = ("choices", "taxonomy", "rating", "number")


def text_lines(blocks: Iterable[bytes]) -> Iterator[pl.Series]:
    """The lines of UTF-8 text, block by block."""
    rest = b""
    for block in blocks:
        rest += block
        # A carriage return at the very end may be the first half of a Windows line end.
        end = max(rest.rfind(b"\n"), rest.rfind(b"\r", 0, -1)) + 1
        yield pl.Series(rest[:end].splitlines(), dtype=pl.Binary).cast(pl.String)
        rest = rest[end:]
    yield pl.Series(rest.splitlines(), dtype=pl.Binary).cast(pl.String)


def looks_like_fasttext(sample: str) -> bool:
    """A table may hold such labels too, but not in its header."""
    return re.search(_FASTTEXT_LABEL, sample.lstrip().partition("\n")[0]) is not None


def read_fasttext(blocks: Iterable[bytes], name: str | Message) -> Iterator[pl.DataFrame]:
    notify("fasttext-read", "{name}: reading fastText's format as the columns text and label", name=name)
    line = pl.col("line")
    labels = line.str.extract_all(_FASTTEXT_LABEL).list.eval(pl.element().str.replace(r"^\s?__label__", ""))
    for lines in text_lines(blocks):
        rows = lines.to_frame("line").filter(line.str.contains(r"\S"))
        yield rows.select(
            text=line.str.replace_all(_FASTTEXT_LABEL, "").str.strip_chars().replace("", None),
            label=labels.list.join("; ").replace("", None),
        )


def read_class_folders(folder: str, paths: Sequence[str], encoding: str | None) -> pl.DataFrame:
    """A row for each file, labelled with the name of its folder."""
    notify("class-folders-read", "{name}: reading a folder for each class as the columns text and label", name=folder)
    rows = []
    with collect_notices() as notices:
        for path in paths:
            with open(path, "rb") as file:
                text = b"".join(utf8_blocks(iter([file.read()]), path, encoding)).decode()
            place = readable_name(os.path.relpath(path, folder)).replace(os.sep, "/")
            rows.append((place, text.strip(), place.partition("/")[0]))
    for notice in notices[:1]:  # Files of one collection are saved alike.
        notify(notice)
    return pl.DataFrame(rows, dict.fromkeys(("file_id", "text", "label"), pl.String), orient="row")


def flatten_label_studio(batches: Iterable[list[Record]], name: str | Message) -> Iterator[list[Record]]:
    """Label Studio's tasks as rows, with a column for each field of their data and for each question."""
    is_export = None
    for records in batches:
        if is_export is None and records:
            first = records[0]
            is_export = isinstance(first.get("data"), dict) and isinstance(first.get("annotations"), list)
            if is_export:
                columns = list(dict.fromkeys(key for task in records for key in _task_row(task)))
                notify(
                    "label-studio-read",
                    "{name}: reading a Label Studio export as the columns {columns}",
                    name=name,
                    columns=columns,
                )
        yield list(map(_task_row, records)) if is_export else records


def _task_row(task: Record) -> Record:
    """Of several annotations, the one marked as the ground truth counts, or else the last one."""
    data = task.get("data")
    row = {"id": task.get("id"), **(data if isinstance(data, dict) else {"data": data})}
    annotations = [one for one in _objects(task.get("annotations")) if not one.get("was_cancelled")]
    chosen = max(reversed(annotations), key=lambda one: bool(one.get("ground_truth")), default={})
    for result in _objects(chosen.get("result")):
        if (answer := _answer(result.get("value"))) is not None:
            row[str(result.get("from_name") or "label")] = answer
    return row


def _objects(value: Any) -> list[Record]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _answer(value: Any) -> str | None:
    """An answer about the whole text. One with a `start` is about a stretch of it."""
    if not isinstance(value, dict) or "start" in value:
        return None
    answer = next((value[key] for key in _STUDIO_VALUES if key in value), None)
    if isinstance(answer, list):
        answer = [" > ".join(map(str, item)) if isinstance(item, list) else item for item in answer]
    return value_text(answer)


def join_exported_labels(frame: pl.DataFrame) -> pl.DataFrame:
    """Several labels in a cell as `a; b`: doccano's CSV has `a#b`, and Label Studio's flat exports have JSON."""
    if set(frame.columns) == _DOCCANO_COLUMNS and frame["label"].dtype == pl.String:
        return frame.with_columns(pl.col("label").str.replace_all(r"#([^#;])", "; $1"))
    if not {"annotation_id", "annotator"} <= set(frame.columns):
        return frame
    columns = []
    for column in frame:
        text = as_text(column)
        cells = text.filter(text.str.contains(r'^\[?\{\s*"(choices|taxonomy)"')).unique()
        columns.append(text.replace({cell: _flat_answer(cell) for cell in cells}) if len(cells) else column)
    return pl.DataFrame(columns)


def _flat_answer(cell: str) -> str | None:
    try:
        value = json.loads(cell)
    except json.JSONDecodeError:
        return cell
    return _answer(value[0] if isinstance(value, list) else value)
