"""One uploaded file to predicted rows, told in events that a page can show progress by."""

from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Literal, NamedTuple

import polars as pl

from tridic import dialogue
from tridic.labelling.predictor import Predictor
from tridic.tables.limits import MB
from tridic.web.limits import Limits, TooLargeError

Stage = Literal["waiting", "reading", "recognising", "predicting", "done", "failed"]

_STEPS = 20
_FEWEST_ROWS_A_STEP = {True: 10_000, False: 200}  # For a quick model, and for a slow one.


class Step(NamedTuple):
    stage: Stage
    done: int = 0
    total: int | None = None


class Part(NamedTuple):
    table: pl.DataFrame
    added: pl.DataFrame
    keys: pl.Series


class Picture(NamedTuple):
    page: str
    png: bytes


class Note(NamedTuple):
    message: str


Event = Step | Part | Picture | Note
Tell = Callable[[Event], None]


def predict_upload(predictor: Predictor, name: str, language: str, limits: Limits, tell: Tell) -> None:
    """`name` is a file in the current folder, which may be written to."""
    predictor = predictor.for_file(name)
    if predictor.renames:
        tables = [_read_scan(predictor, name, language, limits, tell)]
    else:
        tables = _read_table(predictor, name, limits, tell)
    total, done = sum(table.height for table in tables), 0
    step = max(total // _STEPS, _FEWEST_ROWS_A_STEP[predictor.is_quick])
    pieces = (piece for table in tables for piece in (table.iter_slices(step) if table.height else [table]))
    for batch in predictor.classifier.batches(pieces, predictor.renames):
        tell(Step("predicting", done, total))
        added = predictor.columns_for_review(batch, name)
        tell(Part(batch, added, predictor.keys(batch)))
        done += batch.height


def _read_table(predictor: Predictor, name: str, limits: Limits, tell: Tell) -> list[pl.DataFrame]:
    tables, rows, size = [], 0, 0.0
    for batch in predictor.stream(name):
        predictor.read(batch.clear(), name)  # A missing column is named now, not after a million rows.
        rows, size = rows + batch.height, size + batch.estimated_size()
        if rows > limits.file_rows or size > limits.unpacked_bytes:
            raise _too_large(name, f"{limits.file_rows:,} rows or {limits.unpacked_bytes // MB:,} MB of text")
        tables.append(batch)
        tell(Step("reading", rows))
    return tables


def _read_scan(predictor: Predictor, name: str, language: str, limits: Limits, tell: Tell) -> pl.DataFrame:
    pages = count(1)

    def count_page(page: str) -> None:
        if (done := next(pages)) > limits.file_pages:
            raise _too_large(name, f"{limits.file_pages} pages")
        tell(Step("recognising", done))

    tell(Step("recognising"))
    model = predictor.classifier
    reading = dialogue.read_dialogues(name, lang=language, model=model, overlay=Path(".overlays"), on_page=count_page)
    for page, path in reading.overlays.items():
        tell(Picture(page, path.read_bytes()))
    assert reading.table is not None
    return reading.table.drop(f"{label}_{part}" for label in model.labels for part in ("predicted", "confidence"))


def _too_large(name: str, limit: str) -> TooLargeError:
    return TooLargeError(f"{name} has over {limit}, the limit; split it, or use the command line")
