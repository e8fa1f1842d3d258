"""`matrix`: every model on every test set, and how their mistakes overlap."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tridic.classifier import ModelSource, as_classifier
from tridic.errors import InputError, UsageError
from tridic.evaluation.answers import Run, expected_headers, mappable_columns, run_test, spelt_like
from tridic.evaluation.arguments import Named, check_owners, checked_outputs, name_each
from tridic.evaluation.evaluate import diagnose, score_run
from tridic.evaluation.scores import are_tags, is_right, metric_of, row_scores
from tridic.evaluation.significance import decide, mcnemar, paired_z_tests
from tridic.examples import Sources, as_sources
from tridic.files import PathLike
from tridic.messages import warn
from tridic.tables import ReadOptions, Source, read_table, shard_paths
from tridic.tables.roles import Renames, check_renames

_EXAMPLES_KEPT = 5
_PATTERNS_KEPT = 16


class _Entry(NamedTuple):
    """One model's answers for one column of labels."""

    run: Run
    label: str
    renames: Renames


def matrix(
    models: Sequence[ModelSource] | Mapping[str, ModelSource],
    data: Sources | Mapping[str, Source],
    *,
    report: PathLike | None = None,
    renames: Renames | None = None,
    options: ReadOptions | None = None,
) -> dict[str, dict[str, Any]]:
    """Score every model on every test set. Returns, by label and test set, what `tridic matrix --json` prints.

    Args:
        models: Models or model files. A mapping, or `NAME=PATH`, gives them names.
        data: The test sets, named in the same ways.
        report: A web page to write.
        renames: The tables' own names for columns. `NAME:COLUMN` holds for one model or test set only.
        options: The encoding, separator or sheet to read.
    """
    named = name_each(models, "model")
    tests = name_each(data if isinstance(data, Mapping) else as_sources(data), "table")
    if not named or not tests:
        raise UsageError("matrix-nothing-named", "name the models with --model and the test sets with --data")
    classifiers = {model.name: as_classifier(model.source) for model in named}
    columns = list(dict.fromkeys(name for each in classifiers.values() for name in mappable_columns(each)))
    check_renames(renames, columns)
    check_owners(renames, [*named, *tests], columns)
    inputs = [*(model.source for model in named), *(path for test in tests for path in shard_paths(test.source))]
    result: dict[str, dict[str, Any]] = {}
    diagnoses, failures = {}, {}
    with checked_outputs(report, None, inputs):
        for test in tests:
            maps = {model.name: _renames_between(model, test, renames) for model in named}
            expected = [header for name in maps for header in expected_headers(classifiers[name], maps[name])]
            table, runs = read_table(test.source, options, expect=expected), {}
            for name, classifier in classifiers.items():
                try:
                    runs[name] = run_test(classifier, [table], test.name, maps[name])
                except InputError as failure:
                    failures[name, test.name] = failure
            if not runs:
                raise failures[named[0].name, test.name]
            for label, entries in _by_label_column(runs, maps, table).items():
                result.setdefault(label, {})[test.name] = found = _compare_on_one_set(entries, table)
                if report:
                    best = entries[found["best"]]
                    diagnoses[label, test.name] = diagnose(best.run, best.label, table, best.renames)
        _report_failures(failures, list(classifiers), [test.name for test in tests])
        if report:
            from tridic.evaluation.report.html import write_matrix

            write_matrix(report, result, diagnoses)
    return result


def _renames_between(model: Named, test: Named, renames: Renames | None) -> dict[str, str]:
    return test.renames(model.renames(test.renames(renames)))


def _report_failures(failures: dict[tuple[str, str], InputError], models: list[str], tests: list[str]) -> None:
    """A model need not be able to read every table, but one that reads none is a mistake."""
    for model in models:
        if all((model, test) in failures for test in tests):
            raise InputError(
                "matrix-model-unusable",
                "{model} can read none of the tables: {reason}",
                model=model,
                reason=failures[model, tests[0]].message,
            )
    for (model, _), failure in failures.items():
        warn("matrix-model-skipped", "{model} is not scored: {reason}", model=model, reason=failure.message)


