"""`fast` beside Omikuji and fastText on six sets of tags, then on a tree of products and on 1,000 single classes.

A peer gives each row its best tag and all above the cut that is best on the test set. tridic chooses its own cut.
"""

import logging
import os
import tempfile
from pathlib import Path
from statistics import geometric_mean, mean

import fasttext
import fasttext_peer
import numpy as np
import omikuji
import polars as pl
from generated import labelled_texts
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from tasks import Task, argument_parser, print_table, quickest

import tridic

SETS = [
    Task("books_cs_dk", "books_cs_dk", "genres", {"text": ["title"], "names": ["authors"], "group": "authors"}),
    Task("blurbs_de_tree", "blurbs_de_tree", "genres", {"text": ["title", "description"], "names": ["authors"]}),
    Task("reuters", "reuters", "topics", {"text": ["title", "text"]}),
    Task("news_cs", "news_cs", "topics"),
    Task("cooking", "cooking", "tags"),
    Task("tibkat_titles", "tibkat_titles", "subjects", {"text": ["title"]}),
]
PRODUCTS = Task("products_gpc", "products_gpc", "category", {"text": ["name", "description", "shop_category"]})
THREADS = len(os.sched_getaffinity(0))
RANKS = 10
MOST_TAGS_FOR_OVA = 5000  # Past this, fastText's `ova` loss trains for hours.


def texts_of(task, table):
    return table.select(pl.concat_str(task.fields, separator=" ", ignore_nulls=True)).to_series().to_list()


def tags_of(cells):
    return [cell.split("; ") if cell else [] for cell in cells]


def score(given, truth):
    """Micro F1 and precision at 1, in %."""
    hits = sum(len(set(tags) & set(true)) for tags, true in zip(given, truth, strict=True))
    first = mean(bool(tags) and tags[0] in true for tags, true in zip(given, truth, strict=True))
    return 200 * hits / (sum(map(len, given)) + sum(map(len, truth))), 100 * first


def score_at_best_cut(ranked, truth):
    """`ranked` has each row's pairs of a tag and its probability."""
    cuts = np.quantile([sure for row in ranked for _, sure in row], np.linspace(0.5, 0.98, 49))
    return max(
        score([[tag for place, (tag, sure) in enumerate(row) if not place or sure > cut] for row in ranked], truth)
        for cut in cuts
    )


def run_tridic(task, train, test):
    """Each run gives the two scores, the seconds of training, and those of predicting."""
    tridic.train(train.head(3000), tags=task.label, **task.roles).predict(test.head(9))  # Loads the kernels.
    classifier, training = quickest(lambda: tridic.train(train, tags=task.label, **task.roles), 1 + (len(train) < 5e4))
    rows, predicting = quickest(lambda: classifier.predict(test), 7 if len(test) < 1e4 else 2)
    return *score(tags_of(rows[f"{task.label}_predicted"]), tags_of(test[task.label])), training, predicting


def run_omikuji(task, train, test):
    """Annif's Bonsai settings, on TF-IDF of words and word pairs. Writing its training file is not timed."""
    vectorizer, texts = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True), texts_of(task, train)
    matrix, vectorizing = quickest(lambda: vectorizer.fit_transform(texts), 1)
    truth = tags_of(train[task.label])
    names = sorted({tag for tags in truth for tag in tags})
    numbers = {tag: str(number) for number, tag in enumerate(names)}
    settings = omikuji.Model.default_hyper_param()
    settings.cluster_balanced, settings.cluster_k, settings.max_depth = False, 100, 3
    with tempfile.NamedTemporaryFile("w") as file:
        print(*matrix.shape, len(names), file=file)
        for tags, pairs in zip(truth, features_of(matrix), strict=True):
            print(",".join(map(numbers.get, tags)), *(f"{at}:{value:.5f}" for at, value in pairs), file=file)
        file.flush()
        model, training = quickest(lambda: omikuji.Model.train_on_data(file.name, settings, THREADS), 1)
    texts = texts_of(task, test)
    found, predicting = quickest(
        lambda: [model.predict(pairs, top_k=RANKS) for pairs in features_of(vectorizer.transform(texts))], 1
    )
    ranked = [[(names[number], sure) for number, sure in row] for row in found]
    return *score_at_best_cut(ranked, tags_of(test[task.label])), vectorizing + training, predicting


def features_of(matrix):
    matrix.sort_indices()
    pairs = list(zip(matrix.indices.tolist(), matrix.data.tolist(), strict=True))
    return [pairs[start:end] for start, end in zip(matrix.indptr, matrix.indptr[1:], strict=False)]


