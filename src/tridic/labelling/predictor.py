"""A model as the server uses it. One for books reads tables and marks rows as `books classify` does."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from typing import Any

import polars as pl

from tridic.books.classify.sorter import Sorter, choices_of
from tridic.books.columns import find_book_columns
from tridic.books.schema.fields import book_fields, with_fields
from tridic.books.schema.isbn import first_isbn
from tridic.books.schema.labels import CHOICES
from tridic.books.sources.stream import list_files, stream_books
from tridic.classifier import Classifier
from tridic.dialogue import SCAN_SUFFIXES
from tridic.errors import InputError, UsageError
from tridic.files import PathLike
from tridic.labelling.keys import row_keys
from tridic.models.base import Model
from tridic.models.linear.model import LinearModel
from tridic.tables import SheetStyle, as_text, stream_table
from tridic.tables.cells import text_series, value_text

PRECISION = 0.97


class Predictor:
    def __init__(self, classifier: Classifier, precision: float = PRECISION) -> None:
        if not 0 < precision < 1:
            raise UsageError(f"--precision {precision:g}: give a share between 0 and 1, such as 0.98")
        self.classifier, self.roles, self.precision = classifier, classifier.roles, precision
        # `books train` makes these; a model that merely has labels of the same names has no conditions.
        self.conditions = {name: label.applies_when for name, label in classifier.labels.items() if label.applies_when}
        self.is_books = set(classifier.labels) == set(CHOICES) and bool(self.conditions)
        own_classes = {name: label.classes for name, label in classifier.labels.items()}
        self.choices = choices_of(classifier) if self.is_books else own_classes
        self.is_quick = _is_linear(classifier.model)
        self.renames: dict[str, str] = {}

    @property
    def reads_scans(self) -> bool:
        return len(self.roles.fields) == 1

    def for_file(self, name: str) -> "Predictor":
        """For a scan, one that reads the columns of `dialogue read`, whatever the model calls them."""
        if not name.lower().endswith(SCAN_SUFFIXES):
            return self
        if not self.reads_scans:
            raise InputError(f"{name} is a picture or a document, and this model reads tables; give a CSV or xlsx file")
        roles, for_scans = self.roles, copy(self)
        columns = {roles.dialogue: "dialogue", roles.speaker: "speaker", roles.fields[0]: "text"}
        for_scans.renames = {own: column for own, column in columns.items() if own}
        return for_scans

    def read(self, table: pl.DataFrame, where: str = "the table") -> pl.DataFrame:
        """The model's inputs, whatever the table calls them."""
        table = with_fields(table, book_fields(table, where)) if self.is_books else table
        return self.roles.select(table, self.renames, where)

    def keys(self, table: pl.DataFrame) -> pl.Series:
        """What a row is known by. Two ISBNs are two books, however alike their text."""
        keys = row_keys(self.read(table), self.roles)
        return keys + ("-" + first_isbn(table)).fill_null("") if self.is_books else keys

    def predict_records(
        self, records: Sequence[Mapping[str, Any]], headers: Sequence[str], **options: Any
    ) -> pl.DataFrame:
        """The prediction columns for records that have no keys but `headers`."""
        cells = ([record.get(header) for record in records] for header in headers)
        table = pl.DataFrame(list(map(_text_column, headers, cells)))
        return self.classifier.prediction_columns(self.read(table, "the request"), **options)

    def stream(self, path: PathLike) -> Iterator[pl.DataFrame]:
        """A table, feed or MARC file in batches."""
        if self.is_books or any(kind != "table" for _, kind in list_files(path)):
            return stream_books(path, keep_types=True)
        return stream_table(path, expect=self.roles.headers(), keep_types=True)

    def columns_for_review(self, batch: pl.DataFrame, where: str) -> pl.DataFrame:
        """Predictions with review marks and, where they cost little, their reasons."""
        if self.is_books:
            return Sorter(self.classifier, where=where).columns(batch, explain=self.is_quick)
        inputs = self.read(batch, where)
        return self.classifier.prediction_columns(inputs, explain=self.is_quick, precision=self.precision)

    @property
    def review_columns(self) -> list[str]:
        return ["review"] if self.is_books else [f"{name}_review" for name in self.choices]

    @property
    def reason_columns(self) -> list[str]:
        return ["reason"] if self.is_books else [f"{name}_explanation" for name in self.choices if self.is_quick]

    def style(self, suffix: str) -> SheetStyle:
        return Sorter(self.classifier).style(suffix) if self.is_books else self.classifier.sheet_style(suffix)


def with_markup(fields: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
    """Books' `fields` to be shown. The model reads no HTML tags, but in a title a person must see them as typed."""
    found = find_book_columns(table.columns)
    typed = {name: as_text(table[found[name]]) for name in ("title", "authors", "publisher") if name in found}
    return fields.with_columns(
        cells.zip_with(cells.str.contains("<").fill_null(False), fields[name]).alias(name)
        for name, cells in typed.items()
        if name in fields.columns
    )


def _is_linear(model: Model[Any]) -> bool:
    return isinstance(model, LinearModel) or (model.kind == "context" and _is_linear(model.children[0]))


def _text_column(name: str, values: list[Any]) -> pl.Series:
    return text_series(name, [value if type(value) is str else value_text(value) for value in values])
