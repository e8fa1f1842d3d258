"""Time and peak memory of whole commands on generated tables of awkward shapes."""

import argparse
import tempfile
from contextlib import chdir
from functools import partial

from generated import labelled_texts
from http_calls import time_served, upload
from tasks import TRIDIC, print_table, run_command

import tridic

# Rows, words in a row, classes, further columns, format.
SHAPES = {
    "500,000 rows": (500_000, 12, 20, 0, "csv"),
    "50,000 rows, 1,000 classes": (50_000, 12, 1000, 0, "csv"),
    "2,000 rows of 2,000 words": (2000, 2000, 20, 0, "csv"),
    "20,000 rows, 500 columns": (20_000, 12, 20, 500, "csv"),
    "200,000 rows in a workbook": (200_000, 12, 20, 0, "xlsx"),
}


COMMANDS = {
    "`train`": "train DATA --text text --label label -o m.tridic",
    "`predict`": "predict m.tridic DATA -o OUT",
    "`predict --explain --top 3`": "predict m.tridic DATA --explain --top 3 -o OUT",
    "`evaluate`": "evaluate m.tridic DATA",
    "`split`": "split DATA --label label -o parts",
    "`books classify`": "books classify DATA --map title=text -o OUT",
}


def measure(shape):
    *sizes, suffix = SHAPES[shape]
    data = f"data.{suffix}"
    tridic.write_table(labelled_texts(*sizes), data)
    lines = [line.replace("DATA", data).replace("OUT", f"out.{suffix}") for line in COMMANDS.values()]
    figures = [run_command(TRIDIC, *line.split()) for line in lines]
    figures.append(time_served("serve m.tridic", partial(upload, data)))
    return [shape, *(f"{seconds:.1f} s, {megabytes:,.0f} MB" for seconds, megabytes in figures)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="shapes whose name has this text")
    only = parser.parse_args().only
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        print_table(["Table", *COMMANDS, "`/v1/predict/file`"], (measure(shape) for shape in SHAPES if only in shape))


if __name__ == "__main__":
    main()
