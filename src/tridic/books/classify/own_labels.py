"""Learning a shop's own categories, or any other column of its books, from its feed or table."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from tridic.books.classify.profile import BookProfile
from tridic.books.columns import field_of
from tridic.books.schema.categories import is_unsorted, join_categories, split_categories
from tridic.books.schema.fields import categories_of, renamed
from tridic.books.schema.keys import book_keys
from tridic.books.starter.recipe import ROLES, with_defaults
from tridic.classifier import Classifier
from tridic.errors import InputError
from tridic.examples import Examples
from tridic.messages import notify
from tridic.pipeline.answers import Pipeline
from tridic.pipeline.memory.known import read_known
from tridic.pipeline.memory.layout import Layout
from tridic.pipeline.memory.store import is_database
from tridic.tables import ReadOptions, Source, as_text, require_column
from tridic.tables.labels import clean_labels
from tridic.tables.roles import Renames, renames_for, source_name
from tridic.tables.tags import clean_tags
from tridic.training import fit

# The category is what is learnt here, so it is no input.
_ROLES = ROLES.model_copy(
    update={"text": ("title", "description"), "optional": ("description", *ROLES.names), "hints": ()}
)
# Two shelvers seldom agree, so a loose fit does better; and most new books are by authors that the shop lacks.
_FAST_SETTINGS = {"cost": 0.15, "field_weights": {"authors": 0.7}}


def train_own_label(
    sources: Sequence[Source],
    label: str,
    model: str,
    settings: Mapping[str, Any] | None,
    seed: int,
    renames: Renames | None,
    options: ReadOptions | None,
) -> Classifier:
    """Learn the column `label` as the shop filled it. What people corrected in an earlier output wins over that."""
    label = "category" if field_of(label) == "category" else label
    settings = with_defaults(_FAST_SETTINGS, model, settings)
    tables = [(source, _read(source, label, renames, options)) for source in sources if not is_database(source)]
    books = [table for _, (table, _) in tables]
    if not any(table[label].count() for table in books):
        raise InputError(
            "own-label-empty",
            "no book with a title has a '{label}' to learn from; give the shop's feed or table with it filled in",
            label=label,
        )
    own = pl.concat(books).drop_nulls(label).unique(maintain_order=True)
    classifier = _fit(own, label, model, settings, seed)
    plain = [source for source, (_, is_output) in tables if not is_output]
    if outputs := [source for source in sources if not any(source is other for other in plain)]:
        checked = read_known(outputs, Pipeline(classifier, renames=renames), options=options).examples()
        checked = checked.drop_nulls(["title", label]).select(own.columns).filter(pl.col(label) != "")
        own = pl.concat([own.filter(~book_keys(own).is_in(book_keys(checked).implode())), checked])
        classifier = _fit(own, label, model, settings, seed)
    notify(
        "own-label-learnt",
        "Learnt {classes:class|classes} of '{label}' from {n:book|books}.",
        classes=len(classifier.labels[label].classes),
        label=label,
        n=own.height,
    )
    return classifier


def _read(
    source: Source, label: str, renames: Renames | None, options: ReadOptions | None
) -> tuple[pl.DataFrame, bool]:
    """The inputs and the label of each titled book, and whether the table is one that tridic wrote."""
    profile, renames, where = BookProfile(_ROLES), renames_for(source, renames), source_name(source)
    table = pl.concat(profile.stream(source, options, renames, keep_types=False), how="diagonal")
    if label == "category":
        cells = categories_of(renamed(table, renames, where))
    else:
        cells = as_text(table[require_column(table.columns, label, where)])
    tidy = {
        cell: join_categories(one for one in split_categories(cell) if not is_unsorted(one)) or None
        for cell in cells.drop_nulls().unique()
    }
    cells = cells.replace_strict(tidy, default=None, return_dtype=pl.String).alias(label)
    books = profile.read(table, renames, where).inputs.hstack([cells]).drop_nulls("title")
    return books, Layout.of(table.columns, [label]).is_output


def _fit(books: pl.DataFrame, label: str, model: str, settings: Mapping[str, Any], seed: int) -> Classifier:
    several = books[label].str.contains(";", literal=True).any()
    cells = clean_tags(books[label], False) if several else clean_labels(books[label], False, False)
    examples = Examples(
        books.select(_ROLES.inputs),
        _ROLES,
        cells.to_frame(),
        np.ones(books.height, np.float32),
        # Other editions of a book would make the model seem surer of new books than it is.
        book_keys(books.select("title", "authors")).to_frame(),
        tags=(label,) if several else (),
    )
    return fit(examples, model, settings, seed=seed)
