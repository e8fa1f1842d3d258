"""The starter: a model of general dialogue acts in Czech and English. docs/dialogue.md says how it is made."""

from functools import cache
from pathlib import Path

from tridic.classifier import Classifier, load

MODEL_FILE = Path(__file__).with_name("starter.tridic")


@cache
def load_starter() -> Classifier:
    return load(MODEL_FILE)
