"""`ensemble`: several trained models joined into one."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from tridic.classifier import Classifier, ModelSource, TrainingFacts, as_classifier
from tridic.errors import InputError, UsageError
from tridic.evaluation.answers import clean_truth, expected_headers, inputs_in, labels_in, seen_rows
from tridic.evaluation.arguments import check_owners, name_each
from tridic.examples import Sources, optional_sources
from tridic.files import PathLike, check_output
from tridic.messages import Message, notify, warn
from tridic.models.base import Settings
from tridic.models.calibration import Calibration
from tridic.models.combine.ensemble import Ensemble, Tally, Vote, fit_weights
from tridic.models.label import Label
from tridic.models.recalibration import plain_tags, recalibrated, truth_matrix
from tridic.models.tagging import TagCalibration, has_tags
from tridic.models.trees import Nesting, Tree, find_separator
from tridic.tables import ReadOptions, Source, find_column, read_table, shard_paths
from tridic.tables.labels import class_numbers, in_spelling_of
from tridic.tables.roles import Renames, Roles, check_renames, renames_for, source_name

# With no rows to measure on, the members' calibration is taken at its word: rows at least P sure are P right.
_STEPS = tuple(np.arange(999, 0, -1) / 1000)
_UNMEASURED = Calibration(thresholds=_STEPS, precisions=_STEPS)
_HELD_OUT_FIGURES = {"held_out_rows", "held_out_accuracy", "held_out_f1"}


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
    named, sources = name_each(models, "model"), optional_sources(dev)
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
    node.nestings = _shared_nestings(members, node, labels)
    rows = max(member.classifier.training.rows for member in members)
    seen = np.unique(np.concatenate([member.classifier.seen for member in members]))
    # A member that has learnt all that the others have can tell which rows have unfamiliar words.
    novelties = (
        classifier.novelty.by_words_alone()
        for _, classifier, columns in members
        if classifier.novelty and len(classifier.seen) == len(seen) and list(columns) == list(columns.values())
    )
    facts = TrainingFacts(rows=rows, seed=0, has_dev=False)
    return node, Classifier(node, roles, labels, facts, seen, next(novelties, None))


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
    profiles = {member.classifier.roles.profile for member in members}
    shared = {"aliases": aliases, "optional": tuple(name for name in gather("optional") if name not in required)}
    is_renamed = any(own != new for member in members for own, new in member.columns.items())
    return Roles.of(
        text=[name for name in gather("fields") if name not in (*pair, *names)],
        names=names,
        pair=pair,
        **{role: next(iter(gather(role)), None) for role in ("dialogue", "speaker", "group")},
    ).model_copy(update=shared | {"profile": profiles.pop() if len(profiles) == 1 and not is_renamed else None})


def _joint_label(name: str, members: Sequence[_Member]) -> tuple[Label, list[Vote]]:
    counts: dict[str, int] = {}
    votes, labels, condition = [], [], None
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
            votes.append(Vote(member=place, label=own, places=places, calibration=label.calibration, tags=label.tags))
            labels.append(label)
            if label.applies_when and not condition:
                condition = member.columns[label.applies_when[0]], label.applies_when[1]
    tags, separator = [label.tags for label in labels if label.tags], find_separator(list(counts))
    if 0 < len(tags) < len(labels):
        raise InputError(
            "ensemble-tags-and-classes",
            "some of the models answer '{label}' with tags and some with one class; train all of them with --tags",
            label=name,
        )
    depth = Tree(list(counts), separator).nodes.shape[1] if tags or separator else 0
    joint = Label(
        classes=tuple(counts),
        counts=tuple(counts.values()),
        calibration=_UNMEASURED,
        held_out_rows=0,
        held_out_accuracy=None,
        applies_when=condition,
        tags=_mean_tags(tags, len(counts)) if tags else None,
        separator=separator,
        parts=(_UNMEASURED,) * depth,
        shortlisted=any(label.shortlisted for label in labels),
    )
    return joint, votes


def _mean_tags(tags: Sequence[TagCalibration], class_count: int) -> TagCalibration:
    return plain_tags(
        class_count,
        cut=float(np.mean([each.cut for each in tags])),
        may_be_empty=any(each.may_be_empty for each in tags),
        most_tags=max(each.most_tags for each in tags),
    )


def _shared_nestings(members: Sequence[_Member], node: Ensemble, labels: Mapping[str, Label]) -> list[Nesting]:
    """Labels stay nested if they are in every member that answers any of them; else a mean could part them."""
    found: dict[tuple[str, ...], list[np.ndarray]] = {}
    for place, member in enumerate(members):
        for nesting in member.classifier.model.nestings:
            columns = {}
            for own, classes in zip(nesting.labels, np.transpose(nesting.combinations), strict=True):
                vote = next(vote for vote in node.votes[member.columns[own]] if vote.member == place)
                columns[member.columns[own]] = np.array([*vote.places, -1])[classes]
            found.setdefault(names := tuple(sorted(columns)), []).append(np.stack([columns[name] for name in names]))
    return [
        Nesting.of(
            dict(zip(names, np.hstack(parts), strict=True)),
            sizes={name: len(labels[name].classes) for name in names},
            sharpness=dict.fromkeys(names, 1.0),
        )
        for names, parts in found.items()
        if all(len(node.votes[name]) == len(parts) for name in names)
    ]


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
    tallies, truths = _read_dev(sources, node, joined, renames, options)
    for name, (rows, truth) in truths.items():
        tally = tallies[name].take(rows)
        is_true = has_tags(truth, tally.classes.clip(0)) & (tally.classes >= 0)
        if weigh:
            node.set_weights(name, fit_weights(tally.probabilities, is_true, bool(joined.labels[name].tags)))
        for vote, own in zip(node.votes[name], tally.probabilities, strict=True):
            notify(
                "ensemble-member-weight",
                "{label}: {model} has weight {weight:.2f}; alone, its first choice is right for {accuracy:.1%}.",
                label=name,
                model=members[vote.member].name,
                weight=vote.weight,
                accuracy=np.mean(is_true[np.arange(len(own)), own.argmax(axis=1)] & own.any(axis=1)),
            )
    scores = {name: node.mix(name, tally) for name, tally in tallies.items()}
    for nesting in node.nestings:
        scores |= nesting.apply(scores)
    for name, (rows, truth) in truths.items():
        label = recalibrated(joined.labels[name], scores[name][rows], truth)
        if not label.calibration.thresholds:  # The rows are too few to do more than score it.
            label = joined.labels[name].model_copy(update=label.model_dump(include=_HELD_OUT_FIGURES))
        joined.labels[name] = label
    joined.training = joined.training.model_copy(update={"has_dev": True})


def _read_dev(
    sources: Sequence[Source], node: Ensemble, joined: Classifier, renames: Renames | None, options: ReadOptions | None
) -> tuple[dict[str, Tally], dict[str, tuple[np.ndarray, csr_array]]]:
    """By label, the tally of all rows; and the labelled rows that no member was trained on, with their classes."""
    batches: list[dict[str, Tally]] = []
    cells, seen = [], []
    for source in sources:
        own, where = renames_for(source, renames), source_name(source)
        table = read_table(source, options, expect=expected_headers(joined, own))
        inputs, given = inputs_in(joined, table, own, where), labels_in(joined, table, own, where)
        cells.append(pl.DataFrame([clean_truth(column, joined.labels[column.name])[0] for column in given]))
        for batch in joined.batches([inputs]) if table.height else ():
            batches.append(node.tallies(batch))
            seen += seen_rows(joined, batch).tolist()
    tallies, parts, leaked = {}, {}, sum(seen)
    for name in joined.labels if batches else ():
        probabilities, classes, kept = zip(*(batch[name] for batch in batches), strict=True)
        tallies[name] = Tally(np.concatenate(probabilities, axis=1), np.concatenate(classes), kept[0])
    for column in pl.concat(cells, how="diagonal") if batches else ():
        truth, known = truth_matrix(column, joined.labels[column.name])
        usable = known & ~np.array(seen) & tallies[column.name].probabilities.any(axis=(0, 2))
        if usable.any():
            parts[column.name] = usable, truth[usable]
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
    return tallies, parts
