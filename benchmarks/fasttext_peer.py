"""fastText as a careful user runs it. As a script: MODEL DATA.csv OUT.csv COLUMN... predicts from file to file."""

import re
import sys
import tempfile
from pathlib import Path

import fasttext
import polars as pl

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
        f"{folder.name}/train.txt", dim=50, wordNgrams=2, epoch=epochs, verbose=0, **{"thread": 2} | settings
    )


def predict(model, texts):
    labels, confidences = model.predict([prepare(text) for text in texts])
    return [best[0].removeprefix("__label__").replace("~", " ") for best in labels], confidences


def main(model_path, data, output, *columns):
    """polars reads, prepares and writes, so that Python only hands the texts over and takes the answers."""
    model, table = fasttext.load_model(model_path), pl.read_csv(data, infer_schema=False)
    text = pl.concat_str(columns, separator=" ", ignore_nulls=True).str.to_lowercase()
    prepared = table.select(text.str.replace_all("\n", " ").str.replace_all(_SIGN.pattern, " $0 ")).to_series()
    labels, confidences = model.predict(prepared.to_list())
    table.with_columns(
        predicted=pl.Series([best[0] for best in labels]).str.strip_prefix("__label__").str.replace_all("~", " "),
        confidence=pl.Series([float(sure[0]) for sure in confidences]).round(4),
    ).write_csv(output)


if __name__ == "__main__":
    main(*sys.argv[1:])
