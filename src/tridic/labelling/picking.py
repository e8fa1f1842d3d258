"""Which rows are worth a person's time: those the model is least sure of, and not many that are alike."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from tridic.classifier import Classifier
from tridic.models.scores import best_classes, values
from tridic.text.tokens import tokenize

SHORTLIST = 400
_WORDS_COMPARED = 60  # Of each field: enough to tell that two rows are alike.


def leads(classifier: Classifier, inputs: pl.DataFrame, labels: Sequence[str]) -> np.ndarray:
    """By how much each row's best class leads the second, in the least decided of the `labels` that apply to it."""
    parts = []
    for batch in classifier.batches([inputs]):
        scores, least = classifier.model.joint_scores(batch), np.full(batch.height, np.inf)
        for name in (name for name in labels if name in scores):
            second, best = np.partition(values(scores[name]), -2, axis=1)[:, -2:].T
            lead = best - second
            if classifier.labels[name].tags:
                lead = classifier.labels[name].answers(scores[name]).confidence
            if (condition := classifier.labels[name].applies_when) and condition[0] in labels:
                other, value = condition
                applies = best_classes(scores[other]) == classifier.labels[other].classes.index(value)
                lead = np.where(applies, lead, np.inf)
            least = np.minimum(least, lead)
        parts.append(least)
    return np.concatenate(parts)


def varied_order(shortlist: pl.DataFrame, fields: Sequence[str]) -> np.ndarray:
    """Reorder rows that come most useful first, so that each one pushes back those that share its rarer words."""
    vectors = _word_vectors(shortlist, fields)
    likeness = (vectors @ vectors.T).toarray().clip(0, 0.999)
    worth = np.linspace(1, 0, shortlist.height, endpoint=False)
    order = np.empty(shortlist.height, np.int64)
    for place in range(len(order)):
        order[place] = row = worth.argmax()
        worth *= 1 - likeness[row]
        worth[order[: place + 1]] = -1
    return order


def _word_vectors(table: pl.DataFrame, fields: Sequence[str]) -> csr_array:
    """Rows of length 1, with each word weighted by its rarity."""
    rows, words = [], []
    for field in fields:
        tokens = tokenize(table[field])
        owners = np.repeat(np.arange(table.height), np.diff(tokens.offsets))
        early = np.arange(len(owners)) - tokens.offsets[owners] < _WORDS_COMPARED
        rows.append(owners[early])
        words.append(tokens.hashes[early])
    distinct, columns = np.unique(np.concatenate(words), return_inverse=True)
    vectors = csr_array((np.ones(len(columns)), (np.concatenate(rows), columns)), (table.height, len(distinct)))
    vectors.data = np.log((table.height + 1) / np.bincount(vectors.indices))[vectors.indices]
    vectors.data /= np.repeat(np.sqrt(vectors.multiply(vectors).sum(axis=1)), np.diff(vectors.indptr))
    return vectors
