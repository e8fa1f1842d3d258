import numpy as np
import pytest
from scipy.special import softmax

from tridic.models.calibration import Calibration, prior_offsets


def sample(rows, seed, offsets=0):
    """Logits, and classes drawn from them."""
    random = np.random.default_rng(seed)
    logits = random.normal(0, 3, (rows, 5)).astype(np.float32)
    return logits, (logits + offsets + random.gumbel(size=logits.shape)).argmax(axis=1)


@pytest.mark.parametrize("distortion", [0.2, 1, 20])
def test_recovers_true_probabilities(distortion):
    logits, classes = sample(8000, 0)
    probabilities = Calibration.fit(logits * distortion, classes).probabilities(logits * distortion)
    assert np.abs(probabilities - softmax(logits, axis=1)).mean() < 0.01


@pytest.mark.parametrize("shift", [-3, 3])
def test_never_changes_the_order_of_classes(shift):
    logits = sample(500, 0)[0] / 3
    probabilities = Calibration(slope=0.5, shift=shift).probabilities(logits)
    assert (probabilities.argsort(axis=1) == logits.argsort(axis=1)).all()


def test_the_threshold_keeps_its_promise_on_new_rows():
    calibration, (logits, classes) = Calibration.fit(*sample(8000, 0)), sample(8000, 1)
    best, confidence = calibration.best(logits)
    accepted = confidence >= calibration.threshold(0.95)
    assert 0.95 <= (best == classes)[accepted].mean() < 0.97


def test_few_rows_promise_little():
    classes = np.arange(20) % 2
    calibration = Calibration.fit(np.eye(2, dtype=np.float32)[classes], classes)
    assert calibration.threshold(0.8) < 1 < calibration.threshold(0.9)
    assert calibration.best(np.eye(2, dtype=np.float32))[1].max() < 0.99


def test_finds_the_missing_priors():
    counts = np.array([1000, 300, 100, 30, 10])
    missing = 0.6 * (np.log(counts + 1) - np.log(counts + 1).mean())
    logits, classes = sample(5000, 0, missing)
    np.testing.assert_allclose(prior_offsets(logits / 3, classes, counts) * 3, missing, atol=0.15)


def test_few_rows_rarely_promise_more_than_new_rows_keep():
    new_logits, new_classes = sample(20_000, 1000)
    short = passed = 0
    for seed in range(60):
        calibration = Calibration.fit(*sample(200, seed))
        best, confidence = calibration.best(new_logits)
        unmarked = confidence >= calibration.threshold(0.9)
        short += unmarked.any() and (best == new_classes)[unmarked].mean() < 0.9
        passed += unmarked.mean() / 60
    assert short <= 6
    assert passed > 0.25


def test_rows_without_weight_do_not_calibrate():
    logits, classes = sample(1000, 0)
    wrong = np.concatenate([classes, (classes + 1) % 5])
    weights = np.repeat([1.0, 0.0], 1000)
    assert Calibration.fit(np.concatenate([logits, logits]), wrong, weights) == Calibration.fit(logits, classes)


def test_a_weighty_class_is_favoured_by_its_weight():
    logits, classes = sample(5000, 0)
    worth = np.array([10.0, 1, 1, 1, 1])
    offsets = prior_offsets(logits, classes, np.full(5, 1000), worth[classes], worth)
    assert offsets[0] - offsets[1] == pytest.approx(np.log(10), abs=0.2)
