"""The list of classes that a task can start from, with what each class means."""

import os
from collections.abc import Mapping, Sequence

from tridic.errors import InputError
from tridic.messages import Message
from tridic.tables import Source, find_column, read_table
from tridic.tables.labels import spelling_key
from tridic.tables.roles import Roles, source_name

ClassList = Source | Sequence[str] | Mapping[str, str | None]

ONE_LABEL_ONLY = Message(
    "classes-need-one-label", "--classes goes with one --label, and with neither --tags nor --pair"
)
_HEADERS = {"class": ("třída", "kategorie", "label", "name", "název"), "description": ("popis",)}


def read_classes(classes: ClassList) -> dict[str, str]:
    """Each class's description, which may be empty. A class that is listed twice has both its descriptions."""
    found: dict[str, tuple[str, list[str]]] = {}
    for name, description in _listed(classes):
        if name := " ".join((name or "").split()):
            found.setdefault(spelling_key(name), (name, []))[1].append((description or "").strip())
    if len(found) < 2:
        raise InputError(
            "too-few-classes-listed", "--classes lists {n:class|classes}; give at least two, one a row", n=len(found)
        )
    return {name: " ".join(filter(None, descriptions)) for name, descriptions in found.values()}


def _listed(classes: ClassList) -> Sequence[tuple[str | None, str | None]]:
    if isinstance(classes, Mapping) and all(isinstance(text, str | None) for text in classes.values()):
        return [(str(name), text) for name, text in classes.items()]
    if isinstance(classes, list | tuple) and all(isinstance(name, str) for name in classes):
        return [(name, None) for name in classes]
    table = read_table(classes, expect=[*_HEADERS, *_HEADERS["class"]])
    is_text_file = isinstance(classes, str | os.PathLike) and os.fspath(classes).lower().endswith(".txt")
    if is_text_file and table.width == 1 and not find_column(["class", *_HEADERS["class"]], table.columns[0]):
        return [(name, None) for name in (table.columns[0], *table.to_series())]  # A list with no header.
    roles = Roles(text=tuple(_HEADERS), optional=("description",), aliases=_HEADERS)
    return roles.select(table, where=source_name(classes)).rows()
