"""A linear model's answers for one row, in a single call of compiled code.

The steps are the kernels that score a table. What this adds is a way in and out that needs no data frame.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeGuard

import numpy as np
from numba import typeof, types
from numba.experimental import structref

from tridic.kernels import inlined, kernel_with_gil
from tridic.models.base import Model
from tridic.models.label import Label
from tridic.models.linear.lanes import WIDTH
from tridic.models.linear.lookup import Hits, Lookup, Scratch, add_hits, find_hits, look_up_terms, room_for_hits
from tridic.models.linear.model import LinearModel
from tridic.models.linear.terms import Terms, TermsRoom, fill_terms, most_terms, room_for_terms
from tridic.models.linear.weighting import PLAIN_SUM, Weighting
from tridic.models.softmax import weigh
from tridic.tables.tags import JOINT as TAG_JOINT
from tridic.text.characters import character_table
from tridic.text.tokens import Tokens, first_unfilled_page, has_token, room_for_tokens, split

_JOINT = "\0"  # Between a row's cells.
# A row that needs more room goes as a table does. The room costs memory only as far as it has been used.
_MOST_BYTES, _MOST_TERMS, _MOST_HITS = 100_000, 100_000, 500_000
_BLANKS = b"\0 \t\r\n"
_ROUNDING = 1e4
_LABEL = np.dtype([("start", "i8"), ("stop", "i8"), ("sharpness", "f8"), ("slope", "f8"), ("shift", "f8")])


class _Parts(NamedTuple):
    lookup: Lookup
    recipes: np.ndarray
    weighting: Weighting
    labels: np.ndarray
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
    answers: np.ndarray  # For each label in turn, its best class, and the confidence in units of the last decimal.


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


def _make_room(model: LinearModel[Any], labels: Mapping[str, Label]) -> tuple[_Handle, Any, np.ndarray]:
    parts = _parts(model, labels)
    return _make_handle(parts), parts.answers.data, parts.scores


def can_predict_rows(model: Model[Any]) -> TypeGuard[LinearModel[Any]]:
    if not isinstance(model, LinearModel) or model.children or not isinstance(model.lookup, Lookup):
        return False
    return not model.bag_maker.lemmas and model.bag_maker.fields == list(model.roles.fields)


def row_predictor(
    model: LinearModel[Any], labels: Mapping[str, Label], classes: Mapping[str, Sequence[Any]]
) -> Callable[[Sequence[str]], dict[str, Any] | None]:
    """A function from a text for each of the model's fields to what `Classifier.predict` adds to that row.

    It gives None for the rare row that must go as a table does. `classes` has, by label, the values to answer with.
    """
    free_rooms, patterns = [_make_room(model, labels)], model.bag_maker.patterns
    pattern_places = [model.bag_maker.fields.index(field) for field in patterns.fields if patterns.patterns]
    columns: list[Any] = [tuple(_Columns.of(name, labels, classes[name])) for name in labels]  # These unpack faster.
    blank = dict.fromkeys(key for keys in columns for key in keys[:2])
    # Where an answer is not simply the class with the best score, the label works it out from the scores.
    is_plain = not model.nestings and not any(label.tags for label in labels.values())
    # Called so, a kernel does not first work out the types of its arguments.
    run = _answer.compile((typeof(free_rooms[0][0]), typeof(b""), typeof(b"")))

    def predict(cells: Sequence[str]) -> dict[str, Any] | None:
        try:
            text = _JOINT.join(cells).encode()
        except UnicodeEncodeError:
            return None
        matches = patterns.match_row([cells[at] for at in pattern_places]) if pattern_places else b""
        try:
            handle, found, scores = room = free_rooms.pop()
        except IndexError:  # Other threads are using them all.
            handle, found, scores = room = _make_room(model, labels)
        try:
            if not run(handle, text, matches):
                return None if text.strip(_BLANKS) else blank.copy()
            if not is_plain:
                found = _from_scores(model, labels, scores)
            answer = {}
            for predicted, confidence, values, place, condition, wanted in columns:
                if condition is None or found[condition] == wanted:
                    answer[predicted], answer[confidence] = values[found[place]], found[place + 1] / _ROUNDING
                else:
                    answer[predicted] = answer[confidence] = None
            return answer
        finally:
            free_rooms.append(room)

    return predict


def _from_scores(model: LinearModel[Any], labels: Mapping[str, Label], row: np.ndarray) -> list[Any]:
    """`_Parts.answers`, with a list of classes for a label of tags."""
    scores = {name: row[:, columns] for name, columns in model.columns.items()}
    for nesting in model.nestings:
        scores |= nesting.apply(scores)
    found = []
    for name, label in labels.items():
        answers = label.answers(scores[name])
        given = answers.classes[0, : answers.counts[0]].tolist()
        found += [given if label.tags else given[0], round(float(answers.confidence[0]) * _ROUNDING)]
    return found


class _Columns(NamedTuple):
    """A label's keys in the answer, and how to fill them from `_Parts.answers`."""

    predicted: str
    confidence: str
    classes: "Sequence[Any] | _TagCells"
    place: int
    condition: int | None  # The place of a label that must have the class `wanted`.
    wanted: int | None

    @classmethod
    def of(cls, name: str, labels: Mapping[str, Label], values: Sequence[Any]) -> "_Columns":
        label, places, condition, wanted = labels[name], list(labels), None, None
        if label.applies_when:
            other, value = label.applies_when
            condition, wanted = 2 * places.index(other), labels[other].classes.index(value)
        classes = _TagCells(label.classes) if label.tags else values
        return cls(f"{name}_predicted", f"{name}_confidence", classes, 2 * places.index(name), condition, wanted)


class _TagCells:
    def __init__(self, names: Sequence[str]) -> None:
        self._names = names

    def __getitem__(self, tags: Sequence[int]) -> str | None:
        return TAG_JOINT.join([self._names[tag] for tag in tags]) or None


def _parts(model: LinearModel[Any], labels: Mapping[str, Label]) -> _Parts:
    records = []
    for name, label in labels.items():
        columns, calibration = model.columns[name], label.calibration
        records.append((columns.start, columns.stop, calibration.sharpness, calibration.slope, calibration.shift))
    maker, characters = model.bag_maker, character_table(model.bag_maker.keep_accents)
    bags, fields, classes = len(maker.records), len(maker.fields), len(model.lookup.steps)
    return _Parts(
        model.lookup,
        maker.records,
        model.weighting or PLAIN_SUM,
        np.array(records, _LABEL),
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
        answers=np.empty(2 * len(labels), np.int64),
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
        own = parts.scores[0, label["start"] : label["stop"]]
        best, confidence, _ = weigh(own, label["sharpness"], label["slope"], label["shift"], parts.totals)
        parts.answers[2 * place], parts.answers[2 * place + 1] = best, round(np.float64(confidence) * _ROUNDING)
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
