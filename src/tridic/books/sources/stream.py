"""Choosing the reader for a source, and gathering its records into batches."""

import glob
import logging
import os
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from tridic.books.columns import EXPECTED_HEADERS, RECORD_COLUMNS, columns_of, require_book_columns
from tridic.books.isbn import first_isbn, normalise_isbn
from tridic.books.sources.opening import Kind, kind_of, open_bytes
from tridic.errors import InputError
from tridic.tables import ReadOptions, Source, stream_table

if TYPE_CHECKING:
    from tridic.books.site import Site
    from tridic.books.sources.xml_stream import Record

log = logging.getLogger(__name__)

_BATCH_RECORDS = 20_000
_SCHEMA = dict.fromkeys(RECORD_COLUMNS, pl.String)
_TABLE_SUFFIXES = {".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".jsonl", ".ndjson"}


def stream_books(
    source: Source, options: ReadOptions | None = None, *, keep_types: bool = False
) -> Iterator[pl.DataFrame]:
    """At least one batch of books. Tables keep their own columns; anything else has RECORD_COLUMNS."""
    if all(kind == "table" for _, kind in _files(source)):
        return stream_table(source, options, expect=EXPECTED_HEADERS, keep_types=keep_types)
    return stream_records(source, options)


def stream_records(
    source: Source, options: ReadOptions | None = None, site: "Site | None" = None
) -> Iterator[pl.DataFrame]:
    """At least one batch of RECORD_COLUMNS from any source, tables included."""
    options = options or ReadOptions()
    if not isinstance(source, str | os.PathLike):
        yield from _table_records(source, options)
        return
    files = list(_files(source))
    if not files:
        raise InputError(f"{source} holds no feeds, MARC files, saved pages or tables")
    found = False
    for kind, group in groupby(files, key=lambda file: file[1]):
        paths = [path for path, _ in group]
        if kind == "page":
            from tridic.books.sources.pages import read_pages

            batches = _batches(read_pages(paths, site, options.encoding, alone=len(paths) == len(files)))
        elif kind == "table":
            batches = (batch for path in paths for batch in _table_records(path, options))
        else:
            batches = (batch for path in paths for batch in _batches(_read(path, kind, options), source_name(path)))
        for batch in batches:
            found = True
            yield batch
    if not found:
        yield pl.DataFrame(schema=_SCHEMA)


def source_name(source: Source) -> str | None:
    """What the `source` column says of a file's records: its name without extensions."""
    if not isinstance(source, str | os.PathLike) or os.fspath(source) == "-":
        return None
    return Path(os.fspath(source).removesuffix(".gz")).stem


def _files(source: Source) -> Iterator[tuple[str, Kind]]:
    if not isinstance(source, str | os.PathLike):
        return
    name = os.fspath(source)
    if os.path.isdir(name):
        for folder, folders, names in os.walk(name):
            # A browser keeps the pictures and frames of "book.html" in "book_files".
            folders[:] = sorted(one for one in folders if one[0] != "." and not one.endswith(("_files", "_soubory")))
            for path in (os.path.join(folder, one) for one in sorted(names) if not one.startswith((".", "~$"))):
                kind = kind_of(path)
                suffix = Path(path.removesuffix(".gz")).suffix.lower()
                if suffix in _TABLE_SUFFIXES or (kind != "table" and suffix not in (".svg", ".xsd", ".xsl", ".md")):
                    yield path, kind
    else:
        for path in [name] if os.path.exists(name) else sorted(glob.glob(name)) or [name]:
            yield path, kind_of(path)


def _read(path: str, kind: Kind, options: ReadOptions) -> Iterator["Record"]:
    from tridic.books.sources import marc, onix, shop_feeds, xml_stream

    with open_bytes(path) as file:
        if kind == "marc":
            yield from marc.read_marc(file, path, options.encoding)
            return
        stream = xml_stream.XmlStream(file, path, options.encoding)
        if stream.root in shop_feeds.ITEM_NAMES:
            records = shop_feeds.read_shop_feed(stream)
        else:
            records = onix.read_onix(stream) if stream.root == "onixmessage" else marc.read_marcxml(stream)
        first = next(records, None)
        if first is None:
            raise InputError(
                f"{path} holds no books: under its root <{stream.root}> is no item of a Heureka, Zboží or Google "
                "feed, no ONIX product and no MARC 21 record"
            )
        yield first
        yield from records


def _batches(records: Iterable["Record"], source: str | None = None) -> Iterator[pl.DataFrame]:
    records = iter(records)
    while some := list(islice(records, _BATCH_RECORDS)):
        batch = pl.DataFrame({name: [one.get(name) or None for one in some] for name in RECORD_COLUMNS}, _SCHEMA)
        yield _finished(batch, normalise_isbn(batch["isbn"]), source)


def _table_records(source: Source, options: ReadOptions) -> Iterator[pl.DataFrame]:
    name = source_name(source)
    for batch in stream_table(source, options, expect=EXPECTED_HEADERS):
        found = require_book_columns(batch.columns, str(source) if name else "the table")
        fields = {field: pl.col(found[field]) if field in found else pl.lit(None, pl.String) for field in _SCHEMA}
        if "isbn" in found:
            fields["isbn"] = pl.coalesce(columns_of("isbn", batch.columns))
        yield _finished(batch.select(**fields), first_isbn(batch), name)


def _finished(batch: pl.DataFrame, isbn: pl.Series, source: str | None) -> pl.DataFrame:
    return batch.with_columns(
        isbn=isbn,
        ean=pl.when(isbn.is_null()).then("isbn"),
        source=pl.col("source").fill_null(pl.lit(source, pl.String)),
    )
