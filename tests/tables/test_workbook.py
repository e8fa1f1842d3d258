import datetime
import decimal
import zipfile

import openpyxl
import polars as pl
import pytest
import xlsxwriter

from tridic.errors import InputError
from tridic.tables import ReadOptions, SheetStyle, limits, open_writer, read_table, stream_table, write_table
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


def test_other_tables_are_mentioned_but_not_notes(tmp_path, caplog):
    caplog.set_level("INFO")
    table = [["a", "b"], [1, 2]]
    read_table(save(tmp_path / "a.xlsx", Data=table, Help=[["Read me"]], More=table, hidden=table))
    assert "reading the sheet 'Data'; --sheet picks another (More)" in caplog.text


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


def test_numbers_and_durations_read_as_they_are_shown(tmp_path):
    shown = [(12345678.12, "General"), (0.1 + 0.2, "General"), (1.5e-10, "General"), (101, "00000"), (1.5, "[h]:mm")]
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "value")
        for row, (value, code) in enumerate(shown, 1):
            sheet.write(row, 0, value, book.add_format({"num_format": code}))
    assert read_table(tmp_path / "a.xlsx")["value"].to_list() == ["12345678.12", "0.3", "1.5e-10", "00101", "36:00:00"]


def test_a_label_merged_down_holds_for_all_its_rows_under_a_header_of_two_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in [("label", "price", None), (None, "net", "gross"), ("a", 1, 2), (None, 3, 4), ("b", 5, 6)]:
        book.active.append(row)
    for area in ("A1:A2", "B1:C1", "A3:A4"):
        book.active.merge_cells(area)
    book.save(tmp_path / "a.xlsx")
    assert read_table(tmp_path / "a.xlsx", expect=["label"]).to_dict(as_series=False) == {
        "label": ["a", "a", "b"],
        "net": ["1", "3", "5"],
        "gross": ["2", "4", "6"],
    }


FORMULAS = {
    '=HYPERLINK("https://shop.invalid/?a=1&b=2","Fyzika ""7"", díl 1")': 'Fyzika "7", díl 1',
    '=HYPERLINK("https://shop.invalid/"&A3,A3)': "x",
    '="007"': "007",
    '=CONCATENATE(A5," ",B4)&1': "x 0071",
    "=VLOOKUP(A2,C:D,2)": None,
    "=B7": None,
}


@pytest.mark.parametrize("program", ["xlsxwriter", "openpyxl"])
def test_formulas_that_were_never_computed(tmp_path, program, caplog):
    rows = [("id", "title"), *(("x", formula) for formula in FORMULAS)]
    if program == "openpyxl":
        save(tmp_path / "a.xlsx", a=rows)
    else:
        with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    assert read_table(tmp_path / "a.xlsx")["title"].to_list() == list(FORMULAS.values())
    assert "count as empty (B6, B7)" in caplog.text


def test_ods_times_durations_and_merged_cells(tmp_path):
    def cell(kind, value, more=""):
        stored = f'office:time-value="{value}"' if kind == "time" else ""
        return (
            f'<table:table-cell office:value-type="{kind}" {stored} {more}><text:p>{value}</text:p></table:table-cell>'
        )

    rows = [
        cell("string", "label") + cell("string", "time"),
        cell("string", "a", 'table:number-rows-spanned="2"') + cell("time", "PT12H30M00S"),
        "<table:covered-table-cell/>" + cell("time", "PT36H00M00S"),
    ]
    spaces = (
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f'<office:document-content {" ".join(spaces)}><table:table table:name="a">'
            + "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
            + "</table:table></office:document-content>",
        )
    assert read_table(tmp_path / "a.ods").rows() == [("a", "12:30:00"), ("a", "36:00:00")]


def test_an_xls_that_is_html(tmp_path):
    page = """<meta http-equiv="Content-Type" content="text/html; charset=windows-1250"><table><tr><td><table>
        <tr><td colspan=3>Sklad<tr><th>Druh<th>Název<th>Kód
        <tr><td rowspan=2>učebnice<td><a href="x">Český  jazyk</a> &amp; sloh<br> 1. díl<td>007
        <tr><td>Příroda<td>&nbsp;</table></table>"""
    (tmp_path / "a.xls").write_bytes(page.encode("cp1250"))
    assert read_table(tmp_path / "a.xls").to_dict(as_series=False) == {
        "Druh": ["učebnice", "učebnice"],
        "Název": ["Český jazyk & sloh\n1. díl", "Příroda"],
        "Kód": ["007", None],
    }


def test_a_data_row_with_an_expected_name_does_not_replace_the_header(tmp_path):
    rows = [["Artikl", "Druh"], ["Fyzika 7", "učebnice"], ["Sloh", "Popis"], ["Chemie 8", "učebnice"]]
    table = read_table(save(tmp_path / "a.xlsx", a=rows), expect=["Název", "Popis"])
    assert (table.columns, table.height) == (["Artikl", "Druh"], 3)


def test_typed_values_arrive_in_a_workbook_as_such(tmp_path):
    row = {
        "price": decimal.Decimal("399.90"),
        "code": "00101",
        "id": 2**62,
        "day": datetime.date(2024, 1, 2),
        "old": datetime.date(1850, 1, 2),
        "moment": datetime.datetime(2024, 1, 2, 12, 30),
        "time": datetime.time(12, 30),
        "length": datetime.timedelta(hours=36),
    }
    write_table(pl.DataFrame([row]), tmp_path / "a.xlsx")
    _, written = openpyxl.load_workbook(tmp_path / "a.xlsx").active.values
    assert written == (399.9, "00101", str(2**62), datetime.datetime(2024, 1, 2), "1850-01-02", *list(row.values())[5:])

    (tmp_path / "a.jsonl").write_text('{"a": 12.50}\n{"a": "7"}\n{"a": true}\n{"a": 3}\n')
    write_table(next(stream_table(tmp_path / "a.jsonl", keep_types=True)), tmp_path / "a.xlsx")
    assert list(openpyxl.load_workbook(tmp_path / "a.xlsx").active.values) == [("a",), (12.5,), ("7",), (True,), (3,)]


def test_a_long_cell_is_cut_when_that_is_asked_for(tmp_path):
    write_table(
        pl.DataFrame({"a": ["x", "y" + "😀" * 20_000]}), tmp_path / "a.xlsx", style=SheetStyle(cut_long_cells=True)
    )
    assert read_table(tmp_path / "a.xlsx")["a"].to_list() == ["x", "y" + "😀" * 16_382 + "…"]


def test_rows_that_went_to_disk_in_parts_keep_their_order_and_their_types(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "_BATCH_ROWS", 2)
    parts = [[None, None], ["a <b> & c", "_x0041_"], [9788020003584, 1], [datetime.date(2024, 1, 2)], [True]]
    with open_writer(tmp_path / "a.xlsx") as table:
        for values in parts:
            table.write(pl.DataFrame({"value": values}).with_columns(filler=pl.lit("x")))
    sheet = openpyxl.load_workbook(tmp_path / "a.xlsx").active
    assert read_table(tmp_path / "a.xlsx")["value"].to_list() == [
        *(None, None, "a <b> & c", "_x0041_", "9788020003584", "1", "2024-01-02", "true")
    ]
    assert [cell.data_type for cell in sheet["A"][3:]] == list("ssnndb")
    assert (sheet["A6"].number_format, sheet.auto_filter.ref, sheet.dimensions) == ("0", "A1:B9", "A1:B9")
