"""Labels for text, Czech first. Each command of the command line is a function here."""

from typing import TYPE_CHECKING

from tridic.lazy import lazy_names

__version__ = "0.1.0"

if TYPE_CHECKING:
    from tridic import books as books
    from tridic import dialogue as dialogue
    from tridic.classifier import Classifier as Classifier
    from tridic.classifier import load as load
    from tridic.errors import TridicError as TridicError
    from tridic.estimator import TridicClassifier as TridicClassifier
    from tridic.evaluation import agree as agree
    from tridic.evaluation import compare as compare
    from tridic.evaluation import ensemble as ensemble
    from tridic.evaluation import evaluate as evaluate
    from tridic.evaluation import matrix as matrix
    from tridic.evaluation import tune as tune
    from tridic.labelling import export_labels as export_labels
    from tridic.models.word_vectors import embed as embed
    from tridic.prediction import predict_file as predict_file
    from tridic.splitting import split as split
    from tridic.tables import read_table as read_table
    from tridic.tables import write_table as write_table
    from tridic.training import train as train
    from tridic.translation import translate as translate

_HOMES = {
    "Classifier": "classifier",
    "TridicClassifier": "estimator",
    "TridicError": "errors",
    "agree": "evaluation",
    "books": "books",
    "compare": "evaluation",
    "dialogue": "dialogue",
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
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
