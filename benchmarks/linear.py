"""`fast` beside fastText and scikit-learn on ten tasks: accuracy, training time, prediction rate and calibration."""

import logging
from statistics import geometric_mean, mean

import fasttext_peer
import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC
from tasks import TASKS, argument_parser, print_table, quickest

import tridic


def joined(table, task):
    return table.select(pl.concat_str(task.fields, separator=" ", ignore_nulls=True)).to_series().to_list()


def run_tridic(task, train, test, model="fast"):
    classifier, training = quickest(lambda: tridic.train(train, task.label, model=model, **task.roles), 3)
    result, predicting = quickest(lambda: classifier.predict(test), 7)
    return result[f"{task.label}_predicted"], training, predicting, result[f"{task.label}_confidence"]


def run_fasttext(task, train, test, settings):
    fit = fasttext_peer.trainer(joined(train, task), train[task.label], task.fasttext_epochs, settings)
    model, training = quickest(fit, 1 if "minn" in settings else 3)
    texts = joined(test, task)
    (labels, _), predicting = quickest(lambda: fasttext_peer.predict(model, texts), 7)
    return labels, training, predicting


def run_svm(task, train, test):
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    grams = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 5), sublinear_tf=True)
    pipeline = make_pipeline(make_union(words, grams), LinearSVC(C=0.5))
    texts, test_texts = joined(train, task), joined(test, task)
    _, training = quickest(lambda: pipeline.fit(texts, train[task.label].to_list()), 1)
    labels, predicting = quickest(lambda: pipeline.predict(test_texts), 1)
    return labels.tolist(), training, predicting


def calibration_error(confidence, right):
    bins = np.minimum((confidence * 10).astype(int), 9)
    return np.abs(np.bincount(bins, confidence - right)).sum() / len(right)


def print_review_marks(task, data, precision=0.98):
    classifier = tridic.train(task.read(data, "train"), task.label, **task.roles)
    rows = classifier.predict(task.read(data, "test"), precision=precision)
    kept = rows.filter(~rows[f"{task.label}_review"])
    right = (kept[task.label] == kept[f"{task.label}_predicted"]).mean()
    print(f"{task.name}, precision {precision}: {kept.height / rows.height:.1%} unmarked, {right:.1%} of them right\n")


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--quick", action="store_true", help="only fastText's faster setting as a peer")
    parser.add_argument("--only", help="tasks whose name has this text")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    accuracies, speeds, figures = [], [], []
    for task in TASKS:
        if arguments.only and arguments.only not in task.name:
            continue
        train, test = task.read(arguments.data, "train"), task.read(arguments.data, "test")
        settings = list(fasttext_peer.SETTINGS.items())[: 1 if arguments.quick else 2]
        runs = {"fast": run_tridic(task, train, test)}
        runs |= {name: run_fasttext(task, train, test, setting) for name, setting in settings}
        if not arguments.quick:
            runs |= {"scikit-learn SVM": run_svm(task, train, test), "bayes": run_tridic(task, train, test, "bayes")}
        right = {name: (pl.Series(run[0]) == test[task.label]).fill_null(False) for name, run in runs.items()}
        scores = [100 * hits.mean() for hits in right.values()]
        _, training, predicting, confidence = runs["fast"]
        peer_training, peer_predicting = (min(runs[name][part] for name, _ in settings) for part in (1, 2))
        error = calibration_error(confidence.fill_null(0).to_numpy(), right["fast"].to_numpy())
        figures.append((scores, max(scores[1:]), peer_training / training, peer_predicting / predicting))
        accuracies.append([task.name, f"{test.height:,}", *(f"{score:.1f}" for score in scores), f"{error:.3f}"])
        svm = runs.get("scikit-learn SVM")
        speeds.append(
            [
                task.name,
                f"{training:.3f}",
                f"{peer_training / training:.1f}x",
                f"{svm[1] / training:.0f}x" if svm else "",
                f"{test.height / predicting / 1000:,.0f}",
                f"{peer_predicting / predicting:.1f}x",
                f"{svm[2] / predicting:.0f}x" if svm else "",
            ]
        )
    scores, best_peer, training, predicting = zip(*figures, strict=True)
    accuracies.append(["Mean", "", *(f"{mean(column):.1f}" for column in zip(*scores, strict=True)), ""])
    speeds.append(
        ["Geometric mean", "", f"{geometric_mean(training):.1f}x", "", "", f"{geometric_mean(predicting):.1f}x", ""]
    )
    print_table(["Task", "Test rows", *runs, "Calibration error of fast"], accuracies)
    print_review_marks(TASKS[0], arguments.data)
    print(f"Mean of the best peer on each task: {mean(best_peer):.1f}\n")
    print_table(["Task", "Training, s", "to fastText", "to SVM", "Thousand rows/s", "to fastText", "to SVM"], speeds)


if __name__ == "__main__":
    main()
