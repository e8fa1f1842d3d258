"""What a model reads of a book, taken from a user's table whatever its headers."""

import re
from collections.abc import Sequence

import polars as pl

from tridic.books.columns import columns_of, find_book_columns, require_book_columns, with_properties
from tridic.books.schema.categories import join_categories, split_categories
from tridic.books.schema.tidying import strip_html
from tridic.messages import Message
from tridic.tables import as_text, find_column, require_column
from tridic.tables.roles import Renames, source_name
from tridic.text.accents import fold
from tridic.text.patterns import matcher

FIELDS = ("title", "description", "category", "authors", "publisher")
_SUBTITLES = ("podtitul", "podnazev", "podtitulek", "subtitle")
_THE_TABLE = source_name(None)
_ENTITY = re.compile(r"&#?\w+;")
_SOME_TEXT = r"[^\s\u200b\ufeff]"


def renamed(batch: pl.DataFrame, renames: Renames | None, where: str | Message) -> pl.DataFrame:
    """`batch` with each column that the user named for a field under that field's name, and its rivals gone."""
    chosen = {
        field.strip().lower(): batch[require_column(batch.columns, column, where)]
        for field, column in (renames or {}).items()
    }
    gone = {column.name for column in chosen.values()}
    gone |= {column for field in chosen for column in columns_of(field, batch.columns)}
    kept = [column for column in batch if column.name not in gone]
    return pl.DataFrame([*kept, *(column.alias(field) for field, column in chosen.items())]) if chosen else batch


def book_fields(batch: pl.DataFrame, where: str | Message = _THE_TABLE) -> pl.DataFrame:
    """The FIELDS as plain text; null where a cell is blank or the table has no such column."""
    batch = with_properties(batch)
    found = require_book_columns(batch.columns, where)

    def text(column: str | None) -> pl.Series:
        if column is None:
            return pl.Series(dtype=pl.String).clear(batch.height)
        cells = strip_html(as_text(batch[column]))
        blank = ~cells.str.contains(_SOME_TEXT)
        return cells.clone().scatter(blank.arg_true(), None) if blank.any() else cells

    fields = {field: text(found.get(field)) for field in FIELDS}
    for further in columns_of("description", batch.columns)[1:]:
        fields["description"] = fields["description"].fill_null(text(further))
    if subtitle := _subtitle_column(batch.columns):
        fields["title"] = (fields["title"] + ": " + text(subtitle)).fill_null(fields["title"])
    return pl.DataFrame(fields)


def field_headers(headers: Sequence[str]) -> list[str | None] | None:
    """For `row_fields`: the headers of the FIELDS, the subtitle and further descriptions. None if that will not do."""
    found = find_book_columns(headers)
    if "title" not in found or any(header.startswith("textProperty") for header in headers):
        return None
    return [*map(found.get, FIELDS), _subtitle_column(headers), *columns_of("description", headers)[1:]]


def row_fields(cells: Sequence[str]) -> dict[str, str] | None:
    """`book_fields` for one row's cells under `field_headers`. None if they may hold HTML."""
    whole = "".join(cells)
    if "<" in whole or ("&" in whole and _ENTITY.search(whole)):
        return None
    cells = [cell if cell[:1].isalnum() or matcher(_SOME_TEXT)(cell) else "" for cell in cells]
    fields = dict(zip(FIELDS, cells, strict=False))
    subtitle, *further = cells[len(FIELDS) :]
    if further and not fields["description"]:
        fields["description"] = next(filter(None, further), "")
    if subtitle and fields["title"]:
        fields["title"] += f": {subtitle}"
    return fields


def _subtitle_column(headers: Sequence[str]) -> str | None:
    return next((header for header in headers if fold(header) in _SUBTITLES), None)


def categories_of(batch: pl.DataFrame) -> pl.Series:
    """All of each row's categories in one cell. Shoptet's exports have a column for each."""
    columns = [as_text(batch[column]) for column in columns_of("category", batch.columns)]
    if len(columns) < 2:
        return columns[0] if columns else pl.Series(dtype=pl.String).clear(batch.height)
    cells = pl.select(pl.concat_str(columns, separator=";", ignore_nulls=True)).to_series()
    joined = {cell: join_categories(split_categories(cell)) or None for cell in cells.unique()}
    return cells.replace_strict(joined, default=None, return_dtype=pl.String)


def with_fields(batch: pl.DataFrame, fields: pl.DataFrame) -> pl.DataFrame:
    """`fields`, and the other columns of `batch` for a model that was trained on further ones."""
    return fields.hstack([column for column in batch if find_column(FIELDS, column.name) is None])
