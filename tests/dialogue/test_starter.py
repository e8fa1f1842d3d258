import polars as pl
import pytest

import tridic
from tridic.dialogue.starter import MODEL_FILE, load_starter
from tridic.dialogue.starter.recipe import ACTS, check_rows, training_rows

TALK = {
    "en": [
        "Good evening.",
        "Where is the nearest chemist?",
        "There is one behind the hotel.",
        "Thanks a million.",
        "Bye!",
    ],
    "cs": [
        "Dobrý večer.",
        "Kde je nejbližší lékárna?",
        "Jedna je hned za hotelem.",
        "Děkuji mockrát.",
        "Na shledanou!",
    ],
}


@pytest.mark.parametrize("language", TALK)
@pytest.mark.parametrize("punctuated", [True, False])
def test_a_transcript_gets_acts_with_no_training(cli, tmp_path, language, punctuated):
    texts = TALK[language] if punctuated else [text[:-1].lower() for text in TALK[language]]
    lines = (f"{'AB'[number % 2]}: {text}\n" for number, text in enumerate(texts))
    (tmp_path / "talk.txt").write_text("".join(lines), encoding="utf-8")
    rows = pl.read_csv(cli("dialogue", "read", tmp_path / "talk.txt", "--model", "starter", "-o", "-").out.encode())
    assert rows["act_predicted"].to_list() == ["greeting", "open_question", "statement", "thanks", "goodbye"]
    assert rows["act_confidence"].is_between(0.2, 1).all()


def test_yeah_answers_a_question_but_only_follows_a_story():
    rows = [("A", "Have you got a ticket?"), ("B", "Yeah."), ("A", "I bought mine last week,"), ("B", "Yeah.")]
    acts = load_starter().predict(pl.DataFrame(rows, ["speaker", "text"], orient="row"))["act_predicted"]
    assert acts.gather([1, 3]).to_list() == ["agreement", "backchannel"]


def test_the_shipped_model_is_that_of_the_knowledge_files():
    starter, check = tridic.load(MODEL_FILE), check_rows()
    assert starter.training.rows == training_rows().height
    assert set(starter.labels["act"].classes) == set(ACTS.values())
    assert (starter.predict(check)["act_predicted"] == check["act"]).mean() > 0.8
