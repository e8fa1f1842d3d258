import logging
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest

import tridic
from tridic.books.schema.labels import SUBJECTS
from tridic.errors import InputError
from tridic.labelling import export_labels, open_session
from tridic.labelling.estimate import estimate_accuracy
from tridic.labelling.picking import varied_order
from tridic.pipeline.memory.store import Answer
from tridic.tables.roles import Roles

KATALOG = Path(__file__).parents[2] / "examples" / "katalog.csv"


@pytest.fixture
def database(tmp_path):
    return tmp_path / "labels.sqlite"


@pytest.fixture
def session(messages, database):
    return open_session(messages, "topic", database, seed=0)


def test_every_fifth_row_is_random_and_has_no_suggestion(session, answer):
    answer(session, 20)
    session.learn()
    questions = answer(session, 10)
    assert [question.is_random for question in questions] == [False, False, False, False, True] * 2
    assert [bool(question.suggestions) for question in questions] == [True, True, True, True, False] * 2


def test_the_estimate_counts_only_random_rows_by_the_guess_made_before_them():
    picked = [Answer(f"p{row}", {"topic": "a"}, "Jana", "picked", {"topic": "b"}) for row in range(50)]
    random = [Answer(f"r{row}", {"topic": "a"}, "Jana", "random", {"topic": "ab"[row < 3]}) for row in range(12)]
    assert estimate_accuracy(picked + random[:9], "topic").accuracy is None
    estimate = estimate_accuracy(picked + random, "topic")
    assert (estimate.checks, estimate.accuracy) == (12, 0.75)
    assert (estimate.low, estimate.high) == pytest.approx((0.4677, 0.9111), abs=1e-4)


def test_rows_that_the_model_knows_nothing_of_come_first(messages, database):
    known = messages.with_columns(
        topic=pl.when(pl.int_range(pl.len()) < 100).then(pl.col("id").str.extract("[a-z]+", 0))
    )
    strange = pl.DataFrame({"id": ["space-1", "space-2"], "text": ["orbit rocket", "comet telescope"]})
    session = open_session(pl.concat([known, strange], how="diagonal"), "topic", database, seed=0)
    assert {session.question(name).details["id"] for name in ("Jana", "Petr")} == {"space-1", "space-2"}
    assert session.progress("Jana").labelled == 100


def test_a_series_does_not_fill_the_queue():
    titles = [*(f"Gamma reader of stories volume {volume}" for volume in range(4)), "Rivers", "Algebra", *"abcdefghij"]
    assert varied_order(pl.DataFrame({"title": titles}), ["title"])[:3].tolist() == [0, 4, 5]


def test_the_model_retrains_in_the_background_and_quietly(session, answer, caplog):
    with caplog.at_level(logging.INFO), session.learning():
        answer(session, 8)
        deadline = time.monotonic() + 60
        while session.classifier is None and time.monotonic() < deadline:
            time.sleep(0.02)
    assert "topic" in session.classifier.labels
    assert "only one row" not in caplog.text


def test_undo_goes_back_through_own_answers_only_even_after_a_restart(messages, database, session, answer):
    own, other = answer(session, 5), answer(session, 1, "Petr")
    session = open_session(messages, "topic", database)
    for question in reversed(own[-2:]):
        session.undo("Jana")
        again = session.question("Jana")
        assert (again.key, again.is_random) == (question.key, question.is_random)
    assert set(export_labels(database)["row_key"]) == {question.key for question in own[:3] + other}
    assert session.progress("Jana").labelled == 4


def test_a_skipped_row_comes_again_at_the_end(messages, database, answer):
    session = open_session(messages.head(4), "topic", database)
    skipped = session.question("Jana").key
    session.answer("Jana", skipped, {})
    assert [(one.key == skipped, one.was_skipped) for one in answer(session, 4)] == [(False, False)] * 3 + [
        (True, True)
    ]
    assert session.question("Jana") is None


def test_an_answer_sent_twice_counts_once(session):
    key = session.question("Jana").key
    for _ in range(2):
        session.answer("Jana", key, {"topic": "fruit"})
    assert session.progress("Jana").by_labeller == 1


def test_a_new_class_is_offered_and_keeps_its_spelling(session):
    for spelling in ("Science  fiction", "science fiction ", "science"):
        session.answer("Jana", session.question("Jana").key, {"topic": spelling})
    assert session.choices() == {"topic": ["Science fiction", "science"]}


