import json
import os
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.stats import ttest_rel

import tridic
from tridic.evaluation.compare import folds
from tridic.evaluation.compare.candidates import Candidate
from tridic.evaluation.significance import decide, paired_t_tests
from tridic.examples import read_examples
from tridic.tables.roles import Roles

QUICK = {"folds": 3, "repeats": 2}


def scores_of(result):
    return {name: figures["scores"] for name, figures in result["candidates"].items()}


def test_json_has_a_score_for_each_fold_and_tests_for_each_pair(cli, make_books, saved):
    models = ["--model", "fast", "--model", "bayes", "--model", "bayes fields=id name=guess"]
    done = cli("compare", saved(make_books()), "--label", "subject", "--text", "title", *models, "--json")
    result = json.loads(done.out)
    scores, pairs = scores_of(result), {(pair["a"], pair["b"]): pair for pair in result["pairs"]}
    assert {name: len(each) for name, each in scores.items()} == {"fast": 25, "bayes": 25, "guess": 25}
    assert [figures["fields"] for figures in result["candidates"].values()] == [["title"], ["title"], ["id"]]
    won = pairs["fast", "guess"]
    assert won["p_plain"] == pytest.approx(ttest_rel(scores["fast"], scores["guess"]).pvalue)
    assert won["p_plain"] < won["p_corrected"] < won["p_holm"] < 0.05
    assert not pairs["fast", "bayes"]["significant"]
    assert result["candidates"]["fast"]["model_bytes"] > 1000


def test_a_fold_scores_as_train_and_evaluate_would(make_books):
    books = make_books()
    dealt = folds.deal_folds(read_examples(books, "subject", Roles(text=("title",))), 3, 1, seed=0).dealt[0]
    alone = [
        tridic.evaluate(tridic.train(books.filter(dealt != fold), "subject", text="title"), books.filter(dealt == fold))
        for fold in range(3)
    ]
    result = tridic.compare(books, "subject", "fast", text="title", folds=3, repeats=1)
    assert scores_of(result)["fast"] == [scores["subject"]["accuracy"] for scores in alone]


def test_folds_are_stratified_keep_groups_whole_and_differ_by_repeat(make_books):
    books = make_books()
    grouped = folds.deal_folds(read_examples(books, "subject", Roles(text=("title",), group="series")), 5, 2, seed=0)
    assert (np.ptp(grouped.dealt.reshape(2, -1, 5), axis=2) == 0).all()
    assert (grouped.dealt[0] != grouped.dealt[1]).mean() > 0.5
    plain = folds.deal_folds(read_examples(books, "subject", Roles(text=("title",))), 5, 1, seed=0)
    assert (
        np.ptp(np.bincount((plain.truth.rank("dense").to_numpy() - 1) * 5 + plain.dealt[0]).reshape(3, 5), axis=1).max()
        <= 1
    )


def test_what_only_a_group_gives_away_cannot_be_learnt():
    random = np.random.default_rng(0)
    rows = [
        (f"w{n} part {part}", f"g{n}", label) for n, label in enumerate(random.choice(["a", "b"], 80)) for part in "xyz"
    ]
    table = pl.DataFrame(rows, ["text", "series", "label"], orient="row")
    leaky, honest = (tridic.compare(table, "label", "fast", text="text", group=g, **QUICK) for g in (None, "series"))
    assert honest["candidates"]["fast"]["mean"] < 0.65 < 0.85 < leaky["candidates"]["fast"]["mean"]


def test_threads_do_not_change_the_scores(make_books, monkeypatch):
    runs = []
    for threads in "12":
        monkeypatch.setenv("TRIDIC_THREADS", threads)
        runs.append(scores_of(tridic.compare(make_books(), "subject", ["fast", "fast"], text="title", **QUICK)))
    assert runs[0] == runs[1]
    assert runs[0]["fast"] == runs[0]["fast #2"]


def test_an_interrupted_run_goes_on_where_it_stopped(make_books, monkeypatch):
    monkeypatch.setenv("TRIDIC_THREADS", "1")
    books, run, ran = make_books(), folds.Folds.run, []

    def compare(table=books, **changes):
        return scores_of(tridic.compare(table, "subject", "bayes", text="title", **QUICK, **changes))

    def stop_at_the_fifth(design, job):
        ran.append(job)
        if len(ran) == 5:
            raise KeyboardInterrupt
        return run(design, job)

    whole = compare()
    monkeypatch.setattr(folds.Folds, "run", stop_at_the_fifth)
    with pytest.raises(KeyboardInterrupt):
        compare()
    compare(settings={"smoothing": 2})
    compare(books.with_columns(pl.col("title") + " x"))
    assert len(ran) == 5 + 6 + 6  # Other settings or rows take nothing over.
    assert compare() == whole
    assert len(ran) == 5 + 6 + 6 + 2
    assert not list(Path(os.environ["TRIDIC_CACHE"]).rglob("*.parquet"))


