"""Labels for text, Czech first. Each command of the command line is a function here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from tridic import books as books
    from tridic import dialogue as dialogue
    from tridic.classifier import Classifier as Classifier
    from tridic.classifier import load as load
    from tridic.errors import TridicError as TridicError
    from tridic.estimator import TridicClassifier as TridicClassifier
    from tridic.prediction import predict_file as predict_file
    from tridic.splitting import split as split
    from tridic.tables import read_table as read_table
    from tridic.tables import write_table as write_table
    from tridic.training import train as train
    from tridic.translation import translate as translate

# Imported on first use: the command line starts without polars and numba.
_HOMES = {
    "Classifier": "classifier",
    "TridicClassifier": "estimator",
    "TridicError": "errors",
    "agree": "evaluation",
    "compare": "evaluation",
    "embed": "models.word_vectors",
    "ensemble": "evaluation",
    "evaluate": "evaluation",
    "export_labels": "labelling.export",
    "load": "classifier",
    "matrix": "evaluation",
    "predict_file": "prediction",
    "read_table": "tables",
    "split": "splitting",
    "train": "training",
    "translate": "translation",
    "tune": "evaluation",
    "write_table": "tables",
}
_AREAS = ("books", "dialogue")


def __getattr__(name: str) -> Any:
    if name in _AREAS:
        return import_module(f"tridic.{name}")
    if name in _HOMES:
        return getattr(import_module(f"tridic.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'tridic' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*_HOMES, *_AREAS]
