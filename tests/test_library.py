"""The library takes what Python callers hold, and names what is wrong with a call."""

import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import tridic
from tridic.errors import InputError

COLUMNS = {"text": [f"{word} {row}" for row in range(20) for word in ("parcel", "invoice")], "y": [0, 1] * 20}
TEXTS = ["where is my parcel?", None, "my invoice"]


@pytest.fixture(scope="module")
def classifier():
    return tridic.train(COLUMNS, "y", text="text")


class Dataset:
    """As much of a Hugging Face Dataset as tridic uses."""

    def __init__(self, columns, **features):
        self.table, self.column_names, self.features = pa.table(columns), list(columns), features

    def __len__(self):
        return len(self.table)

    def with_format(self, name):
        return {"arrow": self.table}[name]


@pytest.mark.parametrize(
    "wrap",
    [
        list,
        tuple,
        iter,
        np.array,
        pl.Series,
        pa.array,
        lambda texts: pa.chunked_array([texts]),
        lambda texts: {"text": texts},
    ],
)
def test_texts_come_in_any_container(classifier, wrap):
    assert classifier.predict(wrap(TEXTS))["y_predicted"].to_list() == [0, None, 1]


def test_a_pandas_series_keeps_its_index(classifier):
    result = classifier.predict(pd.Series(TEXTS, index=[7, 8, 9]))
    assert result["y_predicted"].dropna().to_dict() == {7: 0, 9: 1}


@pytest.mark.parametrize(
    "text", ["where is my parcel?", "parcel", "see parcel.csv", "*", ".", "-", "", "a\0b", "x" * 9999]
)
def test_a_string_is_a_text(classifier, text):
    assert classifier.predict(text)["text"].to_list() == [text]


def test_a_string_that_names_a_table_is_read(classifier, tmp_path):
    tridic.write_table(pl.DataFrame({"text": TEXTS[::2]}), tmp_path / "my rows.csv")
    for name in ("my rows.csv", "my*", ""):
        assert classifier.predict(str(tmp_path / name))["y_predicted"].to_list() == [0, 1]
    with pytest.raises(InputError, match="no such file"):
        classifier.predict("rwos.csv")


def test_tuples_fill_the_columns_of_a_pair():
    classifier = tridic.train(COLUMNS | {"other": ["x"] * 40}, "y", pair=("other", "text"))
    assert classifier.predict([("x", "parcel"), ("x", "invoice")])["y_predicted"].to_list() == [0, 1]


@pytest.mark.parametrize(
    "wrap",
    [
        pa.table,
        Dataset,
        pd.DataFrame,
        pl.LazyFrame,
        lambda columns: [Dataset(columns), pa.table(columns)],
        lambda columns: {name: np.array(columns[name]) for name in columns},
    ],
)
def test_training_takes_any_table(wrap):
    assert tridic.train(wrap(COLUMNS), "y").predict_one("parcel")["y_predicted"] == 0


def test_a_data_sets_classes_get_their_names():
    names = SimpleNamespace(names=["post", "money"])
    columns = COLUMNS | {"y": [-1, *COLUMNS["y"][1:]], "tags": [[0], [0, 1]] * 20}
    table = tridic.read_table(Dataset(columns, y=names, tags=SimpleNamespace(feature=names)))
    assert table.head(2).select("y", "tags").rows() == [(None, "post"), ("money", "post; money")]


@pytest.mark.parametrize("labels", [[0, 1], [0.0, 1.5], [False, True], ["0", "1"]])
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_predictions_have_the_type_of_the_labels(frame, labels, tmp_path):
    table = frame(COLUMNS | {"y": labels * 20})
    tridic.train(table, "y").save(tmp_path / "model")
    result = tridic.load(tmp_path / "model").predict(table[["text"]], top=2)
    assert repr(result["y_predicted"].to_list()[:2]) == repr(result["y_predicted_2"].to_list()[1:3]) == repr(labels)

    tridic.write_table(table, tmp_path / "rows.csv")
    result = tridic.train(tmp_path / "rows.csv", "y").predict(table)
    assert (result["y"] == result["y_predicted"]).mean() == 1


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda _: tridic.train(COLUMNS, lable="y"), "no argument `lable`; try label"),
        (lambda _: tridic.train(COLUMNS, "y", set={}), "try settings"),
        (lambda _: tridic.train(COLUMNS, "y", "text"), "after `label`"),
        (lambda _: tridic.train(COLUMNS, COLUMNS["y"]), "`label` cannot be"),
        (lambda _: tridic.train(COLUMNS, "y", seed="1"), "`seed` cannot be '1'"),
        (lambda _: tridic.train(COLUMNS, "y", settings="cost=2"), "`settings`"),
        (lambda _: tridic.train(COLUMNS, "y", minutes=1), "no setting 'minutes'"),
        (lambda _: tridic.train({"text": ["a"], "y": []}, "y"), r"text \(1\), y \(0\)"),
        (lambda _: tridic.train({"train": Dataset(COLUMNS)}, "y"), "choose one of train"),
        (lambda _: tridic.load(), "needs the argument `path`"),
        (lambda classifier: classifier.predict(TEXTS, top="2"), "`top`"),
        (lambda classifier: classifier.predict(np.ones((2, 3))), "matrix of numbers"),
        (lambda classifier: classifier.predict(7), "this int"),
        (lambda classifier: classifier.save(None), "`path` cannot be None"),
    ],
)
def test_a_wrong_argument_is_named(classifier, call, words):
    with pytest.raises(tridic.TridicError, match=words):
        call(classifier)


def test_functions_can_be_sent_to_other_processes():
    assert pickle.loads(pickle.dumps(tridic.train)) is tridic.train


def test_a_classifier_says_what_it_is(classifier):
    assert repr(classifier) == "<tridic.Classifier fast: y (2 classes) from text; learnt from 40 rows>"
