"""What a cleaned set of records holds."""

from collections import Counter
from dataclasses import dataclass, field

import polars as pl

_RAREST_SHARE_SHOWN = 0.004
_MOST_SHOWN = 12


@dataclass
class Statistics:
    records: int = 0
    distinct_isbns: int = 0
    with_isbn: int = 0
    with_invalid_isbn: int = 0
    with_authors: int = 0
    with_publisher: int = 0
    with_description: int = 0
    description_words: int = 0
    authors: int = 0
    publishers: int = 0
    dropped: Counter[str] = field(default_factory=Counter)  # By reason.
    sources: Counter[str] = field(default_factory=Counter)
    title_languages: Counter[str] = field(default_factory=Counter)
    description_languages: Counter[str] = field(default_factory=Counter)

    def __str__(self) -> str:
        def share(label: str, count: int, whole: int = self.records) -> tuple[str, str, str]:
            return f"  {label[:40]}", f"{count:,}", f"{count / max(whole, 1):.1%}"

        rows = [
            ("Records", f"{self.records:,}", ""),
            share("with an ISBN", self.with_isbn),
            share("with a code that is no valid ISBN", self.with_invalid_isbn),
            share("with an author", self.with_authors),
            share("with a publisher", self.with_publisher),
            share("with a description", self.with_description),
            ("Words in a description, on average", f"{self.description_words / max(self.with_description, 1):.0f}", ""),
            ("Distinct ISBNs", f"{self.distinct_isbns:,}", ""),
            ("Distinct authors", f"{self.authors:,}", ""),
            ("Distinct publishers", f"{self.publishers:,}", ""),
            *((f"Dropped: {reason}", f"{count:,}", "") for reason, count in self.dropped.most_common()),
        ]
        breakdowns = {
            "Sources": self.sources,
            "Languages of titles": self.title_languages,
            "Languages of descriptions": self.description_languages,
        }
        for heading, counts in breakdowns.items():
            if whole := counts.total():
                ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:_MOST_SHOWN]
                shown = [(name, count) for name, count in ranked if count >= whole * _RAREST_SHARE_SHOWN]
                rest = whole - sum(count for _, count in shown)
                rows += [(heading, "", ""), *(share(*one, whole) for one in shown + [("others", rest)] * bool(rest))]
        return "\n".join(f"{label:<43}{count:>11}{percent:>8}".rstrip() for label, count, percent in rows)


def tally(values: pl.Series) -> Counter[str]:
    return Counter(dict(values.fill_null("unknown").alias("value").value_counts().iter_rows()))
