import unicodedata

import pandas as pd
import polars as pl
import pytest

from tridic.books import clean_books
from tridic.books.clean.language import LanguageDetector
from tridic.errors import InputError
from tridic.tables import read_table, write_table

ISBN, OTHER_ISBN = "9788020003584", "9788020403636"


def cleaned(field, values, isbn=None, **settings):
    frame = pl.DataFrame({"title": "Kniha", "isbn": isbn, field: values})
    return clean_books(frame, language=False, **settings).records


def groups(ids):
    """The ids as letters in order of appearance, as in "aab"."""
    letters = {}
    return "".join(letters.setdefault(one, chr(ord("a") + len(letters))) if one else "-" for one in ids)


def test_descriptions_lose_html_and_keep_lines():
    cases = {
        '<p class="a">Jedna&nbsp; <b>dv</b>ě\n tři</p><ul><li>A<li>B</ul>C<br/>D': "Jedna dvě tři\nA\nB\nC\nD",
        "&lt;p&gt;&Scaron;kola &amp;amp; hra&lt;/p&gt;": "Škola & hra",
        "<style>p {}</style><!-- x -->Značka &lt;b&gt;": "Značka <b>",
        " Řádek\t1 \r\n\r\n Řá\u00addek 2 ": "Řádek 1\nŘádek 2",
        "Platí a<b a c>d, List<T> i R&D;": "Platí a<b a c>d, List<T> i R&D;",
        unicodedata.normalize("NFD", "kůň"): "kůň",
        "<p>&nbsp;</p>": None,
    }
    assert cleaned("description", list(cases))["description"].to_list() == list(cases.values())


@pytest.mark.parametrize("field", ["authors", "publisher", "description"])
def test_placeholders_are_blanked(field):
    blank = [
        "neuveden",
        "NEUVEDENO",
        "Autor neuveden",
        "nemá autora",
        "-",
        "…",
        "N/A",
        "[s.n.]",
        "Popis není k dispozici.",
    ]
    real = ["Jan Neznámý", "Nemanice", "Bez obalu"]
    assert cleaned(field, blank + real)[field].to_list() == [None] * len(blank) + real


def test_the_author_leaves_the_end_of_a_title():
    titles = ["Babička – Božena Němcová", "Božena Němcová", "Život - a Božena Němcová"]
    records = clean_books(pl.DataFrame({"title": titles, "authors": "Božena Němcová"}), language=False).records
    assert records["title"].to_list() == ["Babička", *titles[1:]]


def test_only_records_without_a_title_are_dropped(cli, tmp_path):
    (tmp_path / "k.csv").write_text(
        "Název;ISBN;EAN;Sklad\nA;80-200-0358-4;;007\n <br> ;;;8\nB;80-200-0358-5;;\nC;špatně;9788020403636;\nN/A;;;\n"
    )
    arguments = ("books", "clean", tmp_path / "k.csv", "-o", tmp_path / "out.csv", "--no-language")
    finished = cli(*arguments)
    assert read_table(tmp_path / "out.csv")["title", "isbn", "invalid_isbn", "Sklad", "source"].rows() == [
        ("A", ISBN, None, "007", "k"),
        ("B", None, "80-200-0358-5", None, "k"),
        ("C", OTHER_ISBN, "špatně", None, "k"),
        ("N/A", None, None, None, "k"),
    ]
    assert read_table(tmp_path / "out.dropped.csv").rows() == [(" <br> ", None, None, "8", "no title")]
    lines = [" ".join(line.split()) for line in finished.out.splitlines()]
    assert {"Records 4", "with an ISBN 2 50.0%", "Distinct ISBNs 2", "Dropped: no title 1"} <= set(lines)
    cli(*arguments, "--require-isbn")
    assert read_table(tmp_path / "out.dropped.csv")["reason"].to_list() == ["no title", *["no valid ISBN"] * 2]
    (tmp_path / "k.csv").write_text("Název\nA\n")
    cli(*arguments)
    assert read_table(tmp_path / "out.dropped.csv").is_empty()


