import openpyxl
import polars as pl
import pytest

from tridic.books.classify.sorter import PREDICTED
from tridic.books.classify.sorting import classify_books, classify_file
from tridic.books.sheet import make_sheet
from tridic.errors import InputError

ISBN, OTHER_ISBN = "9788020003584", "9780306406157"
MATHS, NOVEL = "Matematika pro 7. ročník ZŠ", "Vražda na starém zámku"
CORRECTED, NO_TEXTBOOK = ("ano", "Chemie", "Střední škola"), ("ne", None, None)
CORRECTION = dict(zip(PREDICTED, CORRECTED, strict=True))


def outcome(book, checked):
    out = classify_books([book], known=[checked | CORRECTION])
    return out.select(PREDICTED).row(0), out["known"][0], out["review"][0]


def test_a_workbook_corrected_in_a_spreadsheet_holds_next_week(tmp_path):
    week = [{"Kód": "007", "Název": NOVEL, "Cena": "99"}, {"Kód": "7", "Název": MATHS, "Cena": "80"}]
    classify_file(week, tmp_path / "checked.xlsx")
    workbook = openpyxl.load_workbook(tmp_path / "checked.xlsx")
    sheet = workbook["Knihy"]
    sheet["D2"], sheet["E2"], sheet["F2"], sheet["D3"] = *CORRECTED, "NE"
    workbook.save(tmp_path / "checked.xlsx")
    later = [{"Kód": "8", "Název": "Čítanka", "Cena": "1"}, *({**book, "Cena": "120"} for book in reversed(week))]
    summary = classify_file(later, tmp_path / "out.csv", known=tmp_path / "checked.xlsx")
    out = pl.read_csv(tmp_path / "out.csv")
    assert out.select(PREDICTED).rows()[1:] == [NO_TEXTBOOK, CORRECTED]
    assert out.select("known", "review").rows() == [(False, True), (True, False), (True, False)]
    assert out["subject_confidence"][1:].to_list() == [None, 1]
    assert "Checked before: 2. New or changed: 1." in str(summary)


@pytest.mark.parametrize(
    ("book", "checked", "expected"),
    [
        ({"EAN": ISBN, "Název": NOVEL.upper()}, {"isbn": "80-200-0358-4", "title": NOVEL}, (CORRECTED, True, False)),
        ({"title": NOVEL, "Autor": "Jan Novák"}, {"title": NOVEL, "authors": "JAN NOVAK"}, (CORRECTED, True, False)),
        ({"isbn": ISBN, "title": f"{NOVEL} 2"}, {"isbn": ISBN, "title": NOVEL}, (CORRECTED, False, True)),
        ({"id": "1", "title": NOVEL}, {"id": "1", "title": MATHS}, (NO_TEXTBOOK, False, True)),
        ({"id": "2", "title": NOVEL}, {"id": "1", "title": NOVEL}, (CORRECTED, True, True)),
        ({"title": NOVEL, "authors": "Jan Novák"}, {"title": NOVEL}, (CORRECTED, True, True)),
        (
            {"title": NOVEL, "authors": "Jan Novák"},
            {"title": NOVEL, "authors": "Eva Malá"},
            (NO_TEXTBOOK, False, False),
        ),
        ({"isbn": ISBN, "title": NOVEL}, {"isbn": OTHER_ISBN, "title": NOVEL}, (NO_TEXTBOOK, False, False)),
    ],
    ids=[
        "isbn",
        "title and author",
        "new title",
        "id reused",
        "new id",
        "checked without author",
        "another author",
        "another isbn",
    ],
)
def test_how_a_row_is_recognised(book, checked, expected):
    assert outcome(book, checked) == expected


def test_copies_keep_their_own_labels_and_a_new_copy_takes_the_correction():
    copies = [{"id": number, "isbn": ISBN, "title": NOVEL} for number in "123"]
    checked = [copies[0] | {"textbook_predicted": "ne"}, copies[1] | CORRECTION]
    assert classify_books(copies, known=checked).select(PREDICTED).rows() == [NO_TEXTBOOK, CORRECTED, CORRECTED]


def test_a_sheets_label_holds_for_every_record_of_the_book():
    records = pl.DataFrame({"isbn": ISBN, "title": [NOVEL, f"{NOVEL} (vázaná)"]})
    sheet = make_sheet(records).with_columns(textbook=pl.lit("ano"), subject=pl.lit("chemie"), level=pl.lit("SŠ"))
    assert classify_books(records, known=sheet).select(*PREDICTED, "review").rows() == [(*CORRECTED, False)] * 2


def test_a_textbook_left_without_a_subject_stays_marked():
    out = classify_books([NOVEL], known=[{"title": NOVEL, "textbook": "ano"}])
    assert out.select(*PREDICTED, "review").row(0) == ("ano", None, None, True)


def test_a_file_that_was_never_labelled_is_refused():
    with pytest.raises(InputError, match="no column 'textbook'"):
        classify_books([NOVEL], known=[{"title": NOVEL}])
    with pytest.raises(InputError, match="no row with a label"):
        classify_books([NOVEL], known=make_sheet([{"title": NOVEL}]))