def run_fasttext(task, train, test, loss, epochs):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "train.txt")
        with path.open("w") as file:
            for text, tags in zip(texts_of(task, train), tags_of(train[task.label]), strict=True):
                print(*(f"__label__{tag.replace(' ', '~')}" for tag in tags), fasttext_peer.prepare(text), file=file)
        settings = {"loss": loss, "lr": 0.5 if loss == "ova" else 1, "dim": 50, "wordNgrams": 2, "bucket": 200_000}
        model, training = quickest(
            lambda: fasttext.train_supervised(str(path), epoch=epochs, thread=THREADS, verbose=0, **settings), 1
        )
    texts = texts_of(task, test)
    found, predicting = quickest(
        lambda: model.predict([fasttext_peer.prepare(text) for text in texts], k=RANKS), 7 if len(test) < 1e4 else 1
    )
    ranked = [
        [(tag.removeprefix("__label__").replace("~", " "), sure) for tag, sure in zip(*row, strict=True)]
        for row in zip(*found, strict=True)
    ]
    return *score_at_best_cut(ranked, tags_of(test[task.label])), training, predicting


def compare_tags(tasks, data, peers, epochs):
    scores, speeds, figures = [], [], []
    for task in tasks:
        train, test = task.read(data, "train"), task.read(data, "test")
        runs = {"fast": run_tridic(task, train, test)}
        if "omikuji" in peers:
            runs["Omikuji"] = run_omikuji(task, train, test)
        if "fasttext" in peers:
            tag_count = len({tag for tags in tags_of(train[task.label]) for tag in tags})
            for loss in ("hs", "ova")[: 1 + (tag_count <= MOST_TAGS_FOR_OVA)]:
                runs[f"fastText {loss}"] = run_fasttext(task, train, test, loss, epochs)
        f1, _, training, predicting = runs["fast"]
        for name, run in runs.items():
            scores.append(
                [task.name, name, f"{run[0]:.1f}", f"{run[1]:.1f}", f"{run[2]:.2f}", f"{run[2] / training:.1f}x"]
            )
            speeds.append([f"{test.height / run[3]:,.0f}", f"{run[3] / predicting:.1f}x"])
        figures.append((f1, runs.get("Omikuji", runs["fast"])[2] / training))
    header = ["Set", "Model", "Micro F1", "Precision at 1", "Training, s", "to fast", "Rows/s", "Time to fast"]
    print_table(header, [left + right for left, right in zip(scores, speeds, strict=True)])
    f1s, ratios = zip(*figures, strict=True)
    print(f"Mean micro F1 of fast: {mean(f1s):.1f}")
    if "omikuji" in peers:
        print(f"Training beside Omikuji, geometric mean: {geometric_mean(ratios):.1f}x\n")


def score_products(data, model):
    train, test = PRODUCTS.read(data, "train"), PRODUCTS.read(data, "test")
    rows = tridic.train(train, "category", model=model, **PRODUCTS.roles).predict(test, precision=0.95)
    paths = [rows[name].fill_null(" |  | ").str.split(" | ") for name in ("category", "category_predicted")]
    f1s = [100 * f1_score(*(parts.list.get(depth) for parts in paths), average="weighted") for depth in range(3)]
    print(f"products_gpc, {model}: weighted F1 by depth {', '.join(f'{f1:.1f}' for f1 in f1s)}; mean {mean(f1s):.1f}")
    sure = rows.drop_nulls("category_sure")
    print(
        f"At precision 0.95: {1 - rows['category_review'].mean():.0%} unmarked, {sure.height / rows.height:.0%} with a "
        f"sure part, {sure['category'].str.starts_with(sure['category_sure']).mean():.1%} of those right"
    )


def count_impossible_pairs(data):
    train, test = (Task("clinc", "clinc").read(data, part) for part in ("train", "test"))
    classifier, possible = tridic.train(train, ["domain", "intent"], text="text"), set(train["domain", "intent"].rows())
    for way in ("together", "apart"):
        pairs = classifier.predict(test.filter(test["intent"] != "oos"))["domain_predicted", "intent_predicted"].rows()
        print(
            f"clinc, answered {way}: {sum(pair not in possible for pair in pairs)} impossible pairs in {len(pairs):,}"
        )
        classifier.model.nestings.clear()


def time_single_classes():
    table = labelled_texts(55_000, classes=1000)
    classifier, seconds = quickest(lambda: tridic.train(table[:50_000], "label", text="text"), 2)
    rows = classifier.predict(table[50_000:])
    print(
        f"50,000 rows of 1,000 classes: {seconds:.1f} s, {(rows['label'] == rows['label_predicted']).mean():.1%} right"
    )


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--only", nargs="+", help="names of sets, products_gpc, clinc or single")
    parser.add_argument("--peers", nargs="*", default=["omikuji", "fasttext"])
    parser.add_argument("--fasttext-epochs", type=int, default=25, help="1 will do for timing its predictions")
    parser.add_argument("--model", default="fast", help="the kind for products_gpc")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    wanted = arguments.only or [*(task.name for task in SETS), PRODUCTS.name, "clinc", "single"]
    if tasks := [task for task in SETS if task.name in wanted]:
        compare_tags(tasks, arguments.data, arguments.peers, arguments.fasttext_epochs)
    if PRODUCTS.name in wanted:
        score_products(arguments.data, arguments.model)
    if "clinc" in wanted:
        count_impossible_pairs(arguments.data)
    if "single" in wanted:
        time_single_classes()


if __name__ == "__main__":
    main()
