"""Which model is better, by how much, and where it fails. Each function is imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tridic.evaluation.testing import evaluate as evaluate

_HOMES = {
    "agree": "agreement",
    "compare": "comparison",
    "ensemble": "joining",
    "evaluate": "testing",
    "matrix": "grid",
    "tune": "tuning",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
