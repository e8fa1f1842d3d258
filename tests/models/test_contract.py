"""What every kind of model must do."""

import pickle
import zipfile

import numpy as np
import polars as pl
import pytest

import tridic
from tridic.models import KINDS

TOPICS = {
    "maths": ["algebra", "zlomky", "rovnice", "geometrie"],
    "history": ["pravěk", "středověk", "husité", "válka"],
    "science fiction": ["raketa", "robot", "galaxie", "mars"],
}
FILLER = ["nová", "kniha", "pro", "školy", "díl", "velká"]
BY_THE_CLOCK = {"best"}
QUANTISED = set(KINDS) - {"fast", "bayes"}  # A last digit can tip a value to the next int8 step.
UNUSUAL = [None, "", " ", "?", "xqzw vvkj", "😀", "algebra " * 3000]


def books(rows, seed):
    random = np.random.default_rng(seed)
    topics = [list(TOPICS)[row % 3] for row in range(rows)]
    titles = [" ".join(random.permutation([*random.choice(TOPICS[t], 2), *random.choice(FILLER, 2)])) for t in topics]
    is_old = random.random(rows) < 0.5
    return pl.DataFrame(
        {
            "title": titles,
            "authors": np.where(is_old, "Jan Starý", "Eva Mladá"),
            "topic": topics,
            "era": [None if row % 4 == 0 else "old" if old else "new" for row, old in enumerate(is_old)],
        }
    )


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.fixture
def train(kind, tiny_settings):
    assert kind in tiny_settings, f"give {kind} tiny settings in conftest.py"
    roles = {"text": "title", "names": "authors"}
    return lambda: tridic.train(books(240, 0), ["topic", "era"], model=kind, settings=tiny_settings[kind], **roles)


@pytest.fixture(scope="module")
def trained():
    return {}


@pytest.fixture
def classifier(kind, train, trained):
    if kind not in trained:
        trained[kind] = train()
    return trained[kind]


def test_learns_a_tiny_set_with_two_labels(classifier):
    result = classifier.predict(books(60, 1))
    assert (result["topic_predicted"] == result["topic"]).mean() >= 0.9
    assert (result["era_predicted"] == result["era"]).mean() >= 0.9
    assert classifier.labels["topic"].held_out_rows > 0


def test_survives_saving_and_pickling(classifier, tmp_path):
    classifier.save(tmp_path / "m.tridic")
    expected = classifier.predict(books(30, 1))
    assert tridic.load(tmp_path / "m.tridic").predict(books(30, 1)).equals(expected)
    assert pickle.loads(pickle.dumps(classifier)).predict(books(30, 1)).equals(expected)
    with zipfile.ZipFile(tmp_path / "m.tridic") as archive:
        assert str(tmp_path.parents[1]).encode() not in archive.read("tridic.json")


def test_a_batch_equals_its_single_rows(classifier, kind):
    table = books(8, 2)
    singles = np.vstack([classifier.probabilities(row)["topic"] for row in table.iter_slices(1)])
    tolerance = 0.005 if kind in QUANTISED else 1e-4
    np.testing.assert_allclose(classifier.probabilities(table)["topic"], singles, atol=tolerance)


def test_empty_and_unseen_text(classifier):
    table = pl.DataFrame({"title": UNUSUAL, "authors": pl.Series([None] * len(UNUSUAL), dtype=pl.String)})
    result = classifier.predict(table)
    assert result["topic_predicted"].is_null().to_list() == [True] * 3 + [False] * 4
    assert result["topic_confidence"].drop_nulls().is_between(0.33, 1).all()
    np.testing.assert_allclose(classifier.probabilities(table)["topic"].sum(axis=1), 1, atol=1e-4)
    assert classifier.predict(table.clear()).columns == result.columns


def test_explains_by_the_deciding_word(classifier):
    result = classifier.predict([{"title": "nová Algebra", "authors": "Jan Starý"}], explain=True)
    assert "Algebra" in result["topic_explanation"][0]
    assert classifier.predict([{"title": " ", "authors": None}], explain=True)["topic_explanation"][0] is None


def test_the_same_seed_gives_the_same_model(classifier, kind, train):
    if kind in BY_THE_CLOCK:
        pytest.skip("runs by the clock")
    assert train().predict(books(30, 1)).equals(classifier.predict(books(30, 1)))
