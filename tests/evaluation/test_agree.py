import json

import polars as pl
import pytest
from sklearn.metrics import cohen_kappa_score, confusion_matrix
from statsmodels.stats.inter_rater import cohens_kappa

import tridic


def test_kappa_agrees_with_scikit_learn_and_statsmodels(cli, make_books, saved, tmp_path):
    first = make_books()
    second = first.with_columns(
        subject=pl.when(pl.col("title").str.contains("kings")).then(pl.lit("history")).otherwise("subject")
    )
    files = saved(first, "a.csv"), saved(second.reverse(), "b.csv")
    done = cli(
        "agree", *files, "--key", "id", "--label", "subject", "--label", "level", "--json", "-o", tmp_path / "d.csv"
    )
    result, a, b = json.loads(done.out), first["subject"], second["subject"]
    theirs = cohens_kappa(confusion_matrix(a, b))
    assert result["subject"]["agreement"] == (a == b).mean() < 1
    assert result["subject"]["kappa"] == pytest.approx(cohen_kappa_score(a, b))
    assert result["subject"]["kappa_interval"] == pytest.approx([theirs.kappa_low, theirs.kappa_upp])
    assert result["level"]["kappa"] == 1
    assert pl.read_csv(tmp_path / "d.csv").select(first.columns).equals(first.filter(a != b))


def test_rows_are_matched_by_key_as_people_type_them():
    first = pl.DataFrame({"id": ["007", "7", "8", "8", "9", None], "label": ["Ano", "ne", "ne", "ne", "ano", "ne"]})
    second = pl.DataFrame({"ID ": ["7", " 007", "8", "9", "10"], "Label": ["ano", "ano ", "ne", None, "ne"]})
    figures = tridic.agree(first, second, "id", "label")["label"]
    assert figures["differences"] == [{"key": "7", "a": "ne", "b": "ano"}]
    assert [figures[key] for key in ("rows", "only_in_a", "only_in_b", "rows_without_key")] == [3, 1, 1, 1]


def test_a_models_errors_are_set_beside_the_second_labeller(title_model):
    first = pl.DataFrame({"id": list("12345"), "title": "kings", "subject": ["history", *["botany"] * 4]})
    second = first.with_columns(subject=pl.Series(["algebra", "botany", "history", "history", "algebra"]))
    expected = {"accuracy": 0.2, "errors": 4, "errors_where_b_differs": 3, "errors_where_b_sides_with_model": 2}
    assert tridic.agree(first, second, "id", "subject", model=title_model)["subject"]["model"] == pytest.approx(
        expected
    )
    predicted = tridic.load(title_model).predict(first)
    assert tridic.agree(predicted, second, "id", "subject")["subject"]["model"] == pytest.approx(expected)
    against_model = tridic.agree(first, predicted, "id", "subject", renames={"B:subject": "subject_predicted"})
    assert against_model["subject"]["agreement"] == 0.2


def test_kappa_of_one_class_is_undefined(cli, saved):
    data = saved(pl.DataFrame({"id": ["1", "2"], "label": "a"}))
    assert (
        "agreement 100.0% on 2 rows, Cohen's kappa undefined"
        in cli("agree", data, data, "--key", "id", "--label", "label").out
    )


@pytest.mark.parametrize(
    ("ids", "labels", "cause"),
    [("11", "ab", "'1' more than one 'label'"), ("34", "ab", "no 'id' is in both"), ("12", "  ", "no row has a label")],
)
def test_tables_that_cannot_be_matched_get_one_line(cli, saved, ids, labels, cause):
    first = saved(pl.DataFrame({"id": list("12"), "label": list("ab")}), "a.csv")
    done = cli(
        "agree", first, saved(pl.DataFrame({"id": list(ids), "label": list(labels)})), "--key", "id", "--label", "label"
    )
    assert (done.code, done.err.count("\n"), cause in done.err) == (3, 1, True)
