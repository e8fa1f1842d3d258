import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tridic.books.clean.names.lists import parse_authors
from tridic.books.clean.names.person import Name
from tridic.text.accents import fold


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("prof. PhDr. Marie Čechová, DrSc., a kol.", "Marie/Čechová"),
        ("Mgr. et Mgr. Eva Malá, DiS.", "Eva/Malá"),
        ("John Smith, M.D.", "John/Smith"),
        ("Smith, M.D.", "M. D./Smith"),
        ("Novák J., Svoboda P.", "J./Novák P./Svoboda"),
        ("Novák, Svoboda", "/Novák /Svoboda"),
        ("Novák, Jan Amos, Svoboda, Petr", "Jan Amos/Novák Petr/Svoboda"),
        ("Novák, Jan Amos, Petr Svoboda", "Jan Amos/Novák Petr/Svoboda"),
        ("MALÁ, Eva, Elza IVANOVA a Jan NOVÁK", "Eva/Malá Elza/Ivanova Jan/Novák"),
        ("Macková Hrochová Petra", "Petra/Macková Hrochová"),
        ("García Márquez, Gabriel", "Gabriel/García Márquez"),
        ("Beethoven, Ludwig van", "Ludwig/van Beethoven"),
        ("J.K.Rowlingová | JK Rowling", "J. K./Rowlingová J. K./Rowling"),
        ("Hus, Jan, ca 1371-1415", "Jan/Hus"),
        ("Jan Novák (přel. Eva Malá)", "Jan/Novák"),
        ("Jan Novák, Adolf Born (ilustrátor)", "Jan/Novák"),
        ("Born, Adolf, ilustrátor; Malá, Eva", "Eva/Malá"),
        ("Ilustrace: Adolf Born; Autor: Eva Malá", "Eva/Malá"),
        ("George Orwell ; z anglického originálu Animal Farm přeložila Eva Malá", "George/Orwell"),
        ("By (author) Hoare, Tony By (author) Wirth, Niklaus", "Tony/Hoare Niklaus/Wirth"),
        ("Hoare, TonyWirth, Niklaus E.", "Tony/Hoare Niklaus E./Wirth"),
        ("Jan Novák Petr Svoboda", "Jan/Novák Petr/Svoboda"),
        ("Liz &amp; John Soars", "Liz/Soars John/Soars"),
        ("Ústav pro jazyk a literaturu", "/Ústav pro jazyk a literaturu"),
        ("Jan Dis, Li Ma", "Jan/Dis Li/Ma"),
        ("Kolektiv autorů", ""),
        (None, ""),
    ],
)
def test_author_fields(field, expected):
    assert " ".join(f"{name.given}/{name.surname}" for name in parse_authors(field)) == expected


def test_father_and_son_differ():
    assert [str(name) for name in parse_authors("Jan Novák ml.; Novák, Jan, st.")] == ["Jan Novák ml.", "Jan Novák st."]


PEOPLE = st.builds(
    Name,
    st.sampled_from(["Jan", "Jiří", "Eva", "Šárka", "Zdeněk", "J.", "Č.", "Jan Amos", "Eva M."]),
    st.sampled_from(["Novák", "Nováková", "Svoboda", "Říha", "Odvárko", "Tichá", "O'Neill", "Kučera-Malý"]),
    st.just(""),
)
FORMS = ["{0} {1}", "{1}, {0}", "Ing. {0} {1}, Ph.D.", "{1}, {0}, 1921-2003", "{0} {1} (*1950)", "{0} {1} (ed.)"]
ENDINGS = ["", " a kol.", " et al.", "; přeložil Karel Dlouhý", ", ilustrace Adolf Born"]


@settings(max_examples=300)
@given(
    st.lists(PEOPLE, min_size=1, max_size=4, unique=True),
    st.sampled_from(FORMS),
    st.sampled_from(["; ", ", ", " a ", " / ", "|", " & ", "\n"]),
    st.sampled_from(ENDINGS),
    st.sampled_from([str, lambda text: unicodedata.normalize("NFD", text), lambda text: text.replace(" ", "\u00a0")]),
)
def test_any_way_of_writing_a_list_gives_its_people(people, form, separator, ending, typing):
    assert parse_authors(typing(separator.join(form.format(*person) for person in people) + ending)) == people


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*" ,;.()[]-/\0'ßİ1A", "Jan", "van", "Jr.", "a", "il.", "ústav", "NOVÁK", "kol."])))
def test_any_text_gives_names_made_of_its_own_letters(pieces):
    for text in ("".join(pieces), " ".join(pieces)):
        for name in parse_authors(text):
            assert name.surname.strip()
            assert set(fold(str(name))) <= set(fold(text) + " ")
