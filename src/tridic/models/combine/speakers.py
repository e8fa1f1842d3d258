"""Speakers whose names are roles, such as "agent" and "customer": they recur in dialogue after dialogue."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tridic.tables.roles import Roles
from tridic.tables.splits import comparable_values, dialogue_numbers

_MOST_SPEAKERS = 8


def speaker_names(table: pl.DataFrame, roles: Roles) -> pl.Series:
    return comparable_values(table[str(roles.speaker)])


def recurring_speakers(table: pl.DataFrame, roles: Roles) -> list[str]:
    if not (roles.dialogue and roles.speaker):
        return []
    turns = pl.DataFrame({"name": speaker_names(table, roles), "dialogue": dialogue_numbers(table[roles.dialogue])})
    counts = turns.drop_nulls().unique()["name"].value_counts().sort("count", "name", descending=True)
    recurring = counts.filter(pl.col("count") > max(1, turns["dialogue"].n_unique() / 10))
    return recurring["name"].head(_MOST_SPEAKERS).to_list()


def speaker_numbers(names: pl.Series, recurring: Sequence[str]) -> np.ndarray:
    """Each name's place among the `recurring` ones, from 1; 0 for any other."""
    return names.replace_strict(recurring, range(1, len(recurring) + 1), default=0, return_dtype=pl.Int8).to_numpy()
