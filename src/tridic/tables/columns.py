"""Column names, matched as people type them."""

import unicodedata
from collections.abc import Iterable

from tridic.errors import InputError
from tridic.messages import Message

THE_TABLE = Message("a-given-table", "the table")
_NAMES_SHOWN = 12


def column_key(name: str) -> str:
    """What is left of a name without its case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("\ufeff", "").split()).casefold()


def find_column(columns: Iterable[str], name: str) -> str | None:
    """The column called `name`, whatever its case and spaces. An exact match comes first."""
    columns = list(columns)
    if name in columns:
        return name
    key = column_key(name)
    return next((column for column in columns if column_key(column) == key), None)


def require_column(columns: Iterable[str], name: str, where: str | Message = THE_TABLE) -> str:
    """Like `find_column`, but a missing column is an error that names the nearest one."""
    columns = list(columns)
    found = find_column(columns, name)
    if found is not None:
        return found
    from rapidfuzz import fuzz, process

    nearest = process.extractOne(name, columns, scorer=fuzz.WRatio, processor=column_key, score_cutoff=60)
    values = {"where": where, "name": name, "columns": shown_names(columns)}
    if nearest:
        raise InputError(
            "column-misspelt",
            "{where} has no column '{name}'; did you mean '{nearest}'? Its columns are: {columns:all}",
            nearest=nearest[0][:60],
            **values,
        )
    raise InputError("column-missing", "{where} has no column '{name}'; its columns are: {columns:all}", **values)


def refuse_clash(columns: Iterable[str], new_columns: Iterable[str]) -> None:
    """Stop if a new column would overwrite one of the input."""
    columns = list(columns)
    for name in new_columns:
        if (found := find_column(columns, name)) is not None:
            raise InputError(
                "column-clash",
                "the input already has a column '{name}'; rename it, or give the new columns a --suffix such as _new",
                name=found,
            )


def shown_names(names: Iterable[str]) -> list[str]:
    """As many names as a message has room for, each cut to one short line."""
    shown = [" ".join(name.split())[:40] for name in names]
    return shown if len(shown) <= _NAMES_SHOWN else [*shown[:_NAMES_SHOWN], "…"]
