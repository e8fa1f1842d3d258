"""Every evaluation command on labels that are tags, paths, or very many."""

import json
import re

import numpy as np
import polars as pl
import pytest
from lxml import html
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

import tridic
from tridic.evaluation.scores import linearised_f1, standard_error

TAGS = ("art | film", "art | music", "art | opera", "sport | golf", "sport | judo", "sport | polo")


def tagged(rows=400, seed=0):
    """One to three tags a row, in any order. The title names 90% of them, and the blurb 70%."""
    random, records = np.random.default_rng(seed), []
    for row in range(rows):
        tags = random.choice(TAGS, random.integers(1, 4), replace=False).tolist()
        title, blurb = ([tag[-4:] for tag in tags if random.random() < share] for share in (0.9, 0.7))
        records.append(
            (" ".join([*title, f"n{seed}x{row}"]), " ".join([*blurb, f"b{seed}x{row}"]), ";".join(tags), tags[0])
        )
    return pl.DataFrame(records, ["title", "blurb", "topics", "shelf"], orient="row")


@pytest.fixture(scope="module")
def models():
    return {field: tridic.train(tagged(), "shelf", tags="topics", text=field) for field in ("title", "blurb")}


def as_matrix(cells, depth=2):
    sets = [{" | ".join(tag.strip().split(" | ")[:depth]) for tag in cell.split(";")} for cell in cells]
    return MultiLabelBinarizer(classes=TAGS if depth == 2 else ["art", "sport"]).fit_transform(sets)


def test_the_figures_are_scikit_learns_at_every_depth(models):
    rows = tagged(seed=1)
    answers, result = models["blurb"].predict(rows, top=5), tridic.evaluate(models["blurb"], rows)
    for name in ("topics", "shelf"):
        for depth, figures in [(2, result[name]), *enumerate(result[name]["depths"], 1)]:
            truth, given = as_matrix(rows[name], depth), as_matrix(answers[f"{name}_predicted"], depth)
            assert figures["accuracy"] == pytest.approx((truth == given).all(axis=1).mean())
            for average in ("macro", "weighted", "micro")[: 3 if name == "topics" else 2]:
                assert figures[f"{average}_f1"] == pytest.approx(f1_score(truth, given, average=average))
    hits = [(as_matrix(answers[f"topics_predicted_{rank}"]) * as_matrix(rows["topics"])).sum() for rank in range(1, 6)]
    assert result["topics"]["precision_at_1"] == pytest.approx(hits[0] / 400)
    assert result["topics"]["precision_at_5"] == pytest.approx(sum(hits) / 2000)


def test_unknown_tags_are_missed_and_empty_cells_are_left_out(models):
    rows = pl.DataFrame(
        {
            "title": ["golf", "judo", "polo", None],
            "topics": ["chess; SPORT|golf", "['sport | judo']", None, "sport | polo"],
        }
    )
    scores = tridic.evaluate(models["title"], rows)["topics"]
    assert (scores["micro_precision"], scores["micro_recall"], scores["accuracy"]) == (1, 0.5, 1 / 3)
    assert (scores["unseen_labels"], scores["unlabelled_rows"], scores["empty_predictions"]) == ({"chess": 1}, 1, 1)


