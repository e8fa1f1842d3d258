import numpy as np
import polars as pl
import pytest

TOPICS = {"animal": ["pes", "kočka", "kůň", "myš"], "city": ["praha", "brno", "plzeň", "zlín"]}
FILLER = ["a", "je", "tam", "ten", "dnes", "velký", "malý", "nový", "starý", "hezký", "zase", "prý"]


@pytest.fixture
def quick(tiny_encoder):
    """Settings under which `transformer` learns in a second."""
    return {"encoder": tiny_encoder, "epochs": 12, "learning_rate": 2e-3, "batch_size": 16}


@pytest.fixture(scope="session")
def topics():
    """Texts of unequal length, in which one word gives the topic away."""

    def make(rows=200, seed=0):
        random, records = np.random.default_rng(seed), []
        for topic in random.choice(list(TOPICS), rows):
            words = [random.choice(TOPICS[topic]), *random.choice(FILLER, random.integers(1, 5))]
            records.append({"text": " ".join(random.permutation(words)), "topic": str(topic)})
        return pl.DataFrame(records)

    return make


@pytest.fixture(scope="session")
def talks():
    """Dialogues in which "ano" is an answer after a question, and a nod after a statement."""

    def make(dialogues=80, seed=0):
        random, turns = np.random.default_rng(seed), []
        for dialogue in range(dialogues):
            for asks in random.random(random.integers(1, 3)) < 0.5:
                opening = f"{'kde' if asks else 'vím'} {random.choice(FILLER)}"
                turns.append((str(dialogue), "agent", opening, "question" if asks else "statement"))
                turns.append((str(dialogue), "caller", "ano", "answer" if asks else "nod"))
        return pl.DataFrame(turns, ["dialogue", "speaker", "text", "act"], orient="row")

    return make


@pytest.fixture(scope="session")
def accuracy():
    def measure(classifier, table):
        (label,) = classifier.labels
        return (classifier.predict(table)[f"{label}_predicted"] == table[label]).mean()

    return measure


@pytest.fixture
def offline(monkeypatch):
    """The hub's client makes no request."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
