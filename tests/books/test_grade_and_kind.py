import polars as pl
import pytest

from tridic.books.classify.grade_and_kind import grades, kinds
from tridic.books.schema.labels import LEVELS

FIRST, SECOND, SECONDARY = LEVELS[:3]


def read(title, level=SECOND, subject="Dějepis", description=None):
    book = {"title": title, "description": description, "subject": subject, "level": level, "textbook": "ano"}
    frame = pl.DataFrame([book], dict.fromkeys(book, pl.String))
    return grades(frame, frame).item(), kinds(frame, frame).item()


@pytest.mark.parametrize(
    ("title", "level", "grade"),
    [
        ("Dějepis pro 6. a 7. ročník", SECOND, "6; 7"),
        ("Dějepis: pro žáky 7.–9. ročníků", SECOND, "7; 8; 9"),
        ("DĚJEPIS PRO OSMÝ ROČNÍK, 2. DÍL", SECOND, "8"),
        ("Dějepis 7/2 (3. vydání)", SECOND, "7"),
        ("Dějepis pro tercii", SECOND, "8"),
        ("Dějepis pro 2. stupeň, 6. díl", SECOND, None),
        ("Dějepis pro II. ročník gymnázií", SECONDARY, "2"),
        ("Dějepis 3 pro gymnázia", SECONDARY, None),
        ("Písanka 2, 1. ročník", FIRST, "1"),
        ("Písanka 3", FIRST, None),
        ("Slabikář, 2. díl", FIRST, "1"),
        ("Hravá prvouka 2 - 2v1", FIRST, "2"),
        ("Diktáty pro třeťáky a čtvrťáky", FIRST, "3; 4"),
        ("Matematika - sčítání do 5", FIRST, None),
    ],
)
def test_school_years(title, level, grade):
    assert read(title, level)[0] == grade


def test_the_number_of_a_language_course_is_no_school_year():
    assert [read(title, subject="Angličtina")[0] for title in ("Messages 6", "Angličtina 6")] == [None, "6"]


@pytest.mark.parametrize(
    ("title", "kind"),
    [
        ("Chemie 8", "učebnice"),
        ("Chemie 8 PS", "pracovní sešit"),
        ("Pracovní sešit k učebnici Chemie 8", "pracovní sešit"),
        ("Chemie 8 - učebnice s pracovním sešitem + CD", "učebnice"),
        ("Metodická příručka k pracovnímu sešitu", "metodika"),
        ("Headway Workbook with key", "pracovní sešit"),
        ("Klíč k učebnici", "klíč"),
        ("CD k učebnici", "audio"),
        ("Sbírka úloh z chemie", "sbírka úloh"),
        ("Радуга 1 • рабочая тетрадь", "pracovní sešit"),
        ("«Радуга» учебник CD", "učebnice"),
        ("Chemie 8 °PS°", "pracovní sešit"),
        ("Chemie 8 łPS", "učebnice"),
    ],
)
def test_kinds(title, kind):
    assert read(title)[1] == kind


def test_the_description_counts_only_where_the_title_is_silent():
    description = "Pracovní sešit je určen žákům 6. ročníku."
    assert read("Pravěk", description=description) == ("6", "pracovní sešit")
    assert read("Dějepis 7 - učebnice", description=description) == ("7", "učebnice")
    assert read("Pravěk", description="Text pro 6. ročník. Na něj navazuje pracovní sešit pro 7. ročník.") == (
        None,
        "učebnice",
    )
