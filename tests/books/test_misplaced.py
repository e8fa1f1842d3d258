import polars as pl
import pytest

from tridic.books.classify.misplaced import names_as_titles


def is_name(title, author):
    return names_as_titles(pl.Series([title], dtype=pl.String), pl.Series([author], dtype=pl.String)).item()


@pytest.mark.parametrize(
    ("title", "author"),
    [
        ("Němcová, Božena", "Babička"),
        ("Karel Čapek", "Válka s mloky"),
        ("NOVÁK JAN", None),
        ("Tolkien, J. R. R.", "Hobit"),
        ("Čapek, Karel", "Hordubal, Povětroň"),
        ("Havlíček – Borovský, Karel", "Král Lávra"),
        ("Murakami, Haruki", "Norské dřevo"),
        ("Svěrák, Zdeněk + Smoljak, Ladislav", "Záskok"),
    ],
)
def test_a_person_in_the_title_column_is_found(title, author):
    assert is_name(title, author)


@pytest.mark.parametrize(
    ("title", "author"),
    [
        ("Anna Karenina", "Lev Nikolajevič Tolstoj"),
        ("Božena Němcová", "Tille, Václav"),
        ("Jan Hus", "kolektiv autorů"),
        ("Happy Street", None),
        ("ČESKÝ JAZYK", None),
        ("Amerika, Afrika - učebnice zeměpisu", None),
        ("Afrika, Austrálie, Oceánie", None),
        (None, "Jan Novák"),
    ],
)
def test_a_real_title_is_left_alone(title, author):
    assert not is_name(title, author)
