"""Asking people about rows, one at a time, while a model learns from their answers."""

import logging
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from tridic.classifier import Classifier
from tridic.errors import InputError, TridicError
from tridic.files import PathLike
from tridic.labelling.assignment import Assignment, read_assignment
from tridic.labelling.estimate import Estimate, estimate_accuracy
from tridic.labelling.picking import SHORTLIST, leads, varied_order
from tridic.labelling.pool import Pool
from tridic.labelling.question import Question, guess_and_suggest, pose
from tridic.labelling.store import Answer, Cells, LabelStore, Origin
from tridic.tables import ReadOptions, Source, find_column
from tridic.tables.roles import Roles, as_names

log = logging.getLogger(__name__)

RANDOM_EVERY = 5
_LEARN_EVERY = 5
_RESERVED_SECONDS = 600
_MOST_ROWS_SCORED = 50_000


@dataclass(frozen=True)
class Progress:
    labelled: int
    left: int
    by_labeller: int
    can_undo: bool
    estimates: dict[str, Estimate]


@dataclass
class _Asked:
    row: int
    origin: Origin
    guess: Cells | None = None
    until: float = 0  # Till then, nobody else is given the row.


class Session:
    """Safe to call from many threads. Call `learn` now and then, or answer within `learning`."""

    def __init__(
        self, assignment: Assignment, store: LabelStore, overlap: bool = False, seed: int | None = None
    ) -> None:
        self.assignment, self.store = assignment, store
        self.classifier: Classifier | None = None
        self._pool = Pool(assignment, store)
        self._overlap = overlap
        self._random = np.random.default_rng(seed)
        self._lock = threading.RLock()
        self._answers = [answer for answer in store.answers() if answer.origin in ("picked", "random")]
        self._asked: dict[str, _Asked] = {}
        self._queue = np.empty(0, np.int64)
        skipped = (self._pool.find(answer.key) for answer in self._answers if not answer.labels)
        self._skipped = dict.fromkeys(row for row in skipped if row is not None)  # They come again at the end.
        self._unlearnt = 0
        self._worth_learning = threading.Event()
        self.learn()

    def choices(self) -> dict[str, list[str]]:
        """Those on offer from the start, then those that people have added."""
        with self._lock:
            return {
                name: list(dict.fromkeys([*offered, *filter(None, (one.labels.get(name) for one in self._answers))]))
                for name, offered in self.assignment.choices.items()
            }

    def question(self, labeller: str) -> Question | None:
        """The labeller's row, the same one until it is answered; None when there is none left."""
        with self._lock:
            asked = self._asked.get(labeller) or self._pick(labeller)
            if asked is None:
                return None
            guess, suggestions = guess_and_suggest(self.classifier, self._pool, asked.row)
            asked.guess = guess if asked.guess is None else asked.guess
            asked.until = time.monotonic() + _RESERVED_SECONDS
            self._asked[labeller] = asked
            return pose(self._pool, asked.row, asked.origin == "random", asked.row in self._skipped, suggestions)

    def answer(self, labeller: str, key: str, labels: Mapping[str, str | None]) -> None:
        """Store the row's labels; with none, skip it. An answer that is sent twice counts once."""
        with self._lock:
            row = self._pool.find(key)
            if row is None:
                raise InputError("no row has this key; reload the page")
            checked = self._checked(labels) if labels else {}
            asked = self._asked.get(labeller)
            if asked is None or asked.row != row:
                if any((one.key, one.labels) == (key, checked) for one in self._answers_of(labeller)[-1:]):
                    return
                asked = _Asked(row, "picked")  # Shown before a restart: what the model thought of it is not known.
            answer = Answer(key, checked, labeller, asked.origin, asked.guess or {})
            self.store.add(answer, self._pool.to_store([row]))
            self._answers.append(answer)
            self._pool.add(answer)
            self._asked = {name: other for name, other in self._asked.items() if other is not asked}
            self._skipped.pop(row, None)
            if not checked:
                self._skipped[row] = None
            self._note_change(1)

    def undo(self, labeller: str) -> None:
        """Withdraw the labeller's latest answer or skip, and make its row their question again."""
        with self._lock:
            answer = self.store.undo(labeller)
            if answer is None or answer not in self._answers:
                return
            self._answers.pop(len(self._answers) - 1 - self._answers[::-1].index(answer))
            self._pool.remove(answer)
            if (row := self._pool.find(answer.key)) is not None:
                self._skipped.pop(row, None)
                self._asked[labeller] = _Asked(row, answer.origin, answer.guess, time.monotonic() + _RESERVED_SECONDS)
            self._note_change(_LEARN_EVERY)

    def progress(self, labeller: str) -> Progress:
        with self._lock:
            own, left = self._answers_of(labeller), int(self._pool.open.sum())
            return Progress(
                labelled=int(self._pool.askable.sum()) - left,
                left=left,
                by_labeller=sum(bool(answer.labels) for answer in own),
                can_undo=bool(own),
                estimates={name: estimate_accuracy(self._answers, name) for name in self.assignment.choices},
            )

    def learn(self) -> None:
        """Train on the answers so far, and line up the rows that the new model needs most."""
        with self._lock:
            inputs, labels = self._pool.examples()
            self._unlearnt = 0
            candidates = np.setdiff1d(np.flatnonzero(self._pool.open), list(self._skipped), True)
            candidates = self._sample(candidates)
        classifier = self.assignment.learn(inputs, labels)
        if classifier and len(candidates):
            scored = self._pool.with_context(candidates)
            lead = leads(classifier, self._pool.inputs[scored], list(self.assignment.choices))
            candidates = candidates[np.argsort(lead[np.searchsorted(scored, candidates)], kind="stable")]
        queue = candidates[:SHORTLIST]
        if len(queue):
            queue = queue[varied_order(self._pool.inputs[queue], self.assignment.roles.fields)]
        with self._lock:
            self.classifier, self._queue = classifier, queue

    @contextmanager
    def learning(self) -> Iterator[None]:
        """Within the block, a thread retrains after every few answers."""
        finished = threading.Event()

        def keep_learning() -> None:
            while self._worth_learning.wait() and not finished.is_set():
                self._worth_learning.clear()
                try:
                    self.learn()
                except TridicError as error:
                    log.warning("The model could not be retrained: %s", error)

        learner = threading.Thread(target=keep_learning, daemon=True)
        learner.start()
        try:
            yield
        finally:
            finished.set()
            while learner.is_alive():
                self._worth_learning.set()
                learner.join(0.05)

    def _note_change(self, weight: int) -> None:
        self._unlearnt += weight
        if self._unlearnt >= _LEARN_EVERY or self.classifier is None:
            self._worth_learning.set()

    def _answers_of(self, labeller: str) -> list[Answer]:
        return [answer for answer in self._answers if answer.labeller == labeller]

    def _sample(self, rows: np.ndarray) -> np.ndarray:
        """In random order, and no more than can be scored in a moment. Turns come from one stretch of dialogues."""
        if self._pool.dialogues is not None and len(rows) > _MOST_ROWS_SCORED:
            rows = np.roll(rows, self._random.integers(len(rows)))[:_MOST_ROWS_SCORED]
        return self._random.permutation(rows)[:_MOST_ROWS_SCORED]

    def _pick(self, labeller: str) -> _Asked | None:
        free, now = self._pool.open.copy(), time.monotonic()
        free[[asked.row for asked in self._asked.values() if asked.until > now]] = False
        put_off = [row for row in self._skipped if free[row]]
        free[put_off] = False
        own = self._answers_of(labeller)
        is_random = len(own) % RANDOM_EVERY == RANDOM_EVERY - 1
        if self._overlap and (is_random or not free.any()) and (row := self._answered_by_others(own)) is not None:
            return _Asked(row, "random", guess={})  # The model has learnt it, so it tests nothing.
        if not is_random and len(waiting := self._queue[free[self._queue]]):
            return _Asked(int(waiting[0]), "picked")
        if free.any():
            return _Asked(int(self._random.choice(np.flatnonzero(free))), "random" if is_random else "picked")
        return _Asked(put_off[0], "picked") if put_off else None

    def _answered_by_others(self, own: Sequence[Answer]) -> int | None:
        seen = {answer.key for answer in own}
        keys = (one.key for one in self._answers if one.origin == "random" and one.labels and one.key not in seen)
        return next((row for row in map(self._pool.find, keys) if row is not None), None)

    def _checked(self, labels: Mapping[str, str | None]) -> Cells:
        """A value for each label that applies, in the spelling that it already has."""
        choices, checked = self.choices(), Cells()
        if unknown := labels.keys() - choices.keys():
            raise InputError(f"{min(unknown)!r} is not being labelled; the labels are {', '.join(choices)}")
        for name, offered in choices.items():
            condition, value = self.assignment.conditions.get(name), " ".join((labels.get(name) or "").split())
            if condition and checked[condition[0]] != condition[1]:
                checked[name] = None
            elif not value:
                raise InputError(f"the answer has no {name}; give one, or skip the row")
            elif (known := find_column(offered, value)) or self.assignment.takes_new_classes:
                checked[name] = known or value
            else:
                raise InputError(f"{value!r} is no {name}; the answers are {', '.join(offered)}")
        return checked


def open_session(
    data: Source,
    label: str | Sequence[str],
    database: PathLike,
    roles: Roles | None = None,
    *,
    choices: Mapping[str, Sequence[str]] | None = None,
    guidelines: Sequence[str] = (),
    overlap: bool = False,
    seed: int | None = None,
    options: ReadOptions | None = None,
) -> Session:
    """Start or go on labelling `data`. With `overlap`, everybody gets the same random rows, to measure agreement."""
    store = LabelStore(database)
    assignment = read_assignment(data, as_names(label), roles or Roles(), choices or {}, guidelines, options)
    return Session(assignment, store, overlap, seed)
