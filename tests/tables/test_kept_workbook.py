"""xlsx in, xlsx out: the user's workbook comes back whole, with the new columns beside its data."""

import datetime
import pickle
import re
import zipfile

import openpyxl
import polars as pl
import pytest
import xlsxwriter

from tridic.tables import Origin, ReadOptions, SheetStyle, open_writer, read_table, sheet_names, write_table

STYLE = SheetStyle(choices={"label": ["ano", "ne"]}, highlight=["review"], hidden=["key"])


def label(source, output, text="ano", style=STYLE, fields=None):
    origin = Origin(fields)
    table = read_table(source, expect=["title"], origin=origin)
    origin = origin if fields else pickle.loads(pickle.dumps(origin))  # As an upload's is.
    added = {"label": pl.lit(text), "confidence": 0.5, "review": True, "key": pl.col("title").str.to_uppercase()}
    with open_writer(output, style=style, origin=origin) as writer:
        for batch in table.with_columns(**added).iter_slices(2):
            writer.write(batch)
        writer.add_sheet("_run", pl.DataFrame({"said": [text]}), hidden=True)
    return openpyxl.load_workbook(output)


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, change(content) if name.startswith("xl/worksheets/sheet") else content)


@pytest.fixture
def stock(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "stock.xlsx") as book:
        sheet = book.add_worksheet("Sklad")
        sheet.merge_range("B1:D1", "Sklad 2024")
        sheet.write_row("B3", ["title", "price", "cost"])
        sheet.write_row("B4", ["Fyzika", 399.9, 80])
        sheet.write_row("B6", ["Chemie", 12345678.12, 90])
        sheet.write_formula("E4", '=IF(C4>0,"","!")', None, "")
        sheet.write_blank("G6", None, book.add_format({"bold": True}))
        sheet.write_url("B6", "https://shop.invalid/1", string="Chemie")
        sheet.write_comment("C4", "sleva")
        sheet.set_column("D:D", 20, None, {"hidden": True})
        sheet.set_column("E:XFD", 5)
        chart = book.add_chart({"type": "bar"})
        chart.add_series({"values": "=Sklad!$C$4:$C$6"})
        book.add_worksheet("Graf").insert_chart("A1", chart)
    return tmp_path / "stock.xlsx"


def test_new_columns_go_right_of_all_that_is_there(stock, tmp_path):
    book = label(stock, tmp_path / "out.xlsx")
    sheet = book["Sklad"]
    assert list(sheet.iter_rows(min_row=3, min_col=2, values_only=True)) == [
        ("title", "price", "cost", None, "label", "confidence", "review", "key"),
        ("Fyzika", 399.9, 80, '=IF(C4>0,"","!")', "ano", 0.5, True, "FYZIKA"),
        (None,) * 8,
        ("Chemie", 12345678.12, 90, None, "ano", 0.5, True, "CHEMIE"),
    ]
    assert (sheet["B6"].hyperlink.target, sheet["C4"].comment.text) == ("https://shop.invalid/1", "sleva")
    assert [name for name, column in sheet.column_dimensions.items() if column.hidden] == ["D", "I"]
    spans = [(column.min, column.max) for column in sheet.column_dimensions.values()]
    assert spans == [*((number, number) for number in range(4, 10)), (10, 16384)]
    assert sheet.auto_filter.ref == "B3:I6"
    assert [(str(check.sqref), check.formula1) for check in sheet.data_validations.dataValidation] == [
        ("F4:F6", "'_choices'!$A$1:$A$2")
    ]
    assert [(str(tint.sqref), tint.rules[0].formula) for tint in sheet.conditional_formatting] == [
        ("F4:I6", ["OR($H4=TRUE)"])
    ]
    with zipfile.ZipFile(stock) as before, zipfile.ZipFile(tmp_path / "out.xlsx") as after:
        for part in ("xl/charts/chart1.xml", "xl/worksheets/sheet2.xml", "xl/sharedStrings.xml"):
            assert after.read(part) == before.read(part)


