"""Several models' scores as one: a weighted product of their probabilities.

A mean lets the surest member speak alone. In a product, weak members that read other things still settle close calls.
For tags, it is a product of each tag's odds. Where the first member gives a shortlist, the pool reorders that list.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from tridic.models.calibration import Calibration, logit
from tridic.models.combine.shortlists import best_first, lined_up_with, shortlist
from tridic.models.scores import is_shortlist, values
from tridic.models.tagging import TagCalibration, has_tags

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_LEAST_PROBABILITY = np.float32(1e-6)
_PULL = 2.0  # Towards equal weights and no bias, in rows' worth of evidence.
_MOST_SCORES = 2_000_000  # Of one member, to fit on.


class Truth(NamedTuple):
    """What some held-out rows are."""

    classes: "csr_array"  # Rows by classes: one for a row, or its tags.
    weights: np.ndarray
    are_tags: bool = False

    def take(self, rows: np.ndarray) -> "Truth":
        return Truth(self.classes[rows], self.weights[rows], self.are_tags)

    def columns_of(self, scores: np.ndarray) -> np.ndarray:
        """A mask of the true columns of `scores`. As elsewhere, a shortlist's last stands for a class that it lacks."""
        if not is_shortlist(scores):
            return self.classes.toarray() > 0
        found = has_tags(self.classes, scores["class"])
        found[:, -1] |= ~found.any(axis=1) & (not self.are_tags)
        return found


class Pool(BaseModel):
    """For one label. Scores come as a list with an array for each member."""

    model_config = ConfigDict(frozen=True)

    calibrations: tuple[Calibration, ...] = ()
    tags: tuple[TagCalibration, ...] = ()  # In place of `calibrations`.
    weights: tuple[float, ...] = ()
    # The logs of the classes' shares, or of the tags' odds. Every member has them in it, so they count only once.
    priors: tuple[float, ...]
    prior_weight: float = 1.0

    @classmethod
    def fit(cls, scores: Sequence[np.ndarray], truth: Truth, shares: np.ndarray, linear: int) -> Self:
        """From held-out scores, which are NaN where a member has none, and the classes' shares of the training rows.

        The first `linear` members have scored far more rows than the others, so their weights are settled first.
        """
        width = scores[0].shape[1]
        linear_rows, shared_rows = (
            rows[:: 1 + len(rows) * width // _MOST_SCORES]
            for rows in (np.flatnonzero(scored_by_all(scores[:linear])), np.flatnonzero(scored_by_all(scores)))
        )
        calibrations = []
        for member, own in enumerate(scores):
            rows = linear_rows if member < linear else shared_rows
            calibrations.append(_calibrate(lined_up_with(scores[0][rows], own[rows]), truth.take(rows), shares))
        priors = (logit(shares) if truth.are_tags else np.log(shares)).astype(np.float32).tolist()
        pool = cls.model_validate({"tags" if truth.are_tags else "calibrations": calibrations, "priors": priors})

        def fit_weights(terms: np.ndarray, rows: np.ndarray) -> np.ndarray:
            return _fit_weights(terms, truth.take(rows).columns_of(scores[0][rows]), truth.take(rows))

        weights = fit_weights(pool._terms([own[linear_rows] for own in scores[:linear]]), linear_rows)
        if len(scores) > linear:
            terms = pool._terms([own[shared_rows] for own in scores])
            as_one = np.tensordot(weights[:-1], terms[:linear], 1)
            outer = fit_weights(np.concatenate([as_one[None], terms[linear:]]), shared_rows)
            weights = np.concatenate([outer[0] * weights[:-1], outer[1:]])
        return pool.model_copy(update={"weights": tuple(weights[:-1].tolist()), "prior_weight": float(weights[-1])})

    def mix(self, scores: Sequence[np.ndarray]) -> np.ndarray:
        mixed = self.logits(scores)
        return best_first(shortlist(mixed, scores[0]["class"]), mixed.shape[1]) if is_shortlist(scores[0]) else mixed

    def logits(self, scores: Sequence[np.ndarray]) -> np.ndarray:
        """The pooled scores, for the columns of the first member's."""
        return np.einsum("m,mij->ij", np.array([*self.weights, self.prior_weight], np.float32), self._terms(scores))

    def member_probabilities(self, member: int, scores: np.ndarray) -> np.ndarray:
        if self.tags:
            return self.tags[member].probabilities(scores)
        return self.calibrations[member].probabilities(values(scores))

    def _terms(self, scores: Sequence[np.ndarray]) -> np.ndarray:
        """What each member adds to the priors, and last the priors: each as rows by the first member's columns."""
        first, priors = scores[0], np.array(self.priors, np.float32)
        terms = np.empty((len(scores) + 1, *first.shape), np.float32)
        terms[-1] = priors[first["class"]] if is_shortlist(first) else priors
        for member, own in enumerate(scores):
            probabilities = self.member_probabilities(member, lined_up_with(first, own))
            logs = logit(probabilities) if self.tags else np.log(probabilities + _LEAST_PROBABILITY)
            terms[member] = logs - terms[-1]
        return terms


def scored_by_all(scores: Sequence[np.ndarray]) -> np.ndarray:
    return ~np.any([np.isnan(values(own)[:, 0]) for own in scores], axis=0)


def _calibrate(scores: np.ndarray, truth: Truth, shares: np.ndarray) -> Calibration | TagCalibration:
    if truth.are_tags:
        counts = shares / shares.min() - 1
        return TagCalibration.fit(scores, truth.classes, counts, np.append(np.diff(truth.classes.indptr), 1))
    return Calibration.fit(values(scores), truth.columns_of(scores).argmax(axis=1), truth.weights)


def _fit_weights(terms: np.ndarray, is_true: np.ndarray, truth: Truth) -> np.ndarray:
    """The weights of `Pool._terms` under which the true columns are likeliest."""
    from scipy.optimize import minimize
    from scipy.special import expit, log_softmax

    members, rows = len(terms) - 1, max(1, len(is_true))
    row_weights = (truth.weights * rows / max(truth.weights.sum(), 1e-9)).astype(np.float32)
    start = np.append(np.full(members, 1 / members), 1)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits, away = np.tensordot(weights.astype(np.float32), terms, 1), weights - start
        if truth.are_tags:
            losses, probabilities = np.logaddexp(0, logits) - logits * is_true, expit(logits)
        else:
            logs = log_softmax(logits, axis=1)
            losses, probabilities = -logs * is_true, np.exp(logs)
        value = _PULL * (away @ away) / 2 + losses.sum(axis=1, dtype=np.float64) @ row_weights
        gradient = _PULL * away + np.tensordot(terms, (probabilities - is_true) * row_weights[:, None], 2)
        return value / rows, gradient / rows

    return minimize(loss, start, jac=True, method="L-BFGS-B", bounds=[(0, 4)] * len(start)).x.astype(np.float32)
