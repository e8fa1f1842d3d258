"""Asking people about rows, one at a time, while a model learns from their answers."""

import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from tridic.classifier import Classifier
from tridic.errors import InputError, TridicError, UsageError
from tridic.files import PathLike
from tridic.labelling.assignment import Assignment, read_assignment
from tridic.labelling.estimate import Estimate, estimate_accuracy
from tridic.labelling.picking import SHORTLIST, leads, varied_order
from tridic.labelling.pool import Pool
from tridic.labelling.question import Question, guess_and_suggest, likely_answers, make_question
from tridic.messages import warn
from tridic.pipeline.memory.store import (
    Answer,
    Cells,
    LabelStore,
    Origin,
    labels_of_task,
    refuse_unseen_change,
    task_of,
)
from tridic.tables import ReadOptions, Source, find_column
from tridic.tables.class_lists import ONE_LABEL_ONLY, ClassList, read_classes
from tridic.tables.columns import column_key
from tridic.tables.roles import Roles, as_names
from tridic.tables.tags import JOINT, split_tags

RANDOM_EVERY = 5
_LEARN_EVERY = 5
_RESERVED_SECONDS = 600
_MOST_ROWS_SCORED = 50_000


@dataclass(frozen=True)
class Progress:
    labelled: int
    left: int
    by_labeller: int
    answers: int  # The labeller's own, skips included.
    can_undo: bool
    latest: str | None  # Names the answer that `undo` would withdraw.
    estimates: dict[str, Estimate]


