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
from tridic.models.linear.lookup import Lookup, add_hits, find_hits
from tridic.models.linear.model import LinearModel
from tridic.models.linear.terms import make_terms
from tridic.models.linear.weighting import PLAIN_SUM, Weighting
from tridic.models.softmax import weigh
from tridic.tables.tags import JOINT as TAG_JOINT
from tridic.text.characters import character_table
from tridic.text.tokens import first_unfilled_page, has_token, split

_JOINT = "\0"  # Between a row's cells.
_LONGEST_ROW = 200_000  # In bytes. Longer ones go as a table does, which lets other threads run meanwhile.
_BLANKS = b"\0 \t\r\n"
_ROUNDING = 1e4
_LABEL = np.dtype([("start", "i8"), ("stop", "i8"), ("sharpness", "f8"), ("slope", "f8"), ("shift", "f8")])


class _Parts(NamedTuple):
    lookup: Lookup
    recipes: np.ndarray
    weighting: Weighting
    labels: np.ndarray
    field_count: int
    characters: np.ndarray
    filled: np.ndarray
    plain_characters: np.ndarray  # Without accents, which is how blank rows are told.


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
    handle, patterns = _make_handle(_parts(model, labels)), model.bag_maker.patterns
    pattern_places = [model.bag_maker.fields.index(field) for field in patterns.fields if patterns.patterns]
    columns: list[Any] = [tuple(_Columns.of(name, labels, classes[name])) for name in labels]  # These unpack faster.
    blank = dict.fromkeys(key for own in columns for key in own[:2])
    # Where an answer is not simply the class with the best score, the label works it out from the scores.
    is_plain = not model.nestings and not any(label.tags for label in labels.values())
    # Called so, a kernel does not first work out the types of its arguments.
    run = (_best_classes if is_plain else _scores).compile((typeof(handle), typeof(b""), typeof(b"")))

    def predict(cells: Sequence[str]) -> dict[str, Any] | None:
        try:
            text = _JOINT.join(cells).encode()
        except UnicodeEncodeError:
            return None
        if len(text) > _LONGEST_ROW:
            return None
        found = run(handle, text, patterns.match_row([cells[at] for at in pattern_places]) if pattern_places else b"")
        if not len(found):
            return None if text.strip(_BLANKS) else blank.copy()
        if not is_plain:
            found = _from_scores(model, labels, found)
        answer = {}
        for predicted, confidence, values, place, condition, wanted in columns:
            if condition is None or found[condition] == wanted:
                answer[predicted], answer[confidence] = values[found[place]], found[place + 1] / _ROUNDING
            else:
                answer[predicted] = answer[confidence] = None
        return answer

    return predict


def _from_scores(model: LinearModel[Any], labels: Mapping[str, Label], row: np.ndarray) -> list[Any]:
    """What `_best_classes` gives, with a list of classes for a label of tags."""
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
    """A label's keys in the answer, and how to fill them from what `_best_classes` gives."""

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
    return _Parts(
        model.lookup,
        maker.records,
        model.weighting or PLAIN_SUM,
        np.array(records, _LABEL),
        len(maker.fields),
        characters.entries,
        characters.filled,
        character_table(False).entries,
    )


@kernel_with_gil
def _scores(handle: Any, cells: bytes, matches: bytes) -> np.ndarray:
    """One row by classes. No row if the text is blank, holds the joint, or has characters not yet in the table."""
    parts, text = handle.parts, np.frombuffer(cells, np.uint8)
    lengths = np.empty(parts.field_count, np.uint32)
    if (
        not _measure_cells(text, lengths)
        or first_unfilled_page(text, parts.filled) >= 0
        or not has_token(text, 0, len(text), parts.plain_characters)
    ):
        return np.empty((0, 0), np.float32)
    words = split(text, lengths, parts.characters)
    terms = make_terms(parts.recipes, words, 1, np.frombuffer(matches, np.uint8))
    return add_hits(parts.lookup, find_hits(parts.lookup, parts.recipes, parts.weighting, words, terms))


@kernel_with_gil
def _best_classes(handle: Any, cells: bytes, matches: bytes) -> list[int]:
    """For each label in turn, the best class and its confidence in units of the last decimal.

    A list, since numba takes a microsecond to hand an array to Python.
    """
    scores, labels = _scores(handle, cells, matches), handle.parts.labels
    found, rivals = [0] * (2 * len(labels) * len(scores)), np.empty(scores.shape[1], np.float32)
    for place in range(len(found) // 2):
        label = labels[place]
        own = scores[0, label["start"] : label["stop"]]
        found[2 * place], confidence, _ = weigh(own, label["sharpness"], label["slope"], label["shift"], rivals)
        found[2 * place + 1] = round(np.float64(confidence) * _ROUNDING)
    return found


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
