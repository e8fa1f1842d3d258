"""No label is lost, overwritten or given to another row."""

import polars as pl
import pytest

from tridic.labelling import export_labels, open_session
from tridic.pipeline.memory.store import ClashError
from tridic.tables.roles import Roles

TEXT = Roles(text=("text",))


@pytest.fixture
def database(tmp_path):
    return tmp_path / "labels.sqlite"


def test_every_row_with_a_label_is_exported_with_its_own(database):
    texts = ["Chci byt", "Chci být", "Kde je balík", "Kde je balík", "Kde je balík"]
    table = pl.DataFrame({"id": [*"12344"], "text": texts, "team": ["reality", "kariéra", None, None, None]})
    session = open_session(table, "team", database, TEXT)
    session.answer("Jana", session.question("Jana").key, {"team": "doprava"})
    assert session.question("Jana") is None
    assert export_labels(database).select("id", "team").rows() == list(
        zip("12344", ["reality", "kariéra", *["doprava"] * 3], strict=True)
    )
    session.undo("Jana")
    assert export_labels(database).height == 2


def test_only_the_labels_that_a_book_lacks_are_asked(database):
    books = pl.DataFrame(
        {"Název": ["Čítanka 3", "Babička"], "textbook": ["ano", "ne"], "subject": None, "level": ["SŠ", None]}
    )
    session = open_session(books, ["textbook", "subject", "level"], database)
    question = session.question("Jana")
    assert (question.given, session.progress("Jana").left) == ({"textbook": "ano", "level": "Střední škola"}, 1)
    session.answer("Jana", question.key, {"subject": "Chemie", "level": "Autoškola"})
    assert export_labels(database).select("textbook", "subject", "level").rows() == [
        ("ano", "Chemie", "Střední škola"),
        ("ne", None, None),
    ]


def test_labelling_an_export_keeps_the_file_s_labels(database):
    table = pl.DataFrame({"text": ["a b", "c d", "e f"], "team": ["x", "y", None]})
    session = open_session(table, "team", database, TEXT)
    session.answer("Jana", session.question("Jana").key, {"team": "x"})
    before = export_labels(database)
    open_session(before, "team", database, TEXT)
    assert export_labels(database).equals(before)


def test_back_stays_within_its_task_and_a_retry_withdraws_one(messages, database, answer):
    answer(open_session(messages, "topic", database, TEXT), 2)
    session = open_session(messages, "mood", database, TEXT)
    assert not session.progress("Jana").can_undo
    for _ in range(3):
        session.answer("Jana", session.question("Jana").key, {"mood": "glad"})
    latest = session.progress("jana ").latest
    for _ in range(2):
        session.undo("JANA", latest)
    assert export_labels(database).select("topic", "mood").count().row(0) == (2, 2)


def test_after_a_restart_the_later_person_is_shown_the_clash(messages, database):
    key = open_session(messages, "topic", database).question("Jana").key
    session = open_session(messages, "topic", database)
    session.answer("Petr", key, {"topic": "sport"})
    with pytest.raises(ClashError, match="Petr has meanwhile set topic to 'sport'"):
        session.answer("Jana", key, {"topic": "fruit"})
    session.answer("Jana", key, {"topic": "fruit"}, overrule=True)
    assert export_labels(database).select("topic", "labeller_id").rows() == [("fruit", "Jana")]


def test_looking_back_changes_nothing_and_a_new_answer_replaces_the_old(messages, database, answer):
    session = open_session(messages, "topic", database)
    first, _ = answer(session, 2)
    waiting, before = session.question("Jana"), export_labels(database)
    earlier = session.question("Jana", back=2)
    assert (earlier.key, earlier.answered) == (first.key, {"topic": before["topic"][0]})
    assert export_labels(database).equals(before)
    session.answer("Jana", earlier.key, {"topic": "space"})
    assert (export_labels(database)["topic"][0], session.progress("Jana").by_labeller) == ("space", 2)
    assert session.question("Jana").key == waiting.key


def test_a_name_that_is_given_up_holds_no_row(database):
    session = open_session(pl.DataFrame({"text": ["the only row"]}), "topic", database, TEXT)
    assert session.question("Jnaa") and not session.question("Jana")
    session.release("Jnaa")
    assert session.question("Jana")


def test_tags_are_answered_as_a_set_and_may_be_none(messages, database):
    session = open_session(messages, [], database, TEXT, tags="topics")
    for tags in ("fruit; Sport", "sport", ""):
        session.answer("Jana", session.question("Jana").key, {"topics": tags})
    assert (session.choices(), session.progress("Jana").labelled) == ({"topics": ["fruit", "Sport"]}, 3)
    session.learn()
    assert session.classifier.labels["topics"].tags


def test_back_also_withdraws_the_answer_from_a_duplicate_that_came_later(database):
    table = pl.DataFrame({"text": ["a b", "c d"], "team": ["x", None]})
    session = open_session(table, "team", database, TEXT)
    session.answer("Jana", session.question("Jana").key, {"team": "y"})
    session = open_session(pl.concat([table, table[1]]), "team", database, TEXT)
    assert export_labels(database)["team"].to_list() == ["x", "y", "y"]
    session.undo("Jana")
    assert export_labels(database)["team"].to_list() == ["x"]