@pytest.mark.parametrize("roles", [None, Roles(text=("text", "id"))])
def test_a_sorted_and_edited_file_loses_nothing(messages, database, session, answer, roles):
    done = {question.fields["text"] for question in answer(session, 10)}
    removed = min(done)
    edited = messages.filter(pl.col("text") != removed).sort("text").select(pl.col("text").str.to_uppercase(), "id")
    session = open_session(edited.rename({"text": "Text "}), "topic", database, roles)
    progress = session.progress("Jana")
    assert (progress.labelled, progress.left) == (9, 290)
    assert session.classifier.training.rows == 10
    assert set(export_labels(database)["text"]) == done


def test_duplicates_are_asked_once_and_empty_rows_never(database):
    table = pl.DataFrame({"text": ["Kůň a osel", "kun  a osel", None, " ", "pes"]})
    assert open_session(table, "topic", database, Roles(text=("text",))).progress("Jana").left == 2


def test_two_people_at_once_never_get_the_same_row(database, session, answer):
    with session.learning(), ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda name: answer(session, 20, name), ["Jana", "Petr"]))
    assert dict(export_labels(database)["labeller_id"].value_counts().rows()) == {"Jana": 20, "Petr": 20}


def test_with_overlap_two_people_s_exports_go_into_agree(messages, database, answer, tmp_path, cli):
    session = open_session(messages, "topic", database, overlap=True)
    shared = [[one.key for one in answer(session, 15, name) if one.is_random] for name in ("Jana", "Petr")]
    assert shared[0] == shared[1]
    for name in ("Jana", "Petr"):
        assert cli("export", database, "--labeller", name, "-o", tmp_path / f"{name}.xlsx").code == 0
    agreed = cli("agree", tmp_path / "Jana.xlsx", tmp_path / "Petr.xlsx", "--key", "row_key", "--label", "topic")
    assert agreed.code == 0 and "100" in agreed.out


def test_the_export_trains_with_no_roles_and_nothing_but_the_text(database, session, answer):
    answer(session, 25), answer(session, 25, "Petr Novák")
    model = tridic.train(export_labels(database), "topic")
    assert model.roles.fields == ("text",)
    assert model.predict(["hockey match referee goal"])["topic_predicted"].item() == "sport"


def test_a_fully_labelled_file_is_asked_again_only_afresh(messages, database, tmp_path):
    labelled = messages.with_columns(Topic=pl.col("id").str.extract("[a-z]+", 0))
    assert open_session(labelled, "topic", tmp_path / "other").progress("Jana").left == 0
    session = open_session(labelled, "topic", database, afresh=True)
    assert session.choices() == {"topic": ["fruit", "sport", "weather"]}
    assert session.progress("Jana").left == 300
    assert list(session.question("Jana").details) == ["id"]


def test_a_turn_is_shown_and_exported_with_its_dialogue(database):
    turns = pl.DataFrame(
        {"talk": ["1", None, None, "2", None], "who": list("ABAAB"), "text": ["ok", "why", "ok", "ok", "no"]}
    )
    roles = Roles(text=("text",), dialogue="talk", speaker="who")
    session = open_session(turns, "act", database, roles)
    questions = {question.fields["text"]: question for question in map(session.question, "abcde")}
    assert [(turn.speaker, turn.text) for turn in questions["why"].before + questions["why"].after] == [("A", "ok")] * 2
    session.answer("a", questions["why"].key, {"act": "query"})
    assert export_labels(database).select("talk", "act").rows() == [("1", None), ("1", "query"), ("1", None)]
    assert open_session(turns, "act", database, roles).progress("a").left == 4


def test_czech_books_get_the_starter_s_help_and_go_into_books_train(database, tmp_path, cli):
    session = open_session(KATALOG, ["level", "subject", "textbook"], database)
    assert session.choices()["subject"] == list(SUBJECTS) and "CO JE UČEBNICE" in session.assignment.guidelines
    question = session.question("Jana")
    assert list(question.suggestions) == ["textbook", "subject", "level"]
    with pytest.raises(InputError, match="no level"):
        session.answer("Jana", question.key, {"textbook": "ano", "subject": "Chemie"})
    session.answer("Jana", question.key, {"textbook": "ano", "subject": "Ruština", "level": "Autoškola"})
    session.answer("Jana", session.question("Jana").key, {"textbook": "ne", "subject": "Chemie"})
    labels = export_labels(database, tmp_path / "labels.xlsx")
    assert labels.select("textbook", "subject").rows() == [("ano", "Ruština"), ("ne", None)]
    assert cli("books", "train", tmp_path / "labels.xlsx", "-o", tmp_path / "own.tridic").code == 0


def test_another_country_s_books_do_not_get_czech_subjects(database):
    books = pl.DataFrame({"title": ["Matematica verde", "Storia antica"], "authors": ["Bergamini", "Brancati"]})
    assert open_session(books, "subject", database).choices() == {"subject": []}