def test_an_earlier_output_is_updated_in_place(stock, tmp_path):
    label(stock, tmp_path / "first.xlsx")
    book = label(tmp_path / "first.xlsx", tmp_path / "second.xlsx", "ne")
    sheet = book["Sklad"]
    assert [cell.value for cell in sheet[4][5:]] == ["ne", 0.5, True, "FYZIKA"]
    assert sheet["F4"].number_format == "@"
    assert len(sheet.data_validations.dataValidation) == len(sheet.conditional_formatting) == 1
    assert sheet_names(tmp_path / "second.xlsx") == ["Sklad", "Graf", "_run", "_choices"]
    assert book["_run"].sheet_state == "hidden"
    assert read_table(tmp_path / "second.xlsx", ReadOptions(sheet="_run")).rows() == [("ne",)]
    emptied = label(tmp_path / "second.xlsx", tmp_path / "third.xlsx", None)
    assert emptied["Sklad"]["F4"].value is None


def test_drop_downs_of_an_earlier_run_keep_their_values(stock, tmp_path):
    label(stock, tmp_path / "first.xlsx")
    book = label(tmp_path / "first.xlsx", tmp_path / "second.xlsx", style=SheetStyle(choices={"key": ["A"]}))
    assert list(book["_choices"].values) == [("ano", "A"), ("ne", None)]


def test_every_sheet_with_the_needed_columns_is_labelled(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "in.xlsx") as book:
        book.add_worksheet("Pokyny").write_column("A1", ["Čtěte", "pozorně"])
        book.add_worksheet("Leden").write_column("A1", ["title", "a", "b", "c"])
        february = book.add_worksheet("Únor")
        february.write_row("A1", ["kusů", "Titul"])
        february.write_row("A2", [3, "d"])

    def fields(columns):
        return dict(zip(["title"], {"title", "Titul"}.intersection(columns), strict=False))

    book = label(tmp_path / "in.xlsx", tmp_path / "out.xlsx", fields=fields)
    assert list(book["Pokyny"].values) == [("Čtěte",), ("pozorně",)]
    assert [row[-1] for row in book["Leden"].values] == ["key", "A", "B", "C"]
    assert book["Leden"]["B1"].value == "label"
    assert list(book["Únor"].values)[1] == (3, "d", "ano", 0.5, True, "D")
    assert read_table(tmp_path / "in.xlsx", expect=["title"]).height == 3


def test_an_excel_table_grows_to_hold_the_new_columns(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "in.xlsx") as book:
        columns = [{"header": "title", "total_string": "Celkem"}, {"header": "price", "total_function": "sum"}]
        book.add_worksheet().add_table("A1:B3", {"columns": columns, "data": [["a", 5]], "total_row": True})
    sheet = label(tmp_path / "in.xlsx", tmp_path / "out.xlsx").active
    (table,) = sheet.tables.values()
    assert (table.ref, table.autoFilter.ref, sheet.auto_filter.ref) == ("A1:F3", "A1:F2", None)
    assert table.column_names == [cell.value for cell in sheet[1]]
    assert [cell.value for cell in sheet[3]] == ["Celkem", "=SUBTOTAL(109,[price])", None, None, None, None]


