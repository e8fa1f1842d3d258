"""From labelled rows to a calibrated classifier."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from tridic.classifier import Classifier, TrainingFacts
from tridic.errors import InputError, UsageError
from tridic.examples import Examples, Sources, Weights, as_sources, read_with_dev
from tridic.guessing import Guesser
from tridic.messages import Message, collect_notices, notify, warn
from tridic.models import create_model
from tridic.models.base import MOST_CLASSES, UNLABELLED, Model, Scores, Task
from tridic.models.calibration import Calibration
from tridic.models.label import Label
from tridic.models.novelty import Novelty, TrainingWords
from tridic.models.scores import places_of, values
from tridic.models.tagging import has_tags
from tridic.models.trees import Nesting, nested_labels
from tridic.runner import start
from tridic.tables import ReadOptions
from tridic.tables.class_lists import ClassList, read_classes
from tridic.tables.frames import to_polars
from tridic.tables.labels import class_numbers
from tridic.tables.objects import LabelType, label_type
from tridic.tables.roles import Renames, Roles, as_names
from tridic.tables.splits import link_rows
from tridic.tables.tags import distinct_tags, tag_matrix
from tridic.text.noise import misread
from tridic.text.tokens import fingerprints
from tridic.weights import balanced, weighted_like

if TYPE_CHECKING:
    from scipy.sparse import csr_array

FOLDS = 5
_NO_LABEL = Message("no-label-named", "name the column to learn with --label or --tags")
_FEWEST_TAGLESS_ROWS = 8
_LEAST_TAGLESS_AUC = 0.75
_MOST_NESTED_SCORES = 20_000_000
_LARGEST_GROUP_SHARE = 0.9
_NOISY_COPIES = 3
_MOST_NOISE = 0.5
_FEWEST_ROWS_TO_MEASURE = 10
_QUICK_KINDS = ("fast", "bayes", "vectors")  # They can afford to score every fold, so that each labelled row counts.
# Held-out guesses agree with the model far more often than the truth does, so its log odds are scaled and shifted.
_GUESSED_SLOPE, _GUESSED_SHIFT = 0.3, -0.6

Conditions = Mapping[str, tuple[str, str]]  # A label, to the other label and the value under which it applies.


def train(
    data: Sources,
    label: str | Sequence[str] | None = None,
    *,
    tags: str | Sequence[str] | None = None,
    text: str | Sequence[str] | None = None,
    names: str | Sequence[str] | None = None,
    pair: Sequence[str] | Sequence[Sequence[str]] | None = None,
    dialogue: str | None = None,
    speaker: str | None = None,
    group: str | None = None,
    model: str = "fast",
    settings: Mapping[str, Any] | None = None,
    minutes: float | None = None,
    dev: Sources | None = None,
    seed: int = 0,
    noise: float = 0,
    classes: ClassList | None = None,
    weight: str | None = None,
    weights: Weights | None = None,
    balance: bool = False,
    renames: Renames | None = None,
    options: ReadOptions | None = None,
    exact_labels: bool = False,
) -> Classifier:
    """Learn the `label` columns of one table or several.

    Args:
        data: A path or a table in memory (see `read_table`), or a list of them.
        label: The columns to learn. An empty cell is an unlabelled row.
        tags: Columns to learn whose cells hold any number of labels, apart by `;` or as a list.
        text: Columns of text. With no `text`, `names` or `pair`, they are chosen from the table.
        names: Columns of people's or companies' names.
        pair: The two columns of a sentence pair, or several such pairs.
        dialogue: The column that says which dialogue a turn belongs to.
        speaker: The column that says who speaks a turn.
        group: Rows that share a value of this column are held out together.
        model: The kind of model, such as "fast" or "best".
        settings: The kind's settings, as `--set` takes them.
        minutes: The time that the kind `best` may take.
        dev: Rows to calibrate and score on, in place of held-out training rows. Those with a label that the
            training rows lack count as belonging to no class.
        seed: The same data and seed give the same model.
        noise: Also learn from copies of the rows in which this share of the letters is misread.
        classes: The classes of `label`, so that no row need be labelled: a list of names, a dict of names and their
            descriptions, or a table with the columns `class` and `description`.
        weight: The column that says how much each row counts.
        weights: The same as one number for each row; or that column.
        balance: Weigh the rows so that rare classes count as much as common ones.
        renames: From a column's name here to its header in the table.
        options: The encoding, separator and sheet of files.
        exact_labels: Keep apart labels that differ only in case or spacing, and never read a `label` cell as a list.
    """
    roles = Roles.of(text, names, pair, dialogue, speaker, group)
    # What is wrong with the call is refused before any file is read.
    if not label and not tags:
        raise UsageError(_NO_LABEL)
    if weight is not None and weights is not None:
        raise UsageError("weights-twice", "give either weight or weights")
    weights = weights if weight is None else weight
    settings = {**(settings or {}), **({} if minutes is None else {"minutes": minutes})}
    create_model(model, roles, settings).check_tags(as_names(tags))
    data = [source if isinstance(source, str | os.PathLike) else to_polars(source) for source in as_sources(data)]
    described = None if classes is None else read_classes(classes)
    examples, held_out = read_with_dev(
        data,
        dev,
        label,
        roles,
        tags=tags,
        find_tags=described is None,
        may_lack_labels=described is not None,
        weights=weights,
        renames=renames,
        options=options,
        exact_labels=exact_labels,
    )
    examples = balanced(examples) if balance else examples
    if held_out is not None and (balance or weights is not None):
        held_out = weighted_like(held_out, examples)
    classifier = fit(examples, model, settings, dev=held_out, seed=seed, noise=noise, classes=described)
    types = {} if described else _label_types(data, examples, renames)
    classifier.training = classifier.training.model_copy(update={"label_types": types})
    return classifier


def _label_types(tables: Sequence[Any], examples: Examples, renames: Renames | None) -> dict[str, LabelType]:
    """The labels that every table holds as numbers, or as booleans. Those of files count as text."""
    types: dict[str, LabelType] = {}
    for name in examples.labels.columns if all(isinstance(table, pl.DataFrame) for table in tables) else ():
        kinds = {label_type(table[examples.roles.locate(name, table.columns, renames)]) for table in tables} - {None}
        if len(kinds) == 1 and (kind := kinds.pop()) and kind != "text":
            types[name] = kind
    return types


def fit(
    examples: Examples,
    model: str = "fast",
    settings: Mapping[str, Any] | None = None,
    *,
    dev: Examples | None = None,
    seed: int = 0,
    noise: float = 0,
    applies_when: Conditions | None = None,
    classes: Mapping[str, str] | None = None,
) -> Classifier:
    """Train on rows that are already read. `dev` rows, or else held-out groups, calibrate and score the model.

    With `noise`, it also learns from copies of the rows in which that share of the letters is misread. With `classes`,
    the names and descriptions of the one label's classes, it also learns from guesses at the unlabelled rows.
    """
    learner = create_model(model, examples.roles, settings)
    if classes is not None:
        return _fit_from_classes(Guesser(examples, classes, learner, seed), learner, dev, seed, noise)
    task = make_task(examples, dev, seed, applies_when or {})
    words = start(partial(TrainingWords, task, examples.roles))
    held_out = _learn(learner, task, noise)
    return calibrated(learner, task, held_out, examples, applies_when, words=words())


def _learn(learner: Model[Any], task: Task, noise: float, scored_folds: int | None = None) -> Scores:
    learner.check(task)
    scores = learner.fit(_with_misread_copies(task, learner.roles, noise) if noise else task, scored_folds)
    return {name: of_label[: task.table.height] for name, of_label in scores.items()}


def _fit_from_classes(
    guesser: Guesser, learner: Model[Any], dev: Examples | None, seed: int, noise: float
) -> Classifier:
    """Only labelled rows measure the model. Guesses are never taken for the truth."""
    # A held-out row would flatter a model in whose guesses it had a say.
    holds_out = dev is None and guesser.labelled_rows >= _FEWEST_ROWS_TO_MEASURE
    guessed = guesser.guess(from_labels=not holds_out)
    whole = make_task(guessed.examples, dev, seed, {})
    held_out = _learn(learner, whole, noise, FOLDS if holds_out and learner.kind in _QUICK_KINDS else None)
    is_labelled = np.pad(guessed.is_labelled, (0, whole.table.height - len(guessed.examples)), constant_values=True)
    targets = {name: np.where(is_labelled, codes, UNLABELLED) for name, codes in whole.targets.items()}
    task = replace(whole, targets=targets)
    scores = held_out if holds_out or dev is not None else task.no_scores()
    guesses = sum(column.count() for column in guessed.examples.labels) - guesser.labelled_rows - guesser.class_count
    classifier = calibrated(learner, task, scores, guessed.examples.take(guessed.is_labelled), guessed_rows=guesses)
    for name, label in classifier.labels.items():
        if not label.calibration.thresholds:
            sharpness = Label.fit(whole, name, held_out[name]).calibration.sharpness
            modest = Calibration(sharpness=sharpness, slope=_GUESSED_SLOPE, shift=_GUESSED_SHIFT)
            classifier.labels[name] = label.model_copy(update={"calibration": modest})
    return classifier


def calibrated(
    learner: Model[Any],
    task: Task,
    held_out: Scores,
    examples: Examples,
    conditions: Conditions | None = None,
    guessed_rows: int | None = None,
    words: TrainingWords | None = None,
) -> Classifier:
    """Calibrate a fitted model by the scores that its `fit` returned.

    `guessed_rows` counts the further rows that a model learnt from if it started from its classes' names.
    """
    conditions = conditions or {}
    learner.nestings = _nestings(task, held_out, conditions)
    labels = {name: Label.fit(task, name, held_out[name]) for name in task.classes}
    for nesting in learner.nestings:
        labels |= _nested_labels(task, held_out, nesting)
    if guessed_rows is None:
        warn_of_lone_classes(labels)
    novelty = Novelty.fit(task, words or TrainingWords(task, examples.roles), held_out)
    labels |= {name: _with_foreign_rows(labels[name], name, learner, task, held_out, novelty) for name in task.foreign}
    labels |= {
        name: labels[name].model_copy(update={"applies_when": when})
        for name, when in conditions.items()
        if name in labels
    }
    facts = TrainingFacts(rows=int(task.learnt.sum()), guessed_rows=guessed_rows, seed=task.seed, has_dev=task.has_dev)
    seen = pl.Series(examples.identities).unique().sort().to_numpy()
    return Classifier(learner, examples.roles, labels, facts, seen, novelty)


def warn_of_lone_classes(labels: Mapping[str, Label]) -> None:
    for name, label in labels.items():
        if lone := [repr(own) for own, count in zip(label.classes, label.counts, strict=True) if count == 1]:
            warn(
                "lone-classes",
                "{name}: only one row has the class {classes}; add more to learn it.",
                name=name,
                classes=lone,
            )


def _with_foreign_rows(
    label: Label, name: str, learner: Model[Any], task: Task, held_out: Scores, novelty: Novelty
) -> Label:
    """With thresholds from the dev rows that are not marked anyway, where any answer to a row of no class is wrong."""
    rows = np.concatenate(
        [np.flatnonzero(task.scored_rows(name, held_out[name])), task.foreign_rows(name, held_out[name])]
    )
    scores = {other: of_label[rows] for other, of_label in held_out.items()}
    alike = novelty.judge(task.table[rows], {name: scores[name]})[name] == 0
    answers, truth = label.answers(learner.joined(scores)[name]), task.memberships(name)[rows]
    hits = (has_tags(truth, answers.classes) & answers.given).sum(axis=1)
    right = task.labelled(name)[rows] & (hits == np.diff(truth.indptr)) & (hits == answers.counts)
    calibration = label.calibration.with_thresholds(answers.confidence[alike], right[alike])
    return label.model_copy(update={"calibration": calibration})


def make_task(examples: Examples, dev: Examples | None, seed: int, conditions: Conditions) -> Task:
    """Number the classes and deal the folds."""
    if not examples.labels.width:
        raise UsageError(_NO_LABEL)
    tagless = [name for name in examples.tags if _empty_means_no_tags(examples, name, seed)]
    examples = _usable(examples, conditions, tagless)
    classes = {column.name: _classes(column, column.name in examples.tags) for column in examples.labels}
    groups = _splittable_groups(examples) if dev is None else examples.groups
    folds = np.unique(examples.deal([1] * FOLDS, seed, groups), return_inverse=True)[1]
    parts = [examples]
    if dev is not None:
        dev = _usable(dev, conditions, tagless)
        if name := dev.roles.dialogue:
            dev = replace(dev, table=dev.table.with_columns(("dev:" + dev.table[name]).alias(name)))
        parts.append(dev)
        folds = np.concatenate([folds + 1, np.zeros(len(dev), np.int64)])
        groups = np.concatenate([groups, dev.groups + len(examples)])
    targets, tag_sets, foreign = {}, {}, {}
    for name, names in classes.items():
        cells = pl.concat([part.labels[name] for part in parts])
        if name in examples.tags:
            targets[name], tag_sets[name] = _number_sets(cells, names)
        else:
            targets[name] = class_numbers(cells, names)
        if len(rows := np.flatnonzero(cells.is_not_null().to_numpy() & (targets[name] == UNLABELLED))):
            foreign[name] = rows
    for name, codes in targets.items():
        if dev is not None and np.all(codes[len(examples) :] == UNLABELLED):
            raise InputError(
                "dev-labels-unknown",
                "no row of the --dev table has a '{name}' that the training rows have; check its labels",
                name=name,
            )
    for name, rows in foreign.items():
        notify(
            "dev-rows-of-no-class",
            "{name}: {n:row|rows} of --dev with a label that the training rows lack ({labels}) count as none of the "
            "classes, and help to set the review threshold.",
            name=name,
            n=len(rows),
            labels=parts[-1].labels[name][rows - len(examples)].unique(maintain_order=True).to_list(),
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
        tag_sets=tag_sets,
        foreign=foreign,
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


def _usable(examples: Examples, conditions: Conditions, tagless: Sequence[str]) -> Examples:
    """Without what cannot be learnt from. In a dialogue such rows only lose their labels: they are still context."""
    labels, empty = examples.labels, examples.fingerprints == 0
    if empty.all():
        raise InputError(
            "all-text-empty",
            "every row is empty in {names:all}; name the right columns with --text",
            names=examples.roles.fields,
        )
    if tagless:
        labels = labels.with_columns(labels[name].fill_null("") for name in tagless)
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


def _empty_means_no_tags(examples: Examples, name: str, seed: int) -> bool:
    """Whether rows with an empty cell have no tags, or were just not labelled. Only the former differ in their text."""
    has_text = examples.fingerprints != 0
    empty = examples.labels[name].is_null().to_numpy() & has_text
    if examples.partly_labelled or not empty.any() or np.array_equal(empty, has_text):
        return False
    distinct = False
    if empty.sum() >= _FEWEST_TAGLESS_ROWS:
        question = replace(examples, labels=pl.DataFrame({name: np.where(empty, "1", "0")}), tags=())
        with collect_notices():
            task = make_task(question, None, seed, {})
        scores = create_model("fast", examples.roles.model_copy(update={"dialogue": None})).fit(task)[name]
        scored = task.scored_rows(name, scores)
        is_empty, leads = task.targets[name][scored] == 1, scores[scored, 1] - scores[scored, 0]
        pairs_in_order = np.searchsorted(np.sort(leads[~is_empty]), leads[is_empty]).sum()
        distinct = pairs_in_order > _LEAST_TAGLESS_AUC * is_empty.sum() * (~is_empty).sum()
    if distinct:
        notify(
            "empty-is-no-tags",
            "{name}: the {n:,} rows with an empty cell differ from the others, so they are learnt as having no tags.",
            name=name,
            n=int(empty.sum()),
        )
    else:
        notify(
            "empty-is-unlabelled",
            "{name}: {n:empty cell is|empty cells are} taken as not labelled; a lone ; in a cell says 'no tags'.",
            name=name,
            n=int(empty.sum()),
        )
    return bool(distinct)


def _number_sets(cells: pl.Series, classes: Sequence[str]) -> tuple[np.ndarray, "csr_array"]:
    """Each cell's number among the distinct sets of tags, and those by classes. Unknown tags alone are no label."""
    distinct = cells.drop_nulls().unique().sort()
    sets = tag_matrix(distinct, classes)
    numbers = (cells.rank("dense").cast(pl.Int32) - 1).fill_null(UNLABELLED).to_numpy()
    unknown = (np.diff(sets.indptr) == 0) & (distinct != "").to_numpy()
    return np.where(unknown[numbers], UNLABELLED, numbers), sets


