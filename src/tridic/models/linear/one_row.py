"""A linear model's answers for one row, in a single call of compiled code.

The steps are the kernels that score a table. What this adds is a way in and out that needs no data frame.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numba import typeof, types
from numba.experimental import structref

from tridic.kernels import inlined, kernel_with_gil
from tridic.models.base import Model
from tridic.models.label import Label
from tridic.models.linear.design import Sparse
from tridic.models.linear.lanes import WIDTH
from tridic.models.linear.lookup import Hits, Lookup, Scratch, add_hits, find_hits, look_up_terms, room_for_hits
from tridic.models.linear.many_classes import ManyClasses
from tridic.models.linear.model import LinearModel
from tridic.models.linear.terms import Terms, TermsRoom, fill_terms, most_terms, room_for_terms
from tridic.models.linear.weighting import PLAIN_SUM, Weighting
from tridic.models.softmax import weigh
from tridic.models.tag_choice import count_given, rank_tags, set_logit
from tridic.models.trees import Nesting
from tridic.tables.tags import JOINT as TAG_JOINT
from tridic.text.characters import character_table
from tridic.text.tokens import Tokens, first_unfilled_page, has_token, room_for_tokens, split

_JOINT = "\0"  # Between a row's cells.
# A row that needs more room goes as a table does. The room costs memory only as far as it has been used.
_MOST_BYTES, _MOST_TERMS, _MOST_HITS = 100_000, 100_000, 500_000
_BLANKS = b"\0 \t\r\n"
_ROUNDING = 1e4
# A label's part of the answers has its confidence in units of the last decimal, how many classes it gives, and those.
_COUNT, _CLASSES = 1, 2
_LABEL = np.dtype(
    [(name, "i8") for name in ("start", "stop", "at", "ranks", "may_be_empty")]  # `ranks` is 0 but for tags.
    + [(name, "f8") for name in ("sharpness", "slope", "shift", "tag_slope", "rivalry", "tag_shift", "cut")]
)


class _Parts(NamedTuple):
    lookup: Lookup
    recipes: np.ndarray
    weighting: Weighting
    labels: np.ndarray
    tag_offsets: np.ndarray
    filled: np.ndarray  # The pages of the character table that are ready.
    plain_characters: np.ndarray  # Without accents, which is how blank rows are told.
    # The rest is room to work in, so that a call allocates nothing.
    lengths: np.ndarray
    words: Tokens
    terms: TermsRoom
    found: np.ndarray
    scratch: Scratch
    hits: Hits
    totals: np.ndarray
    scores: np.ndarray
    ranked: np.ndarray
    answers: np.ndarray


@structref.register
class _HandleType(types.StructRef):
    """The parts behind one pointer. Handing over each of their arrays would take longer than scoring a text."""


class _Handle(structref.StructRefProxy):
    pass


structref.define_boxing(_HandleType, _Handle)
structref.define_constructor(_Handle, _HandleType, ["parts"])


@kernel_with_gil
def _make_handle(parts: _Parts) -> _Handle:
    return _Handle(parts)


def row_scorer(model: Model[Any]) -> LinearModel[Any] | None:
    """The one linear node that scores all the labels from the text as it stands, if there is such a node."""
    if isinstance(model, LinearModel) and not model.columns and len(model.children) == 1:
        model = model.children[0]
    if not isinstance(model, LinearModel) or model.children or model.bag_maker.lemmas:
        return None
    return model if model.bag_maker.fields == list(model.roles.fields) else None


def row_predictor(
    model: LinearModel[Any],
    nestings: Sequence[Nesting],
    labels: Mapping[str, Label],
    classes: Mapping[str, Sequence[Any]],
) -> Callable[[Sequence[str]], dict[str, Any] | None]:
    """A function from a text for each of the model's fields to what `Classifier.predict` adds to that row.

    It gives None for the rare row that must go as a table does. `classes` has, by label, the values to answer with.
    """
    # With nested labels or a shortlist, the labels work out their answers in numpy, as they do for a table.
    is_compiled = not nestings and not isinstance(model, ManyClasses)
    patterns, columns = model.bag_maker.patterns, _columns(labels, classes)
    pattern_places = [model.bag_maker.fields.index(field) for field in patterns.fields if patterns.patterns]
    blank = dict.fromkeys(key for keys in columns for key in keys[:2])

    def make_room() -> tuple[_Handle, Any, _Parts]:
        parts = _parts(model, labels, is_compiled)
        return _make_handle(parts), parts.answers.data, parts

    free_rooms = [make_room()]
    # Called so, a kernel does not first work out the types of its arguments.
    run = _answer.compile((typeof(free_rooms[0][0]), typeof(b""), typeof(b"")))

    def predict(cells: Sequence[str]) -> dict[str, Any] | None:
        try:
            text = _JOINT.join(cells).encode()
        except UnicodeEncodeError:
            return None
        matches = patterns.match_row([cells[at] for at in pattern_places]) if pattern_places else b""
        try:
            handle, found, parts = room = free_rooms.pop()
        except IndexError:  # Other threads are using them all.
            handle, found, parts = room = make_room()
        try:
            if not run(handle, text, matches):
                return None if text.strip(_BLANKS) else blank.copy()
            if not is_compiled:
                _answer_by_labels(model, nestings, labels, parts)
            answer: dict[str, Any] = {}
            for predicted, confidence, values, has_tags, at, condition, wanted in columns:
                if condition is not None and found[condition] != wanted:
                    answer[predicted] = answer[confidence] = None
                    continue
                if has_tags:
                    tags = found[at + _CLASSES : at + _CLASSES + found[at + _COUNT]]
                    answer[predicted] = TAG_JOINT.join([values[tag] for tag in tags]) or None
                else:
                    answer[predicted] = values[found[at + _CLASSES]]
                answer[confidence] = found[at] / _ROUNDING
            return answer
        finally:
            free_rooms.append(room)

    return predict


def _answer_places(labels: Mapping[str, Label]) -> list[int]:
    """Where each label's part of `_Parts.answers` starts, and where the last one ends."""
    return [0, *accumulate(_CLASSES + _ranks(label) for label in labels.values())]


