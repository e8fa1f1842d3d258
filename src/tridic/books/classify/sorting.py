"""Sorting a catalogue into textbooks, subjects and levels."""

import os
from typing import Any, cast

import polars as pl

from tridic.books.classify.category_map import CategoryMap
from tridic.books.classify.feed_categories import is_shop_feed, write_categories
from tridic.books.classify.profile import REVIEW_BELOW, as_book_model
from tridic.books.classify.summary import Summary
from tridic.books.sources.stream import list_files
from tridic.books.starter import load_starter
from tridic.classifier import ModelSource, as_classifier
from tridic.errors import UsageError
from tridic.examples import Sources, as_sources
from tridic.files import PathLike, check_output
from tridic.pipeline.answers import Pipeline
from tridic.pipeline.files import Run
from tridic.tables import ReadOptions, Source
from tridic.tables.roles import Renames, source_name


def classify_books(
    data: Source,
    *,
    model: ModelSource | None = None,
    known: Sources | None = None,
    categories: Source | None = None,
    review_below: float = REVIEW_BELOW,
    renames: Renames | None = None,
    suffix: str = "",
    options: ReadOptions | None = None,
) -> Any:
    """The books with their labels, `review` and `reason` added: a pandas frame for a pandas frame, else a polars one.

    Args:
        data: A table, a feed, a MARC file, saved pages or a list of titles.
        model: A model from `train_books`, or its file. By default the starter decides.
        known: Corrected outputs, tables of labels or label databases. What people checked there holds.
        categories: A table of rules from the labels to the shop's categories.
        review_below: Mark the rows whose labels are less likely than this to be all right.
        renames: From a field, such as "title", to its header in the table.
        suffix: Added to the names of the new columns.
        options: How to read `data`.
    """
    if isinstance(data, list | tuple) and all(title is None or isinstance(title, str) for title in data):
        data = pl.DataFrame([pl.Series("title", data, pl.String)])
    pipeline = _pipeline(model, categories, review_below, renames, suffix, explain=True)
    summary = Summary(pipeline, known is not None)
    table = Run(pipeline, data, options, [] if known is None else as_sources(known), count=summary.add).table()
    summary.warn()
    return table


def classify_file(
    data: Source,
    output: PathLike,
    *,
    model: ModelSource | None = None,
    known: Sources | None = None,
    categories: Source | None = None,
    review_below: float = REVIEW_BELOW,
    renames: Renames | None = None,
    suffix: str = "",
    options: ReadOptions | None = None,
    cluster: str | None = None,
) -> Summary:
    """Like `classify_books`, but streamed to a file. Returns the counts, which print as the command's summary.

    Args:
        data: A table, a feed, a MARC file or saved pages.
        output: A table, or an .xml file: the shop's feed with its `categories` set.
        model: A model from `train_books`, or its file. By default the starter decides.
        known: Corrected outputs, tables of labels or label databases. What people checked there holds.
        categories: A table of rules from the labels to the shop's categories.
        review_below: Mark the rows whose labels are less likely than this to be all right.
        renames: From a field, such as "title", to its header in the table.
        suffix: Added to the names of the new columns.
        options: How to read `data`.
        cluster: A Ray address, or "local", to spread the batches over workers.
    """
    checked = [] if known is None else as_sources(known)
    check_output(output, [model, *checked, categories, *(path for path, _ in list_files(data))])
    to_feed = os.fspath(output).lower().endswith((".xml", ".xml.gz"))
    if to_feed and not is_shop_feed(data):
        raise UsageError(
            "feed-output-needs-feed",
            "{where} is no Heureka, Zboží or Google feed; end the output in .xlsx or .csv",
            where=source_name(data),
        )
    if to_feed and categories is None:
        raise UsageError(
            "feed-output-needs-categories",
            "a feed is written back with the shop's categories; add --categories MAP.csv, or write .xlsx",
        )
    pipeline = _pipeline(model, categories, review_below, renames, suffix, explain=not to_feed)
    summary = Summary(pipeline, bool(checked))
    run = Run(pipeline, data, options, checked, cluster, summary.add)
    if to_feed:
        chosen = (category for part in run for category in part.answers["category_predicted"])
        write_categories(cast(PathLike, data), output, chosen, encoding=options.encoding if options else None)
    else:
        run.write(output)
    summary.where = run.runner.where
    summary.warn()
    return summary


def _pipeline(
    model: ModelSource | None,
    categories: Source | None,
    review_below: float,
    renames: Renames | None,
    suffix: str,
    explain: bool,
) -> Pipeline:
    classifier = load_starter() if model is None else as_book_model(as_classifier(model))
    rules = {} if categories is None else {"category": CategoryMap(categories, classifier.profile.choices).categories}
    return Pipeline(classifier, explain=explain, review_below=review_below, rules=rules, renames=renames, suffix=suffix)
