import json
import os
import random
import signal
import sqlite3
import subprocess
import sys
import threading
import unicodedata
from contextlib import closing

import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tridic.errors import InputError
from tridic.tables import read_table
from tridic.translation import pipeline, translate
from tridic.translation.texts import cut, fill, lay_out

PAIRS = {"a": ["A biker races.", "A biker races.", "Two dogs. They run."], "b": ["He rides.", "He sits.", "Dogs run."]}
SWAPPED = [tuple(text.swapcase() for text in pair) for pair in zip(*PAIRS.values(), strict=True)]


@pytest.fixture
def command(server, tmp_path):
    (tmp_path / "in.csv").write_text('id,Text\n007,Hello\nNA,"Two\nlines"\n7,\n', encoding="utf-8")
    options = ["--column", "text", "--from", "en", "--to", "cs", "--engine", "deepl", "--url", server.url]
    return ["translate", tmp_path / "in.csv", *options]


def test_cells_without_words_are_copied_and_not_sent(run, server):
    texts = [" ", "-", "42", "?!", None, "🙂", "https://example.org/a"]
    table = run(texts).table
    assert table["text_cs"].to_list() == texts
    assert table["translation_flags_cs"].null_count() == len(texts)
    assert not server.paths


@pytest.mark.parametrize("engine", ["lindat", "google"])
def test_line_breaks_survive(run, server, engine):
    text = "\n One. It's two.\r\n\r\n---\nThree "
    assert run([text, "Four"], engine).table["text_cs"].to_list() == [text.swapcase(), "fOUR"]
    assert server.billed == ["Four", "One. It's two.", "Three"]


def test_texts_that_differ_only_invisibly_are_paid_for_once(run, server):
    run(["Ten kůň", unicodedata.normalize("NFD", "Ten kůň"), " Ten\u00a0 kůň", "Ten k\u00adůň\x00"])
    assert server.billed == ["Ten kůň"]


@given(st.text("ab .\n\r-1", min_size=1).filter(lambda cell: "  " not in cell))
def test_a_cell_is_put_back_as_it_was(cell):
    layout = lay_out(cell, "en")
    assert fill(layout, {line: line for line in layout[1::2]}) == cell
    assert all(line == line.strip() and len(line.splitlines()) == 1 for line in layout[1::2])


@given(st.text("Ab .ž漢!", min_size=1, max_size=200), st.integers(1, 30))
def test_cutting_loses_no_character(line, longest):
    pieces = cut(line, longest, "en")
    assert "".join(pieces).replace(" ", "") == line.replace(" ", "")
    assert all(len(piece) <= longest for piece in pieces)


def test_cutting_prefers_the_ends_of_sentences():
    assert cut("Mr. Novák sits. He is very old. So?", 22, "en") == ["Mr. Novák sits.", "He is very old. So?"]


@pytest.mark.parametrize("engine", ["lindat", "google", "deepl", "libre"])
def test_together_sends_each_row_as_a_passage(run, server, engine):
    result = run(PAIRS, engine, together=True)
    assert result.table.select("a_cs", "b_cs").rows() == SWAPPED
    assert server.billed == [f"{a}\n{b}" for a, b in zip(*PAIRS.values(), strict=True)]
    assert result.summary.rows_redone == 0


@pytest.mark.parametrize("engine", ["lindat", "google", "deepl", "libre"])
def test_rows_that_do_not_split_back_are_redone_even_if_their_faults_cancel_out(run, server, engine):
    def rewrite(text):
        spoilt = text.replace("\nHe rides", " He rides").replace("dogs. They run.\n", "dogs.\nThey run.\n")
        return spoilt.swapcase()

    server.rewrite = rewrite
    result = run(PAIRS, engine, together=True)
    assert result.table.select("a_cs", "b_cs").rows() == SWAPPED
    assert result.summary.rows_redone == 2
    paid = len(server.billed)
    assert run(PAIRS, engine, together=True).table.equals(result.table)
    assert len(server.billed) == paid


