"""Results in plain sentences, shared by the terminal and the reports."""

from collections.abc import Sequence
from typing import Any

NO_ANSWER = "(no answer)"
_NAMES_SHOWN = 5


def count(number: int, noun: str = "row") -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more


def interval(scores: dict[str, Any]) -> str:
    return "{:.1%} to {:.1%}".format(*scores["accuracy_interval"])


def leak_warning(scores: dict[str, Any]) -> str | None:
    leaked, rows = scores["rows_in_training"], scores["rows"]
    if not leaked:
        return None
    if leaked == rows:
        return "Every row was in the training data, so this score says nothing about new rows."
    return (
        f"{leaked:,} of the {rows:,} rows {'was' if leaked == 1 else 'were'} in the training data; "
        f"on the others, accuracy is {scores['accuracy_without_training_rows']:.1%}."
    )


def caveats(scores: dict[str, Any]) -> list[str]:
    """What a reader must know about which rows were scored, and how."""
    notes = {
        "unseen_label_rows": f"with a label that the model never saw ({listed(list(scores['unseen_labels']))})",
        "empty_predictions": "with no prediction",
    }
    left_out = {"no_consensus_rows": "labelled '-' (no consensus)", "unlabelled_rows": "with no label"}
    return [
        *filter(None, [leak_warning(scores)]),
        *(f"Counted as errors: {count(scores[key])} {note}." for key, note in notes.items() if scores[key]),
        *(f"Left out: {count(scores[key])} {note}." for key, note in left_out.items() if scores[key]),
    ]
