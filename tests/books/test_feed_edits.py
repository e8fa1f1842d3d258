import polars as pl
import pytest

from tridic.books import classify_books, classify_file, import_books
from tridic.errors import UsageError

MATHS, NOVEL, VAGUE = "Matematika pro 6. a 7. ročník ZŠ - pracovní sešit", "Vražda na starém zámku", "Mechanika"
RULES = [{"textbook": "ano", "category": "Učebnice | {subject}"}, {"textbook": "ne", "category": "Ostatní knihy"}]
SHELF = "Heureka.cz | Učebnice | Matematika a geometrie"


def feed_of(path, books):
    item = "<SHOPITEM><ITEM_ID>{}</ITEM_ID><PRODUCTNAME>{}</PRODUCTNAME><CATEGORYTEXT>{}</CATEGORYTEXT></SHOPITEM>"
    path.write_text(f"<SHOP>{''.join(item.format(code, *book) for code, book in enumerate(books))}</SHOP>", "utf-8")
    return path


def categories(feed):
    return import_books(feed)["category"].to_list()


def test_nothing_doubtful_is_published_and_nothing_telling_is_lost(tmp_path):
    expected = {
        (MATHS, "Knihy"): SHELF,
        (MATHS, "Učebnice | Matematika a geometrie | Sešity"): None,
        (VAGUE, "Nezařazeno"): None,
        (NOVEL, "Beletrie | Detektivky"): None,
        ("Puzzle Krtek 60 dílků", "Hračky"): None,
        (NOVEL, "Nezařazeno"): "Heureka.cz | Ostatní knihy",
    }
    summary = classify_file(feed_of(tmp_path / "in.xml", expected), tmp_path / "out.xml", categories=RULES)
    assert categories(tmp_path / "out.xml") == [new or old for (_, old), new in expected.items()]
    assert summary.changes["id", "before"].rows() == [("0", "Knihy"), ("5", "Nezařazeno")]


def test_a_checked_row_is_published_though_the_model_doubts_it(tmp_path):
    feed = feed_of(tmp_path / "in.xml", [(VAGUE, ""), (MATHS, "Učebnice"), (NOVEL, "Beletrie")])
    checked = classify_books(feed).with_columns(
        textbook_predicted=pl.Series(["ano", "ne", "ne"]),
        subject_predicted=pl.Series(["Latina", None, None]),
        level_predicted=pl.Series(["Vysoká škola", None, None]),
        review=False,
    )
    classify_file(feed, tmp_path / "out.xml", categories=RULES, known=checked)
    assert categories(tmp_path / "out.xml") == [
        "Heureka.cz | Učebnice | Latina",
        "Heureka.cz | Ostatní knihy",
        "Beletrie",
    ]


def test_a_long_list_of_changes_goes_to_a_table(cli, tmp_path):
    feed = feed_of(tmp_path / "in.xml", [(MATHS, "Knihy")] * 15)
    done = cli("books", "classify", feed, "--parameter", "grade", "--parameter", "kind=Typ", "-o", tmp_path / "new.xml")
    assert "new.changes.csv" in done.out
    assert (
        pl.read_csv(tmp_path / "new.changes.csv")["field", "after"].rows()
        == [("Ročník", "6; 7"), ("Typ", "pracovní sešit")] * 15
    )
    written = classify_books(tmp_path / "new.xml")
    assert written["category", "PARAM: Ročník", "PARAM: Typ"].row(0) == ("Knihy", "6; 7", "pracovní sešit")
    with pytest.raises(UsageError, match="the labels are textbook, subject, level, grade, kind"):
        classify_file(feed, tmp_path / "new.xml", parameters=["colour"])


def test_a_category_may_change_an_answer_but_never_makes_one_surer():
    titles = [VAGUE, "Optika", "Učebnice radosti", "Zlomky", MATHS, NOVEL]
    plain = classify_books(titles)
    echo = plain.select("title", category=pl.format("Učebnice | {} | {}", "level_predicted", "subject_predicted"))
    for shelved in (echo, echo.with_columns(category=pl.lit("Učebnice | Střední školy"))):
        again = classify_books(shelved)
        same = again["textbook_predicted"] == plain["textbook_predicted"]
        assert (again["review"] >= plain["review"]).all()
        assert (again["textbook_confidence"] <= plain["textbook_confidence"]).filter(same).all()
        assert again["review"].filter(~same).all()
    shelves = pl.DataFrame({"title": VAGUE, "category": ["Učebnice > Střední školy", "Beletrie > Romány"]})
    assert classify_books(shelves)["textbook_predicted"].to_list() == ["ano", "ne"]
