"""`Classifier.predict_one` beside fastText's `predict`, both from raw text, one call for each row.

It times whichever `fasttext` module Python finds. For fasttext-turbo, install that into a folder of its own and put
the folder on PYTHONPATH.
"""

import logging
from pathlib import Path
from statistics import geometric_mean

import fasttext_peer
from linear import joined
from tasks import TASKS, argument_parser, print_table, quickest

import tridic
from tridic.books.starter import load_starter

ROWS = 2000


def microseconds(predict, rows):
    def predict_all():
        for row in rows:
            predict(row)

    return quickest(predict_all, 7)[1] / len(rows) * 1e6


def measure(task, data):
    train, test = task.read(data, "train"), task.read(data, "test").head(ROWS)
    classifier = tridic.train(train, task.label, **task.roles)
    # Neither epochs nor threads change the time of a prediction. On two threads, fasttext-turbo stopped with a NaN.
    settings = fasttext_peer.SETTINGS["fastText words"] | {"thread": 11}
    peer = fasttext_peer.trainer(joined(train, task), train[task.label], 1, settings)()
    texts = joined(test, task)
    rows = texts if len(task.fields) == 1 else test.select(task.fields).to_dicts()
    expected = classifier.predict(rows).select(f"{task.label}_predicted", f"{task.label}_confidence").to_dicts()
    assert [classifier.predict_one(row) for row in rows] == expected
    return (
        microseconds(classifier.predict_one, rows),
        microseconds(lambda text: peer.predict(fasttext_peer.prepare(text)), texts),
        microseconds(peer.predict, list(map(fasttext_peer.prepare, texts))),
    )


def main():
    arguments = argument_parser(__doc__).parse_args()
    logging.disable(logging.WARNING)
    times = {task.name: measure(task, arguments.data) for task in TASKS}
    times["Geometric mean"] = [geometric_mean(column) for column in zip(*times.values(), strict=True)]
    print_table(
        ["Task", "tridic, µs", "fastText, µs", "Ratio", "fastText on prepared text, µs"],
        [
            [name, f"{ours:.1f}", f"{raw:.1f}", f"{raw / ours:.1f}x", f"{ready:.1f}"]
            for name, (ours, raw, ready) in times.items()
        ],
    )
    books = tridic.read_table(Path(__file__).parents[1] / "examples" / "katalog.csv").to_dicts()
    print(f"The starter, on examples/katalog.csv: {microseconds(load_starter().predict_one, books):.0f} µs")


if __name__ == "__main__":
    main()
