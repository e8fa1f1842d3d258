import os
import shutil
from pathlib import Path

import openpyxl
import polars as pl
import pytest

import tridic
from tridic.books import classify_books, classify_file, make_sheet
from tridic.books.classify.summary import PREDICTED
from tridic.errors import InputError, UsageError
from tridic.pipeline.files import predict_file
from tridic.tables import ReadOptions, read_table, write_table

ISBN, OTHER_ISBN = "9788020003584", "9780306406157"
MATHS, NOVEL, DOUBTFUL = "Matematika pro 7. ročník ZŠ", "Vražda na starém zámku", "Geometrie"
CORRECTED, NO_TEXTBOOK = ("ano", "Chemie", "Střední škola"), ("ne", None, None)
CORRECTION = dict(zip(PREDICTED, CORRECTED, strict=True))
WEEK = [{"Kód": code, "Název": title} for code, title in enumerate([NOVEL, MATHS, DOUBTFUL, "Matematika 12"], 1)]


def checked_labels(table):
    """For each row, the labels that count as checked."""
    names = [name.removesuffix("_predicted") for name in PREDICTED]
    return [
        {name: row[f"{name}_predicted"] for name in names if row["known"] and row[f"{name}_confidence"] == 1}
        for row in table.to_dicts()
    ]


@pytest.fixture(params=["xlsx", "csv"])
def edited(request, tmp_path, spreadsheet):
    """Sort WEEK into a file and change some cells there, given by row."""

    def edit(changes, **options):
        path = tmp_path / f"checked.{request.param}"
        classify_file(WEEK, path, **options)
        if request.param == "csv":
            rows = [row | changes.get(number, {}) for number, row in enumerate(read_table(path).to_dicts())]
            write_table(pl.DataFrame(rows[::-1]), path)
        else:
            with spreadsheet(path) as rows:
                rows[:] = [row | changes.get(number, {}) for number, row in enumerate(rows)][::-1]
        return path

    return edit


def test_only_changed_cells_and_cleared_marks_are_checked(edited, caplog, tmp_path):
    fresh = classify_books(WEEK)
    known = edited({1: {"subject_predicted": "chemie"}, 2: {"review": None}})
    expected = [
        {},
        {"subject": "Chemie"},
        dict(zip(("textbook", "subject", "level"), fresh.select(PREDICTED).row(2), strict=True)),
        {},
    ]
    for week in range(2):
        with caplog.at_level("INFO"):
            out = classify_books([book | {"Cena": week} for book in WEEK], known=known)
        assert checked_labels(out) == expected
        assert out["review"].to_list() == [False, False, False, True]
        assert "2 rows are checked; 2 rows were left alone" in caplog.text
        classify_file(WEEK, later := tmp_path / f"{week}{known.suffix}", known=known)
        known = later


def test_a_book_that_left_comes_back_with_its_labels_and_notes(edited, tmp_path):
    known = edited({0: CORRECTION | {"Poznámka": "police 3"}, 1: {"Poznámka": "objednat"}})
    for week in range(2):
        classify_file(WEEK[1:], later := tmp_path / f"{week}{known.suffix}", known=known)
        known = later
    out = classify_books(WEEK, known=known)
    assert (out.select(PREDICTED).row(0), out["known"][0]) == (CORRECTED, True)
    assert out["Poznámka"].to_list() == ["police 3", "objednat", None, None]


def test_a_subject_on_a_row_that_says_ne_is_kept_and_marked(edited):
    row = classify_books(WEEK, known=edited({0: {"subject_predicted": "Dějepis"}})).row(0, named=True)
    assert (row["subject_predicted"], row["review"]) == ("Dějepis", True)
    assert row["reason"].startswith("A subject is filled in")


def test_a_book_turned_to_no_textbook_loses_the_model_s_subject(edited):
    out = classify_books(WEEK, known=edited({1: {"textbook_predicted": "ne"}}))
    assert out.select(*PREDICTED, "review").row(1) == (*NO_TEXTBOOK, False)


def test_a_corrected_category_is_used_and_others_follow_the_rules(edited):
    rules = [{"textbook": "ano", "category": "Učebnice | {subject}"}]
    known = edited({1: {"category_predicted": "Výprodej"}, 2: {"subject_predicted": "Chemie"}}, categories=rules)
    out = classify_books(WEEK, known=known, categories=rules)
    assert out["category_predicted"].to_list()[:3] == [None, "Výprodej", "Učebnice | Chemie"]


