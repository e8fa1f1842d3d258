import json
import logging
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import torch
from onnx import numpy_helper

import tridic
from tridic.errors import InputError, MissingDependencyError, UsageError
from tridic.models.neural import quantize
from tridic.models.neural.encoders.network import EncoderNetwork, load_encoder
from tridic.models.neural.training import batches, hardware


def train(table, settings, **roles):
    return tridic.train(table, table.columns[-1], model="transformer", settings=settings, **roles or {"text": "text"})


@pytest.mark.parametrize("model_type", ["roberta", "xlm-roberta", "distilbert", "mpnet", "electra", "deberta-v2"])
def test_other_architectures_learn_and_export(model_type, make_encoder, quick, topics, accuracy):
    classifier = train(topics(), quick | {"encoder": make_encoder(model_type)})
    assert accuracy(classifier, topics(seed=1)) > 0.9


def test_int8_scores_do_not_depend_on_the_other_rows(quick, topics):
    classifier, table = train(topics(), quick), topics(20, seed=1)
    assert classifier.model.precision == "int8"
    alone = np.vstack([classifier.model.scores(table[row])["topic"] for row in range(20)])
    np.testing.assert_allclose(alone, classifier.model.scores(table)["topic"], atol=5e-3)


def test_int8_that_loses_accuracy_is_not_kept(quick, topics, accuracy, monkeypatch):
    def distort(matrix, axis, most):
        steps = shrink(matrix, axis, most)
        return numpy_helper.from_array(numpy_helper.to_array(steps) * -1000, steps.name)

    shrink = quantize._shrink
    monkeypatch.setattr(quantize, "_shrink", distort)
    classifier = train(topics(), quick)
    assert classifier.model.precision == "fp32"
    assert accuracy(classifier, topics(seed=1)) > 0.9


def test_the_sides_of_a_pair_are_told_apart(quick, topics, accuracy):
    def pairs(seed):
        first, second = topics(400, seed), topics(400, seed + 1)
        return pl.DataFrame({"a": first["text"], "b": second["text"], "second": second["topic"]})

    assert accuracy(train(pairs(0), quick, pair=("a", "b")), pairs(5)) > 0.9


def test_saved_models_predict_without_pytorch_and_keep_no_path(quick, topics, tmp_path):
    paths = {kind: tmp_path / f"{kind}.tridic" for kind in ("transformer", "vectors", "dual-cnn-gru")}
    for kind, settings in zip(paths, (quick, {"encoder": quick["encoder"]}, {"epochs": 5}), strict=True):
        tridic.train(topics(), "topic", text="text", model=kind, settings=settings).save(paths[kind])
        assert str(Path(quick["encoder"]).parent) not in zipfile.ZipFile(paths[kind]).read("tridic.json").decode()
    script = (
        "import json, sys, tridic\n"
        "sys.modules.update(torch=None, transformers=None, onnx=None, huggingface_hub=None)\n"
        "print(json.dumps([tridic.load(p).predict(['ten pes'])['topic_predicted'][0] for p in sys.argv[1:]]))"
    )
    done = subprocess.run([sys.executable, "-c", script, *paths.values()], capture_output=True, text=True, check=True)
    assert json.loads(done.stdout) == ["animal"] * 3


def test_long_rows_are_cut_and_counted_after_loading(quick, topics, tmp_path, caplog):
    train(topics(), quick | {"max_tokens": 24}).save(tmp_path / "model")
    long = "pes " * 30
    with caplog.at_level(logging.INFO, "tridic"):
        scores = tridic.load(tmp_path / "model").probabilities([long, long + "brno " * 100_000, "brno"])["topic"]
    np.testing.assert_array_equal(scores[0], scores[1])
    assert "2 rows are cut at the model's limit of 24 tokens" in caplog.text


def test_the_schedule_ends_with_the_clock(quick, topics):
    classifier = train(topics(), quick | {"epochs": 1000, "minutes": 0.01})
    assert 1 <= len(classifier.model.history) < 1000


def test_a_missing_folder_and_a_folder_without_a_model_are_named(topics, tmp_path):
    with pytest.raises(InputError, match="there is no folder"):
        train(topics(), {"encoder": str(tmp_path / "absent")})
    with pytest.raises(InputError, match="holds no usable encoder"):
        train(topics(), {"encoder": str(tmp_path)})


def test_a_model_that_cannot_be_downloaded_is_named(topics, offline):
    with pytest.raises(MissingDependencyError, match="nobody/nothing could not be downloaded"):
        train(topics(), {"encoder": "nobody/nothing"})


def test_too_little_memory_is_said_plainly(quick, topics, monkeypatch):
    def exhaust(*arguments, **named):
        torch.empty(1 << 50, dtype=torch.uint8)

    monkeypatch.setattr("tridic.models.neural.training.steps.Step._learn", exhaust)
    with pytest.raises(InputError, match="too little memory"):
        train(topics(), quick)


