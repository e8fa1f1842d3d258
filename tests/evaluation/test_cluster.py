import pytest

import tridic
from tridic.runner import Runner


@pytest.fixture
def shipped(monkeypatch):
    """A cluster without the processes: the work, its items and its results travel as Ray would send them."""
    cloudpickle, items_seen = pytest.importorskip("ray.cloudpickle"), []

    def send(thing):
        return cloudpickle.loads(cloudpickle.dumps(thing))

    def run(runner, make_work, items):
        work = send(make_work)()
        for item in items:
            items_seen.append(item)
            yield send(work(send(item)))

    monkeypatch.setattr(Runner, "_map_on_ray", run)
    return items_seen


def test_compare_gives_the_same_scores_on_a_cluster(shipped, make_books):
    here, there = (tridic.compare(make_books(), "subject", text="title", repeats=1, cluster=c) for c in (None, "local"))
    assert len(shipped) == 10
    assert there["pairs"] == here["pairs"]


def test_tune_gets_its_model_back_from_a_cluster(shipped, make_books):
    pytest.importorskip("optuna")
    books = make_books(clarity=1).with_columns(
        make_books(clarity=1)["subject"].replace({"algebra": "á", "botany": "a", "history": "ä"}).alias("word")
    )
    tuned = tridic.tune(books, "subject", text=["word", "id"], minutes=5, trials=5, cluster="local")
    assert (len(shipped), tuned.settings["keep_accents"]) == (4, True)
    assert tuned.classifier.predict([{"word": "á", "id": None}])["subject_predicted"].item() == "algebra"
