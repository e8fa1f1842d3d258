"""Teaching the starter a user's records, without learning its own again. docs/starter.md describes the method."""

from pathlib import Path

import numpy as np
import polars as pl

from tridic.books.schema.labels import CHOICES
from tridic.books.starter import load_starter
from tridic.books.starter.recipe import ROLES, WEIGHT_IN_CHECK, WEIGHT_OF_OTHER_BOOKS, book_weights, without_titles_of
from tridic.classifier import Classifier, TrainingFacts
from tridic.models.base import UNLABELLED, Task
from tridic.models.label import Label
from tridic.models.linear.amending import amend
from tridic.models.linear.fast import FEW_CLASSES, Fast
from tridic.runner import start
from tridic.tables.labels import class_numbers
from tridic.text.tokens import fingerprints
from tridic.training import warn_of_lone_classes

RECORDS_FILE = Path(__file__).with_name("records.parquet")

_LEAST_REHEARSED, _REHEARSED_PER_OWN, _MOST_REHEARSED = 3000, 10, 60_000
_SAFE_MARGIN = 1.2
_TEXTBOOK_NEED = 4  # Against the other labels, which count only once this one is right.
_LEAST_NEED = 0.03
_ROWS_IN_GROUP = 8192


def can_teach(own: pl.DataFrame) -> bool:
    """Very many records would make the starter forget, and very many classes need another kind of weights."""
    return _rehearsed_rows(own) <= _MOST_REHEARSED and all(own[name].n_unique() <= FEW_CLASSES for name in CHOICES)


def teach_starter(own: pl.DataFrame, seed: int) -> Classifier:
    """The starter, which has also learnt these records by their `weight`."""
    starter = load_starter()
    assert isinstance(starter.model, Fast) and starter.novelty
    classes = {
        name: tuple(dict.fromkeys([*label.classes, *own[name].drop_nulls().unique().sort()]))
        for name, label in starter.labels.items()
    }
    check, rehearsed = _shipped(own, starter.labels["textbook"].held_out_rows)
    task = _task(pl.concat([rehearsed, own], how="diagonal"), WEIGHT_OF_OTHER_BOOKS, classes, seed)
    facts = TrainingFacts(rows=starter.training.rows + own.height, seed=seed, has_dev=True)
    others = start(lambda: (_task(own, 1, classes, seed), _task(check, WEIGHT_IN_CHECK, classes, seed)))
    model = amend(starter.model, task, rehearsed.height, facts.rows)

    taught, check_task = others()
    scores, labels = model.scores(check_task.table), {}
    for name, old in starter.labels.items():
        counts = taught.class_counts(name)
        counts[: len(old.counts)] += old.counts
        kept = {"counts": tuple(counts.tolist()), "applies_when": old.applies_when}
        labels[name] = Label.fit(check_task, name, scores[name]).model_copy(update=kept)
    warn_of_lone_classes(labels)
    seen = pl.Series(np.append(starter.seen, fingerprints(own, ROLES.fields))).unique().sort().to_numpy()
    return Classifier(model, ROLES, labels, facts, seen, starter.novelty.amended(taught, check_task, scores))


def write_records(starter: Classifier, records: pl.DataFrame, check: pl.DataFrame) -> None:
    """Write the `check` rows, and then some `records` in such an order that any first few are a sample to rehearse.

    The nearer a record is to being wrong, the greater its need, and the sooner it is likely to come.
    """
    scores, losses = starter.model.scores(records.select(ROLES.inputs)), {}
    for name, label in starter.labels.items():
        targets = class_numbers(records[name], label.classes)[:, None]
        margins = np.where(targets == np.arange(len(label.classes)), scores[name], -scores[name])
        losses[name] = (np.maximum(_SAFE_MARGIN - margins, 0) ** 2 * (targets != UNLABELLED)).sum(axis=1)
    needs = _TEXTBOOK_NEED * np.sqrt(losses["textbook"]) + np.sqrt(losses["subject"] + losses["level"]) + _LEAST_NEED
    waits = np.random.default_rng(0).exponential(size=len(needs)) / needs
    drawn = records.with_columns(need=needs.round(2), wait=waits.round(3)).sort("wait", maintain_order=True)
    table = pl.concat([check, drawn.head(_MOST_REHEARSED)], how="diagonal")
    table.write_parquet(RECORDS_FILE, compression_level=19, statistics=False, row_group_size=_ROWS_IN_GROUP)


def _rehearsed_rows(own: pl.DataFrame) -> int:
    return _LEAST_REHEARSED + _REHEARSED_PER_OWN * own.height


def _shipped(own: pl.DataFrame, check_rows: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The check rows, and a sample of the records, each weighted by how many it stands for. None has an `own` title."""
    table = pl.scan_parquet(RECORDS_FILE, glob=False).head(check_rows + _rehearsed_rows(own)).collect()
    chance = 1 - (-pl.col("need") * pl.col("wait").max()).exp()  # Of a record, to have come by then.
    table, is_check = without_titles_of(own, table.with_columns(weight=1 / chance)), pl.col("need").is_null()
    return table.filter(is_check).drop("weight"), table.filter(~is_check)


def _task(records: pl.DataFrame, weight_of_other_books: float, classes: dict[str, tuple[str, ...]], seed: int) -> Task:
    table = records.select(ROLES.inputs)
    return Task(
        table=table,
        classes=classes,
        targets={name: class_numbers(records[name], names) for name, names in classes.items()},
        weights=book_weights(records, weight_of_other_books),
        fingerprints=table.hash_rows().to_numpy(),  # Quicker than reading the words, and as good for learning.
        groups=np.arange(table.height),
        folds=np.zeros(table.height, np.int64),
        has_dev=False,
        seed=seed,
    )
