"""One uploaded file to predicted rows, told in events that a page can show progress by."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from typing import Literal, NamedTuple

import polars as pl

from tridic import dialogue
from tridic.messages import Message
from tridic.pipeline.answers import Pipeline
from tridic.pipeline.memory.identity import identify
from tridic.pipeline.memory.known import CheckedTable, report_checks, saved_at
from tridic.pipeline.memory.layout import Layout
from tridic.tables import Origin
from tridic.tables.limits import MB
from tridic.web.limits import Limits, TooLargeError
from tridic.web.served import Served, is_scan

Stage = Literal["waiting", "reading", "recognising", "predicting", "done", "failed"]

_STEPS = 20
_FEWEST_ROWS_A_STEP = {True: 10_000, False: 200}  # For a quick model, and for a slow one.


class Step(NamedTuple):
    stage: Stage
    done: int = 0
    total: int | None = None


class Part(NamedTuple):
    table: pl.DataFrame
    answers: pl.DataFrame
    identities: pl.DataFrame


class About(NamedTuple):
    """The file's form, and if it is an earlier output, what a person did to it."""

    origin: Origin | None = None
    checks: pl.DataFrame | None = None
    notes: Sequence[str] = ()


class Picture(NamedTuple):
    page: str
    png: bytes


Event = Step | Part | About | Picture | Message
Tell = Callable[[Event], None]


def predict_upload(served: Served, name: str, language: str, limits: Limits, tell: Tell) -> None:
    """`name` is a file in the current folder, which may be written to."""
    pipeline, about = served.for_file(name), About()
    if is_scan(name):
        tables = [_read_scan(pipeline, name, language, limits, tell)]
    else:
        tables, about = _read_table(pipeline, name, limits, tell)
    tell(about)
    total, done = sum(table.height for table in tables), 0
    step = max(total // _STEPS, _FEWEST_ROWS_A_STEP[served.is_quick])
    pieces = (piece for table in tables for piece in (table.iter_slices(step) if table.height else [table]))
    for batch in served.classifier.batches(pieces, pipeline.renames):
        tell(Step("predicting", done, total))
        answered, own = pipeline.answer(batch), [column for column in batch if column.name not in about.notes]
        identities = identify(pipeline.profile, pipeline.record(batch, answered.inputs), pl.DataFrame(own))
        tell(Part(batch, answered.answers, identities))
        done += batch.height


def _read_table(pipeline: Pipeline, name: str, limits: Limits, tell: Tell) -> tuple[list[pl.DataFrame], About]:
    tables, rows, size, origin = [], 0, 0.0, Origin(partial(pipeline.profile.columns_read))
    for batch in pipeline.profile.stream(name, origin=origin):
        pipeline.read(batch.clear())  # A missing column is named now, not after a million rows.
        rows, size = rows + batch.height, size + batch.estimated_size()
        if rows > limits.file_rows or size > limits.unpacked_bytes:
            raise TooLargeError(
                "upload-too-many-rows",
                "{name} has over {rows:,} rows or {size:,} MB of text, the limit; split it, or use the command line",
                name=name,
                rows=limits.file_rows,
                size=limits.unpacked_bytes // MB,
            )
        tables.append(batch)
        tell(Step("reading", rows))
    layout = Layout.of(tables[0].columns, pipeline.labels)
    if not layout.columns:
        return tables, About(origin)
    earlier = CheckedTable(name, pipeline, saved_at(name))
    checks = earlier.entries()
    report_checks(name, checks, pipeline.labels)
    tables = [pl.DataFrame([column for column in table if column.name not in layout.own]) for table in tables]
    return tables, About(origin, checks, earlier.notes)


def _read_scan(pipeline: Pipeline, name: str, language: str, limits: Limits, tell: Tell) -> pl.DataFrame:
    pages = count(1)

    def count_page(page: str) -> None:
        if (done := next(pages)) > limits.file_pages:
            raise TooLargeError(
                "upload-too-many-pages",
                "{name} has over {pages:,} pages, the limit; split it, or use the command line",
                name=name,
                pages=limits.file_pages,
            )
        tell(Step("recognising", done))

    tell(Step("recognising"))
    model = pipeline.classifier
    reading = dialogue.read_dialogues(name, lang=language, model=model, overlay=Path(".overlays"), on_page=count_page)
    for page, path in reading.overlays.items():
        tell(Picture(page, path.read_bytes()))
    assert reading.table is not None
    return reading.table.drop(f"{label}_{part}" for label in model.labels for part in ("predicted", "confidence"))
