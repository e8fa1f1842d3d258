import polars as pl
import pytest
from rapidfuzz.distance import Levenshtein

from tridic.text.noise import misread

TEXTS = pl.Series("text", ["okay that's lovely, thank you " * 100, None, "", "děkuji 42"])


def test_about_the_given_share_is_misread():
    noisy = misread(TEXTS, 0.2)
    assert Levenshtein.normalized_distance(noisy[0], TEXTS[0]) == pytest.approx(0.17, abs=0.03)
    assert noisy[1:3].to_list() == [None, ""]
    assert noisy[3].endswith("42")


def test_the_seed_settles_it():
    assert misread(TEXTS, 0).equals(TEXTS)
    assert misread(TEXTS, 0.2, seed=1).equals(misread(TEXTS, 0.2, seed=1))
    assert not misread(TEXTS, 0.2, seed=1).equals(misread(TEXTS, 0.2, seed=2))
