"""Ranking a row's tags and choosing those to give. Tables and single texts share it, and so agree to the last digit."""

import math

import numpy as np

from tridic.kernels import inlined, kernel
from tridic.models.scores import insert_ranked
from tridic.models.softmax import quick_exp

LEAST_LOGIT, LARGEST_LOGIT = np.float32(-30), np.float32(12)
_LARGEST_ODDS = math.exp(LARGEST_LOGIT)

Weights = tuple[float, float, float]  # For a tag's own log odds, for its rivals' strength, and a constant.


@inlined
def rank_tags(own: np.ndarray, weights: Weights, odds: np.ndarray, places: np.ndarray, ranked: np.ndarray) -> None:
    """From each tag's `own` log odds, the likeliest tags' `places` and probabilities. `odds` is room to work in."""
    for tag in range(len(own)):
        odds[tag] = quick_exp(min(max(own[tag], LEAST_LOGIT), LARGEST_LOGIT) - LARGEST_LOGIT)
    total = 0.0
    for rank in range(len(ranked)):
        ranked[rank] = -np.inf
    for tag in range(len(own)):
        total += odds[tag]
        insert_ranked(places, ranked, tag, tag, own[tag])
    # The rivals hardly change the order, so only the best tags are weighed against them.
    for rank in range(len(ranked)):
        tag = places[rank]
        rivals = math.log((total - odds[tag]) * _LARGEST_ODDS + 1)
        logit = weights[0] * own[tag] + weights[1] * rivals + weights[2]
        ranked[rank] = -np.inf
        insert_ranked(places, ranked, rank, tag, np.float32(1 / (1 + math.exp(-min(max(logit, -30.0), 30.0)))))


@inlined
def count_given(ranked: np.ndarray, cut: float, may_be_empty: bool) -> int:
    count = 0
    while count < len(ranked) and ranked[count] >= np.float32(cut):
        count += 1
    return count if may_be_empty else max(count, 1)


@inlined
def set_logit(ranked: np.ndarray, count: int) -> float:
    whole = 1.0
    for rank in range(len(ranked)):
        whole *= ranked[rank] if rank < count else 1.0 - ranked[rank]
    whole = min(max(whole, 1e-9), 1 - 1e-6)
    return math.log(whole / (1 - whole))


@kernel
def rank_rows(own: np.ndarray, weights: Weights, odds: np.ndarray, places: np.ndarray, ranked: np.ndarray) -> None:
    for row in range(len(own)):
        rank_tags(own[row], weights, odds, places[row], ranked[row])


@kernel
def count_rows(ranked: np.ndarray, cut: float, may_be_empty: bool, counts: np.ndarray) -> None:
    for row in range(len(counts)):
        counts[row] = count_given(ranked[row], cut, may_be_empty)


@kernel
def set_logits_of_rows(ranked: np.ndarray, counts: np.ndarray, logits: np.ndarray) -> None:
    for row in range(len(counts)):
        logits[row] = set_logit(ranked[row], counts[row])
