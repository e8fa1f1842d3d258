"""A second linear model, over the sum of a row's word vectors, which ends up inside the first one's look-up table.

Both are sums over a row's words, so their scores can be added word by word. Predicting then needs no vectors.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tridic.kernels.lanes import WIDTH
from tridic.models.base import Task
from tridic.models.calibration import Factor, fit_softmax, thinned
from tridic.models.linear.design import Design
from tridic.models.linear.keys import build_index, look_up_all
from tridic.models.linear.lookup import empty_weights
from tridic.models.linear.one_vs_rest import Learnt
from tridic.models.scores import highest
from tridic.models.tagging import has_tags, logistic_regression
from tridic.models.words import DIMENSIONS, Language, find_meanings, name_vectors, word_keys

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_LEAST_COVERAGE = 0.4  # Of the words of a text in another language, the table has up to a third.
_MOST_ROWS = 12_000  # For one label's head.
_SHRINKAGE = 5 * DIMENSIONS  # The rows' covariance is mixed with that of so many imagined rows that have none.
_NO_SPREAD = 1e-4  # Keeps rounding errors from being scaled up where the classes do not differ.
_NAME_ROWS = 2  # A class's name counts as so many of its rows.
_MOST_JUDGED_SCORES = 200_000
_JUDGED_TAGS = 12  # Of each row.
_USUAL_WEIGHT = 0.5  # Of the head, until held-out rows say otherwise.
_ROWS_TO_COUNT_ERRORS = 1000
_LEAST_WEIGHT = 0.04  # Under this it changes too little to be worth its room in the model file.
_MOST_TABLE_SCORES = 2_000_000  # With many classes, the table's rarer words are left out.
_WORDS_AT_ONCE = 2048  # Their vectors stay in the processor's cache.
_MOST_LEVEL = 32_000


class Head(NamedTuple):
    weights: np.ndarray  # Dimensions by classes.
    biases: np.ndarray

    def scores(self, vectors: np.ndarray) -> np.ndarray:
        return vectors @ self.weights + self.biases


class _Sample(NamedTuple):
    """The rows from which one label's heads learn."""

    rows: np.ndarray
    vectors: np.ndarray
    members: "csr_array"
    sums: dict[int, "_Sums"]  # By fold.
    names: np.ndarray


