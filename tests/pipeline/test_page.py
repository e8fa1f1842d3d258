"""Corrections on the page: two people, and what a dropped workbook brings."""

import shutil
from pathlib import Path

import polars as pl
import pytest

from tridic.books import classify_file
from tridic.labelling import export_labels
from tridic.pipeline.memory.store import ClashError


@pytest.fixture
def catalogue(tmp_path):
    pl.DataFrame({"Kód": ["A", "B"], "Název": ["Matematika pro 7. ročník ZŠ", "Babička"]}).write_csv(
        path := tmp_path / "katalog.csv"
    )
    return path


def first_row(review):
    return review.rows(pl.Series([0]))[0]


def test_confirming_a_row_that_another_has_changed_meanwhile_is_a_clash(page, catalogue):
    review = page(catalogue)
    seen = first_row(review).revision
    review.correct(0, {"subject": "Chemie"}, "Jana", seen)
    with pytest.raises(ClashError, match="Jana has meanwhile set subject to 'Chemie'"):
        review.correct(0, {}, "Petr", seen)
    review.correct(0, {}, "jana", seen)
    seen = first_row(review).revision
    for name in ("Petr", "Eva"):
        review.correct(0, {}, name, seen)
    assert (first_row(review).labels["subject"], first_row(review).checked) == ("Chemie", True)


def test_a_grade_from_a_workbook_is_exported_and_can_be_taken_back(page, catalogue, tmp_path, spreadsheet):
    classify_file(catalogue, path := tmp_path / "checked.xlsx")
    with spreadsheet(path) as rows:
        rows[0] |= {"grade_predicted": 8, "subject_predicted": "Chemie"}
    review = page(path)
    assert export_labels(tmp_path / "corrections.sqlite").select("textbook", "grade").rows() == [("ano", "8")]
    review.correct(0, None, "Jana")
    assert (first_row(review).derived["grade"], review.summary()["touched"]) == ("7", 0)
    assert page(path).summary()["touched"] == 0


def test_books_that_were_corrected_in_format_1_survive_new_prices(page, tmp_path):
    """The release stored every label of a corrected row, and none for those that a switch to `ne` had erased."""
    shutil.copy(Path(__file__).with_name("format-1-books.db"), tmp_path / "corrections.sqlite")
    titles = ["Babička", "Matematika pro 7. ročník ZŠ", "Čítanka", "Čítanka"]
    pl.DataFrame({"Kód": ["D", "C", "B2", "B1"], "Název": titles, "Cena": 9}).write_csv(path := tmp_path / "new.csv")
    review = page(path)
    assert [[row.labels[label] for label in row.checked_labels] for row in review.rows(review.find({}))] == [
        [],
        ["ano"],
        ["ne"],
        ["ano", "Chemie", "Autoškola"],
    ]
