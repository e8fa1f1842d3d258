"""Which columns a run reads, and which it adds."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from tridic.errors import UsageError
from tridic.tables import as_text, find_column, refuse_clash, require_column
from tridic.tables.formats.snli import LABEL_HEADERS


@dataclass(frozen=True)
class Columns:
    texts: list[str]
    references: list[str]
    label: str | None
    translations: list[str]
    flags: str

    @classmethod
    def find(
        cls, present: list[str], texts: Sequence[str], references: Sequence[str], label: str | None, ending: str
    ) -> "Columns":
        found = [require_column(present, name) for name in texts]
        if len(set(found)) < len(found):
            raise UsageError("translate-column-twice", "one column is named twice with --column; name each once")
        usual_label = next(filter(None, (find_column(present, name) for name in LABEL_HEADERS)), None)
        columns = cls(
            texts=found,
            references=[require_column(present, name) for name in references],
            label=usual_label if label is None else require_column(present, label),
            translations=[name + ending for name in found],
            flags=f"translation_flags{ending}",
        )
        refuse_clash(present, columns.translations)
        refuse_clash([*present, *columns.translations], [columns.flags])
        return columns

    def cells(self, batch: pl.DataFrame) -> pl.DataFrame:
        return pl.DataFrame([as_text(batch[name]) for name in self.texts])

    def labels(self, batch: pl.DataFrame) -> pl.Series | None:
        return None if self.label is None else as_text(batch[self.label])
