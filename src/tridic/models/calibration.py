"""Scores to probabilities that can be taken at their word, and the confidence that a wanted precision needs."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from tridic.models.softmax import SURE, weigh_rows

_MOST_ROWS = 20_000
_MOST_THRESHOLDS = 400
_FEWEST_ROWS = 10
_FEWEST_ROWS_FOR_OFFSETS, _MOST_ROWS_FOR_OFFSETS = 100, 5000
_USUAL_SHARPNESS = 3.0  # Of a linear model's scores.
_SHARPNESSES = (math.exp(-6), math.exp(5))
_MANY_ROWS, _THINNING = 5000, 8
_MOST_STEPS = 50
_LEAST_GAIN = 0.002  # In log likelihood, which is a twentieth of a standard error from the best.
_STANDARD_ERRORS = 1.96  # More than a single test at 95% would need, since the best of many thresholds is taken.


class Calibration(BaseModel):
    """A softmax temperature, then Platt's scaling of the best class's odds. Neither changes the order of classes."""

    model_config = ConfigDict(frozen=True)

    sharpness: float = 1.0
    slope: float = 1.0
    shift: float = 0.0
    # A lower bound on the precision of the rows at least as confident as a threshold. Precisions fall along the list.
    thresholds: tuple[float, ...] = ()
    precisions: tuple[float, ...] = ()

    @classmethod
    def fit(cls, scores: np.ndarray, targets: np.ndarray, weights: np.ndarray | None = None) -> Self:
        """From the scores that held-out rows got, their classes, and how much each row counts."""
        weights = np.ones(len(targets)) if weights is None else weights
        rows = thinned(np.flatnonzero(weights), _MOST_ROWS)
        if len(rows) < _FEWEST_ROWS:
            return cls()
        scores, targets, weights = scores[rows], targets[rows], weights[rows] / weights[rows].mean()
        sharpness = _fit_sharpness(scores, targets, weights)
        best, confidence = cls(sharpness=sharpness).best(scores)
        slope, shift = _fit_platt(logit(confidence), best == targets, weights)
        confidence = cls(sharpness=sharpness, slope=slope, shift=shift).best(scores)[1]
        thresholds, precisions = _precision_steps(confidence, best == targets, weights)
        return cls(sharpness=sharpness, slope=slope, shift=shift, thresholds=thresholds, precisions=precisions)

    @classmethod
    def of_odds(cls, logits: np.ndarray, right: np.ndarray) -> Self:
        """For answers that come with log odds of being right, in place of scores. `scaled` gives the confidence."""
        if len(right) < _FEWEST_ROWS:
            return cls()
        weights = np.ones(len(right))
        slope, shift = _fit_platt(logits, right, weights)
        thresholds, precisions = _precision_steps(cls(slope=slope, shift=shift).scaled(logits), right, weights)
        return cls(slope=slope, shift=shift, thresholds=thresholds, precisions=precisions)

    def with_thresholds(self, confidence: np.ndarray, right: np.ndarray) -> Self:
        """With the thresholds that these answers show, in place of its own."""
        if len(right) < _FEWEST_ROWS:
            return self.model_copy(update={"thresholds": (), "precisions": ()})
        thresholds, precisions = _precision_steps(confidence, right, np.ones(len(right)))
        return self.model_copy(update={"thresholds": thresholds, "precisions": precisions})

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
        """The least confidence from which held-out rows show that precision; above 1 if they never do."""
        enough = [bar for bar, reached in zip(self.thresholds, self.precisions, strict=True) if reached >= precision]
        return min(enough, default=2.0)

    def _weigh(self, scores: np.ndarray, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return weigh_rows(
            np.require(scores, np.float32, ["C", "W"]), self.sharpness, self.slope, self.shift, probabilities
        )


class Factor(NamedTuple):
    """One term of a softmax's logits: `values` times a number that is to be fitted."""

    values: np.ndarray  # Rows by classes, or by classes alone.
    usual: float  # The number's prior is a normal distribution around this.
    spread: float
    bounds: tuple[float, float]


