"""Model files of every released format open, and predict as they did. Never remake these files; add new ones."""

from pathlib import Path

import numpy as np
import pytest

import tridic

STORED = sorted((Path(__file__).parent / "stored").glob("*.tridic"))


@pytest.mark.parametrize("path", STORED, ids=lambda path: path.stem)
def test_predicts_as_when_it_was_saved(path):
    expected = tridic.read_table(path.with_suffix(".csv"))
    classifier = tridic.load(path)
    result = classifier.predict(expected.select(classifier.roles.inputs), explain=True)
    assert result.columns == expected.columns
    for column in result:
        if column.name.endswith("_confidence"):
            np.testing.assert_allclose(column, expected[column.name].cast(float), atol=1e-3)
        else:
            assert column.to_list() == expected[column.name].to_list()