def test_an_output_with_changes_is_not_overwritten_unless_they_are_known(edited, tmp_path):
    path = edited({1: {"subject_predicted": "Chemie"}})
    before = path.read_bytes()
    with pytest.raises(UsageError, match="pass this file as --known"):
        classify_file(WEEK, path)
    assert path.read_bytes() == before
    later = tmp_path / f"later{path.suffix}"
    for _ in range(2):
        classify_file(WEEK, later, known=path)
    with pytest.raises(UsageError, match="holds changes"):
        classify_file(WEEK, later)


def test_an_output_that_was_only_saved_is_overwritten(edited):
    assert classify_file(WEEK[:2], edited({})).rows == 2


def test_sorting_only_the_visible_columns_invents_nothing(tmp_path, spreadsheet):
    classify_file(WEEK, path := tmp_path / "checked.xlsx")
    with spreadsheet(path) as rows:
        rows[1]["level_predicted"] = "Autoškola"
        rows[:] = [row | {"tridic_state": old["tridic_state"]} for row, old in zip(rows[::-1], rows, strict=True)]
    assert checked_labels(classify_books(WEEK, known=path)) == [{}, {"level": "Autoškola"}, {}, {}]


def test_marking_a_checked_row_again_takes_the_check_back(tmp_path, spreadsheet):
    classify_file(WEEK, path := tmp_path / "checked.xlsx", known=[WEEK[0] | CORRECTION])
    with spreadsheet(path) as rows:
        rows[0]["review"] = True
    assert classify_books(WEEK, known=path).select(*PREDICTED, "known").row(0) == (*NO_TEXTBOOK, False)


def test_the_later_check_wins_in_any_order_of_workbooks(tmp_path, spreadsheet, caplog):
    paths = [tmp_path / "jana.xlsx", tmp_path / "petr.xlsx"]
    classify_file(WEEK, paths[0])
    shutil.copy(*paths)
    for path, changes in zip(
        paths,
        ({"subject_predicted": "Chemie", "level_predicted": "Autoškola"}, {"subject_predicted": "Zeměpis"}),
        strict=True,
    ):
        with spreadsheet(path) as rows:
            rows[1] |= changes
    for order in (paths, paths[::-1]):
        assert checked_labels(classify_books(WEEK, known=order))[1] == {"subject": "Zeměpis", "level": "Autoškola"}
    assert "is now 'Zeměpis', not 'Chemie'" in caplog.text


def test_of_two_plain_tables_the_one_named_later_wins(tmp_path):
    for name in ("Chemie", "Zeměpis"):
        write_table(pl.DataFrame([WEEK[1] | {"subject": name}]), tmp_path / f"{name}.csv")
    out = classify_books(WEEK, known=[tmp_path / "Zeměpis.csv", tmp_path / "Chemie.csv"])
    assert out["subject_predicted"][1] == "Chemie"


def test_another_model_s_answers_are_not_taken_for_corrections(tmp_path):
    old = classify_books(WEEK)
    second = tridic.books.starter.load_starter().predict([DOUBTFUL], top=2)["level_predicted_2"].item()
    old = old.with_columns(old["level_predicted"].scatter(2, second), old["level_confidence"].scatter(2, 0.4321))
    write_table(old, path := tmp_path / "old.csv")
    row = classify_books(WEEK, known=path).row(2, named=True)
    assert (row["level_predicted"], row["known"], row["review"]) == (second, False, True)
    classify_file(WEEK, path)


SAME, GUESS = (CORRECTED, True, False), (CORRECTED, False, True)
MARKED, APART = (NO_TEXTBOOK, False, True), (NO_TEXTBOOK, False, False)


