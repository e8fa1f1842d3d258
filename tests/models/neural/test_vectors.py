import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import tridic
from tridic.models.neural.encoders.usage import find_prompt
from tridic.models.neural.training import loop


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


@pytest.mark.parametrize(
    ("config", "card", "prompt"),
    [
        ({}, """Start each text with "query: " or "passage: ", as in ['query: how']""", "query: "),
        ({}, """Unlike E5, it needs no "query: ".""", ""),
        ({"prompts": {"query": "query: ", "Classification": "task: classify | "}}, "", "task: classify | "),
        ({"prompts": {"query": "query: "}, "default_prompt_name": None}, "", "query: "),
        ({"prompts": {"query": "Represent this sentence for searching relevant passages: "}}, "", ""),
        ({"prompts": {"plain": "Text: "}, "default_prompt_name": "plain"}, "", "Text: "),
    ],
)
def test_the_prompt_is_the_one_for_classifying(config, card, prompt, tmp_path):
    (tmp_path / "config_sentence_transformers.json").write_text(json.dumps(config))
    (tmp_path / "README.md").write_text(card)
    assert find_prompt(str(tmp_path)) == prompt


def test_the_prompt_is_read_in_training_and_after_loading(make_encoder, tiny_encoder, topics, tmp_path):
    folder = Path(make_encoder())
    (folder / "README.md").write_text('"query: " "query: "')
    train(topics(), folder).save(tmp_path / "model.tridic")
    typed = topics().with_columns(text="query: " + pl.col("text"))
    expected = train(typed, tiny_encoder).model.state().arrays["head"]
    loaded = tridic.load(tmp_path / "model.tridic").model.state()
    assert loaded.facts["reader"]["prompt"] == "query: "
    assert np.corrcoef(loaded.arrays["head"].ravel(), expected.ravel())[0, 1] > 0.95


def test_class_names_are_enough_and_each_row_is_encoded_once(tiny_encoder, topics, accuracy, monkeypatch):
    encoded, outputs = [], loop.outputs

    def counting(network, feed, wanted, hardware):
        encoded.append(wanted.sum())
        return outputs(network, feed, wanted, hardware)

    monkeypatch.setattr(loop, "outputs", counting)
    rows, classes = topics(), {"animal": "pes kočka kůň myš", "city": "praha brno plzeň zlín"}
    rows = rows.with_columns(
        pl.col("text").str.extract("(pes|kočka|kůň|myš|praha|brno|plzeň|zlín)").repeat_by(6).list.join(" ")
        + " "
        + pl.col("text")
    )
    classifier = tridic.train(
        rows.drop("topic"), "topic", text="text", classes=classes, model=f"vectors:{tiny_encoder}"
    )
    assert accuracy(classifier, rows) > 0.85
    assert sum(encoded) == rows["text"].n_unique() + len(classes)