def fit_softmax(factors: Sequence[Factor], truth: np.ndarray) -> list[float]:
    """The factors' likeliest numbers. `truth` is rows by classes, with a row's weight at each of its classes."""
    terms = np.stack([np.broadcast_to(factor.values, truth.shape) for factor in factors], dtype=np.float32)
    observed = np.einsum("frc,rc->f", terms, truth.astype(np.float32)).astype(np.float64)
    return _fit_factors(factors, terms, observed, truth.sum(axis=1))


def prior_offsets(
    scores: np.ndarray,
    targets: np.ndarray,
    counts: np.ndarray,
    weights: np.ndarray | None = None,
    worth: np.ndarray | None = None,
) -> np.ndarray:
    """What to add to each class's score, so that common and weighty classes are favoured as held-out rows bear out.

    It is one fitted number times the logs of the classes' `counts`, and one times those of their `worth`, which is
    the mean weight of their rows. A number for each class overfits.
    """
    weights = np.ones(len(targets)) if weights is None else weights
    commonness, worth = np.log(counts + 1), np.zeros(len(counts)) if worth is None else np.log(worth)
    commonness, worth = commonness - commonness.mean(), worth - worth.mean()
    rows = thinned(np.flatnonzero(weights), _MOST_ROWS_FOR_OFFSETS)
    if len(rows) < _FEWEST_ROWS_FOR_OFFSETS:
        return (worth / _USUAL_SHARPNESS).astype(np.float32)
    truth = np.zeros((len(rows), len(counts)), np.float32)
    truth[np.arange(len(rows)), targets[rows]] = weights[rows] / weights[rows].mean()
    factors = [
        Factor(scores[rows], usual=_USUAL_SHARPNESS, spread=100, bounds=(1, 10)),
        Factor(commonness, usual=0, spread=1, bounds=(-1, 1)),
        Factor(worth, usual=1, spread=1, bounds=(0, 2)),
    ]
    sharpness, by_commonness, by_worth = fit_softmax(factors, truth)
    return ((by_commonness * commonness + by_worth * worth) / sharpness).astype(np.float32)


def thinned(rows: np.ndarray, most: int) -> np.ndarray:
    """At most so many of `rows`, evenly spaced."""
    return rows[:: max(1, math.ceil(len(rows) / most))]


def logit(probability: np.ndarray) -> np.ndarray:
    clipped = np.clip(probability.astype(np.float64), SURE, 1 - SURE)
    return np.log(clipped / (1 - clipped))


