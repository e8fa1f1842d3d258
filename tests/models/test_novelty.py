import numpy as np
import polars as pl
import pytest

import tridic

TOPICS = {
    "doprava": "balík zásilka kurýr pošta doručení adresa výdejna dopravce zpoždění sledování",
    "platba": "karta faktura převod účet částka záloha doklad splatnost poplatek měna",
    "reklamace": "vada záruka oprava výměna poškození vrácení stížnost závada kaz servis",
    "počasí": "déšť sníh vítr bouřka mlha mráz slunce teplota oblačno kroupy",
}
FILLERS = ["prosím", "dobrý", "den", "mám", "dotaz", "kdy", "bude", "moje", "jak", "to", "je", "s", "tím"]


def queries(topics, rows, seed=0):
    random = np.random.default_rng(seed)
    labels = random.choice(topics, rows)
    words = [[*random.choice(FILLERS, 3), *random.choice(TOPICS[label].split(), 3)] for label in labels]
    return pl.DataFrame({"text": [" ".join(random.permutation(row)) + "?" for row in words], "label": labels})


KNOWN = list(TOPICS)[:3]


@pytest.fixture(scope="module", params=["fast", "bayes"])
def model(request):
    return tridic.train(queries(KNOWN, 600), "label", text="text", model=request.param)


@pytest.mark.parametrize("precision", [0.5, 0.95])
def test_marks_rows_of_no_class_whatever_the_precision(model, precision):
    assert model.predict(queries(["počasí"], 100), precision=precision)["label_review"].mean() > 0.9
    assert model.predict(queries(KNOWN, 300, seed=1), precision=precision)["label_review"].mean() < 0.06


def test_says_how_a_row_is_unlike(model, tmp_path):
    model.save(tmp_path / "m.tridic")
    texts = ["asdkjh qwe", "prosím balík zásilka kurýr", "prosím dobrý den mám dotaz?", "prosím balík zásilka kurýr?"]
    answers = tridic.load(tmp_path / "m.tridic").predict(texts, precision=0.5, explain=True)
    assert answers["label_review"].to_list() == [True, True, True, False]
    for why, words in zip(
        answers["label_explanation"], ["few of its words", "no punctuation", "none of the"], strict=False
    ):
        assert why.startswith("Unlike the training rows")
        assert words in why
    assert answers["label_explanation"][3].startswith("text: ")
    assert [model.predict_one(text, precision=0.5)["label_review"] for text in texts] == [True, True, True, False]


def test_no_part_of_an_unlike_row_s_path_is_sure():
    rows = queries(KNOWN, 600).with_columns(label="dotaz | " + pl.col("label"))
    answers = tridic.train(rows, "label", text="text").predict(["asdkjh qwe", rows["text"][0]], precision=0.8)
    assert answers["label_sure"].to_list() == [None, rows["label"][0]]


def test_dev_rows_of_no_class_set_the_threshold():
    """Half of each foreign row is a known topic's, so the model is fairly sure of it."""
    train, known, foreign = queries(KNOWN, 600), queries(KNOWN, 400, seed=1), queries(KNOWN, 400, seed=2)
    foreign = foreign.with_columns(pl.col("text") + " " + queries(["počasí"], 400)["text"], label=pl.lit("jiné"))
    with tridic.messages.collect_notices() as notices:
        model = tridic.train(train, "label", text="text", dev=pl.concat([known[:200], foreign[:200]]))
    assert [notice.values["n"] for notice in notices if notice.code == "dev-rows-of-no-class"] == [200]
    assert model.labels["label"].held_out_rows == 200
    passed = model.predict(pl.concat([known[200:], foreign[200:]]), precision=0.95).filter(~pl.col("label_review"))
    assert passed.height > 150
    assert (passed["label"] == passed["label_predicted"]).mean() >= 0.95


def test_a_pair_with_an_empty_side_gets_no_answer():
    rows = queries(KNOWN, 90).with_columns(other=pl.col("label") + " asi")
    model = tridic.train(rows, "label", pair=["text", "other"])
    pairs = [{"text": "balík", "other": other} for other in (None, " ", "doprava asi")] + [{"text": "", "other": "a"}]
    answers = model.predict(pairs, precision=0.5)
    assert answers["label_predicted"].to_list() == [None, None, "doprava", None]
    assert answers["label_review"].gather([0, 1, 3]).all()
    assert [model.predict_one(pair)["label_predicted"] for pair in pairs] == [None, None, "doprava", None]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (pl.col("text"), None),
        (pl.col("text").str.strip_chars("?"), "0% have punctuation"),
        (pl.lit("where is the parcel that I ordered?"), "another language"),
    ],
)
def test_the_summary_says_when_a_file_is_unlike(model, cli, tmp_path, change, said):
    model.save(tmp_path / "m.tridic")
    queries(KNOWN, 100, seed=1).with_columns(text=change).write_csv(tmp_path / "new.csv")
    done = cli("predict", tmp_path / "m.tridic", tmp_path / "new.csv", "-o", tmp_path / "out.csv")
    assert said in done.err if said else "unlike" not in done.err


def test_the_summary_counts_unlike_rows_and_adds_no_column(model, cli, tmp_path):
    model.save(tmp_path / "m.tridic")
    pl.DataFrame({"text": ["asdkjh qwe", "prosím balík zásilka kurýr?"]}).write_csv(tmp_path / "new.csv")
    done = cli("predict", tmp_path / "m.tridic", tmp_path / "new.csv", "--precision", "0.9", "-o", tmp_path / "out.csv")
    assert "1 of them are unlike the training rows" in done.err
    assert pl.read_csv(tmp_path / "out.csv").columns == ["text", "label_predicted", "label_confidence", "label_review"]


def test_the_summary_explains_marks_that_cover_the_file(cli, tmp_path):
    rows = queries(KNOWN, 60)
    tridic.train(rows, "label", text="text").save(tmp_path / "m.tridic")
    rows.write_csv(tmp_path / "new.csv")
    done = cli(
        "predict", tmp_path / "m.tridic", tmp_path / "new.csv", "--precision", "0.99", "-o", tmp_path / "out.csv"
    )
    assert "the 60 held-out rows cannot show a precision of 99.0%, only 93.9%" in done.err
