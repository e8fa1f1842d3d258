"""Choosing the reader for a source, and gathering its records into batches."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from tridic.books.columns import EXPECTED_HEADERS, RECORD_COLUMNS, columns_of, require_book_columns, with_properties
from tridic.books.schema.fields import categories_of
from tridic.books.schema.isbn import first_isbn, normalise_isbn
from tridic.books.sources.opening import Kind, kind_of, read_chunks
from tridic.errors import InputError
from tridic.messages import Message, warn
from tridic.tables import Origin, ReadOptions, Source, as_text, stream_table
from tridic.tables.byte_stream import readable_name
from tridic.tables.roles import source_name
from tridic.tables.shards import TABLE_SUFFIXES, format_suffix, shard_paths
from tridic.tables.spool import open_spool

if TYPE_CHECKING:
    from tridic.books.sources.site import Site
    from tridic.books.sources.xml_stream import Record


_BATCH_RECORDS = 5_000  # As Python objects.
_BATCH_BYTES = 6_000_000  # Sorting a batch has a fixed cost, and takes many times its size in memory.
_REASONS_SHOWN = 10
_MOST_OTHER_FIELDS = 100
_REST = "other_fields"  # The rarer fields of a feed that has more, a line for each.
_SCHEMA = dict.fromkeys(RECORD_COLUMNS, pl.String)


def stream_books(
    source: Source, options: ReadOptions | None = None, *, keep_types: bool = False, origin: Origin | None = None
) -> Iterator[pl.DataFrame]:
    """At least one batch of books. Tables keep their own columns; anything else has RECORD_COLUMNS.

    A feed's other elements and parameters follow them.
    """
    if all(kind == "table" for _, kind in list_files(source)):
        return stream_table(source, options, expect=EXPECTED_HEADERS, keep_types=keep_types, origin=origin)
    return _gathered(_with_other_fields(_stream([source], options, None)))


def stream_records(
    sources: Sequence[Source], options: ReadOptions | None = None, site: "Site | None" = None
) -> Iterator[pl.DataFrame]:
    """Batches of RECORD_COLUMNS from any sources, tables included. A page without a book is named and passed over."""
    return (batch.select(RECORD_COLUMNS) for batch in _stream(sources, options, site))


def _stream(sources: Sequence[Source], options: ReadOptions | None, site: "Site | None") -> Iterator[pl.DataFrame]:
    """Batches of RECORD_COLUMNS, each followed by the other fields that its own records have."""
    options = options or ReadOptions()
    skipped: list[Message] = []
    found = False
    files = [file for source in sources for file in list_files(source)]
    namesakes = Counter(source_label(path) for path, kind in files if kind != "page")

    def label(path: Source) -> str | None:  # Two shops' "feed.xml" must not become one source.
        name = source_label(path)
        return readable_name(str(path)) if name and namesakes[name] > 1 else name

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
        warn(reason)
    if not found:
        raise InputError("no-page-with-book", "none of the {n:,} pages gives a book", n=len(skipped))
    if len(skipped) > _REASONS_SHOWN:
        warn("more-pages-without-book", "Further pages that give no book: {n:,}", n=len(skipped) - _REASONS_SHOWN)


def _with_other_fields(batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """The batches with the same columns. A field may first appear in the last item, so they wait on disk."""
    counts: Counter[str] = Counter()
    with open_spool() as spool:
        for batch in batches:
            spool.add(batch)
            counts.update({column.name: column.count() for column in batch.drop(RECORD_COLUMNS)})
        is_crowded = counts.pop(_REST, 0) or len(counts) > _MOST_OTHER_FIELDS
        commonest = dict(counts.most_common(_MOST_OTHER_FIELDS))
        headers = _headers(name for name in counts if name in commonest)
        for batch in spool:
            nothing = pl.Series(dtype=pl.String).clear(batch.height)
            columns = [batch.get_column(name, default=nothing).alias(header) for name, header in headers.items()]
            if is_crowded:
                rare = [column for column in batch.drop(RECORD_COLUMNS) if column.name not in headers]
                lines = [column if column.name == _REST else f"{column.name}: " + column for column in rare]
                rest = pl.select(pl.concat_str(nothing, *lines, separator="\n", ignore_nulls=True).replace("", None))
                columns.append(rest.to_series().alias(_REST))
            yield batch.select(RECORD_COLUMNS).hstack(columns)


def _gathered(batches: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    waiting: list[pl.DataFrame] = []
    for batch in batches:
        waiting.append(batch)
        if sum(one.estimated_size() for one in waiting) >= _BATCH_BYTES:
            yield pl.concat(waiting, rechunk=True)
            waiting = []
    if waiting:
        yield pl.concat(waiting, rechunk=True)


def _headers(names: Iterable[str]) -> dict[str, str]:
    """A header for each of a feed's own names. A workbook would take PRICE and price for one column."""
    taken, headers = {*RECORD_COLUMNS, _REST}, {}
    for name in names:
        header = name
        while header.lower() in taken:
            header = f"feed: {header}"
        taken.add(header.lower())
        headers[name] = header
    return headers


