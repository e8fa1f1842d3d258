"""The columns, labels and classes of an ensemble, made from those of its members."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from tridic.classifier import Classifier, Label, TrainingFacts
from tridic.errors import InputError, listed
from tridic.models.base import Settings
from tridic.models.calibration import Calibration
from tridic.models.combine.ensemble import Ensemble, Voice
from tridic.tables import find_column
from tridic.tables.labels import class_numbers, in_spelling_of
from tridic.tables.roles import Renames, Roles, check_renames

# With no rows to measure on, the members' calibration is taken at its word: rows at least P sure are P right.
_STEPS = tuple(np.arange(999, 0, -1) / 1000)
_AT_ITS_WORD = Calibration(thresholds=_STEPS, precisions=_STEPS)


class Member(NamedTuple):
    name: str
    classifier: Classifier
    columns: dict[str, str]  # Its inputs and labels, to the ensemble's names for them.


def enlist(name: str, classifier: Classifier, renames: Renames, earlier: Sequence[Member]) -> Member:
    own = [*classifier.roles.inputs, *classifier.labels]
    check_renames(renames, own)
    taken = [column for member in earlier for column in member.columns.values()]
    wanted = {column: renames.get(find_column(renames, column) or "", column) for column in own}
    return Member(name, classifier, {column: find_column(taken, new) or new for column, new in wanted.items()})


def join(members: Sequence[Member], weights: Sequence[float] | None) -> tuple[Ensemble, Classifier]:
    roles = _joint_roles(members)
    node = Ensemble(Settings(), roles, [member.classifier.model for member in members])
    node.columns, node.voices, labels = [member.columns for member in members], {}, {}
    for name in dict.fromkeys(member.columns[own] for member in members for own in member.classifier.labels):
        labels[name], node.voices[name] = _joint_label(name, members)
        node.set_weights(name, [1.0 if weights is None else weights[voice.member] for voice in node.voices[name]])
    for name, label in labels.items():
        if label.applies_when:
            other, value = label.applies_when
            spelt = other, in_spelling_of(pl.Series([value]), labels[other].classes).item()
            labels[name] = label.model_copy(update={"applies_when": spelt})
    if all(len(voices) == 1 for voices in node.voices.values()):
        raise InputError(
            f"the models share no label (they answer {', '.join(labels)}); "
            "if two of these are the same, join them with --map MODEL:LABEL=OTHER"
        )
    rows = max(member.classifier.training.rows for member in members)
    seen = np.unique(np.concatenate([member.classifier.seen for member in members]))
    return node, Classifier(node, roles, labels, TrainingFacts(rows=rows, seed=0, has_dev=False), seen)


def _joint_roles(members: Sequence[Member]) -> Roles:
    def gather(role: str) -> tuple[str, ...]:
        values = ((member, getattr(member.classifier.roles, role)) for member in members)
        owned = ((member, [value] if isinstance(value, str) else value or ()) for member, value in values)
        return tuple(dict.fromkeys(member.columns.get(name, name) for member, names in owned for name in names))

    for role in ("dialogue", "speaker"):
        if len(columns := gather(role)) > 1:
            raise InputError(
                f"the models read the {role} from {' and '.join(columns)}; unite them with --map MODEL:A=B"
            )
    aliases: dict[str, tuple[str, ...]] = {}
    pair, required = gather("pair")[:2], set()
    names = tuple(name for name in gather("names") if name not in pair)
    for _, classifier, renamed in reversed(members):
        aliases |= {name: others for name, others in classifier.roles.aliases.items() if renamed.get(name) == name}
        required |= {renamed[name] for name in classifier.roles.inputs if name not in classifier.roles.optional}
    return Roles.of(
        text=[name for name in gather("fields") if name not in (*pair, *names)],
        names=names,
        pair=pair,
        **{role: next(iter(gather(role)), None) for role in ("dialogue", "speaker", "group")},
    ).model_copy(update={"aliases": aliases, "optional": tuple(n for n in gather("optional") if n not in required)})


def _joint_label(name: str, members: Sequence[Member]) -> tuple[Label, list[Voice]]:
    counts: dict[str, int] = {}
    voices, condition = [], None
    for place, member in enumerate(members):
        for own, label in member.classifier.labels.items():
            if member.columns[own] != name:
                continue
            classes = in_spelling_of(pl.Series(label.classes), list(counts))
            if counts and not counts.keys() & set(classes):
                raise InputError(
                    f"{member.name} shares no class of '{name}' with the models before it: it answers "
                    f"{listed(label.classes)} and they {listed(list(counts))}; "
                    "train all on one set of labels"
                )
            classes = classes if classes.is_unique().all() else pl.Series(label.classes)
            for each, count in zip(classes, label.counts, strict=True):
                counts[each] = max(count, counts.get(each, 0))
            places = class_numbers(classes, list(counts)).tolist()
            voices.append(Voice(member=place, label=own, places=places, calibration=label.calibration))
            if label.applies_when and not condition:
                condition = member.columns[label.applies_when[0]], label.applies_when[1]
    joint = Label(
        classes=tuple(counts),
        counts=tuple(counts.values()),
        calibration=_AT_ITS_WORD,
        held_out_rows=0,
        held_out_accuracy=None,
        applies_when=condition,
    )
    return joint, voices