@dataclass
class _Asked:
    row: int
    origin: Origin
    guess: Cells | None = None
    until: float = 0  # Till then, nobody else is given the row.
    was_undone: bool = False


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
        self._labels = list(assignment.profile.classes)
        self._answers = [answer for answer in store.answers() if self._is_of_this_task(answer)]
        self._names = {column_key(answer.labeller): answer.labeller for answer in reversed(store.answers())}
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
                name: list(
                    dict.fromkeys([*offered, *self._classes_in(name, [one.labels.get(name) for one in self._answers])])
                )
                for name, offered in self.assignment.profile.choices.items()
            }

    def question(self, labeller: str, back: int = 0) -> Question | None:
        """The labeller's row, the same one until it is answered; None when there is none left.

        Args:
            labeller: The person's name.
            back: Give the row of their own answer so many back instead. Answering it again replaces that answer.
        """
        with self._lock:
            labeller = self._name(labeller)
            earlier = self._answers_of(labeller)[-back:][:1] if back else []
            if earlier and (row := self._pool.find(earlier[0].key)) is not None:
                return replace(make_question(self._pool, row, False, False, {}), answered=earlier[0].labels)
            asked = self._asked.get(labeller)
            if asked is None or not (self._pool.open[asked.row] or self._overlap or asked.was_undone):
                asked = self._pick(labeller)
            if asked is None:
                return None
            guess, suggestions = guess_and_suggest(self.classifier, self._pool, asked.row)
            asked.guess = guess if asked.guess is None else asked.guess
            asked.until = time.monotonic() + _RESERVED_SECONDS
            self._asked[labeller] = asked
            question = make_question(
                self._pool, asked.row, asked.origin == "random", asked.row in self._skipped, suggestions
            )
            return replace(question, defaults=likely_answers(self.classifier, question.suggestions))

    def release(self, labeller: str) -> None:
        """Let others have the row that is held for someone.

        Args:
            labeller: The person's name.
        """
        with self._lock:
            self._asked.pop(self._name(labeller), None)

    def answer(self, labeller: str, key: str, labels: Mapping[str, str | None], overrule: bool = False) -> None:
        """Store the row's labels; with none, skip it. An answer that is sent twice counts once.

        Args:
            labeller: The person's name.
            key: The question's key.
            labels: A class for each label that applies. Tags are joined by ";".
            overrule: Store it even if someone else has answered otherwise meanwhile, which is else an error.
        """
        with self._lock:
            labeller, row = self._name(labeller), self._pool.find(key)
            if row is None:
                raise InputError("row-key-unknown", "no row has this key; reload the page")
            asked, own = self._asked.get(labeller), self._answers_of(labeller)
            earlier = None
            if asked is None or asked.row != row:
                earlier = next((one for one in reversed(own) if one.key == key), None)
                if earlier and (not labels or self._says_the_same(labels, earlier)):
                    return
                # Of a row that was shown before a restart, what the model thought is not known.
                asked = _Asked(row, earlier.origin, earlier.guess) if earlier else _Asked(row, "picked")
            checked = self._checked(labels, self._pool.given(row)) if labels else {}
            answer = Answer(key, checked, labeller, asked.origin, asked.guess or {}, task=task_of(self._labels))
            if not (overrule or self._overlap):
                refuse_unseen_change(answer, [one for one in self.store.answers([key]) if one.origin != "file"])
            rows = [row, *(self._pool.duplicates_of(row) if checked else ())]
            answers = [answer.for_row(self._pool.keys[one]) for one in rows]
            self.store.add(answers, self._pool.to_store(rows))
            self._answers.append(answer)
            self._pool.add(answers)
            if earlier:
                self._withdraw(earlier)
            self._asked = {name: other for name, other in self._asked.items() if other is not asked}
            self._skipped.pop(row, None)
            if not checked:
                self._skipped[row] = None
            self._note_change(1)

    def undo(self, labeller: str, latest: str | None = None) -> None:
        """Withdraw the labeller's latest answer or skip, and make its row their question again.

        Args:
            labeller: The person's name.
            latest: From `progress`. With it, a call that is sent twice withdraws one answer.
        """
        with self._lock:
            labeller = self._name(labeller)
            own = self._answers_of(labeller)
            if not own or latest not in (None, own[-1].request):
                return
            answer = own[-1]
            self._withdraw(answer)
            if (row := self._pool.find(answer.key)) is not None:
                self._skipped.pop(row, None)
                until = time.monotonic() + _RESERVED_SECONDS
                self._asked[labeller] = _Asked(row, answer.origin, answer.guess, until, was_undone=True)
            self._note_change(_LEARN_EVERY)

    def progress(self, labeller: str) -> Progress:
        with self._lock:
            own, left = self._answers_of(self._name(labeller)), int(self._pool.open.sum())
            return Progress(
                labelled=int(self._pool.askable.sum()) - left,
                left=left,
                by_labeller=sum(bool(answer.labels) for answer in own),
                answers=len(own),
                can_undo=bool(own),
                latest=own[-1].request if own else None,
                estimates={name: estimate_accuracy(self._answers, name) for name in self._labels},
            )

    def learn(self) -> None:
        """Train on the answers so far, and line up the rows that the new model needs most."""
        with self._lock:
            inputs, labels = self._pool.examples()
            self._unlearnt = 0
            candidates = np.setdiff1d(np.flatnonzero(self._pool.open), list(self._skipped), True)
            candidates = self._sample(candidates)
        classifier = self.assignment.learn(inputs, labels, self._pool.inputs[candidates])
        if classifier and len(candidates):
            scored = self._pool.with_context(candidates)
            lead = leads(classifier, self._pool.inputs[scored], self._labels)
            candidates = candidates[np.argsort(lead[np.searchsorted(scored, candidates)], kind="stable")]
        queue = candidates[:SHORTLIST]
        if len(queue):
            queue = queue[varied_order(self._pool.inputs[queue], self.assignment.profile.roles.fields)]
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
                    warn("not-retrained", "The model could not be retrained: {cause}", cause=error.message)

        learner = threading.Thread(target=keep_learning, daemon=True)
        learner.start()
        try:
            yield
        finally:
            finished.set()
            while learner.is_alive():
                self._worth_learning.set()
                learner.join(0.05)

    def _withdraw(self, answer: Answer) -> None:
        self.store.undo(answer.request)
        self._answers.remove(answer)
        self._pool.remove(answer.request)

    def _name(self, labeller: str) -> str:
        """As it was first given: "jana" is Jana."""
        return self._names.setdefault(column_key(labeller), labeller)

    def _is_of_this_task(self, answer: Answer) -> bool:
        """One database may serve several tasks on a file, one after another."""
        asked = labels_of_task(answer.task) or answer.labels
        return answer.origin in ("picked", "random") and set(asked) <= set(self._labels)

    def _classes_in(self, name: str, cells: list[str | None]) -> list[str]:
        filled = pl.Series(cells, dtype=pl.String).drop_nulls()
        return (split_tags(filled).explode().drop_nulls() if name in self.assignment.profile.tags else filled).to_list()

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

    def _says_the_same(self, labels: Mapping[str, str | None], answer: Answer) -> bool:
        said = {name: column_key(labels.get(name) or "") for name, value in answer.labels.items() if value}
        return bool(labels) == bool(answer.labels) and all(
            said[name] == column_key(answer.labels[name] or "") for name in said
        )

    def _checked(self, labels: Mapping[str, str | None], given: Cells) -> Cells:
        """A value for each label that the row lacks, in the spelling that it already has."""
        profile, choices, checked = self.assignment.profile, self.choices(), Cells()
        if unknown := labels.keys() - choices.keys():
            raise InputError(
                "label-not-asked",
                "{name!r} is not being labelled; the labels are {labels:all}",
                name=min(unknown),
                labels=self._labels,
            )
        for name in (name for name in choices if name not in given):
            condition, value = profile.conditions.get(name), " ".join((labels.get(name) or "").split())
            if condition and (given | checked)[condition[0]] != condition[1]:
                checked[name] = None
            elif name in profile.tags and labels.get(name) is not None:
                checked[name] = JOINT.join(
                    self._class(name, tag, choices[name]) for tag in self._classes_in(name, [value])
                )
            elif value:
                checked[name] = self._class(name, value, choices[name])
            else:
                raise InputError("answer-lacks-label", "the answer has no {name}; give one, or skip the row", name=name)
        return checked

    def _class(self, name: str, value: str, offered: list[str]) -> str:
        if (known := find_column(offered, value)) or self.assignment.takes_new_classes:
            return known or value
        raise InputError(
            "answer-not-offered",
            "{value!r} is no {name}; the answers are {offered:all}",
            value=value,
            name=name,
            offered=offered,
        )


