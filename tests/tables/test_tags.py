import polars as pl
import pytest

from tridic.tables.labels import clean_labels
from tridic.tables.tags import clean_tags, holds_tags, tag_matrix


@pytest.mark.parametrize(
    "cell",
    ["joy; love", "love;joy", " love ; joy ;", "joy; love; Joy", "love\r\njoy", '["love", "joy"]', "['joy', 'love']"],
)
def test_a_set_reads_alike_however_it_is_typed(cell):
    assert clean_tags(pl.Series("*", [cell, "joy", "joy"]))[0] == "joy; love"


def test_no_tags_differ_from_no_answer():
    assert clean_tags(pl.Series([None, " ", ";", "[]", "a"])).to_list() == [None, None, "", "", "a"]
    assert clean_tags(pl.Series([None], dtype=pl.String)).to_list() == [None]


@pytest.mark.parametrize("tag", ["Food &amp; Drink", "Detektivky, krimi", "[draft]", "[1] intro", "A | B"])
def test_a_tag_stays_whole(tag):
    assert clean_tags(pl.Series([tag])).item() == tag


def test_the_matrix_leaves_unknown_tags_out():
    matrix = tag_matrix(pl.Series(["b; A; a", None, "x", "c"]), ["a", "b", "c"])
    assert matrix.toarray().tolist() == [[1, 1, 0], [0, 0, 0], [0, 0, 0], [0, 0, 1]]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["joy", "love", "joy; love", "fear; joy", "fear"], True),
        (["red; round", "red; square", "blue; round", "blue; square"], True),
        (["Science; technology", "Art", "Sport"] * 9, False),
        (["Food; drink | Wine", "Food; drink | Beer", "Toys | Cars"] * 9, False),
        (["a", "b"] * 200 + ["a; b"] * 2, False),
    ],
)
def test_lists_are_told_from_names_with_a_semicolon(cells, expected):
    assert holds_tags(pl.Series(cells)) is expected


def test_spellings_of_a_number_or_a_path_are_one_class():
    cells = pl.Series(["1", "1", "1.0", "1.10", "1.1", "A | B", "A | B", "A|B"])
    assert clean_labels(cells, is_pair=False).to_list() == ["1", "1", "1", "1.10", "1.1", "A | B", "A | B", "A | B"]