def test_together_copes_with_empty_equal_and_many_lined_cells(run):
    table = run({"a": ["One\nTwo", None, "Same", "-"], "b": ["Three", "Four", "Same", "Five"]}, together=True).table
    assert table["a_cs"].to_list() == ["oNE\ntWO", None, "sAME", "-"]
    assert table["b_cs"].to_list() == ["tHREE", "fOUR", "sAME", "fIVE"]


def test_the_cache_keeps_engines_languages_and_modes_apart(run, server):
    pair = {"a": ["One"], "b": ["Two"]}
    for options in {}, {"engine": "google"}, {"target": "de"}, {"source": "fr"}, {"together": True}:
        assert run(pair, **options).summary.texts_cached == 0
    assert run(pair, target="CS").summary.texts_cached == 2


def test_a_dry_run_counts_what_the_real_run_sends(run, server, tmp_path):
    run(["He sits."])
    planned = run(PAIRS, dry_run=True, output=tmp_path / "out.csv").summary
    assert server.billed == ["He sits."]
    assert not list(tmp_path.iterdir())
    assert (planned.distinct_texts, planned.texts_cached, planned.characters_row_by_row) == (5, 1, 73)
    assert planned.characters_sent == run(PAIRS).summary.characters_sent == len("".join(server.billed[1:])) == 51


def test_other_columns_keep_their_types(server):
    frame = pd.DataFrame({"n": [7], "share": [0.5], "text": ["Hi"]})
    result = translate(frame, "text", source="en", target="cs", engine="libre", url=server.url)
    assert result.table.rows() == [(7, 0.5, "Hi", "hI", None)]


def test_flags_reach_across_batches(run, server, monkeypatch):
    monkeypatch.setattr(pipeline, "_BATCH_ROWS", 2)
    server.rewrite = lambda text: text.split()[-1] + "s"
    table = run(["a dog", "a cat", "a cow", "a hen", "the dog"]).table
    assert table["text_cs"].to_list() == ["dogs", "cats", "cows", "hens", "dogs"]
    assert table["translation_flags_cs"].to_list() == [None, None, None, None, "duplicate"]


def test_a_table_with_no_rows_gets_its_columns(run):
    table = run(pl.DataFrame(schema={"text": pl.String}), reference="text").table
    assert (table.height, table.columns) == (0, ["text", "text_cs", "translation_flags_cs"])


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl", "out.parquet", "out.xlsx"])
def test_the_command_keeps_every_row_and_cell(cli, command, tmp_path, name):
    finished = cli(*command, "-o", tmp_path / name, "--json")
    assert json.loads(finished.out)["characters_sent"] == 13
    assert read_table(tmp_path / name).rows() == [
        ("007", "Hello", "hELLO", None),
        ("NA", "Two\nlines", "tWO\nLINES", None),
        ("7", None, None, None),
    ]


def test_standard_output_holds_only_the_rows(cli, command):
    assert cli(*command, "--dry-run").out.startswith("13 characters to send in 3 texts")
    finished = cli(*command, "-o", "-")
    assert (
        finished.out == 'id,Text,Text_cs,translation_flags_cs\n007,Hello,hELLO,\nNA,"Two\nlines","tWO\nLINES",\n7,,,\n'
    )
    assert "13 characters sent" in finished.err


def test_a_clash_is_refused_and_a_suffix_mends_it(run):
    data = {"text": ["Hi"], "text_cs": ["Ahoj"]}
    with pytest.raises(InputError, match="--suffix"):
        run(data, column="text")
    assert run(data, column="text", suffix="2").table.columns[2:] == ["text_cs2", "translation_flags_cs2"]


