"""Commands on a real Ray head and worker, both on loopback."""

import json
import os
import re
import signal
from pathlib import Path

import pytest

import tridic
from tridic.runner import Runner

EXAMPLES = Path(__file__).parents[1] / "examples"
QUESTIONS = EXAMPLES / "dotazy.csv"


@pytest.fixture(scope="module")
def classifier():
    return tridic.train(QUESTIONS, "oddělení")


def test_a_killed_worker_loses_no_row_and_the_model_loads_once_per_worker(address, classifier, tmp_path):
    table = tridic.read_table(QUESTIONS)
    loads, killed = tmp_path / "loads", tmp_path / "killed"

    def make_work():
        with loads.open("a") as record:
            print(os.getpid(), file=record)

        def work(item):
            number, batch = item
            if number == 10 and not killed.exists():
                killed.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return classifier.predict(batch)

        return work

    runner = Runner(address)
    rows = [row for batch in runner.map(make_work, enumerate(table.iter_slices(4))) for row in batch.rows()]
    assert killed.exists()
    assert rows == classifier.predict(table).rows()
    workers = loads.read_text().split()
    assert len(workers) == len(set(workers)) >= 2


def test_predict_and_books_classify_on_shards(cli, address, classifier, tmp_path):
    classifier.save(tmp_path / "m.tridic")
    for number, shard in enumerate(tridic.read_table(QUESTIONS).iter_slices(10)):
        tridic.write_table(shard, tmp_path / "shards" / f"{number}.csv")
    for command in (
        ("predict", tmp_path / "m.tridic", tmp_path / "shards"),
        ("books", "classify", EXAMPLES / "katalog.csv"),
    ):
        here, there = cli(*command, "-o", "-"), cli(*command, "-o", "-", "--cluster", address)
        assert there.out == here.out != ""
        assert " Ray workers" in there.err


def test_the_command_in_the_docs(cli, address, classifier, tmp_path, monkeypatch):
    (line,) = re.findall("^tridic (.*)", (EXAMPLES.parent / "docs/cluster.md").read_text("utf-8"), re.MULTILINE)
    monkeypatch.chdir(tmp_path)
    classifier.save("books.tridic")
    tridic.write_table(tridic.read_table(QUESTIONS), "shards/1.csv")
    assert cli(*line.replace("head.example:6379", address).split()).code == 0
    assert tridic.read_table("labelled.parquet").height == 120


def test_dialogue_read(cli, address, tmp_path):
    turns = [{"d": str(row // 2), "text": f"This is the sentence number {row}."} for row in range(4)]
    tridic.write_table(tridic.read_table(turns), tmp_path / "turns.csv")
    assert cli("dialogue", "print", tmp_path / "turns.csv", "--dialogue", "d", "-o", tmp_path / "pages").code == 0
    command = ("dialogue", "read", *sorted(tmp_path.glob("pages/**/*.jpg")), "-o", "-")
    here, there = cli(*command), cli(*command, "--cluster", address)
    assert there.out == here.out
    assert "sentence number" in there.out
    assert " Ray workers" in there.err


def test_compare_and_tune(cli, address, tmp_path, monkeypatch):
    scores = []
    for where in ((), ("--cluster", address)):
        monkeypatch.setenv("TRIDIC_CACHE", str(tmp_path / str(len(where))))
        compared = cli("compare", QUESTIONS, "--label", "oddělení", "--repeats", 1, "--json", *where)
        scores.append([candidate["scores"] for candidate in json.loads(compared.out)["candidates"].values()])
    assert scores[0] == scores[1]
    tuned = cli("tune", QUESTIONS, "--label", "oddělení", "--minutes", 2, "--trials", 4, "-o", tmp_path / "m", *where)
    assert " Ray workers" in compared.err + compared.out
    assert " Ray workers" in tuned.err + tuned.out
    assert tridic.load(tmp_path / "m").predict(["Kde je můj balík?"])["oddělení_predicted"][0] == "doprava"
