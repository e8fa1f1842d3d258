import openpyxl
import polars as pl
import pytest

from tridic.books import make_sheet
from tridic.errors import InputError

RECORDS = """ISBN,Název,Autor,Popis,Kód,Zdroj
80-200-0358-4,Fyzika 6,neuvedeno,<p><b>Krátce</b></p>,1,K1
9788020003584,Fyzika 6: učebnice,E. Malá,O něco déle,2,K2
,=1+1,,,3,K1
,Jiná kniha se stejným kódem,,,3,K2
,,Bez názvu,,4,K2
"""


def test_workbook_has_a_row_per_book_with_drop_downs_and_guidelines(cli, tmp_path):
    (tmp_path / "r.csv").write_text(RECORDS)
    command = ("books", "sheet", tmp_path / "r.csv", "-o", tmp_path / "s.xlsx")
    assert cli(*command).code == cli(*command).code == 0
    workbook = openpyxl.load_workbook(tmp_path / "s.xlsx")
    sheet = workbook["Knihy"]
    assert [row[:9] for row in sheet.values] == [
        ("isbn", "title", "authors", "publisher", "description", "textbook", "subject", "level", "source"),
        ("9788020003584", "Fyzika 6: učebnice", "E. Malá", None, "O něco déle", None, None, None, "K1; K2"),
        (None, "=1+1", *[None] * 6, "K1"),
        (None, "Jiná kniha se stejným kódem", *[None] * 6, "K2"),
    ]
    assert sheet["B3"].data_type == "s"
    assert sorted(str(rule.sqref)[0] for rule in sheet.data_validations.dataValidation) == ["F", "G", "H"]
    assert ("CO JE UČEBNICE",) in workbook["Pokyny"].values

    sheet["F2"] = "ano"
    workbook.save(tmp_path / "s.xlsx")
    assert "has labels filled in" in cli(*command).err
    assert openpyxl.load_workbook(tmp_path / "s.xlsx")["Knihy"]["F2"].value == "ano"


@pytest.fixture
def shops():
    sources = ["big"] * 500 + ["middle"] * 100 + ["small"] * 10
    return pl.DataFrame({"title": [f"Kniha {number}" for number in range(610)], "source": sources})


def shares(sheet):
    return dict(sheet["source"].value_counts().iter_rows())


def test_sample_takes_equally_from_each_source_while_it_lasts(shops):
    assert shares(make_sheet(shops, sample=70)) == {"big": 30, "middle": 30, "small": 10}
    assert make_sheet(shops, sample=70).equals(make_sheet(shops, sample=70))
    assert not make_sheet(shops, sample=70).equals(make_sheet(shops, sample=70, seed=1))
    assert make_sheet(shops, sample=9999).height == 610


def test_half_of_a_sample_from_chosen_sources(shops):
    assert shares(make_sheet(shops, sample=60, half_from=["Small", "middle"]))["big"] == 30
    with pytest.raises(InputError, match="the sources are: big, middle, small"):
        make_sheet(shops, sample=60, half_from=["tiny"])