def test_statistics_stay_out_of_a_table_on_standard_output(cli, tmp_path):
    (tmp_path / "k.csv").write_text("title,description\nA,jedna dvě<br>tři\n")
    finished = cli("books", "clean", tmp_path / "k.csv", "-o", "-", "--no-language")
    assert pl.read_csv(finished.out.encode()).height == 1
    assert "Words in a description, on average 3" in " ".join(finished.err.split())


def test_a_table_without_rows_and_a_pandas_frame():
    assert clean_books(pl.DataFrame(schema={"title": pl.String})).records.is_empty()
    records = clean_books(pd.DataFrame({"Název": ["A"], "EAN": [float(ISBN)]}), language=False).records
    assert records["isbn"].to_list() == [ISBN]


def test_an_own_column_is_not_overwritten_but_a_cleaned_table_can_be_cleaned_again():
    with pytest.raises(InputError, match="--suffix"):
        cleaned("publisher_id", ["7"])
    assert cleaned("publisher_id", ["7"], suffix="_new")["publisher_id", "publisher_id_new"].row(0) == ("7", None)
    once = cleaned("authors", ["Novák, Jan"], isbn="123")
    assert clean_books(once, language=False).records.equals(once)


def test_languages():
    texts = ["Příběhy ze staré školy", "The history of the world", "Dejepis pre základné školy", "Радуга", "1984", None]
    assert LanguageDetector().detect(pl.Series(texts)).to_list() == ["cs", "en", "sk", "ru", None, None]
    result = clean_books([{"title": texts[1], "description": texts[0]}, {"title": texts[2]}])
    assert result.records["language", "title_language"].rows() == [("cs", "en"), ("sk", "sk")]
    assert result.statistics.description_languages == {"cs": 1}


def test_spellings_of_one_author_share_an_id():
    spellings = [
        "J. Novák",
        "Jan Novák",
        "Novák Jan",
        "Novák, J.",
        "Ing. Jan Novák",
        "JAN NOVAK",
        "Jan Novák a kolektiv",
    ]
    records = cleaned("authors", spellings)
    assert records["author_ids", "author_names"].unique().rows() == [("A1", "Jan Novák")]
    assert records["authors"].to_list() == spellings


@pytest.mark.parametrize(
    ("spellings", "isbns", "expected"),
    [
        (["J. Novák", "J. Nováková", "Jana Nováková"], None, "abb"),
        (["Dvořák S.", "D. Svoboda", "Stanislav Dvořák"], None, "aba"),
        (["J. Novák", "Jan Novák", "Josef Novák"], None, "abc"),
        (["J. Novák", "Jan Novák", "Josef Novák"], [ISBN, OTHER_ISBN, ISBN], "aba"),
        (["Novák", "Jan Novák", "Jan A. Novák"], None, "abc"),
        (["Novák", "Jan Novák", "Jan A. Novák"], ISBN, "aaa"),
        (["Petr Pavel", "Pavel Petr", "Haruki Murakami", "Murakami Haruki"], None, "abcc"),
        (["Jan Novák", "Jan Novák ml.", "Kolektiv autorů"], None, "ab-"),
    ],
)
def test_who_is_the_same_person(spellings, isbns, expected):
    assert groups(cleaned("authors", spellings, isbns)["author_ids"]) == expected


def test_co_authors_that_a_shop_left_out_are_added_on_the_word_of_two_others():
    team = "Jan Novák; Eva Malá"
    assert cleaned("authors", ["Novák, Jan", team, team, "Petr Jiný"], ISBN)["author_names"].to_list() == [
        *[team] * 3,
        "Petr Jiný",
    ]
    assert cleaned("authors", ["Jan Novák", team], ISBN)["author_names"][0] == "Jan Novák"
    assert cleaned("authors", ["Jan Novák"] * 7 + [team] * 2, ISBN)["author_names"][0] == "Jan Novák"


