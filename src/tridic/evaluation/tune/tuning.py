"""`tune`: the best settings that Optuna finds in a given time, judged on held-out groups of the training rows."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np

from tridic.classifier import Classifier
from tridic.errors import UsageError, require_extra
from tridic.evaluation.compare.candidates import Candidate
from tridic.evaluation.scores import linearised_f1, standard_error
from tridic.evaluation.tune.spaces import Space, search_space, suggest, takes_minutes
from tridic.examples import Sources, as_sources, optional_sources, read_with_dev
from tridic.files import PathLike, check_output
from tridic.messages import Message, collect_notices, notify, warn
from tridic.models import create_model
from tridic.models.base import Model, Scores, Task
from tridic.models.label import Label
from tridic.models.scores import best_classes
from tridic.models.tagging import has_tags
from tridic.progress import progress
from tridic.runner import Runner
from tridic.tables import ReadOptions, shard_paths
from tridic.tables.roles import Renames, Roles, as_names
from tridic.training import calibrated, make_task

_MOST_MINUTES = 7 * 24 * 60
_TRAINING_SHARE = 0.8  # Of the time that is left; a network also has to be built and exported.


class _Trial(NamedTuple):
    settings: dict[str, Any]  # Those that were varied.
    learner: Model[Any]
    held_out: Scores
    row_scores: np.ndarray  # For each held-out row and label. Their mean is the accuracy, or the micro F1 of tags.
    groups: np.ndarray  # Of the same.
    seconds: float


@dataclass(frozen=True)
class Tuned:
    """What `tune` found."""

    classifier: Classifier
    settings: dict[str, Any]  # What the search changed; empty if nothing clearly beat the defaults.
    accuracy: float  # Held out, over all labels. The winner of a search is a little flattered by it.
    default_accuracy: float
    trials: list[dict[str, Any]]  # The settings, accuracy and seconds of each; the defaults come first.
    metric: str  # What "accuracy" stands for here: "accuracy", or "micro_f1" where there are tags.


def tune(
    data: Sources,
    label: str | Sequence[str] | None = None,
    *,
    minutes: float,
    tags: str | Sequence[str] | None = None,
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
    """Search for a kind's best settings. The defaults are always tried, and first.

    Args:
        data: One labelled table, or several.
        label: The columns to learn.
        minutes: The time that the search may take.
        tags: Columns to learn whose cells hold any number of labels.
        text: Columns of text. Without any role, they are chosen from the table.
        names: Columns of authors or publishers.
        pair: The two sides of a pair.
        dialogue: The column that says which dialogue a turn belongs to.
        speaker: The column that says who speaks.
        group: Rows that share a value in this column stay on one side of every split.
        model: The kind of model.
        settings: Settings that stay as given.
        dev: Rows to score the trials on, in place of held-out ones.
        trials: Stop after so many.
        seed: For the folds, the models and the search.
        output: The model file to write.
        cluster: The address of a Ray cluster to train on, or "local".
        renames: The tables' own names for columns.
        options: The encoding, separator or sheet to read.
        exact_labels: Keep apart labels that differ only in case or spacing.
    """
    if not 0 < minutes <= _MOST_MINUTES or (trials is not None and trials < 1):
        raise UsageError(
            "tune-limits",
            "give --minutes above 0 and up to {most_minutes:,}, and --trials from 1 up",
            most_minutes=_MOST_MINUTES,
        )
    started, fixed, roles = time.time(), dict(settings or {}), Roles.of(text, names, pair, dialogue, speaker, group)
    create_model(model, roles, fixed).check_tags(as_names(tags))
    require_extra("tune", "optuna")
    if output is not None:
        sources = [*as_sources(data), *optional_sources(dev)]
        check_output(output, [path for source in sources for path in shard_paths(source)])
    examples, held = read_with_dev(
        data, dev, label, roles, tags=tags, renames=renames, options=options, exact_labels=exact_labels
    )
    roles = examples.roles
    space, defaults = search_space(model, roles, fixed)
    task, runner, deadline = make_task(examples, held, seed, {}), Runner(cluster, threads=1), started + 60 * minutes
    create_model(model, roles, fixed).check(task)
    # A kind that is cheap to train is judged on every fold, the others on what they can afford.
    folds = task.fold_count if Candidate(model, model).is_light and dev is None else None

    def run_trial(varied: dict[str, Any]) -> _Trial:
        limit = {"minutes": max(_TRAINING_SHARE * (deadline - time.time()), 1) / 60} if takes_minutes(model) else {}
        return _run_trial(create_model(model, roles, limit | fixed | varied), varied, task, folds)

    baseline = run_trial({})
    best, history = _search(run_trial, baseline, space, defaults, runner, deadline, trials, seed)
    chosen = best if _clearly_beats(best, baseline) else baseline
    classifier = calibrated(chosen.learner, task, chosen.held_out, examples)
    if output is not None:
        classifier.save(output)
    notify(
        "tune-done",
        "Ran {n:trial|trials} in {seconds:.1f} s{where}.",
        n=len(history),
        seconds=time.time() - started,
        where=runner.where,
    )
    return Tuned(
        classifier,
        chosen.settings,
        float(chosen.row_scores.mean()),
        float(baseline.row_scores.mean()),
        history,
        "micro_f1" if task.tag_sets else "accuracy",
    )


def _run_trial(learner: Model[Any], varied: dict[str, Any], task: Task, folds: int | None) -> _Trial:
    started = time.perf_counter()
    held_out, by_row, groups = learner.fit(task, folds), [], []
    for label, scores in held_out.items():
        scored = task.scored_rows(label, scores)
        groups.append(task.groups[scored])
        if label in task.tag_sets:
            truth, answers = task.memberships(label)[scored], Label.fit(task, label, scores).answers(scores[scored])
            hits = (has_tags(truth, answers.classes) & answers.given).sum(axis=1)
            by_row.append(linearised_f1(hits, np.diff(truth.indptr) + answers.counts))
        else:
            by_row.append(best_classes(scores[scored]) == task.targets[label][scored])
    seconds = time.perf_counter() - started
    return _Trial(varied, learner, held_out, np.concatenate(by_row, dtype=np.float64), np.concatenate(groups), seconds)


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    import optuna

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)


@_quiet_optuna()
def _search(
    run_trial: Callable[[dict[str, Any]], _Trial],
    baseline: _Trial,
    space: Space,
    defaults: dict[str, Any],
    runner: Runner,
    deadline: float,
    most_trials: int | None,
    seed: int,
) -> tuple[_Trial, list[dict[str, Any]]]:
    import optuna

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    study.enqueue_trial(defaults)
    suggest(first := study.ask(), space)
    study.tell(first, float(baseline.row_scores.mean()))
    best, history, shown = baseline, [_record(baseline)], time.time()

    def proposals() -> Iterator[tuple[int, dict[str, Any], float]]:
        for _ in islice(count(), most_trials and most_trials - 1):
            # A trial cannot be stopped, so none starts that would probably end late.
            last_start = deadline - float(np.quantile([record["seconds"] for record in history], 0.75))
            if time.time() > last_start:
                return
            trial = study.ask()
            yield trial.number, suggest(trial, space), last_start

    def work(proposal: tuple[int, dict[str, Any], float]) -> tuple[int, _Trial | None]:
        number, varied, last_start = proposal
        with collect_notices():  # The first trial has said it all.
            return number, run_trial(varied) if time.time() <= last_start else None

    with progress(Message("bar-tuning", "Tuning, seconds"), round(max(deadline - shown, 1))) as advance:
        for number, done in runner.map(lambda: work, proposals()):
            if done:
                study.tell(number, float(done.row_scores.mean()))
                history.append(_record(done))
                best = max(best, done, key=lambda each: each.row_scores.sum())
            advance(time.time() - shown)
            shown = time.time()
    if len(history) == 1 and most_trials != 1:
        warn(
            "tune-defaults-only",
            "There was time only for the defaults, which took {seconds:.0f} s; raise --minutes.",
            seconds=baseline.seconds,
        )
    return best, history


def _record(done: _Trial) -> dict[str, Any]:
    return {"settings": done.settings, "accuracy": float(done.row_scores.mean()), "seconds": done.seconds}


def _clearly_beats(winner: _Trial, baseline: _Trial) -> bool:
    """By more than a standard error: the best of many trials leads by some even if no setting matters."""
    gains = winner.row_scores - baseline.row_scores
    return bool(gains.mean() > standard_error(gains, baseline.groups))