class WordMeanings:
    """A task's rows as vectors, from so many `fields` of text. `texts` has each row's place in the design."""

    def __init__(self, task: Task, design: Design, texts: np.ndarray, fields: int, keep_accents: bool) -> None:
        from scipy.sparse import csr_array

        words = np.flatnonzero(design.text_words)
        self._meanings = find_meanings(word_keys(design.text_words[words]), keep_accents)
        self._task, self._fields, self._texts, self._terms = task, fields, texts, words[self._meanings.places]
        offsets, columns, values = design.rows
        shape = len(offsets) - 1, len(design.term_keys)
        # With offsets as wide as the columns, SciPy copies neither.
        self._rows = csr_array((values, columns.view(np.int32), offsets.astype(np.int32)), shape)[:, self._terms]
        understood = self._meanings.coverage >= _LEAST_COVERAGE
        self._samples = {label: self._sample(label) for label in task.classes if understood}

    def add_to(self, learnt: Learnt, columns: dict[str, slice], weight: float | None, bare_word: float) -> Learnt:
        """The model and its held-out scores with the heads in them. Without a `weight`, held-out rows choose each."""
        class_count = len(learnt.biases)
        head = Head(np.zeros((DIMENSIONS, class_count), np.float32), np.zeros(class_count, np.float32))
        for label in self._samples:
            own = columns[label]
            head.weights[:, own], head.biases[own] = self._fit(label, learnt.held_out[:, own], weight)
        return self._fold_in(learnt, head, bare_word) if head.weights.any() else learnt

    def _add_words(self, rows: np.ndarray, by_word: np.ndarray) -> np.ndarray:
        return self._rows[self._texts[rows]] @ by_word

    def _sample(self, label: str) -> _Sample:
        task = self._task
        usable = np.flatnonzero(task.labelled(label) & (task.weights > 0))
        rows = np.sort(np.random.default_rng(task.seed).permutation(usable)[:_MOST_ROWS])
        vectors = self._add_words(rows, self._meanings.vectors)
        members, folds = task.memberships(label)[rows], task.folds[rows]
        weights = task.weights[rows] / task.weights[rows].mean()
        sums = {
            fold: _sums(vectors[folds == fold], members[folds == fold], weights[folds == fold])
            for fold in np.unique(folds[task.learnable[rows]])
        }
        return _Sample(rows, vectors, members, sums, name_vectors(task.classes[label]))

    def _fit(self, label: str, held_out: np.ndarray, weight: float | None) -> Head:
        """One label's head, already weighted. Its held-out scores are added to `held_out`."""
        task, (rows, vectors, members, sums, names) = self._task, self._samples[label]
        folds, scored, exclusive = task.folds[rows], ~np.isnan(held_out[:, 0]), label not in task.tag_sets
        heads = {
            fold: _discriminant([of_fold for other, of_fold in sums.items() if other != fold], names, exclusive)
            for fold in np.unique(task.folds[scored])
        }
        scores = np.zeros(members.shape, np.float32)
        for fold, head in heads.items():
            scores[folds == fold] = head.scores(vectors[folds == fold])
        if weight is None:
            judged = task.scored_rows(label, held_out)[rows]
            counts = task.class_counts(label)
            choose = self._weight if exclusive else _weight_for_tags
            weight = choose(held_out[rows[judged]], scores[judged], members[judged], counts)
        if weight:
            held_out[rows] += weight * scores
            scored[rows] = False
            for fold, head in heads.items():
                further = np.flatnonzero(scored & (task.folds == fold))
                if len(further):
                    by_word = self._meanings.vectors @ head.weights
                    held_out[further] += weight * (self._add_words(further, by_word) + head.biases)
        final = _discriminant(list(sums.values()), names, exclusive)
        return Head(weight * final.weights, weight * final.biases)

    def _weight(self, by_terms: np.ndarray, by_meaning: np.ndarray, members: "csr_array", counts: np.ndarray) -> float:
        """How much the head should count beside the terms, from the scores that each gave to held-out rows."""
        # A class of one row was unknown to the models that scored it.
        rows = thinned(np.flatnonzero(members @ (counts > 1)), _MOST_JUDGED_SCORES // len(counts))
        by_terms, by_meaning, truth = by_terms[rows], by_meaning[rows], members[rows].toarray()
        by_size = np.log(counts + 1, dtype=np.float32)
        terms, meaning, size = fit_softmax(
            [
                Factor(by_terms, usual=3, spread=1, bounds=(1, 20)),
                Factor(by_meaning, usual=3 * _USUAL_WEIGHT * self._meanings.coverage, spread=0.4, bounds=(0, 6)),
                Factor(by_size, usual=0, spread=1, bounds=(-2, 2)),
            ],
            truth,
        )

        def right_rows(weight: float) -> float:
            best = (by_terms + weight * by_meaning + size / terms * by_size).argmax(axis=1)
            return float(truth[np.arange(len(rows)), best].sum())

        # The likeliest weight can give better probabilities and yet more errors, which only many rows can show.
        weight = meaning / terms
        if len(rows) >= _ROWS_TO_COUNT_ERRORS:
            weight = max([weight / 2, weight, 0.0], key=right_rows)
        return weight if weight > _LEAST_WEIGHT else 0.0

    def _fold_in(self, learnt: Learnt, head: Head, bare_word: float) -> Learnt:
        """Add each word's scores to its term, and make a part of each word of its languages for when it is unseen."""
        classes = len(learnt.biases)
        old = learnt.weights[:-WIDTH].reshape(-1, classes)
        keys, rows, by_row = _table_scores(self._meanings.languages, head.weights / np.float32(bare_word))
        by_term = self._meanings.vectors @ head.weights

        # A word that was learnt in one field is an unseen word in another, and needs both kinds of scores there.
        learnt_rows = shared = np.empty(0, np.intp)
        if self._fields > 1:
            learnt_rows = look_up_all(build_index(learnt.part_keys, learnt.part_rows), keys)
            shared = np.flatnonzero(learnt_rows)
        by_shared = by_row[rows[shared]] + old[learnt_rows[shared] - 1] * learnt.steps
        rows[shared] = len(by_row) + np.arange(len(shared))

        # A step grows only where the sums would not fit into 16 bits.
        peaks = [max(part.max(initial=0), -part.min(initial=0)) for part in (by_term, by_row, by_shared)]
        steps = np.maximum(learnt.steps, (max(peaks) + np.abs(old).max() * learnt.steps) / _MOST_LEVEL).astype(
            np.float32
        )
        flat, weights = empty_weights(len(old) + len(by_row) + len(shared), classes)
        np.multiply(old, learnt.steps / steps, out=weights[: len(old)], casting="unsafe")
        weights[self._terms] += np.rint(by_term / steps).astype(np.int16)
        weights[len(old) : len(old) + len(by_row)] = np.rint(np.divide(by_row, steps, out=by_row), out=by_row)
        weights[len(old) + len(by_row) :] = np.rint(by_shared / steps)
        return learnt._replace(
            weights=flat,
            steps=steps,
            biases=learnt.biases + head.biases,
            part_keys=np.concatenate([keys, learnt.part_keys]),  # Of equal keys, the first counts.
            part_rows=np.concatenate([rows + np.uint32(len(old)), learnt.part_rows]),
        )


def _weight_for_tags(by_terms: np.ndarray, by_meaning: np.ndarray, members: "csr_array", counts: np.ndarray) -> float:
    """Tags are cut at one probability across all rows, so the weight is fitted on each likely tag, not on the best."""
    places, own = highest(by_terms, _JUDGED_TAGS)
    meaning, right = np.take_along_axis(by_meaning, places, axis=1), has_tags(members, places).ravel()
    best_of_row = np.repeat(own[:, :1], own.shape[1], axis=1)
    inputs = [own, meaning, np.log(counts + 1)[places], best_of_row]
    terms, head, *_ = logistic_regression(inputs, right, start=[3, 3 * _USUAL_WEIGHT / 2, 0, 0, 0])
    weight = head / max(terms, 1)
    return weight if weight > _LEAST_WEIGHT else 0.0


class _Sums(NamedTuple):
    """Weighted sums over rows. Those of several folds add up."""

    weight: float
    vector: np.ndarray
    products: np.ndarray
    class_weights: np.ndarray
    class_vectors: np.ndarray


def _sums(vectors: np.ndarray, members: "csr_array", weights: np.ndarray) -> _Sums:
    weighted = vectors * weights[:, None]
    return _Sums(weights.sum(), weights @ vectors, weighted.T @ vectors, members.T @ weights, members.T @ weighted)


def _discriminant(folds: list[_Sums], names: np.ndarray, exclusive: bool) -> Head:
    """Linear discriminant analysis, with each class's scores centred and scaled so that all spread by about 1.

    `names` has a vector for each class. The classes are `exclusive` unless they are tags.
    """
    classes = len(names)
    if not any(fold.products.any() for fold in folds):
        return Head(np.zeros((DIMENSIONS, classes), np.float32), np.zeros(classes, np.float32))
    total = _Sums._make(np.sum(parts, axis=0, dtype=np.float64) for parts in zip(*folds, strict=True))
    mean, squared_length = total.vector / total.weight, np.trace(total.products) / total.weight
    covariance = total.products / total.weight - np.outer(mean, mean)
    sizes = np.maximum(total.class_weights, 1e-3)
    offsets = (total.class_vectors - np.outer(total.class_weights, mean)).T / sizes
    within = covariance - (offsets * sizes) @ offsets.T / total.weight if exclusive else covariance
    shrunk = within + np.eye(DIMENSIONS) * squared_length / DIMENSIONS * _SHRINKAGE / total.weight
    # A class whose only rows are held out gets no name: those rows stand for the classes that training has missed.
    offsets += names.T * (total.class_weights > 0) * _NAME_ROWS * np.sqrt(squared_length) / sizes
    weights = np.linalg.solve(shrunk, offsets)
    weights /= np.sqrt(np.einsum("dc,dc->c", weights, offsets) + _NO_SPREAD)
    differences = weights - weights.mean(axis=1, keepdims=True)
    weights /= np.sqrt(np.einsum("dc,dc->", differences, covariance @ differences) / classes + _NO_SPREAD)
    return Head(weights.astype(np.float32), (-mean @ weights).astype(np.float32))


def _table_scores(languages: list[Language], weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The keys of the languages' commoner forms, the row of each, and the scores by rows and classes."""
    most = _MOST_TABLE_SCORES // weights.shape[1] // len(languages)
    keys, rows, scores = [], [], []
    first_row = 0
    for language in languages:
        kept = language.rows < most
        keys.append(language.keys[kept])
        rows.append(language.rows[kept] + np.uint32(first_row))
        count = min(most, len(language.vectors))
        for first in range(0, count, _WORDS_AT_ONCE):
            block = slice(first, min(first + _WORDS_AT_ONCE, count))
            scores.append(language.vectors[block].astype(np.float32) @ weights * language.steps[block, None])
        first_row += count
    return np.concatenate(keys), np.concatenate(rows), np.concatenate(scores)
