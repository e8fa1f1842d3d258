"""Several models' scores as one: a weighted product of their probabilities.

A mean lets the surest member speak alone. In a product, weak members that read other things still settle close calls.
"""

from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from tridic.models.calibration import Calibration

_LEAST_PROBABILITY = np.float32(1e-6)
_PULL = 2.0  # Towards equal weights and no bias, in rows' worth of evidence.
_MOST_SCORES = 2_000_000  # Of one member, to fit on.


class Pool(BaseModel):
    """For one label. Scores come as a list with rows by classes for each member."""

    model_config = ConfigDict(frozen=True)

    calibrations: tuple[Calibration, ...]
    weights: tuple[float, ...]
    priors: tuple[float, ...]  # The logs of the classes' shares. Every member has them in it, so they count only once.
    prior_weight: float = 1.0

    @classmethod
    def fit(cls, scores: Sequence[np.ndarray], targets: np.ndarray, counts: np.ndarray, linear: int) -> Self:
        """From held-out scores, which are NaN where a member has none.

        The first `linear` members have scored far more rows than the others, so their shares are settled first.
        """
        every = 1 + scores[0].size // _MOST_SCORES
        linear_rows, shared_rows = (
            np.flatnonzero(scored_by_all(scores[:linear]))[::every],
            np.flatnonzero(scored_by_all(scores)),
        )
        shared_rows = shared_rows[:: 1 + len(shared_rows) * len(counts) // _MOST_SCORES]
        priors = np.log((counts + 1) / (counts + 1).sum()).astype(np.float32)
        own_rows = [linear_rows if place < linear else shared_rows for place in range(len(scores))]
        calibrations = [Calibration.fit(own[rows], targets[rows]) for own, rows in zip(scores, own_rows, strict=True)]

        def evidence(members: int, rows: np.ndarray) -> np.ndarray:
            return np.stack([_evidence(calibrations[at], scores[at][rows], priors) for at in range(members)])

        weights, prior_weight = _fit_weights(evidence(linear, linear_rows), priors, targets[linear_rows])
        if len(scores) > linear:
            found = evidence(len(scores), shared_rows)
            joined = np.concatenate([np.tensordot(weights, found[:linear], 1)[None], found[linear:]])
            outer, prior_weight = _fit_weights(joined, priors, targets[shared_rows])
            weights = np.concatenate([outer[0] * weights, outer[1:]])
        return cls(
            calibrations=tuple(calibrations),
            weights=weights.tolist(),
            priors=priors.tolist(),
            prior_weight=prior_weight,
        )

    def mix(self, scores: Sequence[np.ndarray]) -> np.ndarray:
        priors = np.array(self.priors, np.float32)
        mixed = np.tile(np.float32(self.prior_weight) * priors, (len(scores[0]), 1))
        for calibration, weight, own in zip(self.calibrations, self.weights, scores, strict=True):
            mixed += np.float32(weight) * _evidence(calibration, own, priors)
        return mixed


def scored_by_all(scores: Sequence[np.ndarray]) -> np.ndarray:
    return ~np.any([np.isnan(own[:, 0]) for own in scores], axis=0)


def _evidence(calibration: Calibration, scores: np.ndarray, priors: np.ndarray) -> np.ndarray:
    return np.log(calibration.probabilities(scores) + _LEAST_PROBABILITY) - priors


def _fit_weights(evidence: np.ndarray, priors: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, float]:
    """The members' weights and that of the priors under which `targets` are likeliest."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    members, rows = len(evidence), np.arange(len(targets))
    terms = np.concatenate([evidence, np.broadcast_to(priors, evidence[:1].shape)])
    observed, start = terms[:, rows, targets].sum(axis=1), np.append(np.full(members, 1 / members), 1)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logs, away = log_softmax(np.tensordot(weights.astype(np.float32), terms, 1), axis=1), weights - start
        value = _PULL * (away @ away) / 2 - logs[rows, targets].sum(dtype=np.float64)
        slopes = _PULL * away + np.tensordot(terms, np.exp(logs), 2) - observed
        return value / max(1, len(rows)), slopes / max(1, len(rows))

    fitted = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=[(0, 4)] * len(start)).x
    return fitted[:-1].astype(np.float32), float(fitted[-1])
