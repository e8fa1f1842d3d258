"""Which model is better, by how much, and where it fails. Each function is imported on first use."""

from typing import TYPE_CHECKING

from tridic.lazy import lazy_names

if TYPE_CHECKING:
    from tridic.evaluation.agreement import agree as agree
    from tridic.evaluation.comparison import compare as compare
    from tridic.evaluation.grid import matrix as matrix
    from tridic.evaluation.joining import ensemble as ensemble
    from tridic.evaluation.testing import evaluate as evaluate
    from tridic.evaluation.tuning import tune as tune

_HOMES = {
    "agree": "agreement",
    "compare": "comparison",
    "ensemble": "joining",
    "evaluate": "testing",
    "matrix": "grid",
    "tune": "tuning",
}
__getattr__, __dir__ = lazy_names(__name__, _HOMES)
