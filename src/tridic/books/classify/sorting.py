"""Sorting a catalogue into textbooks, subjects and levels, or into the shop's own categories."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, cast

import polars as pl

from tridic.books.classify.category_map import CategoryMap
from tridic.books.classify.profile import REVIEW_BELOW, REVIEW_OWN_LABEL_BELOW, as_book_model
from tridic.books.classify.summary import Summary
from tridic.books.sources.stream import list_files
from tridic.books.starter import load_starter
from tridic.classifier import ModelSource, as_classifier
from tridic.errors import UsageError
from tridic.examples import Sources, optional_sources
from tridic.files import PathLike, check_output
from tridic.pipeline.answers import Pipeline
from tridic.pipeline.files import Run
from tridic.tables import ReadOptions, Source
from tridic.tables.roles import Renames, as_names

_PARAMETER_NAMES = {"textbook": "Učebnice", "subject": "Předmět", "level": "Úroveň", "grade": "Ročník", "kind": "Druh"}


def classify_books(
    data: Source,
    *,
    model: ModelSource | None = None,
    known: Sources | None = None,
    categories: Source | None = None,
    review_below: float | None = None,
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
        review_below: Mark the rows whose labels are less likely than this to be all right. Default: 0.95, or 0.9 for
            a model of the shop's own categories.
        renames: From a field, such as "title", to its header in the table.
        suffix: Added to the names of the new columns.
        options: How to read `data`.
    """
    if isinstance(data, list | tuple) and all(title is None or isinstance(title, str) for title in data):
        data = pl.DataFrame([pl.Series("title", data, pl.String)])
    pipeline = _pipeline(model, categories, review_below, renames, suffix, known is not None, explain=True)
    summary = Summary(pipeline, known is not None)
    table = Run(pipeline, data, options, optional_sources(known), count=summary.add).table()
    summary.warn()
    return table


def classify_file(
    data: Source,
    output: PathLike,
    *,
    model: ModelSource | None = None,
    known: Sources | None = None,
    categories: Source | None = None,
    parameters: Sequence[str] | Mapping[str, str] = (),
    review_below: float | None = None,
    renames: Renames | None = None,
    suffix: str = "",
    options: ReadOptions | None = None,
    cluster: str | None = None,
) -> Summary:
    """Like `classify_books`, but streamed to a file. Returns the counts, which print as the command's summary.

    Args:
        data: A table, a feed, a MARC file or saved pages.
        output: A table, or an .xml file: the shop's feed with the sure and the checked answers in it.
        parameters: Labels to write into the feed as parameters, such as "grade"; or from each to its name there.
        model: A model from `train_books`, or its file. By default the starter decides.
        known: Corrected outputs, tables of labels or label databases. What people checked there holds.
        categories: A table of rules from the labels to the shop's categories.
        review_below: Mark the rows whose labels are less likely than this to be all right. Default: 0.95, or 0.9 for
            a model of the shop's own categories.
        renames: From a field, such as "title", to its header in the table.
        suffix: Added to the names of the new columns.
        options: How to read `data`.
        cluster: A Ray address, or "local", to spread the batches over workers.
    """
    checked = optional_sources(known)
    check_output(output, [model, *checked, categories, *(path for path, _ in list_files(data))])
    to_feed = os.fspath(output).lower().endswith((".xml", ".xml.gz"))
    encoding = options.encoding if options else None
    if to_feed:
        from tridic.books.classify.feed_categories import Edit, require_shop_feed, write_feed
        from tridic.books.classify.feed_edits import FeedEdits

        require_shop_feed(data, encoding)
    pipeline = _pipeline(model, categories, review_below, renames, suffix, bool(checked), explain=not to_feed)
    names = _parameter_names(parameters, pipeline, to_feed)
    summary = Summary(pipeline, bool(checked))
    run = Run(pipeline, data, options, checked, cluster, summary.add)
    if to_feed:
        edits, items = FeedEdits(pipeline, names), []

        def each_edit() -> Iterator[Edit]:
            for part in run:
                items.append(part.batch.select("id", "title"))
                yield from edits.of(part)

        changes = write_feed(cast(PathLike, data), output, each_edit(), encoding=encoding)
        summary.list_changes(changes, pl.concat(items), output)
    else:
        run.write(output)
    summary.where = run.runner.where
    summary.warn()
    return summary


def _parameter_names(
    parameters: Sequence[str] | Mapping[str, str], pipeline: Pipeline, to_feed: bool
) -> dict[str, str]:
    given = parameters if isinstance(parameters, Mapping) else dict.fromkeys(as_names(parameters), "")
    if unknown := [label for label in given if label not in pipeline.labels]:
        raise UsageError(
            "parameter-unknown",
            "--parameter {name}: the labels are {labels:all}",
            name=unknown[0],
            labels=pipeline.labels,
        )
    if given and not to_feed:
        raise UsageError("parameter-needs-feed", "--parameter is for a feed; end the output in .xml, or leave it out")
    if to_feed and not given and "category" not in pipeline.labels:
        raise UsageError(
            "feed-output-needs-categories",
            "there is nothing to write into the feed; add --categories MAP.csv, --parameter or a --model of the shop's "
            "categories, or write .xlsx",
        )
    return {
        label: name.strip() or _PARAMETER_NAMES.get(label, label.removeprefix("PARAM: "))
        for label, name in given.items()
    }


def _pipeline(
    model: ModelSource | None,
    categories: Source | None,
    review_below: float | None,
    renames: Renames | None,
    suffix: str,
    has_known: bool,
    explain: bool,
) -> Pipeline:
    classifier = load_starter() if model is None else as_book_model(as_classifier(model))
    rules, sorts_textbooks = classifier.profile.rules, "textbook" in classifier.labels
    if categories is not None:
        if not sorts_textbooks or "category" in classifier.labels:
            raise UsageError(
                "categories-with-own-model", "this model gives the shop's own labels; leave out --categories"
            )
        category_map = CategoryMap(categories, classifier.profile.choices, own_classes=has_known)
        rules["category"] = lambda labels, inputs: category_map.categories(labels)
    if review_below is None:
        review_below = REVIEW_BELOW if sorts_textbooks else REVIEW_OWN_LABEL_BELOW
    return Pipeline(classifier, explain=explain, review_below=review_below, rules=rules, renames=renames, suffix=suffix)
