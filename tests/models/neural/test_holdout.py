"""What all the kinds that hold rows out for a network do with tags and with row weights."""

import numpy as np
import polars as pl
import pytest

import tridic

WORDS = {"animal": "pes", "city": "praha", "space": "mars"}


@pytest.fixture(params=["vectors", "transformer", "cnn", "best"])
def train(request, quick):
    settings = {
        "transformer": quick | {"epochs": 6},
        "cnn": {"dimensions": 16, "filters": 16, "learning_rate": 0.01, "epochs": 6},
    }.get(request.param, {"encoder": quick["encoder"]})
    return lambda table, **roles: tridic.train(table, text="text", model=request.param, settings=settings, **roles)


def test_tags_are_learnt(train, tmp_path):
    random = np.random.default_rng(0)
    sets = [random.choice(list(WORDS), random.integers(1, 3), replace=False) for _ in range(300)]
    rows = [
        (f"{' '.join(WORDS[tag] for tag in tags)} {row}", ";".join(tags), tags[0] if len(tags) == 1 else None)
        for row, tags in enumerate(sets)
    ]
    train(pl.DataFrame(rows, ["text", "topics", "only"], orient="row"), label="only", tags="topics").save(
        tmp_path / "m.tridic"
    )
    answers = tridic.load(tmp_path / "m.tridic").predict(["mars pes 7", "praha 7"])
    assert answers["topics_predicted"].str.split("; ").list.sort().to_list() == [["animal", "space"], ["city"]]
    assert answers["only_predicted"][1] == "city"


def test_a_rare_class_wins_the_doubtful_rows_once_classes_are_balanced(train):
    texts, topics = ["pes"] * 280 + ["mars"] * 120, ["common"] * 360 + ["rare"] * 40
    rows = pl.DataFrame({"text": texts, "topic": topics}).with_columns(
        pl.format("{} {}", "text", pl.int_range(400).shuffle(0))
    )
    assert train(rows, label="topic", balance=True).predict(["pes 7", "mars 7"])["topic_predicted"].to_list() == [
        "common",
        "rare",
    ]
