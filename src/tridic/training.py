"""From labelled rows to a calibrated classifier."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from tridic.classifier import Classifier, Label, TrainingFacts
from tridic.errors import InputError, UsageError
from tridic.examples import Examples, Sources, read_with_dev
from tridic.messages import notify, warn
from tridic.models import create_model
from tridic.models.base import UNLABELLED, Model, Scores, Task
from tridic.models.calibration import Calibration
from tridic.tables import ReadOptions
from tridic.tables.labels import class_numbers
from tridic.tables.roles import Renames, Roles
from tridic.tables.splits import link_rows
from tridic.text.noise import misread
from tridic.text.tokens import fingerprints

FOLDS = 5
MOST_CLASSES = 5000
_LARGEST_GROUP_SHARE = 0.9
_NOISY_COPIES = 3
_MOST_NOISE = 0.5

Conditions = Mapping[str, tuple[str, str]]  # A label, to the other label and the value under which it applies.


def train(
    data: Sources,
    label: str | Sequence[str],
    *,
    text: str | Sequence[str] | None = None,
    names: str | Sequence[str] | None = None,
    pair: Sequence[str] | Sequence[Sequence[str]] | None = None,
    dialogue: str | None = None,
    speaker: str | None = None,
    group: str | None = None,
    model: str = "fast",
    settings: Mapping[str, Any] | None = None,
    dev: Sources | None = None,
    seed: int = 0,
    noise: float = 0,
    weights: Sequence[float] | np.ndarray | None = None,
    renames: Renames | None = None,
    options: ReadOptions | None = None,
    exact_labels: bool = False,
) -> Classifier:
    """Learn the `label` columns of one table or several.

    Args:
        data: A path, a data frame or a list of records; or a list of paths or frames.
        label: The columns to learn. An empty cell is an unlabelled row.
        text: Columns of text. With no `text`, `names` or `pair`, they are chosen from the table.
        names: Columns of people's or companies' names.
        pair: The two columns of a sentence pair, or several such pairs.
        dialogue: The column that says which dialogue a turn belongs to.
        speaker: The column that says who speaks a turn.
        group: Rows that share a value of this column are held out together.
        model: The kind of model, such as "fast" or "best".
        settings: The kind's settings, as `--set` takes them.
        dev: Rows to calibrate and score on, in place of held-out training rows.
        seed: The same data and seed give the same model.
        noise: Also learn from copies of the rows in which this share of the letters is misread.
        weights: How much each row counts.
        renames: From a column's name here to its header in the table.
        options: The encoding, separator and sheet of files.
        exact_labels: Keep apart labels that differ only in case or spacing.
    """
    roles = Roles.of(text, names, pair, dialogue, speaker, group)
    create_model(model, roles, settings)  # A wrong kind or setting is refused before any file is read.
    examples, held_out = read_with_dev(
        data, dev, label, roles, weights=weights, renames=renames, options=options, exact_labels=exact_labels
    )
    return fit(examples, model, settings, dev=held_out, seed=seed, noise=noise)


def fit(
    examples: Examples,
    model: str = "fast",
    settings: Mapping[str, Any] | None = None,
    *,
    dev: Examples | None = None,
    seed: int = 0,
    noise: float = 0,
    applies_when: Conditions | None = None,
) -> Classifier:
    """Train on rows that are already read. `dev` rows, or else held-out groups, calibrate and score the model.

    With `noise`, it also learns from copies of the rows in which that share of the letters is misread.
    """
    learner = create_model(model, examples.roles, settings)
    task = make_task(examples, dev, seed, applies_when or {})
    scores = learner.fit(_with_misread_copies(task, examples.roles, noise) if noise else task)
    held_out = {name: of_label[: task.table.height] for name, of_label in scores.items()}
    return calibrated(learner, task, held_out, examples, applies_when)


def calibrated(
    learner: Model[Any], task: Task, held_out: Scores, examples: Examples, conditions: Conditions | None = None
) -> Classifier:
    """Calibrate a fitted model by the scores that its `fit` returned."""
    labels = {name: _describe_label(task, name, held_out, (conditions or {}).get(name)) for name in task.classes}
    learnt = task.learnable & np.any([codes != UNLABELLED for codes in task.targets.values()], axis=0)
    facts = TrainingFacts(rows=int(learnt.sum()), seed=task.seed, has_dev=task.has_dev)
    seen = np.sort(examples.identities)
    return Classifier(learner, examples.roles, labels, facts, seen[np.append(True, seen[1:] != seen[:-1])])


def make_task(examples: Examples, dev: Examples | None, seed: int, conditions: Conditions) -> Task:
    """Number the classes and deal the folds."""
    if not examples.labels.width:
        raise UsageError("no-label-named", "name the column to learn with --label")
    examples = _usable(examples, conditions)
    classes = {column.name: _classes(column) for column in examples.labels}
    groups = _splittable_groups(examples) if dev is None else examples.groups
    folds = np.unique(examples.deal([1] * FOLDS, seed, groups), return_inverse=True)[1]
    parts = [examples]
    if dev is not None:
        dev = _usable(dev, conditions)
        if name := dev.roles.dialogue:
            dev = replace(dev, table=dev.table.with_columns(("dev:" + dev.table[name]).alias(name)))
        parts.append(dev)
        folds = np.concatenate([folds + 1, np.zeros(len(dev), np.int64)])
        groups = np.concatenate([groups, dev.groups + len(examples)])
    targets = {
        name: np.concatenate([class_numbers(part.labels[name], names) for part in parts])
        for name, names in classes.items()
    }
    for name, codes in targets.items():
        if dev is not None and np.all(codes[len(examples) :] == UNLABELLED):
            raise InputError(
                "dev-labels-unknown",
                "no row of the --dev table has a '{name}' that the training rows have; check its labels",
                name=name,
            )
    return Task(
        table=pl.concat([part.table for part in parts]),
        classes=classes,
        targets=targets,
        weights=np.concatenate([part.weights for part in parts]),
        fingerprints=np.concatenate([part.fingerprints for part in parts]),
        groups=groups,
        folds=folds,
        has_dev=dev is not None,
        seed=seed,
    )


def _with_misread_copies(task: Task, roles: Roles, share: float) -> Task:
    """Copies follow the rows, each in its original's group and fold."""
    if not 0 < share <= _MOST_NOISE:
        raise UsageError(
            "noise-range",
            "--noise {share:g}: give a share of the letters up to {most}, such as 0.15",
            share=share,
            most=_MOST_NOISE,
        )
    originals = np.flatnonzero(task.learnable)
    tables, clean = [task.table], task.table[originals]
    for copy in range(_NOISY_COPIES):
        columns = [misread(clean[field], share, task.seed + copy).alias(field) for field in roles.fields]
        if roles.dialogue:
            columns.append((f"copy {copy}:" + clean[roles.dialogue]).alias(roles.dialogue))
        tables.append(clean.with_columns(columns))
    table, rows = pl.concat(tables), np.concatenate([np.arange(task.table.height), *[originals] * _NOISY_COPIES])
    return replace(
        task,
        table=table,
        targets={name: codes[rows] for name, codes in task.targets.items()},
        weights=task.weights[rows],
        fingerprints=fingerprints(table, roles.fields),
        groups=task.groups[rows],
        folds=task.folds[rows],
    )


