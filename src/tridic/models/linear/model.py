"""What `fast` and `bayes` share once they are trained."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import polars as pl

from tridic.models.base import KindSettings, Model, Scores, State, Task
from tridic.models.explanations import Reasons, describe, word_credits
from tridic.models.linear.bags import Bag
from tridic.models.linear.lookup import Found, Lookup
from tridic.models.linear.weighting import Weighting
from tridic.runner import map_threads, thread_count

_PIECE_BYTES = 400_000
_EXPLAINED_BYTES = 1_500_000  # An explanation has more fixed costs.
_BYTES_WORTH_A_THREAD = 40_000


class LinearModel(Model[KindSettings]):
    lookup: Lookup
    columns: dict[str, slice]  # Where each label's classes stand among all classes.
    weighting: Weighting | None = None

    @abstractmethod
    def bags(self, table: pl.DataFrame) -> list[Bag]: ...

    def term_names(self) -> Sequence[str]:
        """What to call the terms of the last bag in an explanation, if they are not words."""
        return ()

    def scores(self, batch: pl.DataFrame) -> Scores:
        pieces = map_threads(lambda rows: self._find(batch, rows).scores(), _cut(batch, _PIECE_BYTES))
        return self._by_label(list(pieces))

    def explain(self, batch: pl.DataFrame, chosen: Mapping[str, np.ndarray]) -> dict[str, pl.Series]:
        return self.explained_scores(batch, chosen)[1]

    def explained_scores(
        self, batch: pl.DataFrame, chosen: Mapping[str, np.ndarray] | None = None
    ) -> tuple[Scores, dict[str, pl.Series]]:
        """One reading of the text serves the scores and every label's reasons."""
        labels = list(chosen or self.columns)

        def work(rows: slice) -> tuple[np.ndarray, list[pl.Series]]:
            found, reasons = self._find(batch, rows), []
            scores = found.scores()
            for label in labels:
                picks = chosen[label][rows] if chosen else scores[:, self.columns[label]].argmax(axis=1)
                reasons.append(self._explain(found, self.columns[label].start + picks))
            return scores, reasons

        scores, reasons = zip(*map_threads(work, _cut(batch, _EXPLAINED_BYTES)), strict=True)
        return self._by_label(scores), dict(zip(labels, map(pl.concat, zip(*reasons, strict=True)), strict=True))

    def state(self) -> State:
        sizes = {label: columns.stop - columns.start for label, columns in self.columns.items()}
        return State({"class_counts": sizes, "weighting": self.weighting}, self.lookup.arrays())

    def restore(self, state: State) -> Self:
        self._place_classes(state.facts["class_counts"])
        self.weighting = state.facts["weighting"] and Weighting(*map(float, state.facts["weighting"]))
        self.lookup = Lookup.of(**state.arrays)
        return self

    def lay_out(self, task: Task) -> int:
        """Give every class of every label its column; count them."""
        return self._place_classes({label: len(names) for label, names in task.classes.items()})

    def _place_classes(self, counts: Mapping[str, int]) -> int:
        self.columns, total = {}, 0
        for label, count in counts.items():
            self.columns[label] = slice(total, total + count)
            total += count
        return total

    def _find(self, batch: pl.DataFrame, rows: slice) -> Found:
        return Found(
            self.lookup, self.bags(batch if rows.stop - rows.start == batch.height else batch[rows]), self.weighting
        )

    def _by_label(self, pieces: Sequence[np.ndarray]) -> Scores:
        scores = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
        return {label: scores[:, columns] for label, columns in self.columns.items()}

    def _explain(self, found: Found, chosen: np.ndarray) -> pl.Series:
        bags, credits = found.bags, found.credits(chosen)
        reasons = []
        for field, words in {bag.field: bag.words for bag in bags if bag.field}.items():
            by_token = np.zeros(len(words.hashes))
            for bag, credit in zip(bags, credits, strict=True):
                if bag.field == field:
                    by_token += _by_token(bag, credit)
            reasons.append(word_credits(field, words, by_token))
        if names := self.term_names():
            terms = bags[-1].terms
            rows = np.repeat(np.arange(len(chosen)), np.diff(terms.offsets))
            reasons.append(
                Reasons("pattern", rows, terms.keys, credits[-1], lambda at: pl.Series(names)[terms.tokens[at]])
            )
        return describe(reasons, len(chosen))


def _cut(batch: pl.DataFrame, piece_bytes: int) -> list[slice]:
    """Pieces whose tokens fit the processor's cache, as many for each thread."""
    size = int(batch.estimated_size())
    threads = max(1, min(thread_count(), size // _BYTES_WORTH_A_THREAD))
    rows = -(-batch.height // max(1, threads * -(-size // (threads * piece_bytes))))
    return [slice(first, first + rows) for first in range(0, batch.height, rows)]


def _by_token(bag: Bag, credit: np.ndarray) -> np.ndarray:
    tokens, count = bag.terms.tokens.astype(np.int64), len(bag.words.hashes)
    if not bag.is_phrase:
        return np.bincount(tokens, credit, count)
    # A phrase credits both its words; one with the row's start or end has only one word.
    first_of_row = np.zeros(count + 1, np.bool_)
    first_of_row[bag.words.offsets] = True
    alone = first_of_row[tokens]
    alone[bag.terms.offsets[1:][np.diff(bag.terms.offsets) > 0] - 1] = True
    return (np.bincount(tokens, credit, count) + np.bincount(tokens - ~alone, credit, count)) / 2