def _fit_sharpness(scores: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> float:
    scores = scores - scores.max(axis=1, keepdims=True)
    # One imagined error keeps the answer finite when every held-out row is right.
    doubt, mean = 1 / (len(targets) + 2), float(scores.mean())
    observed = (1 - doubt) * (weights * scores[np.arange(len(targets)), targets]).sum() + doubt * weights.sum() * mean
    if len(scores) > _MANY_ROWS:  # A few of them bring it near, for less.
        near = _fit_sharpness(scores[::_THINNING], targets[::_THINNING], weights[::_THINNING])
    else:
        near = 4 / max(-mean, 0.1)
    factor = Factor(scores, usual=near, spread=1000, bounds=_SHARPNESSES)
    return _fit_factors([factor], scores[None], np.array([observed]), weights)[0]


def _fit_factors(
    factors: Sequence[Factor], terms: np.ndarray, observed: np.ndarray, weights: np.ndarray
) -> list[float]:
    """`terms` has the factors' values by rows and classes, and `observed` their weighted sums over the true classes."""
    usual, spreads = np.array([(factor.usual, factor.spread) for factor in factors], np.float64).T
    weights = weights.astype(np.float64)

    def loss(point: np.ndarray) -> _Loss:
        logits = np.einsum("frc,f->rc", terms, point.astype(np.float32))
        tops = logits[np.arange(len(logits)), logits.argmax(axis=1)]
        logits -= tops[:, None]
        odds = np.exp(np.maximum(logits, np.float32(-60), out=logits), out=logits)
        sums, weighted = np.einsum("rc->r", odds), terms * odds
        means, away = np.einsum("frc->fr", weighted) / sums, (point - usual) / spreads
        covariances = np.einsum("frc,grc->fgr", weighted, terms) / sums - means * means[:, None]
        return _Loss(
            (weights * (tops + np.log(sums))).sum() - point @ observed + away @ away / 2,
            (means * weights).sum(axis=1) - observed + away / spreads,
            (covariances * weights).sum(axis=2) + np.diag(spreads**-2),
        )

    return _minimize(loss, usual, [factor.bounds for factor in factors])


def _fit_platt(logits: np.ndarray, right: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Logistic regression of being right on the logit, drawn towards changing nothing when rows are few."""
    unchanged, pull, inputs = np.array([1.0, 0.0]), 10.0, np.stack([logits, np.ones(len(logits))])

    def loss(point: np.ndarray) -> _Loss:
        scaled, away = point[0] * logits + point[1], point - unchanged
        log_sums = np.logaddexp(0, scaled)
        guesses = np.exp(scaled - log_sums)
        return _Loss(
            (weights * (log_sums - right * scaled)).sum() + pull * away @ away / 2,
            np.einsum("fr,r->f", inputs, weights * (guesses - right)) + pull * away,
            np.einsum("fr,gr->fg", inputs * (weights * guesses * (1 - guesses)), inputs) + pull * np.eye(2),
        )

    slope, shift = _minimize(loss, unchanged, [(0.1, 4), (-5, 5)])
    return slope, shift


class _Loss(NamedTuple):
    value: float
    slopes: np.ndarray
    curvatures: np.ndarray


def _minimize(
    loss: Callable[[np.ndarray], _Loss], start: np.ndarray, bounds: Sequence[tuple[float, float]]
) -> list[float]:
    """Newton's method for a convex function of a few numbers. Importing SciPy's takes longer than most training."""
    low, high = np.transpose(bounds)
    point = np.clip(start, low, high)
    here = loss(point)
    for _ in range(_MOST_STEPS):
        free = np.where(here.slopes > 0, point > low, point < high)
        step = np.zeros(len(point))
        step[free] = np.linalg.lstsq(here.curvatures[np.ix_(free, free)], here.slopes[free])[0]
        step /= max(1, np.abs(step / (high - low)).max())
        while here.slopes @ step > _LEAST_GAIN:
            there = loss(trial := np.clip(point - step, low, high))
            if there.value < here.value:
                break
            step /= 2
        else:
            break
        point, here = trial, there
    return point.tolist()


def _lower_bound(shares: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Wilson's bound under the true share, given the `shares` that were seen in so many `rows`."""
    doubt = _STANDARD_ERRORS**2 / rows
    return (shares + doubt / 2 - np.sqrt(doubt * np.maximum(shares * (1 - shares), 0) + doubt**2 / 4)) / (1 + doubt)


def _precision_steps(
    confidence: np.ndarray, right: np.ndarray, weights: np.ndarray
) -> tuple[tuple[float, ...], tuple[float, ...]]:
    order = np.argsort(-confidence, kind="stable")
    weights = weights[order].astype(np.float64)
    totals = np.cumsum(weights)
    effective_rows = totals**2 / np.cumsum(weights**2)  # Kish's: unequal weights are worth fewer rows.
    precisions = _lower_bound(np.cumsum(weights * right[order]) / totals, effective_rows)
    bars = confidence[order]
    ends = np.flatnonzero(np.append(bars[1:] < bars[:-1], True))
    bars, precisions = bars[ends], precisions[ends]
    best_later = np.append(np.maximum.accumulate(precisions[::-1])[-2::-1], -1)
    steps = np.flatnonzero(precisions > best_later)
    steps = steps[np.unique(np.linspace(0, len(steps) - 1, _MOST_THRESHOLDS).astype(int))]
    return tuple(bars[steps].tolist()), tuple(precisions[steps].tolist())
