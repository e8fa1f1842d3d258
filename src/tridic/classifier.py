"""A trained model with its roles, labels and calibration: what a model file holds, and what predicts."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, partial
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, Never, Protocol, TypedDict, Unpack, overload

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict, Field

from tridic import __version__
from tridic.arguments import checked
from tridic.errors import UsageError
from tridic.files import PathLike
from tridic.hints import predict_with_hints
from tridic.models.base import Condition, Model, Scores, State
from tridic.models.explanations import after_doubts
from tridic.models.label import Answers, Label, joined_by_row
from tridic.models.novelty import REASONS, Novelty
from tridic.models.storage import FORMAT_VERSION, read_model, write_model
from tridic.one_text import needed_columns, quick_predictor
from tridic.profile import Profile, profile_class
from tridic.tables import SheetStyle, Source, find_column, refuse_clash
from tridic.tables.frames import add_to_pandas, is_frame
from tridic.tables.objects import LabelType, label_type, names_table, rows_to_polars, typed_classes
from tridic.tables.roles import Renames, Roles, check_renames
from tridic.tables.splits import whole_dialogues
from tridic.text.tokens import empty_rows

if TYPE_CHECKING:
    import pandas as pd

_MOST_ROWS_AT_ONCE = 50_000
_MOST_SCORES_AT_ONCE = 4_000_000
_SHORTLIST_SCORES = 64  # About as much memory as a shortlist takes.
_MOST_TAGS_EXPLAINED = 5
_DECIMALS = 4


class TrainingFacts(BaseModel):
    model_config = ConfigDict(frozen=True)

    rows: int  # Labelled ones.
    guessed_rows: int | None = None  # Set for a model that started from its classes' names.
    seed: int
    has_dev: bool
    label_types: dict[str, LabelType] = Field(default_factory=dict)  # Of labels that a frame held as other than text.
    versions: dict[str, str] = Field(default_factory=dict)  # Of the libraries that wrote the file.


class _PandasData(Protocol):
    @property
    def iloc(self) -> Any: ...


class _PredictOptions(TypedDict, total=False):
    top: int
    explain: bool
    precision: float | None
    renames: Renames | None
    suffix: str


class Classifier:
    """A trained model, as `train` and `load` return it."""

    def __init__(
        self,
        model: Model[Any],
        roles: Roles,
        labels: dict[str, Label],
        training: TrainingFacts,
        seen: np.ndarray,
        novelty: Novelty | None = None,
    ) -> None:
        self.model = model
        self.roles = roles
        self.labels = labels
        self.training = training
        self.seen = seen  # Sorted `Examples.identities` of the training rows: hashes, not text.
        self.novelty = novelty

    @cached_property
    def profile(self) -> Profile:
        """How this model finds its columns in a user's table, and what else is particular to its kind of record."""
        classes = {name: label.classes for name, label in self.labels.items()}
        conditions = {name: label.applies_when for name, label in self.labels.items() if label.applies_when}
        tags = [name for name, label in self.labels.items() if label.tags]
        return profile_class(self.roles.profile)(self.roles, classes, conditions, tags)

    def __repr__(self) -> str:
        kinds = {name: "tags" if label.tags else "classes" for name, label in self.labels.items()}
        labels = ", ".join(f"{name} ({len(self.labels[name].classes):,} {kind})" for name, kind in kinds.items())
        reads = ", ".join(self.roles.inputs)
        return f"<tridic.Classifier {self.model.kind}: {labels} from {reads}; learnt from {self.training.rows:,} rows>"

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_quick_answer"}

    @overload
    def predict(self, table: _PandasData, **options: Unpack[_PredictOptions]) -> "pd.DataFrame": ...

    @overload
    def predict(
        self, table: PathLike | Iterable[Any] | pl.LazyFrame, **options: Unpack[_PredictOptions]
    ) -> pl.DataFrame: ...

    @checked
    def predict(
        self,
        table: Any,
        *,
        top: int = 1,
        explain: bool = False,
        precision: float | None = None,
        renames: Renames | None = None,
        suffix: str = "",
    ) -> "pl.DataFrame | pd.DataFrame":
        """The table with the prediction columns added: a pandas frame for pandas data, else a polars one.

        Args:
            table: A table, or for a model of one text column a text or any iterable of texts. A string that names a
                table is read as one, so give texts from strangers in a list, or to `predict_one`.
            top: Give so many of the likeliest classes.
            explain: Add the words that decided.
            precision: Mark rows for review, so that this share of the others is right. Rows unlike the training
                rows are always marked, and their explanation says so.
            renames: From a column's name in the model to its header in the table.
            suffix: Added to the names of the new columns.
        """
        check_renames(renames, self.profile.mappable)
        frame = self._as_frame(table, renames)
        added = self.prediction_columns(self.profile.read(frame, renames).inputs, top, explain, precision, suffix)
        refuse_clash(frame.columns, added.columns)
        added = self._typed(added, suffix, frame if is_frame(table) else None)
        if hasattr(table, "iloc"):
            return add_to_pandas(table if is_frame(table) else table.to_frame(frame.columns[0]), added)
        return frame.hstack(added)

    def predict_one(
        self,
        row: str | Mapping[str, Any] | None,
        *,
        top: int = 1,
        explain: bool = False,
        precision: float | None = None,
        **unknown: Never,
    ) -> dict[str, Any]:
        """What `predict` adds to one row, as a dict. For `fast` and `bayes`, without options, it takes microseconds.

        Args:
            row: A record, or for a model of one text column its text. It is never taken for a path.
            top: Give so many of the likeliest classes.
            explain: Add the words that decided.
            precision: Mark the row for review by the threshold at which this share of the others is right.
        """
        if top == 1 and precision is None and not (explain or unknown) and (answer := self._quick_answer(row)):
            return answer
        return self._predict_one(row, top=top, explain=explain, precision=precision, **unknown)

    def prediction_columns(
        self,
        inputs: pl.DataFrame,
        top: int = 1,
        explain: bool = False,
        precision: float | None = None,
        suffix: str = "",
        given: Mapping[str, pl.Series] | None = None,
        sure_from: float | None = None,
        with_unlike: bool = False,
    ) -> pl.DataFrame:
        """The added columns alone, for the inputs that `profile.read` gave.

        `given` holds, for labels on which others depend, the values that people gave them; null leaves it to the model.
        With `sure_from`, paths and tags get `<label>_sure`: their parts that are at least that likely.
        `with_unlike` adds `<label>_unlike` beside `<label>_review`: whether the row is unlike the training rows.
        """
        if top < 1:
            raise UsageError("top-range", "--top {top}: give a number from 1 up", top=top)
        if precision is not None and not 0 < precision < 1:
            raise UsageError(
                "precision-range", "--precision {share:g}: give a share between 0 and 1, such as 0.98", share=precision
            )
        predict = partial(
            self._predict_batch,
            top=top,
            explain=explain,
            precision=precision,
            suffix=suffix,
            sure_from=sure_from,
            with_unlike=with_unlike,
        )
        parts, start = [], 0
        for batch in self.batches([inputs]):
            own = {name: values.slice(start, batch.height) for name, values in (given or {}).items()}
            parts.append(predict_with_hints(predict, batch, own, self.roles.hints, self.labels, suffix))
            start += batch.height
        return parts[0] if len(parts) == 1 else pl.concat(parts)

    @checked
    def probabilities(self, table: Source, renames: Renames | None = None) -> Scores:
        """By label, rows by `labels[label].classes`. Empty rows and labels that do not apply get them too.

        Args:
            table: What `predict` takes.
            renames: From a column's name in the model to its header in the table.
        """
        inputs = self.profile.read(self._as_frame(table, renames), renames).inputs
        scores = [self._scores(batch) for batch in self.batches([inputs])]
        return {
            name: np.concatenate([label.probabilities(batch[name]) for batch in scores])
            for name, label in self.labels.items()
        }

    def batches(self, tables: Iterable[pl.DataFrame], renames: Renames | None = None) -> Iterator[pl.DataFrame]:
        """The rows again, in batches whose scores fit in memory and that cut no dialogue in two."""
        scores = sum(_SHORTLIST_SCORES if label.shortlisted else len(label.classes) for label in self.labels.values())
        rows = min(_MOST_ROWS_AT_ONCE, _MOST_SCORES_AT_ONCE // scores)
        cut = (part for table in tables for part in (table.iter_slices(rows) if table.height > rows else [table]))
        if self.roles.dialogue is None:
            return cut
        return whole_dialogues(cut, lambda table: self.roles.dialogue_names(table, renames))

    def sheet_style(self, suffix: str = "") -> SheetStyle:
        """For a workbook of predictions: the classes as drop-downs, and a tint on the rows to review."""
        choices = {f"{name}_predicted{suffix}": label.classes for name, label in self.labels.items() if not label.tags}
        return SheetStyle(choices=choices, highlight=[f"{name}_review{suffix}" for name in self.labels])

    def info(self) -> dict[str, Any]:
        """What `tridic info --json` prints."""
        labels = {
            name: {
                "classes": dict(zip(label.classes, label.counts, strict=True)),
                **label.model_dump(mode="json", include={"held_out_rows", "held_out_accuracy", "applies_when"}),
                **({"tags": True, "cut": label.tags.cut, "held_out_f1": label.held_out_f1} if label.tags else {}),
                **({"separator": label.separator} if label.separator else {}),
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

    @checked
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
        novelty = self.novelty.state() if self.novelty else State()
        write_model(path, State(facts | novelty.facts, {"seen": self.seen} | novelty.arrays), self.model)

    @cached_property
    def _quick_answer(self) -> Callable[[Any], dict[str, Any] | None]:
        kinds = self.training.label_types
        classes = {name: typed_classes(label.classes, kinds.get(name)).to_list() for name, label in self.labels.items()}
        return quick_predictor(self.model, self.labels, self.profile, classes)

    @partial(checked, name="predict_one")
    def _predict_one(self, row: Any, *, top: int, explain: bool, precision: float | None) -> dict[str, Any]:
        row = row.to_dict() if hasattr(row, "iloc") and not is_frame(row) else row  # A row of a pandas frame.
        if is_frame(row) or (isinstance(row, Iterable) and not isinstance(row, str | Mapping | tuple)):
            raise UsageError("one-row-only", "predict_one takes a text or a dict; give many rows to predict")
        inputs = self.profile.read(self._as_frame([row], None)).inputs
        return self._typed(self.prediction_columns(inputs, top, explain, precision)).row(0, named=True)

    def _as_frame(self, table: Source, renames: Renames | None) -> pl.DataFrame:
        if names_table(table):
            return pl.concat(self.profile.stream(table, renames=renames), how="diagonal_relaxed")
        return rows_to_polars(table, needed_columns(self.roles), self.roles.inputs)

    def _typed(self, added: pl.DataFrame, suffix: str = "", frame: pl.DataFrame | None = None) -> pl.DataFrame:
        """Classes as values of the type that the label has in `frame`, or else had in the frame that was learnt."""
        for name, label in self.labels.items():
            header = None if frame is None else find_column(frame.columns, name)
            own = label_type(frame[header]) if frame is not None and header else None
            if not label.tags and (kind := own or self.training.label_types.get(name, "text")) != "text":
                is_class = re.compile(rf"{re.escape(name)}_predicted(_\d+)?{re.escape(suffix)}").fullmatch
                values = typed_classes(label.classes, kind)
                added = added.with_columns(
                    column.replace_strict(label.classes, values, default=None)
                    for column in added
                    if is_class(column.name)
                )
        return added

    def _scores(self, batch: pl.DataFrame, joint: bool = True) -> Scores:
        if not batch.height:
            return {name: np.empty((0, len(label.classes)), np.float32) for name, label in self.labels.items()}
        return self.model.joint_scores(batch) if joint else self.model.scores(batch)

    def _predict_batch(
        self,
        batch: pl.DataFrame,
        given: Mapping[str, pl.Series],
        top: int,
        explain: bool,
        precision: float | None,
        suffix: str,
        sure_from: float | None,
        with_unlike: bool,
    ) -> pl.DataFrame:
        # Where every answer is the class with the best score, the model can explain it as it scores.
        plain = not self.model.nestings and not any(label.tags for label in self.labels.values())
        at_once = explain and plain and batch.height
        scores, reasons = (
            self.model.explained_scores(batch, where=self._conditions(batch.height, given))
            if at_once
            else (self._scores(batch, joint=False), {})
        )
        unlike = self.novelty.judge(batch, scores) if self.novelty and precision is not None and batch.height else {}
        scores = self.model.joined(scores) if batch.height else scores
        for_parts = precision is not None or sure_from is not None
        answers = {name: label.answers(scores[name], top, for_parts) for name, label in self.labels.items()}
        if explain and not plain and batch.height:
            reasons = {name: self._reasons(batch, name, answers[name]) for name in self.labels}
        applying = {name: self._applies(name, answers, given) for name, one in self.labels.items() if one.applies_when}
        empty = empty_rows(batch, self.roles.fields)
        for side in self.roles.pair:  # One sentence neither follows from nothing nor contradicts it.
            empty |= empty_rows(batch, [side])
        columns = []
        for name, label in self.labels.items():
            own, blank = answers[name], empty | ~applying[name] if name in applying else empty
            added = {"predicted": label.cells(own), "confidence": _rounded(own.confidence)}
            why_unlike = unlike.get(name, np.zeros(batch.height, np.uint8))
            if precision is not None:
                is_unlike = (why_unlike > 0) & ~blank
                doubtful = own.confidence < np.float32(label.calibration.threshold(precision))
                added["review"] = pl.Series(empty | is_unlike | (doubtful & ~blank))
                if with_unlike:
                    added["unlike"] = pl.Series(is_unlike)
                if label.parts:
                    added["sure"] = _blanked(label.sure_cells(own, precision, settled=~doubtful), is_unlike)
            elif sure_from is not None and label.parts:
                added["sure"] = label.sure_cells(own, sure_from, own.confidence >= sure_from, promised=False)
            if explain:
                added["explanation"] = _saying_how_unlike(why_unlike, reasons.get(name, pl.Series(dtype=pl.String)))
            if top > 1:
                # A cell of tags is not the first of them, so that gets columns of its own.
                for rank in range(0 if label.tags else 1, min(top, own.classes.shape[1])):
                    added[f"predicted_{rank + 1}"] = label.names(own.classes[:, rank])
                    added[f"confidence_{rank + 1}"] = _rounded(own.probabilities[:, rank])
            for part, column in added.items():
                columns.append(
                    (column if part == "review" else _blanked(column, blank)).alias(f"{name}_{part}{suffix}")
                )
        return pl.DataFrame(columns)

    def _conditions(self, rows: int, given: Mapping[str, pl.Series]) -> dict[str, Condition]:
        """A label with a condition needs explaining only in the rows that it may apply to."""
        conditions = {}
        for name, label in self.labels.items():
            if label.applies_when:
                other, value = label.applies_when
                anyway = given[other].eq_missing(value).to_numpy() if other in given else np.zeros(rows, np.bool_)
                conditions[name] = Condition(other, self.labels[other].classes.index(value), anyway)
        return conditions

    def _applies(self, name: str, answers: Mapping[str, Answers], given: Mapping[str, pl.Series]) -> np.ndarray:
        """For a label with a condition, the rows that meet it."""
        condition = self.labels[name].applies_when
        assert condition
        other, value = condition
        applies = answers[other].classes[:, 0] == self.labels[other].classes.index(value)
        return (given[other] == value).fill_null(pl.Series(applies)).to_numpy() if other in given else applies

    def _reasons(self, batch: pl.DataFrame, name: str, answers: Answers) -> pl.Series:
        """The words for each row's class. For tags: `tag (words)` for each of the first few."""
        label = self.labels[name]
        if not label.tags:
            return self.model.explain(batch, {name: answers.classes[:, 0]})[name]
        parts = []
        for rank in range(min(_MOST_TAGS_EXPLAINED, max(1, answers.counts.max()))):
            given = answers.counts > rank
            rows = np.arange(batch.height) if self.roles.dialogue or not given.any() else np.flatnonzero(given)
            picks = answers.classes[rows, rank]
            words = self.model.explain(batch[rows], {name: picks})[name]
            parts.append(
                pl.DataFrame({"row": rows, "text": label.names(picks) + " (" + words + ")"}).filter(given[rows])
            )
        found = pl.concat(parts).drop_nulls().sort("row", maintain_order=True)
        return joined_by_row(found["text"], found["row"].to_numpy(), batch.height)


def load(path: PathLike) -> Classifier:
    """Open a model file.

    Args:
        path: A file that `train` or `Classifier.save` wrote.
    """
    with read_model(path) as (own, model):
        labels = {name: Label(**label) for name, label in own.facts["labels"].items()}
        training = TrainingFacts(**own.facts["training"])
        roles = own.facts["roles"]
        # Format 1 named no profile. Only `books train` made models with these labels and a condition.
        if set(labels) == {"textbook", "subject", "level"} and labels["subject"].applies_when:
            roles = {"profile": "books"} | roles
        return Classifier(model, Roles(**roles), labels, training, own.arrays["seen"], Novelty.restored(own))


ModelSource = Classifier | PathLike


def as_classifier(model: ModelSource) -> Classifier:
    return model if isinstance(model, Classifier) else load(model)


def _outline(model: Model[Any]) -> dict[str, Any]:
    children = [_outline(child) for child in model.children]
    return {"kind": model.kind, "settings": model.settings.model_dump(mode="json"), "children": children}


def _saying_how_unlike(unlike: np.ndarray, explanations: pl.Series) -> pl.Series:
    """The explanations of the rows that are unlike the training rows begin by saying how."""
    if not unlike.any():
        return explanations
    doubts = pl.Series(unlike).replace_strict({int(why): str(words) for why, words in REASONS.items()}, default=None)
    return pl.select(after_doubts(doubts, explanations)).to_series()


def _rounded(probabilities: np.ndarray) -> pl.Series:
    return pl.Series(probabilities.astype(np.float64).round(_DECIMALS))


def _blanked(column: pl.Series, blank: np.ndarray) -> pl.Series:
    return column.scatter(np.flatnonzero(blank), None) if blank.any() else column
