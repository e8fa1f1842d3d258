"""How often the model is right on the rows that nobody has labelled."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tridic.evaluation.scores import accuracy_interval
from tridic.pipeline.memory.store import Answer

FEWEST_CHECKS = 10
_FEWEST_KEPT = 20


@dataclass(frozen=True)
class Estimate:
    checks: int
    accuracy: float | None = None
    low: float | None = None  # The ends of the 95% interval.
    high: float | None = None


def estimate_accuracy(answers: Sequence[Answer], label: str) -> Estimate:
    """From random rows alone: picked ones are the hardest, and a shown suggestion sways the answer.

    Each is judged by the guess that the model made before it learnt that row.
    """
    right = {
        answer.key: answer.guess[label] == answer.labels[label]
        for answer in answers
        if answer.origin == "random" and answer.guess.get(label) and answer.labels.get(label)
    }
    # The first two thirds judged a much weaker model.
    latest = np.array(list(right.values())[-max(len(right) // 3, _FEWEST_KEPT) :])
    if len(latest) < FEWEST_CHECKS:
        return Estimate(len(latest))
    return Estimate(len(latest), float(latest.mean()), *accuracy_interval(latest))
