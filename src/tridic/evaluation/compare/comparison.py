"""`compare`: which of several candidates is better, by repeated cross-validation on one table."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from tridic.errors import UsageError
from tridic.evaluation.arguments import checked_outputs
from tridic.evaluation.compare.candidates import Candidate, as_candidates
from tridic.evaluation.compare.folds import Folds, HeldOut, cross_validate, deal_folds
from tridic.evaluation.diagnosis import Diagnosis, suspect_rows
from tridic.evaluation.scores import class_scores, metric_of
from tridic.evaluation.significance import decide, paired_t_tests
from tridic.examples import Examples, read_examples
from tridic.files import PathLike
from tridic.messages import Message, notify, warn
from tridic.models import create_model, model_class
from tridic.runner import Runner
from tridic.tables import ReadOptions, Source, find_column, read_table, shard_paths
from tridic.tables.roles import Renames, Roles, as_names, renames_for, source_name
from tridic.tables.tags import split_tags

_USUAL_CANDIDATES = ("fast", "bayes")
_UNEVEN_FOLD = 2  # Times an even share of the rows.


def compare(
    data: Source,
    label: str | Sequence[str] | None = None,
    models: str | Sequence[str | Candidate] | None = None,
    *,
    tags: str | Sequence[str] | None = None,
    text: str | Sequence[str] | None = None,
    names: str | Sequence[str] | None = None,
    pair: Sequence[str] | Sequence[Sequence[str]] | None = None,
    dialogue: str | None = None,
    speaker: str | None = None,
    group: str | None = None,
    settings: Mapping[str, Any] | None = None,
    folds: int = 5,
    repeats: int = 5,
    seed: int = 0,
    report: PathLike | None = None,
    suspects: PathLike | None = None,
    cluster: str | None = None,
    renames: Renames | None = None,
    options: ReadOptions | None = None,
    exact_labels: bool = False,
) -> dict[str, Any]:
    """Cross-validate several candidates on the same folds. Returns what `tridic compare --json` prints.

    Args:
        data: A labelled table.
        label: The column to learn.
        models: The candidates, each written as "KIND KEY=VALUE ...". By default `fast` and `bayes`.
        tags: The column to learn in place of `label`, if its cells hold any number of labels.
        text: Columns of text. Without any role, they are chosen from the table.
        names: Columns of authors or publishers.
        pair: The two sides of a pair.
        dialogue: The column that says which dialogue a turn belongs to.
        speaker: The column that says who speaks.
        group: Rows that share a value in this column stay in one fold.
        settings: Each goes to every candidate that has such a setting.
        folds: How many parts are held out in turn.
        repeats: How many times the rows are dealt anew.
        seed: The same data and seed give the same folds and models.
        report: A web page to write.
        suspects: A table to write, with the rows that are probably mislabelled.
        cluster: The address of a Ray cluster to train on, or "local".
        renames: The table's own names for columns.
        options: The encoding, separator or sheet to read.
        exact_labels: Keep apart labels that differ only in case or spacing.
    """
    if len(labels := as_names([*as_names(label), *as_names(tags)])) != 1:
        raise UsageError("compare-one-label", "compare takes one --label or --tags; run it once for each")
    started, runner = time.perf_counter(), Runner(cluster)
    candidates = as_candidates(_USUAL_CANDIDATES if models is None else models, settings)
    roles = Roles.of(text, names, pair, dialogue, speaker, group)
    with checked_outputs(report, suspects, shard_paths(data)) as suspect_writer:
        renames = renames_for(data, renames)
        table = read_table(data, options, expect=roles.headers([*labels, *roles.inputs], renames))
        examples, shared = _read(
            partial(read_examples, table, label, tags=tags, renames=renames, exact_labels=exact_labels),
            roles,
            candidates,
        )
        if examples.tags and models is None:
            candidates = [each for each in candidates if model_class(each.kind).learns_tags]
        with_roles = [(candidate, candidate.roles_within(shared, examples.roles)) for candidate in candidates]
        learners = [create_model(candidate.kind, own_roles, candidate.settings) for candidate, own_roles in with_roles]
        design = deal_folds(examples, folds, repeats, seed, learners)
        for note in (notes := list(_notes(design))):
            warn(note)
        held_out = cross_validate(design, with_roles, runner, diagnosed=bool(report or suspects))
        result = _summarise(design, with_roles, held_out) | {"notes": [str(note) for note in notes]}
        if report or suspect_writer:
            found = _diagnose(held_out[list(result["candidates"]).index(result["best"])], table.height)
            if suspect_writer:
                suspect_writer.write(suspect_rows(table, {design.label: found}))
            if report:
                from tridic.evaluation.report.html import write_comparison

                write_comparison(report, result, found, source_name(data))
    notify(
        "compare-done",
        "Trained and scored {n:model|models} in {seconds:.1f} s{where}.",
        n=len(candidates) * folds * repeats,
        seconds=time.perf_counter() - started,
        where=runner.where,
    )
    return result


def _read(read: Callable[[Roles], Examples], roles: Roles, candidates: Sequence[Candidate]) -> tuple[Examples, Roles]:
    """The rows with every column that any candidate reads, and the roles of a candidate that names none."""
    if len(roles.pairs) > 1 and any(candidate.pair for candidate in candidates):
        raise UsageError(
            "compare-pairs-twice",
            "a repeated --pair stacks the pairs for every candidate; give one --pair, and pair= for others",
        )
    examples = None
    if not roles.fields and not all(candidate.columns for candidate in candidates):
        examples = read(roles)
        roles = examples.roles
    further: list[str] = []
    for candidate in candidates:
        if candidate.pair and not roles.fields:  # Rows of one premise must stay together.
            roles = roles.model_copy(update={"pairs": (candidate.pair,)})
    for name in (name for candidate in candidates for name in candidate.columns):
        if not find_column([*roles.fields, *further], name):
            further.append(name)
    if examples is None or further:
        examples = read(roles.model_copy(update={"text": (*roles.text, *further)}))
    return examples, roles


def _notes(design: Folds) -> Iterator[Message]:
    """What makes the comparison less reliable."""
    scored = design.scored
    rows = pl.DataFrame({"class": design.truth, "group": design.examples.groups}).filter(scored)
    members = rows.with_columns(split_tags(rows["class"])).explode("class") if design.examples.tags else rows
    in_one_group = members.drop_nulls().unique().filter(pl.col("class").is_unique())["class"].sort()
    if lone := list(map(repr, in_one_group)):
        yield Message(
            "compare-lone-class",
            "Only one row or group has the class {classes}, so it is wrong whenever held out.",
            classes=lone,
        )
    if (largest := np.bincount(rows["group"]).max() / rows.height) > _UNEVEN_FOLD / design.folds:
        yield Message(
            "compare-large-group",
            "One group has {share:.0%} of the rows, so the folds are uneven and the tests are rough.",
            share=largest,
        )
    if skipped := np.count_nonzero(~scored):
        yield Message("compare-rows-left-out", "Left out: {n:row|rows} with no label or no text.", n=int(skipped))


def _summarise(design: Folds, with_roles: Sequence[tuple[Candidate, Roles]], held_out: list[HeldOut]) -> dict[str, Any]:
    candidates: dict[str, dict[str, Any]] = {
        candidate.name: {"kind": candidate.kind, "settings": dict(candidate.settings), "fields": list(roles.fields)}
        | _figures(answers)
        for (candidate, roles), answers in zip(with_roles, held_out, strict=True)
    }
    pairs = [
        {"a": a, "b": b, **paired_t_tests(candidates[a]["scores"], candidates[b]["scores"], design.folds)}
        for a, b in combinations(candidates, 2)
    ]
    scored = design.scored
    return {
        "label": design.label,
        "metric": metric_of(held_out[0].results[0].answers),
        "rows": int(scored.sum()),
        "groups": len(np.unique(design.examples.groups[scored])),
        "folds": design.folds,
        "repeats": len(design.dealt),
        "seed": design.seed,
        "majority_accuracy": float(design.truth.drop_nulls().unique_counts().to_numpy().max() / scored.sum()),
        "best": max(candidates, key=lambda name: candidates[name]["mean"]),
        "candidates": candidates,
        "pairs": decide(pairs),
    }


def _figures(held_out: HeldOut) -> dict[str, Any]:
    def median(key: str) -> float | None:
        values = [facts[key] for _, facts in held_out.results if key in facts]
        return float(np.median(values)) if values else None

    scores = held_out.fold_scores()
    macro_f1 = [class_scores(held_out.answers(repeat))["f1"].mean() for repeat in range(len(held_out.design.dealt))]
    return {
        "mean": float(np.mean(scores)),
        "std": float(np.std(scores, ddof=1)),
        "macro_f1": pl.Series(macro_f1).mean(),
        **{key: median(key) for key in ("train_seconds", "rows_per_second", "model_bytes")},
        "scores": scores,
    }


def _diagnose(held_out: HeldOut, table_rows: int) -> Diagnosis:
    examples = held_out.design.examples
    return Diagnosis(
        answers=held_out.answers(0),
        inputs=examples.table,
        roles=examples.roles,
        row_numbers=np.arange(len(examples)) % table_rows + 1,  # Stacked pairs go through the table again.
        reasons={row: reason for _, facts in held_out.results for row, reason in facts.get("reasons", ())},
        suspects=held_out.suspects(),
        curves=held_out.results[0].facts.get("curves", []),
    )
