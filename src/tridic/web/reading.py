"""One uploaded file to predicted rows, told in events that a page can show progress by."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import chain, count
from pathlib import Path
from typing import Literal, NamedTuple

import polars as pl

from tridic import dialogue
from tridic.locale import catalogue
from tridic.messages import Message, speaking, warn
from tridic.pipeline.answers import Answered, Pipeline
from tridic.pipeline.memory.carried import carried_table
from tridic.pipeline.memory.identity import identify
from tridic.pipeline.memory.known import CheckedTable, report_checks, saved_at
from tridic.pipeline.memory.layout import Layout
from tridic.pipeline.memory.store import LabelStore
from tridic.pipeline.memory.stored import StoredChecks
from tridic.pipeline.output import write_answers
from tridic.runner import map_threads
from tridic.tables import Origin, ReadOptions, find_column, sheet_names
from tridic.tables.limits import MB
from tridic.tables.roles import Renames, check_renames
from tridic.tables.spool import open_spool
from tridic.web.limits import BLOCK_BYTES, Limits, TooLargeError
from tridic.web.served import Served, is_scan

Stage = Literal["waiting", "reading", "recognising", "predicting", "done", "failed"]

_STEPS = 20
_FEWEST_ROWS_A_STEP = {True: 10_000, False: 200}  # For a quick model, and for a slow one.


class Asked(NamedTuple):
    """How a person wants a file read. What is left out is detected."""

    language: str | None = None
    options: ReadOptions | None = None
    renames: Renames | None = None
    written_as: str | None = None  # A format, if nobody will review the rows.
    speech: str = ""  # Their Accept-Language: some explanations are sentences.

    def pipeline(self, served: Served, name: str) -> Pipeline:
        pipeline = served.for_file(name)
        check_renames(self.renames, pipeline.profile.mappable)
        return pipeline if is_scan(name) else replace(pipeline, renames=self.renames)


class Step(NamedTuple):
    stage: Stage
    done: int = 0
    total: int | None = None


class Shape(NamedTuple):
    """What there is to choose from, told before anything can fail for a wrong choice."""

    sheets: Sequence[str] = ()
    columns: Sequence[str] = ()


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
    jpeg: bytes
    boxes: list[tuple[int, float, float, float, float]]  # A row's number; its left, top, width and height as shares.


class Written(NamedTuple):
    """The next block of the finished output, which comes in place of the parts."""

    block: bytes


Event = Step | Shape | Part | About | Picture | Written | Message
Tell = Callable[[Event], None]


def predict_upload(served: Served, corrections: Path, name: str, asked: Asked, limits: Limits, tell: Tell) -> None:
    """`name` is a file in the current folder, which may be written to."""
    pipeline, about = asked.pipeline(served, name), About()
    if (
        asked.written_as
        and not is_scan(name)
        and (output := _write_at_once(pipeline, corrections, name, asked, limits))
    ):
        with output.open("rb") as file:
            while block := file.read(BLOCK_BYTES):
                tell(Written(block))
        return
    if is_scan(name):
        tables = [_read_scan(name, asked.language, limits, tell)]
    else:
        tables, about = _read_table(pipeline, name, asked.options, limits, tell)
    tell(about)
    total, done = sum(table.height for table in tables), 0
    if not total:
        warn("upload-no-rows", "{name} has a header but no rows", name=name)
    step = max(total // _STEPS, _FEWEST_ROWS_A_STEP[served.is_quick])
    pieces = (piece for table in tables for piece in (table.iter_slices(step) if table.height else [table]))
    pipeline.warn_if_unlike(pipeline.read(tables[0]).inputs)
    tell(Step("predicting", done, total))
    for part in predict_parts(pipeline, pieces, about.notes):
        tell(part)
        tell(Step("predicting", done := done + part.table.height, total))


def predict_parts(pipeline: Pipeline, tables: Iterable[pl.DataFrame], notes: Sequence[str]) -> Iterator[Part]:
    for batch in pipeline.classifier.batches(tables, pipeline.renames):
        answered, own = pipeline.answer(batch), [column for column in batch if column.name not in notes]
        identities = identify(pipeline.profile, pipeline.record(batch, answered.inputs), pl.DataFrame(own))
        yield Part(batch, answered.answers, identities)


def within_limits(batches: Iterable[pl.DataFrame], name: str, limits: Limits) -> Iterator[pl.DataFrame]:
    rows, size = 0, 0.0
    for batch in batches:
        rows, size = rows + batch.height, size + batch.estimated_size()
        if rows > limits.file_rows or size > limits.unpacked_bytes:
            raise TooLargeError(
                "upload-too-many-rows",
                "{name} has over {rows:,} rows or {size:,} MB of text, the limit; split it into parts",
                name=name,
                rows=limits.file_rows,
                size=limits.unpacked_bytes // MB,
            )
        yield batch


def _write_at_once(pipeline: Pipeline, corrections: Path, name: str, asked: Asked, limits: Limits) -> Path | None:
    """Batch by batch, as the commands do it. None for a file that has answers of its own, or columns of their names."""
    origin = Origin(partial(pipeline.profile.columns_read, renames=pipeline.renames))
    tables = within_limits(pipeline.profile.stream(name, asked.options, pipeline.renames, origin=origin), name, limits)
    first = next(tables)
    added = pipeline.columns(pipeline.answer(first.clear()).answers, known=True).columns
    if Layout.of(first.columns, pipeline.labels).columns or any(find_column(first.columns, one) for one in added):
        return None
    stored = StoredChecks(LabelStore(corrections), pipeline.profile, pipeline.labels, pipeline.renames)
    memory, used = stored.memory(), [pl.Series(dtype=pl.UInt32)]

    def answer(batch: pl.DataFrame) -> Answered:
        with speaking(catalogue(asked.speech)):  # It holds for one thread only.
            answered = pipeline.answer(batch, memory, only_related=True)
        used.extend([answered.recalled.used] if answered.recalled else [])
        return answered

    parts = map_threads(answer, pipeline.classifier.batches(chain([first], tables), pipeline.renames))
    output = Path(f"{name}-tridic.{asked.written_as}")
    with ExitStack() as stack:
        parts, known = _with_any_recalled(parts, stack) if memory.entries.height else (parts, False)
        write_answers(
            output,
            pipeline,
            parts,
            lambda: carried_table(memory, pl.concat(used)),
            known=known,
            origin=origin,
            alone=True,
        )
    return output


def _with_any_recalled(parts: Iterator[Answered], stack: ExitStack) -> tuple[Iterator[Answered], bool]:
    """The parts again, and whether a check has a bearing on any. That decides the columns, so they wait on disk."""
    batches, inputs, answers = (stack.enter_context(open_spool()) for _ in range(3))
    waiting = map(Answered, batches, inputs, answers)
    for part in parts:
        if part.recalled:
            return chain(waiting, [part], parts), True
        batches.add(part.batch)
        inputs.add(part.inputs)
        answers.add(part.answers)
    return waiting, False


def _read_table(
    pipeline: Pipeline, name: str, options: ReadOptions | None, limits: Limits, tell: Tell
) -> tuple[list[pl.DataFrame], About]:
    profile, renames = pipeline.profile, pipeline.renames
    tell(shape := Shape([sheet for sheet in sheet_names(name) if not sheet.startswith("_")]))
    origin = Origin(partial(profile.columns_read, renames=renames))
    batches = within_limits(profile.stream(name, options, renames, origin=origin), name, limits)
    first, tables, rows = next(batches), [], 0
    tell(shape._replace(columns=first.columns))
    for batch in chain([first], batches):
        pipeline.read(batch.clear())  # A missing column is named now, not after a million rows.
        tables.append(batch)
        tell(Step("reading", rows := rows + batch.height))
    layout = Layout.of(first.columns, pipeline.labels)
    if not layout.columns:
        return tables, About(origin)
    earlier = CheckedTable(name, pipeline, saved_at(name), options=options)
    checks = earlier.entries()
    report_checks(name, checks, pipeline.labels, earlier.unusable)
    tables = [pl.DataFrame([column for column in table if column.name not in layout.own]) for table in tables]
    if not (order := checks["position"].head(rows)).is_sorted():  # Turns go back into their dialogues.
        tables, origin.workbook = [pl.concat(tables)[order]], None
        checks = checks.drop("position").with_row_index("position")
    return tables, About(origin, checks, earlier.notes)


def _read_scan(name: str, language: str | None, limits: Limits, tell: Tell) -> pl.DataFrame:
    pages = count(1)

    def count_page(page: str) -> None:
        if (done := next(pages)) > limits.file_pages:
            raise TooLargeError(
                "upload-too-many-pages",
                "{name} has over {pages:,} pages, the limit; split it into parts",
                name=name,
                pages=limits.file_pages,
            )
        tell(Step("recognising", done))

    tell(Step("recognising"))
    reading = dialogue.read_dialogues(name, lang=language, previews=True, on_page=count_page)
    for page, jpeg in reading.previews.items():
        tell(Picture(page, jpeg, [(box.row, *box[2:]) for box in reading.boxes if box.page == page]))
    assert reading.table is not None
    return reading.table
