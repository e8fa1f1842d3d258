import numpy as np
import polars as pl
import pytest

from tridic.examples import read_examples
from tridic.tables.roles import Roles
from tridic.tables.splits import deal, link_rows


def test_rows_are_linked_through_other_rows_but_not_by_empty_keys():
    groups = link_rows([np.array([1, 1, 2, 0, 0]), np.array([0, 7, 7, 0, 0])], 5)
    assert groups.tolist() == [0, 0, 0, 1, 2]


@pytest.mark.parametrize("seed", range(3))
def test_folds_keep_groups_whole_and_classes_even(seed):
    groups = np.random.default_rng(seed).integers(1500, size=5000)
    classes = np.minimum(groups % 10, 3)
    folds = deal(groups, classes, [1] * 5, seed)
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
    for number in range(4):
        np.testing.assert_allclose(np.bincount(folds[classes == number]) / (classes == number).sum(), 0.2, atol=0.025)


def test_duplicates_and_premises_stay_together():
    rows = [{"premise": p, "hypothesis": h, "label": "x"} for p, h in (("a", "b"), ("A", "c"), ("d", "b"))]
    assert read_examples(rows, "label").groups.tolist() == [0, 0, 1]


def test_only_whole_dialogues_are_duplicates():
    texts = ["hi", "okay", "bye", "okay", "hi", "okay", "okay", "hi"]
    table = pl.DataFrame({"d": list("11223344"), "text": texts, "act": ["x"] * 8})
    assert read_examples(table, "act", Roles.of("text", dialogue="d")).groups.tolist() == [0, 0, 1, 1, 0, 0, 2, 2]


def test_a_repeated_text_does_not_chain_all_groups():
    rows = [{"g": str(g), "text": text, "act": "x"} for g in range(6) for text in ("okay", f"word {g}")]
    assert len(set(read_examples(rows, "act", Roles.of("text", group="g")).groups)) == 6
