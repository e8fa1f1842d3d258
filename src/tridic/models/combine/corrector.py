"""A network of one hidden layer that adds to given scores. It starts at adding nothing, so little data does no harm.

scikit-learn's MLPClassifier has no such path around the hidden layer, and wants all features in memory at once.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

# Features, the scores to mend, true classes and row weights, for the rows at these places.
Batch = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]

_BATCH_ROWS = 128
_EPOCHS = 8
_MOST_STEPS = 3000
_RATE = 0.01
_DECAY = 0.1


class Corrector(NamedTuple):
    first: np.ndarray
    first_bias: np.ndarray
    second: np.ndarray
    second_bias: np.ndarray

    def apply(self, features: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mended scores, and the hidden layer."""
        hidden = np.maximum(features @ self.first + self.first_bias, 0)
        return scores + hidden @ self.second + self.second_bias, hidden

    def averaged_with(self, other: "Corrector") -> "Corrector":
        return Corrector(
            np.hstack([self.first, other.first]),
            np.concatenate([self.first_bias, other.first_bias]),
            np.vstack([self.second, other.second]) / 2,
            (self.second_bias + other.second_bias) / 2,
        )

    @classmethod
    def fit(cls, batch: Batch, rows: int, hidden: int, random: np.random.Generator) -> Self:
        """Cross-entropy, by AdamW with a rate that falls to zero."""
        features, scores, _, _ = batch(np.arange(min(rows, 1)))
        first = random.normal(0, 0.1, (features.shape[1], hidden))
        shapes = (hidden, (hidden, scores.shape[1]), scores.shape[1])
        network = cls(first.astype(np.float32), *(np.zeros(shape, np.float32) for shape in shapes))
        means, squares = ([np.zeros_like(weights) for weights in network] for _ in range(2))
        order = np.concatenate([random.permutation(rows) for _ in range(_EPOCHS)])
        steps = min(_MOST_STEPS, len(order) // _BATCH_ROWS)
        for step in range(steps):
            gradients = network._gradients(*batch(order[step * _BATCH_ROWS : (step + 1) * _BATCH_ROWS]))
            rate = _RATE * (1 - step / steps)
            unbiased = (1 - 0.99 ** (step + 1)) ** 0.5 / (1 - 0.9 ** (step + 1))
            for weights, gradient, mean, square in zip(network, gradients, means, squares, strict=True):
                gradient += 1e-12  # Keeps the moments of unused weights out of the slow subnormal range.
                mean += 0.1 * (gradient - mean)
                square += 0.01 * (gradient * gradient - square)
                weights *= 1 - rate * _DECAY
                weights -= rate * unbiased * mean / (np.sqrt(square) + 1e-4)
        return network

    def _gradients(
        self, features: np.ndarray, scores: np.ndarray, targets: np.ndarray, weights: np.ndarray
    ) -> list[np.ndarray]:
        mended, hidden = self.apply(features, scores)
        errors = np.exp(mended - mended.max(axis=1, keepdims=True))
        errors /= errors.sum(axis=1, keepdims=True)
        errors[np.arange(len(targets)), targets] -= 1
        errors *= weights[:, None] / len(targets)
        hidden_errors = errors @ self.second.T * (hidden > 0)
        return [features.T @ hidden_errors, hidden_errors.sum(axis=0), hidden.T @ errors, errors.sum(axis=0)]
