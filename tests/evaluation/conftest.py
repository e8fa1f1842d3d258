import numpy as np
import polars as pl
import pytest

import tridic

TOPICS = ("algebra", "botany", "history")


def _make_books(rows=300, seed=0, clarity=0.75):
    """Titles whose first word tells the subject in a `clarity` share of rows; the blurb is a second, separate clue."""
    random = np.random.default_rng(seed)
    truth = random.integers(len(TOPICS), size=rows)

    def clues(words):
        told = np.where(random.random(rows) < clarity, truth, random.integers(len(TOPICS), size=rows))
        return [f"{words[topic]} n{seed}x{row}" for row, topic in enumerate(told)]

    return pl.DataFrame(
        {
            "id": [f"{seed}-{row}" for row in range(rows)],
            "title": clues(("equations", "flowers", "kings")),
            "blurb": clues(("rovnice", "květiny", "králové")),
            "series": [f"s{seed}-{row // 5}" for row in range(rows)],
            "subject": [TOPICS[topic] for topic in truth],
            "level": ["upper" if topic else "lower" for topic in truth],
        }
    )


@pytest.fixture(scope="session")
def make_books():
    return _make_books


@pytest.fixture(scope="session")
def title_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "title.tridic"
    tridic.train(_make_books(), ["subject", "level"], text="title").save(path)
    return path


@pytest.fixture(scope="session")
def blurb_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "blurb.tridic"
    tridic.train(_make_books(), "subject", text="blurb").save(path)
    return path


@pytest.fixture
def saved(tmp_path):
    def save(frame, name="test.csv"):
        frame.write_csv(tmp_path / name)
        return tmp_path / name

    return save
