"""The whole `tridic predict`, CSV to CSV, beside a fastText script that does the same; and start-up times."""

import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import fasttext_peer
import polars as pl
from linear import joined
from tasks import TASKS, TRIDIC, argument_parser, print_table, run_command

import tridic


def write_books(test, millions, path):
    """Unseen books with their cells shuffled among the rows, so that hardly a row repeats."""
    with tridic.tables.open_writer(path) as writer:
        for part in range(millions):
            drawn = [column.sample(10**6, with_replacement=True, seed=99 * part + n) for n, column in enumerate(test)]
            writer.write(pl.DataFrame(drawn))


def main():
    arguments, task = argument_parser(__doc__).parse_args(), TASKS[0]
    train, test = task.read(arguments.data, "train"), task.read(arguments.data, "test")
    with tempfile.TemporaryDirectory() as name:
        model, peer_model, data, out = (Path(name, file) for file in ("m.tridic", "m.bin", "books.csv", "out.csv"))
        tridic.train(train, task.label, **task.roles).save(model)
        settings = fasttext_peer.SETTINGS["fastText words"]
        fasttext_peer.trainer(joined(train, task), train[task.label], 25, settings)().save_model(str(peer_model))
        ours = (TRIDIC, "predict", model, data, "-o", out)
        peer = (sys.executable, fasttext_peer.__file__, peer_model, data, out, *task.fields)

        def row(job, command, repeats, peer_command=None):
            seconds, megabytes = min(run_command(*command) for _ in range(repeats))
            ratio = f"{min(run_command(*peer_command) for _ in range(2))[0] / seconds:.1f}x" if peer_command else ""
            return [job, f"{seconds:.2f}", f"{megabytes:.0f}", ratio]

        tridic.write_table(test.head(1), data)
        rows = [row("`--help`", (TRIDIC, "--help"), 5), row("1 row", ours, 5)]
        write_books(test, 1, data)
        rows += [row("1,000,000 rows", ours, 3, peer)]
        rows += [row("1,000,000 rows, `--explain --precision 0.98`", (*ours, "--explain", "--precision", 0.98), 1)]
        rows += [row("1,000,000 rows, `--cluster local`", (*ours, "--cluster", "local"), 1)] if find_spec("ray") else []
        write_books(test, 10, data)
        rows += [row("10,000,000 rows", ours, 1)]
        rows += (
            [row("10,000,000 rows, `--cluster local`", (*ours, "--cluster", "local"), 1)] if find_spec("ray") else []
        )
    print_table(["Command", "Seconds", "Peak MB", "To the fastText script"], rows)


if __name__ == "__main__":
    main()
