import numpy as np
import polars as pl
import pytest

import tridic
from tridic.errors import InputError
from tridic.examples import read_examples
from tridic.models import create_model
from tridic.models.scores import dense, highest, is_shortlist
from tridic.training import make_task

SPARSE = {"sparse": True}


def word(number):
    return "".join("bcdfghjklm"[int(digit)] + "aeiou"[place % 5] for place, digit in enumerate(f"{number:05}"))


def subjects(rows, classes, tags=1, seed=0):
    """Each class has a word of its own; its name is only a code."""
    random = np.random.default_rng(seed)
    picks = np.stack([random.permutation(rows) % classes for _ in range(tags)], axis=1)
    texts = [" ".join([*map(word, row), f"about w{random.integers(50)}"]) for row in picks]
    return pl.DataFrame({"text": texts, "subject": ["; ".join(sorted({f"c{pick}" for pick in row})) for row in picks]})


@pytest.fixture(scope="module")
def thesaurus():
    return tridic.train(subjects(12_000, 6000, tags=2), tags="subject", text="text")


def test_more_tags_than_dense_weights_allow(thesaurus):
    rows = thesaurus.predict(subjects(300, 6000, tags=2, seed=1))
    assert len(thesaurus.labels["subject"].classes) == 6000
    assert (rows["subject_predicted"].str.split("; ").list.sort().list.join("; ") == rows["subject"]).mean() > 0.9


def test_a_saved_model_answers_alike(thesaurus, tmp_path):
    thesaurus.save(tmp_path / "model")
    rows, asked = subjects(50, 6000, tags=2, seed=1), {"top": 3, "explain": True, "precision": 0.9}
    assert tridic.load(tmp_path / "model").predict(rows, **asked).equals(thesaurus.predict(rows, **asked))
    assert thesaurus.predict(rows.clear(), **asked).columns == thesaurus.predict(rows, **asked).columns


def test_the_explanation_names_the_tags_own_word(thesaurus):
    explanation = thesaurus.predict([f"{word(17)} about {word(4242)}"], explain=True)["subject_explanation"].item()
    assert f"c17 (text: {word(17)}" in explanation
    assert f"c4242 (text: {word(4242)}" in explanation


def test_a_class_is_found_by_its_name_alone():
    rows = [*subjects(400, 40).rows(), ("nothing to go by", "Holzschutz"), ("no more here", "Denkmalpflege")]
    classifier = tridic.train(pl.DataFrame(rows, ["text", "subject"], orient="row"), "subject", settings=SPARSE)
    found = classifier.predict(["Handbuch des Holzschutzes", "Denkmalpflege heute"])["subject_predicted"]
    assert found.to_list() == ["Holzschutz", "Denkmalpflege"]


def test_prediction_scores_rows_as_training_did():
    examples, dev = (read_examples(subjects(400, 40, seed=seed), "subject") for seed in (0, 1))
    task, model = make_task(examples, dev, 0, {}), create_model("fast", examples.roles, SPARSE)
    held_out = model.fit(task)["subject"][task.folds == 0]
    assert is_shortlist(held_out)
    np.testing.assert_allclose(dense(model.scores(dev.table)["subject"], 40), dense(held_out, 40), atol=0.01)


def test_held_out_scores_never_saw_their_rows():
    table = subjects(2000, 4).with_columns(pl.col("subject").shuffle(1), text=pl.format("text id{}", pl.row_index()))
    accuracy = tridic.train(table, "subject", text="text", settings=SPARSE).labels["subject"].held_out_accuracy
    assert accuracy == pytest.approx(0.25, abs=0.05)


def test_a_label_of_few_classes_stands_beside_one_of_many():
    table = subjects(2400, 400, tags=2).with_columns(half=pl.col("text").str.contains(r"w\d$").cast(pl.String))
    classifier = tridic.train(table, "half", tags="subject", text="text")
    row = classifier.predict([f"{word(7)} {word(8)} about w3"], explain=True).row(0, named=True)
    assert (row["half_predicted"], set(row["subject_predicted"].split("; "))) == ("true", {"c7", "c8"})
    assert "w3" in row["half_explanation"]


def test_the_model_does_not_depend_on_the_threads(monkeypatch):
    results = []
    for threads in "13":
        monkeypatch.setenv("TRIDIC_THREADS", threads)
        classifier = tridic.train(subjects(400, 40), "subject", settings=SPARSE)
        results.append(classifier.probabilities(subjects(50, 40, seed=1))["subject"])
    np.testing.assert_array_equal(*results)


def test_weights_that_point_out_of_bounds_are_refused(thesaurus):
    (node,) = thesaurus.model.children
    state = node.state()
    state.arrays["postings biases"] = state.arrays["postings biases"][:16]
    with pytest.raises(InputError, match="do not fit together"):
        type(node)(node.settings, node.roles).restore(state)


def test_one_text_is_answered_as_a_table_is(thesaurus):
    assert thesaurus.predict_one(word(17))["subject_predicted"] == "c17"


@pytest.mark.parametrize("count", [1, 5, 99])
def test_the_highest_numbers_are_those_of_a_sort(count):
    numbers = np.random.default_rng(0).integers(9, size=(20, 30)).astype(np.float32)
    assert np.array_equal(highest(numbers, count)[0], np.argsort(-numbers, kind="stable")[:, :count])
