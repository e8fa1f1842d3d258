import random

import polars as pl
import pytest

TOPICS = {
    "fruit": "apple pear plum cherry melon grape lemon peach",
    "sport": "goal match referee league stadium coach tennis hockey",
    "weather": "rain storm cloud wind frost thunder snow fog",
}


@pytest.fixture
def messages():
    """300 different texts. The `id` of each starts with its topic, which is how a test knows the right answer."""
    draw = random.Random(0)
    topics = [draw.choice(list(TOPICS)) for _ in range(300)]
    texts = [f"{' '.join(draw.sample(TOPICS[topic].split(), 2))} note {number}" for number, topic in enumerate(topics)]
    return pl.DataFrame({"id": [f"{topic}-{number}" for number, topic in enumerate(topics)], "text": texts})


@pytest.fixture
def answer():
    """Give the right topic for so many rows; return their questions."""

    def give(session, count, labeller="Jana"):
        questions = []
        for _ in range(count):
            questions.append(session.question(labeller))
            session.answer(labeller, questions[-1].key, {"topic": questions[-1].details["id"].split("-")[0]})
        return questions

    return give
