"""Speed of the networks beside Keras, and of `transformer` beside Hugging Face's Trainer and pipeline.

    python benchmarks/neural.py [networks] [training] [prediction] [--keras PYTHON] [--encoder NAME] [--rows N]

The peers need keras with tensorflow-cpu (in this Python, or in the one given to --keras) and accelerate.
"""

import json
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import contextmanager
from pathlib import Path

import tridic  # isort: skip  # First, as it turns off the telemetry of the libraries below.

import numpy as np
import polars as pl
import torch
import transformers
from tasks import argument_parser

from tridic.models.neural.encoders import MAX_TOKENS, MULTILINGUAL
from tridic.models.neural.networks.shape import NetworkSettings
from tridic.models.neural.networks.words import hash_fields
from tridic.models.neural.training.loop import Training
from tridic.tables.roles import Roles

PARTS = ("networks", "training", "prediction")
BATCH = 32
BOOKS = {
    "textbooks_it": ("subject", ["title", "subtitle"], ["authors", "publisher"], 4000),
    "blurbs_de": ("genre", ["title", "description"], ["authors"], 640),
}


def report(work, peer, theirs, ours, note=""):
    print(f"| {work} | {peer} | {theirs:,.0f} | {ours:,.0f} | {ours / theirs:.1f} | {note} |", flush=True)


@contextmanager
def timed_epochs():
    """Yield a list that gets the rows and the seconds of each epoch, with its scoring of the held-out rows."""
    epochs, plain = [], Training._run_epoch

    def timed(training, *arguments):
        started = time.perf_counter()
        plain(training, *arguments)
        epochs.append((int((training.targets >= 0).any(axis=0).sum()), time.perf_counter() - started))

    Training._run_epoch = timed
    try:
        yield epochs
    finally:
        Training._run_epoch = plain


def networks(options):
    for name, (label, text, names, rows) in BOOKS.items():
        table = tridic.read_table(options.data / name / "train.csv.gz").sample(rows, seed=0, shuffle=True)
        roles = Roles.of(text, names)
        fields = [
            {"is_names": field in names, "rows": [line.tolist() for line in np.split(runs.values, runs.offsets[1:-1])]}
            for field, runs in zip(roles.fields, hash_fields(table, roles, NetworkSettings()), strict=True)
        ]
        job = json.dumps({"fields": fields, "targets": (table[label].rank("dense") - 1).to_list()})
        peer = [options.keras, Path(__file__).with_name("neural_keras.py")]
        theirs = json.loads(subprocess.run(peer, input=job, capture_output=True, text=True, check=True).stdout)
        for kind, speed in theirs.items():
            with timed_epochs() as epochs:
                tridic.train(table, label, text=text, names=names, model=kind, settings={"epochs": 2})
            report(f"Training `{kind}` on {name}", "Keras", speed, np.divide(*epochs[1]))


def pairs(options):
    """Czech pairs for a multilingual encoder, else English ones: rows to learn, and rows to score."""
    if options.long:
        sides, folder = ["title", "description"], options.data / "blurbs_de"
        learnt, scored = (
            tridic.read_table(folder / f"{part}.csv.gz").select(*sides, label="genre") for part in ("train", "test")
        )
        return sides, learnt.head(options.rows), scored.head(options.scored)
    sides = ["premise", "hypothesis"] if options.english else ["premise_cs", "hypothesis_cs"]
    tables = [tridic.read_table(options.data / "snli" / f"{part}.csv.gz") for part in ("dev", "test")]
    learnt, scored = (table.filter(pl.col("label") != "-").select(*sides, "label") for table in tables)
    return sides, learnt.head(options.rows), scored.head(options.scored)


