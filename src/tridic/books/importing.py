"""`books import`: feeds, MARC files, saved pages and tables as one table of records."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import overload

import polars as pl

from tridic.books.sources import list_files, stream_records
from tridic.errors import UsageError
from tridic.files import PathLike, check_output
from tridic.messages import Message, notify
from tridic.progress import progress
from tridic.tables import ReadOptions, SheetStyle, Source, open_writer

_BAR = Message("bar-importing", "Importing")


@overload
def import_books(
    sources: Source, output: None = None, *, site: PathLike | None = None, options: ReadOptions | None = None
) -> pl.DataFrame: ...
@overload
def import_books(
    sources: Source, output: PathLike, *, site: PathLike | None = None, options: ReadOptions | None = None
) -> int: ...
def import_books(
    sources: Source, output: PathLike | None = None, *, site: PathLike | None = None, options: ReadOptions | None = None
) -> pl.DataFrame | int:
    """The records of one source or a list of them. With `output` they are streamed to it, and their number returned.

    Args:
        sources: A feed, MARC file, saved page, table, folder or frame, or a list of them.
        output: The table to write. Without it the records are returned as a frame.
        site: A TOML file whose rules say where saved pages keep each field.
        options: The encoding, separator and sheet, where they cannot be told.
    """
    is_list = isinstance(sources, list | tuple) and not any(isinstance(source, Mapping) for source in sources)
    listed: Sequence[Source] = sources if is_list else [sources]  # type: ignore[assignment]
    if not listed:
        raise UsageError("nothing-to-import", "there is nothing to import; give a file or a folder")
    rules = None
    if site is not None:
        from tridic.books.sources.site import load_site

        rules = load_site(site)
    batches = stream_records(listed, options, rules)
    if output is None:
        return pl.concat(batches)
    check_output(output, (path for source in listed for path, _ in list_files(source)))
    counts: Counter[str] = Counter()
    with open_writer(output, style=SheetStyle(name="Knihy")) as writer, progress(_BAR) as advance:
        for batch in batches:
            writer.write(batch)
            counts.update(records=batch.height, isbn=batch["isbn"].count(), untitled=batch["title"].null_count())
            advance(batch.height)
    notify(
        "books-imported",
        "Imported {records:record|records}: {isbn:,} with a valid ISBN, {untitled:,} without a title",
        **counts,
    )
    return counts["records"]
