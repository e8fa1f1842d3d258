import json

import jiwer
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tridic.dialogue import score as scoring
from tridic.dialogue import score_dialogues
from tridic.text.noise import misread

TEXTS, ACTS = ["hello there", "yeah", "can i help you", "yes please", "bye"], ["greet", "ack", "offer", "accept", "bye"]
TRUTH = pl.DataFrame({"page": "1.jpg", "text": TEXTS, "act": ACTS})
PERFECT = TRUTH.rename({"act": "act_predicted"})


def test_a_missed_utterance_is_one_error_and_shifts_nothing():
    score = score_dialogues(PERFECT.filter(pl.col("text") != "yeah"), TRUTH)
    assert (score.act_accuracy, score.missed, score.extra) == (0.8, 1, 0)
    assert (score.boundary_precision, score.boundary_recall) == (1, 0.8)
    assert (score.cer, score.wer) == (5 / 46, 1 / 10)


def test_merged_and_split_utterances_cost_boundaries_but_no_letters():
    texts = ["hello there yeah", "can i help", "you", "yes please", "bye"]
    score = score_dialogues(PERFECT.with_columns(text=pl.Series(texts), act_predicted=pl.lit("offer")), TRUTH)
    assert (score.cer, score.boundary_f1, score.act_accuracy, score.missed, score.extra) == (0, 0.8, 0.2, 1, 1)


def test_pages_match_by_name_and_an_unread_page_counts(caplog):
    truth = pl.concat([TRUTH.with_columns(page=pl.lit(name)) for name in ("b.jpg", "a.jpg")])
    truth = truth.with_columns(text=pl.col("text") + pl.col("page"))
    assert score_dialogues(truth.sort("page", maintain_order=True), truth).cer == 0
    assert score_dialogues(truth.filter(page="a.jpg"), truth).missed == 5
    assert "b.jpg" in caplog.text


def test_nothing_read():
    score = score_dialogues(PERFECT.clear(), TRUTH)
    assert (score.cer, score.boundary_f1, score.act_accuracy) == (1, 0, 0)


@given(*[st.lists(st.from_regex(r"[abč]{1,4}( [abč]{1,4}){0,3}", fullmatch=True), min_size=1, max_size=5)] * 2)
def test_error_rates_agree_with_jiwer(read, truth):
    score = score_dialogues(pl.DataFrame({"text": read}), pl.DataFrame({"text": truth}))
    assert score.cer == pytest.approx(jiwer.cer(" ".join(truth), " ".join(read)))
    assert score.wer == pytest.approx(jiwer.wer(" ".join(truth), " ".join(read)))


def test_command(cli, tmp_path):
    PERFECT.write_csv(tmp_path / "out.csv")
    TRUTH.write_csv(tmp_path / "truth.csv")
    files = tmp_path / "out.csv", tmp_path / "truth.csv"
    assert json.loads(cli("dialogue", "score", *files, "--json").out)["act_accuracy"] == 1
    assert "Act accuracy      100.0%" in cli("dialogue", "score", *files).out
    TRUTH.drop("text").write_csv(files[1])
    assert cli("dialogue", "score", *files).code == 3


def test_acts_match_whatever_their_case():
    assert score_dialogues(PERFECT, TRUTH.with_columns(pl.col("act").str.to_uppercase())).act_accuracy == 1


def test_a_long_text_scores_the_same_in_pieces_as_whole(monkeypatch):
    truth = pl.DataFrame({"text": [f"This is the utterance number {row} of many." for row in range(1500)]})
    read = truth.with_columns(misread(truth["text"], 0.01)).filter(pl.int_range(pl.len()) % 97 != 5)
    assert len(scoring._cuts(truth["text"].to_list(), read["text"].to_list())) > 5
    in_pieces = scoring.score_dialogues(read, truth)
    monkeypatch.setattr(scoring, "_ROWS_ALIGNED_AT_ONCE", 10_000)
    whole = scoring.score_dialogues(read, truth)
    assert (in_pieces.cer, in_pieces.wer, in_pieces.missed) == (whole.cer, whole.wer, whole.missed)
