"""A shop's own categories, by textbook, subject and level."""

import polars as pl

from tridic.books.classify.labelled import Choices, label_columns, standard_labels
from tridic.books.columns import find_book_columns
from tridic.books.schema.labels import CHOICES
from tridic.errors import InputError
from tridic.tables import Source, read_table
from tridic.tables.roles import source_name

_Labels = tuple[str | None, ...]


class CategoryMap:
    """Rules from a table. An empty cell fits any label, and the rule that names the most labels wins."""

    def __init__(self, source: Source, choices: Choices = CHOICES) -> None:
        where = source_name(source)
        table = read_table(source, expect=[*CHOICES, "category", "Předmět", "Úroveň", "Kategorie"])
        columns, category = label_columns(table.columns), find_book_columns(table.columns).get("category")
        if category is None or not columns:
            raise InputError(
                "category-map-columns",
                "{where} is no map of categories; it needs the column category, and subject, level or textbook",
                where=where,
            )
        cells = pl.DataFrame(
            [standard_labels(table[column], name, choices[name], where) for name, column in columns.items()]
        )
        self._rules: dict[_Labels, str] = {}
        for row, text in zip(cells.iter_rows(named=True), table[category].str.strip_chars(), strict=True):
            labels = (row.get("textbook") or "ano", row.get("subject"), row.get("level"))
            if text and self._rules.setdefault(labels, text) != text:
                named = list(filter(None, labels[1:])) or [labels[0]]
                raise InputError(
                    "category-map-clash",
                    "{where} gives two categories for {labels}; keep one of the rows",
                    where=where,
                    labels=named,
                )
        if not self._rules:
            raise InputError(
                "category-map-empty",
                "{where} has no category filled in; add a row for each category of the shop",
                where=where,
            )

    def categories(self, labels: pl.DataFrame) -> pl.Series:
        """For a frame of textbook, subject and level, each row's category; null where no rule fits."""
        kinds = labels.unique()
        kinds = kinds.hstack([pl.Series("category", [self._category(*kind) for kind in kinds.rows()], pl.String)])
        return labels.join(kinds, on=labels.columns, how="left", nulls_equal=True, maintain_order="left")["category"]

    def _category(self, textbook: str | None, subject: str | None, level: str | None) -> str | None:
        values = {"{subject}": subject, "{level}": level}
        for rule in ((subject, level), (subject, None), (None, level), (None, None)):
            text = self._rules.get((textbook, *rule))
            if text and all(value or mark not in text for mark, value in values.items()):
                return text.replace("{subject}", subject or "").replace("{level}", level or "")
        return None
