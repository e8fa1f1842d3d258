"""Guessing rows' classes from what the classes' names mean, and from how the rows cluster."""

import numpy as np

from tridic.models.base import UNLABELLED

_ROUNDS = 7
_TEMPERATURE = 0.04  # Of cosines.
_NAME_ROWS = 3  # A name counts as so many labelled rows.
_MOST_PULL = 0.65  # How far a class moves from its name towards its rows.
_ROWS_FOR_HALF_PULL = 2
_EVENNESS = 0.6  # 1 would give all classes equally many rows, and 0 leaves each row to its nearest class.
_BALANCING_STEPS = 10


def guess_classes(rows: np.ndarray, classes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Rows by classes, how likely each is, from the vectors of rows and of the classes' names.

    It is soft k-means that starts at the names and stays tied to them. `targets` has the classes that are known.
    """
    rows, classes = _unit(rows), _unit(classes)
    # Few rows say little about where the middle lies, or how large the classes are.
    trust = len(rows) / (len(rows) + 2 * len(classes))
    rows = _unit(rows - trust * rows.mean(axis=0) - (1 - trust) * classes.mean(axis=0))
    anchors = _NAME_ROWS * _unit(classes - classes.mean(axis=0))
    np.add.at(anchors, targets[targets != UNLABELLED], rows[targets != UNLABELLED])
    centres = anchors = _unit(anchors)
    for _ in range(_ROUNDS):
        shares = _assign(rows @ centres.T, trust * _EVENNESS)
        sizes = shares.sum(axis=0)[:, None]
        pull = _MOST_PULL * sizes / (sizes + _ROWS_FOR_HALF_PULL)
        centres = _unit((1 - pull) * anchors + pull * _unit(shares.T @ rows))
    return shares


def _assign(cosines: np.ndarray, evenness: float) -> np.ndarray:
    """A softmax that holds back a class which would take too many rows, by damped steps of Sinkhorn's."""
    odds = np.exp((cosines - cosines.max(axis=1, keepdims=True)) / np.float32(_TEMPERATURE))
    even_share, favour = len(odds) / odds.shape[1], np.ones(odds.shape[1], np.float32)
    for _ in range(_BALANCING_STEPS):
        favour = (even_share / ((1 / (odds @ favour)) @ odds + 1e-6)) ** evenness
    return odds * favour / (odds @ favour)[:, None]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
