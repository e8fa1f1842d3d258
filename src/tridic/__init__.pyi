from . import books as books
from . import dialogue as dialogue
from .classifier import Classifier as Classifier
from .classifier import load as load
from .conversion import convert as convert
from .errors import TridicError as TridicError
from .estimator import TridicClassifier as TridicClassifier
from .evaluation.agree import agree as agree
from .evaluation.compare.comparison import compare as compare
from .evaluation.ensemble import ensemble as ensemble
from .evaluation.evaluate import evaluate as evaluate
from .evaluation.matrix import matrix as matrix
from .evaluation.tune.tuning import tune as tune
from .labelling.export import export_labels as export_labels
from .models.neural.word_vectors import embed as embed
from .pipeline.files import predict_file as predict_file
from .splitting import split as split
from .tables import read_table as read_table
from .tables import write_table as write_table
from .training import train as train
from .translation import translate as translate

__version__: str