@pytest.mark.parametrize(
    ("book", "checked", "expected"),
    [
        ({"EAN": ISBN, "Název": NOVEL.upper()}, {"isbn": "80-200-0358-4"}, SAME),
        ({"Kód": "007", "Anotace": "nová", "Nakladatel": "Argo"}, {"id": "7", "publisher": "Host"}, SAME),
        ({"isbn": ISBN, "title": f"{NOVEL} (vázaná)"}, {"isbn": ISBN}, SAME),
        ({"Autor": "Jan Novák", "Kategorie": "Detektivky"}, {"authors": "JAN NOVAK"}, SAME),
        ({"isbn": ISBN, "title": f"{NOVEL} 2"}, {"isbn": ISBN}, GUESS),
        ({"isbn": ISBN, "id": "2"}, {"isbn": ISBN, "id": "1"}, GUESS),
        ({"authors": "Jan Novák"}, {}, GUESS),
        ({"id": "1"}, {"id": "1", "title": MATHS}, MARKED),
        ({"id": "2"}, {"id": "1"}, MARKED),
        ({"publisher": "Ikar"}, {"publisher": "Fraus"}, MARKED),
        ({"authors": "Jan Novák"}, {"authors": "Eva Malá"}, APART),
        ({"isbn": ISBN}, {"isbn": OTHER_ISBN}, APART),
    ],
    ids=str,
)
def test_how_a_row_is_recognised(book, checked, expected):
    book = book if "Název" in book else {"title": NOVEL} | book
    out = classify_books([book], known=[{"title": NOVEL} | checked | CORRECTION])
    assert (out.select(PREDICTED).row(0), out["known"][0], out["review"][0]) == expected
    assert (out["subject_confidence"][0] == 1) == (expected == SAME)


def test_copies_keep_their_own_labels_and_one_that_could_be_either_is_marked():
    copies = [{"id": number, "isbn": ISBN, "title": NOVEL} for number in "12"]
    checked = [copies[0] | {"textbook_predicted": "ne"}, copies[1] | CORRECTION]
    out = classify_books([*copies, {"isbn": ISBN, "title": NOVEL}], known=checked)
    assert out.select(PREDICTED).rows()[:2] == [NO_TEXTBOOK, CORRECTED]
    assert out.select("known", "review").rows() == [(True, False), (True, False), (False, True)]


def test_namesakes_without_ids_are_told_apart_among_thousands():
    books = [{"title": "Čítanka", "publisher": f"Nakladatel {number}"} for number in range(3000)]
    checked = [book | {"subject": ("Chemie", "Zeměpis")[number % 2]} for number, book in enumerate(books)]
    out = classify_books([book | {"Cena": 1} for book in books], known=checked)
    assert out["subject_predicted"].to_list() == ["Chemie", "Zeměpis"] * 1500


def test_a_sheets_label_holds_for_every_record_of_the_book():
    records = pl.DataFrame({"isbn": ISBN, "title": [NOVEL, f"{NOVEL} (vázaná)"]})
    sheet = make_sheet(records).with_columns(textbook=pl.lit("ano"), subject=pl.lit("chemie"), level=pl.lit("SŠ"))
    assert classify_books(records, known=sheet).select(*PREDICTED, "review").rows() == [(*CORRECTED, False)] * 2


def test_a_textbook_left_without_a_subject_gets_a_guess_and_a_mark():
    row = classify_books([NOVEL], known=[{"title": NOVEL, "textbook": "ano"}]).row(0, named=True)
    assert row["subject_predicted"] and row["subject_confidence"] < 1
    assert row["reason"].startswith("The subject is missing")


def test_a_file_that_was_never_labelled_is_refused():
    with pytest.raises(InputError, match="no column 'textbook'"):
        classify_books([NOVEL], known=[{"title": NOVEL}])
    with pytest.raises(InputError, match="no row with a label"):
        classify_books([NOVEL], known=make_sheet([{"title": NOVEL}]))


def test_any_model_remembers_through_predict(cli, tmp_path, spreadsheet):
    model, first, second = tmp_path / "model.tridic", tmp_path / "first.xlsx", tmp_path / "second.csv"
    examples = read_table(Path(__file__).parents[2] / "examples" / "dotazy.csv")
    tridic.train(examples, "oddělení", text="dotaz").save(model)
    write_table(pl.DataFrame({"dotaz": ["Chci byt", "Chci být", "xyz"]}), data := tmp_path / "new.csv")
    assert cli("predict", model, data, "--precision", "0.95", "-o", first).code == 0
    with spreadsheet(first) as rows:
        rows[0]["oddělení_predicted"], rows[2]["oddělení_review"] = "reality", None
    assert cli("predict", model, data, "--known", first, "-o", second).code == 0
    out = pl.read_csv(second)
    assert out["known"].to_list() == [True, False, True]
    assert (out["oddělení_predicted"] == "reality").to_list() == [True, False, False]
    assert not os.path.exists(f"{second}.known")