SPELLINGS = {
    "prefixed": lambda xml: re.sub(rb"<(/?)(?=\w)", rb"<\1x:", xml).replace(b" xmlns=", b" xmlns:x="),
    "no references": lambda xml: re.sub(rb' r="\w+"', b"", xml),
    "indented": lambda xml: re.sub(rb"(<c |<row |</row>)", rb"\n  \1", xml),
    "commented": lambda xml: xml.replace(b"<row ", b'<!-- <row r="9"> --><row '),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_sheets_as_other_programs_write_them(tmp_path, spelling):
    with xlsxwriter.Workbook(tmp_path / "in.xlsx") as book:
        book.add_worksheet().write_column("A1", ["title", "a", "b"])
    rewrite(tmp_path / "in.xlsx", SPELLINGS[spelling])
    assert list(label(tmp_path / "in.xlsx", tmp_path / "out.xlsx").active.values)[1:] == [
        ("a", "ano", 0.5, True, "A"),
        ("b", "ano", 0.5, True, "B"),
    ]


def test_macros_stay_only_in_xlsm(tmp_path, caplog):
    (tmp_path / "vba.bin").write_bytes(b"macros")
    with xlsxwriter.Workbook(tmp_path / "in.xlsm") as book:
        book.add_worksheet().write_column("A1", ["title", "a"])
        book.add_vba_project(str(tmp_path / "vba.bin"))
    for name, has_macros in (("out.xlsm", True), ("out.xlsx", False)):
        label(tmp_path / "in.xlsm", tmp_path / name)
        with zipfile.ZipFile(tmp_path / name) as archive:
            assert ("xl/vbaProject.bin" in archive.namelist()) == has_macros
            assert (b"macroEnabled" in archive.read("[Content_Types].xml")) == has_macros
    assert "write .xlsm" in caplog.text


def test_some_of_the_rows_make_a_new_workbook_with_their_types(tmp_path):
    rows = [("a", 1.5, datetime.datetime(2024, 1, 2)), ("b", "7 Kč", datetime.timedelta(hours=36)), ("c", "2", True)]
    book = openpyxl.Workbook()
    for row in [("title", "price", "when"), ("dropped", 3, None), *rows]:
        book.active.append(row)
    book.save(tmp_path / "in.xlsx")
    origin = Origin()
    write_table(read_table(tmp_path / "in.xlsx", origin=origin).tail(3), tmp_path / "out.xlsx", origin=origin)
    assert list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values)[1:] == rows


def test_another_kind_of_workbook_keeps_its_sheets_titles_and_types(tmp_path):
    (tmp_path / "in.xls").write_text(
        """<?xml version="1.0"?><Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet"
        xmlns:ss="urn:schemas-microsoft-com:office:spreadsheet"><Worksheet ss:Name="a/b"><Table>
        <Row><Cell><Data ss:Type="String">Sklad</Data></Cell></Row>
        <Row ss:Index="3"><Cell><Data ss:Type="String">title</Data></Cell>
        <Cell><Data ss:Type="String">x</Data></Cell></Row>
        <Row><Cell ss:MergeDown="1"><Data ss:Type="String">007</Data></Cell>
        <Cell><Data ss:Type="Number">1.5</Data></Cell>
        </Row><Row><Cell ss:Index="2"><Data ss:Type="DateTime">2024-01-02T00:00:00.000</Data></Cell></Row>
        </Table></Worksheet><Worksheet ss:Name="empty"/></Workbook>"""
    )
    book = label(tmp_path / "in.xls", tmp_path / "out.xlsx")
    assert book.sheetnames[:2] == ["a_b", "empty"]
    assert [row[:3] for row in book["a_b"].values] == [
        ("Sklad", None, None),
        (None, None, None),
        ("title", "x", "label"),
        ("007", 1.5, "ano"),
        ("007", datetime.datetime(2024, 1, 2), "ano"),
    ]


def test_notes_replace_earlier_notes_but_no_sheet_of_the_user(stock, tmp_path):
    label(stock, tmp_path / "first.xlsx", style=SheetStyle(notes={"Graf": ["Read me", "old"]}))
    book = label(
        tmp_path / "first.xlsx", tmp_path / "second.xlsx", style=SheetStyle(notes={"Graf": ["Read me", "new"]})
    )
    assert book.sheetnames == ["Sklad", "Graf", "Graf (2)", "_run"]
    assert list(book["Graf (2)"].values) == [("Read me",), ("new",)]


def test_a_row_of_totals_stays_out_of_the_filter(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "in.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["title", "a", "b"])
        sheet.write_column("B1", ["price", 1, 2, "=SUM(B2:B3)"])
        sheet.write("A4", "Celkem")
    assert label(tmp_path / "in.xlsx", tmp_path / "out.xlsx").active.auto_filter.ref == "A1:F3"
