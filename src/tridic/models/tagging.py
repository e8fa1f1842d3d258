"""Scores to a probability for each tag, and the cut from which a tag is given."""

from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from tridic.models.scores import classes_at, highest, is_shortlist, values
from tridic.models.tag_choice import LARGEST_LOGIT, LEAST_LOGIT, count_rows, rank_rows, set_logits_of_rows

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_FEWEST_RANKED, _MOST_RANKED = 12, 200
_CUT_FOR_NEW_ROWS = 0.85  # New rows are less like the training rows than held-out ones, and get lower probabilities.
_OFFSET_PULL = 15.0  # Holds a tag's own offset near 0, so that a few held-out rows do not move it far.


class TagCalibration(BaseModel):
    """Logistic regression of having a tag on its score, and then on that and the strength of the row's other tags."""

    model_config = ConfigDict(frozen=True)

    sharpness: float
    offsets: tuple[float, ...]  # By class.
    slope: float = 1.0
    rivalry: float = 0.0
    shift: float = 0.0
    cut: float = 0.5
    may_be_empty: bool = False  # Some training rows have no tag, so none need be given.
    most_tags: int = _FEWEST_RANKED  # To a row.

    @classmethod
    def fit(cls, scores: np.ndarray, truth: "csr_array", counts: np.ndarray, sizes: np.ndarray) -> Self:
        """From held-out rows' scores and tags, each tag's count of training rows, and the sizes of their sets."""
        most_tags = int(np.clip(sizes.max() + 2, _FEWEST_RANKED, _MOST_RANKED))
        places, own = highest(values(scores), most_tags)
        classes = classes_at(scores, places)
        right = has_tags(truth, classes).ravel()
        priors = np.log(counts + 1) - np.log(counts + 1).mean()
        weights = logistic_regression([own, priors[classes]], right, start=[2, 0, 0])
        fitted = cls(
            sharpness=weights[0],
            offsets=(weights[1] * priors + weights[2]).tolist(),
            may_be_empty=bool(sizes.min() == 0),
            most_tags=most_tags,
        )
        # The rivals' strength depends on the weights, and the best weights on that, so they are fitted in turn.
        rivals = fitted._rivals_at(scores, places)
        sharpness, favour, rivalry, shift = logistic_regression(
            [own, priors[classes], rivals], right, [*weights[:2], 0, weights[2]]
        )
        logits = sharpness * own + favour * priors[classes] + rivalry * rivals + shift
        offsets = favour * priors + _own_offsets(logits, classes, right, len(counts))
        if len(right):  # Keep the level of the odds, which `rivals` compares with 1.
            offsets += np.mean((weights[0] - sharpness) * own + (weights[1] - favour) * priors[classes]) + weights[2]
        fitted = cls(
            sharpness=sharpness,
            offsets=offsets.round(3).tolist(),
            may_be_empty=fitted.may_be_empty,
            most_tags=most_tags,
        )
        evidence = [sharpness * own + offsets[classes], fitted._rivals_at(scores, places)]
        slope, rivalry, shift = logistic_regression(evidence, right, start=[1, 0, 0])
        fitted = fitted.model_copy(update={"slope": slope, "rivalry": rivalry, "shift": shift})
        classes, probabilities = fitted.ranked(scores)
        cut = _best_cut(probabilities, has_tags(truth, classes), truth.nnz, 0 if fitted.may_be_empty else 1)
        return fitted.model_copy(update={"cut": cut})

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """One for each of `values(scores)`."""
        return _sigmoid(self._logits(scores))

    def ranked(self, scores: np.ndarray, top: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Each row's likeliest tags and their probabilities: `top` of them, or as many as can be given."""
        own = np.ascontiguousarray(self._own_logits(scores), np.float32)
        shape = len(own), min(own.shape[1], max(top, self.most_tags))
        places, probabilities, odds = np.zeros(shape, np.int32), np.empty(shape, np.float32), np.empty_like(own[:1])
        rank_rows(own, (self.slope, self.rivalry, self.shift), odds.ravel(), places, probabilities)
        return classes_at(scores, places), probabilities

    def counts(self, probabilities: np.ndarray) -> np.ndarray:
        """How many of each row's ranked tags it is given."""
        counts = np.empty(len(probabilities), np.int64)
        count_rows(np.ascontiguousarray(probabilities[:, : self.most_tags]), self.cut, self.may_be_empty, counts)
        return counts

    def set_logits(self, probabilities: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The log odds that a row has just the tags that it is given, were tags independent."""
        logits = np.empty(len(counts))
        set_logits_of_rows(np.ascontiguousarray(probabilities[:, : self.most_tags]), counts, logits)
        return logits

    @cached_property
    def _offsets(self) -> np.ndarray:
        return np.array(self.offsets, np.float32)

    def _own_logits(self, scores: np.ndarray) -> np.ndarray:
        offsets = self._offsets[scores["class"]] if is_shortlist(scores) else self._offsets
        return values(scores) * np.float32(self.sharpness) + offsets

    def _evidence(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each tag's log odds by its own score, and the log of one plus the odds of the row's other tags."""
        own = self._own_logits(scores)
        odds = np.exp(own.clip(LEAST_LOGIT, LARGEST_LOGIT))
        return own, np.log(np.einsum("ij->i", odds)[:, None] - odds + 1)

    def _rivals_at(self, scores: np.ndarray, places: np.ndarray) -> np.ndarray:
        return np.take_along_axis(self._evidence(scores)[1], places, axis=1)

    def _logits(self, scores: np.ndarray) -> np.ndarray:
        own, rivals = self._evidence(scores)
        return np.float32(self.slope) * own + np.float32(self.rivalry) * rivals + np.float32(self.shift)


def has_tags(truth: "csr_array", classes: np.ndarray) -> np.ndarray:
    """Whether each row of `truth` has each of its row of `classes`."""
    rows = np.repeat(np.arange(len(classes)), classes.shape[1])
    return (truth[rows, classes.ravel()] > 0 if len(rows) else np.empty(0, np.bool_)).reshape(classes.shape)


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logits.clip(-30, 30)))


