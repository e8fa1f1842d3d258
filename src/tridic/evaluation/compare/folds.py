"""Repeated cross-validation: every candidate is trained from nothing on the same folds."""

import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tridic.classifier import Classifier
from tridic.errors import InputError, UsageError
from tridic.evaluation import diagnosis
from tridic.evaluation.answers import answers_for, predict
from tridic.evaluation.compare.candidates import Candidate, narrowed
from tridic.evaluation.compare.checkpoints import Checkpoints, FoldResult
from tridic.evaluation.scores import row_scores
from tridic.examples import Examples
from tridic.messages import Message, collect_notices, notify
from tridic.models.base import Model
from tridic.progress import progress
from tridic.runner import Runner
from tridic.tables.roles import Roles
from tridic.tables.tags import distinct_tags
from tridic.training import fit, make_task

MOST_FOLDS = 100
MOST_REPEATS = 100


class Job(NamedTuple):
    candidate: Candidate
    roles: Roles
    repeat: int
    fold: int
    diagnosed: bool  # Suspects and the reasons for mistakes are wanted too.


@dataclass(frozen=True)
class Folds:
    """The rows of one label, and how each repeat deals them."""

    examples: Examples
    truth: pl.Series  # Null for a row that is not scored.
    dealt: np.ndarray  # Repeats by rows: each row's fold.
    folds: int
    seed: int

    @cached_property
    def label(self) -> str:
        return self.examples.labels.columns[0]

    @cached_property
    def scored(self) -> np.ndarray:
        return self.truth.is_not_null().to_numpy()

    def run(self, job: Job) -> FoldResult:
        held, examples = self.dealt[job.repeat] == job.fold, narrowed(self.examples, job.roles)
        test, rows, learnt = examples.take(held), np.flatnonzero(held), self.truth.filter(~held).drop_nulls()
        truth = self.truth.filter(held).alias("truth").to_frame().with_row_index("row")
        if len(classes := distinct_tags(learnt) if examples.tags else learnt.unique()) == 1:
            # The other class's only row is held out: there is nothing to learn but the constant.
            only = pl.lit(classes.item())
            answers = truth.with_columns(predicted=only, confidence=1.0, **({"ranked": only} if examples.tags else {}))
            return FoldResult(answers.with_columns(row=rows).drop_nulls("truth"), {})
        seed, started = (self.seed + job.repeat) % 2**32, time.perf_counter()
        with collect_notices():  # Every fold would say the same about the rows.
            classifier = fit(examples.take(~held), job.candidate.kind, job.candidate.settings, seed=seed)
            trained = time.perf_counter()
            predictions = predict(classifier, test.table)
        facts: dict[str, Any] = {
            "train_seconds": trained - started,
            "rows_per_second": len(test) / (time.perf_counter() - trained),
        }
        answers = truth.hstack(answers_for(self.label, predictions)).drop_nulls("truth")
        if job.diagnosed:
            answers = diagnosis.with_suspicions(classifier, self.label, test.table, answers)
        if job.diagnosed and job.repeat == 0:
            reasons = diagnosis.reasons(classifier, self.label, test.table, answers)
            facts["reasons"] = [(int(rows[row]), reason) for row, reason in reasons.items()]
        if job.repeat == job.fold == 0:
            facts |= {"model_bytes": _saved_size(classifier), "curves": diagnosis.training_curves(classifier.model)}
        return FoldResult(answers.with_columns(row=rows[answers["row"].to_numpy()]), facts)


@dataclass(frozen=True)
class HeldOut:
    """One candidate's answers, each from a model that never saw the row."""

    design: Folds
    results: list[FoldResult]  # Fold by fold, and repeat by repeat.

    def fold_scores(self) -> list[float]:
        return [float(row_scores(result.answers).mean()) for result in self.results]

    def answers(self, repeat: int) -> pl.DataFrame:
        results = self.results[repeat * self.design.folds : (repeat + 1) * self.design.folds]
        return pl.concat([result.answers for result in results], how="diagonal").sort("row")

    def suspects(self) -> pl.DataFrame:
        return diagnosis.rank_suspects(pl.concat([result.answers for result in self.results], how="diagonal"))


