"""Whatever a workbook holds, `predict` gives every cell of it back."""

import datetime

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.styles import Font

import tridic
from tridic.cli import main

VALUES = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(10**15), 10**15),
    st.floats(allow_nan=False, allow_infinity=False, min_value=-1e20, max_value=1e20),
    st.dates(datetime.date(1950, 1, 1), datetime.date(2100, 1, 1)),
    st.times(),
    st.timedeltas(datetime.timedelta(0), datetime.timedelta(days=9)),
    st.sampled_from(["00101", "1e5", "=SUM(Z1:Z9)", '=HYPERLINK("https://shop.invalid","x")', "#N/A", "</row><c>"]),
    st.text(st.sampled_from("ař <&'\"\n😀"), min_size=1, max_size=6),
)
FORMATS = st.sampled_from([None, "00000", '#,##0.00\\ "Kč"', "0%", "@"])
ROW = st.tuples(st.sampled_from(["pes", "kocka", None]), st.lists(st.tuples(VALUES, FORMATS), min_size=3, max_size=3))
SHEET = st.fixed_dictionaries(
    {"top": st.integers(1, 4), "left": st.integers(1, 3), "has_text": st.booleans(), "rows": st.lists(ROW, max_size=5)}
)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "m.tridic"
    rows = [{"text": f"{word} {number}", "label": word} for number in range(15) for word in ("pes", "kocka")]
    tridic.train(rows, label="label").save(path)
    return path


def fill(sheet, top, left, has_text, rows):
    if top > 2:
        sheet.cell(1, left, "Sklad 2024").font = Font(bold=True)
    for column, name in enumerate(["text" if has_text else "other", "a", "b", "c"], left):
        sheet.cell(top, column, name)
    for row, (text, cells) in enumerate(rows, top + 1):
        sheet.cell(row, left, text).hyperlink = text and f"https://shop.invalid/{row}"
        for column, (value, number_format) in enumerate(cells, left + 1):
            cell = sheet.cell(row, column, value)
            cell.number_format = number_format or cell.number_format
    sheet.column_dimensions["C"].hidden = True
    sheet.column_dimensions["B"].width = 33


def describe(cell):
    return cell.value, cell.data_type, cell.number_format, cell.font.b, cell.hyperlink and cell.hyperlink.target


@settings(max_examples=30)
@given(sheets=st.lists(SHEET, min_size=1, max_size=3))
def test_every_original_cell_is_equal(tmp_path_factory, model, sheets):
    folder, book = tmp_path_factory.mktemp("kept"), openpyxl.Workbook()
    sheets[-1]["has_text"] = True
    for layout in sheets:
        fill(book.create_sheet(), **layout)
    book.save(folder / "in.xlsx")
    with pytest.raises(SystemExit) as stop:
        main(["predict", str(model), str(folder / "in.xlsx"), "-o", str(folder / "out.xlsx")])
    assert not stop.value.code

    before, after = (openpyxl.load_workbook(folder / name) for name in ("in.xlsx", "out.xlsx"))
    assert after.sheetnames[: len(before.sheetnames)] == before.sheetnames
    for old, new, layout in zip(before.worksheets[1:], after.worksheets[1:], sheets, strict=False):
        cells = [cell for row in old.rows for cell in row]
        assert [describe(new[cell.coordinate]) for cell in cells] == list(map(describe, cells))
        assert (new.column_dimensions["B"].width, new.column_dimensions["C"].hidden) == (33, True)
        answers = [new.cell(layout["top"] + at, layout["left"] + 4).value for at in range(len(layout["rows"]) + 1)]
        expected = ["label_predicted", *(text for text, _ in layout["rows"])]
        assert answers == (expected if layout["has_text"] else [None] * len(expected))
