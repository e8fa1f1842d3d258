"""Translation: the local engine beside transformers' generate, the characters saved, and a million rows."""

import json
import os
import runpy
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import polars as pl
from tasks import TRIDIC, argument_parser, run_command

from tridic.tables import read_table
from tridic.translation import translate

ROOT = Path(__file__).resolve().parents[1]
MODEL = "google-t5/t5-small"
PAIR = ["premise", "hypothesis"]


def generate(sentences: list[str], beam: int, clock: Callable[[], float]) -> tuple[list[str], float]:
    """The usual script. Its time leaves out imports and loading the model."""
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    tokenizer, model = AutoTokenizer.from_pretrained(MODEL), AutoModelForSeq2SeqLM.from_pretrained(MODEL)
    started, translations = clock(), []
    for start in range(0, len(sentences), 32):
        prompts = [f"translate English to German: {sentence}" for sentence in sentences[start : start + 32]]
        tokens = model.generate(**tokenizer(prompts, padding=True, return_tensors="pt"), num_beams=beam, max_length=256)
        translations += tokenizer.batch_decode(tokens, skip_special_tokens=True)
    return translations, clock() - started


def local_engine(data: Path, scratch: Path, beam: int, clock: Callable[[], float]) -> None:
    """tridic's time is the whole call: loading the converted model, the cache and the checks."""
    from sacrebleu import corpus_chrf

    table = read_table(data / "multi30k/test.csv.gz")
    options = {"source": "en", "target": "de", "engine": f"local:{MODEL}", "beam": beam}
    translate([{"en": "Convert the model."}], "en", cache=scratch / "warm.db", **options)
    started = clock()
    ours = translate(table, "en", cache=scratch / "local.db", **options).table["en_de"].to_list()
    our_seconds = clock() - started
    theirs, their_seconds = generate(table["en"].to_list(), beam, clock)
    print(f"| Beam {beam} | Sentences/s | Ratio | chrF |\n|---|---|---|---|")
    for name, translations, seconds in ("`generate`, batch 32", theirs, their_seconds), ("tridic", ours, our_seconds):
        chrf = corpus_chrf(translations, [table["de"].to_list()]).score
        print(f"| {name} | {table.height / seconds:.0f} | {their_seconds / seconds:.1f} | {chrf:.1f} |")


def characters(data: Path, scratch: Path) -> None:
    table = read_table(data / "snli/test.csv.gz").select(PAIR)
    summary = translate(table, PAIR, source="en", target="cs", dry_run=True, cache=scratch / "empty.db").summary
    sent, whole = summary.characters_sent, summary.characters_row_by_row
    print(f"SNLI test: {sent:,} characters to send, {whole:,} row by row: {1 - sent / whole:.0%} fewer")


def scale(data: Path, scratch: Path) -> None:
    """The command on numbered copies of SNLI's test set, against the tests' stand-in for LINDAT."""
    server = runpy.run_path(str(ROOT / "tests/translation/stand_in.py"))["StandIn"]()
    os.environ["no_proxy"] = "127.0.0.1"
    table = read_table(data / "snli/test.csv.gz").select("id", *PAIR, "label")
    print("| Rows | Texts sent | Seconds | Peak MB |\n|---|---|---|---|")
    for copies, cached in (1, False), (10, False), (100, False), (100, True):
        source = scratch / f"{copies}.csv"
        if not cached:
            with source.open("wb") as file:
                for copy in range(copies):
                    table.with_columns(pl.col(PAIR) + f" ({copy})").write_csv(file, include_header=not copy)
        command = ["translate", source, "--column", PAIR[0], "--column", PAIR[1], "--from", "en", "--to", "cs"]
        command += ["--engine", "lindat", "--url", f"{server.url}/api/v2", "--cache", scratch / f"{copies}.db"]
        planned = json.loads(subprocess.check_output([TRIDIC, *command, "--dry-run", "--json"]))
        seconds, megabytes = run_command(TRIDIC, *command, "-o", scratch / "out.csv")
        print(f"| {planned['rows']:,} | {planned['texts_sent']:,} | {seconds:.1f} | {megabytes:.0f} |")
    server.close()


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--only", choices=["local", "characters", "scale"])
    parser.add_argument("--beam", type=int, default=1)
    parser.add_argument("--cpu-time", action="store_true", help="one thread each, by CPU time: for a busy machine")
    arguments = parser.parse_args()
    if arguments.cpu_time:
        os.environ.update(OMP_NUM_THREADS="1", TRIDIC_THREADS="1")
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    parts = {"local": partial(local_engine, beam=arguments.beam, clock=clock), "characters": characters, "scale": scale}
    with tempfile.TemporaryDirectory() as scratch:
        for name in [arguments.only] if arguments.only else parts:
            parts[name](arguments.data, Path(scratch))
            print(flush=True)


if __name__ == "__main__":
    main()
