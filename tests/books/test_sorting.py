from pathlib import Path

import openpyxl
import pandas as pd
import polars as pl
import pytest

import tridic
from tridic.books.classify.sorting import classify_books, classify_file
from tridic.books.classify.summary import PREDICTED
from tridic.books.schema.labels import SUBJECTS
from tridic.errors import InputError, UsageError
from tridic.tables import read_table

EXAMPLE = Path(__file__).parents[2] / "examples" / "katalog.csv"
MATHS, NOVEL = "Matematika pro 7. ročník ZŠ - pracovní sešit", "Vražda na starém zámku"
MATHS_LABELS, NO_TEXTBOOK = ("ano", "Matematika a geometrie", "2. stupeň ZŠ"), ("ne", None, None)
FEED = f"""<?xml version="1.0" encoding="utf-8"?>
<SHOP><!-- týdenní export -->
<SHOPITEM><ITEM_ID>1</ITEM_ID><PRODUCTNAME>{MATHS}</PRODUCTNAME><CATEGORYTEXT>Knihy</CATEGORYTEXT></SHOPITEM>
<SHOPITEM><ITEM_ID>2</ITEM_ID><PRODUCTNAME>{NOVEL}</PRODUCTNAME><CATEGORYTEXT>Knihy</CATEGORYTEXT></SHOPITEM>
</SHOP>
"""


def labels(table):
    return table.select(PREDICTED).rows()


def written(path, text):
    path.write_text(text, encoding="utf-8")
    return path


def test_the_example_becomes_a_workbook_to_check(cli, tmp_path):
    done = cli("books", "classify", EXAMPLE, "-o", tmp_path / "out.xlsx")
    before, after = read_table(EXAMPLE), read_table(tmp_path / "out.xlsx")
    assert done.code == 0
    assert after.select(before.columns).equals(before)
    assert labels(after)[:2] == [MATHS_LABELS, NO_TEXTBOOK]
    assert "matematika" in after["reason"][0]
    assert f"60 rows: {(after['textbook_predicted'] == 'ano').sum()} textbooks" in done.out
    assert f"Marked for review: {(after['review'].str.to_lowercase() == 'true').sum()} " in done.out
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx")["Knihy"]
    assert sheet.freeze_panes and sheet.auto_filter.ref
    assert len(sheet.data_validations.dataValidation) == 4


def test_standard_output_holds_the_table_alone(cli, tmp_path):
    done = cli("books", "classify", written(tmp_path / "in.csv", f"Název\n{MATHS}\n"), "-o", "-")
    assert labels(pl.read_csv(done.out.encode())) == [MATHS_LABELS]
    assert "Matematika a geometrie" in done.err


def test_lists_and_pandas_frames_come_back_in_kind():
    assert labels(classify_books([MATHS, NOVEL])) == [MATHS_LABELS, NO_TEXTBOOK]
    frame = classify_books(pd.DataFrame({"NÁZEV KNIHY": [MATHS, NOVEL], "ks": [3, 4]}, index=[10, 20]))
    assert frame["textbook_predicted"].to_dict() == {10: "ano", 20: "ne"}
    assert frame["ks"].tolist() == [3, 4]


def test_a_table_with_no_rows_keeps_its_header(cli, tmp_path):
    done = cli("books", "classify", written(tmp_path / "in.csv", "Název,Autor\n"), "-o", "-")
    assert done.out.startswith("Název,Autor,textbook_predicted")
    assert "0 rows" in done.err


def test_a_subtitle_or_a_description_settles_a_vague_title():
    books = [
        {"Název": "Optika", "Podtitul": "učebnice fyziky pro gymnázia"},
        {"Název": "Optika", "Podtitul": "skripta pro posluchače fakulty"},
        {"Název": "Optika", "Anotace": "<p>Pracovní sešit je určen žákům 7.&nbsp;ročníku základní školy.</p>"},
    ]
    assert labels(classify_books(books)) == [
        ("ano", "Fyzika a geologie", "Střední škola"),
        NO_TEXTBOOK,
        ("ano", "Fyzika a geologie", "2. stupeň ZŠ"),
    ]


def test_doubtful_rows_are_marked_as_the_bar_says():
    titles = [MATHS, "Čítanka"]
    marked = classify_books(titles)
    assert marked["review"].to_list() == [False, True]
    assert marked["reason"][1].startswith("Unsure of the ")
    assert not classify_books(titles, review_below=0)["review"].any()
    with pytest.raises(UsageError, match="between 0 and 1"):
        classify_books(titles, review_below=95)


def test_rows_without_a_title_or_with_swapped_columns_are_named_and_only_doubtful_ones_marked(cli, tmp_path):
    rows = (
        [(NOVEL, "Jan Novák")] * 40
        + [("Odvárko, Oldřich", MATHS)] * 9
        + [(None, MATHS), ("Jan Hus", MATHS), (" ", "Eva Malá")]
    )
    pl.DataFrame(rows, ["Název", "Autor"], orient="row").write_csv(tmp_path / "in.csv")
    done = cli("books", "classify", tmp_path / "in.csv", "-o", tmp_path / "out.csv")
    out = pl.read_csv(tmp_path / "out.csv")
    assert out["review"].to_list() == [False] * 50 + [True] * 2
    assert labels(out)[-4:] == [*[MATHS_LABELS] * 3, (None, None, None)]
    assert "swapped in 10 rows of the output: 42-51" in done.err
    assert "person's name in row 52" in done.err
    assert "No title in row 53" in done.err


