import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.contingency_tables import mcnemar as their_mcnemar
from statsmodels.stats.multitest import multipletests

from tridic.evaluation.significance import holm, mcnemar, paired_t_tests


def test_t_tests_agree_with_scipy():
    first, second = np.random.default_rng(0).normal([[0.8], [0.79]], 0.02, (2, 25))
    tests, plain = paired_t_tests(first, second, folds=5), stats.ttest_rel(first, second)
    assert tests["p_plain"] == pytest.approx(plain.pvalue)
    widening = np.sqrt(1 + 25 / 4)
    assert tests["p_corrected"] == pytest.approx(2 * stats.t.sf(abs(plain.statistic) / widening, 24))
    reach = np.ptp(plain.confidence_interval()) / 2 * widening
    assert tests["difference_interval"] == pytest.approx([tests["difference"] - reach, tests["difference"] + reach])


def test_equal_scores_are_no_evidence():
    tests = paired_t_tests([0.5, 0.7], [0.5, 0.7], folds=2)
    assert (tests["p_plain"], tests["p_corrected"]) == (1, 1)


@pytest.mark.parametrize(("only_a", "only_b"), [(0, 0), (0, 6), (7, 7), (30, 12), (480, 560)])
def test_mcnemar_agrees_with_statsmodels(only_a, only_b):
    first, second = np.repeat([[1, 1, 0], [1, 0, 1]], [50, only_a, only_b], axis=1).astype(bool)
    test = mcnemar(first, second)
    assert test["p_mcnemar"] == test["p_corrected"] == pytest.approx(their_mcnemar([[50, only_a], [only_b, 0]]).pvalue)


def test_copies_within_a_group_add_no_evidence():
    first, second = np.random.default_rng(0).random((2, 200)) < [[0.8], [0.7]]
    copied = mcnemar(first.repeat(10), second.repeat(10), np.arange(200).repeat(10))
    assert copied["p_corrected"] == pytest.approx(mcnemar(first, second)["p_mcnemar"], rel=0.05)
    assert copied["p_mcnemar"] < copied["p_corrected"] / 10


def test_holm_agrees_with_statsmodels():
    p_values = [0.04, 0.001, 0.03, 0.6, 0.03, 0.9]
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])
