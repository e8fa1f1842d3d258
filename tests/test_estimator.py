import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score

from tridic import TridicClassifier

LABELS = np.arange(120) % 12
TEXTS = [f"kniha {row} tema{'abcdefghijkl'[label] * 4}" for row, label in enumerate(LABELS)]


@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, lambda texts: pd.DataFrame({"title": texts})])
def test_takes_the_usual_containers_and_returns_the_callers_classes(wrap):
    estimator = pickle.loads(pickle.dumps(TridicClassifier().fit(wrap(TEXTS), LABELS)))
    assert estimator.predict(wrap(TEXTS)).tolist() == LABELS.tolist()
    assert estimator.predict_proba(wrap(TEXTS)).argmax(axis=1).tolist() == LABELS.tolist()


def test_works_in_cross_validation_and_grid_search():
    frame = pd.DataFrame({"title": TEXTS, "authors": ["Novák", None] * 60})
    estimator = TridicClassifier(text="title", names="authors")
    assert cross_val_score(clone(estimator), frame, LABELS, cv=2).min() > 0.9
    assert GridSearchCV(estimator, {"model": ["fast", "bayes"]}, cv=2).fit(frame, LABELS).best_score_ > 0.9


def test_weights_count():
    texts, labels = ["same", "same", "other"], ["a", "b", "a"]
    assert [TridicClassifier().fit(texts, labels, w).predict(["same"])[0] for w in ([9, 1, 1], [1, 9, 1])] == ["a", "b"]


def test_refuses_to_predict_before_fitting():
    with pytest.raises(NotFittedError):
        TridicClassifier().predict(TEXTS)
