import random

import pytest

from tridic.books.starter.notation import Entry, Filler, labels_of, read_sections

CHEMISTRY = ("Chemie", "2. stupeň ZŠ")


@pytest.fixture
def sections(tmp_path):
    (tmp_path / "a.txt").write_text(
        "# A remark\n==\n$kind: kniha\n== ano\n$kind: učebnice\n== Chemie\n$name: Chemie\n"
        "== Chemie / 2. stupeň ZŠ / 20\n$grade: {8..9}.\nSoli; Kyseliny | Jan Novák | Fraus\n== ne / novels\n",
        encoding="utf-8",
    )
    (tmp_path / "b.txt").write_text("== Chemie / 2. stupeň ZŠ / 5\n$grade: osmý\nOxidy\n", encoding="utf-8")
    return read_sections(sorted(tmp_path.iterdir()))


def fillings(sections, heading, template):
    filler = Filler(sections, heading, random.Random(0))
    return {filler.fill(template) for _ in range(200)}


def test_sections_of_one_heading_are_joined(sections):
    section = sections[CHEMISTRY]
    assert section.composed == 25
    assert section.entries == [
        Entry("Soli", "Jan Novák", "Fraus"),
        Entry("Kyseliny", "Jan Novák", "Fraus"),
        Entry("Oxidy"),
    ]
    assert fillings(sections, CHEMISTRY, "<grade>") == {"8.", "9.", "osmý"}


def test_choices_nest_and_a_slash_outside_them_is_text(sections):
    assert fillings(sections, CHEMISTRY, "<name> 1/{2/{3..4} a/}") == {
        "Chemie 1/2",
        "Chemie 1/3 a",
        "Chemie 1/4 a",
        "Chemie 1/",
    }


def test_the_narrowest_section_with_a_list_gives_it(sections):
    assert fillings(sections, CHEMISTRY, "<kind>") == {"učebnice"}
    assert fillings(sections, ("ne", "novels"), "<kind>: <*name>") == {"kniha: Chemie"}


def test_mistakes_in_a_knowledge_file_are_named(sections):
    with pytest.raises(ValueError, match="brace is left open"):
        fillings(sections, CHEMISTRY, "{a/b")
    with pytest.raises(ValueError, match="Chemie / ZŠ"):
        labels_of(("Chemie", "ZŠ"))
