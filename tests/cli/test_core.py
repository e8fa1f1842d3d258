import csv
import io
import json
import subprocess
import sys
import zipfile

import pandas as pd
import polars as pl
import pytest

import tridic
from tridic.examples import read_examples
from tridic.tables.roles import Roles
from tridic.training import fit

WORDS = {"NA": "žirafa", "007": "špion", "7": "sedmička", "science fiction": "raketa", "science": "pokus"}
ROWS = [(f"{n:03}", f"Kůň {n} a {word}", f"s{n // 5}", label) for n, (label, word) in enumerate([*WORDS.items()] * 30)]


def write(path, rows=ROWS, header=("id", "title", "series", "label"), encoding="utf-8", **dialect):
    with open(path, "w", newline="", encoding=encoding) as file:
        csv.writer(file, **dialect).writerows([header, *rows])
    return path


def parse(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture
def data(tmp_path):
    return write(tmp_path / "books.csv")


@pytest.fixture
def model(data, tmp_path):
    tridic.train(data, "label", text="title").save(tmp_path / "m.tridic")
    return tmp_path / "m.tridic"


def test_train_picks_the_text_and_predict_keeps_every_cell(cli, data, tmp_path):
    trained = cli("train", data, "--label", "label", "-o", tmp_path / "m.tridic")
    assert "Reading text from title; left out: id, series" in trained.err
    assert trained.out == "label: 5 classes, held-out accuracy 100.0% on 150 rows\n"
    rows = parse(cli("predict", tmp_path / "m.tridic", data, "-o", "-").out)
    assert [tuple(row.values())[:5] for row in rows] == [(*row, row[3]) for row in ROWS]


def test_the_added_columns(cli, model, tmp_path):
    rows = [("1", "Raketa\n=1+1"), ("2", ""), ("3", "?")]
    query = write(tmp_path / "q.csv", rows, ("id", "TITLE "))
    sure, empty, unknown = parse(cli("predict", model, query, "--top", 2, "--explain", "--precision", 0.9).out)
    parts = ["predicted", "confidence", "review", "explanation", "predicted_2", "confidence_2"]
    assert list(sure) == ["id", "TITLE ", *(f"label_{part}" for part in parts)]
    assert (sure["TITLE "], sure["label_predicted"]) == ("Raketa\n=1+1", "science fiction")
    assert sure["label_explanation"].startswith("title: Raketa")
    assert sure["label_predicted_2"] != sure["label_predicted"]
    assert list(empty.values()) == ["2", "", "", "", "true", "", "", ""]
    assert unknown["label_review"] == "true"


def test_czech_excels_file_gives_the_same_model(cli, data, tmp_path):
    rows = [(), (" ID", "Title", "Series", "LABEL "), *ROWS, ()]
    excel = write(tmp_path / "excel.csv", rows, ("Přehled knih", "", "", ""), "cp1250", delimiter=";")
    for source in (data, excel):
        assert cli("train", source, "--text", "title", "--label", "label", "-o", source.with_suffix(".m")).code == 0
    assert data.with_suffix(".m").read_bytes() == excel.with_suffix(".m").read_bytes()


def test_each_file_can_have_its_own_map(cli, data, tmp_path):
    other = write(tmp_path / "other.csv", [("Hrady", "history")] * 3, ("Název", "Obor"))
    maps = ["--map", "other.csv:title=Název", "--map", "other.csv:label=Obor"]
    assert cli("train", data, other, "--text", "title", "--label", "label", *maps, "-o", tmp_path / "m").code == 0
    assert parse(cli("predict", tmp_path / "m", other, "--map", "title=Název").out)[0]["label_predicted"] == "history"
    assert cli("predict", tmp_path / "m", other, "--map", "Název=title").code == 2


def test_labels_that_differ_in_case_are_reported(cli, tmp_path):
    data = write(tmp_path / "d.csv", [*ROWS, ("x", "raketa", "s", "Science  Fiction "), ("y", "raketa", "s", " ")])
    merged = cli("train", data, "--label", "label", "-o", tmp_path / "m")
    assert "'science fiction' = 'Science  Fiction '" in merged.err
    assert "5 classes" in merged.out
    apart = cli("train", data, "--label", "label", "--exact-labels", "-o", tmp_path / "m")
    assert "6 classes" in apart.out
    assert "only one row has the class 'Science  Fiction '" in apart.err


def test_info(cli, model):
    facts = json.loads(cli("info", model, "--json").out)
    assert (facts["kind"], facts["roles"]) == ("fast", {"text": ["title"]})
    assert facts["labels"]["label"]["classes"] == dict.fromkeys(WORDS, 30)
    assert "30  science fiction" in cli("info", model).out


def test_split_keeps_groups_whole(cli, data, tmp_path):
    assert cli("split", data, "--group", "series", "--label", "label", "-o", tmp_path / "parts").code == 0
    train, test = (tridic.read_table(tmp_path / "parts" / name) for name in ("train.csv", "test.csv"))
    assert test["label"].value_counts()["count"].to_list() == [6] * 5
    assert not set(train["series"]) & set(test["series"])
    assert sorted(train.rows() + test.rows()) == ROWS
    assert cli("split", data, "--test", 0.5, "-o", tmp_path / "plain").code == 0
    assert tridic.read_table(tmp_path / "plain/test.csv").height == 75


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        ("train DATA --text titel --label label", 3, "did you mean 'title'"),
        ("train DATA --label lable", 3, "did you mean 'label'"),
        ("train DATA --text label --label label", 2, "both a label and text"),
        ("train DATA --label label --model fats", 2, "no kind of model"),
        ("train DATA --label label --set epoch=2", 2, "try epochs"),
        ("train DATA --label label --set epochs=many", 2, "epochs='many'"),
        ("train DATA --label label --speaker id", 2, "--dialogue"),
        ("train DATA --text title --label series --dialogue label", 3, "sort the rows by 'label'"),
        ("train ONE --text title --label label", 3, "only one class"),
        ("train EMPTY --label label", 3, "empty"),
        ("train HEADER --label label", 3, "no rows"),
        ("train RAGGED --label label", 3, "line 152"),
        ("train nowhere.csv --label label", 3, "nowhere.csv"),
        ("predict MODEL RAGGED", 3, "line 152"),
        ("predict MODEL DATA --precision 98", 2, "such as 0.98"),
        ("predict MODEL CLASH", 3, "--suffix"),
        ("predict CUT DATA", 3, "cut short"),
        ("predict NEWER DATA", 3, "upgrade tridic"),
        ("predict DATA MODEL", 3, "not a tridic model"),
    ],
)
def test_bad_input_gives_one_line_and_keeps_the_old_output(cli, data, model, tmp_path, arguments, code, cause):
    files = {
        name: tmp_path / f"{name.lower()}.csv" for name in ("ONE", "EMPTY", "HEADER", "RAGGED", "CLASH", "CUT", "NEWER")
    }
    write(files["ONE"], ROWS[::5])
    write(files["HEADER"], [])
    write(files["RAGGED"], [*ROWS, ("1", "too", "many", "cells", "here")])
    write(files["CLASH"], [("a", "b")], ("title", "label_predicted"))
    files["EMPTY"].touch()
    files["CUT"].write_bytes(model.read_bytes()[:-200])
    with zipfile.ZipFile(files["NEWER"], "w") as archive:
        archive.writestr("tridic.json", '{"format_version": 99}')
    output = tmp_path / "out.csv"
    output.write_text("earlier")
    files |= {"DATA": data, "MODEL": model}
    result = cli(*(files.get(word, word) for word in arguments.split()), "-o", output)
    assert result.code == code
    assert result.err.splitlines()[-1].startswith("error: ")
    assert cause in result.err.splitlines()[-1]
    assert output.read_text() == "earlier"
    assert not list(tmp_path.glob(".*"))


