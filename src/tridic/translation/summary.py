"""What a run of `translate` returns."""

from dataclasses import dataclass, field

import polars as pl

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
        lines = [
            f"{self.characters_sent:,} characters {'to send' if self.dry_run else 'sent'} in {self.texts_sent:,} texts "
            f"(row by row: {self.characters_row_by_row:,} characters)",
            f"{self.rows:,} rows hold {self.distinct_texts:,} distinct texts; {self.texts_cached:,} were in the cache",
        ]
        if self.rows_redone:
            lines.append(f"{self.rows_redone:,} rows did not split back, and go cell by cell")
        if not self.dry_run:
            lines.append(f"{self.rows_flagged:,} rows are flagged")
            lines += [f"{rows:>9,}  {flag:<15} {FLAGS[flag]}" for flag, rows in self.flags.items() if rows]
        for column, score in self.scores.items():
            figures = f"chrF {score['chrf']:.1f}, BLEU {score['bleu']:.1f}" if score["rows"] else "no score"
            lines.append(f"{column}: {figures} on {score['rows']:,} rows with a reference")
        return "\n".join(lines)


@dataclass(frozen=True)
class Translation:
    """`table` is None after a dry run, and when the rows went to an output file."""

    table: pl.DataFrame | None
    summary: Summary