def list_files(source: Source) -> list[tuple[Source, Kind]]:
    """The files that a path, folder or glob stands for, each with its kind. A frame stands for itself."""
    if not isinstance(source, str | os.PathLike):
        return [(source, "table")]
    name = os.fspath(source)
    if os.path.isdir(name):
        if files := list(_walk(name)):
            return files
        raise InputError(
            "folder-without-books", "the folder {name} holds no feeds, MARC files, saved pages or tables", name=name
        )
    return [(path, kind_of(path)) for path in shard_paths(name)]


def source_label(source: Source) -> str | None:
    """What the `source` column says of a file's records: its name without extensions."""
    if not isinstance(source, str | os.PathLike) or os.fspath(source) == "-":
        return None
    return readable_name(Path(os.fspath(source).removesuffix(".gz")).stem)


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

    if kind == "xml":
        stream = xml_stream.XmlStream(read_chunks(path), path, options.encoding)
        if platform := shop_feeds.platform_of(stream):
            records = shop_feeds.read_shop_feed(stream, platform)
        elif stream.root == "onixmessage":
            records = onix.read_onix(stream)
        elif stream.start.find(".//{*}datafield") is None and shop_feeds.plain_record_name(stream):
            records = shop_feeds.read_plain_xml(stream)
        else:
            records = marc.read_marcxml(stream)
        no_books = Message(
            "xml-without-books",
            "{path} holds no books: under its root <{root}> is no item of a shop's feed, no ONIX product, "
            "no MARC record, and no element with a title and an author",
            path=path,
            root=stream.root,
        )
    else:
        records = (marc.read_marc if kind == "marc" else marc.read_line_marc)(read_chunks(path), path, options.encoding)
        no_books = Message(
            "marc-without-books",
            "{path} holds no books: its MARC records are all damaged or marked as deleted",
            path=path,
        )
    if (first := next(records, None)) is None:
        raise InputError(no_books)
    yield first
    yield from records


def _batches(records: Iterable["Record"], source: str | None = None) -> Iterator[pl.DataFrame]:
    records = iter(records)
    while some := list(islice(records, _BATCH_RECORDS)):
        counts, nothing = Counter(chain.from_iterable(some)), pl.Series(dtype=pl.String).clear(len(some))
        columns = [_column(some, name) if counts.pop(name, 0) else nothing.alias(name) for name in RECORD_COLUMNS]
        batch = pl.DataFrame(list(map(as_text, columns)))
        yield _finished(batch, normalise_isbn(batch["isbn"]), source).hstack(_other_fields(some, counts))


def _column(records: list["Record"], name: str) -> pl.Series:
    return pl.Series(name, [one.get(name) for one in records], pl.String)


def _other_fields(records: list["Record"], counts: Counter[str]) -> list[pl.Series]:
    commonest = dict(counts.most_common(_MOST_OTHER_FIELDS))
    columns = [_column(records, name) for name in counts if name in commonest]
    if rare := counts.keys() - commonest:
        lines = ["\n".join(f"{name}: {text}" for name, text in one.items() if name in rare) or None for one in records]
        columns.append(pl.Series(_REST, lines, pl.String))
    return columns


def _table_records(source: Source, options: ReadOptions, name: str | None) -> Iterator[pl.DataFrame]:
    for batch in stream_table(source, options, expect=EXPECTED_HEADERS):
        batch = with_properties(batch)
        found = require_book_columns(batch.columns, source_name(source))
        fields = {field: pl.col(found[field]) if field in found else pl.lit(None, pl.String) for field in _SCHEMA}
        if "isbn" in found:
            fields["isbn"] = pl.coalesce(columns_of("isbn", batch.columns))
        if "category" in found:
            fields["category"] = pl.lit(categories_of(batch))
        yield _finished(batch.select(**fields), first_isbn(batch), name)


def _finished(batch: pl.DataFrame, isbn: pl.Series, source: str | None) -> pl.DataFrame:
    return batch.with_columns(
        isbn=isbn,
        ean=pl.when(isbn.is_null()).then("isbn"),
        source=pl.col("source").fill_null(pl.lit(source, pl.String)),
    )
