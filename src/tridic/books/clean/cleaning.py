"""`books clean`: checked ISBNs, plain text, languages, and ids for authors and publishers."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import polars as pl

from tridic.books.clean.language import LanguageDetector
from tridic.books.clean.registers import Matcher
from tridic.books.clean.statistics import Statistics, tally
from tridic.books.columns import columns_of, require_book_columns, with_properties
from tridic.books.schema.isbn import first_isbn
from tridic.books.schema.tidying import TEXT_FIELDS, tidy_fields
from tridic.books.sources import list_files, source_label, stream_books
from tridic.errors import UsageError
from tridic.files import PathLike, check_output, written_together
from tridic.messages import Message, warn
from tridic.progress import progress
from tridic.runner import map_threads
from tridic.tables import Origin, ReadOptions, SheetStyle, Source, open_writer, refuse_clash
from tridic.tables.roles import source_name
from tridic.tables.shards import format_suffix
from tridic.tables.spool import Spool, open_spool

_FIELDS = ("isbn", *TEXT_FIELDS, "source")
_MATCHED = ("author_ids", "author_names", "publisher_id", "publisher_name")
_LANGUAGES = ("language", "title_language")
_INVALID = "invalid_isbn"


@dataclass
class Cleaned:
    """`records` and `dropped` are None when they went to files."""

    statistics: Statistics
    records: pl.DataFrame | None = None
    dropped: pl.DataFrame | None = None


@dataclass
class _Batch:
    kept: pl.DataFrame
    dropped: pl.DataFrame
    invalid: int
    words: int


def clean_books(
    records: Source,
    output: PathLike | None = None,
    *,
    register: PathLike | None = None,
    dropped: PathLike | None = None,
    require_isbn: bool = False,
    language: bool = True,
    suffix: str = "",
    options: ReadOptions | None = None,
) -> Cleaned:
    """Clean a table or feed of records, keeping their order and their other columns.

    Args:
        records: A table, feed or frame of books.
        output: The table to write. Without it the records are returned.
        register: A folder with the author and publisher registers: read if they exist, then extended and saved.
        dropped: The table for records without a title. Default: `NAME.dropped.EXT` beside `output`.
        require_isbn: Also drop the records without a valid ISBN.
        language: Detect the language of titles and descriptions.
        suffix: Added to the names of the new columns.
        options: The encoding, separator and sheet, where they cannot be told.
    """
    folder = None if register is None else Path(register)
    if output is not None:
        dropped = dropped or _dropped_path(records, output)
        _check_outputs(records, output, dropped, folder)
    detector, matcher = LanguageDetector() if language else None, Matcher(folder)
    statistics, origin = Statistics(), Origin(whole=False)
    with written_together(), ExitStack() as stack:
        # Ids need the evidence of all records, so the tidied ones wait on disk until the last has been read.
        kept, rejected = stack.enter_context(open_spool()), stack.enter_context(open_spool())
        style = SheetStyle(name="Knihy")
        writer = None if output is None else stack.enter_context(open_writer(output, style=style, origin=origin))
        batches = _tidied(records, options, origin, require_isbn, language, suffix)
        with progress(Message("bar-cleaning", "Cleaning")) as advance, ThreadPoolExecutor(1) as beside:
            parsing = beside.submit(lambda: None)  # Names are parsed in Python while polars reads and tidies on.
            for batch in batches:
                table = _with_languages(batch.kept, detector, statistics, suffix) if detector else batch.kept
                kept.add(table)
                rejected.add(batch.dropped)
                parsing.result()
                parsing = beside.submit(matcher.add, table)
                _count(batch, statistics)
                advance(batch.kept.height + batch.dropped.height)
        parsing.result()
        matches = matcher.match()
        statistics.distinct_isbns = matches.isbns
        statistics.authors, statistics.publishers = matches.authors, matches.publishers
        finished = _with_matches(kept, matches.columns.select(pl.all().name.suffix(suffix)))
        if writer is None:
            matcher.save()
            return Cleaned(statistics, pl.concat(finished), pl.concat(rejected))
        for table in finished:
            writer.write(table)
        _write_dropped(rejected, dropped or "", statistics.dropped.total(), origin)
        matcher.save()
    return Cleaned(statistics)


def _tidied(
    records: Source, options: ReadOptions | None, origin: Origin, require_isbn: bool, language: bool, suffix: str
) -> Iterator[_Batch]:
    batches = map(with_properties, stream_books(records, options, origin=origin))
    first, source = next(batches), source_label(records)
    found = require_book_columns(first.columns, source_name(records))
    renames = {column: field for field, column in found.items() if field in _FIELDS}
    code_columns, invalid_column = columns_of("isbn", first.columns), _INVALID + suffix
    added = [name + suffix for name in (*_MATCHED, *_LANGUAGES * language)]
    # Cleaning a cleaned table again, as after an edit of the registers, works these out afresh.
    if not set(added[: len(_MATCHED)]) <= set(first.columns):
        refuse_clash(first.columns, [*added, invalid_column])

    def tidy(batch: pl.DataFrame) -> _Batch:
        isbn = first_isbn(batch)
        table = batch.rename(renames).drop(added, strict=False)
        absent = [name for name in (*_FIELDS, invalid_column) if name not in table.columns]
        table = tidy_fields(table.with_columns(pl.lit(None, pl.String).alias(name) for name in absent))
        # The ISBN column may be wrong where an EAN column is right.
        own = first_isbn(batch.select(code_columns[0])) if len(code_columns) > 1 else isbn
        unusable = pl.when(own.is_null())
        table = table.with_columns(
            pl.coalesce(invalid_column, unusable.then(pl.col("isbn").str.strip_chars().replace("", None))),
            isbn=isbn,
            source=pl.col("source").fill_null(pl.lit(source, pl.String)),
        )
        reason = pl.when(pl.col("title").is_null()).then(pl.lit("no title"))
        reasons = table.select(reason.when(pl.col("isbn").is_null() & require_isbn).then(pl.lit("no valid ISBN")))
        keep = reasons.to_series().is_null()
        codes = [invalid_column, *code_columns[1:]]
        kept = table.filter(keep).select(*_FIELDS, pl.exclude(_FIELDS))
        return _Batch(
            kept=kept,
            dropped=batch.with_columns(reasons.to_series().alias(_free_name("reason", batch.columns))).filter(~keep),
            invalid=kept.filter(pl.col("isbn").is_null(), pl.any_horizontal(pl.col(codes).is_not_null())).height,
            words=_count_words(kept["description"]),
        )

    return map_threads(tidy, chain([first], batches))


def _with_languages(
    table: pl.DataFrame, detector: LanguageDetector, statistics: Statistics, suffix: str
) -> pl.DataFrame:
    both = detector.detect(pl.concat([table["title"], table["description"]]))
    of_title, of_description = both.head(table.height), both.tail(table.height)
    statistics.title_languages += tally(of_title)
    statistics.description_languages += tally(of_description.filter(table["description"].is_not_null()))
    found = zip(_LANGUAGES, (of_description.fill_null(of_title), of_title), strict=True)
    return table.with_columns(column.alias(name + suffix) for name, column in found)


def _count(batch: _Batch, statistics: Statistics) -> None:
    table = batch.kept
    statistics.records += table.height
    statistics.with_isbn += table["isbn"].count()
    statistics.with_invalid_isbn += batch.invalid
    statistics.with_authors += table["authors"].count()
    statistics.with_publisher += table["publisher"].count()
    statistics.with_description += table["description"].count()
    statistics.description_words += batch.words
    statistics.sources.update(tally(table["source"].drop_nulls()))
    statistics.dropped.update(tally(batch.dropped.to_series(-1)))


def _with_matches(kept: Spool, matches: pl.DataFrame) -> Iterator[pl.DataFrame]:
    done = 0
    for batch in kept:
        yield batch.hstack(matches.slice(done, batch.height))
        done += batch.height


def _count_words(texts: pl.Series) -> int:
    gaps = sum(texts.str.count_matches(gap, literal=True).cast(pl.Int64).sum() for gap in " \n")
    return int(gaps) + texts.count()


def _free_name(name: str, taken: list[str]) -> str:
    return _free_name(f"drop_{name}", taken) if name in taken else name


def _dropped_path(records: Source, output: PathLike) -> Path:
    if os.fspath(output) == "-":
        return Path(f"{source_label(records) or 'records'}.dropped.csv")
    name = Path(output).name
    cut = len(name.lower().removesuffix(".gz")) - len(format_suffix(name))
    return Path(output).with_name(f"{name[:cut]}.dropped{name[cut:]}")


def _check_outputs(records: Source, output: PathLike, dropped: PathLike, register: Path | None) -> None:
    inputs = [path for path, _ in list_files(records)]
    outputs = [output, dropped, *(register / name for name in ("authors.csv", "publishers.csv") if register)]
    for path in outputs:
        check_output(path, inputs)
    if len({os.path.realpath(path) for path in outputs}) < len(outputs):
        raise UsageError(
            "clean-same-outputs", "the output, the file of dropped records and the registers need different names"
        )


def _write_dropped(rejected: Spool, path: PathLike, count: int, origin: Origin) -> None:
    # With nothing dropped, an earlier run's file is emptied, so that it is not taken for this one's.
    if count or os.path.isfile(path):
        with open_writer(path, style=SheetStyle(name="Vyřazené"), origin=origin) as writer:
            for batch in rejected:
                writer.write(batch)
    if count:
        warn("records-dropped", "Dropped {n:,} of the records; they are in {path} with the reason", n=count, path=path)
