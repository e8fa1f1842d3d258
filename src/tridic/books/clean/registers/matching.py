"""Gathering the evidence for both registers from all records, and looking their ids up."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from tridic.books.clean.names.lists import parse_authors
from tridic.books.clean.registers.authors import group_authors, has_given_name
from tridic.books.clean.registers.coauthors import complete_lists
from tridic.books.clean.registers.publishers import group_publishers
from tridic.books.clean.registers.store import Register
from tridic.text.accents import fold_column

# Pairs grow with the square of this. More spellings under one ISBN mean that it is a shop's stand-in for none.
_MOST_SPELLINGS_OF_A_BOOK = 40


@dataclass
class Matches:
    columns: pl.DataFrame  # author_ids, author_names, publisher_id and publisher_name for each record.
    isbns: int
    authors: int
    publishers: int


class Matcher:
    """Takes records batch by batch, and gives the ids of all of them at the end. Shared ISBNs are its evidence."""

    def __init__(self, folder: Path | None) -> None:
        self._authors, self._publishers = Register(folder, "authors"), Register(folder, "publishers")
        self._records: list[pl.DataFrame] = []
        self._seen: set[str] = set()
        self._parsed: list[pl.DataFrame] = []

    def add(self, records: pl.DataFrame) -> None:
        # A copy: polars' strings point into the buffer that they were read from, descriptions and all.
        self._records.append(records.select(pl.col("isbn", "authors", "publisher") + ""))
        new = set(records["authors"].drop_nulls().to_list()) - self._seen
        self._seen |= new
        rows = [(field, str(name)) for field in new for name in parse_authors(field)]
        self._parsed.append(pl.DataFrame(rows, dict.fromkeys(("authors", "spelling"), pl.String), orient="row"))

    def match(self) -> Matches:
        records = pl.concat(self._records)
        people = _match_authors(records, pl.concat(self._parsed), self._authors)
        firms = _match_publishers(records, self._publishers)
        matched = records.join(firms, on="publisher", how="left", maintain_order="left").drop(records.columns)
        return Matches(
            columns=complete_lists(records, people).hstack(matched),
            isbns=records["isbn"].drop_nulls().n_unique(),
            authors=people["id"].n_unique(),
            publishers=firms["publisher_id"].drop_nulls().n_unique(),
        )

    def save(self) -> None:
        self._authors.save()
        self._publishers.save()


def _match_authors(records: pl.DataFrame, parsed: pl.DataFrame, register: Register) -> pl.DataFrame:
    """A row for each person in each distinct `authors` field, with their `id` and `name`."""
    mentions = records.select("isbn", "authors").join(parsed, on="authors")
    counts = _counts(mentions)
    books = mentions.select("isbn", "spelling").drop_nulls().unique()
    # Only namesakes can be one person, so only they are paired.
    surname = fold_column(pl.col("spelling").str.replace_all("'", "").str.extract(r"([^\s-]+)$"))
    shared = _shared_books(books.with_columns(isbn=pl.col("isbn") + surname))
    groups = group_authors({**counts, **register.ids}, shared, _counts(books), counts)
    register.extend(counts, groups, lambda name: (has_given_name(name), counts[name], not name.isascii(), len(name)))
    return _look_up(parsed, register).drop_nulls("id").unique(["authors", "id"], maintain_order=True)


def _match_publishers(records: pl.DataFrame, register: Register) -> pl.DataFrame:
    mentions = records.select("isbn", spelling="publisher").drop_nulls("spelling")
    counts = _counts(mentions)
    groups = group_publishers({**counts, **register.ids}, _shared_books(mentions.drop_nulls().unique()))
    register.extend(counts, groups, lambda name: (counts[name], not name.isupper(), not name.isascii(), -len(name)))
    found = _look_up(mentions.select("spelling").unique(), register)
    return found.select(publisher="spelling", publisher_id="id", publisher_name="name")


def _counts(mentions: pl.DataFrame) -> Counter[str]:
    return Counter(dict(mentions["spelling"].value_counts().iter_rows()))


def _shared_books(books: pl.DataFrame) -> dict[tuple[str, str], int]:
    """For each two spellings, how many ISBNs have both."""
    books = books.filter(pl.len().over("isbn").is_between(2, _MOST_SPELLINGS_OF_A_BOOK))
    pairs = books.join(books, on="isbn").filter(pl.col("spelling") < pl.col("spelling_right"))
    return {(one, other): count for one, other, count in pairs.group_by("spelling", "spelling_right").len().iter_rows()}


def _look_up(spelled: pl.DataFrame, register: Register) -> pl.DataFrame:
    ids = [register.ids[spelling] for spelling in spelled["spelling"].to_list()]
    names = [register.names.get(entry or "") for entry in ids]
    return spelled.with_columns(id=pl.Series(ids, dtype=pl.String), name=pl.Series(names, dtype=pl.String))
