"""A turn belongs to its dialogue's content, not to a file's name or a number."""

import shutil
from pathlib import Path

import polars as pl
import pytest

import tridic
from tridic.labelling import export_labels
from tridic.pipeline.files import predict_file
from tridic.tables import read_table, write_table

TRAIN = ["Good morning.", "When does the train leave?", "right", "At nine from the second platform.", "right"]
DOCTOR = ["Good morning.", "Where does it hurt?", "right", "Under the left knee."]


def transcript(path, *dialogues):
    rows = [(name, "AB"[turn % 2], text) for name, texts in dialogues for turn, text in enumerate(texts)]
    write_table(pl.DataFrame(rows, ["dialogue", "speaker", "text"], orient="row"), path)
    return path


@pytest.fixture(scope="module")
def acts():
    rows = [(call, "A", text, "ask" if "?" in text else "tell") for call in "123" for text in TRAIN + DOCTOR]
    table = pl.DataFrame([*rows, ("4", "A", "yes", "agree")], ["dialogue", "speaker", "text", "act"], orient="row")
    return tridic.train(table, "act", text="text", dialogue="dialogue", speaker="speaker")


def checked(review):
    return [row.number for row in review.rows(review.find({})) if row.checked]


def test_a_correction_stays_with_its_dialogue(page, acts, tmp_path):
    path = tmp_path / "talk.csv"
    page(transcript(path, ("image.jpg", TRAIN)), acts).correct(2, {"act": "agree"}, "Jana")
    assert checked(page(transcript(path, ("renamed", TRAIN)), acts)) == [2]
    assert checked(page(transcript(path, ("image.jpg", ["Hello.", *TRAIN])), acts)) == [3]
    other = page(transcript(path, ("image.jpg", DOCTOR)), acts)
    assert checked(other) == []
    other.correct(2, {"act": "ask"}, "Jana")
    export = export_labels(tmp_path / "corrections.sqlite")
    assert export["text"].to_list() == TRAIN + DOCTOR
    assert export.drop_nulls("act").select("dialogue", "act").rows() == [
        ("image.jpg", "agree"),
        ("image.jpg (2)", "ask"),
    ]


def test_a_sorted_workbook_of_turns_is_put_in_order_and_carried(acts, tmp_path, spreadsheet):
    both = transcript(tmp_path / "both.csv", ("1", TRAIN), ("2", DOCTOR))
    predict_file(acts, both, first := tmp_path / "first.xlsx")
    with spreadsheet(first) as rows:
        rows[4]["act_predicted"] = "agree"
        rows.sort(key=lambda row: row["text"])
    predict_file(acts, transcript(tmp_path / "one.csv", ("1", DOCTOR)), second := tmp_path / "second.xlsx", known=first)
    assert set(read_table(second)["known"]) == {"false"}
    predict_file(acts, both, third := tmp_path / "third.csv", known=second)
    assert pl.read_csv(third)["known"].arg_true().to_list() == [4]


def test_a_sorted_workbook_of_turns_is_put_in_order_on_the_page(page, acts, tmp_path, spreadsheet):
    both = transcript(tmp_path / "both.csv", ("1", TRAIN), ("2", DOCTOR))
    predict_file(acts, both, path := tmp_path / "first.xlsx")
    with spreadsheet(path) as rows:
        rows[4]["act_predicted"] = "agree"
        rows.sort(key=lambda row: row["text"])
    review = page(path, acts)
    assert (review.table["text"].to_list(), checked(review)) == (TRAIN + DOCTOR, [4])
    review.write(download := tmp_path / "download.xlsx")
    assert read_table(download).select("text", "act_predicted").row(4) == ("right", "agree")
    assert checked(page(both, acts)) == [4]


def test_turns_that_were_corrected_in_format_1_stay_with_their_dialogues(page, acts, tmp_path):
    database = shutil.copy(Path(__file__).with_name("format-1-turns.db"), tmp_path / "corrections.sqlite")
    review = page(transcript(tmp_path / "talk.csv", ("1", DOCTOR), ("2", TRAIN)), acts)
    assert checked(review) == [2, 8]
    review.correct(0, {"act": "agree"}, "Petr")
    export = export_labels(database)
    assert export["text"].to_list() == DOCTOR + TRAIN
    assert export["act"].to_list() == ["agree", None, "ask", *[None] * 5, "agree"]
