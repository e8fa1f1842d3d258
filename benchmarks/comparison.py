"""`compare` beside scikit-learn, how often its test is wrong, and how well it finds flipped labels."""

import logging
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.model_selection import StratifiedGroupKFold, cross_validate
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC
from tasks import TASKS, argument_parser, print_table, quickest

import tridic

SIMULATED_ROWS = 5000
WORDS_OF_A_CLASS = 100


def speed(arguments):
    task = TASKS[0]
    books, repeats = task.read(arguments.data, "train"), arguments.repeats
    roles = [f"--{role}={name}" for role, names in task.roles.items() for name in np.atleast_1d(names)]
    command = [sys.executable, "-m", "tridic", "compare", arguments.data / task.folder / "train.csv.gz", *roles]
    command += ["--label", task.label, "--model", "fast", "--model", "bayes", "--repeats", str(repeats)]
    result = tridic.compare(books, task.label, repeats=repeats, **task.roles)  # This also compiles.
    _, ours = quickest(lambda: subprocess.run(command, check=True, capture_output=True), 1)

    texts = books.select(pl.concat_str(task.fields, separator=" ", ignore_nulls=True)).to_series().to_list()
    labels = books[task.label].to_list()
    groups = [series or f"row {row}" for row, series in enumerate(books[task.roles["group"]])]
    dealers = [StratifiedGroupKFold(5, shuffle=True, random_state=seed) for seed in range(repeats)]
    splits = [split for dealer in dealers for split in dealer.split(texts, labels, groups)]
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    grams = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), sublinear_tf=True)
    peers = make_pipeline(make_union(words, grams), LinearSVC(C=0.5)), make_pipeline(CountVectorizer(), MultinomialNB())
    scores, theirs = quickest(
        lambda: [cross_validate(peer, texts, labels, cv=splits, n_jobs=-1)["test_score"].mean() for peer in peers], 1
    )
    means = [figures["mean"] for figures in result["candidates"].values()]
    print_table(
        [f"{task.name}, 5 x {repeats}", "Linear model, %", "Naive Bayes, %", "Seconds"],
        [
            ["`tridic compare`, the whole command", *(f"{100 * mean:.1f}" for mean in means), f"{ours:.1f}"],
            [
                "`cross_validate` alone, on every core",
                *(f"{100 * mean:.1f}" for mean in scores),
                f"{theirs:.1f} ({theirs / ours:.0f}x)",
            ],
        ],
    )


def errors(arguments):
    """Two columns that each tell the class in a known share of rows, and one candidate for each."""
    rows = []
    for gap in (0, 0.03):
        pairs = []
        for seed in range(arguments.runs):
            random = np.random.default_rng(seed)
            truth = random.integers(2, size=SIMULATED_ROWS)
            table = pl.DataFrame({"label": truth, "id": range(SIMULATED_ROWS)})
            for column, accuracy in (("a", 0.8 + gap), ("b", 0.8)):
                told = truth ^ (random.random(SIMULATED_ROWS) > accuracy)
                word = told * WORDS_OF_A_CLASS + random.integers(WORDS_OF_A_CLASS, size=SIMULATED_ROWS)
                table = table.with_columns(pl.Series(column, word))
            models = ["bayes fields=a", "bayes fields=b"]
            pairs += tridic.compare(table, "label", models, text=["a", "b", "id"], seed=seed)["pairs"]
        found = pl.DataFrame(pairs).select(pl.col("significant"), pl.col("p_plain") < 0.05).mean().row(0)
        rows.append([f"{100 * gap:.0f} points", arguments.runs, *(f"{share:.1%}" for share in found)])
    print_table(["True gap", "Runs", "Called significant", "By the plain t-test"], rows)


def suspects(arguments):
    table, random = tridic.read_table(arguments.data / "banking77" / "train.csv.gz"), np.random.default_rng(0)
    flipped = random.choice(table.height, table.height // 20, replace=False)
    classes, codes = np.unique(table["label"].to_list(), return_inverse=True)
    codes[flipped] = (codes[flipped] + random.integers(1, len(classes), len(flipped))) % len(classes)
    noisy = table.with_columns(label=pl.Series(classes[codes]))
    ways = {
        "`compare`": lambda path: tridic.compare(noisy, "label", "fast", suspects=path),
        "`evaluate`, by a model trained on them": lambda path: tridic.evaluate(
            tridic.train(noisy, "label"), noisy, suspects=path
        ),
    }
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, write in ways.items():
            write(path := Path(folder, "suspects.csv"))
            listed = pl.read_csv(path)["suspect_row"].head(len(flipped)).to_numpy() - 1
            rows.append([name, f"{np.isin(listed, flipped).mean():.1%}"])
    print_table([f"banking77 with {len(flipped)} labels flipped", f"Flipped, of the {len(flipped)} most suspect"], rows)


def main():
    parts = {part.__name__: part for part in (speed, errors, suspects)}
    parser = argument_parser(__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--repeats", type=int, default=5, help="of the timed cross-validation")
    parser.add_argument("--runs", type=int, default=100, help="of each simulation")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    for name, part in parts.items():
        if arguments.only in (None, name):
            part(arguments)


if __name__ == "__main__":
    main()
