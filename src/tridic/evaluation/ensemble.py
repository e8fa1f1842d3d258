"""`ensemble`: several trained models joined into one."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tridic.classifier import Classifier, ModelSource, as_classifier
from tridic.errors import InputError, UsageError
from tridic.evaluation.members import Member, enlist, join
from tridic.evaluation.naming import check_owners, name_each
from tridic.evaluation.report import wording
from tridic.evaluation.trial import clean_truth, expected_headers, labels_in, seen_rows
from tridic.examples import Sources, as_sources
from tridic.files import PathLike, check_output
from tridic.models.calibration import Calibration
from tridic.models.combine.ensemble import Ensemble, fit_weights
from tridic.tables import ReadOptions, Source, read_table, shard_paths
from tridic.tables.labels import class_numbers
from tridic.tables.roles import Renames, check_renames, renames_for, source_name

log = logging.getLogger(__name__)


def ensemble(
    models: Sequence[ModelSource] | Mapping[str, ModelSource],
    dev: Sources | None = None,
    *,
    weights: Sequence[float] | None = None,
    output: PathLike | None = None,
    renames: Renames | None = None,
    options: ReadOptions | None = None,
) -> Classifier:
    """Average the models' probabilities with the given `weights`, else with ones fitted on `dev`, else equally.

    A rename `MODEL:COLUMN` makes that member read another column for good; any other holds for `dev` alone.
    """
    named, sources = name_each(models, "model"), [] if dev is None else as_sources(dev)
    if len(named) < 2:
        raise UsageError("an ensemble needs at least two models")
    if weights is not None and (len(weights) != len(named) or not all(0 < weight < np.inf for weight in weights)):
        raise UsageError(f"give one --weight above 0 for each of the {len(named)} models, in their order")
    if output is not None:
        check_output(output, [*(each.source for each in named), *(path for s in sources for path in shard_paths(s))])
    members: list[Member] = []
    for each in named:
        own = {key: value for key, value in each.renames(renames).items() if (renames or {}).get(key) != value}
        members.append(enlist(each.name, as_classifier(each.source), own, members))
    known = list(dict.fromkeys(name for member in members for pair in member.columns.items() for name in pair))
    check_renames(renames, known)
    check_owners(renames, [*named, *name_each(sources, "table")], known)
    node, joined = join(members, weights)
    if sources:
        _fit_on(sources, node, joined, members, weights is None, renames, options)
    if output is not None:
        joined.save(output)
    return joined


def _fit_on(
    sources: Sequence[Source],
    node: Ensemble,
    joined: Classifier,
    members: Sequence[Member],
    weigh: bool,
    renames: Renames | None,
    options: ReadOptions | None,
) -> None:
    """Weigh the members, then calibrate their mean."""
    for name, (opinions, targets) in _dev_opinions(sources, node, joined, renames, options).items():
        if weigh:
            node.set_weights(name, fit_weights(opinions, targets))
        scores = node.mix(name, opinions)
        measured: dict[str, Any] = {
            "held_out_rows": len(targets),
            "held_out_accuracy": float(np.mean(scores.argmax(axis=1) == targets)),
        }
        if (calibration := Calibration.fit(scores, targets)).thresholds:
            measured["calibration"] = calibration
        joined.labels[name] = joined.labels[name].model_copy(update=measured)
        for voice, opinion in zip(node.voices[name], opinions, strict=True):
            alone = np.mean((opinion.argmax(axis=1) == targets) & opinion.any(axis=1))
            log.info(
                "%s: %s has weight %.2f; alone it gets %.1f%%.",
                name,
                members[voice.member].name,
                voice.weight,
                100 * alone,
            )
    joined.training = joined.training.model_copy(update={"has_dev": True})


def _dev_opinions(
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
            seen, opinions = seen_rows(joined, batch), node.opinions(batch)
            for name, targets in truths.items():
                targets = targets[start : start + batch.height]
                if (usable := (targets >= 0) & ~seen & opinions[name].any(axis=(0, 2))).any():
                    parts.setdefault(name, []).append((opinions[name][:, usable], targets[usable]))
            leaked, start = leaked + int(seen.sum()), start + batch.height
    if not parts:
        cause = "rows that a member was trained on" if leaked else "no row with a label that the models know"
        raise InputError(f"--dev has {'only ' if leaked else ''}{cause}; give labelled rows that none has seen")
    if leaked:
        log.warning("Left out: %s of --dev that a member was trained on.", wording.count(leaked))
    return {
        name: (np.concatenate([part[0] for part in each], axis=1), np.concatenate([part[1] for part in each]))
        for name, each in parts.items()
    }
