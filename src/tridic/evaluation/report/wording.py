"""Results in plain sentences, shared by the terminal and the reports."""

from collections.abc import Sequence
from typing import Any

from tridic.messages import Message

NO_ANSWER = "(no answer)"
METRICS = {"accuracy": "accuracy", "micro_f1": "micro F1"}
_HARMLESS_LIFT = 0.01


def count(number: int, noun: str = "row") -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str]) -> str:
    return str(Message("names-listed", "{names}", names=list(names)))


def metric(scores: dict[str, Any]) -> str:
    """The key of the figure to go by."""
    return "micro_f1" if "micro_f1" in scores else "accuracy"


def main_score(scores: dict[str, Any]) -> float:
    return scores[metric(scores)]


def interval(scores: dict[str, Any]) -> str:
    return "{:.1%} to {:.1%}".format(*scores[f"{metric(scores)}_interval"])


def cell(text: str | None) -> str:
    """A label or an answer."""
    return NO_ANSWER if text is None else text or "(no tags)"


def tag_figures(scores: dict[str, Any]) -> str:
    return (
        "Of the tags given, {micro_precision:.1%} are right; of the true tags, {micro_recall:.1%} are found. "
        "Precision at 1 is {precision_at_1:.1%}, and at 5 {precision_at_5:.1%}. "
        "The whole set is right for {accuracy:.1%} of the rows."
    ).format(**scores)


def probability(share: float) -> str:
    return "under 0.1%" if share < 0.001 else "over 99.9%" if share > 0.999 else f"{share:.1%}"


def is_lifted(scores: dict[str, Any]) -> bool:
    """Whether rows that were in training raise the score enough to mislead."""
    honest = scores[f"{metric(scores)}_without_training_rows"]
    return honest is None or main_score(scores) - honest > _HARMLESS_LIFT


def leak_warning(scores: dict[str, Any]) -> str | None:
    leaked, rows = scores["rows_in_training"], scores["rows"]
    if not leaked:
        return None
    if leaked == rows:
        return "Every row was in the training data, so this score says nothing about new rows."
    return (
        f"{leaked:,} of the {rows:,} rows {'was' if leaked == 1 else 'were'} in the training data; "
        f"on the others, {METRICS[metric(scores)]} is {scores[metric(scores) + '_without_training_rows']:.1%}."
    )


def caveats(scores: dict[str, Any]) -> list[str]:
    """What a reader must know about which rows were scored, and how."""
    noun = "label" if metric(scores) == "accuracy" else "tag"
    notes = {
        "unseen_label_rows": f"with a {noun} that the model never saw ({listed(list(scores['unseen_labels']))})",
        "empty_predictions": "with no prediction",
    }
    left_out = {"no_consensus_rows": "labelled '-' (no consensus)", "unlabelled_rows": "with no label"}
    return [
        *filter(None, [leak_warning(scores)]),
        *(f"Counted as errors: {count(scores[key])} {note}." for key, note in notes.items() if scores[key]),
        *(f"Left out: {count(scores[key])} {note}." for key, note in left_out.items() if scores[key]),
    ]


def points(difference: float) -> str:
    size = 100 * abs(difference)
    return f"{size:.2f} points" if 0 < size < 0.1 else f"{size:.1f} points"


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def size(model_bytes: float | None) -> str:
    if model_bytes is None:
        return "-"
    return f"{model_bytes / 1e6:.1f} MB" if model_bytes >= 1e5 else f"{model_bytes / 1e3:.0f} kB"


def oriented(pair: dict[str, Any]) -> dict[str, Any]:
    """A pair with the model that scored higher as `a`."""
    if pair["difference"] >= 0:
        return pair
    turned = pair | {"a": pair["b"], "b": pair["a"], "difference": -pair["difference"]}
    if "only_a_right" in pair:
        return turned | {"only_a_right": pair["only_b_right"], "only_b_right": pair["only_a_right"]}
    return turned | {"difference_interval": [-end for end in reversed(pair["difference_interval"])]}


def verdict(scores: dict[str, float], pairs: Sequence[dict[str, Any]], metric: str) -> str:
    """Who leads, and whether that is more than chance."""
    best, *others = sorted(scores, key=lambda name: -scores[name])
    gets = ("gets {:.1%} of the rows right" if metric == "accuracy" else "has a micro F1 of {:.1%}").format(
        scores[best]
    )
    if not others:
        return f"“{best}” {gets}."
    decided = [{pair["a"], pair["b"]} for pair in pairs if pair["significant"]]
    if close := [f"“{name}” ({scores[name]:.1%})" for name in others if {best, name} not in decided]:
        return f"No clear winner: “{best}” {gets}, but cannot be told from {listed(close)}."
    return (
        f"“{best}” is {'the best' if len(others) > 1 else 'better'}: it {gets}, "
        f"{points(scores[best] - scores[others[0]])} more than “{others[0]}”, and that is more than chance."
    )


def comparison_verdict(result: dict[str, Any]) -> str:
    return verdict(
        {name: figures["mean"] for name, figures in result["candidates"].items()}, result["pairs"], result["metric"]
    )


def set_metric(found: dict[str, Any]) -> str:
    return metric(found["models"][found["best"]])


def set_verdict(found: dict[str, Any]) -> str:
    """For one test set of a matrix."""
    if spoilt := _trained_on(found):
        return f"These scores are too high to go by: many of the rows were in the training data of {listed(spoilt)}."
    return verdict(
        {name: main_score(scores) for name, scores in found["models"].items()}, found["pairs"], set_metric(found)
    )


def matrix_verdict(tests: dict[str, Any]) -> str:
    if len(tests) == 1:
        return set_verdict(*tests.values())
    leads: dict[str, list[str]] = {}
    if not (fair := {test: found for test, found in tests.items() if not _trained_on(found)}):
        return "These scores are too high to go by: every test set has many rows that a model was trained on."
    for test, found in fair.items():
        leads.setdefault(found["best"], []).append(f"{test} ({main_score(found['models'][found['best']]):.1%})")
    (first, won), *others = leads.items()
    parts = [f"“{first}” scores highest on {listed(won)}", *(f"“{name}” on {listed(won)}" for name, won in others)]
    contested = [found for found in fair.values() if found["pairs"]]
    close = sum(
        any(found["best"] in (pair["a"], pair["b"]) and not pair["significant"] for pair in found["pairs"])
        for found in contested
    )
    doubt = f" On {close} of these the lead could be chance." if close else ""
    spoilt = [test for test in tests if test not in fair]
    return "; ".join(parts) + "." + doubt + (f" Scores on {listed(spoilt)} are too high to go by." if spoilt else "")


def _trained_on(found: dict[str, Any]) -> list[str]:
    return [f"“{name}”" for name, scores in found["models"].items() if is_lifted(scores)]


def set_caveats(found: dict[str, Any]) -> list[str]:
    """The caveats of a test set's models, each said once."""
    holders: dict[str, list[str]] = {}
    for name, scores in found["models"].items():
        for note in caveats(scores):
            holders.setdefault(note, []).append(name)
    return [
        note if len(names) == len(found["models"]) else f"{listed(names)}: {note}" for note, names in holders.items()
    ]


def overlap(found: dict[str, Any]) -> str:
    share = {
        key: f"{found[key] / found['rows']:.1%}" for key in ("all_right", "some_right", "none_right", "same_mistake")
    }
    return (
        "Every model is right on {all_right} of the rows, only some on {some_right} and none on {none_right}. "
        "On {same_mistake} of the rows they all make the same mistake."
    ).format(**share)
