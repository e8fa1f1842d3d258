import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stdnum import isbn as reference

from tridic.books.columns import find_book_columns, require_book_columns
from tridic.books.schema.isbn import normalise_isbn
from tridic.books.schema.keys import book_keys
from tridic.errors import InputError


def test_headers_are_found_whatever_their_case_diacritics_and_decoration():
    headers = ["kod knihy", " NAZEV ", "Autoři", "Výrobce", "Nakladatelství:", "EAN", "isbn", "Cena (Kč)", "g:link"]
    assert find_book_columns(headers) == {
        "isbn": "isbn",
        "title": " NAZEV ",
        "authors": "Autoři",
        "publisher": "Nakladatelství:",
        "id": "kod knihy",
        "url": "g:link",
        "price": "Cena (Kč)",
    }


def test_a_table_without_titles_is_refused_with_its_columns():
    with pytest.raises(InputError, match=r"no column of titles.*a, b"):
        require_book_columns(["a", "b"], "a.csv")


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("80-200-0358-4", "9788020003584"),
        ("ISBN 978 80 200 0358 4", "9788020003584"),
        ("ISBN-13: 978‑80‑200‑0358‑4", "9788020003584"),
        ("80-200-0358-5 (brož.); 80-204-0363-9 (váz.)", "9788020403636"),
        ("09788020003584", "9788020003584"),
        ("9788020003584.0", "9788020003584"),
        ('="9788020003584"', "9788020003584"),
        ("080442957x", "9780804429573"),
        ("979-0-2600-0043-8", "9790260000438"),
        ("9788020003585", None),
        ("8595693406045", None),
        ("9.78802E+12", None),
        ("0000000000", None),
        ("201853949", None),
        ("", None),
    ],
)
def test_isbn_as_people_type_it(typed, expected):
    assert normalise_isbn(pl.Series([typed, None])).to_list() == [expected, None]


@given(st.lists(st.from_regex(r"(97[89])?[1-9][0-9]{8}", fullmatch=True), min_size=1, max_size=5))
def test_check_digits_agree_with_stdnum(stems):
    codes = [stem + check for stem in stems for check in "0123456789X"]
    expected = [reference.to_isbn13(code) if reference.is_valid(code) else None for code in codes]
    assert normalise_isbn(pl.Series(codes)).to_list() == expected


def test_key_is_the_first_valid_isbn_then_the_id_then_title_and_author():
    frame = pl.DataFrame(
        [
            ("201853949", None, "1", "A", None),
            ("chyba", "9788020003584", "2", "B", None),
            (None, "123456789", "3", "C", None),
            (None, None, " ", "Babička ", "NĚMCOVÁ, Božena"),
            (None, None, None, "C++", None),
            (None, None, None, None, "Někdo"),
        ],
        ["ISBN", "EAN", "Kód", "Název", "Autor"],
        orient="row",
    )
    keys = ["9780201853940", "9788020003584", "id:3", "title:babicka|nemcova bozena", "title:c++|", None]
    assert book_keys(frame).to_list() == keys
    assert book_keys(frame.with_columns(zdroj=pl.lit("K1")), ids_by_source=True)[2] == "id:3@K1"
    assert book_keys(frame.clear()).len() == 0


def test_isbn_in_a_number_column_is_a_key():
    assert book_keys(pl.DataFrame({"EAN": [9788020003584]})).to_list() == ["9788020003584"]