def _classes(column: pl.Series, is_tags: bool) -> tuple[str, ...]:
    classes = tuple((distinct_tags(column) if is_tags else column.drop_nulls().unique()).sort())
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


def _nestings(task: Task, held_out: Scores, conditions: Conditions) -> list[Nesting]:
    """For the labels that lie within one another, as an intent does in its domain."""
    names = [name for name in task.classes if name not in task.tag_sets and name not in conditions]
    targets = {name: task.targets[name][task.learnable] for name in names}
    nestings = []
    for family in nested_labels(targets):
        sharpness = {}
        for name in family:
            scored = task.scored_rows(name, held_out[name])
            scores = held_out[name][scored]
            sharpness[name] = Calibration.fit(values(scores), places_of(scores, task.targets[name][scored])).sharpness
        sizes = {name: len(task.classes[name]) for name in family}
        nestings.append(Nesting.of({name: targets[name] for name in family}, sizes, sharpness))
        notify("labels-nest", "{names:all} nest, so their classes are only predicted together as seen.", names=family)
    return nestings


def _nested_labels(task: Task, held_out: Scores, nesting: Nesting) -> dict[str, Label]:
    """Calibrated by their joint scores."""
    rows = np.flatnonzero(np.all([~np.isnan(values(held_out[name])[:, 0]) for name in nesting.labels], axis=0))
    rows = rows[:: 1 + len(rows) * len(nesting.combinations) // _MOST_NESTED_SCORES]
    joint = nesting.apply({name: held_out[name][rows] for name in nesting.labels})
    return {name: Label.fit(task, name, scores, rows) for name, scores in joint.items()}
