"""`matrix`: every model on every test set, and how their mistakes overlap."""

import logging
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tridic.classifier import ModelSource, as_classifier
from tridic.errors import InputError, UsageError
from tridic.evaluation.evaluate import score_trial
from tridic.evaluation.inspection import diagnose
from tridic.evaluation.naming import Named, check_owners, name_each
from tridic.evaluation.outputs import checked_outputs
from tridic.evaluation.scores import is_right
from tridic.evaluation.significance import decide, mcnemar
from tridic.evaluation.trial import Trial, expected_headers, mappable_columns, run_trial
from tridic.examples import Sources, as_sources
from tridic.files import PathLike
from tridic.tables import ReadOptions, Source, read_table, shard_paths
from tridic.tables.roles import Renames, check_renames

log = logging.getLogger(__name__)

_EXAMPLES_KEPT = 5
_PATTERNS_KEPT = 16


class _Entry(NamedTuple):
    """One model's answers for one column of labels."""

    trial: Trial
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
    """By label and then by test set, what `tridic matrix --json` prints. Mappings give names to models and tables."""
    entrants = name_each(models, "model")
    tests = name_each(data if isinstance(data, Mapping) else as_sources(data), "table")
    if not entrants or not tests:
        raise UsageError("name the models with --model and the test sets with --data")
    classifiers = {model.name: as_classifier(model.source) for model in entrants}
    columns = list(dict.fromkeys(name for each in classifiers.values() for name in mappable_columns(each)))
    check_renames(renames, columns)
    check_owners(renames, [*entrants, *tests], columns)
    inputs = [*(model.source for model in entrants), *(path for test in tests for path in shard_paths(test.source))]
    result: dict[str, dict[str, Any]] = {}
    diagnoses, failures = {}, {}
    with checked_outputs(report, None, inputs):
        for test in tests:
            maps = {model.name: _renames_between(model, test, renames) for model in entrants}
            expected = [header for name in maps for header in expected_headers(classifiers[name], maps[name])]
            table, trials = read_table(test.source, options, expect=expected), {}
            for name, classifier in classifiers.items():
                try:
                    trials[name] = run_trial(classifier, [table], test.name, maps[name])
                except InputError as failure:
                    failures[name, test.name] = failure
            if not trials:
                raise failures[entrants[0].name, test.name]
            for label, entries in _by_label_column(trials, maps, table).items():
                result.setdefault(label, {})[test.name] = found = _compare_on_one_set(entries, table)
                if report:
                    best = entries[found["best"]]
                    diagnoses[label, test.name] = diagnose(best.trial, best.label, table, best.renames)
        _account_for(failures, list(classifiers), [test.name for test in tests])
        if report:
            from tridic.evaluation.report.html import write_matrix

            write_matrix(report, result, diagnoses)
    return result


def _renames_between(model: Named, test: Named, renames: Renames | None) -> dict[str, str]:
    return test.renames(model.renames(test.renames(renames)))


def _account_for(failures: dict[tuple[str, str], InputError], models: list[str], tests: list[str]) -> None:
    """A model need not be able to read every table, but one that reads none is a mistake."""
    for model in models:
        if all((model, test) in failures for test in tests):
            raise InputError(f"{model} can read none of the tables: {failures[model, tests[0]]}")
    for (model, _), failure in failures.items():
        log.warning("%s is not scored: %s", model, failure)


def _by_label_column(
    trials: dict[str, Trial], maps: Mapping[str, Renames], table: pl.DataFrame
) -> dict[str, dict[str, _Entry]]:
    """Models are compared where they answer the same column, whatever each calls it."""
    names: dict[str | None, str] = {}
    entries: dict[str, dict[str, _Entry]] = {}
    for model, trial in trials.items():
        for label in trial.answers:
            column = trial.classifier.roles.locate(label, table.columns, maps[model])
            name = names.setdefault(column, label if label not in names.values() else f"{label} ({column})")
            entries.setdefault(name, {})[model] = _Entry(trial, label, maps[model])
    return entries


def _compare_on_one_set(entries: dict[str, _Entry], table: pl.DataFrame) -> dict[str, Any]:
    scores = {model: score_trial(entry.trial, entry.label) for model, entry in entries.items()}
    answers = {model: entry.trial.answers[entry.label] for model, entry in entries.items()}
    for other in list(answers.values()):
        answers = {
            model: own.join(other, on="row", how="semi", maintain_order="left") for model, own in answers.items()
        }
    right = {model: is_right(own) for model, own in answers.items()}
    groups = next((own["group"].to_numpy() for own in answers.values() if "group" in own.columns), None)
    pairs = [{"a": a, "b": b, **mcnemar(right[a], right[b], groups)} for a, b in combinations(entries, 2)]
    texts = pl.DataFrame([table[column] for column in _columns_read(entries, table)])
    return {
        "best": max(scores, key=lambda model: scores[model]["accuracy"]),
        "models": scores,
        "pairs": decide(pairs),
        "overlap": _overlap(answers, np.array(list(right.values())), texts) if pairs else None,
    }


def _columns_read(entries: dict[str, _Entry], table: pl.DataFrame) -> list[str]:
    found = (
        entry.trial.classifier.roles.locate(field, table.columns, entry.renames)
        for entry in entries.values()
        for field in entry.trial.classifier.roles.fields
    )
    return list(dict.fromkeys(filter(None, found)))


def _overlap(answers: dict[str, pl.DataFrame], right: np.ndarray, texts: pl.DataFrame) -> dict[str, Any]:
    """`right` is models by rows. A pattern is one set of models being right and the rest wrong."""
    first, *others = answers.values()
    none_right = ~right.any(axis=0)
    alike = np.all([first["predicted"].eq_missing(other["predicted"]).to_numpy() for other in others], axis=0)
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
