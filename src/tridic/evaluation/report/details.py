"""A diagnosis as the templates show it."""

from typing import Any

import numpy as np
import polars as pl

from tridic.evaluation.diagnosis import Diagnosis, surest_mistakes
from tridic.evaluation.report import charts
from tridic.evaluation.report.confusion import confusion_grids
from tridic.evaluation.scores import calibration_bins, calibration_error, class_scores, confusions, is_right

_SUSPECTS_LISTED = 500
_CONFUSIONS_LISTED = 5
_PRECISIONS = (0.9, 0.95, 0.98, 0.99)
_FEWEST_ACCEPTED = 10


def describe(found: Diagnosis) -> dict[str, Any]:
    answers = found.answers
    answered = answers.drop_nulls("confidence")
    shares, precisions, bars = _acceptance(answers)
    return {
        "accuracy": is_right(answers).mean(),
        "classes": class_scores(answers).sort("f1", "rows", descending=[False, True], maintain_order=True).to_dicts(),
        "confusions": confusions(answers).head(_CONFUSIONS_LISTED).to_dicts(),
        "grids": confusion_grids(answers),
        "confidence": answered.height
        and {
            "mean": answered["confidence"].mean(),
            "accuracy": is_right(answered).mean(),
            "error": calibration_error(answers),
            "calibration_chart": charts.calibration(calibration_bins(answers)),
            "acceptance_chart": charts.acceptance(shares, precisions),
            "steps": [
                {"precision": wanted, "share": shares[reached[-1]], "confidence": bars[reached[-1]]}
                for wanted in _PRECISIONS
                if len(
                    reached := np.flatnonzero((precisions >= wanted) & (shares * answers.height >= _FEWEST_ACCEPTED))
                )
            ],
        },
        "curves": [
            {"kind": kind, "figure": figure, "chart": charts.training(history, figure)}
            for kind, history in found.curves
            for figure in dict.fromkeys(key for epoch in history for key in epoch if key != "epoch")
        ],
        "mistakes": _with_text(found, surest_mistakes(answers)),
        "suspects": _with_text(found, found.suspects.head(_SUSPECTS_LISTED)),
        "suspect_count": found.suspects.height,
    }


def _acceptance(answers: pl.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each confidence, from the highest: the share of all rows that reach it, their precision, and itself."""
    ranked = answers.drop_nulls("confidence").sort("confidence", descending=True)
    bars = ranked["confidence"].to_numpy()
    ends = np.flatnonzero(np.diff(bars, append=-1))
    return (ends + 1) / answers.height, np.cumsum(is_right(ranked))[ends] / (ends + 1), bars[ends]


def _with_text(found: Diagnosis, rows: pl.DataFrame) -> list[dict[str, Any]]:
    texts = found.texts[rows["row"]].to_dicts()
    return [
        row | {"row": found.row_numbers[row["row"]], "text": text, "reason": found.reasons.get(row["row"])}
        for row, text in zip(rows.to_dicts(), texts, strict=True)
    ]
