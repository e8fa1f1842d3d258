import json

import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest
from sklearn import metrics
from sklearn.calibration import calibration_curve

import tridic
from tridic.evaluation.scores import accuracy_interval, calibration_bins, calibration_error, design_effect


def test_figures_agree_with_scikit_learn_and_scipy(cli, title_model, make_books, saved):
    books = make_books(seed=1)
    scores = json.loads(cli("evaluate", title_model, saved(books), "--json").out)["subject"]
    answered = tridic.load(title_model).predict(books)
    truth, predicted = books["subject"].to_list(), answered["subject_predicted"].to_list()
    assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(truth, predicted))
    for average in ("macro", "weighted"):
        assert scores[f"{average}_f1"] == pytest.approx(metrics.f1_score(truth, predicted, average=average))
    wilson = binomtest(300 - scores["errors"], 300).proportion_ci(method="wilson")
    assert scores["accuracy_interval"] == pytest.approx(list(wilson))
    report = metrics.classification_report(truth, predicted, output_dict=True)
    for name, figures in scores["classes"].items():
        assert list(figures.values()) == pytest.approx(list(report[name].values()))
    mistakes = metrics.confusion_matrix(truth, predicted) * (1 - np.eye(3))
    assert scores["confusions"][0]["rows"] == mistakes.max()


def test_calibration_bins_agree_with_scikit_learn():
    confidence, chance = np.random.default_rng(0).random((2, 500))
    right = chance < confidence**2
    answers = pl.DataFrame({"predicted": np.where(right, "a", "b"), "confidence": confidence}).with_columns(
        truth=pl.lit("a")
    )
    accuracy, mean_confidence = calibration_curve(right, confidence, n_bins=10)
    assert calibration_bins(answers)["accuracy"].to_list() == pytest.approx(accuracy)
    rows = np.histogram(confidence, 10, (0, 1))[0]
    assert calibration_error(answers) == pytest.approx(np.average(abs(accuracy - mean_confidence), weights=rows))


def test_grouped_rows_widen_the_interval_as_a_cluster_robust_error_does():
    from statsmodels.regression.linear_model import OLS

    groups = np.repeat(np.arange(40), 10)
    random = np.random.default_rng(0)
    right = random.random(400) < random.random(40)[groups]
    mean = OLS(right.astype(float), np.ones(400))
    robust = mean.fit(cov_type="cluster", cov_kwds={"groups": groups})
    assert design_effect(right, groups) == pytest.approx((robust.bse[0] / mean.fit().bse[0]) ** 2)
    assert np.ptp(accuracy_interval(right, groups)) > 1.5 * np.ptp(accuracy_interval(right))


def test_unseen_labels_and_empty_predictions_are_errors_and_unlabelled_rows_are_not(title_model):
    rows = {
        "title": ["kings", "kings", None, "flowers", "flowers", "equations"],
        "subject": ["history", "poetry", "botany", None, "  ", " ALGEBRA "],
    }
    result = tridic.evaluate(title_model, pl.DataFrame(rows))
    assert list(result) == ["subject"]
    scores = result["subject"]
    assert (scores["rows"], scores["accuracy"], scores["unlabelled_rows"]) == (4, 0.5, 2)
    assert (scores["unseen_labels"], scores["empty_predictions"]) == ({"poetry": 1}, 1)


def test_map_renames_text_and_label(cli, title_model, make_books, saved):
    books = make_books(seed=1)
    renamed = saved(books.rename({"title": "název", "subject": "předmět"}))
    done = cli("evaluate", title_model, renamed, "--map", "title=název", "--map", "subject=předmět", "--json")
    assert json.loads(done.out) == tridic.evaluate(title_model, books.to_pandas())


def test_pairs_without_consensus_are_left_out_and_counted():
    pairs = [(f"a dog {n}", f"{word} {n}", word) for n in range(20) for word in ("entailment", "neutral")]
    table = pl.DataFrame([*pairs, ("a cat", "no", "-")], ["premise", "hypothesis", "label"], orient="row")
    model = tridic.train(table, "label", pair=("premise", "hypothesis"))
    scores = tridic.evaluate(model, table.rename({"label": "gold_label"}))["label"]
    assert (scores["rows"], scores["no_consensus_rows"], scores["unlabelled_rows"]) == (40, 1, 0)


def test_training_rows_are_counted_and_scored_without(cli, title_model, make_books, saved):
    fresh = make_books(100, seed=1)
    mixed = pl.concat([make_books().head(50).with_columns(pl.col("title").str.to_uppercase()), fresh])
    scores = tridic.evaluate(title_model, mixed)["subject"]
    assert scores["rows_in_training"] == 50
    assert scores["accuracy_without_training_rows"] == tridic.evaluate(title_model, fresh)["subject"]["accuracy"]
    assert "50 of the 150 rows were in the training data" in cli("evaluate", title_model, saved(mixed)).out


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("title,subjekt\nkings,history\n", "did you mean 'subjekt'"),
        ("title,subject\n", "no rows"),
        ("title,subject\nkings,\n", "no labels in subject"),
        ("name,subject\nkings,history\n", "no column 'title'"),
    ],
)
def test_a_table_that_cannot_be_scored_gets_one_line(cli, title_model, tmp_path, content, cause):
    (tmp_path / "test.csv").write_text(content)
    done = cli("evaluate", title_model, tmp_path / "test.csv")
    assert (done.code, done.out, done.err.count("\n")) == (3, "", 1)
    assert cause in done.err