@pytest.mark.parametrize(
    "options, code, words",
    [
        (["--column", "txt"], 3, "no column 'txt'"),
        (["--column", "TEXT"], 2, "named twice"),
        (["--label", "class"], 3, "no column 'class'"),
        (["--reference", "id", "--reference", "id"], 2, "one --reference for each"),
        (["--to", "cz"], 2, "Czech language is cs"),
        (["--to", "Czech"], 2, "not a language code"),
        (["--to", "EN"], 2, "two different languages"),
        (["--engine", "bing"], 2, "no engine 'bing'"),
        (["--engine", "local"], 2, "--url does not apply"),
        (["--cluster", "local"], 2, "--cluster does not apply"),
        (["--connections", "0"], 2, "from 1 to"),
        (["--url", "{url}/?key=abc"], 2, "no query"),
        (["--url", "nonsense"], 2, "whole address"),
        (["-o", "{folder}/in.csv"], 2, "also an input"),
        (["-o", "{folder}/out.pdf"], 2, "pdf"),
        (["-o", "{folder}/in.csv/out.csv"], 3, "in.csv"),
        (["--cache", "{folder}/in.csv"], 3, "name another file with --cache"),
    ],
)
def test_a_wrong_call_costs_nothing(cli, command, server, tmp_path, options, code, words):
    before = (tmp_path / "in.csv").read_bytes()
    filled = [option.format(folder=tmp_path, url=server.url) for option in options]
    finished = cli(*command, "-o", tmp_path / "out.csv", *filled)
    assert (finished.code, finished.err.count("\n")) == (code, 1)
    assert words in finished.err
    assert not server.paths
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {"in.csv": before}


def test_a_newer_cache_and_a_foreign_database_are_refused(run, tmp_path):
    run(["Hi"], cache=tmp_path / "new.db")
    for name, change, words in (
        ("new.db", "PRAGMA user_version = 2", "has format 2"),
        ("other.db", "CREATE TABLE books (title)", "not a translation cache"),
    ):
        with closing(sqlite3.connect(tmp_path / name)) as database:
            database.execute(change)
        with pytest.raises(InputError, match=words):
            run(["Hi"], cache=tmp_path / name)


@pytest.mark.parametrize("mode", [[], ["--together"]])
def test_a_killed_run_goes_on_and_repeats_only_the_requests_in_flight(cli, server, tmp_path, mode):
    rows = {"a": [f"Premise {n // 3}" for n in range(1_200)], "b": [f"Hypothesis {n}" for n in range(1_200)]}
    pl.DataFrame(rows).write_csv(tmp_path / "in.csv")
    server.rewrite = lambda text: text.replace("7\n", "7 ").swapcase()
    command = ["translate", tmp_path / "in.csv", "--column", "a", "--column", "b", "--from", "en", "--to", "cs"]
    command += ["--engine", "deepl", "--url", server.url, "--connections", "2", *mode]
    cli(*command, "--cache", tmp_path / "unbroken.db", "-o", tmp_path / "unbroken.csv")
    needed, chance = len(server.billed), random.Random(1)
    server.billed.clear()
    command += ["-o", tmp_path / "out.csv"]
    (tmp_path / "out.csv").write_text("earlier")

    stops = [signal.SIGKILL, signal.SIGINT, signal.SIGKILL]
    for stop in stops:
        fatal, reached, killed = len(server.requests) + chance.randint(3, 6), threading.Event(), threading.Event()

        def before(number, texts, fatal=fatal, reached=reached, killed=killed):
            if number == fatal:
                reached.set()
            elif number > fatal + 1:  # Or a quick client could finish before the signal.
                killed.wait(60)

        server.before = before
        with subprocess.Popen([sys.executable, "-m", "tridic", *command], stderr=subprocess.PIPE) as process:
            assert reached.wait(60)
            os.kill(process.pid, stop)
            assert b"Traceback" not in process.communicate(timeout=30)[1]
        killed.set()
        assert process.returncode != 0
        assert (tmp_path / "out.csv").read_text() == "earlier"

    server.fail()
    assert cli(*command).code == 0
    assert (tmp_path / "out.csv").read_bytes() == (tmp_path / "unbroken.csv").read_bytes()
    assert len(server.billed) <= needed + len(stops) * 2 * 50


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes")
def test_only_its_owner_can_read_the_cache(run, tmp_path):
    run(["A secret."], cache=tmp_path / "cache.db")
    assert (tmp_path / "cache.db").stat().st_mode & 0o777 == 0o600
