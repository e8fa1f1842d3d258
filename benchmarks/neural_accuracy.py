"""Test accuracy of the neural kinds, as the rows of docs/neural.md. All runs together take about two hours.

python benchmarks/neural_accuracy.py                       every run
python benchmarks/neural_accuracy.py sick --model best --set minutes=3
"""

import logging
import time

from tasks import argument_parser

import tridic

NETWORKS = ["bayes", "fast", "cnn", "gru", "deep-cnn-gru", "dual-cnn-gru", "cnn1", "cnn2", "bilstm"]
TEXT = {"label": "label", "text": "text"}
ACTS = {"label": "act", "text": "text", "dialogue": "dialogue", "speaker": "speaker"}
BOOKS = {"label": "subject", "text": ["title", "subtitle"], "names": ["authors", "publisher"], "group": "series"}
ENGLISH, CZECH = ("premise", "hypothesis"), ("premise_cs", "hypothesis_cs")
# The roles, and the kinds that are run by default.
TASKS = {
    "textbooks_it": (BOOKS, [*NETWORKS, "best"]),
    "oasis": (ACTS, [*NETWORKS, "best"]),
    "maptask": (ACTS, ["fast", "best"]),
    "swda": (ACTS, ["fast", "best"]),
    "banking77": (TEXT, ["fast", "best"]),
    "sib200_cs": (TEXT, ["fast", "vectors", "best"]),
    "facebook_cs": (TEXT, ["fast", "best"]),
    "products_gpc": ({"label": "category", "text": ["name", "description", "shop_category"]}, ["fast", "best"]),
    "sick": ({"label": "entailment_judgment"}, ["fast", "best", "transformer:FacebookAI/roberta-base"]),
    "snli": ({"label": "label", "pair": [CZECH, ENGLISH]}, ["fast", "transformer"]),
}
FILES = {
    "sick": (["SICK_train.txt", "SICK_trial.txt"], "SICK_test_annotated.txt"),
    "snli": (["train.csv.gz", "dev.csv.gz"], "test.csv.gz"),
}


def accuracy(classifier, table):
    (label,) = classifier.labels
    table = table.filter(table[label] != "-")
    predicted = classifier.predict(table)[f"{label}_predicted"]
    return f"{100 * (predicted.str.to_lowercase() == table[label].str.to_lowercase()).fill_null(False).mean():.1f}"


def members(model):
    inner = [name for child in model.children for name in members(child)]
    encoder = getattr(model.settings, "encoder", None) or ""
    return inner or [" ".join(filter(None, [model.kind, encoder.rpartition("/")[2], getattr(model, "precision", "")]))]


def run(folder, kind, settings):
    learnt, scored = FILES.get(folder.name, (["train.csv.gz"], "test.csv.gz"))
    started, worked = time.perf_counter(), time.process_time()
    classifier = tridic.train(
        [folder / name for name in learnt], model=kind, settings=settings, **TASKS[folder.name][0]
    )
    seconds = f"{time.perf_counter() - started:.0f} | {time.process_time() - worked:.0f}"
    table = tridic.read_table(folder / scored)
    result = accuracy(classifier, table)
    if folder.name == "products_gpc":
        depths = [depth["weighted_f1"] for depth in tridic.evaluate(classifier, table)["category"]["depths"]]
        result += f", mean weighted F1 of the depths {100 * sum(depths) / len(depths):.1f}"
    if folder.name == "snli":
        english = table.drop(CZECH).rename(dict(zip(ENGLISH, CZECH, strict=True)))
        result += f" Czech, {accuracy(classifier, english)} English"
    print(f"| {folder.name} | {kind} | {result} | {seconds} | {', '.join(members(classifier.model))} |", flush=True)


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("tasks", nargs="*", default=TASKS, help=", ".join(TASKS))
    parser.add_argument("--model", action="append", help="a kind in place of the task's own; repeatable")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    logging.basicConfig(format="%(relativeCreated)7.0f ms  %(message)s")
    logging.getLogger("tridic").setLevel(logging.INFO)
    print("| Task | Kind | Accuracy % | Seconds | Core seconds | Members |\n|---|---|---|---|---|---|")
    for task in options.tasks:
        for kind in options.model or TASKS[task][1]:
            run(options.data / task, kind, dict(setting.split("=", 1) for setting in options.set))


if __name__ == "__main__":
    main()
