"""tridic as a scikit-learn estimator, for pipelines, grid searches and cross-validation."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from tridic.tables import read_table
from tridic.tables.cells import text_series, value_text
from tridic.training import train

_TARGET, _GROUP = "(target)", "(group)"


class TridicClassifier(ClassifierMixin, BaseEstimator):
    """X is a sequence of texts, or a frame or records whose columns the roles name (default: its text columns)."""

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

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        table, y = _as_table(X), column_or_1d(y, warn=True)
        check_classification_targets(y)
        check_consistent_length(range(table.height), y)
        self.classes_, numbers = np.unique(y, return_inverse=True)
        added = [pl.Series(_TARGET, numbers)]
        if groups is not None:
            added.append(pl.Series(_GROUP, np.unique(groups, return_inverse=True)[1]))
        only_column = table.columns if table.width == 1 and not self.names else None
        self.classifier_ = train(
            table.hstack(added),
            _TARGET,
            text=self.text or only_column,
            names=self.names,
            pair=self.pair,
            dialogue=self.dialogue,
            speaker=self.speaker,
            group=None if groups is None else _GROUP,
            model=self.model,
            settings=self.settings,
            seed=self.random_state or 0,
            weights=sample_weight,
        )
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        table = _as_table(X)
        probabilities = np.zeros((table.height, len(self.classes_)))
        learnt = [int(number) for number in self.classifier_.labels[_TARGET].classes]
        probabilities[:, learnt] = self.classifier_.probabilities(table)[_TARGET]
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = tags.input_tags.dict = tags.input_tags.allow_nan = tags.input_tags.one_d_array = True
        return tags


def _as_table(X: Any) -> pl.DataFrame:
    if hasattr(X, "columns") or (isinstance(X, list) and X and isinstance(X[0], Mapping)):
        return read_table(X)
    cells = np.array(X.to_list() if hasattr(X, "to_list") else X, dtype=object)
    columns = (
        {"text": cells}
        if cells.ndim == 1
        else {f"text {place + 1}": cells[:, place] for place in range(cells.shape[1])}
    )
    return pl.DataFrame({name: text_series(name, list(map(value_text, values))) for name, values in columns.items()})
