"""Several models' shortlists, lined up so that a column stands for one class in all of them."""

import numpy as np

from tridic.kernels import kernel
from tridic.models.scores import SHORTLIST, classes_at, highest, is_shortlist, values

_UNLISTED = np.float32(1)  # How far under a row's last listed class another is taken to score.


def shortlist(numbers: np.ndarray, classes: np.ndarray) -> np.ndarray:
    listed = np.empty(numbers.shape, SHORTLIST)
    listed["score"], listed["class"] = numbers, classes
    return listed


def best_first(scores: np.ndarray, count: int) -> np.ndarray:
    """A shortlist of each row's best classes, from scores of either form and in any order."""
    places, numbers = highest(values(scores), count)
    return shortlist(numbers, classes_at(scores, places))


def lined_up_with(first: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """`scores` in the form of `first`: for just its classes and in their order, if that is a shortlist."""
    if not is_shortlist(first) or scores is first:
        return scores
    if not is_shortlist(scores):
        return shortlist(np.take_along_axis(scores, first["class"], axis=1), first["class"])
    return shortlist(look_up(scores, first["class"], scores["score"].min(axis=1) - _UNLISTED), first["class"])


def look_up(listed: np.ndarray, wanted: np.ndarray, unlisted: np.ndarray) -> np.ndarray:
    """A shortlist's numbers for each row's `wanted` classes, and the row's `unlisted` for those that it lacks."""
    found = np.repeat(unlisted.astype(np.float32)[:, None], wanted.shape[1], axis=1)
    _fill(listed["class"].copy(), listed["score"].copy(), wanted.astype(np.int32, order="C"), found)
    return found


@kernel
def _fill(classes: np.ndarray, numbers: np.ndarray, wanted: np.ndarray, found: np.ndarray) -> None:
    for row in range(len(wanted)):
        for column in range(wanted.shape[1]):
            for place in range(classes.shape[1]):
                if classes[row, place] == wanted[row, column]:
                    found[row, column] = numbers[row, place]
                    break
