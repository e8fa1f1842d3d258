import datetime

import openpyxl
import polars as pl
import pytest
import xlsxwriter

from tridic.errors import InputError
from tridic.tables import ReadOptions, SheetStyle, limits, read_table, write_table
from tridic.tables.formats.xlsx import writer


def save(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_cells_read_as_a_person_sees_them(tmp_path):
    values = {
        9788072354924: "9788072354924",
        "007": "007",
        "NA": "NA",
        12.5: "12.5",
        datetime.date(2024, 1, 2): "2024-01-02",
        datetime.time(12, 30): "12:30:00",
        "2024-01-02 00:00:00": "2024-01-02 00:00:00",
    }
    path = save(tmp_path / "a.xlsx", data=[["value"], *([value] for value in values)])
    assert read_table(path)["value"].to_list() == list(values.values())


@pytest.mark.parametrize("expect", [(), ["title"]])
def test_the_table_is_found_among_titles_gaps_and_other_sheets(tmp_path, expect):
    rows = [[], [None, "Knihovna 2024"], [], [None, "id", "title"], [None, 1, "a"], [], [None, 2], [None, 3, "c"]]
    path = save(tmp_path / "a.xlsx", notes=[["Read me"], ["first"]], empty=[], hidden=[["title", "x"], [1, 2]], b=rows)
    assert read_table(path, expect=expect).to_dict(as_series=False) == {
        "id": ["1", "2", "3"],
        "title": ["a", None, "c"],
    }


def test_an_empty_text_in_a_one_column_sheet_is_a_row(tmp_path):
    assert read_table(save(tmp_path / "a.xlsx", a=[["text"], ["a"], [], ["b"]]))["text"].to_list() == ["a", None, "b"]


def test_a_sheet_is_picked_by_its_columns_name_or_number(tmp_path):
    path = save(tmp_path / "a.xlsx", Works=[["id", "title"], [1, "a"]], Authors=[["id", "name"], [1, "b"]])
    assert read_table(path).columns == ["id", "title"]
    assert read_table(path, expect=["id", "Name"]).columns == ["id", "name"]
    for sheet in ("authors", "2"):
        assert read_table(path, ReadOptions(sheet=sheet)).columns == ["id", "name"]
    with pytest.raises(InputError, match="its sheets are: Works, Authors"):
        read_table(path, ReadOptions(sheet="Prices"))


def test_other_sheets_are_mentioned_but_not_the_one_behind_the_drop_downs(tmp_path, caplog):
    caplog.set_level("INFO")
    style = SheetStyle(choices={"a": ["x"]}, notes={"Help": ["Read me"]})
    write_table(pl.DataFrame({"a": ["x"], "b": ["y"]}), tmp_path / "a.xlsx", style=style)
    read_table(tmp_path / "a.xlsx")
    assert "reading the sheet 'Data'; --sheet picks another (Help)" in caplog.text


def test_a_far_value_is_refused_but_far_formatting_is_not(tmp_path):
    for name, far in (("formatted", None), ("stray", "x")):
        with xlsxwriter.Workbook(tmp_path / f"{name}.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_column(0, 0, ["text", "a"])
            sheet.write("XFD1048576", far, book.add_format({"bold": True}))
    assert read_table(tmp_path / "formatted.xlsx").item() == "a"
    with pytest.raises(InputError, match="stray cells"):
        read_table(tmp_path / "stray.xlsx")


def test_a_workbook_that_unpacks_without_end_is_refused(tmp_path, monkeypatch):
    write_table(pl.DataFrame({"a": ["x" * 30_000] * 100}), tmp_path / "a.xlsx")
    monkeypatch.setattr(limits, "EXPANSION_CHECKED_FROM", 0)
    monkeypatch.setattr(limits, "MAX_EXPANSION", 50)
    with pytest.raises(InputError, match="unpacks to over"):
        read_table(tmp_path / "a.xlsx")


def test_a_written_workbook_has_text_as_text_and_its_style(tmp_path):
    table = pl.DataFrame(
        {
            "text": ["=1+1", "https://example.org/?a=<b>&c"],
            "isbn": [9788072354924, None],
            "label": pl.Series(["007", None], dtype=pl.Categorical),
            "confidence": pl.Series([0.9731, float("inf")], dtype=pl.Float32),
            "review": [True, False],
        }
    )
    labels = [f"label, number {number}" for number in range(40)]
    style = SheetStyle("Knihy", {"label": labels}, ["review"], {"text": 33}, ["text"], {"Návod": ["=first"]})
    write_table(table, tmp_path / "a.xlsx", style=style)

    book = openpyxl.load_workbook(tmp_path / "a.xlsx")
    sheet = book["Knihy"]
    assert list(sheet.values) == [
        tuple(table.columns),
        ("=1+1", 9788072354924, "007", 0.9731, True),
        ("https://example.org/?a=<b>&c", None, None, "inf", False),
    ]
    assert [cell.data_type for cell in sheet[2]] == ["s", "n", "s", "n", "b"]
    assert (sheet.freeze_panes, sheet.auto_filter.ref, sheet["B2"].number_format) == ("A2", "A1:E3", "0")
    assert sheet["A2"].alignment.wrap_text
    assert [sheet.row_dimensions[row].height for row in (2, 3)] == [15, 30]
    assert int(sheet.column_dimensions["A"].width) == 33
    (choice,) = sheet.data_validations.dataValidation
    assert (str(choice.sqref), choice.formula1) == ("C2:C3", "'_choices'!$A$1:$A$40")
    assert [value for (value,) in book["_choices"].values] == labels
    assert [rule.formula for tint in sheet.conditional_formatting for rule in tint.rules] == [["OR($E2=TRUE)"]]
    assert (book["Návod"]["A1"].value, book["Návod"]["A1"].data_type) == ("=first", "s")
    assert read_table(tmp_path / "a.xlsx").row(0) == ("=1+1", "9788072354924", "007", "0.9731", "true")


def test_what_excel_cannot_hold_is_refused_not_cut(tmp_path):
    write_table(pl.DataFrame({"a": ["ř" * 32_767]}), tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="'a' in row 2 is longer than the 32,767"):
        write_table(pl.DataFrame({"a": ["x", "😀" * 16_384]}), tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="at most 1,048,575 rows"):
        write_table(pl.DataFrame({"a": range(writer.MAX_ROWS + 1)}), tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx").item() == "ř" * 32_767
