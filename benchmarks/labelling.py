"""How many labels the picking of `tridic label` saves. The data set's own labels stand in for a person."""

import logging
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from tasks import argument_parser

import tridic
from tridic.labelling import open_session
from tridic.tables.roles import Roles
from tridic.text.tokens import fingerprints

LABEL = "subject"
ROLES = Roles(text=("title", "subtitle"), names=("authors", "publisher"))
PICKED, RANDOM = (250, 500, 1000, 1500, 2000), (250, 500, 1000, 1500, 2000, 3000, 4000, 8000)


def accuracy(classifier, table):
    return (classifier.predict(table)[f"{LABEL}_predicted"] == table[LABEL]).mean()


def random_rows(pool, test, size, seed):
    rows = pool.sample(size, seed=seed, shuffle=True)
    return accuracy(tridic.train(rows, LABEL, text=ROLES.text, names=ROLES.names), test)


def picked_rows(pool, test, seed, learn_every):
    """By number of answers, random checks included: test accuracy, the page's estimate, and what that estimates."""
    pool = pool.filter(pl.Series(fingerprints(pool, ROLES.fields)).is_first_distinct())
    pool = pool.with_columns(key=pl.int_range(pl.len()).cast(pl.String))
    truth, results = dict(pool.select("key", LABEL).rows()), {}
    # In memory if possible: waiting for the disk after each answer would take most of the time.
    with tempfile.TemporaryDirectory(dir="/dev/shm" if Path("/dev/shm").is_dir() else None) as folder:
        session = open_session(
            pool.select("key", *ROLES.inputs), LABEL, Path(folder, "labels.sqlite"), ROLES, seed=seed
        )
        question = session.question("oracle")
        for count in range(1, max(PICKED) + 1):
            session.answer("oracle", question.key, {LABEL: truth.pop(question.details["key"])})
            question = session.question("oracle")
            if count % learn_every == 0 or count in PICKED:
                session.learn()
            if count in PICKED:
                rest = pool.filter(pl.col("key").is_in(list(truth)))
                estimate = session.progress("oracle").estimates[LABEL].accuracy
                results[count] = accuracy(session.classifier, test), estimate, accuracy(session.classifier, rest)
    return results


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--learn-every", type=int, default=25, help="Answers between two trainings.")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    pool, test = (tridic.read_table(arguments.data / "textbooks_it" / f"{part}.csv.gz") for part in ("train", "test"))
    seeds = range(arguments.seeds)
    runs = [picked_rows(pool, test, seed, arguments.learn_every) for seed in seeds]

    print("| Labelled rows | Random | Picked | Estimate shown | True on the unlabelled rows |\n|---|---|---|---|---|")
    for size in RANDOM:
        cells = [np.mean([random_rows(pool, test, size, seed) for seed in seeds])]
        cells += list(np.mean([run[size] for run in runs], axis=0)) if size in PICKED else []
        print(f"| {size:,} | " + " | ".join([f"{100 * cell:.1f}" for cell in cells] + [""] * (4 - len(cells))) + " |")
    print(f"| all {pool.height:,} | {100 * random_rows(pool, test, pool.height, 0):.1f} | | | |")


if __name__ == "__main__":
    main()
