"""`tune`: the best settings that Optuna finds in a given time, judged on held-out groups of the training rows."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np

from tridic.classifier import Classifier
from tridic.errors import UsageError, require_extra
from tridic.evaluation.compare.candidates import Candidate
from tridic.evaluation.compare.folds import quiet_training
from tridic.evaluation.report import wording
from tridic.evaluation.scores import design_effect
from tridic.evaluation.tune.spaces import Space, search_space, suggest, takes_minutes
from tridic.examples import Sources, as_sources, read_with_dev
from tridic.files import PathLike, check_output
from tridic.models import create_model
from tridic.models.base import Model, Scores, Task
from tridic.progress import progress
from tridic.runner import Runner
from tridic.tables import ReadOptions, shard_paths
from tridic.tables.roles import Renames, Roles
from tridic.training import calibrated, make_task

log = logging.getLogger(__name__)

_MOST_MINUTES = 7 * 24 * 60
_TRAINING_SHARE = 0.8  # Of the time that is left; a network also has to be built and exported.


class Attempt(NamedTuple):
    settings: dict[str, Any]  # Those that were varied.
    learner: Model[Any]
    held_out: Scores
    right: np.ndarray  # For each held-out row and label.
    groups: np.ndarray  # Of the same.
    seconds: float


@dataclass(frozen=True)
class Tuned:
    classifier: Classifier
    settings: dict[str, Any]  # What the search changed; empty if nothing clearly beat the defaults.
    accuracy: float  # Held out, over all labels. The winner of a search is a little flattered by it.
    default_accuracy: float
    trials: list[dict[str, Any]]  # The settings, accuracy and seconds of each; the defaults come first.


def tune(
    data: Sources,
    label: str | Sequence[str],
    *,
    minutes: float,
    text: str | Sequence[str] | None = None,
    names: str | Sequence[str] | None = None,
    pair: Sequence[str] | Sequence[Sequence[str]] | None = None,
    dialogue: str | None = None,
    speaker: str | None = None,
    group: str | None = None,
    model: str = "fast",
    settings: Mapping[str, Any] | None = None,
    dev: Sources | None = None,
    trials: int | None = None,
    seed: int = 0,
    output: PathLike | None = None,
    cluster: str | None = None,
    renames: Renames | None = None,
    options: ReadOptions | None = None,
    exact_labels: bool = False,
) -> Tuned:
    """Search for at most `minutes` and `trials`. `settings` stay as given; the defaults are always tried, and first."""
    if not 0 < minutes <= _MOST_MINUTES or (trials is not None and trials < 1):
        raise UsageError(f"give --minutes above 0 and up to {_MOST_MINUTES:,}, and --trials from 1 up")
    started, fixed, roles = time.time(), dict(settings or {}), Roles.of(text, names, pair, dialogue, speaker, group)
    create_model(model, roles, fixed)
    require_extra("tune", "optuna")
    if output is not None:
        sources = [*as_sources(data), *([] if dev is None else as_sources(dev))]
        check_output(output, [path for source in sources for path in shard_paths(source)])
    examples, held = read_with_dev(data, dev, label, roles, renames=renames, options=options, exact_labels=exact_labels)
    roles = examples.roles
    space, defaults = search_space(model, roles, fixed)
    task, runner, deadline = make_task(examples, held, seed, {}), Runner(cluster, threads=1), started + 60 * minutes
    # A kind that is cheap to train is judged on every fold, the others on what they can afford.
    folds = task.fold_count if Candidate(model, model).is_light and dev is None else None

    def attempt(varied: dict[str, Any]) -> Attempt:
        limit = {"minutes": max(_TRAINING_SHARE * (deadline - time.time()), 1) / 60} if takes_minutes(model) else {}
        return _attempt(create_model(model, roles, limit | fixed | varied), varied, task, folds)

    plain = attempt({})
    best, history = _search(attempt, plain, space, defaults, runner, deadline, trials, seed)
    chosen = best if _clearly_beats(best, plain) else plain
    classifier = calibrated(chosen.learner, task, chosen.held_out, examples)
    if output is not None:
        classifier.save(output)
    log.info("Ran %s in %.1f s%s.", wording.count(len(history), "trial"), time.time() - started, runner.where)
    return Tuned(classifier, chosen.settings, float(chosen.right.mean()), float(plain.right.mean()), history)


def _attempt(learner: Model[Any], varied: dict[str, Any], task: Task, folds: int | None) -> Attempt:
    started = time.perf_counter()
    held_out, right, groups = learner.fit(task, folds), [], []
    for label, targets in task.targets.items():
        scored = task.scored_rows(label, held_out[label])
        right.append(held_out[label][scored].argmax(axis=1) == targets[scored])
        groups.append(task.groups[scored])
    seconds = time.perf_counter() - started
    return Attempt(varied, learner, held_out, np.concatenate(right), np.concatenate(groups), seconds)


def _search(
    attempt: Callable[[dict[str, Any]], Attempt],
    plain: Attempt,
    space: Space,
    defaults: dict[str, Any],
    runner: Runner,
    deadline: float,
    most_trials: int | None,
    seed: int,
) -> tuple[Attempt, list[dict[str, Any]]]:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    study.enqueue_trial(defaults)
    suggest(first := study.ask(), space)
    study.tell(first, float(plain.right.mean()))
    best, history, shown = plain, [_record(plain)], time.time()

    def proposals() -> Iterator[tuple[int, dict[str, Any], float]]:
        for _ in islice(count(), most_trials and most_trials - 1):
            # A trial cannot be stopped, so none starts that would probably end late.
            last_start = deadline - float(np.quantile([record["seconds"] for record in history], 0.75))
            if time.time() > last_start:
                return
            trial = study.ask()
            yield trial.number, suggest(trial, space), last_start

    def work(proposal: tuple[int, dict[str, Any], float]) -> tuple[int, Attempt | None]:
        number, varied, last_start = proposal
        return number, attempt(varied) if time.time() <= last_start else None

    with progress("Tuning, seconds", round(max(deadline - shown, 1))) as advance, quiet_training():
        for number, done in runner.map(lambda: work, proposals()):
            if done:
                study.tell(number, float(done.right.mean()))
                history.append(_record(done))
                best = max(best, done, key=lambda each: each.right.sum())
            advance(time.time() - shown)
            shown = time.time()
    if len(history) == 1 and most_trials != 1:
        log.warning("There was time only for the defaults, which took %.0f s; raise --minutes.", plain.seconds)
    return best, history


def _record(done: Attempt) -> dict[str, Any]:
    return {"settings": done.settings, "accuracy": float(done.right.mean()), "seconds": done.seconds}


def _clearly_beats(rival: Attempt, plain: Attempt) -> bool:
    """By more than a standard error: the best of many trials leads by some even if no setting matters."""
    gains = rival.right.astype(np.int8) - plain.right
    return bool(gains.mean() > math.sqrt(gains.var() * design_effect(gains, plain.groups) / len(gains)))