@pytest.mark.parametrize("others", [["a"], ["a", "b"]])
def test_a_class_of_one_row_is_named(cli, saved, others):
    labels = [*(others * 20), "rare"]
    table = pl.DataFrame({"text": [f"{label} row{n}" for n, label in enumerate(labels)], "label": labels})
    done = cli("compare", saved(table), "--label", "label", "--text", "text", "--repeats", 1)
    assert done.code == 0
    assert done.err.count("'rare'") == 1


def test_candidates_read_their_own_pair_or_one_side(make_books):
    books = make_books().with_columns(first=pl.col("series"), second=pl.col("title"), druhá=pl.col("id"))
    models = ["fast", "fast fields=first", "fast pair=first,druhá"]
    result = tridic.compare(books, "subject", models, pair=("first", "second"), **QUICK)
    means = [figures["mean"] for figures in result["candidates"].values()]
    assert result["groups"] == 60
    assert means[0] > 0.65 > 0.5 > max(means[1:])


def test_context_can_be_compared_with_none():
    asks = np.random.default_rng(0).random(2000) < 0.5
    turns = [
        turn
        for n, ask in enumerate(asks)
        for turn in ((f"{'why' if ask else 'well'} t{n}", "ask" if ask else "say"), ("yes", "reply" if ask else "nod"))
    ]
    table = pl.DataFrame(turns, ["text", "act"], orient="row").with_columns(talk=pl.int_range(4000) // 10)
    result = tridic.compare(table, "act", ["fast", "fast context=no"], text="text", dialogue="talk", folds=3, repeats=1)
    assert result["groups"] == 400
    assert result["pairs"][0]["difference"] > 0.15


def test_flipped_labels_are_the_most_suspect(make_books, tmp_path):
    books, flipped = make_books(clarity=1), np.arange(0, 300, 20)
    wrong = books["subject"][flipped].replace({"algebra": "botany", "botany": "history", "history": "algebra"})
    noisy = books.with_columns(books["subject"].clone().scatter(flipped, wrong))
    tridic.compare(noisy, "subject", "fast", text="title", suspects=tmp_path / "held.csv", **QUICK)
    tridic.evaluate(tridic.train(noisy, "subject", text="title"), noisy, suspects=tmp_path / "learnt.csv")
    tridic.evaluate(tridic.train(make_books(seed=1), "subject", text="title"), noisy, suspects=tmp_path / "new.csv")
    for name in ("held.csv", "learnt.csv", "new.csv"):
        suspects = pl.read_csv(tmp_path / name).sort("suspect_row")
        assert suspects["suspect_row"].to_list() == list(flipped + 1)
        assert suspects.select("id", subject="suggested_label").equals(books[flipped].select("id", "subject"))


@pytest.mark.parametrize(("gap", "least", "most"), [(0, 0, 0.05), (0.03, 0.8, 1)])
def test_false_alarms_are_rare_and_three_points_are_found(gap, least, most):
    """Models that err on unrelated rows, and on nearly the same ones in every repeat, as stable models do."""
    random, found = np.random.default_rng(0), []
    for _ in range(300):
        right = random.random((2, 1, 5000)) + random.normal(0, 0.02, (2, 5, 5000)) < [[[0.8 + gap]], [[0.8]]]
        order = random.permuted(np.tile(np.arange(5000), (1, 5, 1)), axis=2)
        scores = np.take_along_axis(right, order, axis=2).reshape(2, 25, -1).mean(axis=2)
        found.append(decide([paired_t_tests(*scores, folds=5)])[0]["significant"])
    assert least <= np.mean(found) <= most


def test_a_candidate_is_parsed_with_quotes():
    parsed = Candidate.parse("""fast fields="název knihy,autor" cost=2 'field_weights={"autor": 2}'""")
    assert (parsed.fields, parsed.settings) == (
        ("název knihy", "autor"),
        {"cost": "2", "field_weights": '{"autor": 2}'},
    )


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["--model", "quick"], 2, "no kind of model"),
        (["--model", "bayes,words=lemmas"], 2, "KIND KEY=VALUE"),
        (["--model", "bayes cost=2"], 2, "no setting 'cost'"),
        (["--set", "colour=red"], 2, "no candidate has"),
        (["--model", "fast fields=titel"], 3, "did you mean 'title'"),
        (["--model", "fast fields=subject"], 2, "both a label and text"),
        (["--label", "level"], 2, "one --label"),
        (["--folds", "1"], 2, "--folds from 2"),
        (["--group", "level"], 3, "only 2 groups"),
        (["--report", "report.pdf"], 2, ".html"),
        (["--suspects", "DATA"], 2, "also an input"),
    ],
)
def test_a_wrong_call_gets_one_line(cli, make_books, saved, arguments, code, cause):
    data = saved(make_books(60))
    done = cli(
        "compare", data, "--label", "subject", "--text", "title", *(data if a == "DATA" else a for a in arguments)
    )
    assert (done.code, done.out, done.err.count("\n")) == (code, "", 1)
    assert cause in done.err
