"""Time and peak memory of whole commands on generated tables of awkward shapes."""

import argparse
import tempfile
from pathlib import Path

from generated import labelled_texts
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="shapes whose name has this text")
    only, rows = parser.parse_args().only, []
    with tempfile.TemporaryDirectory() as name:
        for shape, (*sizes, suffix) in SHAPES.items():
            if only not in shape:
                continue
            data, model, out = Path(name, f"data.{suffix}"), Path(name, "m.tridic"), Path(name, f"out.{suffix}")
            tridic.write_table(labelled_texts(*sizes), data)
            commands = {
                "train": (data, "--text", "text", "--label", "label", "-o", model),
                "predict": (model, data, "-o", out),
                "evaluate": (model, data),
                "split": (data, "--label", "label", "-o", Path(name, "parts")),
            }
            figures = (run_command(TRIDIC, command, *arguments) for command, arguments in commands.items())
            rows.append([shape, *(f"{seconds:.1f} s, {megabytes:,.0f} MB" for seconds, megabytes in figures)])
    print_table(["Table", *(f"`{command}`" for command in commands)], rows)


if __name__ == "__main__":
    main()
