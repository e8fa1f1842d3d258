"""CSV comes back as it came in."""

import codecs

import polars as pl
import pytest

from tridic.errors import UsageError
from tridic.tables import Origin, csv_dialect, read_table, write_table
from tridic.tables.options import DIALECTS
from tridic.tables.write import unguard_formulas

CZECH = "název;cena\r\nČeský jazyk, 1. díl;1.5\r\n"
CZECH_BACK = "\ufeffnázev;cena;jistota\r\nČeský jazyk, 1. díl;1.5;0,25\r\n"
PLAIN = "název,cena\nČeský jazyk,1.5\n"
PLAIN_BACK = "název,cena,jistota\nČeský jazyk,1.5,0.25\n"


def pass_through(folder, content, name="in.csv", output="out.csv"):
    (folder / name).write_bytes(content)
    origin = Origin()
    table = read_table(folder / name, origin=origin).with_columns(jistota=0.25)
    write_table(table, "-" if output == "-" else folder / output, origin=origin)
    return None if output == "-" else (folder / output).read_bytes().decode()


@pytest.mark.parametrize(
    ("content", "back"),
    [
        (CZECH.encode("cp1250"), CZECH_BACK),
        (CZECH.encode("utf-8-sig"), CZECH_BACK),
        (f"sep=;\r\n{CZECH}".encode(), CZECH_BACK),
        ("název\r\nČeský jazyk\r\n".encode("cp1250"), "\ufeffnázev;jistota\r\nČeský jazyk;0,25\r\n"),
        (PLAIN.encode(), PLAIN_BACK),
        (PLAIN.encode("utf-8-sig"), "\ufeff" + PLAIN_BACK.replace("\n", "\r\n")),
        (PLAIN.replace(",", "|").encode(), PLAIN_BACK.replace(",", "|")),
    ],
)
def test_csv_comes_back_in_its_dialect(tmp_path, content, back):
    assert pass_through(tmp_path, content) == back


def test_the_name_of_the_output_decides_on_tabs(tmp_path):
    assert pass_through(tmp_path, PLAIN.replace(",", "\t").encode(), "in.tsv") == PLAIN_BACK
    assert pass_through(tmp_path, PLAIN.encode(), output="out.tsv") == PLAIN_BACK.replace(",", "\t")


def test_standard_output_is_plain(tmp_path, capfd):
    pass_through(tmp_path, PLAIN.replace(",", ";").encode("cp1250"), output="-")
    assert capfd.readouterr().out == PLAIN_BACK


def test_a_chosen_dialect_overrules_the_input(tmp_path):
    with csv_dialect("plain"):
        assert pass_through(tmp_path, PLAIN.replace(",", ";").encode()) == PLAIN_BACK
    with pytest.raises(UsageError, match="excel-cs"), csv_dialect("lotus"):
        pass


def test_the_option_holds_for_one_command(cli, tmp_path):
    (tmp_path / "in.csv").write_text("title\nFyzika\n")
    cli("books", "import", tmp_path / "in.csv", "-o", tmp_path / "czech.csv", "--dialect", "excel-cs")
    cli("books", "import", tmp_path / "in.csv", "-o", tmp_path / "plain.csv")
    assert (tmp_path / "czech.csv").read_bytes().startswith(codecs.BOM_UTF8 + b"isbn;title;")
    assert (tmp_path / "plain.csv").read_bytes().startswith(b"isbn,title,")


def test_guarded_text_is_no_formula_and_can_be_restored(tmp_path):
    formulas, safe = ["=1+1", " =A1", "@SUM(1)", "+cmd|x", "-2+3", "'=1", "\t=1"], ["-", "-5", "+420 777", "'t Hart"]
    write_table(pl.DataFrame({"text": formulas + safe}), tmp_path / "a.csv", dialect=DIALECTS["excel"])
    table = read_table(tmp_path / "a.csv")
    assert table["text"].to_list() == [f"'{text}" for text in formulas] + safe
    assert table.select(unguard_formulas(pl.all())).to_series().to_list() == formulas + safe


def test_a_register_opens_in_czech_excel_and_holds_no_formula(cli, tmp_path):
    (tmp_path / "in.csv").write_text("title,publisher\nFyzika,@Čtení(1)\n", encoding="utf-8")
    command = ("books", "clean", tmp_path / "in.csv", "--no-language", "--register", tmp_path, "-o", tmp_path / "o.csv")
    for _ in range(2):
        assert cli(*command).code == 0
        register = (tmp_path / "publishers.csv").read_bytes().decode()
        assert register == "\ufeffid;name;spelling;records\r\nP1;'@Čtení(1);'@Čtení(1);1\r\n"
