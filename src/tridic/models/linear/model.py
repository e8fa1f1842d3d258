"""What `fast` and `bayes` share once they are trained."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from tridic.models.base import Conditions, KindSettings, Model, Scores, State, Task
from tridic.models.linear.bags import Bag, BagMaker
from tridic.models.linear.explainer import UNEXPLAINED, Explainer
from tridic.models.linear.lookup import Found, Lookup
from tridic.models.linear.weighting import Weighting
from tridic.models.scores import best_classes
from tridic.runner import map_threads, thread_count

_PIECE_BYTES = 400_000
_JOINED_BYTES = 150_000  # Joining cells that are read already has fewer fixed costs.
_EXPLAINED_BYTES = 1_500_000  # An explanation has more fixed costs.
_COMPARED_BYTES, _ROWS_WORTH_COMPARING = 6_000_000, 2000  # A cell that repeats within so many bytes is read once.
_BYTES_WORTH_A_THREAD = 40_000


class LinearModel(Model[KindSettings]):
    lookup: Lookup
    columns: dict[str, slice]  # Where each label's classes stand among all classes.
    weighting: Weighting | None = None

    @cached_property
    @abstractmethod
    def bag_maker(self) -> BagMaker: ...

    def bags(self, table: pl.DataFrame) -> list[Bag]:
        return self.bag_maker.bags(self.bag_maker.read(table))

    def scores(self, batch: pl.DataFrame) -> Scores:
        parts = map_threads(lambda rows: self._score_pieces(batch[rows]), _cut(batch, _COMPARED_BYTES))
        return self._by_label([piece for part in parts for piece in part])

    def explain(self, batch: pl.DataFrame, chosen: Mapping[str, np.ndarray]) -> dict[str, pl.Series]:
        return self.explained_scores(batch, chosen)[1]

    def explained_scores(
        self, batch: pl.DataFrame, chosen: Mapping[str, np.ndarray] | None = None, *, where: Conditions | None = None
    ) -> tuple[Scores, dict[str, pl.Series]]:
        """One reading of the text serves the scores and every label's reasons."""
        labels = list(chosen or self.columns)

        def score_and_explain(rows: slice) -> tuple[np.ndarray, dict[str, pl.Series]]:
            found = self._find(batch, rows)
            scores, reasons, explain = found.scores(), {}, Explainer(self.bag_maker, found)
            by_label = self._by_label([scores])
            for label in labels:
                picks = self.columns[label].start + (chosen[label][rows] if chosen else best_classes(by_label[label]))
                if where and label in where:
                    picks = np.where(where[label].met(by_label, rows), picks, UNEXPLAINED)
                reasons[label] = explain(picks.astype(np.int64))
            return scores, reasons

        scores, reasons = zip(*map_threads(score_and_explain, _cut(batch, _EXPLAINED_BYTES)), strict=True)
        return self._by_label(scores), {label: pl.concat(piece[label] for piece in reasons) for label in labels}

    def state(self) -> State:
        sizes = {label: columns.stop - columns.start for label, columns in self.columns.items()}
        return State({"class_counts": sizes, "weighting": self.weighting}, self.lookup.arrays())

    def restore(self, state: State) -> Self:
        self._place_classes(state.facts["class_counts"])
        if weighting := state.facts["weighting"]:
            self.weighting = Weighting(*map(float, weighting))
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

    def _score_pieces(self, part: pl.DataFrame) -> list[np.ndarray]:
        if part.height < _ROWS_WORTH_COMPARING or not (shorter := self.bag_maker.without_repeats(part)):
            return [self._find(part, rows).scores() for rows in _cut(part, _PIECE_BYTES)]
        distinct, places = shorter
        found = self._find(distinct, slice(0, distinct.height))
        return [found.rearranged(places[:, rows]).scores() for rows in _cut(part, _JOINED_BYTES)]

    def _find(self, batch: pl.DataFrame, rows: slice) -> Found:
        piece = batch if rows.stop - rows.start == batch.height else batch[rows]
        return Found(self.lookup, self.bag_maker, piece, self.weighting)

    def _by_label(self, pieces: Sequence[np.ndarray]) -> Scores:
        scores = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
        return {label: scores[:, columns] for label, columns in self.columns.items()}


def _cut(batch: pl.DataFrame, piece_bytes: int) -> list[slice]:
    """Pieces whose tokens fit the processor's cache, as many for each thread."""
    size = int(batch.estimated_size())
    threads = max(1, min(thread_count(), size // _BYTES_WORTH_A_THREAD))
    pieces_per_thread = max(1, math.ceil(size / (threads * piece_bytes)))
    rows = math.ceil(batch.height / (threads * pieces_per_thread))
    return [slice(first, first + rows) for first in range(0, batch.height, rows)]
