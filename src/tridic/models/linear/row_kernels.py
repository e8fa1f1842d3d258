"""From one row's bytes to its answers in a single call. The steps are the kernels that score a table."""

import math
from collections.abc import Callable, Mapping
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from tridic.kernels import inlined, kernel
from tridic.kernels.lanes import WIDTH
from tridic.models.label import Label
from tridic.models.linear.design import Sparse
from tridic.models.linear.lookup import (
    CellHits,
    Hits,
    Lookup,
    add_hits,
    find_hits,
    join_hits,
    look_up_terms,
    room_for_hits,
)
from tridic.models.linear.many_classes import ManyClasses
from tridic.models.linear.model import LinearModel
from tridic.models.linear.postings import measure_work, rank_columns, workspace_of_size
from tridic.models.linear.terms import Terms, TermsRoom, fill_terms, most_terms, room_for_terms
from tridic.models.linear.weighting import PLAIN_SUM, Weighting
from tridic.models.softmax import weigh
from tridic.models.tag_choice import count_given, rank_tags, set_logit
from tridic.text.characters import character_table
from tridic.text.tokens import Tokens, first_unfilled_page, has_token, room_for_tokens, split

JOINT = "\0"  # Between a row's cells.
ROUNDING = 1e4
# A label's part of the answers has its confidence times ROUNDING, how many tags it gives, and its class or its tags.
COUNT, CLASSES = 1, 2

# A row that needs more room goes as a table does. The room takes memory only as far as it has been used.
MOST_BYTES = 100_000
_MOST_TERMS, _MOST_HITS, _MOST_POSTINGS = 100_000, 500_000, 1_000_000
_LABEL = np.dtype(
    [(name, "i8") for name in ("start", "stop", "at", "ranks", "may_be_empty")]  # `ranks` is 0 but for tags.
    + [(name, "f8") for name in ("sharpness", "slope", "shift", "tag_slope", "rivalry", "tag_shift", "cut")]
)


class Room(NamedTuple):
    """A model, and space to answer one row at a time. Put the row in, and `answer` says whether it did."""

    answer: Callable[[], bool]
    text: Any  # The row's cells.
    size: Any  # Of those, in bytes.
    matches: Any  # A flag for each pattern.
    answers: Any
    scores: np.ndarray  # Unless the model gives a shortlist, or the labels have used them up.


class _Reading(NamedTuple):
    """What it takes to find a row's hits."""

    lookup: Lookup
    recipes: np.ndarray
    weighting: Weighting
    filled: np.ndarray  # The pages of the character table that are ready.
    plain_characters: np.ndarray  # Without accents, which is how blank rows are told.
    size: np.ndarray  # How much of the text of `words` the row fills.
    matches: np.ndarray
    lengths: np.ndarray
    words: Tokens
    terms: TermsRoom
    found: np.ndarray
    by_cell: CellHits
    cells: np.ndarray
    scales: np.ndarray
    hits: Hits


class _Choosing(NamedTuple):
    """What it takes to turn scores into answers."""

    labels: np.ndarray
    tag_offsets: np.ndarray
    every_class: np.ndarray  # 0, 1, 2 and so on.
    scores: np.ndarray
    spare: np.ndarray
    ranked: np.ndarray
    answers: np.ndarray


def answer_places(labels: Mapping[str, Label]) -> list[int]:
    """Where each label's part of the answers starts, and where the last one ends."""
    return [0, *accumulate(CLASSES + _ranks(label) for label in labels.values())]


def make_room(model: LinearModel[Any], labels: Mapping[str, Label], scores_only: bool = False) -> Room:
    reading, choosing = _reading(model), _choosing(model, labels)
    if scores_only:
        choosing = choosing._replace(labels=choosing.labels[:0])
    if isinstance(model, ManyClasses):
        work = workspace_of_size(model.postings, _MOST_HITS, _MOST_POSTINGS)
        shortlist = (np.zeros((1, model.shortlist_size), kind) for kind in (np.int32, np.float32))
        sparse = model.postings, model.links, work, np.empty(2, np.int64), *shortlist
        answer = _answer_by_postings.bind(reading, choosing, sparse)
    else:
        answer = _answer_by_weights.bind(reading, choosing)
    row = reading.words.text.data, reading.size.data, reading.matches.data
    return Room(answer, *row, choosing.answers.data, choosing.scores)


def _ranks(label: Label) -> int:
    return min(label.tags.most_tags, len(label.classes)) if label.tags else 1


def _reading(model: LinearModel[Any]) -> _Reading:
    maker, characters = model.bag_maker, character_table(model.bag_maker.keep_accents)
    bags, fields = len(maker.records), len(maker.fields)
    return _Reading(
        model.lookup,
        maker.records,
        model.weighting or PLAIN_SUM,
        characters.filled,
        character_table(False).entries,
        size=np.zeros(1, np.int64),
        matches=np.zeros(len(maker.patterns.patterns), np.uint8),
        lengths=np.empty(fields, np.uint32),
        words=room_for_tokens(np.empty(MOST_BYTES, np.uint8), fields, characters.entries),
        terms=room_for_terms(_MOST_TERMS, bags),
        found=np.empty(_MOST_TERMS, np.uint32),
        by_cell=CellHits.room(_MOST_HITS, bags),
        cells=np.arange(bags).reshape(bags, 1),
        scales=np.empty(bags, np.float32),
        hits=room_for_hits(_MOST_HITS, 1),
    )


