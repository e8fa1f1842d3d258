"""A row as it is put to a labeller."""

from dataclasses import dataclass

import numpy as np

from tridic.classifier import Classifier
from tridic.labelling.pool import Pool
from tridic.pipeline.memory.state import STATE
from tridic.pipeline.memory.store import Cells

_SUGGESTIONS = 3
_TURNS_AROUND = 3


@dataclass(frozen=True)
class Suggestion:
    value: str
    confidence: float


@dataclass(frozen=True)
class Turn:
    speaker: str | None
    text: str


@dataclass(frozen=True)
class Question:
    key: str
    fields: dict[str, str]  # What the model reads.
    details: dict[str, str]  # The row's other cells.
    given: Cells  # The labels that the row has already, which are not asked.
    speaker: str | None
    before: list[Turn]
    after: list[Turn]
    is_random: bool
    was_skipped: bool
    suggestions: dict[str, list[Suggestion]]  # By label, the likeliest first; none for a random row.


def guess_and_suggest(classifier: Classifier | None, pool: Pool, row: int) -> tuple[Cells, dict[str, list[Suggestion]]]:
    """By label, the model's answer, and its likeliest few."""
    if classifier is None:
        return {}, {}
    rows = pool.with_context([row])
    suggestions = {}
    for name, probabilities in classifier.probabilities(pool.inputs[rows]).items():
        if name in pool.assignment.profile.classes:
            own, classes = probabilities[np.searchsorted(rows, row)], classifier.labels[name].classes
            suggestions[name] = [Suggestion(classes[at], float(own[at])) for at in np.argsort(-own)[:_SUGGESTIONS]]
    return {name: likeliest[0].value for name, likeliest in suggestions.items()}, suggestions


def make_question(
    pool: Pool, row: int, is_random: bool, was_skipped: bool, suggestions: dict[str, list[Suggestion]]
) -> Question:
    profile, cells = pool.assignment.profile, pool.assignment.table.slice(row, 1)
    roles, inputs = profile.roles, profile.shown(cells).row(0, named=True)
    headers = {roles.locate(name, cells.columns) for name in roles.inputs}

    def turn(number: int) -> Turn:
        said = pool.inputs.row(number, named=True)
        return Turn(said.get(roles.speaker or ""), " ".join(filter(None, (said[name] for name in roles.fields))))

    near = [number for number in pool.with_context([row]).tolist() if abs(number - row) <= _TURNS_AROUND]
    fields = {name: inputs[name] for name in profile.shown_fields if inputs[name]}
    others = {header: cell for header, cell in cells.row(0, named=True).items() if cell and header not in headers}
    return Question(
        key=pool.keys[row],
        fields=fields,
        details={header: cell for header, cell in others.items() if not _gives_away(header, pool)},
        given=pool.given(row),
        speaker=turn(row).speaker,
        before=[turn(number) for number in near if number < row],
        after=[turn(number) for number in near if number > row],
        is_random=is_random,
        was_skipped=was_skipped,
        suggestions={} if is_random else suggestions,
    )


def _gives_away(header: str, pool: Pool) -> bool:
    """The input may be a model's output, whose columns would be a suggestion on rows that must have none."""
    return header in ("reason", STATE) or header.startswith(
        tuple(f"{name}_" for name in pool.assignment.profile.classes)
    )