def test_an_unusual_header_is_named_with_map(cli, tmp_path):
    path = written(tmp_path / "in.csv", f"Co,Název\n{MATHS},regál 4\n")
    done = cli("books", "classify", path, "--map", "title=co", "-o", "-")
    out = pl.read_csv(done.out.encode())
    assert labels(out) == [MATHS_LABELS]
    assert out.columns[:2] == ["Co", "Název"]
    assert cli("books", "classify", path, "--map", "titel=co", "-o", "-").code == 2


def test_an_input_column_is_never_overwritten():
    once = classify_books([MATHS])
    with pytest.raises(InputError, match="--suffix"):
        classify_books(once)
    assert classify_books(once, suffix="_2").columns == [*once.columns, *(f"{name}_2" for name in once.columns[1:])]


@pytest.mark.parametrize("role", ["data", "known", "categories"])
def test_an_output_that_is_an_input_is_refused(tmp_path, role):
    path = written(tmp_path / "kept.csv", "title\nBabička\n")
    with pytest.raises(UsageError, match="also an input"):
        classify_file(**{"data": EXAMPLE, role: path}, output=path)
    assert path.read_text(encoding="utf-8") == "title\nBabička\n"


def test_a_table_without_titles_leaves_no_output(cli, tmp_path):
    done = cli("books", "classify", written(tmp_path / "in.csv", "a,b\n1,2\n"), "-o", tmp_path / "out.xlsx")
    assert (done.code, "no column of titles" in done.err) == (3, True)
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


def test_a_model_of_other_labels_is_refused():
    model = tridic.train([{"title": "a b", "mood": "x"}, {"title": "c d", "mood": "y"}], "mood", text="title")
    with pytest.raises(InputError, match="predicts mood"):
        classify_books([MATHS], model=model)


def test_a_feed_comes_back_with_only_its_categories_changed(cli, tmp_path):
    feed = written(tmp_path / "feed.xml", FEED)
    rules = written(tmp_path / "map.csv", "Předmět;Úroveň;Kategorie\nmatematika;;Učebnice & sešity | {level}\n")
    done = cli("books", "classify", feed, "--categories", rules, "-o", tmp_path / "out.xml")
    assert (tmp_path / "out.xml").read_text(encoding="utf-8") == FEED.replace(
        "Knihy", "Heureka.cz | Učebnice &amp; sešity | 2. stupeň ZŠ", 1
    )
    assert "Changes in the feed: 1." in done.out
    assert "category: Knihy -> Heureka.cz | Učebnice & sešity | 2. stupeň ZŠ" in done.out


def test_a_feed_takes_the_corrections_of_its_workbook(tmp_path):
    feed = written(tmp_path / "feed.xml", FEED)
    checked = classify_books(feed).with_columns(textbook_predicted=pl.lit("ne"))
    classify_file(feed, tmp_path / "out.xml", known=checked, categories=[{"textbook": "ne", "category": "Jiné"}])
    assert (tmp_path / "out.xml").read_text(encoding="utf-8") == FEED.replace("Knihy", "Heureka.cz | Jiné")


def test_a_feed_output_needs_a_feed_and_a_map(tmp_path):
    with pytest.raises(UsageError, match="--categories"):
        classify_file(written(tmp_path / "feed.xml", FEED), tmp_path / "out.xml")
    with pytest.raises(UsageError, match="is no Heureka"):
        classify_file(EXAMPLE, tmp_path / "out.xml")


def test_textbooks_that_the_map_misses_are_counted(caplog):
    out = classify_books([MATHS, NOVEL], categories=[{"subject": SUBJECTS[0], "category": "AJ"}])
    assert out["category_predicted"].to_list() == [None, None]
    assert "no category for 1 textbook" in caplog.text


def test_reasons_name_whole_words_only():
    reasons = classify_books(["Matematika 1, 2 a 3", "Naruto 9 a 10", "1, 2, 3"])["reason"]
    assert "Matematika" in reasons[0]
    assert not reasons.str.contains(r"[:,] (?:\d+|\S)[,;)]").any()


def test_grade_and_kind_are_corrected_like_any_label(tmp_path):
    books = classify_books([MATHS, NOVEL])
    assert books["grade_predicted", "kind_predicted"].rows() == [("7", "pracovní sešit"), (None, None)]
    corrected = books.with_columns(
        grade_predicted=pl.Series(["7.-8. ročník", None]), kind_predicted=pl.Series(["Plakát", None])
    )
    again = classify_books([MATHS], known=corrected)
    assert again["grade_predicted", "kind_predicted", "known"].row(0) == ("7; 8", "Plakát", True)
