"""One model's answers on one labelled table, beside the right ones."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tridic.classifier import Classifier
from tridic.errors import InputError
from tridic.examples import Examples
from tridic.messages import Message, notify
from tridic.models.base import Model
from tridic.models.combine.ensemble import Ensemble
from tridic.progress import progress
from tridic.runner import map_threads
from tridic.tables import find_column
from tridic.tables.columns import column_key
from tridic.tables.formats.snli import NO_CONSENSUS, without_consensus
from tridic.tables.labels import clean_labels, in_spelling_of
from tridic.tables.roles import Renames, Roles
from tridic.tables.splits import dialogue_numbers, value_codes


@dataclass(frozen=True)
class Run:
    classifier: Classifier
    rows: int
    # By label, its labelled rows: `row` (from 0), `truth`, `predicted`, `confidence`, `seen` and perhaps `group`.
    answers: dict[str, pl.DataFrame]
    no_consensus: dict[str, int]
    grouped_by: str | None


def mappable_columns(classifier: Classifier) -> list[str]:
    return [*classifier.roles.inputs, *classifier.labels, *filter(None, [classifier.roles.group])]


def expected_headers(classifier: Classifier, renames: Renames | None) -> list[str]:
    return classifier.roles.headers(mappable_columns(classifier), renames)


def labels_in(
    classifier: Classifier, table: pl.DataFrame, renames: Renames | None, where: str | Message
) -> pl.DataFrame:
    """The columns of those of the model's labels that the table has, or is said to have; at least one."""
    roles, wanted = classifier.roles, list(classifier.labels)
    present = [
        name for name in wanted if roles.locate(name, table.columns, renames) or find_column(renames or (), name)
    ]
    return roles.select(table, renames, where, present or wanted)


def run_test(
    classifier: Classifier, tables: Iterable[pl.DataFrame], where: str | Message, renames: Renames | None = None
) -> Run:
    """Predict batch by batch, and keep the answers for those of the model's labels that the table has."""
    roles, wanted = classifier.roles, list(classifier.labels)
    link = roles.group or roles.dialogue

    def answer(batch: pl.DataFrame) -> tuple[pl.DataFrame, ...]:
        inputs = roles.select(batch, renames, where)
        truths = labels_in(classifier, batch, renames, where)
        marks = [pl.Series("seen", seen_rows(classifier, inputs))]
        if link and roles.locate(link, batch.columns, renames):
            marks.append(roles.select(batch, renames, where, [link]).to_series().alias("group"))
        return truths, classifier.prediction_columns(inputs), pl.DataFrame(marks)

    parts = []
    with progress(Message("bar-evaluating", "Predicting")) as advance:
        for part in map_threads(answer, classifier.batches(tables, renames)):
            parts.append(part)
            advance(part[0].height)
    truths, predictions, marks = (pl.concat(frames, how="diagonal") for frames in zip(*parts, strict=True))
    if truths.is_empty():
        raise InputError(
            "evaluate-no-rows", "{where} has a header but no rows; give a table with labelled rows", where=where
        )
    if "group" in marks.columns:
        marks = marks.with_columns(group=_group_numbers(marks["group"], is_dialogue=not roles.group))
    answers, no_consensus = {}, {}
    for cells in truths:
        name = cells.name
        truth, no_consensus[name] = clean_truth(cells, classifier.labels[name].classes)
        columns = {part: predictions[f"{name}_{part}"] for part in ("predicted", "confidence")}
        labelled = marks.with_row_index("row").with_columns(truth=truth, **columns).drop_nulls("truth")
        if labelled.height:
            answers[name] = labelled
    if not answers:
        raise InputError(
            "evaluate-no-labels",
            "{where} has no labels in {labels:all}; fill some in, or use `tridic predict`",
            where=where,
            labels=truths.columns,
        )
    if missing := [name for name in wanted if name not in answers]:
        notify("evaluate-label-absent", "{where} has no labels for {labels:all}.", where=where, labels=missing)
    return Run(classifier, truths.height, answers, no_consensus, link if "group" in marks.columns else None)


def seen_rows(classifier: Classifier, inputs: pl.DataFrame) -> np.ndarray:
    """The rows whose text the model, or any member of it, was trained on."""
    seen, known = np.zeros(inputs.height, np.bool_), classifier.seen
    if not inputs.height or not len(known):
        return seen
    for roles, table in _member_inputs(classifier.model, inputs):
        hashes = Examples(table, roles, pl.DataFrame(), np.empty(0), pl.DataFrame()).identities
        new = (known[np.searchsorted(known, hashes).clip(max=len(known) - 1)] != hashes) & (hashes != 0)
        if classifier.roles.dialogue:  # A member that reads single turns has seen "okay", but not this dialogue.
            dialogues = dialogue_numbers(inputs[classifier.roles.dialogue])
            new = np.bincount(dialogues, new)[dialogues] > 0
        seen |= ~new & (hashes != 0)
    return seen


def _member_inputs(model: Model[Any], inputs: pl.DataFrame) -> Iterator[tuple[Roles, pl.DataFrame]]:
    """Each member of an ensemble hashed its own columns."""
    if not isinstance(model, Ensemble):
        yield model.roles, inputs
        return
    for place, child in enumerate(model.children):
        yield from _member_inputs(child, model.member_inputs(place, inputs))


def _group_numbers(names: pl.Series, is_dialogue: bool) -> np.ndarray:
    if is_dialogue:
        return dialogue_numbers(names)
    codes = value_codes(names).astype(np.int64)
    return np.where(codes == 0, -1 - np.arange(len(codes)), codes)  # A row with no group stands alone.


def clean_truth(cells: pl.Series, classes: Sequence[str]) -> tuple[pl.Series, int]:
    """The labels as the model spells them, and how many pairs had no consensus."""
    undecided = without_consensus(cells) & (NO_CONSENSUS not in classes)
    exact = len({column_key(name) for name in classes}) < len(classes)
    truth = clean_labels(in_spelling_of(cells.set(undecided, None), classes), is_pair=False, exact=exact)
    return in_spelling_of(truth, classes), int(undecided.sum())
