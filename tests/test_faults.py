"""A full disk, Ctrl-C and kill -9 leave earlier files whole, and no half file that looks finished."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest

import tridic

EXAMPLES = Path(__file__).parents[1] / "examples"
TRIDIC = [sys.executable, "-m", "tridic"]
WRITERS = [
    "train dotazy.csv --label oddělení -o out.tridic",
    "predict m.tridic dotazy.csv -o out.csv",
    "predict m.tridic dotazy.csv -o out.csv.gz",
    "predict m.tridic dotazy.csv -o out.xlsx",
    "predict m.tridic dotazy.csv -o out.parquet",
    "predict m.tridic dotazy.csv -o out.jsonl",
    "split dotazy.csv -o parts",
    "evaluate m.tridic dotazy.csv --report out.html",
    "compare dotazy.csv --label oddělení --repeats 1 --report out.html",
    "matrix --model m.tridic --data dotazy.csv --report out.html",
    "ensemble m.tridic b.tridic --dev dev.csv -o out.tridic",
    "tune dotazy.csv --label oddělení --minutes 1 --trials 2 -o out.tridic",
    "embed dotazy.csv --text dotaz -o out.vec",
    "books classify katalog.csv -o out.xlsx",
    "books import katalog.csv -o out.csv",
    "books clean katalog.csv --no-language -o out.csv",
    "books sheet katalog.csv -o out.xlsx",
    "dialogue print turns.csv -o pages",
]
ROOM = 900  # Bytes that a file may grow to.


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    tridic.train("dotazy.csv", "oddělení").save("m.tridic")
    tridic.train("dotazy.csv", "oddělení", model="bayes").save("b.tridic")
    tridic.write_table(tridic.read_table("dotazy.csv").with_columns(dotaz="Ahoj, " + pl.col("dotaz")), "dev.csv")
    Path("turns.csv").write_text("text\nGood morning.\nHello.\n")
    return tmp_path


def visible_files(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.mark.parametrize("command", WRITERS)
def test_a_full_disk(cli, folder, command):
    assert cli(*command.split()).code == 0
    before = visible_files(folder)

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (ROOM, ROOM))

    no_bytecode = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    run = subprocess.run(
        [*TRIDIC, *command.split()], preexec_fn=fill_disk, env=no_bytecode, capture_output=True, text=True
    )
    assert "Traceback" not in run.stderr
    assert run.stderr.splitlines()[-1].startswith("error: ")
    assert run.returncode == 3
    assert visible_files(folder) == before
    assert not list(folder.rglob(".*"))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_midway(folder, stop):
    Path("out.csv").write_text("earlier")
    before = visible_files(folder)
    command = [*TRIDIC, "predict", "m.tridic", "-", "-o", "out.csv"]
    restore_ctrl_c = lambda: signal.signal(signal.SIGINT, signal.default_int_handler)  # noqa: E731
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=restore_ctrl_c) as run:
        run.stdin.write(b"id,dotaz\n")
        deadline = time.monotonic() + 60
        while not any(path.stat().st_size for path in folder.glob(".*.partial")):
            assert time.monotonic() < deadline
            run.stdin.write("1,Kde je můj balík?\n".encode() * 50_000)
        run.send_signal(stop)
        assert b"Traceback" not in run.communicate(timeout=60)[1]  # The input ends too, as in a shell's pipeline.
    assert run.returncode in (130, -signal.SIGKILL)
    assert visible_files(folder) == before
    assert len(list(folder.glob(".*"))) == (stop == signal.SIGKILL)


def test_standard_output_by_name_is_not_replaced(folder):
    with open("log.csv", "w") as log:
        subprocess.run([*TRIDIC, "predict", "m.tridic", "dotazy.csv", "-o", "/dev/stdout"], stdout=log, check=True)
        assert os.path.samestat(os.fstat(log.fileno()), os.stat("log.csv"))
    assert tridic.read_table("log.csv").height == 120
