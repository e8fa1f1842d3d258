import numpy as np
import polars as pl
import pytest

import tridic


def tickets(rows, seed):
    """One in twenty is urgent. Its words are only somewhat likelier there."""
    random = np.random.default_rng(seed)
    urgent = random.random(rows) < 0.05
    hints = random.random((rows, 4)) < np.where(urgent, 0.45, 0.15)[:, None]
    texts = [" ".join(f"{'hq' if hint else 'wz'}{random.integers(20)}" for hint in row) for row in hints]
    return pl.DataFrame({"text": texts, "label": np.where(urgent, "x", "y"), "váha": np.where(urgent, 19, 1)})


TRAIN, TEST = tickets(3000, 0), tickets(4000, 1)


def recall(model):
    return (model.predict(TEST.filter(label="x"))["label_predicted"] == "x").mean()


@pytest.mark.parametrize(
    "weighting",
    [
        {"weights": TRAIN["váha"].to_numpy()},
        {"weights": "váha"},
        {"weight": "váha"},
        {"balance": True},
        {"balance": True, "dev": tickets(1000, 2)},
        {"balance": True, "model": "bayes"},
    ],
)
def test_a_weighty_class_is_found_and_the_promise_still_holds(weighting):
    model = tridic.train(TRAIN, "label", text="text", **weighting)
    assert recall(model) > 0.45
    passed = model.predict(TEST, precision=0.95).filter(~pl.col("label_review"))
    assert passed.is_empty() or (passed["label"] == passed["label_predicted"]).mean() >= 0.95


def test_without_weights_the_rare_class_is_not_worth_guessing():
    assert recall(tridic.train(TRAIN, "label", text="text")) < 0.15


def test_the_command_reads_decimal_commas_and_empty_cells(cli, tmp_path):
    weights = pl.when(label="x").then(pl.lit("19,5")).alias("váha")
    TRAIN.with_columns(weights).write_csv(tmp_path / "t.csv", separator=";")
    assert (
        cli("train", tmp_path / "t.csv", "--label", "label", "--weight", "váha", "-o", tmp_path / "m.tridic").code == 0
    )
    assert recall(tridic.load(tmp_path / "m.tridic")) > 0.45


@pytest.mark.parametrize(("cell", "said"), [("hodně", "row 1 has 'hodně' in 'váha'"), ("-1", "'-1'"), ("0", "is zero")])
def test_refuses_weights_that_are_none(cell, said):
    with pytest.raises(tridic.TridicError, match=said):
        tridic.train(TRAIN.with_columns(váha=pl.lit(cell)), "label", text="text", weight="váha")