@pytest.mark.parametrize(
    ("spellings", "isbns", "expected"),
    [
        (["Fraus", "Nakladatelství Fraus, s.r.o.", "FRAUS", "Svojtka", "Svojtka & Co."], None, "aaabb"),
        (["Kartografie", "Kartografie Praha"], None, "ab"),
        (["Kartografie", "Kartografie Praha"], ISBN, "aa"),
        (["OUP", "Oxford University Press", "Prometheus", "Promethues"], ISBN, "aabb"),
        (["Grada", "Grada Publishing, a.s.", "Bambook", "Cosmopolis"], ISBN, "aabc"),
        (["Harper", "HarperCollins", "Harlequin", "Harlequin Teen"], ISBN, "abcd"),
        (["Univerzita", "Univerzita Karlova", "Masarykova univerzita"], ISBN, "abc"),
        (["Argo", "Argo / Triton", "Triton"], ISBN, "aab"),
    ],
)
def test_who_is_the_same_publisher(spellings, isbns, expected):
    assert groups(cleaned("publisher", spellings, isbns)["publisher_id"]) == expected


def test_edits_of_a_register_hold_for_new_data(tmp_path):
    cleaned("publisher", ["Grada", "Grada", "Grada", "Bambook", "Fraus", "Fraus s.r.o.", "Akce"], register=tmp_path)
    path = tmp_path / "publishers.csv"
    edits = {"Grada": ("P1", "Grada Publishing"), "Bambook": ("P1", "Bambook"), "Fraus s.r.o.": ("P9", "Jiný Fraus")}
    edits["Akce"] = (None, None)
    rows = [[*edits.get(row[2], row[:2]), *row[2:], "poznámka"] for row in read_table(path).rows()]
    edited = pl.DataFrame(rows, ["id", "name", "spelling", "records", "note"], orient="row")
    path.write_bytes(edited.write_csv(separator=";").encode("cp1250"))
    later = cleaned(
        "publisher", ["Nakladatelství Bambook", "FRAUS S.R.O.", "Fraus", "Akce", "Alter"], register=tmp_path
    )
    assert later["publisher_id", "publisher_name"].rows() == [
        ("P1", "Grada Publishing"),
        ("P9", "Jiný Fraus"),
        ("P2", "Fraus"),
        (None, None),
        ("P10", "Alter"),
    ]
    assert read_table(path).head(edited.height).equals(edited)


def test_authors_keep_their_ids_in_later_runs(tmp_path):
    first = cleaned("authors", ["Eva Malá, Jan Novák"], register=tmp_path)
    assert first["author_ids"][0] == "A1; A2"
    later = cleaned("authors", ["Adam Nový"] * 2 + ["Novák, J."], register=tmp_path)
    assert later["author_ids", "author_names"].rows()[1:] == [("A3", "Adam Nový"), ("A2", "Jan Novák")]


def test_a_contradictory_or_newer_register_is_refused(tmp_path):
    twice = pl.DataFrame({"id": ["A1", "A2"], "name": "X", "spelling": "X", "records": "1"})
    write_table(twice, tmp_path / "authors.csv")
    with pytest.raises(InputError, match="'X' under two ids"):
        cleaned("authors", ["X"], register=tmp_path)
    (tmp_path / "register.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="newer tridic"):
        cleaned("authors", ["X"], register=tmp_path)


def people(authors, isbns=None):
    """For each field, the place of the first one with the same ids."""
    books = pl.DataFrame({"title": "Kniha", "authors": authors, "isbn": isbns or [None] * len(authors)})
    ids = clean_books(books, language=False).records["author_ids"].to_list()
    return [ids.index(one) for one in ids]


def test_father_and_son_stay_apart_however_the_generation_is_written():
    fathers = ["Alexandre Dumas starší", "Dumas, Alexandre, st.", "Alexandre Dumas (starší)", "Alexandre Dumas père"]
    sons = ["Dumas, Alexandre, mladší", "Alexandre Dumas ml.", "ALEXANDRE DUMAS MLADŠÍ", "Alexandre Dumas Jr."]
    assert people(fathers + sons) == [0] * 4 + [4] * 4


def test_surnames_that_differ_in_an_accent_are_two_only_if_both_are_well_attested():
    usual = ["Jana Šochová"] * 4
    assert people([*usual, *["Jana Sochová"] * 3, "Jana Sochova"]) == [0, 0, 0, 0, 4, 4, 4, 0]
    assert set(people([*usual, "Jana Sochová"])) == {0}
    assert set(people([*usual, *["Jana Sochová"] * 3], ["9788020003584"] * 7)) == {0}