def test_the_error_of_micro_f1_is_the_bootstraps():
    random = np.random.default_rng(0)
    sizes = random.integers(2, 12, 500)
    hits, draws = random.binomial(sizes // 2, 0.6), random.integers(500, size=(2000, 500))
    expected = (2 * hits[draws].sum(axis=1) / sizes[draws].sum(axis=1)).std()
    assert standard_error(linearised_f1(hits, sizes), None) == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("trained_on_them", [False, True])
def test_a_forgotten_tag_is_a_suspect(models, trained_on_them, tmp_path):
    rows = pl.concat(
        [
            tagged(seed=1),
            pl.DataFrame([("golf pera", "x", "sport | golf", "sport | golf")], tagged(1).schema, orient="row"),
        ]
    )
    model = tridic.train(rows, tags="topics", text="title") if trained_on_them else models["title"]
    tridic.evaluate(model, rows.drop("shelf"), suspects=tmp_path / "suspects.csv", report=tmp_path / "report.html")
    assert pl.read_csv(tmp_path / "suspects.csv")["suspect_row", "suggested_label"].row(0) == (401, "art | opera")
    text = " ".join(html.parse(tmp_path / "report.html").getroot().text_content().split())
    assert "gets a micro F1 of" in text
    assert "Probably also art | opera" in text


def test_compare_goes_by_micro_f1(cli, saved, tmp_path):
    common = ("compare", saved(tagged()), "--tags", "topics", "--text", "title", "--repeats", 1)
    done = cli(*common, "--model", "fast", "--model", "fast fields=blurb", "--report", tmp_path / "report.html")
    assert re.search("“fast” (is better: it )?has a micro F1 of 9", done.out)
    assert list(json.loads(cli(*common, "--json").out)["candidates"]) == ["fast"]
    assert "bayes gives one class to a row" in cli(*common, "--model", "bayes").err


def test_matrix_tests_the_lead_in_micro_f1(models, tmp_path):
    found = tridic.matrix(models, {"new": tagged(seed=1)}, report=tmp_path / "report.html")["topics"]["new"]
    (pair,), (title, blurb) = found["pairs"], (scores["micro_f1"] for scores in found["models"].values())
    assert (found["best"], pair["significant"], pair["difference"]) == ("title", True, pytest.approx(title - blurb))


def test_tune_goes_by_micro_f1():
    pytest.importorskip("optuna")
    dev = tagged(seed=1)
    tuned = tridic.tune(tagged(), tags="topics", text="blurb", dev=dev, minutes=5, trials=2)
    assert tuned.accuracy == pytest.approx(tridic.evaluate(tuned.classifier, dev)["topics"]["micro_f1"])


@pytest.mark.parametrize("dev", [None, tagged(seed=2)], ids=["equal", "fitted"])
def test_an_ensemble_of_tags_is_as_good_as_its_best_member(models, dev, tmp_path):
    tridic.ensemble(models, dev, output=tmp_path / "both.tridic")
    scores = tridic.matrix(models | {"both": tmp_path / "both.tridic"}, {"new": tagged(seed=1)})["topics"]["new"]
    assert scores["models"]["both"]["micro_f1"] > scores["models"]["title"]["micro_f1"] - 0.01
    row = tridic.load(tmp_path / "both.tridic").predict([{"title": None, "blurb": "golf"}], explain=True, precision=0.5)
    assert row["topics_predicted", "topics_sure", "topics_explanation"].row(0) == (
        "sport | golf",
        "sport | golf",
        "sport | golf (blurb: golf)",
    )


def test_tags_do_not_join_with_whole_cells(models):
    with pytest.raises(tridic.TridicError, match="some with one class"):
        tridic.ensemble([models["title"], tridic.train(tagged().select("title", topics="shelf"), "topics")])


def test_an_ensemble_keeps_nested_labels_together():
    rows = tagged().with_columns(field=pl.col("shelf").str.head(3))
    joined = tridic.ensemble([tridic.train(rows, ["field", "shelf"], text=field) for field in ("title", "blurb")])
    answers = joined.predict(tagged(seed=1).with_columns(pl.col("blurb").shuffle(0)))
    assert (answers["shelf_predicted"].str.head(3) == answers["field_predicted"]).all()


def test_labellers_agree_whatever_the_order_of_their_tags():
    first = tagged(50).with_row_index()
    second = first.with_columns(pl.col("topics").str.split(";").list.reverse().list.join(" ; "))
    assert tridic.agree(first, second, "index", "topics")["topics"]["agreement"] == 1


@pytest.mark.parametrize("role", ["tags", "label"])
def test_shortlists_go_through_every_command(role, tmp_path):
    def rows(seed):
        return pl.DataFrame(
            [(f"w{n}x r{seed}{copy}", f"b{n}y s{seed}{copy}", f"c{n}") for n in range(400) for copy in range(3)],
            ["title", "blurb", "topic"],
            orient="row",
        )

    models = {
        field: tridic.train(rows(0), text=field, settings={"sparse": True}, **{role: "topic"})
        for field in ("title", "blurb")
    }
    models["both"] = tridic.ensemble(models, rows(1))
    assert all(model.labels["topic"].shortlisted for model in models.values())
    wrong = rows(2).with_columns(rows(2)["topic"].scatter(0, "c7"))
    scores = tridic.matrix(models, {"new": wrong})["topic"]["new"]["models"]["both"]
    assert scores["errors"] == 1
    tridic.evaluate(models["both"], wrong, suspects=tmp_path / "suspects.csv")
    assert pl.read_csv(tmp_path / "suspects.csv")["suspect_row", "suggested_label"].rows() == [(1, "c0")]
    ranked = models["both"].predict(rows(2).head(1), top=5).select(pl.col("^topic_predicted_.$")).row(0)
    assert len(set(ranked)) == len(ranked)
