import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array, issparse
from sklearn.base import clone
from sklearn.exceptions import NotFittedError, SkipTestWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import tridic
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


def test_a_search_varies_one_setting():
    pipeline = make_pipeline(TridicClassifier(settings={"epochs": 3}))
    search = GridSearchCV(pipeline, {"tridicclassifier__settings__cost": [0.5, 2]}, cv=2).fit(TEXTS, LABELS)
    settings = search.best_estimator_[-1].classifier_.model.settings
    assert (settings.epochs, settings.cost) == (3, search.best_params_["tridicclassifier__settings__cost"])
    assert pipeline[-1].settings == {"epochs": 3}


def test_a_saved_model_keeps_the_names_of_the_label_and_its_classes(tmp_path):
    labels = pd.Series(["Cat", "cat", "dog; fox"] * 40, name="animal")
    estimator = TridicClassifier().fit(TEXTS, labels)
    assert estimator.score(TEXTS, labels) == 1
    estimator.save(tmp_path / "model")
    assert tridic.load(tmp_path / "model").predict(TEXTS[:3])["animal_predicted"].to_list() == labels[:3].tolist()


@pytest.mark.parametrize("wrap", [np.array, csr_array, lambda y: pd.DataFrame(y, columns=["even", "a;b", "none"])])
def test_a_matrix_of_labels_is_learnt_as_tags(wrap):
    y = np.stack([LABELS % 2 == 0, LABELS % 3 == 0, LABELS < 0], axis=1).astype(int)
    estimator = TridicClassifier().fit(TEXTS, wrap(y))
    assert (
        estimator.predict(TEXTS).tolist() == (estimator.predict_proba(TEXTS) > 0.5).astype(int).tolist() == y.tolist()
    )


def test_a_bare_string_and_a_matrix_of_numbers_are_explained():
    estimator, matrix = TridicClassifier().fit(TEXTS, LABELS), TfidfVectorizer().fit_transform(TEXTS)
    for wrong, words in ((TEXTS[0], "single string"), (matrix, "texts themselves"), (matrix.toarray(), "vectorizer")):
        for call in (estimator.predict, partial(clone(estimator).fit, y=LABELS)):
            with pytest.raises(tridic.TridicError, match=words):
                call(wrong)


class OnNumbers(TridicClassifier):
    """scikit-learn's checks feed matrices of numbers. Here each row is first spelt out as a text."""

    def fit(self, X, y, sample_weight=None):
        return super().fit(spelt(X), y, sample_weight)

    def _rows(self, X):
        return super()._rows(X if isinstance(X, list) and isinstance(X[0], str) else spelt(X))

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = tags.no_validation = True
        tags.input_tags.one_d_array = False
        return tags


def spelt(X):
    if issparse(X):
        return X
    steps = np.nan_to_num(np.asarray(X).astype(float)).clip(-99, 99).reshape(len(np.asarray(X)), -1) * 2
    return [" ".join(f"c{column}v{step + 200:.0f}" for column, step in enumerate(row)) for row in steps]


def test_scikit_learns_checks_pass():
    with pytest.warns(SkipTestWarning, match="requires input"):
        check_estimator(TridicClassifier())
    results = check_estimator(OnNumbers(), on_fail=None, on_skip=None)
    failed = {result["check_name"] for result in results if result["status"] == "failed"}
    assert len(results) > 50
    assert failed <= {"check_sample_weight_equivalence_on_dense_data"}  # Repeated rows change which are held out.
