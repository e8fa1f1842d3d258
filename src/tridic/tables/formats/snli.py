"""What the published inference corpora (SNLI, MultiNLI, SICK) leave unsaid: their columns and their "no label" mark."""

from collections.abc import Sequence

import polars as pl

from tridic.errors import UsageError
from tridic.tables import find_column

PAIRS = (("premise", "hypothesis"), ("sentence1", "sentence2"), ("sentence_A", "sentence_B"))
LABEL_HEADERS: tuple[str, ...] = ("label", "gold_label", "entailment_judgment", "entailment_label")
NO_CONSENSUS = "-"
_RELATIONS = ("entailment", "neutral", "contradiction")


def guess_pair(columns: Sequence[str]) -> tuple[str, str] | None:
    """The sentence columns of a published corpus, if this is one."""
    for pair in PAIRS:
        first, second = (find_column(columns, side) for side in pair)
        if first and second:
            endings = (name.removeprefix(first) for name in columns if name.startswith(f"{first}_"))
            for ending in endings:
                if second + ending in columns and "parse" not in ending:
                    raise UsageError(
                        "pair-ambiguous",
                        "there is more than one pair of sentence columns; choose with --pair {first} {second} "
                        "or --pair {first}{ending} {second}{ending}",
                        first=first,
                        second=second,
                        ending=ending,
                    )
            return first, second
    return None


def other_headers(pair: Sequence[str]) -> list[tuple[str, ...]]:
    """For each side of a pair, what the other corpora call it: `premise_cs` is their `sentence1_cs`."""
    for known in PAIRS:
        ending = pair[0][len(known[0]) :]
        if [side.lower() for side in pair] == [(side + ending).lower() for side in known]:
            return [tuple(other[place] + ending for other in PAIRS if other != known) for place in (0, 1)]
    return [(), ()]


def without_consensus(labels: pl.Series) -> pl.Series:
    """The rows of an inference corpus on whose label its makers did not agree."""
    plain = labels.str.strip_chars().str.to_lowercase()
    return (plain == NO_CONSENSUS).fill_null(False) & bool(plain.is_in(_RELATIONS).any())