def _ranks(label: Label) -> int:
    return min(label.tags.most_tags, len(label.classes)) if label.tags else 1


def _columns(labels: Mapping[str, Label], classes: Mapping[str, Sequence[Any]]) -> list[tuple[Any, ...]]:
    """For each label: its two keys, its values, whether they are tags, its place, and the class that it depends on."""
    places, columns = dict(zip(labels, _answer_places(labels), strict=False)), []
    for name, label in labels.items():
        condition = wanted = None
        if label.applies_when:
            other, value = label.applies_when
            condition, wanted = places[other] + _CLASSES, labels[other].classes.index(value)
        keys, values = (f"{name}_predicted", f"{name}_confidence"), label.classes if label.tags else classes[name]
        columns.append((*keys, values, bool(label.tags), places[name], condition, wanted))
    return columns


def _answer_by_labels(
    model: LinearModel[Any], nestings: Sequence[Nesting], labels: Mapping[str, Label], parts: _Parts
) -> None:
    row = parts.scores
    if isinstance(model, ManyClasses):
        row = model.shortlist(model.postings, model.links, Sparse(*parts.hits[:3]))
    scores = {name: row[:, columns] for name, columns in model.columns.items()}
    for nesting in nestings:
        scores |= nesting.apply(scores)
    for (name, label), at in zip(labels.items(), _answer_places(labels), strict=False):
        answers = label.answers(scores[name])
        given = answers.classes[0, : answers.counts[0]].tolist()
        own = [round(float(answers.confidence[0]) * _ROUNDING), len(given), *given]
        parts.answers[at : at + len(own)] = own