def _usable(examples: Examples, conditions: Conditions) -> Examples:
    """Without what cannot be learnt from. In a dialogue such rows only lose their labels: they are still context."""
    labels, empty = examples.labels, examples.fingerprints == 0
    if empty.all():
        raise InputError(
            "all-text-empty",
            "every row is empty in {names:all}; name the right columns with --text",
            names=examples.roles.fields,
        )
    if empty.any():
        notify("textless-skipped", "{n:row with no text is|rows with no text are} skipped.", n=int(empty.sum()))
        labels = pl.DataFrame([column.clone().scatter(np.flatnonzero(empty), None) for column in labels])
    for name, (other, value) in conditions.items():
        labels = labels.with_columns(labels[name].set((labels[other] != value).fill_null(False), None))
    if labels is not examples.labels:
        examples = replace(examples, labels=labels)
    if examples.roles.dialogue:
        return examples
    keep = np.any([column.is_not_null().to_numpy() for column in labels], axis=0)
    if examples.roles.pair:
        rows = pl.DataFrame([pl.Series(" text", examples.fingerprints), *labels])
        repeated = keep & ~rows.select(pl.struct(pl.all()).is_first_distinct()).to_series().to_numpy()
        if repeated.any():
            notify("duplicate-pairs", "{n:duplicate pair is|duplicate pairs are} left out.", n=int(repeated.sum()))
        keep &= ~repeated
    return examples if keep.all() else examples.take(keep)


def _classes(column: pl.Series) -> tuple[str, ...]:
    classes = tuple(column.drop_nulls().unique().sort())
    if not classes:
        raise InputError(
            "no-labels", "the column '{name}' has no labels beside any text; fill some in", name=column.name
        )
    if len(classes) == 1:
        raise InputError(
            "one-class",
            "the column '{name}' has only one class, {only!r}; add rows of another class",
            name=column.name,
            only=classes[0],
        )
    if len(classes) > MOST_CLASSES:
        raise InputError(
            "too-many-classes",
            "the column '{name}' has {n:,} different values, and the limit is {most:,} "
            "classes; is it the right column for --label?",
            name=column.name,
            n=len(classes),
            most=MOST_CLASSES,
        )
    return classes


def _splittable_groups(examples: Examples) -> np.ndarray:
    """The groups, unless one has nearly every row: then nothing could be held out, so only duplicates stay together."""
    if np.bincount(examples.groups).max() <= _LARGEST_GROUP_SHARE * len(examples):
        return examples.groups
    warn(
        "one-large-group",
        "Nearly all rows are in one group, so rows are held out one by one; that score may be too high.",
    )
    return link_rows([] if examples.roles.dialogue else [examples.fingerprints], len(examples))


def _describe_label(task: Task, name: str, held_out: Scores, condition: tuple[str, str] | None) -> Label:
    classes, targets = task.classes[name], task.targets[name]
    scored, counts = task.scored_rows(name, held_out[name]), task.class_counts(name)
    scores, truth = held_out[name][scored], targets[scored]
    if lone := [repr(classes[place]) for place in np.flatnonzero(counts == 1)]:
        warn(
            "lone-classes",
            "{name}: only one row has the class {classes}; add more to learn it.",
            name=name,
            classes=lone,
        )
    return Label(
        classes=classes,
        counts=counts.tolist(),
        calibration=Calibration.fit(scores, truth),
        held_out_rows=len(truth),
        held_out_accuracy=float((scores.argmax(axis=1) == truth).mean()) if len(truth) else None,
        applies_when=condition,
    )
