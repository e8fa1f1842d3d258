"""One model's answers on one labelled table, beside the right ones."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tridic.classifier import Classifier
from tridic.errors import InputError
from tridic.evaluation.scores import RANKS
from tridic.examples import Examples
from tridic.messages import Message, notify
from tridic.models.base import Model
from tridic.models.combine.ensemble import Ensemble
from tridic.models.label import Label
from tridic.profile import Where
from tridic.progress import progress
from tridic.runner import map_threads
from tridic.tables import find_column
from tridic.tables.formats.snli import NO_CONSENSUS, without_consensus
from tridic.tables.labels import clean_labels, in_spelling_of, spelling_key
from tridic.tables.roles import THE_TABLE, Renames, Roles
from tridic.tables.splits import dialogue_numbers, value_codes
from tridic.tables.tags import JOINT, clean_tags, distinct_tags, tags_in_spelling_of


@dataclass(frozen=True)
class Run:
    classifier: Classifier
    rows: int
    # By label, its labelled rows as `scores` describes them, with `row` (from 0), `seen` and perhaps `group`.
    answers: dict[str, pl.DataFrame]
    no_consensus: dict[str, int]
    grouped_by: str | None


def mappable_columns(classifier: Classifier) -> list[str]:
    return [*classifier.profile.mappable, *classifier.labels, *filter(None, [classifier.roles.group])]


def expected_headers(classifier: Classifier, renames: Renames | None) -> list[str]:
    labels_and_group = [*classifier.labels, *filter(None, [classifier.roles.group])]
    return [*classifier.profile.headers(renames), *classifier.roles.headers(labels_and_group, renames)]


def inputs_in(
    classifier: Classifier, table: pl.DataFrame, renames: Renames | None, where: Where = THE_TABLE
) -> pl.DataFrame:
    """The rows as `predict` reads them."""
    of_inputs = {key: name for key, name in (renames or {}).items() if find_column(classifier.profile.mappable, key)}
    return classifier.profile.read(table, of_inputs, where).inputs


def labels_in(classifier: Classifier, table: pl.DataFrame, renames: Renames | None, where: Where) -> pl.DataFrame:
    """The columns of those of the model's labels that the table has, or is said to have; at least one."""
    roles, wanted = classifier.roles, list(classifier.labels)
    present = [
        name for name in wanted if roles.locate(name, table.columns, renames) or find_column(renames or (), name)
    ]
    return roles.select(table, renames, where, present or wanted)


def run_test(
    classifier: Classifier, tables: Iterable[pl.DataFrame], where: Where, renames: Renames | None = None
) -> Run:
    """Predict batch by batch, and keep the answers for those of the model's labels that the table has."""
    roles, wanted = classifier.roles, list(classifier.labels)
    link = roles.group or roles.dialogue

    def answer(batch: pl.DataFrame) -> tuple[pl.DataFrame, ...]:
        inputs = inputs_in(classifier, batch, renames, where)
        truths = labels_in(classifier, batch, renames, where)
        marks = [pl.Series("seen", seen_rows(classifier, inputs))]
        if link and roles.locate(link, batch.columns, renames):
            marks.append(roles.select(batch, renames, where, [link]).to_series().alias("group"))
        return truths, predict(classifier, inputs), pl.DataFrame(marks)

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
        truth, no_consensus[name] = clean_truth(cells, classifier.labels[name])
        given = answers_for(name, predictions)
        labelled = marks.with_row_index("row").with_columns(*given, truth=truth).drop_nulls("truth")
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


def predict(classifier: Classifier, inputs: pl.DataFrame) -> pl.DataFrame:
    """The prediction columns that `answers_for` needs."""
    has_tags = any(label.tags for label in classifier.labels.values())
    return classifier.prediction_columns(inputs, top=RANKS if has_tags else 1)


def answers_for(name: str, predictions: pl.DataFrame) -> pl.DataFrame:
    """One label's `predicted`, `confidence` and, for tags, `ranked`."""
    predicted, confidence = predictions[f"{name}_predicted"], predictions[f"{name}_confidence"]
    answers = pl.DataFrame({"predicted": predicted, "confidence": confidence})
    if f"{name}_predicted_1" not in predictions.columns:
        return answers
    ranks = [column for rank in range(1, RANKS + 1) if (column := f"{name}_predicted_{rank}") in predictions.columns]
    return answers.with_columns(
        predicted=tags_in_spelling_of(predicted.fill_null(""), ()).set(confidence.is_null(), None),
        ranked=predictions.select(pl.concat_str(ranks, separator=JOINT)).to_series(),
    )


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


def clean_truth(cells: pl.Series, label: Label) -> tuple[pl.Series, int]:
    """The labels as the model spells them, and how many pairs had no consensus."""
    classes = label.classes
    exact = len({spelling_key(name) for name in classes}) < len(classes)
    if label.tags:
        truth = tags_in_spelling_of(clean_tags(cells, exact), classes)
        return truth.fill_null("") if label.tags.may_be_empty and truth.count() else truth, 0
    undecided = without_consensus(cells) & (NO_CONSENSUS not in classes)
    truth = clean_labels(in_spelling_of(cells.set(undecided, None), classes), is_pair=False, exact=exact)
    return in_spelling_of(truth, classes), int(undecided.sum())


def spelt_like(cells: pl.Series, others: pl.Series, is_tags: bool) -> pl.Series:
    """`cells` in the spelling of `others`, where they differ only in case, spacing or the order of tags."""
    if is_tags:
        return tags_in_spelling_of(cells, distinct_tags(others).to_list())
    return in_spelling_of(cells, others.drop_nulls().unique().to_list())
