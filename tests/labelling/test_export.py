import datetime

import openpyxl

from tridic.labelling import export_labels, open_session


def test_numbers_and_dates_of_a_workbook_are_exported_as_such(tmp_path):
    database = tmp_path / "labels.db"
    rows = [("first text", 399.9, datetime.datetime(2024, 1, 2), "007"), ("second text", "7", None, 7)]
    book = openpyxl.Workbook()
    for row in [("text", "price", "day", "code"), *rows]:
        book.active.append(row)
    book.save(tmp_path / "in.xlsx")
    session = open_session(tmp_path / "in.xlsx", "topic", database)
    for label in "ab":
        session.answer("Jana", session.question("Jana").key, {"topic": label})
    export_labels(database, tmp_path / "out.xlsx")
    assert sorted(row[:4] for row in list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values)[1:]) == rows
