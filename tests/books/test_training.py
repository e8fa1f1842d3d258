import subprocess
import sys

import numpy as np
import polars as pl
import pytest

from tridic.books.classify.sorting import classify_books
from tridic.books.classify.summary import PREDICTED
from tridic.books.classify.training import train_books
from tridic.books.starter import load_starter
from tridic.books.starter.records import check_records
from tridic.classifier import load
from tridic.errors import UsageError

ISBN = "9788020003584"
ELECTRICAL = ("ano", "Technika a strojírenství", "Střední škola")


def test_a_users_labels_win_and_carry_over_to_like_books(cli, tmp_path):
    series = [(None, f"Voltík a {topic}", *ELECTRICAL) for topic in ("baterie", "žárovka", "cívka", "motor", "zásuvka")]
    sheet = [
        *series,
        (None, "Hravá matematika 6", "ne", None, None),
        (ISBN, "Modrá kniha", *ELECTRICAL),
        (ISBN, "Tajemství modré vily", None, None, None),
        (None, "Fyzika pro 7. ročník", "ne", None, None),
    ]
    pl.DataFrame(sheet, ["isbn", "title", "textbook", "subject", "level"], orient="row").write_csv(
        tmp_path / "sheet.csv"
    )
    corrected = classify_books(["Fyzika pro 7. ročník"]).with_columns(level_predicted=pl.lit("Střední škola"))
    corrected.write_csv(tmp_path / "later.csv")
    done = cli("books", "train", tmp_path / "sheet.csv", tmp_path / "later.csv", "-o", tmp_path / "own.tridic")
    assert done.code == 0, done.err
    expected = {
        "Hravá matematika 6": ("ne", None, None),
        "Tajemství modré vily": ELECTRICAL,
        "Fyzika pro 7. ročník": ("ano", "Fyzika a geologie", "Střední škola"),
        "Voltík a vypínač": ELECTRICAL,
        "Dějepis pro 8. ročník ZŠ": ("ano", "Dějepis", "2. stupeň ZŠ"),
    }
    assert classify_books(["Voltík a vypínač"])["textbook_predicted"][0] == "ne"
    assert classify_books(list(expected), model=tmp_path / "own.tridic").select(PREDICTED).rows() == list(
        expected.values()
    )
    assert load(tmp_path / "own.tridic").roles.optional


def test_another_kind_learns_too_and_one_id_may_be_two_books():
    own = [
        {"id": "1", "title": "Voltík a baterie", "textbook": "ano", "subject": "Chemie"},
        {"id": "1", "title": "Brumbambule", "textbook": "ne"},
    ]
    model = train_books(own, model="bayes")
    assert model.model.kind == "bayes"
    assert classify_books(own, model=model)["textbook_predicted"].to_list() == ["ano", "ne"]


def test_a_wrong_kind_is_refused_before_any_reading():
    with pytest.raises(UsageError, match="quick"):
        train_books("absent.xlsx", model="quick")


def test_a_class_of_the_shops_own_is_learnt():
    titles = ["Latinská mluvnice pro mediky", "Latinská cvičení pro mediky", "Latinská četba pro mediky"]
    model = train_books(pl.DataFrame({"title": titles, "subject": "Latina", "level": "Vysoká škola"}))
    found = model.predict(["Latinská slovíčka pro mediky"])
    assert found["subject_predicted", "level_predicted"].row(0) == ("Latina", "Vysoká škola")
    assert model.predict_one({"title": "Latinská slovíčka pro mediky"})["subject_predicted"] == "Latina"
    assert model.info()["labels"]["subject"]["classes"]["Latina"] == 3
    assert "latinská" in model.predict(titles, explain=True)["subject_explanation"][0].lower()


def test_teaching_leaves_other_books_as_they_were():
    own = pl.DataFrame({"title": ["Voltík a baterie", "Voltík a cívka"], "subject": "Elektro", "level": "Učiliště"})
    taught, starter, books = train_books(own), load_starter(), check_records()
    before, after = (model.predict(books, precision=0.9) for model in (starter, taught))
    assert (before.select(PREDICTED).hash_rows() == after.select(PREDICTED).hash_rows()).mean() > 0.99
    assert (before["textbook_confidence"] - after["textbook_confidence"]).abs().mean() < 0.005
    assert (before["level_review"] == after["level_review"]).mean() > 0.98
    assert len(taught.seen) == len(starter.seen) + 2


def test_a_row_that_is_right_already_changes_no_word_that_the_starter_must_spell():
    own = pl.DataFrame({"title": ["Matematika pro 7. ročník základní školy - učebnice zlomkologie"], "textbook": "ano"})
    books = pl.DataFrame({"title": ["Zlomkologie", "Chemikologie"], "description": [None, "zlomkologie"]})
    before, after = (model.probabilities(books)["subject"] for model in (load_starter(), train_books(own)))
    np.testing.assert_allclose(after, before, atol=0.02)


def test_taught_words_are_no_longer_unlike_the_training_rows():
    titles = ["Xwqzt brrmpf", "Xwqzt grrnk"]
    taught = train_books(pl.DataFrame({"title": titles, "subject": "Elektro", "level": "Střední škola"}))
    before, after = (model.predict(titles, precision=0.5)["textbook_review"] for model in (load_starter(), taught))
    assert before.all() and not after.any()


def test_like_titles_with_unlike_labels_are_told_apart():
    books = check_records().filter(textbook="ano").gather_every(25)
    own = pl.concat([books, books.with_columns(pl.col("title") + " 2", level=pl.lit("Autoškola"))])
    assert train_books(own).predict(own)["level_predicted"].to_list() == own["level"].to_list()


def test_teaching_needs_neither_scipy_nor_the_starters_generated_records():
    code = """
import sys
from tridic.books import train_books
from tridic.books.starter.records import starter_records
train_books([{"title": "Voltík a baterie", "textbook": "ano"}])
assert not starter_records.cache_info().misses and "scipy.sparse" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)
