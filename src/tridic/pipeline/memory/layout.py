"""Finding tridic's own columns in a table that it wrote earlier."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tridic.pipeline.memory.state import STATE
from tridic.tables.columns import column_key

_OF_A_LABEL = "(?:predicted|confidence|review|explanation|sure|reason)"
_OF_A_ROW = ("known", "review", "reason", STATE)


@dataclass(frozen=True)
class Layout:
    """Where a table was predicted twice, with `--suffix`, the later columns count."""

    columns: dict[str, str]  # From a name without the suffix, such as `subject_confidence`, to the header.
    own: tuple[str, ...]  # All the headers that tridic added, in any run.
    others: dict[str, str]  # The labels that only the earlier run gave, and the headers of their answers.

    @classmethod
    def of(cls, headers: Sequence[str], labels: Sequence[str]) -> "Layout":
        by_key = {_key(header): header for header in headers}
        names = "|".join(re.escape(_key(label)) for label in labels)
        found = [match[1] for key in by_key if (match := re.fullmatch(f"(?:{names})_predicted(.*)", key))]
        marks = [STATE, "review", *(_key(f"{label}_review") for label in labels)]

        def is_rank(suffix: str) -> bool:
            """`_2` beside plain answers is the second likeliest class of `--top`, unless it has marks of its own."""
            ranked = re.fullmatch(r"_\d+(.*)", suffix)
            return ranked is not None and ranked[1] in found and not any(mark + suffix in by_key for mark in marks)

        suffixes = [suffix for suffix in found if not is_rank(suffix)]
        if not suffixes:
            return cls({}, (), {})
        parts = ("predicted", "confidence", "review", "explanation")
        wanted = [*(f"{label}_{part}" for label in labels for part in parts), *_OF_A_ROW]
        columns = {name: by_key[key] for name in wanted if (key := _key(name) + suffixes[-1]) in by_key}
        answers = [header for key, header in by_key.items() if key.endswith(f"_predicted{suffixes[-1]}")]
        others = {header.rpartition("_predicted")[0]: header for header in answers if header not in columns.values()}
        of_rows = {name + suffix for name in _OF_A_ROW for suffix in suffixes}
        of_labels = re.compile(f"(?:{'|'.join([names, *(re.escape(_key(label)) for label in others)])})_{_OF_A_LABEL}")
        own = tuple(header for key, header in by_key.items() if key in of_rows or of_labels.match(key))
        return cls(columns, own, others)

    @property
    def is_output(self) -> bool:
        """Whether a model's guesses are among its labels. Else it is a plain table, whatever its headers."""
        return any(name == STATE or name.endswith(("_confidence", "review")) for name in self.columns)


def _key(header: str) -> str:
    return column_key(header).replace(" ", "_")
