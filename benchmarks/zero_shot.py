"""`--classes` with `vectors`, and on a sample beside Hugging Face's zero-shot pipeline with bart-large-mnli.

The pipeline reads each row once for every class, so it gets only the first --sample rows of the --peer sets.
Speeds are rows for each second of processor time.
"""

import logging
import time

import transformers
from few_labels import LABELS, in_scope, percent, read, right
from tasks import argument_parser, print_table

import tridic


def timed(work, rows):
    """The result of `work`, and its speed."""
    work(rows.head(1))
    started = time.process_time()
    return work(rows), rows.height / (time.process_time() - started)


def beside_peer(model, sample):
    classes = {name.replace("_", " "): name for name in model.labels["label"].classes}
    pipeline = transformers.pipeline("zero-shot-classification", "facebook/bart-large-mnli", device="cpu")
    ranked, speed = timed(lambda rows: pipeline(rows["text"].to_list(), list(classes), batch_size=4), sample)
    hits = sum(classes[row["labels"][0]] == label for row, label in zip(ranked, sample["label"], strict=True))
    answers, own_speed = timed(model.predict, sample)
    accuracies = f"{100 * hits / sample.height:.1f}", f"{percent(right(answers)):.1f}"
    return [*accuracies, f"{speed:.2f}", f"{own_speed:.0f}", f"{own_speed / speed:.0f}"]


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("sets", nargs="*", default=list(LABELS)[:4])
    parser.add_argument("--rows", type=int, default=3000, help="unlabelled rows to learn from")
    parser.add_argument("--scored", type=int, default=1000, help="test rows")
    parser.add_argument("--peer", nargs="*", default=["ag_news"])
    parser.add_argument("--sample", type=int, default=60)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    own, compared = [], []
    for name in arguments.sets:
        train, test = (
            in_scope(read(arguments, name, part)).sample(fraction=1, shuffle=True, seed=0) for part in ("train", "test")
        )
        classes, texts = train["label"].unique().sort().to_list(), train.head(arguments.rows).select("text")
        model = tridic.train(texts, "label", text="text", classes=classes, model="vectors")
        own.append([name, f"{percent(right(model.predict(test.head(arguments.scored)))):.1f}"])
        if name in arguments.peer:
            compared.append([name, *beside_peer(model, test.head(arguments.sample))])
    print_table(["Names only", "Accuracy %"], own)
    print_table(["Sample", "bart, %", "tridic, %", "bart, rows/s", "tridic, rows/s", "Ratio"], compared)


if __name__ == "__main__":
    main()
