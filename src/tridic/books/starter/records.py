"""The starter's training records, made from the knowledge files with a fixed seed."""

import random
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import polars as pl

from tridic.books.schema.labels import CHOICES, SUBJECTS
from tridic.books.starter.notation import Entry, Filler, Heading, Section, labels_of, read_sections
from tridic.tables.cache import cached_table

KNOWLEDGE = Path(__file__).with_name("knowledge")
CHECK_SET = Path(__file__).with_name("check_set.txt")

# How often a record that is more than a title has each field. The model must be right with any of them missing.
_PRESENCE = {"authors": 0.65, "publisher": 0.6, "description": 0.3, "category": 0.15}
_TITLE_ALONE, _VAGUE_SHARE = 0.3, 0.12
_LISTS = {
    "authors": "{<author>/<author>/<people>}",
    "publisher": "<publisher>",
    "description": "<description>",
    "category": "<category>",
}
_VOCABULARY = ("name", "of", "in", "topic", "drill", "matter", "terms")
_SCHEMA = dict.fromkeys(("title", *_PRESENCE, *CHOICES), pl.String)
_COPIES_OF_SERIES, _COPIES_OF_BOOK = 9, 4


@cache
def starter_records() -> pl.DataFrame:
    here = Path(__file__)
    sources = [
        here,
        here.with_name("notation.py"),
        here.parents[1] / "schema" / "labels.py",
        *sorted(KNOWLEDGE.glob("*.txt")),
    ]
    return cached_table("starter records", b"".join(path.read_bytes() for path in sources), _write_records)


def _write_records() -> pl.DataFrame:
    sections = read_sections(sorted(KNOWLEDGE.glob("*.txt")))
    records = []
    for heading, section in sections.items():
        if section.entries or section.composed:
            labels = labels_of(heading)
            # Seeded by heading, so that an edit to one section leaves the records of the others as they were.
            chance = random.Random(" / ".join(heading))
            filler = Filler(sections, heading, chance)
            books = _books(section, labels["textbook"] == "ano", filler, chance)
            records += [book | labels for book in books]
    return pl.DataFrame([*records, *_vocabulary(sections)], _SCHEMA).unique(maintain_order=True)


def check_records() -> pl.DataFrame:
    """Present-day shop titles that are kept out of training, to calibrate confidence on."""
    records = [
        {field: text or None for field, text in entry._asdict().items()} | labels_of(heading)
        for heading, section in read_sections([CHECK_SET]).items()
        for entry in section.entries
    ]
    return pl.DataFrame(records, _SCHEMA)


def _vocabulary(sections: dict[Heading, Section]) -> Iterator[dict[str, str | None]]:
    """Every term of every curriculum, with its subject as the only label: "Optika" is physics, textbook or not."""
    for heading, section in sections.items():
        if heading and heading[0] in SUBJECTS:
            filler = Filler(sections, (heading[0], heading[-1]), random.Random(" / ".join(heading)))
            for term in (term for name in _VOCABULARY for term in section.lists.get(name, ())):
                for _ in range(0 if term.startswith("<") else _COPIES_OF_SERIES if "{" in term else 1):
                    yield {"title": filler.fill(term), "subject": heading[0]}


def _books(
    section: Section, are_textbooks: bool, filler: Filler, chance: random.Random
) -> Iterator[dict[str, str | None]]:
    def book(entry: Entry, alone: bool) -> dict[str, str | None]:
        record: dict[str, str | None] = {"title": filler.fill(entry.title)}
        for field, share in () if alone else _PRESENCE.items():
            written = getattr(entry, field, "")
            if chance.random() < (max(share, 0.7) if written else share):
                record[field] = filler.fill(written or _LISTS[field])
        return record

    for entry in section.entries:
        yield book(entry, alone=True)
        is_series = "{" in entry.title or "<" in entry.title
        # A copy more for each written choice, so that few of a long list go unseen.
        for _ in range(_COPIES_OF_SERIES + entry.title.count("/") if is_series else _COPIES_OF_BOOK):
            has_tail = chance.random() < (0.65 if are_textbooks else 0.25)
            variant = entry._replace(title=f"{entry.title} <tail>") if has_tail else entry
            yield book(variant, alone=has_tail and chance.random() < _TITLE_ALONE)
    for _ in range(section.composed):
        yield book(Entry("<title>"), alone=chance.random() < _TITLE_ALONE)
    # "Optika" may be for any reader. Such titles teach the model to ask the publisher and the description.
    for _ in range(int(section.composed * _VAGUE_SHARE) if filler.has("vague") else 0):
        field, telling = (
            ("publisher", "<telling_publisher>") if chance.random() < 0.5 else ("description", "<description>")
        )
        yield book(Entry("<vague>"), alone=False) | {field: filler.fill(telling)}
