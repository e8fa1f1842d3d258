"""Reading the labels that a person has filled in or corrected: in a sheet, or in the output of `books classify`."""

import logging
import re
from collections.abc import Mapping, Sequence

import polars as pl

from tridic.books.columns import find_book_columns
from tridic.books.schema.fields import book_fields, renamed
from tridic.books.schema.keys import book_keys
from tridic.books.schema.labels import CHOICES
from tridic.books.sources import stream_books
from tridic.errors import InputError
from tridic.tables import ReadOptions, Source, as_text, find_column
from tridic.tables.roles import Renames, source_name
from tridic.text.accents import fold

log = logging.getLogger(__name__)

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


def read_labelled(
    source: Source, options: ReadOptions | None = None, renames: Renames | None = None, choices: Choices = CHOICES
) -> pl.DataFrame:
    """Every row's `identities`, fields and labels. `from_classify` is true where the labels were predictions."""
    where = source_name(source)
    table = pl.concat(stream_books(source, options), how="diagonal")
    # A map is written for the catalogue; a sheet made from it has the standard headers already.
    table = renamed(table, {k: v for k, v in (renames or {}).items() if find_column(table.columns, v)}, where)
    fields = book_fields(table, where)
    filled, predicted = label_columns(table.columns), _prediction_columns(table.columns)
    if not filled and "textbook" not in predicted:
        raise InputError(
            f"{where} has no column 'textbook' or 'textbook_predicted'; "
            "give a filled `books sheet` or a corrected `books classify` workbook"
        )
    # Beside predictions, a lone "Subject" or "Level" is the catalogue's own column and no label.
    own = _labels(table, filled if "textbook" in filled or not predicted else {}, choices, where)
    corrected = _labels(table, predicted, choices, where)
    from_classify = own["textbook"].is_null()
    if differing := (
        own["textbook"].is_not_null() & corrected["textbook"].is_not_null() & _differ(own, corrected)
    ).sum():
        log.warning(
            "%s: in %s rows the columns %s differ from the predicted ones; the former are used.",
            *(where, f"{differing:,}", ", ".join(filled.values())),
        )
    labels = [corrected[name].zip_with(from_classify, own[name]) for name in CHOICES]
    if labels[0].null_count() == table.height:
        raise InputError(f"{where} has no row with a label; fill in 'ano' or 'ne' under textbook")
    return fields.hstack([*identities(table, fields), *labels, from_classify.alias("from_classify")])


def identities(table: pl.DataFrame, fields: pl.DataFrame) -> pl.DataFrame:
    """The book's `key`; its `wording`, which is its title and authors; and the `record`, which tells copies apart."""
    found = find_book_columns(table.columns)
    copy = [as_text(table[found[name]]).str.strip_chars().alias(name) for name in ("id", "url") if name in found]
    return pl.DataFrame(
        {
            "key": book_keys(table),
            "plain_title": book_keys(fields.select("title")),
            "wording": book_keys(fields.select("title", "authors")),
            "record": pl.DataFrame([fields["publisher"], *copy])
            .select(pl.concat_str(pl.all().fill_null(""), separator="|"))
            .to_series(),
        }
    )


def label_columns(columns: Sequence[str]) -> dict[str, str]:
    """For each label, the column under its English or Czech name."""
    by_name = {fold(column): column for column in reversed(columns)}
    found = {
        label: next((by_name[name] for name in names if name in by_name), None) for label, names in _HEADERS.items()
    }
    return {label: column for label, column in found.items() if column}


def standard_labels(cells: pl.Series, label: str, choices: Sequence[str], where: str) -> pl.Series:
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
            row = (cells == cell).arg_true()[0] + 1
            raise InputError(
                f"{where}, data row {row:,}: {cell[:60]!r} under '{cells.name}' is no {label} label; "
                + _nearest(cell, choices)
            )
    return cells.replace_strict(spelt, default=None, return_dtype=pl.String).alias(label)


def _nearest(cell: str, choices: Sequence[str]) -> str:
    from rapidfuzz import process

    if len(choices) > 5 and (nearest := process.extractOne(cell, choices, processor=fold, score_cutoff=75)):
        return f"did you mean '{nearest[0]}'?"
    return f"use one of: {', '.join(choices)}"


def _prediction_columns(columns: Sequence[str]) -> dict[str, str]:
    """Where a table was classified twice, with --suffix, the later columns."""
    matches = ((re.match(rf"({'|'.join(CHOICES)}) predicted", fold(column)), column) for column in columns)
    return {match[1]: column for match, column in matches if match}


def _labels(table: pl.DataFrame, columns: Mapping[str, str], choices: Choices, where: str) -> pl.DataFrame:
    def cells(label: str) -> pl.Series:
        if label not in columns:
            return pl.Series(label, dtype=pl.String).clear(table.height)
        return standard_labels(table[columns[label]], label, choices[label], where)

    has_details = pl.col("subject").is_not_null() | pl.col("level").is_not_null()
    return (
        pl.DataFrame([cells(label) for label in CHOICES])
        .with_columns(pl.col("textbook").fill_null(pl.when(has_details).then(pl.lit("ano"))))
        .with_columns(pl.when(pl.col("textbook") == "ano").then(pl.col(name)) for name in ("subject", "level"))
    )


def _differ(first: pl.DataFrame, second: pl.DataFrame) -> pl.Series:
    return first.to_struct().ne_missing(second.to_struct())
