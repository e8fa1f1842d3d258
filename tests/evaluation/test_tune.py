import json
import shlex

import polars as pl
import pytest

import tridic
from tridic.evaluation.report import terminal
from tridic.evaluation.tune import spaces
from tridic.models import create_model
from tridic.tables.roles import Roles

optuna = pytest.importorskip("optuna")


@pytest.fixture
def accented(saved):
    """Only an accent tells the classes apart, and the defaults ignore accents."""
    return saved(
        pl.DataFrame({"text": [f"{('být', 'byt')[n % 2]} n{n}" for n in range(200)], "label": ["verb", "noun"] * 100})
    )


def test_a_setting_that_helps_is_found_saved_and_printed_for_train(cli, accented, tmp_path):
    common = (accented, "--label", "label", "--text", "text", "-o", tmp_path / "tuned.tridic")
    result = json.loads(cli("tune", *common, "--minutes", 5, "--trials", 6, "--set", "epochs=2", "--json").out)
    assert len(result["trials"]) == 6
    assert result["trials"][0]["settings"] == {}
    assert result["default_accuracy"] < 0.8 < result["accuracy"] == 1
    tuned = tridic.load(tmp_path / "tuned.tridic")
    assert tuned.model.settings.epochs == 2
    assert tuned.predict(["být", "byt"])["label_predicted"].to_list() == ["verb", "noun"]
    cli("train", *common, "--set", "epochs=2", *shlex.split(terminal.tuning_text(result).splitlines()[1]))
    assert tridic.load(tmp_path / "tuned.tridic").model.settings == tuned.model.settings


def test_a_lead_within_chance_keeps_the_defaults(make_books):
    tuned = tridic.tune(make_books(), "subject", text=["title", "id"], group="series", minutes=5, trials=5)
    assert (tuned.settings, tuned.accuracy) == ({}, tuned.default_accuracy)


def test_without_time_only_the_defaults_are_tried(cli, accented, tmp_path):
    done = cli("tune", accented, "--label", "label", "--minutes", 1e-6, "-o", tmp_path / "tuned.tridic", "--json")
    assert len(json.loads(done.out)["trials"]) == 1
    assert "raise --minutes" in done.err


def test_dev_rows_judge_and_are_not_learnt(make_books):
    dev = make_books(90, seed=1)
    tuned = tridic.tune(make_books(), "subject", text="title", dev=dev, minutes=5, trials=2)
    scores = tridic.evaluate(tuned.classifier, dev)["subject"]
    assert (scores["accuracy"], scores["rows_in_training"]) == (pytest.approx(tuned.accuracy), 0)


@pytest.mark.parametrize("kind", spaces.TUNABLE_KINDS)
def test_every_space_holds_its_defaults_and_only_valid_settings(kind):
    roles = Roles(text=("title", "a.b"))
    space, defaults = spaces.search_space(kind, roles, {})
    for name, values in space.items():
        assert defaults[name] in values if isinstance(values, list) else values.low <= defaults[name] <= values.high
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    for _ in range(10):
        assert create_model(kind, roles, spaces.suggest(study.ask(), space)).kind == kind