@pytest.mark.parametrize(
    ("abilities", "precision"),
    [("neon", "fp32"), ("avx2", "int16"), ("avx2 avx512_f", "fp32"), ("avx2 avx512_f avx512_bf16", "bf16")],
)
def test_the_precision_suits_the_cpu(abilities, precision, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: dict.fromkeys(abilities.split(), True))
    assert hardware.choose_hardware("cpu").precision == precision
    assert hardware.choose_hardware("cpu", "fp32").precision == "fp32"


def test_int16_keeps_training_on_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert hardware.choose_hardware("auto", "int16") == ("cpu", "int16")
    with pytest.raises(UsageError, match="only on a CPU"):
        hardware.choose_hardware("cuda", "int16")


@pytest.mark.parametrize("model_type", ["bert", "deberta-v2"])
def test_int16_learns_what_fp32_does(model_type, make_encoder, topics):
    encoder = make_encoder(model_type, hidden_size=128, intermediate_size=256)
    settings = {"encoder": encoder, "epochs": 3, "learning_rate": 1e-3, "batch_size": 16, "int8": False}
    int16, fp32 = (train(topics(), settings | {"precision": each}).model for each in ("int16", "fp32"))
    scores, exact = (model.scores(topics(seed=1))["topic"] for model in (int16, fp32))
    assert 0 < np.abs(scores - exact).max() < 0.02 * np.abs(exact).max()
    assert int16.history[-1]["held_out_accuracy"] > 0.8


@pytest.mark.parametrize(
    ("lengths", "expected"),
    [
        ([30, 31, 32, 33], [[30, 31, 32, 33]]),
        ([20, 90, 21, 22], [[90], [20, 21, 22]]),
        ([100] * 7, [[100] * 3, [100] * 2, [100] * 2]),
        ([500, 500], [[500], [500]]),
    ],
)
def test_a_batch_is_cut_where_it_is_too_large_or_too_padded(lengths, expected):
    lengths = np.array(lengths)
    cut = batches.pieces(lengths, 300)
    assert [lengths[places].tolist() for places in cut] == expected
    assert sorted(np.concatenate(cut)) == list(range(len(lengths)))


def test_pieces_learn_what_whole_batches_do(make_encoder, talks, monkeypatch):
    monkeypatch.setattr("tridic.models.neural.encoders.network._HEAD_DROPOUT", 0)
    encoder = make_encoder(hidden_dropout_prob=0, attention_probs_dropout_prob=0)
    settings = {"encoder": encoder, "epochs": 2, "learning_rate": 1e-3, "precision": "fp32", "device": "cpu"}
    table, scores = talks(40), []
    for tokens in (10_000, 30):
        monkeypatch.setattr("tridic.models.neural.encoders.passages.PIECE_TOKENS", tokens)
        classifier = train(table, settings | {"int8": False}, text="text", dialogue="dialogue")
        scores.append(classifier.model.scores(table)["act"])
    assert 0 < np.abs(scores[0] - scores[1]).max() < 1e-3 < scores[0].std(axis=0).min()


@pytest.mark.parametrize("marked", [False, True])
@pytest.mark.parametrize("model_type", ["bert", "camembert", "roberta", "xlm-roberta"])
def test_without_padding_the_scores_and_gradients_are_the_same(model_type, marked, make_encoder, monkeypatch):
    monkeypatch.setattr("tridic.models.neural.encoders.network._HEAD_DROPOUT", 0)
    sizes = {"num_hidden_layers": 2, "initializer_range": 0.2}
    encoder = make_encoder(model_type, hidden_dropout_prob=0, **sizes)
    cpu, lengths = hardware.Hardware("cpu", "fp32"), torch.tensor([4, 9, 1])
    network = EncoderNetwork(load_encoder(encoder, cpu)[0], cpu, classes=2, marks=3)
    ids = torch.where(torch.arange(9) < lengths[:, None], torch.arange(10, 37).view(3, 9), 1)

    def passes():
        network.zero_grad()
        scores = network(ids, ids % 2, lengths, 0 * lengths[:, None], lengths[:, None], ids % 3 if marked else None)
        scores.square().sum().backward()
        return [scores, *(each.grad for each in network.parameters() if each.grad is not None)]

    network.train()
    with monkeypatch.context() as patch:
        patch.setattr(network, "_unpads", False)
        padded = passes()
    network.encoder.encoder.forward = None
    torch.testing.assert_close(passes(), padded, rtol=1e-3, atol=1e-4)


def test_frozen_layers_are_left_out_of_training(make_encoder):
    cpu = hardware.Hardware("cpu", "fp32")
    network = EncoderNetwork(load_encoder(make_encoder(num_hidden_layers=2), cpu)[0], cpu, classes=2)
    network.freeze(0.5)
    trained = {name[:23] for name, weights in network.named_parameters() if weights.requires_grad}
    assert trained == {"encoder.encoder.layer.1", "head.1.weight", "head.1.bias"}
