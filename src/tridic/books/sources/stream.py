"""Choosing the reader for a source, and gathering its records into batches."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from tridic.books.columns import EXPECTED_HEADERS, RECORD_COLUMNS, columns_of, require_book_columns
from tridic.books.schema.isbn import first_isbn, normalise_isbn
from tridic.books.sources.opening import Kind, kind_of, read_chunks
from tridic.errors import InputError
from tridic.tables import ReadOptions, Source, stream_table
from tridic.tables.shards import TABLE_SUFFIXES, format_suffix, shard_paths

if TYPE_CHECKING:
    from tridic.books.sources.site import Site
    from tridic.books.sources.xml_stream import Record

log = logging.getLogger(__name__)

_BATCH_RECORDS = 20_000
_REASONS_SHOWN = 10
_SCHEMA = dict.fromkeys(RECORD_COLUMNS, pl.String)


def stream_books(
    source: Source, options: ReadOptions | None = None, *, keep_types: bool = False
) -> Iterator[pl.DataFrame]:
    """At least one batch of books. Tables keep their own columns; anything else has RECORD_COLUMNS."""
    if all(kind == "table" for _, kind in list_files(source)):
        return stream_table(source, options, expect=EXPECTED_HEADERS, keep_types=keep_types)
    return stream_records([source], options)


def stream_records(
    sources: Sequence[Source], options: ReadOptions | None = None, site: "Site | None" = None
) -> Iterator[pl.DataFrame]:
    """Batches of RECORD_COLUMNS from any sources, tables included. A page without a book is named and passed over."""
    options = options or ReadOptions()
    skipped: list[str] = []
    found = False
    files = [file for source in sources for file in list_files(source)]
    namesakes = Counter(source_label(path) for path, kind in files if kind != "page")

    def label(path: Source) -> str | None:  # Two shops' "feed.xml" must not become one source.
        name = source_label(path)
        return str(path) if name and namesakes[name] > 1 else name

    for kind, group in groupby(files, key=lambda file: file[1]):
        paths: list[Any] = [path for path, _ in group]
        if kind == "page":
            from tridic.books.sources.pages import read_pages

            batches = _batches(read_pages(paths, site, options.encoding, skipped))
        elif kind == "table":
            batches = (batch for path in paths for batch in _table_records(path, options, label(path)))
        else:
            batches = (batch for path in paths for batch in _batches(_read(path, kind, options), label(path)))
        for batch in batches:
            found = True
            yield batch
    if not found and len(skipped) == 1:
        raise InputError(skipped[0])
    for reason in skipped[:_REASONS_SHOWN]:
        log.warning("%s", reason)
    if not found:
        raise InputError(f"none of the {len(skipped):,} pages gives a book")
    if len(skipped) > _REASONS_SHOWN:
        log.warning("%s more pages give no book", f"{len(skipped) - _REASONS_SHOWN:,}")


def list_files(source: Source) -> list[tuple[Source, Kind]]:
    """The files that a path, folder or glob stands for, each with its kind. A frame stands for itself."""
    if not isinstance(source, str | os.PathLike):
        return [(source, "table")]
    name = os.fspath(source)
    if os.path.isdir(name):
        if files := list(_walk(name)):
            return files
        raise InputError(f"the folder {name} holds no feeds, MARC files, saved pages or tables")
    return [(path, kind_of(path)) for path in shard_paths(name)]


def source_label(source: Source) -> str | None:
    """What the `source` column says of a file's records: its name without extensions."""
    if not isinstance(source, str | os.PathLike) or os.fspath(source) == "-":
        return None
    return Path(os.fspath(source).removesuffix(".gz")).stem


def _walk(top: str) -> Iterator[tuple[Source, Kind]]:
    for folder, folders, names in os.walk(top):
        # A browser keeps the pictures and frames of "book.html" in "book_files".
        folders[:] = sorted(name for name in folders if name[0] != "." and not name.endswith(("_files", "_soubory")))
        for path in (os.path.join(folder, name) for name in sorted(names) if not name.startswith((".", "~$"))):
            kind, suffix = kind_of(path), format_suffix(path)
            if suffix in TABLE_SUFFIXES or (kind != "table" and suffix not in (".svg", ".xsd", ".xsl", ".md")):
                yield path, kind


def _read(path: str, kind: Kind, options: ReadOptions) -> Iterator["Record"]:
    from tridic.books.sources import marc, onix, shop_feeds, xml_stream

    if kind == "marc":
        records = marc.read_marc(read_chunks(path), path, options.encoding)
        why_none = "its MARC records are all damaged or marked as deleted"
    else:
        stream = xml_stream.XmlStream(read_chunks(path), path, options.encoding)
        if stream.root in shop_feeds.ITEM_NAMES:
            records = shop_feeds.read_shop_feed(stream)
        else:
            records = onix.read_onix(stream) if stream.root == "onixmessage" else marc.read_marcxml(stream)
        why_none = (
            f"under its root <{stream.root}> is no item of a Heureka, Zboží or Google feed, "
            "no ONIX product and no MARC 21 record"
        )
    if (first := next(records, None)) is None:
        raise InputError(f"{path} holds no books: {why_none}")
    yield first
    yield from records


def _batches(records: Iterable["Record"], source: str | None = None) -> Iterator[pl.DataFrame]:
    records = iter(records)
    while some := list(islice(records, _BATCH_RECORDS)):
        batch = pl.DataFrame({name: [one.get(name) or None for one in some] for name in RECORD_COLUMNS}, _SCHEMA)
        yield _finished(batch, normalise_isbn(batch["isbn"]), source)


def _table_records(source: Source, options: ReadOptions, name: str | None) -> Iterator[pl.DataFrame]:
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