def train_both(options, folder):
    sides, learnt, scored = pairs(options)
    settings = {
        "encoder": options.encoder,
        "epochs": options.epochs,
        "frozen": options.frozen,
        "precision": options.precision,
        "int8": "prediction" in options.parts,
    }
    with timed_epochs() as epochs:
        # A few rows as the development set, so that both sides learn from all of `learnt`.
        ours = tridic.train(learnt, "label", pair=sides, model="transformer", settings=settings, dev=scored.head(BATCH))
    classes = ours.labels["label"].classes
    tokenizer = transformers.AutoTokenizer.from_pretrained(options.encoder)
    transformers.set_seed(0)
    theirs = transformers.AutoModelForSequenceClassification.from_pretrained(options.encoder, num_labels=len(classes))
    if "training" in options.parts:

        def examples(table):
            return [
                {**tokenizer(a, b, truncation=True, max_length=MAX_TOKENS), "labels": classes.index(label)}
                for a, b, label in table.rows()
            ]

        arguments = transformers.TrainingArguments(
            folder,
            per_device_train_batch_size=BATCH,
            per_device_eval_batch_size=BATCH,
            num_train_epochs=options.epochs,
            bf16=options.peer_bf16,
            save_strategy="no",
            disable_tqdm=True,
        )
        trainer = transformers.Trainer(theirs, arguments, train_dataset=examples(learnt), processing_class=tokenizer)
        trainer.remove_callback(transformers.PrinterCallback)
        speed = trainer.train().metrics["train_samples_per_second"]
        note = ""
        if options.accuracy:
            predicted = trainer.predict(examples(scored))
            right = (predicted.predictions.argmax(axis=1) == predicted.label_ids).mean()
            note = f"accuracy {right:.1%} and {(ours.predict(scored)['label_predicted'] == scored['label']).mean():.1%}"
        rows, seconds = np.sum(epochs, axis=0)
        report("Training `transformer`", "Trainer" + " in bf16" * options.peer_bf16, speed, rows / seconds, note)
    return ours, transformers.pipeline("text-classification", theirs, tokenizer=tokenizer, device="cpu"), scored


def prediction(ours, pipeline, scored):
    inputs = [{"text": a, "text_pair": b} for a, b, _ in scored.rows()]

    def speed(predict):
        predict(BATCH)
        started = time.perf_counter()
        predict(len(inputs))
        return len(inputs) / (time.perf_counter() - started)

    theirs = speed(lambda rows: pipeline(inputs[:rows], batch_size=BATCH, truncation=True, max_length=MAX_TOKENS))
    own = speed(lambda rows: ours.predict(scored.head(rows)))
    report("Predicting with `transformer`", "pipeline", theirs, own, ours.model.precision)


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
    parser.add_argument("--keras", default=sys.executable, help="a Python that has Keras")
    parser.add_argument("--encoder", default=MULTILINGUAL)
    parser.add_argument("--english", action="store_true", help="English pairs in place of Czech ones")
    parser.add_argument("--long", action="store_true", help="books' titles and descriptions in place of sentences")
    parser.add_argument("--rows", type=int, default=640, help="pairs to learn from")
    parser.add_argument("--scored", type=int, default=1000, help="pairs to predict")
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--frozen", type=float, default=0, help="the share of tridic's layers that is not trained")
    parser.add_argument("--precision", default="auto", help="of tridic's training")
    parser.add_argument("--accuracy", action="store_true", help="score both fine-tuned models")
    parser.add_argument("--peer-bf16", action="store_true", help="give Trainer bf16, which is not its default")
    options = parser.parse_args()
    warnings.filterwarnings("ignore", message="'pin_memory'")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    print(torch.cuda.get_device_name() if torch.cuda.is_available() else f"{torch.get_num_threads()} cores", "\n")
    print("| Work | Peer | Peer's rows/s | tridic's rows/s | Ratio | |\n|---|---|---|---|---|---|")
    if "networks" in options.parts:
        networks(options)
    if {"training", "prediction"} & set(options.parts):
        with tempfile.TemporaryDirectory() as folder:
            trained = train_both(options, folder)
        if "prediction" in options.parts:
            prediction(*trained)


if __name__ == "__main__":
    main()
