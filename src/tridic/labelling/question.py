"""A row as it is put to a labeller."""

from dataclasses import dataclass, field

import numpy as np

from tridic.classifier import Classifier
from tridic.labelling.pool import Pool
from tridic.pipeline.memory.state import STATE
from tridic.pipeline.memory.store import Cells

_SUGGESTIONS = 3
_WORTH_A_LOOK, _LIKELY, _FEWEST_TO_TRUST = 0.05, 0.85, 15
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
    defaults: Cells = field(default_factory=dict)  # The suggestions that are likely right.
    answered: Cells | None = None  # When looking back, the answer that was given.


def guess_and_suggest(classifier: Classifier | None, pool: Pool, row: int) -> tuple[Cells, dict[str, list[Suggestion]]]:
    """By label, the model's answer, and those of its likeliest few that are worth a look."""
    if classifier is None:
        return {}, {}
    rows, guess, suggestions = pool.with_context([row]), Cells(), {}
    scores, place = classifier.model.joint_scores(pool.inputs[rows]), int(np.searchsorted(rows, row))
    for name in (name for name in pool.assignment.profile.classes if name in classifier.labels):
        label = classifier.labels[name]
        answers = label.answers(scores[name][place : place + 1], _SUGGESTIONS)
        ranked = zip(answers.classes[0, :_SUGGESTIONS], answers.probabilities[0].tolist(), strict=False)
        guess[name] = label.cells(answers)[0]
        suggestions[name] = [Suggestion(label.classes[at], share) for at, share in ranked if share >= _WORTH_A_LOOK]
    return guess, suggestions


def likely_answers(classifier: Classifier | None, suggestions: dict[str, list[Suggestion]]) -> Cells:
    """The suggestions that may be taken with one key. A model of a few rows cannot tell how sure it is."""
    return {
        name: likeliest[0].value
        for name, likeliest in suggestions.items()
        if classifier and likeliest and likeliest[0].confidence >= _LIKELY
        if classifier.labels[name].held_out_rows >= _FEWEST_TO_TRUST
    }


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
