"""Training on the starter's records together with a user's own labels, which win."""

import logging
from collections.abc import Mapping
from typing import Any

import polars as pl

from tridic.books.classify.known import IS_ISBN, corrections_first
from tridic.books.classify.labelled import read_labelled
from tridic.books.columns import HEADER_ALIASES
from tridic.books.schema.fields import FIELDS
from tridic.books.schema.labels import CHOICES
from tridic.books.starter import load_starter
from tridic.books.starter.recipe import ROLES, fit_books, without_titles_of
from tridic.books.starter.records import check_records, starter_records
from tridic.classifier import Classifier
from tridic.errors import InputError
from tridic.examples import Sources, as_sources
from tridic.models import create_model
from tridic.tables import ReadOptions
from tridic.tables.roles import Renames, check_renames, renames_for

log = logging.getLogger(__name__)

_OWN_WEIGHT = (
    8.0  # A user's row against one of the starter's. A row that the model then gets wrong is multiplied again.
)
_MOST_FITS = 3


def train_books(
    data: Sources,
    *,
    model: str = "fast",
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    renames: Renames | None = None,
    options: ReadOptions | None = None,
) -> Classifier:
    """Learn from filled sheets and corrected workbooks on top of the starter. Of two files, the later one wins.

    A row without labels takes those of another record of its book.
    """
    create_model(model, ROLES, settings)  # A wrong kind or setting is refused before any file is read.
    check_renames(renames, list(HEADER_ALIASES))
    own = _own_records([read_labelled(source, options, renames_for(source, renames)) for source in as_sources(data)])
    log.info("Learning from %s labelled records and the starter's.", f"{own.height:,}")
    # Next week's feed may have the same book without its description or publisher.
    bare = own.select("title", *CHOICES).unique(maintain_order=True).filter(pl.col("title").is_unique())
    own = pl.concat([own, bare], how="diagonal").unique(maintain_order=True).with_columns(weight=_OWN_WEIGHT)
    starter, check = without_titles_of(own, starter_records()).with_columns(weight=1.0), check_records()
    for _ in range(_MOST_FITS if model == "fast" else 1):
        classifier = fit_books(pl.concat([starter, own], how="diagonal"), check, model, settings, seed)
        missed = _missed(classifier, own)
        if not missed.any():
            return classifier
        own = own.with_columns(pl.col("weight") * pl.when(missed).then(_OWN_WEIGHT).otherwise(1))
    left = own.filter(missed)["title"]
    log.warning(
        "The model still differs from you on %s titles, such as %r; `books classify --known` keeps labels exactly.",
        f"{left.n_unique():,}",
        left[0][:80],
    )
    return classifier


def _missed(classifier: Classifier, own: pl.DataFrame) -> pl.Series:
    guesses = classifier.prediction_columns(own.select(ROLES.inputs))
    return (
        own.select(pl.any_horizontal(pl.col(name) != guesses[f"{name}_predicted"] for name in CHOICES))
        .to_series()
        .fill_null(False)
    )


def _own_records(files: list[pl.DataFrame]) -> pl.DataFrame:
    # Two shops, or two weeks, may give one id to different books.
    book = pl.when(IS_ISBN).then("key").otherwise(pl.col("key") + pl.col("plain_title"))
    files = [file.with_columns(key=book) for file in files]
    leading = pl.concat([corrections_first(file, load_starter()) for file in reversed(files)])
    labels = leading.drop_nulls("key").unique("key", keep="first", maintain_order=True).select("key", *CHOICES)
    records = pl.concat(files).drop_nulls("title").select("key", *FIELDS).join(labels, on="key", maintain_order="left")
    if records.is_empty():
        raise InputError("no labelled row has a title; fill in the titles")
    return records.drop("key").unique(maintain_order=True)
