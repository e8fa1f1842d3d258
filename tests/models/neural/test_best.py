import logging
import time

import numpy as np
import polars as pl
import pytest

import tridic
from tridic.errors import MissingDependencyError
from tridic.examples import read_examples
from tridic.models.combine import best, planning
from tridic.models.combine.planning import candidates
from tridic.models.neural.encoders.network import count_weights
from tridic.tables.roles import Roles
from tridic.training import make_task


def kinds(classifier):
    return [child["kind"] for child in classifier.info()["children"]]


def train(table, **settings):
    return tridic.train(table, table.columns[-1], text="text", model="best", settings=settings)


def test_fast_is_kept_alone_when_the_others_add_nothing(tiny_encoder, topics, accuracy, caplog):
    with caplog.at_level(logging.INFO, "tridic"):
        classifier = train(topics(400), encoder=tiny_encoder)
    assert kinds(classifier) == ["fast"]
    assert "gains nothing on separate rows" in caplog.text
    assert accuracy(classifier, topics(seed=1)) == 1


def test_a_member_that_sees_more_is_kept(topics, accuracy, monkeypatch, tmp_path):
    def ordered(seed):
        """Only the order of two words that never stand side by side tells the class."""
        random = np.random.default_rng(seed)
        ends = np.array([random.permutation(["pes", "brno"]) for _ in range(400)])
        texts = [f"{random.integers(999)} x {first} x {last} x {random.integers(999)}" for first, last in ends]
        return pl.DataFrame({"text": texts, "first": ends[:, 0]})

    monkeypatch.setattr(best, "neural_recipes", lambda *_: [("cnn", {"epochs": 10})])
    train(ordered(0)).save(tmp_path / "model")
    classifier = tridic.load(tmp_path / "model")
    assert kinds(classifier) == ["fast", "cnn"]
    assert accuracy(classifier, ordered(1)) > 0.95


def test_its_linear_members_take_the_settings_of_fast(topics, monkeypatch, tmp_path):
    monkeypatch.setattr(best, "neural_recipes", lambda *_: [])
    train(topics(), fast='{"cost": 3, "patterns": {"city": "brno"}}').save(tmp_path / "model")
    (member,) = tridic.load(tmp_path / "model").info()["children"]
    assert (member["settings"]["cost"], member["settings"]["patterns"]) == (3, {"city": "brno"})


def test_a_named_encoder_is_planned_for_by_its_size(tmp_path):
    from transformers import BertConfig

    BertConfig().save_pretrained(tmp_path)
    assert count_weights(str(tmp_path)) == pytest.approx(85e6, rel=0.02)


@pytest.mark.parametrize(
    ("roles", "views"),
    [
        (Roles.of(["title", "blurb"], "authors"), [("title", "blurb"), ("authors",)]),
        (Roles.of(["title", "blurb"]), [("title",), ("blurb",)]),
        (Roles.of("title"), []),
        (Roles.of(pair=["premise", "hypothesis"]), []),
    ],
)
def test_parts_of_a_row_are_also_learnt_alone(roles, views):
    assert [view.fields for view in planning.partial_views(roles)] == views


@pytest.mark.parametrize(("minutes", "tried"), [(1e-6, []), (10, ["cnn", "vectors", "transformer"])])
def test_members_are_chosen_by_the_time(minutes, tried, tiny_encoder, topics, monkeypatch, caplog):
    monkeypatch.setattr(planning, "_ROWS_TO_TUNE", 10)
    with caplog.at_level(logging.INFO, "tridic"):
        train(topics(100), encoder=tiny_encoder, minutes=minutes)
    assert [line.split()[1] for line in caplog.messages if "weighs" in line] == ["fast", *tried]


def test_only_an_encoder_that_was_asked_for_is_indispensable(topics, monkeypatch, caplog):
    def fail(name, hardware):
        raise MissingDependencyError("absent", "the model {name} could not be downloaded", name=name)

    monkeypatch.setattr("tridic.models.neural.encoders.opening.load_encoder", fail)
    monkeypatch.setattr("tridic.models.neural.encoders.network.count_weights", lambda name: 1)
    assert kinds(train(topics())) == ["fast"]
    assert "Going on without vectors" in caplog.text
    with pytest.raises(MissingDependencyError):
        train(topics(), encoder="nobody/nothing")


@pytest.mark.parametrize(
    ("text", "multilingual"), [("Where is my new card, please?", False), ("Kde je moje nová karta, prosím?", True)]
)
def test_english_encoders_are_only_for_english(text, multilingual):
    quickest = candidates(pl.DataFrame({"text": [text]}), Roles.of("text")).tuned[-1]
    assert ("multilingual" in quickest.name) is multilingual


def test_too_little_time_to_fine_tune_goes_to_the_starts_of_long_fields(monkeypatch):
    monkeypatch.setattr("tridic.models.neural.training.hardware.operations_per_second", lambda hardware: 1.8e11)
    rows = pl.DataFrame(
        {"text": [f"{row} " + "the black cat " * 100 for row in range(10_000)], "label": ["a", "b"] * 5000}
    )
    task = make_task(read_examples(rows, "label", roles := Roles.of("text")), None, 0, {})
    recipes = dict(planning.neural_recipes(task, roles, None, time.monotonic() + 600))
    assert recipes["vectors"] == {"encoder": "sentence-transformers/all-MiniLM-L6-v2", "max_tokens": 64}
