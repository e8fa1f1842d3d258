"""A trained model with its roles, labels and calibration: what a model file holds, and what predicts."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from importlib.metadata import version
from typing import Any

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict, Field

from tridic import __version__
from tridic.errors import InputError, UsageError
from tridic.files import PathLike
from tridic.models.base import Model, Scores, State
from tridic.models.calibration import Calibration
from tridic.models.storage import FORMAT_VERSION, read_model, write_model
from tridic.tables import SheetStyle, Source, refuse_clash, stream_table
from tridic.tables.frames import add_to_pandas
from tridic.tables.roles import Renames, Roles, check_renames
from tridic.tables.splits import whole_dialogues
from tridic.text.tokens import empty_rows

_MOST_ROWS_AT_ONCE = 50_000
_MOST_SCORES_AT_ONCE = 4_000_000
_DECIMALS = 4


class Label(BaseModel):
    model_config = ConfigDict(frozen=True)

    classes: tuple[str, ...]
    counts: tuple[int, ...]  # Training rows of each class.
    calibration: Calibration
    held_out_rows: int
    held_out_accuracy: float | None
    applies_when: tuple[str, str] | None = None  # Another label, and the value without which this one stays empty.


class TrainingFacts(BaseModel):
    model_config = ConfigDict(frozen=True)

    rows: int
    seed: int
    has_dev: bool
    versions: dict[str, str] = Field(default_factory=dict)  # Of the libraries that wrote the file.


class Classifier:
    """A trained model, as `train` and `load` return it."""

    def __init__(
        self, model: Model[Any], roles: Roles, labels: dict[str, Label], training: TrainingFacts, seen: np.ndarray
    ) -> None:
        self.model = model
        self.roles = roles
        self.labels = labels
        self.training = training
        self.seen = seen  # Sorted `Examples.identities` of the training rows: hashes, not text.

    def predict(
        self,
        table: Source,
        *,
        top: int = 1,
        explain: bool = False,
        precision: float | None = None,
        renames: Renames | None = None,
        suffix: str = "",
    ) -> Any:
        """The table with the prediction columns added: a pandas frame for a pandas frame, else a polars one.

        Args:
            table: A path, a data frame or a list of records. A list of strings will do for a model of one text column.
            top: Give so many of the likeliest classes.
            explain: Add the words that decided.
            precision: Mark rows for review, so that this share of the others is right.
            renames: From a column's name in the model to its header in the table.
            suffix: Added to the names of the new columns.
        """
        check_renames(renames, self.roles.inputs)
        frame = self._as_frame(table, renames)
        added = self.prediction_columns(self.roles.select(frame, renames), top, explain, precision, suffix)
        refuse_clash(frame.columns, added.columns)
        if hasattr(table, "iloc"):
            return add_to_pandas(table, added)
        return frame.hstack(added)

    def prediction_columns(
        self,
        inputs: pl.DataFrame,
        top: int = 1,
        explain: bool = False,
        precision: float | None = None,
        suffix: str = "",
    ) -> pl.DataFrame:
        """The added columns alone, for a table that `roles.select` gave."""
        if top < 1:
            raise UsageError("top-range", "--top {top}: give a number from 1 up", top=top)
        if precision is not None and not 0 < precision < 1:
            raise UsageError(
                "precision-range", "--precision {share:g}: give a share between 0 and 1, such as 0.98", share=precision
            )
        parts = [self._predict_batch(batch, top, explain, precision, suffix) for batch in self.batches([inputs])]
        return parts[0] if len(parts) == 1 else pl.concat(parts)

    def probabilities(self, table: Source, renames: Renames | None = None) -> Scores:
        """By label, rows by `labels[label].classes`. Empty rows and labels that do not apply get them too.

        Args:
            table: What `predict` takes.
            renames: From a column's name in the model to its header in the table.
        """
        inputs = self.roles.select(self._as_frame(table, renames), renames)
        scores = [self._scores(batch) for batch in self.batches([inputs])]
        return {
            name: np.concatenate([label.calibration.probabilities(batch[name]) for batch in scores])
            for name, label in self.labels.items()
        }

    def batches(self, tables: Iterable[pl.DataFrame], renames: Renames | None = None) -> Iterator[pl.DataFrame]:
        """The rows again, in batches whose scores fit in memory and that cut no dialogue in two."""
        classes = sum(len(label.classes) for label in self.labels.values())
        rows = min(_MOST_ROWS_AT_ONCE, _MOST_SCORES_AT_ONCE // classes)
        cut = (part for table in tables for part in (table.iter_slices(rows) if table.height > rows else [table]))
        if (dialogue := self.roles.dialogue) is None:
            return cut
        return whole_dialogues(cut, lambda table: self.roles.select(table, renames, columns=[dialogue]).to_series())

    def sheet_style(self, suffix: str = "") -> SheetStyle:
        """For a workbook of predictions: the classes as drop-downs, and a tint on the rows to review."""
        choices = {f"{name}_predicted{suffix}": label.classes for name, label in self.labels.items()}
        return SheetStyle(choices=choices, highlight=[f"{name}_review{suffix}" for name in self.labels])

    def info(self) -> dict[str, Any]:
        """What `tridic info --json` prints."""
        labels = {
            name: {
                "classes": dict(zip(label.classes, label.counts, strict=True)),
                **label.model_dump(mode="json", include={"held_out_rows", "held_out_accuracy", "applies_when"}),
            }
            for name, label in self.labels.items()
        }
        return {
            "format_version": FORMAT_VERSION,
            **_outline(self.model),
            "roles": self.roles.model_dump(mode="json", exclude_defaults=True),
            "labels": labels,
            "training": self.training.model_dump(mode="json"),
        }

    def save(self, path: PathLike) -> None:
        """Write the model file.

        Args:
            path: Where to; a file that is there is replaced only once the new one is whole.
        """
        versions = {"tridic": __version__} | {name: version(name) for name in ("numba", "numpy", "polars")}
        facts = {
            "roles": self.roles.model_dump(mode="json", exclude_defaults=True),
            "labels": {name: label.model_dump(mode="json") for name, label in self.labels.items()},
            "training": self.training.model_dump(mode="json") | {"versions": versions},
        }
        write_model(path, State(facts, {"seen": self.seen}), self.model)

    @cached_property
    def _class_names(self) -> dict[str, pl.Series]:
        """Each label's classes, then a null for rows that get none."""
        return {name: pl.Series([*label.classes, None]) for name, label in self.labels.items()}

    def _as_frame(self, table: Source, renames: Renames | None) -> pl.DataFrame:
        if isinstance(table, pl.DataFrame):
            return table
        if isinstance(table, list | tuple) and all(text is None or isinstance(text, str) for text in table):
            required = [name for name in self.roles.inputs if name not in self.roles.optional] or self.roles.inputs
            if table and len(required) > 1:
                raise InputError(
                    "needs-columns", "this model reads the columns {names:all}; give a table or records", names=required
                )
            return pl.DataFrame([pl.Series(name, table, pl.String) for name in required])
        batches = stream_table(table, expect=self.roles.headers(renames=renames), keep_types=True)
        return pl.concat(batches, how="diagonal_relaxed")

    def _scores(self, batch: pl.DataFrame) -> Scores:
        if batch.height:
            return self.model.scores(batch)
        return {name: np.empty((0, len(label.classes)), np.float32) for name, label in self.labels.items()}

    def _predict_batch(
        self, batch: pl.DataFrame, top: int, explain: bool, precision: float | None, suffix: str
    ) -> pl.DataFrame:
        scores, reasons = self.model.explained_scores(batch) if explain and batch.height else (self._scores(batch), {})
        empty = empty_rows(batch, self.roles.fields)
        best = {name: label.calibration.best(scores[name]) for name, label in self.labels.items()}
        chosen = {name: picks for name, (picks, _) in best.items()}
        columns = []
        for name, label in self.labels.items():
            blank = empty
            if label.applies_when:
                other, value = label.applies_when
                blank = empty | (chosen[other] != self.labels[other].classes.index(value))
            added = self._ranked_columns(name, *best[name], blank)
            if precision is not None:
                doubtful = best[name][1] < np.float32(label.calibration.threshold(precision))
                added["review"] = pl.Series(empty | (doubtful & ~blank))
            if explain:
                added["explanation"] = _blanked(reasons.get(name, pl.Series(dtype=pl.String)), blank)
            if top > 1:
                probabilities = label.calibration.probabilities(scores[name])
                rows = np.arange(batch.height)
                picks = chosen[name]
                for rank in range(2, min(top, len(label.classes)) + 1):
                    probabilities[rows, picks] = -1
                    picks = probabilities.argmax(axis=1)
                    ranked = self._ranked_columns(name, picks, probabilities[rows, picks], blank)
                    added |= {f"{part}_{rank}": column for part, column in ranked.items()}
            columns += [column.alias(f"{name}_{part}{suffix}") for part, column in added.items()]
        return pl.DataFrame(columns)

    def _ranked_columns(
        self, name: str, picks: np.ndarray, confidence: np.ndarray, blank: np.ndarray
    ) -> dict[str, pl.Series]:
        names = self._class_names[name]
        return {
            "predicted": names[np.where(blank, len(names) - 1, picks).astype(np.uint32)],
            "confidence": _blanked(pl.Series(confidence.astype(np.float64).round(_DECIMALS)), blank),
        }


def load(path: PathLike) -> Classifier:
    """Open a model file.

    Args:
        path: A file that `train` or `Classifier.save` wrote.
    """
    with read_model(path) as (own, model):
        labels = {name: Label(**label) for name, label in own.facts["labels"].items()}
        return Classifier(
            model, Roles(**own.facts["roles"]), labels, TrainingFacts(**own.facts["training"]), own.arrays["seen"]
        )


ModelSource = Classifier | PathLike


def as_classifier(model: ModelSource) -> Classifier:
    return model if isinstance(model, Classifier) else load(model)


def _outline(model: Model[Any]) -> dict[str, Any]:
    children = [_outline(child) for child in model.children]
    return {"kind": model.kind, "settings": model.settings.model_dump(mode="json"), "children": children}


def _blanked(column: pl.Series, blank: np.ndarray) -> pl.Series:
    return column.scatter(np.flatnonzero(blank), None) if blank.any() else column
