"""What was checked of rows that an output does not have. It travels in a hidden sheet, or in a file beside it."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from tridic.files import PathLike, atomic_path
from tridic.messages import notify
from tridic.pipeline.memory.identity import identify, text_column
from tridic.pipeline.memory.recall import NOTE, Memory
from tridic.profile import Profile
from tridic.tables import ReadOptions, read_table, sheet_names

CARRIED_SHEET = "_tridic"
_KEPT, _OWN = "kept:", "column:"  # Prefixes of its headers, so that no reader takes it for data.
_LONGEST_CARRIED_TEXT = 16_000  # Twice as many units of UTF-16 still fit in a cell.


def carried_table(memory: Memory, used: pl.Series) -> pl.DataFrame:
    """What is remembered of rows that an output does not have, as text."""
    entries = memory.unused(used)
    texts = [name for name in entries.columns if name in ("id", "isbn") or name.startswith(("input:", NOTE))]
    kept = entries.select(
        pl.col(texts).str.head(_LONGEST_CARRIED_TEXT),
        *(f"{label}_value" for label in memory.labels),
        *(
            pl.when(pl.col(f"{label}_value").is_not_null()).then(f"{label}_time").cast(pl.String)
            for label in memory.labels
        ),
        dialogue=pl.concat_str("source", "dialogue", separator="-"),
        unsure=pl.when("unsure").then(pl.lit("true")),
    )
    return kept.rename(lambda name: _KEPT + name)


def with_own_columns(carried: pl.DataFrame | None, headers: Sequence[str]) -> pl.DataFrame:
    """The table for a workbook's hidden sheet. It also names the input's columns; any other was added by a person."""
    carried = pl.DataFrame() if carried is None else carried
    return pl.DataFrame(
        [*carried, *(pl.Series(_OWN + name, dtype=pl.String).clear(carried.height) for name in headers)]
    )


def carried_file(output: PathLike) -> Path:
    """Where the carried table goes if the output has no room for it."""
    return Path(f"{os.fspath(output)}.known")


def write_carried_file(output: PathLike, carried: pl.DataFrame | None) -> None:
    if carried is None or carried.is_empty():
        carried_file(output).unlink(missing_ok=True)
        return
    with atomic_path(carried_file(output)) as partial:
        carried.write_parquet(partial)
    notify(
        "known-carried-beside",
        "What was checked of {n:row|rows} that this table lacks is kept in {path}; keep the two files together.",
        n=carried.height,
        path=carried_file(output).name,
    )


def carried_labels(carried: pl.DataFrame) -> list[str]:
    """Those of which it holds a check."""
    found = (re.fullmatch(f"{_KEPT}(?!input:|{NOTE})(.+)_time", column.name) for column in carried if column.count())
    return [match[1] for match in found if match]


def read_carried(output: PathLike) -> pl.DataFrame:
    parts = [read_table(carried_file(output))] if carried_file(output).is_file() else []
    if CARRIED_SHEET in sheet_names(output):
        parts.append(read_table(output, ReadOptions(sheet=CARRIED_SHEET)))
    return pl.concat(parts, how="diagonal") if parts else pl.DataFrame()


def own_columns(carried: pl.DataFrame) -> list[str]:
    """The headers that `with_own_columns` was given."""
    return [name.removeprefix(_OWN) for name in carried.columns if name.startswith(_OWN)]


def carried_entries(carried: pl.DataFrame, profile: Profile, labels: Sequence[str]) -> pl.DataFrame:
    """From `carried_table` back to the entries of a `Memory`."""

    def kept(name: str) -> pl.Series:
        return text_column(carried, _KEPT + name).alias(name)

    record = pl.DataFrame([kept("id"), kept("isbn"), *(kept(f"input:{name}") for name in profile.roles.inputs)])
    columns = [kept(name.removeprefix(_KEPT)) for name in carried.columns if name.startswith(_KEPT + NOTE)]
    for label in labels:
        value, time = kept(f"{label}_value"), kept(f"{label}_time").cast(pl.Int64)
        columns += [value.fill_null("").set(time.is_null(), None), time]
    entries = record.hstack(identify(profile, record, dialogues=kept("dialogue"))).hstack(columns)
    return entries.with_columns(unsure=kept("unsure").is_not_null(), carried=True)
