import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

from tridic.errors import InputError
from tridic.labelling import LabelStore, export_labels, open_session
from tridic.pipeline.memory.store import FORMAT_VERSION, Answer, Row, StorageError

HERE = Path(__file__).parent


@pytest.fixture
def format_1(tmp_path):
    """Holds a label from the file, two people's answers, a skip, a withdrawn answer and a correction."""
    return shutil.copy(HERE / "format-1.db", tmp_path / "labels.sqlite")


def test_a_database_of_format_1_gives_its_export(format_1, cli):
    assert cli("export", format_1).out == (HERE / "format-1.csv").read_text("utf-8")


def test_labelling_goes_on_in_a_database_of_format_1(format_1):
    rows = export_labels(format_1).filter(pl.col("labeller_id").is_not_null()).select("id", "text")
    session = open_session(pl.concat([rows, pl.DataFrame({"id": "9", "text": "nový řádek"})]), "topic", format_1)
    assert session.progress("Jana").labelled == 3
    assert session.question("Jana").fields == {"text": "nový řádek"}


def test_a_newer_format_is_refused_and_left_alone(format_1):
    with closing(sqlite3.connect(format_1)) as database:
        database.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    before = format_1.read_bytes()
    with pytest.raises(InputError, match=rf"format {FORMAT_VERSION + 1}.*upgrade tridic"):
        LabelStore(format_1)
    assert format_1.read_bytes() == before


def test_other_files_are_refused(tmp_path, cli):
    (tmp_path / "table.csv").write_text("text,label\n" * 50)
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.execute("CREATE TABLE orders (id)")
    for name, cause in (("table.csv", "no label database"), ("shop.db", "no label database"), ("none", "no such file")):
        finished = cli("export", tmp_path / name)
        assert finished.code == 3 and cause in finished.err


def test_the_export_cannot_overwrite_the_database_and_names_the_labellers(format_1, cli):
    assert cli("export", format_1, "-o", format_1).code == 2
    assert "its labellers: Jana, Petr" in cli("export", format_1, "--labeller", "Eva").err


def test_an_answer_that_cannot_be_stored_is_not_counted(messages, tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    session = open_session(messages, "topic", folder / "labels.sqlite")
    key = session.question("Jana").key
    shutil.rmtree(folder)
    with pytest.raises(StorageError, match="cannot use the label database"):
        session.answer("Jana", key, {"topic": "fruit"})
    assert (session.progress("Jana").labelled, session.question("Jana").key) == (0, key)


def test_an_input_column_named_like_a_label_is_kept(tmp_path):
    store = LabelStore(tmp_path / "labels.sqlite")
    store.add([Answer("r1", {"topic": "new"}, "Jana", "correction")], {"r1": Row({"text": "a", "Topic": "old"})})
    assert export_labels(store.path).select("Topic_input", "topic").row(0) == ("old", "new")


def test_rows_from_files_with_different_headers_share_columns(tmp_path):
    store = LabelStore(tmp_path / "labels.sqlite")
    for key, cells in {"r1": {"Název": "Máj", "Police": "1"}, "r2": {"police ": "2", "title": "Kytice"}}.items():
        store.add([Answer(key, {"textbook": "ne"}, "Jana", "correction")], {key: Row(cells)})
    assert export_labels(store.path).drop("row_key", "labeller_id").rows() == [
        ("Máj", "1", "ne"),
        ("Kytice", "2", "ne"),
    ]


def test_a_database_of_format_2_opens_whole(tmp_path):
    """It has two dialogues of one name, a withdrawal, a copy and an answer that was undone."""
    store = LabelStore(shutil.copy(HERE / "format-2.db", tmp_path))
    assert [answer.guess for answer in store.answers(["a1"])] == [{"act": "tell"}]
    assert sorted(answer.origin for answer in store.answers()) == ["copy", "correction", "picked", "withdrawal"]
    assert export_labels(store.path).select("dialogue", "text", "act").rows() == [
        ("image.jpg", "Good morning.", None),
        ("image.jpg", "When does the train leave?", "ask"),
        ("image.jpg", "At nine.", None),
        ("image.jpg (2)", "Good morning.", "greet"),
        ("image.jpg (2)", "Where does it hurt?", None),
    ]
