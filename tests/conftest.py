import os
import runpy
import string
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from tridic.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

# As in a real encoder, the common words are whole tokens and the rest are spelt.
WORDS = """algebra zlomky rovnice geometrie pravek stredovek husite valka raketa robot galaxie mars nova kniha pro skoly
    dil velka pes kocka kun mys praha brno plzen zlin"""


@dataclass
class Finished:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capfd):
    """Run a tridic command in this process."""

    def run(*arguments):
        capfd.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Finished(stop.value.code or 0, *capfd.readouterr())

    return run


def pytest_configure():
    os.environ["LANGUAGE"] = "en"  # The tests read English messages, whatever the system speaks.


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TRIDIC_HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.setenv("TRIDIC_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="session")
def make_encoder(tmp_path_factory):
    """Save a tiny, untrained encoder of some architecture, and return its folder."""
    import torch
    import transformers

    def make(model_type="bert", **sizes):
        folder = tmp_path_factory.mktemp(model_type)
        letters = string.ascii_lowercase + string.digits + string.punctuation
        syllables = [first + second for first in "bcdfghjklmnprstvz" for second in "aeiouy"]
        pieces = [*letters, *syllables]
        tokens = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]", *WORDS.split(), *pieces]
        tokens += [f"##{piece}" for piece in pieces]
        transformers.BertTokenizer(vocab={token: at for at, token in enumerate(tokens)}).save_pretrained(folder)
        tiny = {"hidden_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2, "max_position_embeddings": 130}
        tiny |= {"hidden_dim" if model_type == "distilbert" else "intermediate_size": 64}
        config = transformers.AutoConfig.for_model(model_type, vocab_size=len(tokens), pad_token_id=1, **tiny | sizes)
        torch.manual_seed(0)
        transformers.AutoModel.from_config(config).save_pretrained(folder)
        return str(folder)

    return make


@pytest.fixture(scope="session")
def make_classifier(make_encoder):
    """The same with an untrained head for some classes."""
    import transformers

    def make(model_type="bert", classes=("CONTRADICTION", "NEUTRAL", "ENTAILMENT"), **sizes):
        folder = make_encoder(model_type, initializer_range=0.3, **sizes)
        kind = transformers.AutoModelForSequenceClassification
        kind.from_pretrained(folder, id2label=dict(enumerate(classes))).save_pretrained(folder)
        return folder

    return make


@pytest.fixture(scope="session")
def tiny_encoder(make_encoder):
    return make_encoder()


@pytest.fixture(scope="module")
def address():
    """Of a Ray cluster."""
    if sys.platform != "linux":
        pytest.skip("only Linux has a second loopback address by default")
    with runpy.run_path(str(Path(__file__).with_name("ray_nodes.py")))["head_and_worker"]() as running:
        yield running