def logistic_regression(columns: list[np.ndarray], right: np.ndarray, start: list[float]) -> list[float]:
    """Logistic regression by Newton's method, drawn towards `start`. The last weight is the intercept."""
    inputs = np.stack([*(column.ravel() for column in columns), np.ones(len(right))], dtype=np.float32)
    weights, pull = np.array(start, np.float64), np.eye(len(start))
    for _ in range(30):
        guesses = _sigmoid(weights.astype(np.float32) @ inputs)
        slopes = inputs @ (guesses - right) + weights - start
        step = np.linalg.solve((inputs * (guesses * (1 - guesses))) @ inputs.T + pull, slopes)
        weights -= step / max(1, np.abs(step).max())  # A whole step from far away can overshoot.
        if np.abs(step).max() < 0.02:
            break
    return weights.tolist()


def _own_offsets(logits: np.ndarray, classes: np.ndarray, right: np.ndarray, class_count: int) -> np.ndarray:
    guesses, classes = _sigmoid(logits).ravel(), classes.ravel()
    curvatures = np.bincount(classes, guesses * (1 - guesses), class_count)
    return np.bincount(classes, right - guesses, class_count) / (curvatures + _OFFSET_PULL)


def _best_cut(probabilities: np.ndarray, right: np.ndarray, true_count: int, always: int) -> float:
    """The cut with the highest micro F1, when each row is given its first `always` tags in any case."""
    if not true_count:
        return 0.5
    cuts = np.linspace(0.02, 0.9, 89)
    passed = np.searchsorted(cuts, probabilities[:, always:].ravel(), side="right")
    given, hits = (
        np.bincount(passed, weights, len(cuts) + 1)[:0:-1].cumsum()[::-1]
        for weights in (None, right[:, always:].ravel())
    )
    f1 = 2 * (hits + right[:, :always].sum()) / (given + always * len(right) + true_count)
    # The very peak of F1 is mostly luck, so each cut is judged with its neighbours.
    nearness = np.exp(-0.5 * (np.subtract.outer(cuts, cuts) / 0.04) ** 2)
    smooth = nearness @ f1 / nearness.sum(axis=1)
    peak = cuts[np.argmax(smooth - 1e-3 * np.abs(cuts - 0.5))]
    # For calibrated probabilities, the best cut is half of the best F1. That is a second and steadier estimate.
    return float(_CUT_FOR_NEW_ROWS * (peak + smooth.max() / 2) / 2)
