"""`ensemble`: several trained models joined into one."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tridic.classifier import Classifier, Label, ModelSource, TrainingFacts, as_classifier
from tridic.errors import InputError, UsageError
from tridic.evaluation.answers import clean_truth, expected_headers, labels_in, seen_rows
from tridic.evaluation.arguments import check_owners, name_each
from tridic.examples import Sources, as_sources
from tridic.files import PathLike, check_output
from tridic.messages import Message, notify, warn
from tridic.models.base import Settings
from tridic.models.calibration import Calibration
from tridic.models.combine.ensemble import Ensemble, Vote, fit_weights
from tridic.tables import ReadOptions, Source, find_column, read_table, shard_paths
from tridic.tables.labels import class_numbers, in_spelling_of
from tridic.tables.roles import Renames, Roles, check_renames, renames_for, source_name

# With no rows to measure on, the members' calibration is taken at its word: rows at least P sure are P right.
_STEPS = tuple(np.arange(999, 0, -1) / 1000)
_UNMEASURED = Calibration(thresholds=_STEPS, precisions=_STEPS)


class _Member(NamedTuple):
    name: str
    classifier: Classifier
    columns: dict[str, str]  # Its inputs and labels, to the ensemble's names for them.


def ensemble(
    models: Sequence[ModelSource] | Mapping[str, ModelSource],
    dev: Sources | None = None,
    *,
    weights: Sequence[float] | None = None,
    output: PathLike | None = None,
    renames: Renames | None = None,
    options: ReadOptions | None = None,
) -> Classifier:
    """Join trained models into one that averages their probabilities.

    Args:
        models: Two or more models or model files. A mapping gives them names.
        dev: Labelled rows that no model has learnt, to fit the weights and calibrate on.
        weights: One for each model. Without them and without `dev`, all count the same.
        output: The model file to write.
        renames: `MODEL:COLUMN` makes that member read another column for good; any other holds for `dev` alone.
        options: The encoding, separator or sheet to read `dev` with.
    """
    named, sources = name_each(models, "model"), [] if dev is None else as_sources(dev)
    if len(named) < 2:
        raise UsageError("ensemble-too-few", "an ensemble needs at least two models")
    if weights is not None and (len(weights) != len(named) or not all(0 < weight < np.inf for weight in weights)):
        raise UsageError(
            "ensemble-weights", "give one --weight above 0 for each of the {n} models, in their order", n=len(named)
        )
    if output is not None:
        check_output(output, [*(each.source for each in named), *(path for s in sources for path in shard_paths(s))])
    members: list[_Member] = []
    for each in named:
        own = {key: value for key, value in each.renames(renames).items() if (renames or {}).get(key) != value}
        members.append(_as_member(each.name, as_classifier(each.source), own, members))
    known = list(dict.fromkeys(name for member in members for pair in member.columns.items() for name in pair))
    check_renames(renames, known)
    check_owners(renames, [*named, *name_each(sources, "table")], known)
    node, joined = _join(members, weights)
    if sources:
        _fit_on(sources, node, joined, members, weights is None, renames, options)
    if output is not None:
        joined.save(output)
    return joined


def _as_member(name: str, classifier: Classifier, renames: Renames, earlier: Sequence[_Member]) -> _Member:
    own = [*classifier.roles.inputs, *classifier.labels]
    check_renames(renames, own)
    taken = [column for member in earlier for column in member.columns.values()]
    wanted = {column: renames.get(find_column(renames, column) or "", column) for column in own}
    return _Member(name, classifier, {column: find_column(taken, new) or new for column, new in wanted.items()})


def _join(members: Sequence[_Member], weights: Sequence[float] | None) -> tuple[Ensemble, Classifier]:
    roles = _joint_roles(members)
    node = Ensemble(Settings(), roles, [member.classifier.model for member in members])
    node.columns, node.votes, labels = [member.columns for member in members], {}, {}
    for name in dict.fromkeys(member.columns[own] for member in members for own in member.classifier.labels):
        labels[name], node.votes[name] = _joint_label(name, members)
        node.set_weights(name, [1.0 if weights is None else weights[vote.member] for vote in node.votes[name]])
    for name, label in labels.items():
        if label.applies_when:
            other, value = label.applies_when
            spelt = other, in_spelling_of(pl.Series([value]), labels[other].classes).item()
            labels[name] = label.model_copy(update={"applies_when": spelt})
    if all(len(votes) == 1 for votes in node.votes.values()):
        raise InputError(
            "ensemble-no-shared-label",
            "the models share no label (they answer {labels:all}); if two of these are the same, join them with "
            "--map MODEL:LABEL=OTHER",
            labels=list(labels),
        )
    rows = max(member.classifier.training.rows for member in members)
    seen = np.unique(np.concatenate([member.classifier.seen for member in members]))
    return node, Classifier(node, roles, labels, TrainingFacts(rows=rows, seed=0, has_dev=False), seen)


def _joint_roles(members: Sequence[_Member]) -> Roles:
    def gather(role: str) -> tuple[str, ...]:
        values = ((member, getattr(member.classifier.roles, role)) for member in members)
        owned = ((member, [value] if isinstance(value, str) else value or ()) for member, value in values)
        return tuple(dict.fromkeys(member.columns.get(name, name) for member, names in owned for name in names))

    for role in ("dialogue", "speaker"):
        if len(columns := gather(role)) > 1:
            raise InputError(
                "ensemble-roles-differ",
                "the models read --{role} from {columns:all}; unite them with --map MODEL:A=B",
                role=role,
                columns=columns,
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


def _joint_label(name: str, members: Sequence[_Member]) -> tuple[Label, list[Vote]]:
    counts: dict[str, int] = {}
    votes, condition = [], None
    for place, member in enumerate(members):
        for own, label in member.classifier.labels.items():
            if member.columns[own] != name:
                continue
            classes = in_spelling_of(pl.Series(label.classes), list(counts))
            if counts and not counts.keys() & set(classes):
                raise InputError(
                    "ensemble-no-shared-class",
                    "{model} shares no class of '{label}' with the models before it: it answers {own} and they "
                    "{others}; train all on one set of labels",
                    model=member.name,
                    label=name,
                    own=label.classes,
                    others=list(counts),
                )
            classes = classes if classes.is_unique().all() else pl.Series(label.classes)
            for each, count in zip(classes, label.counts, strict=True):
                counts[each] = max(count, counts.get(each, 0))
            places = class_numbers(classes, list(counts)).tolist()
            votes.append(Vote(member=place, label=own, places=places, calibration=label.calibration))
            if label.applies_when and not condition:
                condition = member.columns[label.applies_when[0]], label.applies_when[1]
    joint = Label(
        classes=tuple(counts),
        counts=tuple(counts.values()),
        calibration=_UNMEASURED,
        held_out_rows=0,
        held_out_accuracy=None,
        applies_when=condition,
    )
    return joint, votes


def _fit_on(
    sources: Sequence[Source],
    node: Ensemble,
    joined: Classifier,
    members: Sequence[_Member],
    weigh: bool,
    renames: Renames | None,
    options: ReadOptions | None,
) -> None:
    """Weigh the members, then calibrate their mean."""
    for name, (by_member, targets) in _dev_probabilities(sources, node, joined, renames, options).items():
        if weigh:
            node.set_weights(name, fit_weights(by_member, targets))
        scores = node.mix(name, by_member)
        measured: dict[str, Any] = {
            "held_out_rows": len(targets),
            "held_out_accuracy": float(np.mean(scores.argmax(axis=1) == targets)),
        }
        if (calibration := Calibration.fit(scores, targets)).thresholds:
            measured["calibration"] = calibration
        joined.labels[name] = joined.labels[name].model_copy(update=measured)
        for vote, own_probabilities in zip(node.votes[name], by_member, strict=True):
            alone = np.mean((own_probabilities.argmax(axis=1) == targets) & own_probabilities.any(axis=1))
            notify(
                "ensemble-member-weight",
                "{label}: {model} has weight {weight:.2f}; alone it gets {accuracy:.1%}.",
                label=name,
                model=members[vote.member].name,
                weight=vote.weight,
                accuracy=alone,
            )
    joined.training = joined.training.model_copy(update={"has_dev": True})


def _dev_probabilities(
    sources: Sequence[Source], node: Ensemble, joined: Classifier, renames: Renames | None, options: ReadOptions | None
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """By label, the members' probabilities and the right classes, for the rows that no member was trained on."""
    parts: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {}
    leaked = 0
    for source in sources:
        own, where = renames_for(source, renames), source_name(source)
        table = read_table(source, options, expect=expected_headers(joined, own))
        inputs, start = joined.roles.select(table, own, where), 0
        truths = {
            cells.name: class_numbers(clean_truth(cells, classes := joined.labels[cells.name].classes)[0], classes)
            for cells in labels_in(joined, table, own, where)
        }
        for batch in joined.batches([inputs]) if table.height else ():
            seen, by_member = seen_rows(joined, batch), node.member_probabilities(batch)
            for name, targets in truths.items():
                targets = targets[start : start + batch.height]
                if (usable := (targets >= 0) & ~seen & by_member[name].any(axis=(0, 2))).any():
                    parts.setdefault(name, []).append((by_member[name][:, usable], targets[usable]))
            leaked, start = leaked + int(seen.sum()), start + batch.height
    if not parts:
        advice = Message("ensemble-dev-advice", "give labelled rows that none has seen")
        if leaked:
            raise InputError(
                "ensemble-dev-seen", "--dev has only rows that a member was trained on; {advice}", advice=advice
            )
        raise InputError(
            "ensemble-dev-unknown", "--dev has no row with a label that the models know; {advice}", advice=advice
        )
    if leaked:
        warn("ensemble-dev-leak", "Left out: {n:row|rows} of --dev that a member was trained on.", n=leaked)
    return {
        name: (np.concatenate([part[0] for part in each], axis=1), np.concatenate([part[1] for part in each]))
        for name, each in parts.items()
    }
