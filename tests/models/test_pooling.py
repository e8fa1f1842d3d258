import numpy as np
import pytest
from scipy.sparse import csr_array

from tridic.models.combine.pooling import Pool, Truth
from tridic.models.combine.shortlists import best_first
from tridic.models.scores import best_classes

COUNTS = np.array([600, 300, 100])

SHARES = COUNTS / COUNTS.sum()


def truth_of(targets):
    return Truth(csr_array(np.eye(len(COUNTS))[targets]), np.ones(len(targets)))


def witnesses(rows, strengths, seed=0):
    """Each member sees the class through noise of its own, and gives the right posterior for what it sees."""
    random = np.random.default_rng(seed)
    targets = random.choice(3, rows, p=COUNTS / COUNTS.sum())
    seen = [strength * np.eye(3)[targets] + random.normal(size=(rows, 3)) for strength in strengths]
    return [(s * own + np.log(COUNTS)).astype(np.float32) for s, own in zip(strengths, seen, strict=True)], targets


def test_independent_evidence_adds_up_and_the_prior_counts_once():
    scores, targets = witnesses(8000, [1.5, 1.0])
    pool = Pool.fit(scores, truth_of(targets), SHARES, linear=2)
    assert [*pool.weights, pool.prior_weight] == pytest.approx([1, 1, 1], abs=0.1)
    assert np.mean(pool.mix(scores).argmax(axis=1) == targets) > np.mean(scores[0].argmax(axis=1) == targets) + 0.03


def test_a_copy_shares_the_weight_of_its_original():
    scores, targets = witnesses(8000, [1.5])
    assert Pool.fit(scores * 2, truth_of(targets), SHARES, linear=2).weights == pytest.approx([0.5, 0.5], abs=0.05)


def test_a_member_that_scored_few_rows_is_weighed_on_those():
    scores, targets = witnesses(8000, [1.0, 1.0, 2.0])
    scores[2][2000:] = np.nan
    assert Pool.fit(scores, truth_of(targets), SHARES, linear=2).weights == pytest.approx([1, 1, 1], abs=0.15)


def test_with_no_rows_members_count_alike():
    scores, targets = witnesses(0, [1.0, 2.0])
    assert Pool.fit(scores, truth_of(targets), SHARES, linear=2).weights == (0.5, 0.5)


def test_shortlists_are_pooled_as_whole_scores_are():
    scores, targets = witnesses(4000, [1.0, 1.0, 2.0])
    lists = [best_first(scores[0], len(COUNTS)), best_first(scores[1], len(COUNTS)), scores[2]]
    whole, listed = (Pool.fit(each, truth_of(targets), SHARES, linear=2).mix(each) for each in (scores, lists))
    assert (best_classes(listed) == whole.argmax(axis=1)).mean() > 0.999


def test_independent_evidence_for_tags_adds_up():
    random, shares = np.random.default_rng(0), np.array([0.4, 0.2, 0.1])
    has_tag = random.random((4000, 3)) < shares
    scores = [(1.5 * has_tag + random.normal(size=has_tag.shape)).astype(np.float32) for _ in range(2)]
    pool = Pool.fit(scores, Truth(csr_array(has_tag), np.ones(4000), are_tags=True), shares, linear=2)
    assert (*pool.weights, pool.prior_weight) == pytest.approx([1, 1, 1], abs=0.15)