def _choosing(model: LinearModel[Any], labels: Mapping[str, Label]) -> _Choosing:
    places, classes = answer_places(labels), sum(len(label.classes) for label in labels.values())
    records, offsets = np.zeros(len(labels), _LABEL), np.zeros(classes, np.float32)
    for record, at, (name, label) in zip(records.view(np.recarray), places, labels.items(), strict=False):
        calibration, tags = label.calibration, label.tags
        record.start, record.stop, record.at = model.columns[name].start, model.columns[name].stop, at
        record.sharpness, record.slope, record.shift = calibration.sharpness, calibration.slope, calibration.shift
        if tags:
            record.ranks, record.cut, record.may_be_empty = _ranks(label), tags.cut, tags.may_be_empty
            record.sharpness, record.rivalry = tags.sharpness, tags.rivalry
            record.tag_slope, record.tag_shift = tags.slope, tags.shift
            offsets[model.columns[name]] = tags.offsets
    return _Choosing(
        records,
        offsets,
        every_class=np.arange(classes, dtype=np.int32),
        scores=np.empty((1, classes), np.float32),
        spare=np.empty(classes + WIDTH, np.float32),
        ranked=np.empty(places[-1], np.float32),
        answers=np.zeros(places[-1], np.int32),
    )


@kernel
def _answer_by_weights(reading: _Reading, choosing: _Choosing) -> bool:
    if not _read(reading):
        return False
    add_hits(reading.lookup, reading.hits, choosing.spare, choosing.scores)
    for place in range(len(choosing.labels)):
        label = choosing.labels[place]
        _choose(choosing, label, choosing.scores[0, label["start"] : label["stop"]], choosing.every_class)
    return True


@kernel
def _answer_by_postings(reading: _Reading, choosing: _Choosing, sparse: tuple[Any, ...]) -> bool:
    postings, links, work, most, classes, scores = sparse
    if not _read(reading):
        return False
    row = Sparse(reading.hits.offsets, reading.hits.rows, reading.hits.factors)
    measure_work(postings.offsets, links, row, most)
    if most[0] > _MOST_HITS or most[1] > _MOST_POSTINGS:
        return False
    rank_columns(postings, links, row, work, len(choosing.every_class), classes, scores)
    _choose(choosing, choosing.labels[0], scores[0], classes[0])
    return True


@inlined
def _read(reading: _Reading) -> bool:
    """Fill in the hits. False if the text is blank, too long, holds the joint, or has characters not yet met."""
    text, matches = reading.words.text[: reading.size[0]], reading.matches
    if (
        not _measure_cells(text, reading.lengths)
        or first_unfilled_page(text, reading.filled) >= 0
        or not has_token(text, 0, len(text), reading.plain_characters)
    ):
        return False
    lookup, recipes, rows = reading.lookup, reading.recipes, len(reading.hits.offsets) - 1
    words = Tokens(reading.words.hashes, reading.words.offsets, reading.words.spans, text, reading.words.characters)
    split(reading.lengths, words)
    if most_terms(recipes, words.offsets, rows) + len(matches) > _MOST_TERMS:
        return False
    fill_terms(recipes, words, rows, matches, reading.terms)
    terms = Terms(reading.terms.keys, reading.terms.offsets, reading.terms.tokens)
    if look_up_terms(lookup, recipes, words, terms, reading.found) > _MOST_HITS:
        return False
    find_hits(lookup, recipes, reading.weighting, words, terms, reading.found, reading.by_cell)
    join_hits(reading.by_cell, reading.cells, recipes, reading.weighting, reading.scales, reading.hits)
    return True


@inlined
def _measure_cells(text: np.ndarray, lengths: np.ndarray) -> bool:
    """Each cell keeps the joint after it, which reads as a space. False if there are more cells than `lengths`."""
    cell = start = 0
    for at in range(len(text) if len(lengths) > 1 else 0):
        if text[at] == 0:
            if cell == len(lengths) - 1:
                return False
            lengths[cell], cell, start = at + 1 - start, cell + 1, at + 1
    lengths[cell] = len(text) - start
    return cell == len(lengths) - 1


@inlined
def _choose(choosing: _Choosing, label: Any, scores: np.ndarray, classes: np.ndarray) -> None:
    """Write a label's part of the answers, from the `scores` of these `classes`."""
    answers = choosing.answers[label["at"] :]
    if label["ranks"]:
        for place in range(len(scores)):
            offset = choosing.tag_offsets[label["start"] + classes[place]]
            scores[place] = scores[place] * np.float32(label["sharpness"]) + offset
        ranked = choosing.ranked[: min(label["ranks"], len(scores))]
        weights = label["tag_slope"], label["rivalry"], label["tag_shift"]
        rank_tags(scores, weights, choosing.spare, answers[CLASSES:], ranked)
        count = count_given(ranked, label["cut"], label["may_be_empty"] != 0)
        confidence = 1 / (1 + math.exp(-(label["slope"] * set_logit(ranked, count) + label["shift"])))
    else:
        answers[CLASSES], sure, _ = weigh(scores, label["sharpness"], label["slope"], label["shift"], choosing.spare)
        count, confidence = 1, np.float64(sure)
    answers[0], answers[COUNT] = round(confidence * ROUNDING), count
    for rank in range(count):
        answers[CLASSES + rank] = classes[answers[CLASSES + rank]]
