"""Training on the starter's records together with a user's own labels, which win."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from tridic.books.classify.own_labels import train_own_label
from tridic.books.schema.labels import CHOICES
from tridic.books.starter import load_starter
from tridic.books.starter.recipe import ROLES, fit_books, without_titles_of
from tridic.books.starter.records import check_records, starter_records
from tridic.books.starter.teaching import can_teach, teach_starter
from tridic.classifier import Classifier
from tridic.errors import InputError
from tridic.examples import Sources, as_sources
from tridic.messages import notify, warn
from tridic.models import create_model
from tridic.pipeline.answers import Pipeline
from tridic.pipeline.memory.known import read_known
from tridic.tables import ReadOptions
from tridic.tables.roles import Renames, check_renames
from tridic.text.tokens import fingerprints

# A user's row against one of the starter's. A row that the model then gets wrong is multiplied again.
_OWN_WEIGHT = 8.0
_MOST_FITS = 3


def train_books(
    data: Sources,
    *,
    label: str | None = None,
    model: str = "fast",
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    renames: Renames | None = None,
    options: ReadOptions | None = None,
) -> Classifier:
    """Learn what people checked on top of the starter. A record without labels takes those of another of its book.

    Args:
        data: Filled sheets, corrected outputs or label databases. Where they disagree, the later check wins.
        label: Learn this column of the shop's feeds or tables instead, such as "category". The starter is not used.
        model: The kind of model.
        settings: The kind's settings, as `--set` gives them.
        seed: For everything that is drawn at random.
        renames: From a field, such as "title", to its header in the tables.
        options: How to read the tables.
    """
    create_model(model, ROLES, settings)  # A wrong kind or setting is refused before any file is read.
    pipeline = Pipeline(load_starter(), renames=renames)
    check_renames(renames, pipeline.profile.mappable)
    if label is not None and label not in CHOICES:
        return train_own_label(as_sources(data), label, model, settings, seed, renames, options)
    try:
        checked = read_known(as_sources(data), pipeline, options=options).examples()
    except InputError as error:
        if error.message.code != "known-no-labels":
            raise
        raise InputError(
            "books-train-no-labels",
            "{cause}. To learn the shop's categories, add --label category",
            cause=error.message,
        ) from error
    own = checked.drop_nulls(["title", "textbook"]).unique(maintain_order=True)
    if checked["textbook"].count() and own.is_empty():
        raise InputError("labelled-untitled", "no labelled row has a title; fill in the titles")
    if own.is_empty():
        warn("nothing-checked", "Nothing is checked in these files, so the model is only the starter.")
    notify("learning-from-own", "Learning from {n:checked record|checked records} and the starter's.", n=own.height)
    for name, standard in CHOICES.items():
        if added := [cell for cell in own[name].drop_nulls().unique(maintain_order=True) if cell not in standard]:
            notify("own-classes", "Your own classes of {label}: {classes}.", label=name, classes=added)
    # Next week's feed may have the same book without its description or publisher.
    bare = own.select("title", *CHOICES).unique(maintain_order=True).filter(pl.col("title").is_unique())
    own = pl.concat([own, bare], how="diagonal").unique(maintain_order=True).with_columns(weight=_OWN_WEIGHT)
    for _ in range(_MOST_FITS if model == "fast" else 1):
        classifier = _with_starter(own, model, settings, seed)
        missed = _missed(classifier, own)
        if not missed.any():
            return classifier
        if not (missed & pl.Series(fingerprints(own, ROLES.fields)).is_unique()).any():
            break  # The model reads these as it does a record with other labels, so no weight will help.
        own = own.with_columns(pl.col("weight") * pl.when(missed).then(_OWN_WEIGHT).otherwise(1))
    left = own.filter(missed)["title"]
    warn(
        "still-differs",
        "The model still differs from you on {n:title|titles}, such as {title!r}; "
        "`books classify --known` keeps labels exactly.",
        n=left.n_unique(),
        title=left[0][:80],
    )
    return classifier


def _with_starter(own: pl.DataFrame, model: str, settings: Mapping[str, Any] | None, seed: int) -> Classifier:
    if model == "fast" and not settings and can_teach(own):
        return teach_starter(own, seed)
    starter = without_titles_of(own, starter_records()).with_columns(weight=1.0)
    return fit_books(pl.concat([starter, own], how="diagonal"), check_records(), model, settings, seed)


def _missed(classifier: Classifier, own: pl.DataFrame) -> pl.Series:
    guesses = classifier.prediction_columns(own.select(ROLES.inputs))
    return (
        own.select(pl.any_horizontal(pl.col(name) != guesses[f"{name}_predicted"] for name in CHOICES))
        .to_series()
        .fill_null(False)
    )
