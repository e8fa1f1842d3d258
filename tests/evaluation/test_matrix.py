import json

import polars as pl
import pytest
from statsmodels.stats.contingency_tables import mcnemar

import tridic


def test_models_of_different_columns_are_compared_row_by_row(cli, title_model, blurb_model, make_books, saved):
    books = make_books(seed=1)
    done = cli("matrix", "--model", title_model, "--model", blurb_model, "--data", saved(books), "--json")
    result = json.loads(done.out)
    found = result["subject"]["test.csv"]
    assert list(result["level"]["test.csv"]["models"]) == ["title.tridic"]
    assert found["models"]["blurb.tridic"] == tridic.evaluate(blurb_model, books)["subject"]
    answers = [tridic.load(model).predict(books)["subject_predicted"] for model in (title_model, blurb_model)]
    a, b = (answer == books["subject"] for answer in answers)
    table = [[(a & b).sum(), (a & ~b).sum()], [(~a & b).sum(), (~a & ~b).sum()]]
    pair, overlap = found["pairs"][0], found["overlap"]
    assert (pair["only_a_right"], pair["only_b_right"]) == (table[0][1], table[1][0])
    assert pair["p_mcnemar"] == pytest.approx(mcnemar(table).pvalue)
    assert (overlap["all_right"], overlap["some_right"], overlap["none_right"]) == (
        table[0][0],
        (a ^ b).sum(),
        table[1][1],
    )
    assert overlap["same_mistake"] == (~a & (answers[0] == answers[1])).sum()
    for pattern in overlap["patterns"]:
        for example in pattern["examples"]:
            assert example["text"] == books["title", "blurb"].row(example["row"] - 1, named=True)
            assert [name for name, said in example["predicted"].items() if said == example["truth"]] == pattern["right"]


def test_one_file_under_two_names_has_a_map_for_each(cli, title_model, make_books, saved):
    data = saved(make_books(seed=1))
    done = cli(
        "matrix",
        "--model",
        title_model,
        "--data",
        f"en={data}",
        "--data",
        f"cs={data}",
        "--map",
        "cs:title=blurb",
        "--json",
    )
    accuracy = {
        name: found["models"]["title.tridic"]["accuracy"] for name, found in json.loads(done.out)["subject"].items()
    }
    assert accuracy["en"] > 0.7 > 0.5 > accuracy["cs"]


def test_a_model_that_cannot_read_one_table_leaves_a_gap(cli, title_model, blurb_model, make_books, saved):
    whole, titles = saved(make_books(seed=1)), saved(make_books().drop("blurb"), "titles.csv")
    models = ("--model", title_model, "--model", blurb_model)
    done = cli("matrix", *models, "--data", whole, "--data", titles)
    assert done.out.splitlines()[3].split()[::2] == ["blurb.tridic", "-"]
    assert "blurb.tridic is not scored: titles.csv has no column 'blurb'" in done.err
    assert "titles.csv: These scores are too high to go by" in done.out
    assert cli("matrix", *models, "--data", titles).code == 3


def test_a_map_for_no_such_file_is_refused(title_model, make_books):
    with pytest.raises(tridic.TridicError, match="before the colon"):
        tridic.matrix([title_model], make_books(), renames={"other.csv:title": "blurb"})


def test_frames_and_classifiers_go_by_their_given_names(title_model, make_books):
    books = make_books(seed=1).with_columns(pl.col("subject").str.to_uppercase())
    result = tridic.matrix({"a": tridic.load(title_model), "b": title_model}, {"new": books.to_pandas()})
    assert result["subject"]["new"]["pairs"][0]["p_holm"] == 1
    assert result["subject"]["new"]["models"]["a"]["accuracy"] > 0.7


def test_a_mistake_is_the_same_however_each_model_spells_it(make_books):
    shouted = make_books().with_columns(pl.col("subject").str.to_uppercase())
    models = [tridic.train(books, "subject", text="title") for books in (make_books(), shouted)]
    overlap = tridic.matrix(models, {"new": make_books(seed=1)})["subject"]["new"]["overlap"]
    assert overlap["same_mistake"] == overlap["none_right"] > 0
