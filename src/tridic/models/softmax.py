"""The calibrated softmax of a row's scores. Tables and single texts share it, and so agree to the last digit."""

import math
from typing import Any

import numpy as np

from tridic.kernels import inlined, kernel

SURE = 1e-6  # Odds against the best class are never taken for less than this.
_LEAST_EXPONENT = np.float32(-60)
_LOG2_E = np.float32(math.log2(math.e))
_SERIES = tuple(np.float32(math.log(2) ** power / math.factorial(power)) for power in range(6, -1, -1))


def weigh_rows(
    scores: np.ndarray, sharpness: float, slope: float, shift: float, probabilities: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's best class and its probability. If `probabilities` has rows, those of all classes go into it."""
    best, confidence = np.empty(len(scores), np.int64), np.empty(len(scores), np.float32)
    _weigh_rows(
        scores, (sharpness, slope, shift), np.empty(scores.shape[1], np.float32), best, confidence, probabilities
    )
    return best, confidence


@kernel
def _weigh_rows(
    scores: np.ndarray,
    calibration: tuple[float, float, float],
    rivals: np.ndarray,
    best: np.ndarray,
    confidence: np.ndarray,
    probabilities: np.ndarray,
) -> None:
    sharpness, slope, shift = calibration
    for row in range(len(scores)):
        best[row], confidence[row], total = weigh(scores[row], sharpness, slope, shift, rivals)
        if len(probabilities):
            for column in range(len(rivals)):
                probabilities[row, column] = rivals[column] * ((1 - confidence[row]) / total)
            probabilities[row, best[row]] = confidence[row]


@inlined
def weigh(
    scores: np.ndarray, sharpness: float, slope: float, shift: float, rivals: np.ndarray
) -> tuple[int, np.float32, np.float32]:
    """The best class, its probability, and the sum of `rivals`, which gets each other class's odds against it."""
    best, top = 0, scores[0]
    for column in range(1, len(scores)):
        if scores[column] > top:
            best, top = column, scores[column]
    for column in range(len(scores)):
        rivals[column] = quick_exp((scores[column] - top) * np.float32(sharpness))
    rivals[best] = 0
    total = np.float32(1e-30)
    for column in range(len(scores)):
        total += rivals[column]
    odds_against: Any = math.exp(np.float32(slope) * math.log(max(total, np.float32(SURE))) - np.float32(shift))
    if odds_against > max(total, np.float32(0.999)):  # Scaling must not push the best class under the second.
        second = np.float32(0)
        for column in range(len(scores)):
            second = max(second, rivals[column])
        odds_against = min(odds_against, np.float32(0.9999) * total / second)
    return best, np.float32(1) / (np.float32(1) + odds_against), total


@inlined
def quick_exp(exponent: np.float32) -> np.float32:
    """For exponents up to 0. A loop over this is vectorised, and one over `math.exp` is not."""
    power = max(exponent, _LEAST_EXPONENT) * _LOG2_E
    whole = np.int32(power - np.float32(0.5))
    rest, result = power - np.float32(whole), np.float32(0)
    for factor in _SERIES:
        result = result * rest + factor
    return result * np.int32((whole + 127) << 23).view(np.float32)  # The bits of 2 to the `whole`.