def test_a_workbook_of_the_first_release_gives_only_what_was_checked():
    """There the subject of row 2 was changed, the mark of row 3 cleared, and row 5 set to `ne`."""
    titles = [NOVEL, MATHS, "Fyzika 67", "Matematika 12", "Chemie pro gymnázia"]
    books = [{"Kód": code, "Název": title} for code, title in enumerate(titles, 1)]
    checked = checked_labels(classify_books(books, known=Path(__file__).with_name("first-release.xlsx")))
    assert [sorted(labels) for labels in checked] == [
        [],
        ["subject"],
        ["level", "subject", "textbook"],
        [],
        ["textbook"],
    ]
    assert (checked[1]["subject"], checked[4]["textbook"]) == ("Dějepis", "ne")


def test_a_question_mark_for_a_review_mark_vouches_for_nothing(edited):
    assert checked_labels(classify_books(WEEK, known=edited({2: {"review": "?"}}))) == [{}] * 4


def test_an_emptied_level_and_a_lone_subject_stay_as_they_are_for_weeks(edited, tmp_path):
    known = edited({0: {"subject_predicted": "Dějepis"}, 1: {"level_predicted": None}})
    for week in range(3):
        out = classify_books(WEEK, known=known)
        assert checked_labels(out)[:2] == [{"subject": "Dějepis"}, {}]
        assert (out["review"][0], out["level_predicted"][1]) == (True, None)
        classify_file(WEEK, later := tmp_path / f"{week}{known.suffix}", known=known)
        known = later


def test_a_correction_overrules_a_label_that_came_with_the_catalogue(tmp_path, spreadsheet):
    books = [WEEK[1] | {"textbook": "ano", "subject": "Fyzika"}]
    classify_file(books, first := tmp_path / "first.xlsx")
    with spreadsheet(first) as rows:
        rows[0] |= {"subject_predicted": "Chemie", "level_predicted": "Autoškola"}
    classify_file(books, second := tmp_path / "second.xlsx", known=first)
    expected = {"textbook": "ano", "subject": "Chemie", "level": "Autoškola"}
    assert checked_labels(classify_books(books, known=second)) == [expected]


@pytest.mark.parametrize("coded", [True, False])
def test_a_title_mended_in_the_workbook_is_still_that_of_the_catalogue(coded, tmp_path, spreadsheet):
    books = [{"Název": title} | ({"Kód": title[0]} if coded else {}) for title in ("Matemtika", NOVEL)]
    classify_file(books, path := tmp_path / "checked.xlsx")
    with spreadsheet(path) as rows:
        rows[0] |= {"Název": "Matematika"} | CORRECTION
    for title in ("Matemtika", "Matematika"):
        out = classify_books([books[0] | {"Název": title}, books[1]], known=path)
        assert [labels.get("subject") for labels in checked_labels(out)] == ["Chemie", None]


@pytest.mark.parametrize(
    "change",
    [{"Název": "Matematika pro 8. ročník ZŠ"}, {"Učebnice": "ne"}, {"category_predicted": "Výprodej"}],
    ids=str,
)
def test_other_changes_to_a_workbook_are_not_overwritten(change, tmp_path, spreadsheet):
    classify_file(WEEK, path := tmp_path / "checked.xlsx", categories=[{"textbook": "ano", "category": "Učebnice"}])
    with spreadsheet(path) as rows:
        rows[1] |= change
    with pytest.raises(UsageError, match="holds changes"):
        classify_file(WEEK, path)


def test_a_corrected_category_outlasts_weeks_without_rules(tmp_path, spreadsheet):
    rules = [{"textbook": "ano", "category": "Učebnice"}]
    classify_file(WEEK, known := tmp_path / "checked.xlsx", categories=rules)
    assert "category_predicted" not in classify_books(WEEK, known=known).columns
    with spreadsheet(known) as rows:
        rows[1]["category_predicted"] = "Výprodej"
    for week, books in enumerate((WEEK, WEEK[2:], WEEK[2:])):
        classify_file(books, later := tmp_path / f"{week}.xlsx", known=known)
        known = later
    assert classify_books(WEEK, known=known, categories=rules)["category_predicted"][1] == "Výprodej"


