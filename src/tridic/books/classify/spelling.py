"""The labels of books, and their headers, as people type them."""

import re
from collections.abc import Iterable, Mapping, Sequence

import polars as pl

from tridic.books.classify.grade_and_kind import stated_years
from tridic.errors import InputError
from tridic.messages import Message
from tridic.text.accents import fold

Choices = Mapping[str, Sequence[str]]

_HEADERS = {
    "textbook": ("textbook", "ucebnice"),
    "subject": ("subject", "predmet"),
    "level": ("level", "uroven", "stupen"),
    "grade": ("grade", "rocnik"),
    "kind": ("kind", "druh"),
}
_SYNONYMS = {
    "textbook": dict.fromkeys(("a", "yes", "y", "true", "pravda", "1", "ucebnice"), "ano")
    | dict.fromkeys(("n", "no", "false", "nepravda", "0"), "ne"),
    "subject": {"cestina": "Český jazyk a literatura", "prirodopis": "Biologie a přírodopis"},
    "level": {"ss": "Střední škola", "stredni skoly": "Střední škola"},
    "kind": {"ps": "pracovní sešit", "metodicka prirucka": "metodika", "prirucka ucitele": "metodika"},
}
_MISTYPED = 80  # Percent of similarity to a standard class. Under it, a cell names a class of the shop's own.


def label_columns(columns: Sequence[str]) -> dict[str, str]:
    """For each label, the column under its English or Czech name."""
    by_name = {fold(column): column for column in reversed(columns)}
    found = {
        label: next((by_name[name] for name in names if name in by_name), None) for label, names in _HEADERS.items()
    }
    return {label: column for label, column in found.items() if column}


def standard_labels(
    cells: pl.Series,
    label: str,
    choices: Sequence[str],
    where: str | Message,
    first_row: int = 0,
    *,
    own_classes: bool = False,
) -> pl.Series:
    """Cells in the spelling of `choices`. Case, diacritics and a missing end ("Matematika") do not matter.

    With `own_classes`, a cell that is no slip of the keyboard stays as a further class.
    """
    by_folded = {fold(choice): choice for choice in choices}
    spelt: dict[str, str | None] = {}
    own: dict[str, str] = {}
    for cell in cells.drop_nulls().unique(maintain_order=True):
        folded = fold(cell)
        begun = [
            choice for name, choice in by_folded.items() if name.startswith(folded + " ") and not folded.isdecimal()
        ]
        spelt[cell] = (
            by_folded.get(folded) or _SYNONYMS.get(label, {}).get(folded) or (begun[0] if len(begun) == 1 else None)
        )
        if label == "grade":
            spelt[cell] = None if re.search(r"\d\d", cell) else stated_years(cell)
        elif spelt[cell] is None and own_classes and label != "textbook" and _is_new_class(folded, by_folded):
            spelt[cell] = own.setdefault(folded, " ".join(cell.split()))
        if folded and spelt[cell] is None:
            raise InputError(
                "book-label-unknown",
                "{where}, data row {row:,}: {cell!r} under '{header}' is no {label} label; {advice}",
                where=where,
                row=first_row + (cells == cell).arg_true()[0] + 1,
                cell=cell[:60],
                header=cells.name,
                label=label,
                advice=_nearest(cell, choices),
            )
    return cells.replace_strict(spelt, default=None, return_dtype=pl.String).alias(label)


def _is_new_class(folded: str, standard: Iterable[str]) -> bool:
    from rapidfuzz import fuzz

    return any(map(str.isalpha, folded)) and all(fuzz.ratio(folded, name) < _MISTYPED for name in standard)


def _nearest(cell: str, choices: Sequence[str]) -> Message:
    from rapidfuzz import process

    if len(choices) > 5 and (nearest := process.extractOne(cell, choices, processor=fold, score_cutoff=75)):
        return Message("book-label-nearest", "did you mean '{label}'?", label=nearest[0])
    return Message("book-label-choices", "use one of: {choices:all}", choices=list(choices))
