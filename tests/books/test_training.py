import polars as pl
import pytest

from tridic.books.classify.sorting import classify_books
from tridic.books.classify.summary import PREDICTED
from tridic.books.classify.training import train_books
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