def _by_label_column(
    runs: dict[str, Run], maps: Mapping[str, Renames], table: pl.DataFrame
) -> dict[str, dict[str, _Entry]]:
    """Models are compared where they answer the same column, whatever each calls it, and all as tags or none."""
    names: dict[tuple[str | None, bool], str] = {}
    entries: dict[str, dict[str, _Entry]] = {}
    for model, run in runs.items():
        for label, answers in run.answers.items():
            column = run.classifier.roles.locate(label, table.columns, maps[model])
            unused = (name for name in (label, f"{label} ({column})", f"{label} ({model})") if name not in entries)
            name = names.get((column, are_tags(answers))) or names.setdefault((column, are_tags(answers)), next(unused))
            entries.setdefault(name, {})[model] = _Entry(run, label, maps[model])
    return entries


def _compare_on_one_set(entries: dict[str, _Entry], table: pl.DataFrame) -> dict[str, Any]:
    scores = {model: score_run(entry.run, entry.label) for model, entry in entries.items()}
    answers = {model: entry.run.answers[entry.label] for model, entry in entries.items()}
    for other in list(answers.values()):
        answers = {
            model: own.join(other, on="row", how="semi", maintain_order="left") for model, own in answers.items()
        }
    right = {model: is_right(own) for model, own in answers.items()}
    groups = next((own["group"].to_numpy() for own in answers.values() if "group" in own.columns), None)
    metric = metric_of(next(iter(answers.values())))
    test, by_row = (
        (mcnemar, right)
        if metric == "accuracy"
        else (paired_z_tests, {model: row_scores(own) for model, own in answers.items()})
    )
    pairs = [{"a": a, "b": b, **test(by_row[a], by_row[b], groups)} for a, b in combinations(entries, 2)]
    texts = pl.DataFrame([table[column] for column in _columns_read(entries, table)])
    return {
        "best": max(scores, key=lambda model: scores[model][metric]),
        "models": scores,
        "pairs": decide(pairs),
        "overlap": _overlap(answers, np.array(list(right.values())), texts) if pairs else None,
    }


def _columns_read(entries: dict[str, _Entry], table: pl.DataFrame) -> list[str]:
    found = (
        entry.run.classifier.roles.locate(field, table.columns, entry.renames)
        for entry in entries.values()
        for field in entry.run.classifier.roles.fields
    )
    return list(dict.fromkeys(filter(None, found)))


def _overlap(answers: dict[str, pl.DataFrame], right: np.ndarray, texts: pl.DataFrame) -> dict[str, Any]:
    """`right` is models by rows. A pattern is one set of models being right and the rest wrong."""
    first, *others = answers.values()
    none_right = ~right.any(axis=0)
    respelt = (spelt_like(other["predicted"], first["predicted"], are_tags(first)) for other in others)
    alike = np.all([first["predicted"].eq_missing(cells) for cells in respelt], axis=0)
    patterns, pattern_of_row, sizes = np.unique(right.T, axis=0, return_inverse=True, return_counts=True)

    def examples(pattern: int) -> list[dict[str, Any]]:
        places = np.flatnonzero(pattern_of_row == pattern)
        return [
            {
                "row": first["row"][place] + 1,
                "text": texts.row(first["row"][place], named=True),
                "truth": first["truth"][place],
                "predicted": {model: own["predicted"][place] for model, own in answers.items()},
            }
            for place in places[:: max(1, len(places) // _EXAMPLES_KEPT)][:_EXAMPLES_KEPT].tolist()
        ]

    return {
        "rows": right.shape[1],
        "all_right": int(right.all(axis=0).sum()),
        "some_right": int((~none_right & ~right.all(axis=0)).sum()),
        "none_right": int(none_right.sum()),
        "same_mistake": int((none_right & alike).sum()),
        "patterns": [
            {
                "right": [model for model, is_in in zip(answers, patterns[pattern], strict=True) if is_in],
                "rows": int(sizes[pattern]),
                "examples": examples(pattern),
            }
            for pattern in np.argsort(-sizes, kind="stable")[:_PATTERNS_KEPT]
        ],
    }
