"""Scores to probabilities that can be taken at their word, and the confidence that a wanted precision needs."""

from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from tridic.models.softmax import SURE, weigh_rows

_MOST_ROWS = 20_000
_MOST_THRESHOLDS = 400
_FEWEST_ROWS = 10
_FEWEST_ROWS_FOR_OFFSETS, _MOST_ROWS_FOR_OFFSETS = 100, 5000


class Calibration(BaseModel):
    """A softmax temperature, then Platt's scaling of the best class's odds. Neither changes the order of classes."""

    model_config = ConfigDict(frozen=True)

    sharpness: float = 1.0
    slope: float = 1.0
    shift: float = 0.0
    # Held-out rows at least as confident as a threshold were right at its precision. Precisions fall along the list.
    thresholds: tuple[float, ...] = ()
    precisions: tuple[float, ...] = ()

    @classmethod
    def fit(cls, scores: np.ndarray, targets: np.ndarray) -> Self:
        """From the scores that held-out rows got, and their classes."""
        if len(targets) < _FEWEST_ROWS:
            return cls()
        every = -(-len(targets) // _MOST_ROWS)
        scores, targets = np.ascontiguousarray(scores[::every]), targets[::every]
        sharpness = _fit_sharpness(scores, targets)
        best, confidence = cls(sharpness=sharpness).best(scores)
        slope, shift = _fit_platt(logit(confidence), best == targets)
        confidence = cls(sharpness=sharpness, slope=slope, shift=shift).best(scores)[1]
        thresholds, precisions = _precision_steps(confidence, best == targets)
        return cls(sharpness=sharpness, slope=slope, shift=shift, thresholds=thresholds, precisions=precisions)

    @classmethod
    def of_odds(cls, logits: np.ndarray, right: np.ndarray) -> Self:
        """For answers that come with log odds of being right, in place of scores. `scaled` gives the confidence."""
        if len(right) < _FEWEST_ROWS:
            return cls()
        slope, shift = _fit_platt(logits, right)
        thresholds, precisions = _precision_steps(cls(slope=slope, shift=shift).scaled(logits), right)
        return cls(slope=slope, shift=shift, thresholds=thresholds, precisions=precisions)

    def scaled(self, logits: np.ndarray) -> np.ndarray:
        return 1 / (1 + np.exp(-(self.slope * logits + self.shift)))

    def best(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's likeliest class, and its probability."""
        return self._weigh(scores, np.empty((0, 0), np.float32))

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        probabilities = np.empty(scores.shape, np.float32)
        self._weigh(scores, probabilities)
        return probabilities

    def threshold(self, precision: float) -> float:
        """The least confidence from which held-out rows were that often right; above 1 if they never were."""
        enough = [bar for bar, reached in zip(self.thresholds, self.precisions, strict=True) if reached >= precision]
        return min(enough, default=2.0)

    def _weigh(self, scores: np.ndarray, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return weigh_rows(np.require(scores, np.float32, "CW"), self.sharpness, self.slope, self.shift, probabilities)


def prior_offsets(scores: np.ndarray, targets: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """What to add to each class's score, so that common classes are favoured as much as held-out rows bear out.

    It is one fitted number times the logs of the classes' `counts`; a number for each class overfits.
    """
    from scipy.optimize import minimize

    if len(targets) < _FEWEST_ROWS_FOR_OFFSETS:
        return np.zeros(len(counts), np.float32)
    every = -(-len(targets) // _MOST_ROWS_FOR_OFFSETS)
    scores, targets = np.ascontiguousarray(scores[::every]), targets[::every]
    priors = np.log(counts + 1).astype(np.float32)
    priors -= priors.mean()
    observed = np.array([scores[np.arange(len(targets)), targets].mean(), priors[targets].mean()], np.float64)

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        logits = scores * np.float32(point[0]) + priors * np.float32(point[1])
        tops = logits[np.arange(len(logits)), logits.argmax(axis=1)]
        weights = np.exp(np.maximum(logits - tops[:, None], np.float32(-60)))
        sums = np.einsum("ij->i", weights)
        expected = [
            (np.einsum("ij,ij->i", weights, scores) / sums).mean(),
            (np.einsum("ij,j->i", weights, priors) / sums).mean(),
        ]
        pull = np.array([0, point[1] / len(targets)])
        value = (tops + np.log(sums)).mean(dtype=np.float64) - point @ observed + pull @ point / 2
        return float(value), expected - observed + pull

    sharpness, shift = minimize(loss, [3, 0], jac=True, method="SLSQP", bounds=[(1, 10), (-1, 1)], tol=1e-5).x
    return priors * np.float32(shift / sharpness)


def logit(probability: np.ndarray) -> np.ndarray:
    clipped = np.clip(probability.astype(np.float64), SURE, 1 - SURE)
    return np.log(clipped / (1 - clipped))


def _fit_sharpness(scores: np.ndarray, targets: np.ndarray) -> float:
    from scipy.optimize import brentq

    scores = scores - scores.max(axis=1, keepdims=True)
    # One imagined error keeps the answer finite when every held-out row is right.
    doubt = 1 / (len(targets) + 2)
    wanted = (1 - doubt) * scores[np.arange(len(targets)), targets].mean() + doubt * scores.mean()

    def slope_of_loss(log_sharpness: float) -> float:
        weights = np.exp(np.maximum(scores * np.float32(np.exp(log_sharpness)), np.float32(-60)))
        return float((np.einsum("ij,ij->i", weights, scores) / np.einsum("ij->i", weights)).mean() - wanted)

    low, high = -6.0, 5.0
    if slope_of_loss(low) >= 0:
        return float(np.exp(low))
    return float(np.exp(brentq(slope_of_loss, low, high, xtol=0.02) if slope_of_loss(high) > 0 else high))


def _fit_platt(logits: np.ndarray, right: np.ndarray) -> tuple[float, float]:
    """Logistic regression of being right on the logit, drawn towards changing nothing when rows are few."""
    from scipy.optimize import minimize
    from scipy.special import expit

    unchanged, pull = np.array([1.0, 0.0]), 10.0

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        scaled, away = point[0] * logits + point[1], point - unchanged
        errors = expit(scaled) - right
        value = (np.logaddexp(0, scaled) - right * scaled).sum() + pull * (away**2).sum() / 2
        return value / len(right), (np.array([(errors * logits).sum(), errors.sum()]) + pull * away) / len(right)

    fitted = minimize(loss, unchanged, jac=True, method="SLSQP", bounds=[(0.1, 4), (-5, 5)], tol=1e-5)
    return float(fitted.x[0]), float(fitted.x[1])


def _precision_steps(confidence: np.ndarray, right: np.ndarray) -> tuple[tuple[float, ...], tuple[float, ...]]:
    order = np.argsort(-confidence, kind="stable")
    # Counting one more row, and that one wrong, keeps a short lucky run from promising much.
    precisions = np.cumsum(right[order]) / np.arange(2, len(order) + 2)
    bars = confidence[order]
    ends = np.flatnonzero(np.append(bars[1:] < bars[:-1], True))
    bars, precisions = bars[ends], precisions[ends]
    best_later = np.append(np.maximum.accumulate(precisions[::-1])[-2::-1], -1)
    steps = np.flatnonzero(precisions > best_later)
    steps = steps[np.unique(np.linspace(0, len(steps) - 1, _MOST_THRESHOLDS).astype(int))]
    return tuple(bars[steps].tolist()), tuple(precisions[steps].tolist())
