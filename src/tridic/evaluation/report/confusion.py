"""Confusion matrices that stay readable with many classes."""

from typing import Any

import numpy as np
import polars as pl

from tridic.evaluation.scores import class_scores, confusions
from tridic.tables.labels import class_numbers

_READABLE = 25  # Classes that fit a page with their counts in full size.
_MOST_CLASSES = 150


def confusion_grids(answers: pl.DataFrame) -> list[dict[str, Any]]:
    """One grid of every class; with many, first one of only the most confused."""
    names = class_scores(answers)["name"].to_list()
    mistakes = confusions(answers).drop_nulls().select(pl.concat_list("truth", "predicted")).to_series()
    ranked = list(
        dict.fromkeys([*(name for pair in mistakes.head(_MOST_CLASSES**2).to_list() for name in pair), *names])
    )
    sizes = [len(names)] if len(names) <= _READABLE else [_READABLE - 5, _MOST_CLASSES]
    return [_grid(answers, ranked[:size]) | {"is_whole": size >= len(names)} for size in sizes]


def _grid(answers: pl.DataFrame, names: list[str]) -> dict[str, Any]:
    size = len(names)
    truth, predicted = (class_numbers(answers[column], names) % (size + 1) for column in ("truth", "predicted"))
    counts = np.bincount(truth * (size + 1) + predicted, minlength=(size + 1) ** 2).reshape(size + 1, -1)[:size]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    order = _neighbours_together(shares[:, :size])
    columns = [*order, size] if counts[:, size].any() else order  # The last holds other classes, and no answer.
    return {
        "columns": [names[place] if place < size else None for place in columns],
        "rows": [
            {
                "name": names[row],
                "cells": [(counts[row, column], shares[row, column], row == column) for column in columns],
            }
            for row in order
        ],
    }


def _neighbours_together(shares: np.ndarray) -> list[int]:
    """An order of classes that puts those which are taken for each other side by side."""
    from scipy.cluster.hierarchy import leaves_list, linkage

    if len(shares) < 3:
        return list(range(len(shares)))
    distances = 2 - np.sqrt(shares + shares.T)
    return leaves_list(linkage(distances[np.triu_indices(len(shares), 1)], "average")).tolist()
