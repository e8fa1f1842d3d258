import numpy as np
import polars as pl
import pytest

import tridic
from tridic.errors import InputError, UsageError

TOPICS = ["sport", "money", "travel", "music", "health", "school"]


def tagged(rows, seed=0, clear=0.9, least=1):
    """A tag's word is there in `clear` of its rows, and in a few others."""
    random = np.random.default_rng(seed)
    has = random.random((rows, len(TOPICS))) < 0.2
    has[np.arange(rows), random.integers(len(TOPICS), size=rows)] |= bool(least)
    says = np.where(has, random.random(has.shape) < clear, random.random(has.shape) < (1 - clear) / 4)
    texts = [" ".join([*(f"x{at}x" for at in np.flatnonzero(row)), f"w{random.integers(500)}"]) for row in says]
    cells = ["; ".join(random.permutation(np.array(TOPICS)[row])) or None for row in has]
    return pl.DataFrame({"text": texts, "topics": cells})


def as_sets(cells):
    return [set(cell.split("; ")) if cell else set() for cell in cells]


@pytest.fixture(scope="module")
def model():
    return tridic.train(tagged(4000), tags="topics")


def test_a_row_gets_its_tags_likeliest_first(model):
    row = model.predict(["x0x x3x w1"], top=3).row(0, named=True)
    assert sorted(model.labels["topics"].classes) == sorted(TOPICS)
    assert row["topics_predicted"] == f"{row['topics_predicted_1']}; {row['topics_predicted_2']}"
    assert {row["topics_predicted_1"], row["topics_predicted_2"]} == {"sport", "music"}
    assert row["topics_confidence_1"] >= row["topics_confidence_2"] > 0.5 > row["topics_confidence_3"]


def test_text_gets_a_tag_and_an_empty_row_none(model):
    found = model.predict(["nothing known", None], precision=0.9, explain=True)
    assert found["topics_predicted"][0] in TOPICS
    assert found.row(1) == (None, None, None, True, None, None)


def test_each_tags_probability_is_calibrated(model):
    rows = tagged(4000, seed=1)
    probabilities = model.probabilities(rows)["topics"]
    truth = np.array([[tag in tags for tag in model.labels["topics"].classes] for tags in as_sets(rows["topics"])])
    bins = (probabilities * 5).astype(int).ravel()
    assert np.abs(np.bincount(bins, (probabilities - truth).ravel())).sum() / truth.size < 0.02
    np.testing.assert_allclose(probabilities.mean(axis=0), truth.mean(axis=0), atol=0.025)


def test_unmarked_rows_and_sure_tags_keep_the_promise(model):
    rows = model.predict(tagged(4000, seed=1), precision=0.7)
    kept = rows.filter(~pl.col("topics_review"))
    assert 0.2 < kept.height / rows.height < 1
    assert np.mean(np.array(as_sets(kept["topics"])) == np.array(as_sets(kept["topics_predicted"]))) > 0.68
    rows = model.predict(tagged(4000, seed=1), precision=0.9)
    sure, truth = as_sets(rows["topics_sure"]), as_sets(rows["topics"])
    assert sum(len(one & other) for one, other in zip(sure, truth, strict=True)) > 0.89 * sum(map(len, sure)) > 1000


def test_each_tag_is_explained_by_its_own_words(model):
    explanation = model.predict(["x0x x3x"], explain=True)["topics_explanation"].item()
    assert "sport (text: x0x" in explanation
    assert "music (text: x3x" in explanation


def test_lists_in_a_label_column_are_read_as_tags(caplog):
    assert tridic.train(tagged(300), "topics").labels["topics"].tags
    assert "read as --tags" in caplog.text
    assert "sport; music" in tridic.train(tagged(300), "topics", exact_labels=True).labels["topics"].classes


def test_tags_apart_by_commas_are_refused():
    table = tagged(300).with_columns(pl.col("topics").str.replace_all(";", ","))
    with pytest.raises(InputError, match="apart by commas"):
        tridic.train(table, tags="topics")


def test_a_column_of_python_lists_will_do():
    table = tagged(300, clear=1).with_columns(pl.col("topics").str.split("; "))
    assert tridic.train(table, tags="topics").predict(["x1x"])["topics_predicted"].item() == "money"


def test_rows_may_have_no_tag_where_training_rows_had_none():
    found = tridic.train(tagged(1000, clear=1, least=0), tags="topics").predict(["w7", "x1x w7"])
    assert found["topics_predicted"].to_list() == [None, "money"]
    assert found["topics_confidence"].min() > 0.8


def test_rows_that_nobody_has_tagged_yet_teach_nothing():
    table = tagged(1500, clear=1).with_columns(topics=pl.when(pl.row_index() < 300).then("topics"))
    classifier = tridic.train(table, tags="topics")
    assert classifier.training.rows == 300
    assert classifier.predict(["x1x w7"])["topics_confidence"].item() > 0.8


@pytest.mark.parametrize("sparse", [False, True])
def test_three_rows_are_enough_to_train(sparse):
    table = pl.DataFrame({"text": ["red ball", "blue ball", "red box"], "is": ["red; ball", "blue; ball", "red; box"]})
    classifier = tridic.train(table, tags="is", settings={"sparse": sparse})
    assert "blue" in classifier.predict(["blue"], top=2, precision=0.9)["is_predicted"].item()


def test_a_kind_without_tags_says_so_before_reading():
    with pytest.raises(UsageError, match="bayes gives one class to a row"):
        tridic.train("no such file.csv", tags="topics", model="bayes")


def test_the_commands_train_split_and_describe_tags(cli, tmp_path):
    tagged(400).write_csv(tmp_path / "rows.csv")
    assert cli("split", tmp_path / "rows.csv", "--tags", "topics", "-o", tmp_path).code == 0
    trained = cli("train", tmp_path / "train.csv", "--tags", "topics", "-o", tmp_path / "model")
    assert trained.out.startswith("topics: 6 tags, held-out micro F1 ")
    assert trained.out in cli("info", tmp_path / "model").out
