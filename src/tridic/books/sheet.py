"""`books sheet`: one row for each book, to be labelled."""

import os
from collections.abc import Sequence

import numpy as np
import polars as pl

from tridic.books.columns import require_book_columns, with_properties
from tridic.books.schema.isbn import first_isbn
from tridic.books.schema.keys import book_keys
from tridic.books.schema.labels import CHOICES, GUIDELINES
from tridic.books.schema.tidying import TEXT_FIELDS, tidy_fields
from tridic.books.sources import list_files, source_label, stream_books
from tridic.errors import InputError, UsageError
from tridic.files import PathLike, check_output
from tridic.messages import Message, notify
from tridic.runner import map_threads
from tridic.tables import CsvDialect, ReadOptions, SheetStyle, Source, find_column, read_table, write_table
from tridic.tables.roles import source_name

_LONGEST_CELL = 32_000  # A workbook holds 32,767 characters.
_STYLE = SheetStyle(
    name="Knihy",
    choices=CHOICES,
    widths={"title": 40, "authors": 20, "publisher": 18, "description": 60, "textbook": 11, "subject": 28, "level": 28},
    wrap=TEXT_FIELDS,
    notes={"Pokyny": GUIDELINES},
)


def make_sheet(
    records: Source,
    output: PathLike | None = None,
    *,
    sample: int | None = None,
    half_from: Sequence[str] = (),
    seed: int = 0,
    options: ReadOptions | None = None,
) -> pl.DataFrame:
    """Merge the records of each book, taking the longest value of every field, and add empty labels.

    Args:
        records: A table, feed or frame of books.
        output: The workbook to write. The sheet is returned in any case.
        sample: Only so many books, equally from each source as far as the small ones last.
        half_from: Sources whose books make up half of the sample.
        seed: Picks the sample.
        options: The encoding, separator and sheet, where they cannot be told.
    """
    if sample is not None and sample < 1:
        raise UsageError("sheet-sample-size", "--sample must be at least 1")
    if half_from and sample is None:
        raise UsageError("sheet-half-without-sample", "--half-from says how to draw a sample; give --sample too")
    if output is not None:
        check_output(output, (path for path, _ in list_files(records)))
        _refuse_filled(output)
    source = source_label(records)
    where = source_name(records)
    table = pl.concat(map_threads(lambda batch: _keyed(batch, where, source), stream_books(records, options)))
    books = _merge(table if sample is None else _sample(table, sample, half_from, seed))
    if books.is_empty():
        raise InputError("no-titled-record", "{where} has no record with a title", where=where)
    if output is not None:
        write_table(books, output, style=_STYLE, dialect=CsvDialect(guard_formulas=True))
        notify(
            "sheet-written",
            "Wrote {books:book|books} to label, from {records:record|records}",
            books=books.height,
            records=table.height,
        )
    return books


def _keyed(batch: pl.DataFrame, where: str | Message, source: str | None) -> pl.DataFrame:
    batch = with_properties(batch)
    found = require_book_columns(batch.columns, where)
    fields = (*TEXT_FIELDS, "source", "id", "url")
    table = batch.select(**{name: pl.col(found[name]) if name in found else pl.lit(None, pl.String) for name in fields})
    table = tidy_fields(table).with_columns(
        pl.col("source").fill_null(pl.lit(source, pl.String)),
        pl.col(TEXT_FIELDS).str.head(_LONGEST_CELL),
        key=book_keys(batch, ids_by_source=True),
        isbn=first_isbn(batch),
    )
    return table.drop_nulls("key")


def _merge(table: pl.DataFrame) -> pl.DataFrame:
    def longest(name: str) -> pl.Expr:
        return pl.col(name).get(pl.col(name).str.len_chars().fill_null(0).arg_max())

    books = table.group_by("key", maintain_order=True).agg(
        pl.col("isbn", "id", "url").drop_nulls().first(),
        *map(longest, TEXT_FIELDS),
        pl.col("source").drop_nulls().unique(maintain_order=True).str.join("; "),
    )
    labels = (pl.lit(None, pl.String).alias(label) for label in CHOICES)
    source = pl.col("source").replace("", None)
    return books.drop_nulls("title").select("isbn", *TEXT_FIELDS, *labels, source, "id", "url", "key")


def _sample(table: pl.DataFrame, size: int, half_from: Sequence[str], seed: int) -> pl.DataFrame:
    titled = table.filter(pl.col("title").is_not_null().any().over("key"))
    offers = titled.select("key", pl.col("source").fill_null("")).unique(maintain_order=True)
    if half_from:
        sources = offers["source"].unique(maintain_order=True).to_list()
        wanted = [find_column(sources, name) for name in half_from]
        if None in wanted:
            missing = half_from[wanted.index(None)]
            raise InputError(
                "sheet-source-missing",
                "no record has the source '{name}'; the sources are: {sources}",
                name=missing,
                sources=sources,
            )
        pools = offers.select("key", pool=pl.col("source").is_in(wanted).any().over("key"))
    else:  # A book that several sources have counts for the smallest, or the large ones would crowd it out.
        pools = offers.sort(pl.len().over("source"), maintain_order=True).select("key", pool="source")
    pools = pools.unique("key", keep="first", maintain_order=True)
    shuffled = pools[np.random.default_rng(seed).permutation(pools.height)]
    in_turns = shuffled.sort(pl.int_range(pl.len()).over("pool"), maintain_order=True)
    return table.join(in_turns.head(size), on="key", how="semi", maintain_order="left")


def _refuse_filled(output: PathLike) -> None:
    if not os.path.isfile(output):
        return
    try:
        earlier = read_table(output, expect=list(CHOICES))
    except InputError:
        return
    if any(earlier[column].count() for label in CHOICES if (column := find_column(earlier.columns, label))):
        raise UsageError(
            "sheet-is-filled",
            "{output} has labels filled in, which a new sheet would erase; choose another name",
            output=output,
        )
