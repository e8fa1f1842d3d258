"""The labels of books, and their headers, as people type them."""

from collections.abc import Mapping, Sequence

import polars as pl

from tridic.errors import InputError
from tridic.messages import Message
from tridic.text.accents import fold

Choices = Mapping[str, Sequence[str]]

_HEADERS = {
    "textbook": ("textbook", "ucebnice"),
    "subject": ("subject", "predmet"),
    "level": ("level", "uroven", "stupen"),
}
_SYNONYMS = {
    "textbook": dict.fromkeys(("a", "yes", "y", "true", "pravda", "1", "ucebnice"), "ano")
    | dict.fromkeys(("n", "no", "false", "nepravda", "0"), "ne"),
    "subject": {"cestina": "Český jazyk a literatura", "prirodopis": "Biologie a přírodopis"},
    "level": {"ss": "Střední škola", "stredni skoly": "Střední škola"},
}


def label_columns(columns: Sequence[str]) -> dict[str, str]:
    """For each label, the column under its English or Czech name."""
    by_name = {fold(column): column for column in reversed(columns)}
    found = {
        label: next((by_name[name] for name in names if name in by_name), None) for label, names in _HEADERS.items()
    }
    return {label: column for label, column in found.items() if column}


def standard_labels(
    cells: pl.Series, label: str, choices: Sequence[str], where: str | Message, first_row: int = 0
) -> pl.Series:
    """Cells in the spelling of `choices`. Case, diacritics and a missing end ("Matematika") do not matter."""
    by_folded = {fold(choice): choice for choice in choices}
    spelt: dict[str, str | None] = {}
    for cell in cells.drop_nulls().unique(maintain_order=True):
        folded = fold(cell)
        begun = [
            choice for name, choice in by_folded.items() if name.startswith(folded + " ") and not folded.isdecimal()
        ]
        spelt[cell] = by_folded.get(folded) or _SYNONYMS[label].get(folded) or (begun[0] if len(begun) == 1 else None)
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


def _nearest(cell: str, choices: Sequence[str]) -> Message:
    from rapidfuzz import process

    if len(choices) > 5 and (nearest := process.extractOne(cell, choices, processor=fold, score_cutoff=75)):
        return Message("book-label-nearest", "did you mean '{label}'?", label=nearest[0])
    return Message("book-label-choices", "use one of: {choices:all}", choices=list(choices))
