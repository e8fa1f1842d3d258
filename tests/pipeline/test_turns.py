"""A turn belongs to its dialogue's content, not to a file's name or a number."""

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
