"""A diagnosis as the templates show it."""

from typing import Any

import numpy as np
import polars as pl

from tridic.evaluation.diagnosis import Diagnosis, surest_mistakes
from tridic.evaluation.report import charts
from tridic.evaluation.report.confusion import confusion_grids
from tridic.evaluation.scores import (
    are_tags,
    calibration_bins,
    calibration_error,
    class_scores,
    confusions,
    is_right,
    row_scores,
)
from tridic.tables.splits import dialogue_numbers

_SUSPECTS_LISTED = 500
_CLASSES_LISTED = 1000
_CONFUSIONS_LISTED = 5
_TURNS_BEFORE, _TURNS_AFTER = 3, 2  # As many as `fast` reads.
_PRECISIONS = (0.9, 0.95, 0.98, 0.99)
_FEWEST_ACCEPTED = 10


def describe(found: Diagnosis) -> dict[str, Any]:
    answers = found.answers
    classes = class_scores(answers)
    tested = classes.filter(pl.col("rows") > 0)
    return {
        "are_tags": are_tags(answers),
        "score": row_scores(answers).mean(),
        "class_count": classes.height,
        "classes": tested.sort("f1", "rows", descending=[False, True], maintain_order=True)
        .head(_CLASSES_LISTED)
        .to_dicts(),
        "untested_classes": classes.filter(pl.col("rows") == 0)["name"].to_list(),
        "confusions": confusions(answers).head(_CONFUSIONS_LISTED).to_dicts(),
        "grids": [] if are_tags(answers) else confusion_grids(answers),
        "confidence": _confidence(answers),
        "curves": [
            {"kind": kind, "figure": figure, "chart": charts.training(history, figure)}
            for kind, history in found.curves
            for figure in dict.fromkeys(key for epoch in history for key in epoch if key != "epoch")
        ],
        "mistakes": _with_text(found, surest_mistakes(answers)),
        "suspects": _with_text(found, found.suspects.head(_SUSPECTS_LISTED)),
        "suspect_count": found.suspects.height,
    }


def _confidence(answers: pl.DataFrame) -> dict[str, Any] | None:
    """How well the model is calibrated, and how many rows each precision leaves to check."""
    ranked = answers.drop_nulls("confidence").sort("confidence", descending=True)
    if ranked.is_empty():
        return None
    confidence = ranked["confidence"].to_numpy()
    accepted = 1 + np.flatnonzero(np.diff(confidence, append=-1))  # Rows at or above each distinct confidence.
    precisions, steps = np.cumsum(is_right(ranked))[accepted - 1] / accepted, []
    for wanted in _PRECISIONS:
        if rows := accepted[(precisions >= wanted) & (accepted >= _FEWEST_ACCEPTED)].max(initial=0):
            steps.append({"precision": wanted, "share": rows / answers.height, "confidence": confidence[rows - 1]})
    return {
        "mean": confidence.mean(),
        "accuracy": is_right(ranked).mean(),
        "error": calibration_error(answers),
        "calibration_chart": charts.calibration(calibration_bins(answers)),
        "acceptance_chart": charts.acceptance(accepted / answers.height, precisions),
        "steps": steps,
    }


def _with_text(found: Diagnosis, rows: pl.DataFrame) -> list[dict[str, Any]]:
    texts = found.inputs[list(found.roles.fields)][rows["row"]].to_dicts()
    return [
        row
        | {
            "are_tags": are_tags(found.answers),
            "row": found.row_numbers[row["row"]],
            "text": text,
            "reason": found.reasons.get(row["row"]),
            "turns": _turns_around(found, row["row"]),
        }
        for row, text in zip(rows.to_dicts(), texts, strict=True)
    ]


def _turns_around(found: Diagnosis, row: int) -> list[dict[str, Any]]:
    """A turn among its neighbours in the dialogue; nothing for a row that stands alone."""
    roles, first = found.roles, max(0, row - _TURNS_BEFORE)
    if not roles.dialogue:
        return []
    near = found.inputs[first : row + 1 + _TURNS_AFTER]
    dialogues = dialogue_numbers(near[roles.dialogue])
    return [
        {
            "speaker": turn[roles.speaker] if roles.speaker else None,
            "text": " ".join(filter(None, (turn[field] for field in roles.fields))),
            "is_own": place == row - first,
        }
        for place, turn in enumerate(near.to_dicts())
        if dialogues[place] == dialogues[row - first]
    ]
