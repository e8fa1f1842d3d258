import json
from pathlib import Path

import numpy as np
import polars as pl

import tridic


def train(table, encoder, label="topic"):
    return tridic.train(table, label, text="text", model=f"vectors:{encoder}")


def test_a_class_of_one_row_keeps_its_place(tiny_encoder, topics, accuracy):
    classifier = train(pl.concat([topics(), pl.DataFrame({"text": ["xxx qqq"], "topic": ["byte"]})]), tiny_encoder)
    assert classifier.labels["topic"].classes == ("animal", "byte", "city")
    assert accuracy(classifier, topics(seed=1)) > 0.9


def test_held_out_rows_are_not_learnt(tiny_encoder):
    random = np.random.default_rng(0)
    texts = ["".join(random.choice(list("abcdefghijklmnop "), 12)) for _ in range(100)]
    noise = pl.DataFrame({"text": texts, "topic": random.choice(["a", "b"], 100)})
    assert train(noise, tiny_encoder).labels["topic"].held_out_accuracy < 0.68


def test_an_encoder_that_pools_its_first_token_is_read_so(make_encoder, tiny_encoder, topics):
    folder = Path(make_encoder())
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling" / "config.json").write_text(json.dumps({"pooling_mode_cls_token": True}))
    states = [train(topics(), encoder).model.state() for encoder in (tiny_encoder, folder)]
    assert [state.facts["reader"]["first_token_only"] for state in states] == [False, True]
    assert not np.allclose(*(state.arrays["head"] for state in states))