def open_session(
    data: Source,
    label: str | Sequence[str],
    database: PathLike,
    roles: Roles | None = None,
    *,
    tags: str | Sequence[str] = (),
    choices: Mapping[str, Sequence[str]] | None = None,
    classes: ClassList | None = None,
    guidelines: Sequence[str] = (),
    overlap: bool = False,
    afresh: bool = False,
    seed: int | None = None,
    options: ReadOptions | None = None,
) -> Session:
    """Start or go on labelling a table.

    Args:
        data: A table or a feed.
        label: The columns to fill.
        database: Where the answers go; it is made at the first one.
        roles: The columns that the model reads. By default, those that hold words.
        tags: Columns to fill with any number of labels.
        choices: By label, answers to offer besides those in its column.
        classes: The one label's answers with their descriptions, as `train` takes them. Suggestions start from them.
        guidelines: Lines to show beside the rows.
        overlap: Give everybody the same random rows, to measure their agreement.
        afresh: Hide the labels that the table has, and ask about those rows too.
        seed: For the random rows. By default a new one.
        options: How to read `data`.
    """
    store, roles = LabelStore(database), roles or Roles()
    labels, offered = as_names(label), dict(choices or {})
    described = {} if classes is None else read_classes(classes)
    if described:
        if len(labels) != 1 or tags:
            raise UsageError(ONE_LABEL_ONLY)
        offered[labels[0]] = [*described, *offered.get(labels[0], ())]
    assignment = read_assignment(data, labels, roles, offered, guidelines, options, as_names(tags), afresh)
    return Session(replace(assignment, descriptions=described), store, overlap, seed)
