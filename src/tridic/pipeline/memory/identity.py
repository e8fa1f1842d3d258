"""What a row is known by. The hashes are those of polars, which may change with its version: never store them."""

import numpy as np
import polars as pl

from tridic.profile import Profile
from tridic.tables import as_text
from tridic.tables.splits import dialogue_numbers
from tridic.text.tokens import fingerprints

IDENTITY = ("title", "author", "publisher", "code", "public_id", "text", "cells", "dialogue", "place", "turns")

_MANGLED_BY_A_SPREADSHEET = r"^\d[.,]\d+e\+\d+$"


def identify(
    profile: Profile, record: pl.DataFrame, cells: pl.DataFrame | None = None, dialogues: pl.Series | None = None
) -> pl.DataFrame:
    """For each row of `record`, which `record_of` made, the columns that `matching` compares.

    `cells` are the rows as their file has them. `dialogues` tells dialogues apart where their names do not.
    """
    inputs = inputs_of(record, profile)
    # A spreadsheet takes the zeros off 007 whenever it saves a CSV file.
    code = record["id"].str.strip_chars().str.to_lowercase().str.replace(r"^0+(\d+)$", "$1").replace("", None)
    content = profile.content(inputs)
    nothing = pl.lit(None, pl.UInt64)
    identities = content.select(
        "title",
        author=_hash(pl.col("author")),
        publisher=_hash(pl.col("publisher")),
        code=_hash(pl.when(~pl.lit(code).str.contains(_MANGLED_BY_A_SPREADSHEET)).then(code)),
        public_id=_hash(pl.lit(record["isbn"])),
        text=inputs.hash_rows(),
        cells=_cells_hash(inputs if cells is None else cells),
        dialogue=nothing,
        place=nothing,
        turns=nothing,
    )
    return _as_turns(identities, inputs[profile.roles.dialogue], dialogues) if profile.roles.dialogue else identities


def record_of(ids: pl.DataFrame, inputs: pl.DataFrame) -> pl.DataFrame:
    """All that is needed to know a row again and to learn from it: `id`, `isbn`, and `input:<name>` for each input."""
    return ids.hstack([column.alias(f"input:{column.name}") for column in inputs])


def inputs_of(record: pl.DataFrame, profile: Profile) -> pl.DataFrame:
    return pl.DataFrame([record[f"input:{name}"].alias(name) for name in profile.roles.inputs])


def row_prints(profile: Profile, record: pl.DataFrame) -> pl.Series:
    """Of each row's code and title. Unlike the hashes, these may be stored."""
    prints = fingerprints(record, ["id", f"input:{profile.shown_fields[0]}"])
    return pl.Series("print", prints % 10**9, pl.UInt32)


def text_column(table: pl.DataFrame, name: str) -> pl.Series:
    """All null if the table lacks it."""
    return table[name] if name in table.columns else pl.Series(name, dtype=pl.String).clear(table.height)


def _hash(values: pl.Expr) -> pl.Expr:
    return pl.when(values.is_not_null()).then(values.hash())


def _cells_hash(table: pl.DataFrame) -> pl.Series:
    """The same under other headers and in another order of columns."""
    total = np.zeros(table.height, np.uint64)
    for column in map(as_text, table):
        total += column.hash().to_numpy() * column.is_not_null().to_numpy()
    return pl.Series(total)


def _as_turns(identities: pl.DataFrame, names: pl.Series, dialogues: pl.Series | None) -> pl.DataFrame:
    """A turn is its place in its dialogue's content: "okay" is no one thing, and neither is "image.jpg, turn 1"."""
    numbers = dialogue_numbers(names) if dialogues is None else dialogues.rle_id()
    title, place = pl.col("title"), pl.int_range(pl.len(), dtype=pl.UInt64).over("number")
    turns = identities.with_columns(
        number=pl.Series(numbers), name=names.str.strip_chars().replace("", None).forward_fill()
    ).with_columns(place=place, before=title.shift().over("number"), after=title.shift(-1).over("number"))
    in_context = pl.concat_str("before", "title", "after", separator="\n", ignore_nulls=True)
    # By this title a turn is found again in an edited transcript, if most of its dialogue is found too.
    own = pl.when(pl.len().over("number", "title") == 1).then(title).otherwise(in_context)
    turns = turns.with_columns(dialogue=pl.struct("title", "place").hash().bitwise_xor().over("number"))
    turn = pl.struct("dialogue", "place").hash()
    return turns.with_columns(
        title=pl.when(title.is_not_null()).then(pl.col("name").fill_null("") + "\n" + own),
        code=pl.lit(None, pl.UInt64),
        text=turn,
        cells=pl.struct("dialogue", "place", "name").hash(),
        turns=pl.len().over("number").cast(pl.UInt64),
    ).select(IDENTITY)
