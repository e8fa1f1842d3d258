"""Writing answers so that next week's run can tell what a person changed, and never over such changes."""

import os
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

import polars as pl

from tridic.errors import InputError, UsageError
from tridic.files import PathLike
from tridic.messages import Message, collect_notices
from tridic.pipeline.answers import Answered, Pipeline
from tridic.pipeline.memory.carried import CARRIED_SHEET, with_own_columns, write_carried_file
from tridic.pipeline.memory.identity import text_column
from tridic.pipeline.memory.layout import Layout
from tridic.pipeline.memory.matching import FORMER_PRINT
from tridic.pipeline.memory.recall import NOTE, Memory
from tridic.pipeline.memory.state import STATE, state_cells
from tridic.pipeline.memory.store import now
from tridic.tables import Origin, open_writer, refuse_clash, stream_table
from tridic.tables.shards import format_suffix

_MOST_CARRIED_IN_A_SHEET = 100_000
_SECOND = 10**9
_GUIDE = Message("sheet-guide", "Guide")
_HOW_TO_CHECK = Message(
    "sheet-how-to-check",
    "…_predicted is the answer, …_confidence how sure it is from 0 to 1, and …_explanation the words that decided.\n"
    "…_review marks a doubtful answer, and its row is tinted.\n"
    "Correct a mistake under …_predicted. If a doubtful answer is right, clear its cell under …_review.\n"
    "Then save the workbook and drop it on the page. Only what you corrected or cleared counts as checked.",
)


def write_answers(
    output: PathLike,
    pipeline: Pipeline,
    parts: Iterable[Answered],
    carried: Callable[[], pl.DataFrame | None],
    *,
    known: bool,
    origin: Origin | None = None,
    alone: bool = False,
    notes: Sequence[str] = (),
) -> None:
    """`carried` is called after the last part. `notes` are those of the input's columns that a person added.

    An output that goes `alone`, such as a download, has no file beside it, and its cells are cut to fit.
    """
    is_workbook, state = format_suffix(os.fspath(output)) == ".xlsx", STATE + pipeline.suffix
    style = replace(pipeline.profile.sheet_style(pipeline.suffix), hidden=[state], cut_long_cells=alone)
    if alone and not style.notes:  # Whoever downloads it has not read the manual.
        style = replace(style, notes={str(_GUIDE): str(_HOW_TO_CHECK).splitlines()})
    rows, written, headers = 0, now(), []
    with open_writer(output, style=style, origin=origin) as writer:
        for part in parts:
            batch, added, headers = part.batch, pipeline.columns(part.answers, known), part.batch.columns
            if is_workbook:
                names = ("review", *(f"{label}_review" for label in pipeline.labels))
                marks = [added[own].alias(name) for name in names if (own := name + pipeline.suffix) in added.columns]
                added = added.hstack([state_cells(pipeline, part, marks, rows, written).alias(state)])
            refuse_clash(headers, added.columns)
            writer.write(batch.hstack(added))
            rows += batch.height
        beside = carried()
        if is_workbook:
            fits = alone or beside is None or beside.height <= _MOST_CARRIED_IN_A_SHEET
            inside, beside = (beside, None) if fits else (None, beside)
            own_columns = [name for name in headers if name not in notes]
            writer.add_sheet(CARRIED_SHEET, with_own_columns(inside, own_columns), hidden=True)
    if not alone and os.path.isfile(output):
        write_carried_file(output, beside)


@contextmanager
def guarded_output(
    output: PathLike, pipeline: Pipeline, memory: Memory | None, headers: Sequence[str]
) -> Iterator[Callable[[], None]]:
    """Refuse an output that holds checks which `memory` lacks. Yields a function to call just before replacing it."""
    before = _status(output)
    if before and not _is_sealed(before) and _holds_changes(output, pipeline, memory, headers):
        raise _refusal(output)

    def look_again() -> None:
        if (status := _status(output)) and status.st_mtime_ns != (before and before.st_mtime_ns):
            raise _refusal(output)

    yield look_again
    after = _status(output)
    if memory is None and after and after.st_ino != (before and before.st_ino):
        with suppress(OSError):
            os.utime(output, ns=(after.st_atime_ns, (after.st_mtime_ns // _SECOND - 1) * _SECOND + _seal(after)))


def _status(output: PathLike) -> os.stat_result | None:
    is_file = os.path.isfile(output) and not os.path.abspath(output).startswith(("/dev/", "/proc/"))
    return os.stat(output) if is_file else None


def _seal(status: os.stat_result) -> int:
    """A fraction of a second, in steps that Windows keeps, for the date of an output with nothing checked in it.

    Saving the file breaks the seal. While it holds, a rerun need not read a million rows to learn that none changed.
    """
    return (zlib.crc32(str(status.st_size).encode()) % (_SECOND // 100 - 1) + 1) * 100


def _is_sealed(status: os.stat_result) -> bool:
    return status.st_mtime_ns % _SECOND == _seal(status)


def _holds_changes(output: PathLike, pipeline: Pipeline, memory: Memory | None, headers: Sequence[str]) -> bool:
    from tridic.pipeline.memory.known import CheckedTable, saved_at

    with collect_notices():
        try:
            expect = [*pipeline.profile.headers(pipeline.renames), STATE + pipeline.suffix]
            columns = next(stream_table(output, expect=expect, origin=Origin(_state_columns))).columns
        except InputError:
            return False
        if not Layout.of(columns, pipeline.labels).is_output:
            return bool(_state_columns(columns))  # Another model's workbook, and someone has saved it.
        try:
            table = CheckedTable(output, pipeline, saved_at(output), headers, certain_only=True)
            entries = table.entries()
        except InputError as failure:
            return bool(_state_columns(columns)) or failure.message.code != "column-missing"
    has_mended_titles = FORMER_PRINT in entries.columns and entries[FORMER_PRINT].count() > 0
    return bool(table.unusable) or has_mended_titles or _lacks_any(memory, entries, pipeline.labels)


def _state_columns(columns: Sequence[str]) -> dict[str, str]:
    return {name: name for name in columns if name.startswith(STATE)}


def _lacks_any(memory: Memory | None, entries: pl.DataFrame, labels: Sequence[str]) -> bool:
    """Whether the `entries` have a note, a check or a withdrawal that `memory` neither has nor overrules."""
    notes = [name for name in entries.columns if name.startswith(NOTE)]
    part = "value" if memory is None else "time"  # With no memory there is no check to take back.
    entries = entries.filter(pl.any_horizontal(pl.col(*notes, *(f"{label}_{part}" for label in labels)).is_not_null()))
    if memory is None or entries.is_empty():
        return not entries.is_empty()
    kept = memory.recall(entries).rows
    lacking = [entries[name].is_not_null() & entries[name].ne_missing(text_column(kept, name)) for name in notes]
    still_in_doubt = entries["carried"] & kept["guess"].is_not_null()
    for label in labels:
        value, time = f"{label}_value", f"{label}_time"
        differs = entries[value].ne_missing(kept[value]) & (entries[value].is_not_null() | kept[time].is_not_null())
        overruled = (kept[time] > entries[time]).fill_null(False)
        lacking.append(entries[time].is_not_null() & differs & ~overruled & ~still_in_doubt)
    return any(rows.any() for rows in lacking)


def _refusal(output: PathLike) -> UsageError:
    return UsageError(
        "output-holds-checks",
        "{output} holds changes that someone made, and they would be lost; "
        "choose another name for the output, and pass this file as --known to keep them",
        output=os.fspath(output),
    )
