"""Whether a difference between two models is more than chance."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import betainc, ndtr, stdtr, stdtrit

from tridic.evaluation.scores import Z_95, design_effect, standard_error

LEVEL = 0.05


def paired_t_tests(first: Sequence[float], second: Sequence[float], folds: int) -> dict[str, Any]:
    """Two models' scores on the same folds, under the plain test and under Nadeau and Bengio's corrected one.

    Folds share most of their training rows, so repeating them adds less evidence than the plain test assumes.
    """
    gaps = np.subtract(first, second)
    mean, variance, freedom = float(gaps.mean()), float(gaps.var(ddof=1)), len(gaps) - 1
    plain, corrected = (math.sqrt(variance * (1 / len(gaps) + overlap)) for overlap in (0, 1 / (folds - 1)))

    def p_value(error: float) -> float:
        return float(2 * stdtr(freedom, -abs(mean) / error)) if error else float(mean == 0)

    reach = float(stdtrit(freedom, 1 - LEVEL / 2)) * corrected
    return {
        "difference": mean,
        "difference_interval": [mean - reach, mean + reach],
        "p_plain": p_value(plain),
        "p_corrected": p_value(corrected),
    }


def mcnemar(first: np.ndarray, second: np.ndarray, groups: np.ndarray | None = None) -> dict[str, Any]:
    """McNemar's exact test on which rows two models got right.

    `p_corrected` counts the rows of a group, which tend to be won together, as fewer rows.
    """
    only_first, only_second = int((first & ~second).sum()), int((second & ~first).sum())
    fewer, more = sorted((only_first, only_second))

    def p_value(rows_per_trial: float) -> float:
        return min(1.0, float(2 * betainc(more / rows_per_trial, fewer / rows_per_trial + 1, 0.5))) if more else 1.0

    return {
        "difference": (only_first - only_second) / len(first),
        "only_a_right": only_first,
        "only_b_right": only_second,
        "p_mcnemar": p_value(1),
        "p_corrected": p_value(1 if groups is None else design_effect(first.astype(np.int8) - second, groups)),
    }


def paired_z_tests(first: np.ndarray, second: np.ndarray, groups: np.ndarray | None = None) -> dict[str, Any]:
    """Two models' `row_scores` on the same rows. `p_corrected` counts the rows of a group as fewer rows."""
    gaps = first - second
    mean, plain, corrected = float(gaps.mean()), standard_error(gaps, None), standard_error(gaps, groups)

    def p_value(error: float) -> float:
        return float(2 * ndtr(-abs(mean) / error)) if error else 1.0

    return {
        "difference": mean,
        "difference_interval": [mean - Z_95 * corrected, mean + Z_95 * corrected],
        "p_plain": p_value(plain),
        "p_corrected": p_value(corrected),
    }


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1).tolist()


def decide(pairs: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """The pairs with their verdicts, allowing for how many were tested."""
    adjusted = holm([pair["p_corrected"] for pair in pairs]) if pairs else []
    return [pair | {"p_holm": p, "significant": p < LEVEL} for pair, p in zip(pairs, adjusted, strict=True)]
