"""The thesis's tables 6.2, 6.3 and 6.5 on oasis: its eight sets of pages, read in its two set-ups and in tridic's."""

import logging
import tempfile
from pathlib import Path

import polars as pl
from tasks import argument_parser

import tridic
from tridic.dialogue import print_dialogues, read_dialogues, score_dialogues

SETS = ["0", "0_aug", "1", "1_aug", "2", "2_aug", "3", "3_aug"]


def print_rows(title: str, rows: dict[str, list[float]], columns: list[str]) -> None:
    print(f"| {title} | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for name, shares in rows.items():
        print(f"| {name} | {' | '.join(f'{100 * share:.1f}' for share in shares)} |")
    print(flush=True)


def main(data: Path, dialogues: int, kinds: list[str], folder: Path) -> None:
    test = pl.read_csv(data / "oasis/test.csv.gz", infer_schema=False)
    test = test.filter(pl.col("dialogue").is_in(test["dialogue"].unique(maintain_order=True)[:dialogues].to_list()))
    papers = sorted((data / "scans/paper").glob("*.jpg"))
    truth = print_dialogues(test, folder, preset="thesis", paper=papers)
    print(f"{truth.height} utterances on {truth['page'].n_unique()} pages in each set\n")

    letters = "".join(sorted(set("".join(truth["text"]))))
    set_ups = {"`--raw`": {"raw": True}, "`--raw --whitelist`": {"raw": True, "whitelist": letters}, "default": {}}
    readings = {
        name: [read_dialogues(folder / part / "*.jpg", lang="en", **options).table for part in SETS]
        for name, options in set_ups.items()
    }
    scores = {name: [score_dialogues(table, truth) for table in tables] for name, tables in readings.items()}
    errors = {
        f"{name} {rate.upper()}": [getattr(score, rate) for score in scores[name]]
        for name in scores
        for rate in ("wer", "cer")
    }
    print_rows("Errors %", errors, SETS)

    accuracies = {}
    for kind in kinds:
        model = tridic.train(data / "oasis/train.csv.gz", label="act", text="text", group="dialogue", model=kind)
        tables = [truth.drop("act"), *readings["default"]]
        accuracies[f"`{kind}`"] = [score_dialogues(model.predict(table), truth).act_accuracy for table in tables]
    print_rows("Act accuracy %", accuracies, ["True text", *SETS])


if __name__ == "__main__":
    parser = argument_parser(__doc__)
    parser.add_argument("--dialogues", type=int, default=6, help="how many test dialogues to print")
    parser.add_argument("--model", nargs="+", default=["fast", "bilstm", "cnn1", "cnn2"])
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch:
        main(arguments.data, arguments.dialogues, arguments.model, Path(scratch))