def deal_folds(examples: Examples, folds: int, repeats: int, seed: int, learners: Sequence[Model[Any]] = ()) -> Folds:
    """Deal the rows of `examples`, which have one label, by group and stratified, if all `learners` can take them."""
    if not 2 <= folds <= MOST_FOLDS or not 1 <= repeats <= MOST_REPEATS:
        raise UsageError(
            "folds-out-of-range",
            "give --folds from 2 to {most_folds} and --repeats from 1 to {most_repeats}",
            most_folds=MOST_FOLDS,
            most_repeats=MOST_REPEATS,
        )
    with collect_notices() as notices:
        task = make_task(examples, None, seed, {})
    for learner in learners:
        learner.check(task)
    if any(notice.code == "empty-is-no-tags" for notice in notices):
        examples = replace(examples, labels=examples.labels.fill_null(""))
    examples = replace(examples, partly_labelled=True)  # No fold may read empty cells in a way of its own.
    truth = examples.labels.to_series().set(pl.Series(examples.fingerprints == 0), None)
    scored, groups = truth.is_not_null().to_numpy(), examples.groups
    if (group_count := len(np.unique(groups[scored]))) < folds:
        raise InputError(
            "folds-too-few-groups",
            "the labelled rows form only {n:group|groups}, too few for {folds} folds (duplicates and rows of one "
            "--group or dialogue stay together); add rows, or lower --folds",
            n=group_count,
            folds=folds,
        )
    # Only scored rows are dealt, so that the folds are even in what counts. The others follow their groups.
    usable, dealt = examples.take(scored), np.zeros((repeats, len(examples)), np.int8)
    for repeat, repeat_seed in enumerate(np.random.SeedSequence(seed).generate_state(repeats)):
        fold_of_group = np.zeros(groups.max() + 1, np.int8)
        fold_of_group[groups[scored]] = usable.deal([1] * folds, int(repeat_seed), groups[scored])
        dealt[repeat] = fold_of_group[groups]
        if len(np.unique(dealt[repeat, scored])) < folds:
            raise InputError(
                "folds-uneven",
                "the groups are too uneven to fill {folds} folds; lower --folds, or use another --group",
                folds=folds,
            )
    return Folds(examples, truth, dealt, folds, seed)


def cross_validate(
    design: Folds, candidates: Sequence[tuple[Candidate, Roles]], runner: Runner, diagnosed: bool = True
) -> list[HeldOut]:
    examples, repeats = design.examples, len(design.dealt)
    rows = examples.table.write_csv() + examples.labels.write_csv() + repr(examples.tags)
    store = Checkpoints(rows.encode(), examples.groups.tobytes(), design.dealt.tobytes(), str(design.seed).encode())
    places = [(repeat, fold) for repeat in range(repeats) for fold in range(design.folds)]
    jobs = [Job(*candidate, *place, diagnosed) for place in places for candidate in candidates]
    done = {repr(job): result for job in jobs if (result := store.get(repr(job)))}
    if done:
        notify(
            "folds-resumed",
            "Going on from an interrupted run: {done} of {total} trainings are done.",
            done=len(done),
            total=len(jobs),
        )
    with progress(Message("bar-cross-validating", "Cross-validating"), len(jobs) - len(done)) as advance:
        for light in (True, False):
            waiting = [job for job in jobs if job.candidate.is_light == light and repr(job) not in done]
            runner.threads = None if light else 1
            for job, result in zip(waiting, runner.map(lambda: design.run, waiting) if waiting else (), strict=True):
                store.put(repr(job), result)
                done[repr(job)] = result
                advance(1)
    store.clear()
    return [HeldOut(design, [done[repr(Job(*each, *place, diagnosed))] for place in places]) for each in candidates]


def _saved_size(classifier: Classifier) -> int:
    with tempfile.TemporaryDirectory() as folder:
        classifier.save(path := Path(folder, "fold.tridic"))
        return path.stat().st_size
