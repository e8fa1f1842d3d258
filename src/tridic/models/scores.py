"""A label's scores come in two forms, each an array with one row for each row of text.

Dense scores are float32, rows by classes. A model of many classes gives a shortlist instead: records of a `score` and
a `class`, the best first. Both can be sliced, indexed by rows and concatenated alike.
"""

import numpy as np

from tridic.kernels import inlined, kernel

SHORTLIST = np.dtype([("score", np.float32), ("class", np.int32)])
_UNLISTED = np.float32(4)  # How far under its row's last listed class any other is taken to score.


def is_shortlist(scores: np.ndarray) -> bool:
    return scores.dtype == SHORTLIST


def values(scores: np.ndarray) -> np.ndarray:
    """The numbers alone: by classes, or by places in the shortlist."""
    return scores["score"] if is_shortlist(scores) else scores


def classes_at(scores: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The classes for which columns of `values(scores)` stand. `places` has one for each row, or a row of them."""
    if not is_shortlist(scores):
        return places
    return scores["class"][np.arange(len(scores)).reshape(-1, *[1] * (places.ndim - 1)), places]


def places_of(scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The column of `values(scores)` for each row's class; the last one where a shortlist lacks it."""
    if not is_shortlist(scores):
        return classes
    found = scores["class"] == classes[:, None]
    return np.where(found.any(axis=1), found.argmax(axis=1), scores.shape[1] - 1)


def best_classes(scores: np.ndarray) -> np.ndarray:
    return classes_at(scores, values(scores).argmax(axis=1))


def dense(scores: np.ndarray, class_count: int) -> np.ndarray:
    """Rows by classes, from either form. Mind the memory: take few rows of many classes."""
    if not is_shortlist(scores):
        return scores
    whole = np.repeat(scores["score"][:, -1:] - _UNLISTED, class_count, axis=1)
    np.put_along_axis(whole, scores["class"], scores["score"], axis=1)
    return whole


def highest(numbers: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns of each row's `count` highest numbers, highest first, and those numbers."""
    shape = len(numbers), min(count, numbers.shape[1])
    places, kept = np.zeros(shape, np.int32), np.full(shape, -np.inf, np.float32)
    _rank_rows(np.ascontiguousarray(numbers, np.float32), places, kept)
    return places, kept


@kernel
def _rank_rows(numbers: np.ndarray, places: np.ndarray, kept: np.ndarray) -> None:
    for row in range(len(numbers)):
        row_places, row_kept = places[row], kept[row]
        for column in range(numbers.shape[1]):
            insert_ranked(row_places, row_kept, column, column, numbers[row, column])


@inlined
def insert_ranked(places: np.ndarray, kept: np.ndarray, filled: int, place: int, number: np.float32) -> None:
    """Put `number` into `kept`, which falls, unless it is too low. Entries past the first `filled` are free."""
    at = min(filled, len(kept) - 1)
    if number > kept[at]:
        while at and kept[at - 1] < number:
            kept[at], places[at] = kept[at - 1], places[at - 1]
            at -= 1
        kept[at], places[at] = number, place
