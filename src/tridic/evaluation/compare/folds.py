"""Repeated cross-validation: every candidate is trained from nothing on the same folds."""

import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tridic.classifier import Classifier
from tridic.errors import InputError, UsageError
from tridic.evaluation import diagnosis
from tridic.evaluation.compare.candidates import Candidate, narrowed
from tridic.evaluation.compare.checkpoints import Checkpoints, FoldResult
from tridic.examples import Examples
from tridic.messages import Message, collect_notices, notify
from tridic.progress import progress
from tridic.runner import Runner
from tridic.tables.labels import class_numbers
from tridic.tables.roles import Roles
from tridic.training import fit, make_task

MOST_FOLDS = 100
MOST_REPEATS = 100


class Job(NamedTuple):
    candidate: Candidate
    roles: Roles
    repeat: int
    fold: int


@dataclass(frozen=True)
class Folds:
    """The rows of one label, and how each repeat deals them."""

    examples: Examples
    classes: tuple[str, ...]
    truth: np.ndarray  # A place among the classes; -1 for a row that is not scored.
    dealt: np.ndarray  # Repeats by rows: each row's fold.
    folds: int
    seed: int

    @cached_property
    def label(self) -> str:
        return self.examples.labels.columns[0]

    def run(self, job: Job) -> FoldResult:
        held = self.dealt[job.repeat] == job.fold
        examples, learnt = narrowed(self.examples, job.roles), np.unique(self.truth[~held & (self.truth >= 0)])
        if len(learnt) == 1:  # The other class's only row is held out: there is nothing to learn but the constant.
            rows = np.count_nonzero(held)
            return FoldResult(np.full(rows, learnt[0]), np.ones(rows), np.full(rows, np.nan), {})
        test, started = examples.take(held), time.perf_counter()
        seed = (self.seed + job.repeat) % 2**32
        with collect_notices():  # Every fold would say the same about the rows.
            classifier = fit(examples.take(~held), job.candidate.kind, job.candidate.settings, seed=seed)
        trained = time.perf_counter()
        picks, confidence, given = diagnosis.label_probabilities(
            classifier, self.label, test.table, test.labels[self.label]
        )
        facts: dict[str, Any] = {
            "train_seconds": trained - started,
            "rows_per_second": len(test) / (time.perf_counter() - trained),
        }
        places = class_numbers(pl.Series(classifier.labels[self.label].classes), self.classes)
        predicted = np.where(test.fingerprints == 0, -1, places[picks])
        if job.repeat == 0:
            wrong = np.flatnonzero((predicted != self.truth[held]) & (self.truth[held] >= 0) & (predicted >= 0))
            surest = wrong[np.argsort(-confidence[wrong], kind="stable")[: diagnosis.MISTAKES_SHOWN]]
            reasons = diagnosis.reasons(classifier, self.label, test.table[surest], picks[surest])
            facts["reasons"] = list(zip(np.flatnonzero(held)[surest].tolist(), reasons, strict=True))
            if job.fold == 0:
                facts |= {"model_bytes": _saved_size(classifier), "curves": diagnosis.training_curves(classifier.model)}
        return FoldResult(predicted, confidence, given, facts)


@dataclass(frozen=True)
class HeldOut:
    """One candidate's answers. Arrays are repeats by rows, and each entry is from a model that never saw the row."""

    design: Folds
    predicted: np.ndarray
    confidence: np.ndarray
    given: np.ndarray
    facts: list[dict[str, Any]]  # One for each fold.

    def fold_scores(self) -> list[float]:
        """Accuracy on each fold, repeat by repeat."""
        scored = self.design.truth >= 0
        return [
            float(score)
            for dealt, predicted in zip(self.design.dealt[:, scored], self.predicted[:, scored], strict=True)
            for score in np.bincount(dealt, predicted == self.design.truth[scored]) / np.bincount(dealt)
        ]

    def answers(self, repeat: int) -> pl.DataFrame:
        names, predicted = pl.Series([*self.design.classes, None]), self.predicted[repeat]
        columns = {
            "truth": names[self.design.truth % len(names)],
            "predicted": names[predicted % len(names)],
            "confidence": pl.Series(np.where(predicted < 0, np.nan, self.confidence[repeat]), nan_to_null=True),
            "given": pl.Series(self.given[repeat], nan_to_null=True),
        }
        return pl.DataFrame(columns).with_row_index("row").drop_nulls("truth")

    def suspects(self) -> pl.DataFrame:
        return diagnosis.rank_suspects(pl.concat(map(self.answers, range(len(self.predicted)))))


def deal_folds(examples: Examples, folds: int, repeats: int, seed: int) -> Folds:
    """Deal the rows of `examples`, which have one label, by group and stratified."""
    if not 2 <= folds <= MOST_FOLDS or not 1 <= repeats <= MOST_REPEATS:
        raise UsageError(
            "folds-out-of-range",
            "give --folds from 2 to {most_folds} and --repeats from 1 to {most_repeats}",
            most_folds=MOST_FOLDS,
            most_repeats=MOST_REPEATS,
        )
    cells, groups = examples.labels.to_series(), examples.groups
    with collect_notices():
        classes = make_task(examples, None, seed, {}).classes[cells.name]
    truth = np.where(examples.fingerprints == 0, -1, class_numbers(cells, classes))
    scored = truth >= 0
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
    return Folds(examples, classes, truth, dealt, folds, seed)


def cross_validate(design: Folds, candidates: Sequence[tuple[Candidate, Roles]], runner: Runner) -> list[HeldOut]:
    examples, repeats = design.examples, len(design.dealt)
    rows = examples.table.write_csv() + examples.labels.write_csv()
    store = Checkpoints(rows.encode(), examples.groups.tobytes(), design.dealt.tobytes(), str(design.seed).encode())
    places = [(repeat, fold) for repeat in range(repeats) for fold in range(design.folds)]
    jobs = [Job(*candidate, *place) for place in places for candidate in candidates]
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
    return [_gather(design, {place: done[repr(Job(*each, *place))] for place in places}) for each in candidates]


def _gather(design: Folds, results: dict[tuple[int, int], FoldResult]) -> HeldOut:
    arrays = [np.empty(design.dealt.shape, dtype) for dtype in (np.int32, np.float32, np.float32)]
    for (repeat, fold), result in results.items():
        for array, values in zip(arrays, result[:3], strict=True):
            array[repeat, design.dealt[repeat] == fold] = values
    return HeldOut(design, arrays[0], arrays[1], arrays[2], [result.facts for result in results.values()])


def _saved_size(classifier: Classifier) -> int:
    with tempfile.TemporaryDirectory() as folder:
        classifier.save(path := Path(folder, "fold.tridic"))
        return path.stat().st_size
