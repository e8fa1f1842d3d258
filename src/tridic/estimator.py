"""tridic as a scikit-learn estimator, for pipelines, grid searches and cross-validation."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any, Self

import numpy as np
import polars as pl
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets, is_multilabel
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, column_or_1d

from tridic.errors import InputError, UsageError
from tridic.files import PathLike
from tridic.tables import as_text, find_column, read_table
from tridic.tables.frames import is_frame, to_polars
from tridic.tables.objects import as_list, columns_of_items, text_column
from tridic.tables.tags import JOINT, tag_matrix
from tridic.training import train

_GROUP = "(group)"
_SETTING = "settings__"


class TridicClassifier(ClassifierMixin, BaseEstimator):
    """A classifier of raw text. X is a sequence of texts, or a frame or records whose columns the roles name.

    Args:
        model: The kind of model, such as "fast" or "best".
        text: X's columns of text. With no `text`, `names` or `pair`, they are chosen from X.
        names: Columns of people's or companies' names.
        pair: The two columns of a sentence pair.
        dialogue: The column that says which dialogue a turn belongs to.
        speaker: The column that says who speaks a turn.
        settings: The kind's settings. A search can vary one as `settings__cost`.
        random_state: The seed.
    """

    def __init__(
        self,
        model: str = "fast",
        *,
        text: str | Sequence[str] | None = None,
        names: str | Sequence[str] | None = None,
        pair: Sequence[str] | None = None,
        dialogue: str | None = None,
        speaker: str | None = None,
        settings: Mapping[str, Any] | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.model = model
        self.text = text
        self.names = names
        self.pair = pair
        self.dialogue = dialogue
        self.speaker = speaker
        self.settings = settings
        self.random_state = random_state

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        settings = self.settings if deep and isinstance(self.settings, Mapping) else {}
        return super().get_params(deep) | {_SETTING + name: value for name, value in settings.items()}

    def set_params(self, **params: Any) -> Self:
        settings = {name.removeprefix(_SETTING): params.pop(name) for name in list(params) if name.startswith(_SETTING)}
        super().set_params(**params)
        if settings:
            self.settings = {**(self.settings or {}), **settings}
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn the classes.

        Args:
            X: The texts.
            y: A class for each row; or for tags, a matrix of 0 and 1 with a column for each tag.
            sample_weight: How much each row counts.
            groups: Rows of one group are held out together for calibration.
        """
        table = _as_table(X)
        if y is None:
            raise UsageError("estimator-no-y", "fit requires y to be passed, but the target y is None")
        self.label_ = y.name if isinstance(getattr(y, "name", None), str) and y.name else "label"
        while find_column(table.columns, self.label_):
            self.label_ += "_"
        has_tags = is_multilabel(y)
        added = [(self._tag_cells(y) if has_tags else self._class_cells(y)).alias(self.label_)]
        check_consistent_length(range(table.height), added[0], groups)
        if groups is not None:
            added.append(pl.Series(_GROUP, np.unique(groups, return_inverse=True)[1]))
        reads_all = not (self.names or self.pair) and (table.width == 1 or not _has_headers(X))
        self.classifier_ = train(
            table.hstack(added),
            None if has_tags else self.label_,
            tags=self.label_ if has_tags else None,
            text=self.text or (table.columns if reads_all else None),
            names=self.names,
            pair=self.pair,
            dialogue=self.dialogue,
            speaker=self.speaker,
            group=None if groups is None else _GROUP,
            model=self.model,
            settings=self.settings,
            seed=self.random_state or 0,
            weights=sample_weight,
            exact_labels=True,
        )
        self.n_features_in_ = table.width
        if is_frame(X):
            self.feature_names_in_ = np.array(table.columns, object)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Rows by `classes_`.

        Args:
            X: The texts, in the form that `fit` had.
        """
        rows, label = self._rows(X), self.classifier_.labels[self.label_]
        learnt = self.classifier_.probabilities(rows)[self.label_]
        probabilities = np.zeros((len(learnt), len(self.classes_)))
        places = {name: place for place, name in enumerate(self._names)}
        probabilities[:, [places[name] for name in label.classes]] = learnt
        return probabilities if label.tags else probabilities / probabilities.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        """Each row's class, or its row of 0 and 1 for tags.

        Args:
            X: The texts, in the form that `fit` had.
        """
        rows = self._rows(X)
        if not self.classifier_.labels[self.label_].tags:
            return self.classes_[self.predict_proba(rows).argmax(axis=1)]
        cells = self.classifier_.predict(rows)[f"{self.label_}_predicted"]
        return tag_matrix(cells, self._names).toarray().astype(np.int64)

    def save(self, path: PathLike) -> None:
        """Write a model file, for `tridic.load` and the commands.

        Args:
            path: Where to.
        """
        check_is_fitted(self)
        self.classifier_.save(path)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.dict = tags.input_tags.allow_nan = tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False  # To scikit-learn, that means one of numbers.
        tags.classifier_tags.multi_label = True
        return tags

    def _class_cells(self, y: Any) -> pl.Series:
        y = check_array(column_or_1d(y, warn=True), dtype=None, ensure_2d=False, input_name="y")
        check_classification_targets(y)
        self.classes_, numbers = np.unique(y, return_inverse=True)
        classes = to_polars({"class": self.classes_}).to_series()
        self._names = as_text(classes).to_list()
        return classes[numbers]

    def _tag_cells(self, y: Any) -> pl.Series:
        """The tags are named by a frame's columns, or else by their numbers."""
        given = (y.toarray() if issparse(y) else np.asarray(y)) > 0
        self.classes_ = np.arange(given.shape[1])
        self._names = [" ".join(str(name).replace(";", ",").split()) for name in getattr(y, "columns", self.classes_)]
        return pl.Series([JOINT.join(compress(self._names, row)) or ";" for row in given])

    def _rows(self, X: Any) -> Any:
        check_is_fitted(self)
        return _as_table(X) if _has_headers(X) else as_list(_refuse_string(X))


def _has_headers(X: Any) -> bool:
    first = X[0] if isinstance(X, list) and X else X
    return is_frame(X) or (isinstance(first, Mapping) and not issparse(first))


def _refuse_string(X: Any) -> Any:
    if isinstance(X, str):
        raise InputError("estimator-one-string", "X is a single string; give a list of texts, such as [text]")
    return X


def _as_table(X: Any) -> pl.DataFrame:
    if _has_headers(X):
        return read_table(X)
    columns = columns_of_items(as_list(_refuse_string(X)))
    names = ["text"] if len(columns) == 1 else [f"text {place + 1}" for place in range(len(columns))]
    return pl.DataFrame(list(map(text_column, names, columns)))
