"""Labels of models that tridic did not train as a whole: those that are joined from others, or converted."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from tridic.models.base import Task
from tridic.models.label import Label
from tridic.models.tagging import TagCalibration
from tridic.tables.labels import class_numbers
from tridic.tables.tags import tag_matrix

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class _DevRows(Task):
    counts: tuple[int, ...] = ()

    def class_counts(self, label: str) -> np.ndarray:
        """Those of training: counting the rows at hand would tell the calibration their answers."""
        return np.array(self.counts)


def plain_tags(class_count: int, **settings: float) -> TagCalibration:
    """For scores that are already the tags' log odds."""
    return TagCalibration.model_validate({"sharpness": 1, "offsets": (0,) * class_count, **settings})


def truth_matrix(cells: pl.Series, label: Label) -> tuple["csr_array", np.ndarray]:
    """Clean cells as rows by the label's classes, and the rows that say something of those classes."""
    from scipy.sparse import csr_array

    if label.tags:
        truth = tag_matrix(cells, label.classes)
        return truth, (np.diff(truth.indptr) > 0) | cells.eq_missing("").to_numpy()
    numbers = class_numbers(cells, label.classes)
    rows = np.flatnonzero(numbers >= 0)
    shape = len(cells), len(label.classes)
    return csr_array((np.ones(len(rows), np.float32), (rows, numbers[rows])), shape=shape), numbers >= 0


def recalibrated(label: Label, scores: np.ndarray, truth: "csr_array") -> Label:
    """`label`, calibrated and scored on rows that its model has not learnt. `truth` is those rows by its classes."""
    rows = np.arange(len(scores))
    task = _DevRows(
        table=pl.DataFrame(),
        classes={"": label.classes},
        targets={"": rows if label.tags else truth.indices},
        weights=np.ones(len(rows), np.float32),
        fingerprints=rows,
        groups=rows,
        folds=np.zeros_like(rows),
        has_dev=False,
        seed=0,
        tag_sets={"": truth} if label.tags else {},
        counts=label.counts,
    )
    return Label.fit(task, "", scores).model_copy(update={"applies_when": label.applies_when})