def _parts(model: LinearModel[Any], labels: Mapping[str, Label], is_compiled: bool) -> _Parts:
    places, offsets = _answer_places(labels), np.zeros(len(model.lookup.steps), np.float32)
    records = np.zeros(len(labels) if is_compiled else 0, _LABEL).view(np.recarray)
    for record, at, (name, label) in zip(records, places, labels.items(), strict=False):
        calibration, tags = label.calibration, label.tags
        record.start, record.stop, record.at = model.columns[name].start, model.columns[name].stop, at
        record.sharpness, record.slope, record.shift = (
            (tags or calibration).sharpness,
            calibration.slope,
            calibration.shift,
        )
        if tags:
            record.ranks, record.cut, record.may_be_empty = _ranks(label), tags.cut, tags.may_be_empty
            record.tag_slope, record.rivalry, record.tag_shift = tags.slope, tags.rivalry, tags.shift
            offsets[model.columns[name]] = tags.offsets
    maker, characters = model.bag_maker, character_table(model.bag_maker.keep_accents)
    bags, fields, classes = len(maker.records), len(maker.fields), len(model.lookup.steps)
    return _Parts(
        model.lookup,
        maker.records,
        model.weighting or PLAIN_SUM,
        records.view(_LABEL, np.ndarray),
        offsets,
        characters.filled,
        character_table(False).entries,
        lengths=np.empty(fields, np.uint32),
        words=room_for_tokens(np.empty(_MOST_BYTES, np.uint8), fields, characters.entries),
        terms=room_for_terms(_MOST_TERMS, bags),
        found=np.empty(_MOST_TERMS, np.uint32),
        scratch=Scratch.for_bags(bags),
        hits=room_for_hits(_MOST_HITS, 1),
        totals=np.empty(classes + WIDTH, np.float32),
        scores=np.empty((1, classes), np.float32),
        ranked=np.empty(places[-1], np.float32),
        answers=np.zeros(places[-1], np.int32),
    )


@kernel_with_gil
def _answer(handle: Any, cells: bytes, matches: bytes) -> bool:
    return _fill_answers(handle.parts, np.frombuffer(cells, np.uint8), np.frombuffer(matches, np.uint8))


@inlined
def _fill_answers(parts: _Parts, text: np.ndarray, matches: np.ndarray) -> bool:
    """False if the text is blank, is too long, holds the joint, or has characters that are not yet in the table."""
    if (
        len(text) > _MOST_BYTES
        or not _measure_cells(text, parts.lengths)
        or first_unfilled_page(text, parts.filled) >= 0
        or not has_token(text, 0, len(text), parts.plain_characters)
    ):
        return False
    lookup, recipes, rows = parts.lookup, parts.recipes, len(parts.scores)
    words = Tokens(parts.words.hashes, parts.words.offsets, parts.words.spans, text, parts.words.characters)
    split(parts.lengths, words)
    if most_terms(recipes, words.offsets, rows) + len(matches) > _MOST_TERMS:
        return False
    fill_terms(recipes, words, rows, matches, parts.terms)
    terms = Terms(parts.terms.keys, parts.terms.offsets, parts.terms.tokens)
    if look_up_terms(lookup, recipes, words, terms, parts.found) > _MOST_HITS:
        return False
    find_hits(lookup, recipes, parts.weighting, words, terms, parts.found, parts.scratch, parts.hits)
    add_hits(lookup, parts.hits, parts.totals, parts.scores)
    for place in range(len(parts.labels)):
        label = parts.labels[place]
        scores, answers = parts.scores[0, label["start"] : label["stop"]], parts.answers[label["at"] :]
        if label["ranks"]:
            confidence = _choose_tags(parts, label, scores, answers)
        else:
            answers[_CLASSES], sure, _ = weigh(scores, label["sharpness"], label["slope"], label["shift"], parts.totals)
            confidence = np.float64(sure)
        answers[0] = round(confidence * _ROUNDING)
    return True


@inlined
def _choose_tags(parts: _Parts, label: Any, scores: np.ndarray, answers: np.ndarray) -> float:
    """Write the tags into `answers`, and return the confidence in the whole set."""
    for tag in range(len(scores)):
        scores[tag] = scores[tag] * np.float32(label["sharpness"]) + parts.tag_offsets[label["start"] + tag]
    ranked, weights = parts.ranked[: label["ranks"]], (label["tag_slope"], label["rivalry"], label["tag_shift"])
    rank_tags(scores, weights, parts.totals, answers[_CLASSES:], ranked)
    answers[_COUNT] = count_given(ranked, label["cut"], label["may_be_empty"] != 0)
    return 1 / (1 + math.exp(-(label["slope"] * set_logit(ranked, answers[_COUNT]) + label["shift"])))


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
