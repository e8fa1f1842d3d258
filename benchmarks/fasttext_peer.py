"""fastText as a careful user runs it. As a script: MODEL DATA.csv OUT.csv COLUMN... predicts from file to file."""

import csv
import re
import sys
import tempfile
from itertools import islice
from pathlib import Path

import fasttext

SETTINGS = {
    "fastText words": {"lr": 0.5, "bucket": 200_000},
    "fastText subwords": {"lr": 0.8, "minn": 3, "maxn": 5, "bucket": 500_000},
}
_SIGN = re.compile(r"[^\w\s]")


def prepare(text):
    return _SIGN.sub(r" \g<0> ", text.lower().replace("\n", " "))


def trainer(texts, labels, epochs, settings):
    """A function that trains; preparing the text is not part of it."""
    folder = tempfile.TemporaryDirectory()
    lines = (f"__label__{label.replace(' ', '~')} {prepare(text)}\n" for text, label in zip(texts, labels, strict=True))
    Path(folder.name, "train.txt").write_text("".join(lines))
    return lambda: fasttext.train_supervised(
        f"{folder.name}/train.txt", dim=50, wordNgrams=2, thread=2, epoch=epochs, verbose=0, **settings
    )


def predict(model, texts):
    labels, confidences = model.predict([prepare(text) for text in texts])
    return [best[0].removeprefix("__label__").replace("~", " ") for best in labels], confidences


def main(model_path, data, output, *columns):
    model = fasttext.load_model(model_path)
    with open(data, newline="") as source, open(output, "w", newline="") as target:
        reader, writer = csv.reader(source), csv.writer(target)
        header = next(reader)
        places = [header.index(column) for column in columns]
        writer.writerow([*header, "predicted", "confidence"])
        while rows := list(islice(reader, 20_000)):
            labels, confidences = predict(model, [" ".join([row[place] for place in places]) for row in rows])
            writer.writerows(
                [*row, label, f"{sure[0]:.4f}"] for row, label, sure in zip(rows, labels, confidences, strict=True)
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
