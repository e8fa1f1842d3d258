"""A linear model's answers for one row, as a dict, with no data frame on the way."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tridic.models.base import Model
from tridic.models.label import Label
from tridic.models.linear.model import LinearModel
from tridic.models.linear.row_kernels import CLASSES, COUNT, JOINT, MOST_BYTES, ROUNDING, Room, answer_places, make_room
from tridic.tables.tags import JOINT as TAG_JOINT

_BLANKS = b"\0 \t\r\n"


def row_scorer(model: Model[Any]) -> LinearModel[Any] | None:
    """The one linear node that scores all the labels from the text as it stands, if there is such a node."""
    if isinstance(model, LinearModel) and not model.columns and len(model.children) == 1:
        model = model.children[0]
    if not isinstance(model, LinearModel) or model.children or model.bag_maker.lemmas:
        return None
    return model if model.bag_maker.fields == list(model.roles.fields) else None


def row_predictor(
    model: LinearModel[Any], labels: Mapping[str, Label], classes: Mapping[str, Sequence[Any]]
) -> Callable[[Sequence[str]], dict[str, Any] | None]:
    """A function from a text for each of the model's fields to what `Classifier.predict` adds to that row.

    It gives None for the rare row that must go as a table does. `classes` has, by label, the values to answer with.
    """
    patterns, columns, is_nested = model.bag_maker.patterns, _columns(labels, classes), bool(model.nestings)
    pattern_places = [model.bag_maker.fields.index(field) for field in patterns.fields if patterns.patterns]
    blank = dict.fromkeys(key for keys in columns for key in keys[:2])
    free_rooms = [make_room(model, labels, is_nested)]

    def predict(cells: Sequence[str]) -> dict[str, Any] | None:
        try:
            text = JOINT.join(cells).encode()
        except UnicodeEncodeError:
            return None
        if (size := len(text)) > MOST_BYTES:
            return None
        try:
            room = free_rooms.pop()
        except IndexError:  # Other threads are using them all.
            room = make_room(model, labels, is_nested)
        try:
            room.text[:size], room.size[0] = text, size
            if pattern_places:
                room.matches[:] = patterns.match_row([cells[at] for at in pattern_places])
            if not room.answer():
                return None if text.strip(_BLANKS) else blank.copy()
            if is_nested:
                _answer_jointly(model, labels, room)
            found, answer = room.answers, blank.copy()
            for predicted, confidence, values, has_tags, at, condition, wanted in columns:
                if condition is None or found[condition] == wanted:
                    answer[confidence] = found[at] / ROUNDING
                    if has_tags:
                        tags = found[at + CLASSES : at + CLASSES + found[at + COUNT]]
                        answer[predicted] = TAG_JOINT.join([values[tag] for tag in tags]) or None
                    else:
                        answer[predicted] = values[found[at + CLASSES]]
            return answer
        finally:
            free_rooms.append(room)

    return predict


def _columns(labels: Mapping[str, Label], classes: Mapping[str, Sequence[Any]]) -> list[tuple[Any, ...]]:
    """For each label: its two keys, its values, whether they are tags, its place, and the class that it depends on."""
    places, columns = dict(zip(labels, answer_places(labels), strict=False)), []
    for name, label in labels.items():
        condition = wanted = None
        if label.applies_when:
            other, value = label.applies_when
            condition, wanted = places[other] + CLASSES, labels[other].classes.index(value)
        keys, values = (f"{name}_predicted", f"{name}_confidence"), label.classes if label.tags else classes[name]
        columns.append((*keys, values, bool(label.tags), places[name], condition, wanted))
    return columns


def _answer_jointly(model: LinearModel[Any], labels: Mapping[str, Label], room: Room) -> None:
    """Nested labels work out their answers in numpy, as they do for a table."""
    scores = {name: room.scores[:, columns] for name, columns in model.columns.items()}
    for nesting in model.nestings:
        scores |= nesting.apply(scores)
    for (name, label), start in zip(labels.items(), answer_places(labels), strict=False):
        answers = label.answers(scores[name])
        given = answers.classes[0, : answers.counts[0]].tolist()
        for at, number in enumerate([round(float(answers.confidence[0]) * ROUNDING), len(given), *given], start):
            room.answers[at] = number
