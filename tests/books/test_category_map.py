import polars as pl
import pytest

from tridic.books.classify.category_map import CategoryMap
from tridic.errors import InputError


def table(columns, rows):
    return pl.DataFrame(rows, dict.fromkeys(columns, pl.String), orient="row")


def test_the_rule_that_names_most_wins_whatever_the_order():
    rules = [
        (None, None, None, "Učebnice | {subject}"),
        (None, None, "Střední škola", "SŠ"),
        (None, "Chemie", None, "Chemie"),
        (None, "Chemie", "2. stupeň ZŠ", "Chemie ZŠ"),
        ("ne", None, None, "Knihy"),
    ]
    expected = {
        ("ano", "Chemie", "2. stupeň ZŠ"): "Chemie ZŠ",
        ("ano", "Chemie", "Střední škola"): "Chemie",
        ("ano", "Dějepis", "Střední škola"): "SŠ",
        ("ano", "Dějepis", None): "Učebnice | Dějepis",
        ("ano", None, None): None,
        ("ne", None, None): "Knihy",
        (None, None, None): None,
    }
    labels = ["textbook", "subject", "level"]
    found = CategoryMap(table([*labels, "category"], rules)).categories(table(labels, list(expected)))
    assert found.to_list() == list(expected.values())


def test_a_book_for_two_years_gets_a_category_for_each():
    rules = [(None, None, "{ročník}. ročník | {kind}"), ("9", None, "Přijímačky"), (None, "metodika", "Pro učitele")]
    books = [("ano", "8; 9", "učebnice"), ("ano", "9", "metodika"), ("ano", None, "učebnice")]
    found = CategoryMap(table(["Ročník", "Druh", "Kategorie"], rules)).categories(
        table(["textbook", "grade", "kind"], books)
    )
    assert found.to_list() == ["8. ročník | učebnice; Přijímačky", "Pro učitele", None]


@pytest.mark.parametrize(
    ("columns", "rows", "message"),
    [
        (["subject", "shelf"], [("Chemie", "A")], "needs the column category"),
        (["subject", "category"], [("Chemie", "A"), ("chemie", "B")], "two categories for Chemie"),
        (["subject", "category"], [("Alchymie", "A")], "no subject label"),
        (["subject", "category"], [("Chemie", "A | {sujbect}")], "unknown placeholder {sujbect}"),
        (["subject", "category"], [("Chemie", None)], "no category filled in"),
    ],
)
def test_a_map_that_cannot_be_followed_is_refused(columns, rows, message):
    with pytest.raises(InputError, match=message):
        CategoryMap(table(columns, rows))
