import numpy as np
import polars as pl
import pytest

import tridic
from tridic.text.noise import misread


def dialogues(count, seed):
    """ "yeah" is an answer after the other speaker's question, and an acknowledgement after anything else."""
    random, rows = np.random.default_rng(seed), []
    for dialogue in range(count):
        for _ in range(6):
            asks, word, speakers = random.random() < 0.5, random.integers(50), random.permutation(["A", "B"])
            opening = (f"is it {word} ?", "question") if asks else (f"it is {word} .", "statement")
            rows += [
                (f"d{dialogue}", speakers[0], *opening),
                (f"d{dialogue}", speakers[1], "yeah", "answer" if asks else "ack"),
            ]
    return pl.DataFrame(rows, ["dialogue", "speaker", "text", "act"], orient="row")


@pytest.fixture(scope="module")
def classifier():
    return tridic.train(dialogues(120, 0), "act", text="text", dialogue="dialogue", speaker="speaker")


def accuracy(classifier, table):
    return (classifier.predict(table.drop("act"))["act_predicted"] == table["act"]).mean()


def test_neighbours_decide_what_the_words_cannot(classifier):
    assert accuracy(classifier, dialogues(20, 1)) == 1
    assert accuracy(tridic.train(dialogues(120, 0), "act", text="text"), dialogues(20, 1)) < 0.85
    assert classifier.labels["act"].held_out_accuracy > 0.95
    assert classifier.predict(dialogues(2, 1), explain=True)["act_explanation"].str.contains("neighbouring").any()


def test_works_without_speakers(classifier):
    assert accuracy(classifier, dialogues(20, 1).drop("speaker")) > 0.95


def test_context_never_crosses_a_dialogue(classifier):
    table = dialogues(5, 2)
    apart = [classifier.probabilities(part)["act"] for part in table.partition_by("dialogue")]
    np.testing.assert_allclose(classifier.probabilities(table)["act"], np.vstack(apart), atol=1e-5)


def test_a_dialogue_named_only_on_its_first_row_is_whole(classifier):
    table = dialogues(5, 2)
    sparse = table.with_columns(dialogue=pl.when(pl.col("dialogue").is_first_distinct()).then("dialogue"))
    assert np.array_equal(classifier.probabilities(sparse)["act"], classifier.probabilities(table)["act"])


def test_batches_are_cut_between_dialogues(classifier):
    table = dialogues(9, 3)
    batches = list(classifier.batches(table.iter_slices(7)))
    assert pl.concat(batches).equals(table)
    assert len(batches) > 1
    assert sum(batch["dialogue"].n_unique() for batch in batches) == 9


def test_survives_saving(classifier, tmp_path):
    classifier.save(tmp_path / "m.tridic")
    assert tridic.load(tmp_path / "m.tridic").predict(dialogues(3, 1)).equals(classifier.predict(dialogues(3, 1)))


def test_one_dialogue_and_a_development_set_both_train():
    roles = {"text": "text", "dialogue": "dialogue"}
    single = tridic.train(dialogues(120, 0).with_columns(dialogue=pl.lit("only")), "act", **roles)
    with_dev = tridic.train(dialogues(120, 0), "act", dev=dialogues(10, 1), **roles)
    assert with_dev.labels["act"].held_out_rows == 120
    assert min(accuracy(single, dialogues(9, 2)), accuracy(with_dev, dialogues(9, 2))) > 0.95


def test_misread_copies_are_learnt_but_not_scored(classifier):
    roles = {"text": "text", "dialogue": "dialogue", "speaker": "speaker"}
    hardened = tridic.train(dialogues(120, 0), "act", noise=0.3, **roles)
    assert hardened.labels["act"].held_out_rows == classifier.labels["act"].held_out_rows
    assert hardened.training.rows == classifier.training.rows
    assert accuracy(hardened, dialogues(20, 1)) > 0.95


def test_misread_copies_teach_the_misreadings():
    table = pl.DataFrame({"text": ["yes", "no", "hi", "ta"] * 100, "act": ["accept", "reject", "greet", "thank"] * 100})
    scanned = table.with_columns(misread(table["text"], 0.4, 99))
    plain, hardened = (accuracy(tridic.train(table, "act", noise=noise), scanned) for noise in (0, 0.3))
    assert hardened > plain + 0.1


def test_a_speakers_role_tells_what_the_words_cannot():
    def calls(count):
        turns = [(str(call), who) for call in range(count) for who in np.roll(["agent", "caller"], call)]
        table = pl.DataFrame(turns, ["dialogue", "speaker"], orient="row")
        return table.with_columns(text="okay " + pl.col("dialogue"), act=pl.col("speaker").str.head(1))

    classifier = tridic.train(calls(400), "act", text="text", dialogue="dialogue", speaker="speaker")
    assert accuracy(classifier, calls(20).with_columns(pl.col("speaker").str.to_titlecase())) == 1
