"""A shop's own categories, by textbook, subject, level, kind and grade."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from tridic.books.classify.spelling import Choices, label_columns, standard_labels
from tridic.books.columns import find_book_columns
from tridic.books.schema.categories import join_categories, split_categories
from tridic.books.schema.labels import CHOICES, DETAILS
from tridic.errors import InputError
from tridic.messages import Message
from tridic.tables import Source, read_table
from tridic.tables.roles import source_name

_LABELS = (*CHOICES, "kind", "grade")  # Of two rules that name as many labels, the one with the earlier label wins.
_PLACEHOLDER = re.compile(r"\{([^{}]*)\}|[{}]")


class _Rule(NamedTuple):
    labels: Mapping[str, str]  # Those that it names.
    category: str  # With its placeholders under their English names.

    def fits(self, book: Mapping[str, str | None]) -> bool:
        return all(book.get(label) == value for label, value in self.labels.items()) and all(
            book.get(label) for label in _PLACEHOLDER.findall(self.category)
        )


class CategoryMap:
    """Rules from a table. An empty cell fits any label, and the rule that names the most labels wins."""

    def __init__(self, source: Source, choices: Choices = CHOICES, own_classes: bool = False) -> None:
        """With `own_classes`, rules may name classes that the model lacks, since checked rows may have them."""
        where, choices = source_name(source), {**DETAILS, **choices}
        table = read_table(source, expect=[*_LABELS, "category", "Předmět", "Úroveň", "Kategorie"])
        columns, category = label_columns(table.columns), find_book_columns(table.columns).get("category")
        if category is None or not columns:
            raise InputError(
                "category-map-columns",
                "{where} is no map of categories; it needs the column category, and subject, level or textbook",
                where=where,
            )
        cells = pl.DataFrame(
            [
                standard_labels(table[column], name, choices[name], where, own_classes=own_classes)
                for name, column in columns.items()
            ]
        )
        rules: dict[tuple[str | None, ...], _Rule] = {}
        for row, text in zip(cells.iter_rows(named=True), table[category].str.strip_chars(), strict=True):
            for grade in (row.get("grade") or "").split("; ") if text else ():
                labels = {"textbook": "ano"} | {
                    name: value for name, value in (row | {"grade": grade}).items() if value
                }
                rule = _Rule(labels, _with_standard_placeholders(text, where))
                if rules.setdefault(tuple(map(labels.get, _LABELS)), rule) != rule:
                    named = list(labels.values())
                    raise InputError(
                        "category-map-clash",
                        "{where} gives two categories for {labels}; keep one of the rows",
                        where=where,
                        labels=named[1:] or named,
                    )
        if not rules:
            raise InputError(
                "category-map-empty",
                "{where} has no category filled in; add a row for each category of the shop",
                where=where,
            )
        self._rules = sorted(
            rules.values(), key=lambda rule: (-len(rule.labels), [label not in rule.labels for label in _LABELS])
        )

    def categories(self, labels: pl.DataFrame) -> pl.Series:
        """For a frame with a column for each label, each row's categories; null where no rule fits."""
        distinct = labels.unique()
        found = pl.Series("category", [self._categories(book) for book in distinct.iter_rows(named=True)], pl.String)
        joined = labels.join(
            distinct.hstack([found]), on=labels.columns, how="left", nulls_equal=True, maintain_order="left"
        )
        return joined["category"]

    def _categories(self, book: Mapping[str, str | None]) -> str | None:
        """A book for two school years is sorted once for each."""
        found = []
        for grade in (book.get("grade") or "").split("; "):
            of_grade = {**book, "grade": grade}
            if rule := next((rule for rule in self._rules if rule.fits(of_grade)), None):
                found += split_categories(rule.category.format_map(of_grade))
        return join_categories(found) or None


def _with_standard_placeholders(category: str, where: str | Message) -> str:
    def standard(placeholder: re.Match[str]) -> str:
        label = next(iter(label_columns([placeholder[1] or ""])), "textbook")
        if label == "textbook":
            raise InputError(
                "category-map-placeholder",
                "{where}: '{category}' has the unknown placeholder {placeholder}; use {known:all}",
                where=where,
                category=category,
                placeholder=placeholder[0],
                known=[f"{{{name}}}" for name in _LABELS[1:]],
            )
        return f"{{{label}}}"

    return _PLACEHOLDER.sub(standard, category)
