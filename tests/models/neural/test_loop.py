import logging

import numpy as np
import polars as pl
import pytest
import torch

import tridic
from tridic.errors import InputError
from tridic.examples import read_examples
from tridic.files import cache_folder
from tridic.models import create_model
from tridic.models.neural.holdout import Holdout
from tridic.models.neural.training import checkpoints, loop
from tridic.tables.roles import Roles
from tridic.training import make_task

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture(params=["transformer", "dual-cnn-gru"])
def train(request, quick, topics):
    settings = quick if request.param == "transformer" else {"epochs": 3, "dimensions": 8, "filters": 8}

    def run(table=None, **more):
        table = topics(100) if table is None else table
        return tridic.train(
            table, "topic", text="text", model=request.param, settings=settings | {"device": "cpu"} | more
        )

    return run


@pytest.fixture
def interrupt(train, monkeypatch):
    """Leave the checkpoint of a training that met `mishap` in its second epoch."""

    def run(mishap, expected):
        plain = loop.Training._save

        def save(training, at):
            plain(training, at)
            if (at.epoch, at.batch) == (1, 1):
                mishap(training)

        with monkeypatch.context() as patch, expected:
            patch.setattr(checkpoints, "SECONDS_BETWEEN", 0)
            patch.setattr(loop.Training, "_save", save)
            train()
        (path,) = cache_folder("checkpoints").iterdir()
        return path

    return run


def press_ctrl_c(training):
    raise KeyboardInterrupt


def test_a_resumed_training_ends_as_an_unbroken_one(train, interrupt, topics, caplog):
    unbroken = train().probabilities(topics(20, seed=1))["topic"]
    path = interrupt(press_ctrl_c, pytest.raises(KeyboardInterrupt))
    with caplog.at_level(logging.INFO, "tridic"):
        train(topics(100, seed=3))
        assert "Resuming" not in caplog.text
        resumed = train()
    assert "Resuming in epoch 2" in caplog.text
    np.testing.assert_array_equal(resumed.probabilities(topics(20, seed=1))["topic"], unbroken)
    assert not path.exists()


def test_nan_stops_training_and_keeps_the_last_sound_checkpoint(interrupt):
    def spoil(training):
        list(training.network.parameters())[-1].data.fill_(float("nan"))

    path = interrupt(spoil, pytest.raises(InputError, match=r"NaN.*learning_rate"))
    assert all(weights.isfinite().all() for weights in torch.load(path)["network"].values())


def test_a_damaged_checkpoint_is_passed_over_and_a_newer_one_refused(tmp_path):
    path = tmp_path / "checkpoint"
    torch.save({"format_version": 2}, path)
    with pytest.raises(InputError, match="newer"):
        checkpoints.Checkpoint(path).load()
    path.write_bytes(path.read_bytes()[:100])
    assert checkpoints.Checkpoint(path).load() is None


def test_only_whole_groups_judge_and_the_rest_of_their_fold_is_learnt(topics):
    table = topics(9000).with_row_index("series").with_columns(text=pl.col("text") + pl.col("series").cast(str))
    examples = read_examples(table.with_columns(pl.col("series") // 7), "topic", Roles.of("text", group="series"))
    task = make_task(examples, None, 0, {})
    holdout = Holdout(task)
    assert 720 <= holdout.validation.sum() < 727
    assert not set(task.groups[holdout.validation]) & set(task.groups[holdout.learnt])
    assert (holdout.validation ^ holdout.learnt).all()


@pytest.mark.parametrize("kind", ["cnn", "transformer"])
def test_folds_that_are_asked_for_are_scored_whole(kind, quick, topics):
    examples = read_examples(topics(), "topic", Roles.of("text"))
    task = make_task(examples, None, 0, {})
    scores = create_model(kind, examples.roles, quick if kind == "transformer" else {"epochs": 1}).fit(task, 2)
    np.testing.assert_array_equal(np.isfinite(scores["topic"][:, 0]), task.folds < 2)


@needs_gpu
def test_cuda_graphs_learn_as_plain_steps_do(make_encoder, quick, topics, monkeypatch):
    encoder = make_encoder(hidden_dropout_prob=0, attention_probs_dropout_prob=0)
    monkeypatch.setattr("tridic.models.neural.encoders.network._HEAD_DROPOUT", 0)

    def losses():
        settings = quick | {"encoder": encoder, "precision": "fp32"}
        history = tridic.train(topics(), "topic", text="text", model="transformer", settings=settings).model.history
        return [epoch["loss"] for epoch in history]

    graphed = losses()
    monkeypatch.setattr(loop, "GraphedStep", loop.Step)
    np.testing.assert_allclose(graphed, losses(), atol=1e-3)


@needs_gpu
def test_an_encoder_that_cannot_be_recorded_still_trains(quick, topics, accuracy, monkeypatch, caplog):
    from tridic.models.neural.encoders.network import EncoderNetwork

    plain = EncoderNetwork.forward
    monkeypatch.setattr(
        EncoderNetwork, "forward", lambda self, **given: given["ids"].sum().item() * 0 + plain(self, **given)
    )
    with caplog.at_level(logging.INFO, "tridic"):
        classifier = tridic.train(topics(), "topic", text="text", model="transformer", settings=quick)
    assert "cannot run from CUDA graphs" in caplog.text
    assert accuracy(classifier, topics(seed=1)) > 0.9
