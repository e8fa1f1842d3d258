"""Sorting a catalogue into textbooks, subjects and levels."""

import logging
import os
from collections.abc import Iterator
from typing import Any, cast

import polars as pl

from tridic.books.classify.category_map import CategoryMap
from tridic.books.classify.feed_categories import is_shop_feed, write_categories
from tridic.books.classify.known import KnownBooks
from tridic.books.classify.labelled import read_labelled
from tridic.books.classify.sorter import REVIEW_BELOW, Sorter, choices_of
from tridic.books.classify.summary import Summary
from tridic.books.columns import HEADER_ALIASES
from tridic.books.sources import stream_books
from tridic.books.sources.stream import list_files
from tridic.books.starter import load_starter
from tridic.classifier import ModelSource, as_classifier
from tridic.errors import UsageError
from tridic.files import PathLike, check_output
from tridic.progress import progress
from tridic.runner import Runner
from tridic.tables import ReadOptions, Source, open_writer, refuse_clash
from tridic.tables.frames import add_to_pandas
from tridic.tables.roles import Renames, check_renames, source_name

log = logging.getLogger(__name__)


def classify_books(
    data: Source,
    *,
    model: ModelSource | None = None,
    known: Source | None = None,
    categories: Source | None = None,
    review_below: float = REVIEW_BELOW,
    renames: Renames | None = None,
    suffix: str = "",
    options: ReadOptions | None = None,
) -> Any:
    """The books with their labels, `review` and `reason` added: a pandas frame for a pandas frame, else a polars one.

    `data` is a table, a feed, a MARC file, saved pages or a list of titles. Without `model`, the starter decides.
    """
    if isinstance(data, list | tuple) and all(title is None or isinstance(title, str) for title in data):
        data = pl.DataFrame([pl.Series("title", data, pl.String)])
    sorter = _make_sorter(data, model, known, categories, review_below, renames)
    batches, added = zip(*_sort(sorter, data, options, suffix, Runner(), Summary()), strict=True)
    if hasattr(data, "iloc"):
        return add_to_pandas(data, pl.concat(added))
    return pl.concat(batches, how="diagonal_relaxed").hstack(pl.concat(added))


def classify_file(
    data: Source,
    output: PathLike,
    *,
    model: ModelSource | None = None,
    known: Source | None = None,
    categories: Source | None = None,
    review_below: float = REVIEW_BELOW,
    renames: Renames | None = None,
    suffix: str = "",
    options: ReadOptions | None = None,
    cluster: str | None = None,
) -> Summary:
    """Like `classify_books`, but streamed to `output`. An .xml output is the shop's feed with its `categories` set."""
    check_output(output, [model, known, categories, *(path for path, _ in list_files(data))])
    to_feed = os.fspath(output).lower().endswith((".xml", ".xml.gz"))
    if to_feed and not is_shop_feed(data):
        raise UsageError(f"{source_name(data)} is no Heureka, Zboží or Google feed; end the output in .xlsx or .csv")
    if to_feed and categories is None:
        raise UsageError("a feed is written back with the shop's categories; add --categories MAP.csv, or write .xlsx")
    sorter, summary = _make_sorter(data, model, known, categories, review_below, renames), Summary()
    results = _sort(sorter, data, options, suffix, Runner(cluster), summary, to_feed)
    if to_feed:
        chosen = (category for _, added in results for category in added[f"category_predicted{suffix}"])
        write_categories(cast(PathLike, data), output, chosen, encoding=options.encoding if options else None)
    else:
        with open_writer(output, style=sorter.style(suffix)) as writer:
            for batch, added in results:
                writer.write(batch.hstack(added))
    return summary


def _make_sorter(
    data: Source,
    model: ModelSource | None,
    known: Source | None,
    categories: Source | None,
    review_below: float,
    renames: Renames | None,
) -> Sorter:
    check_renames(renames, list(HEADER_ALIASES))
    classifier = load_starter() if model is None else as_classifier(model)
    choices = choices_of(classifier)
    return Sorter(
        classifier,
        known=None if known is None else KnownBooks(read_labelled(known, None, renames, choices), classifier),
        categories=None if categories is None else CategoryMap(categories, choices),
        review_below=review_below,
        renames=renames,
        where=source_name(data),
    )


def _sort(
    sorter: Sorter,
    data: Source,
    options: ReadOptions | None,
    suffix: str,
    runner: Runner,
    summary: Summary,
    to_feed: bool = False,
) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """Each batch with its new columns. They are counted into `summary`, whose warnings are logged at the end."""

    def sort(batch: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        return batch, sorter.columns(batch, explain=not to_feed)

    batches = sorter.classifier.batches(stream_books(data, options, keep_types=True))
    with progress("Sorting") as advance:
        for batch, added in runner.map(lambda: sort, batches):
            summary.add(added)
            added = added.rename(lambda name: name + suffix)
            refuse_clash(batch.columns, added.columns)
            yield batch, added
            advance(batch.height)
    summary.where = runner.where
    for warning in summary.warnings():
        log.warning("%s", warning)