def test_a_check_that_was_taken_back_is_not_brought_back_by_its_source(tmp_path, spreadsheet):
    write_table(pl.DataFrame([WEEK[0] | CORRECTION]), source := tmp_path / "labels.csv")
    classify_file(WEEK, first := tmp_path / "first.xlsx", known=source)
    with spreadsheet(first) as rows:
        rows[0]["review"] = True
    with pytest.raises(UsageError, match="holds changes"):
        classify_file(WEEK, first, known=source)
    for _ in range(2):
        classify_file(WEEK, second := tmp_path / "second.xlsx", known=[source, first])
    assert checked_labels(classify_books(WEEK, known=[source, second]))[0] == {}


def test_copies_that_were_checked_differently_can_be_settled(tmp_path, spreadsheet):
    books = [{"title": MATHS, "price": 1}]
    copies = [{"title": MATHS, "subject": subject} for subject in ("Chemie", "Fyzika")]
    for _ in range(2):
        classify_file(books, first := tmp_path / "first.xlsx", known=copies)
    with spreadsheet(first) as rows:
        assert rows[0]["reason"].startswith("Copies of this row")
        rows[0] |= {"subject_predicted": "Zeměpis", "review": None}
    out = classify_books([{"title": MATHS, "price": 2}], known=first)
    assert (checked_labels(out)[0]["subject"], out["review"][0]) == ("Zeměpis", False)


def test_one_sheet_of_a_kept_workbook_is_sorted_checked_and_guarded(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["Kód", "Název", "Autor", "Vyřazeno"], [9, "Babička", "Němcová", "loni"]):
        workbook.active.append(row)
    sheet = workbook.create_sheet("Sklad")
    for row in (["Stav skladu"], [], ["Kód", "Název", "Cena"], [7, MATHS, 100], [8, NOVEL, "=C4*2"]):
        sheet.append(row)
    sheet["A4"].number_format = "000"
    workbook.save(catalogue := tmp_path / "katalog.xlsx")
    options = ReadOptions(sheet="Sklad")
    classify_file(catalogue, first := tmp_path / "first.xlsx", options=options)
    workbook = openpyxl.load_workbook(first)
    workbook["Sklad"]["E4"] = "Chemie"
    workbook.save(first)
    with pytest.raises(UsageError, match="holds changes"):
        classify_file(catalogue, first, options=options)
    for _ in range(2):
        classify_file(catalogue, second := tmp_path / "second.xlsx", known=first, options=options)
    out = classify_books(catalogue, known=second, options=options)
    assert (checked_labels(out), out.columns[-1]) == ([{"subject": "Chemie"}, {}], "reason")


@pytest.mark.parametrize("suffix", ["_2", "_2027", " (AI)"])
def test_answers_are_found_under_any_suffix_and_beside_runners_up(suffix, tmp_path, spreadsheet):
    starter = tridic.books.starter.load_starter()
    predict_file(starter, WEEK, first := tmp_path / "first.xlsx", top=3, suffix=suffix)
    with spreadsheet(first) as rows:
        rows[1]["subject_predicted" + suffix] = "Chemie"
    assert checked_labels(classify_books(WEEK, known=first)) == [{}, {"subject": "Chemie"}, {}, {}]


def test_a_csv_file_from_czech_excel_gives_the_same_checks(tmp_path):
    books = [book | {"Kód": f"00{book['Kód']}"} for book in WEEK]
    out = classify_books(books, known=[books[0] | CORRECTION]).with_columns(
        pl.col("Kód").cast(int), pl.col(pl.Boolean).replace_strict({True: "PRAVDA", False: "NEPRAVDA"})
    )
    out[1, "subject_predicted"] = "Chemie"
    (path := tmp_path / "excel.csv").write_text(out.write_csv(separator=";", decimal_comma=True), "cp1250")
    checked = checked_labels(classify_books(books, known=path))
    assert [list(labels.values()) for labels in checked] == [list(CORRECTED), ["Chemie"], [], []]


def test_a_label_with_a_capital_letter_is_no_cleared_mark(tmp_path):
    genres = {"Detektivky": "Vražda", "Kuchařky": "Recepty"}
    shop = [{"Název": f"{word} {n}", "Žánr": genre} for genre, word in genres.items() for n in range(60)]
    model = tridic.books.train_books(shop, label="Žánr")
    classify_file([{"Název": "Vražda 7"}], path := tmp_path / "out.csv", model=model, review_below=0)
    assert read_table(path)["reason"].item().startswith("Žánr (")
    assert not classify_books([{"Název": "Vražda 7"}], model=model, known=path)["known"].item()
