"""How right some answers are. Nothing here imports scikit-learn, which would double the start-up time."""

import math
from statistics import NormalDist
from typing import Any

import numpy as np
import polars as pl

# Answers are a frame of labelled rows: `truth`, `predicted` (null for no answer) and `confidence`.
RIGHT = pl.col("truth").eq_missing(pl.col("predicted"))

Z_95 = NormalDist().inv_cdf(0.975)
_CALIBRATION_BINS = 10
_CONFUSIONS_KEPT = 20


def score_answers(answers: pl.DataFrame) -> dict[str, Any]:
    """The figures of one label, as `evaluate --json` prints them."""
    right, classes = is_right(answers), class_scores(answers)
    groups = answers["group"].to_numpy() if "group" in answers.columns else None
    return {
        "accuracy": float(right.mean()),
        "accuracy_interval": accuracy_interval(right, groups),
        "macro_f1": classes["f1"].mean(),
        "weighted_f1": classes["f1"].dot(classes["rows"]) / answers.height,  # type: ignore[operator]
        "rows": answers.height,
        "errors": int((~right).sum()),
        "empty_predictions": answers["predicted"].null_count(),
        "majority_accuracy": classes["rows"][0] / answers.height,
        "calibration_error": calibration_error(answers),
        "classes": {row.pop("name"): row for row in classes.to_dicts()},
        "confusions": confusions(answers).head(_CONFUSIONS_KEPT).to_dicts(),
    }


def is_right(answers: pl.DataFrame) -> np.ndarray:
    return answers.select(RIGHT).to_series().to_numpy()


def accuracy_interval(right: np.ndarray, groups: np.ndarray | None = None) -> list[float]:
    """Wilson's 95% interval. Rows of one group tend to fail together, and then count as fewer rows."""
    share, rows = float(right.mean()), len(right) / (1 if groups is None else design_effect(right, groups))
    centre = share + Z_95**2 / (2 * rows)
    reach = Z_95 * math.sqrt(share * (1 - share) / rows + Z_95**2 / (4 * rows**2))
    return [min(1.0, max(0.0, (centre + side * reach) / (1 + Z_95**2 / rows))) for side in (-1, 1)]


def design_effect(values: np.ndarray, groups: np.ndarray) -> float:
    """The cluster-robust variance of the mean, over the variance that independent rows would give; at least 1."""
    deviations = values - values.mean()
    sums = np.bincount(np.unique(groups, return_inverse=True)[1], deviations)
    if len(sums) < 2 or not deviations.any():
        return 1.0
    return max(1.0, float(len(sums) * sums.var(ddof=1) / (len(values) * deviations.var(ddof=1))))


def class_scores(answers: pl.DataFrame) -> pl.DataFrame:
    """Every class that is true or predicted of some row, the commonest first."""
    true = answers.group_by(name="truth").agg(rows=pl.len(), right=RIGHT.sum())
    predicted = answers.drop_nulls("predicted").group_by(name="predicted").agg(times=pl.len())
    right = pl.col("right")
    return (
        true.join(predicted, on="name", how="full", coalesce=True)
        .fill_null(0)
        .select(
            "name",
            precision=(right / pl.col("times")).fill_nan(0),
            recall=(right / pl.col("rows")).fill_nan(0),
            f1=2 * right / (pl.col("rows") + pl.col("times")),
            rows="rows",
        )
        .sort("rows", "name", descending=[True, False])
    )


def confusions(answers: pl.DataFrame) -> pl.DataFrame:
    """How many rows of each class were given each other class, the commonest mistake first."""
    counts = answers.filter(~RIGHT).group_by("truth", "predicted").agg(rows=pl.len())
    return counts.sort("rows", "truth", "predicted", descending=[True, False, False])


def calibration_bins(answers: pl.DataFrame) -> pl.DataFrame:
    """Mean confidence and accuracy in each tenth of the confidence range that has rows."""
    tenth = ((pl.col("confidence") * _CALIBRATION_BINS).ceil() - 1).clip(0)
    bins = answers.drop_nulls("confidence").group_by(tenth=tenth)
    return bins.agg(pl.col("confidence").mean(), accuracy=RIGHT.mean(), rows=pl.len()).sort("tenth")


def calibration_error(answers: pl.DataFrame) -> float | None:
    bins = calibration_bins(answers)
    gaps = (bins["confidence"] - bins["accuracy"]).abs()
    return float(np.average(gaps, weights=bins["rows"])) if bins.height else None
