"""The whole `tridic predict`, CSV to CSV, beside a fastText script and one that only copies; and start-up times."""

import os
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import fasttext_peer
import polars as pl
from linear import joined
from tasks import TASKS, TRIDIC, argument_parser, print_table, run_command

import tridic

COPY = "import sys, polars; polars.read_csv(sys.argv[1], infer_schema=False).write_csv(sys.argv[2])"


def write_books(test, millions, path, own_titles=False):
    """Unseen books with their cells shuffled among the rows, so that hardly a row repeats, though every cell does.

    With `own_titles`, each title gains the start of another one, and then hardly repeats.
    """
    with tridic.tables.open_writer(path) as writer:
        for part in range(millions):
            drawn = [column.sample(10**6, with_replacement=True, seed=99 * part + n) for n, column in enumerate(test)]
            books = pl.DataFrame(drawn)
            longer = pl.concat_str(
                "title", pl.col("title").shuffle(part).str.extract(r"^\S+(?: \S+)?", 0), separator=" "
            )
            writer.write(books.with_columns(longer) if own_titles else books)


def first_run(command):
    """With no kernel compiled yet."""
    with tempfile.TemporaryDirectory() as empty, mock.patch.dict(os.environ, NUMBA_CACHE_DIR=empty):
        return row("1 row, the first run after an install", command, 1)


def timed(command, repeats):
    return min(run_command(*command) for _ in range(repeats))


def row(job, command, repeats, peers=()):
    seconds, megabytes = timed(command, repeats)
    ratios = [f"{timed(peer, 2)[0] / seconds:.2f}" for peer in peers] or ["", ""]
    return [job, f"{seconds:.2f}", f"{megabytes:.0f}", *ratios]


def main():
    parser, task = argument_parser(__doc__), TASKS[0]
    parser.add_argument("--quick", action="store_true", help="leave out ten million rows, and Ray")
    arguments = parser.parse_args()
    train, test = task.read(arguments.data, "train"), task.read(arguments.data, "test")
    with tempfile.TemporaryDirectory() as name:
        model, peer_model, data, out = (Path(name, file) for file in ("m.tridic", "m.bin", "books.csv", "out.csv"))
        tridic.train(train, task.label, **task.roles).save(model)
        settings = fasttext_peer.SETTINGS["fastText words"]
        fasttext_peer.trainer(joined(train, task), train[task.label], 25, settings)().save_model(str(peer_model))
        ours, theirs = (TRIDIC, "predict", model, data, "-o", out), Path(name, "theirs.csv")
        peers = [
            (sys.executable, fasttext_peer.__file__, peer_model, data, theirs, *task.fields),
            (sys.executable, "-c", COPY, data, theirs),
        ]
        tridic.write_table(test.head(1), data)
        rows = [row("`--help`", (TRIDIC, "--help"), 5), row("1 row", ours, 5), first_run(ours)]
        write_books(test, 1, data, own_titles=True)
        rows += [row("1,000,000 rows, each with a title of its own", ours, 3, peers)]
        write_books(test, 1, data)
        rows += [row("1,000,000 rows", ours, 3, peers)]
        rows += [row("1,000,000 rows, `--explain --precision 0.98`", (*ours, "--explain", "--precision", 0.98), 1)]
        on_ray = [] if arguments.quick or not find_spec("ray") else [(*ours, "--cluster", "local")]
        rows += [row("1,000,000 rows, `--cluster local`", command, 1) for command in on_ray]
        if not arguments.quick:
            write_books(test, 10, data)
            rows += [row("10,000,000 rows", ours, 1)]
            rows += [row("10,000,000 rows, `--cluster local`", command, 1) for command in on_ray]
    print_table(["Command", "Seconds", "Peak MB", "The fastText script's time to it", "The copy's time to it"], rows)


if __name__ == "__main__":
    main()