def test_an_input_is_never_the_output(cli, data, model):
    before = data.read_bytes(), model.read_bytes()
    for arguments in (
        ("train", data, "--label", "label", "-o", data),
        ("predict", model, data, "-o", data),
        ("predict", model, data, "-o", model),
    ):
        assert cli(*arguments).code == 2
    assert (data.read_bytes(), model.read_bytes()) == before


def test_an_impossible_output_is_refused_before_the_data_is_read(cli, data):
    result = cli("train", data, "--label", "no such column", "-o", data / "m.tridic")
    assert (result.code, "cannot write" in result.err) == (3, True)


def test_a_header_alone_gives_a_header(cli, model, tmp_path):
    result = cli("predict", model, write(tmp_path / "q.csv", [], ("title",)), "--explain", "--precision", 0.9)
    assert result.out == "title,label_predicted,label_confidence,label_review,label_explanation\n"


def test_the_library_answers_in_the_callers_frames(data):
    frame = pd.read_csv(data, dtype=str, keep_default_na=False).set_index("id")
    classifier = tridic.train(frame, "label", text="title")
    assert classifier.predict(frame)["label_predicted"].rename("label").astype(str).equals(frame["label"])
    typed = pl.DataFrame({"title": ["špion"], "price": [1.5]})
    assert classifier.predict(typed).row(0)[:3] == ("špion", 1.5, "007")


def test_a_label_can_depend_on_another():
    rows = [("algebra", "ano", "maths"), ("pravěk", "ano", "history"), ("vražda", "ne", "ignored")] * 4
    table = pl.DataFrame(rows, ["title", "textbook", "subject"], orient="row")
    examples = read_examples(table, ["textbook", "subject"], Roles(text=("title",)))
    classifier = fit(examples, applies_when={"subject": ("textbook", "ano")})
    assert classifier.labels["subject"].classes == ("history", "maths")
    assert classifier.predict(["algebra", "vražda"])["subject_predicted"].to_list() == ["maths", None]


def test_help_imports_nothing_heavy():
    code = "import sys, tridic.cli; print(*{'polars', 'numba', 'numpy', 'torch'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"
