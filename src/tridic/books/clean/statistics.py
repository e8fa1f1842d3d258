"""What a cleaned set of records holds."""

from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from tridic.messages import Message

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
        def total(label: Message, count: int) -> Message:
            return Message("count-line", "{label!s:<43}{n:>11,}", label=label, n=count)

        def share(label: Message | str, count: int, whole: int = self.records) -> Message:
            values = {"label": label, "n": count, "share": count / max(whole, 1)}
            return Message("share-line", "  {label!s:<41.40}{n:>11,}{share:>8.1%}", **values)

        mean_words = round(self.description_words / max(self.with_description, 1))
        lines = [
            total(Message("stat-records", "Records"), self.records),
            share(Message("stat-isbn", "with an ISBN"), self.with_isbn),
            share(Message("stat-invalid-isbn", "with a code that is no valid ISBN"), self.with_invalid_isbn),
            share(Message("stat-author", "with an author"), self.with_authors),
            share(Message("stat-publisher", "with a publisher"), self.with_publisher),
            share(Message("stat-description", "with a description"), self.with_description),
            total(Message("stat-words", "Words in a description, on average"), mean_words),
            total(Message("stat-isbns", "Distinct ISBNs"), self.distinct_isbns),
            total(Message("stat-authors", "Distinct authors"), self.authors),
            total(Message("stat-publishers", "Distinct publishers"), self.publishers),
        ]
        for reason, count in self.dropped.most_common():
            lines.append(total(Message("stat-dropped", "Dropped: {reason}", reason=reason), count))
        breakdowns = {
            Message("stat-sources", "Sources"): self.sources,
            Message("stat-title-languages", "Languages of titles"): self.title_languages,
            Message("stat-description-languages", "Languages of descriptions"): self.description_languages,
        }
        for heading, counts in breakdowns.items():
            if whole := counts.total():
                ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:_MOST_SHOWN]
                shown = {name: count for name, count in ranked if count >= whole * _RAREST_SHARE_SHOWN}
                lines += [heading, *(share(name, count, whole) for name, count in shown.items())]
                if rest := whole - sum(shown.values()):
                    lines.append(share(Message("stat-others", "others"), rest, whole))
        return "\n".join(map(str, lines))


def tally(values: pl.Series) -> Counter[str]:
    return Counter(dict(values.fill_null("unknown").alias("value").value_counts().iter_rows()))
