"""What a run of `translate` returns."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import polars as pl

from tridic.messages import Message
from tridic.translation.quality import FLAGS


@dataclass
class Summary:
    """In a dry run, `texts_sent` and `characters_sent` are what would be sent, and no row is checked."""

    dry_run: bool = False
    rows: int = 0
    characters_row_by_row: int = 0
    distinct_texts: int = 0
    texts_cached: int = 0
    texts_sent: int = 0
    characters_sent: int = 0
    rows_redone: int = 0
    rows_flagged: int = 0
    flags: dict[str, int] = field(default_factory=dict)
    scores: dict[str, dict[str, float]] = field(default_factory=dict)

    def __str__(self) -> str:
        return "\n".join(map(str, self._lines()))

    def _lines(self) -> Iterator[Message]:
        sent = {"sent": self.characters_sent, "texts": self.texts_sent, "all": self.characters_row_by_row}
        if self.dry_run:
            yield Message(
                "characters-to-send",
                "{sent:,} characters to send in {texts:,} texts (row by row: {all:,} characters)",
                **sent,
            )
        else:
            yield Message(
                "characters-sent",
                "{sent:,} characters sent in {texts:,} texts (row by row: {all:,} characters)",
                **sent,
            )
        yield Message(
            "distinct-texts",
            "{rows:,} rows hold {texts:,} distinct texts; {cached:,} were in the cache",
            rows=self.rows,
            texts=self.distinct_texts,
            cached=self.texts_cached,
        )
        if self.rows_redone:
            yield Message("rows-redone", "{n:,} rows did not split back, and go cell by cell", n=self.rows_redone)
        if not self.dry_run:
            yield Message("rows-flagged", "{n:,} rows are flagged", n=self.rows_flagged)
        for flag, rows in self.flags.items():
            if rows:
                yield Message("flag-count", "{n:>9,}  {flag:<15} {meaning}", n=rows, flag=flag, meaning=FLAGS[flag])
        for column, score in self.scores.items():
            if score["rows"]:
                yield Message(
                    "translation-score",
                    "{column}: chrF {chrf:.1f}, BLEU {bleu:.1f} on {rows:,} rows with a reference",
                    column=column,
                    **score,
                )
            else:
                yield Message("translation-unscored", "{column}: no score on 0 rows with a reference", column=column)


@dataclass(frozen=True)
class Translation:
    """`table` is None after a dry run, and when the rows went to an output file."""

    table: pl.DataFrame | None
    summary: Summary
