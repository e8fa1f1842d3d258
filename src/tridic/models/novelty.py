"""Telling the rows that are unlike the training rows, for which no calibration vouches.

It works beside any kind of model, from the model's scores and from which words each class was learnt with.
"""

from collections.abc import Mapping
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict

from tridic.messages import Message
from tridic.models.base import MOST_CLASSES, UNLABELLED, Scores, State, Task
from tridic.models.calibration import thinned
from tridic.models.linear.keys import build_index, look_up_all, number_keys
from tridic.models.scores import best_classes, values
from tridic.tables.roles import Roles
from tridic.text.tokens import combine, tokenize_columns

_ANY_CLASS = np.uint64(0)
_SEVERAL_GROUPS = -1
_MOST_ROWS = 3000  # To set the bars by.
_FEWEST_ROWS = 20
_ATYPICAL_SHARE = 0.06  # Of held-out rows.
_MOST_ATYPICAL_SHARE = 0.15  # Even if more would catch more of the foreign dev rows.
_FEWEST_FOREIGN_ROWS = 10
_HIGHEST_BAR = 0.7  # Of the median typicality: where all held-out rows are alike, none need be called atypical.
_WORDS_BESIDE_LEAD = (0.5, 1, 2, 4)  # The first, unless foreign dev rows are caught better by another.
_UNKNOWN_SHARE = 0.01  # Of held-out rows.
_LOW_SHARE = 0.1
_MUCH = 0.25  # Of a file's rows.
_NEARLY_ALL = 0.98
_PUNCTUATION = r"[.,;:?!…]"


class Unlike(IntEnum):
    NOT = 0
    ATYPICAL = 1
    NO_PUNCTUATION = 2
    UNKNOWN_WORDS = 3


REASONS = {
    Unlike.ATYPICAL: Message("unlike-classes", "Unlike the training rows: it may belong to none of the classes."),
    Unlike.NO_PUNCTUATION: Message("unlike-punctuation", "Unlike the training rows: it has no punctuation."),
    Unlike.UNKNOWN_WORDS: Message("unlike-words", "Unlike the training rows: few of its words were in them."),
}


class _Typicality(BaseModel):
    """How far a row's best score leads its mean score, plus how much of the row was learnt with the best class."""

    model_config = ConfigDict(frozen=True)

    first_class: int | None  # Of all labels' classes, from 1. None where words are not kept by class.
    lead_weight: float
    words_weight: float
    bar: float


class _Facts(BaseModel):
    model_config = ConfigDict(frozen=True)

    fields: tuple[str, ...]
    punctuated: float  # The share of training rows that have punctuation.
    low_known: float  # A tenth of the held-out rows have no more than this share of known text,
    low_known_share: float  # or so many, with ties.
    least_known: float  # No more than this share of known text is too little.
    labels: dict[str, _Typicality]


class _Words(NamedTuple):
    """Some rows' tokens."""

    hashes: np.ndarray
    rows: np.ndarray
    lengths: np.ndarray
    height: int

    @classmethod
    def of(cls, table: pl.DataFrame, fields: tuple[str, ...]) -> Self:
        tokens = tokenize_columns([table[field] for field in fields])
        rows = np.repeat(np.tile(np.arange(table.height, dtype=np.int32), len(fields)), np.diff(tokens.offsets))
        return cls(tokens.hashes, rows, tokens.spans[:, 1] - tokens.spans[:, 0], table.height)

    def keys(self, classes: np.ndarray | None = None) -> np.ndarray:
        """Of the words alone, or each with its row's class."""
        with_words = _ANY_CLASS if classes is None else classes.astype(np.uint64)[self.rows]
        return combine(self.hashes, with_words)  # type: ignore[arg-type, return-value]

    def share(self, chosen: np.ndarray) -> np.ndarray:
        """How much of each row's length the `chosen` tokens make up; 1 for an empty row."""
        rest = np.bincount(self.rows, self.lengths * ~chosen, self.height)
        return 1 - rest / np.maximum(np.bincount(self.rows, self.lengths, self.height), 1)


class _Seen:
    """The distinct keys of the training rows, and which of them a row would have found without its own group."""

    def __init__(self, keys: np.ndarray, groups: np.ndarray) -> None:
        numbers, firsts = number_keys(keys)
        self.keys, self._only_group = keys[firsts], groups[firsts]
        self._only_group[numbers[groups != self._only_group[numbers]]] = _SEVERAL_GROUPS
        self._index = build_index(self.keys, np.arange(len(self.keys), dtype=np.uint32))

    def elsewhere(self, keys: np.ndarray, groups: np.ndarray) -> np.ndarray:
        found = look_up_all(self._index, keys)
        known = found > 0
        known[known] = self._only_group[found[known] - 1] != groups[known]
        return known


class TrainingWords:
    """What `Novelty` needs of a task's text. It needs no scores, so it can be gathered while the model learns."""

    def __init__(self, task: Task, roles: Roles) -> None:
        prose = [field for field in roles.fields if field not in (*roles.names, *roles.hints)]
        self.fields, self._task = tuple(prose or roles.fields), task
        learnable = np.flatnonzero(task.learnable)
        learnt = _Words.of(task.table[learnable] if task.has_dev else task.table, self.fields)
        groups = task.groups[learnable].astype(np.int32)[learnt.rows]
        self._vocabulary = _Seen(learnt.keys(), groups)
        self._by_class: dict[str, _Seen] = {}
        self.first_classes: dict[str, int] = {}
        first = 1
        for label in task.classes:
            if label not in task.tag_sets:  # The words of each tag would take many times the room.
                targets = task.targets[label][learnable]
                self._by_class[label] = _Seen(learnt.keys(np.where(targets == UNLABELLED, 0, first + targets)), groups)
                self.first_classes[label] = first
                first += MOST_CLASSES  # Room for classes that are taught later.
        sample = thinned(learnable, _MOST_ROWS)
        self.known = self.shares(sample)
        self.punctuated = float(_is_punctuated(task.table[sample], self.fields).mean())

    @property
    def keys(self) -> np.ndarray:
        return np.concatenate([seen.keys for seen in (self._vocabulary, *self._by_class.values())])

    def shares(self, rows: np.ndarray, label: str = "", classes: np.ndarray | None = None) -> np.ndarray:
        """How much of each row other groups have; if the label's words are kept by class, with the row's class."""
        words = _Words.of(self._task.table[rows], self.fields)
        groups = self._task.groups[rows][words.rows]
        if classes is None or label not in self._by_class:
            return words.share(self._vocabulary.elsewhere(words.keys(), groups))
        return words.share(self._by_class[label].elsewhere(words.keys(self.first_classes[label] + classes), groups))


class Novelty:
    def __init__(self, facts: _Facts, keys: np.ndarray) -> None:
        self._facts, self._keys = facts, keys

    @classmethod
    def fit(cls, task: Task, words: TrainingWords, held_out: Scores) -> Self:
        """From the task's rows, and the scores that they got while held out."""
        labels = {}
        for label, scores in held_out.items():
            usual = thinned(np.flatnonzero(task.scored_rows(label, scores)), _MOST_ROWS)
            if len(usual) >= _FEWEST_ROWS:
                rows = np.concatenate([usual, task.foreign_rows(label, scores)])
                shares = words.shares(rows, label, best_classes(scores[rows]))
                labels[label] = _fit_typicality(scores[rows], shares, len(usual), words.first_classes.get(label))
        highest = _HIGHEST_BAR * np.median(words.known)
        least_known, low_known = (
            min(_low_value(words.known, share), highest) for share in (_UNKNOWN_SHARE, _LOW_SHARE)
        )
        facts = _Facts(
            fields=words.fields,
            punctuated=words.punctuated,
            low_known=low_known,
            low_known_share=float(np.mean(words.known <= low_known)),
            least_known=least_known,
            labels=labels,
        )
        return cls(facts, words.keys)

    def state(self) -> State:
        return State({"novelty": self._facts.model_dump(mode="json")}, {"novelty": self._keys})

    @classmethod
    def restored(cls, state: State) -> Self | None:
        """None for a model file that has no record of its training rows' words."""
        return cls(_Facts(**state.facts["novelty"]), state.arrays["novelty"]) if "novelty" in state.facts else None

    def amended(self, taught: Task, check: Task, scores: Scores) -> "Novelty":
        """For the model once it has also learnt the `taught` rows, and gives these `scores` to the `check` rows."""
        words, own_labels = _Words.of(taught.table, self._facts.fields), self._facts.labels
        keys = [words.keys()]
        for label, own in own_labels.items():
            if own.first_class is not None:
                keys.append(words.keys(own.first_class + taught.targets[label])[taught.labelled(label)[words.rows]])
        added = np.unique(np.concatenate(keys))
        novelty = Novelty(self._facts, np.append(self._keys, added[look_up_all(self._index, added) == 0]))
        words, labels = _Words.of(check.table, self._facts.fields), {}
        for label, own in own_labels.items():
            rows = check.labelled(label)
            if rows.sum() >= _FEWEST_ROWS:
                classes = None if own.first_class is None else own.first_class + best_classes(scores[label])
                shares = novelty._share(words, classes)[rows]
                labels[label] = _fit_typicality(scores[label][rows], shares, len(shares), own.first_class)
        novelty._facts = self._facts.model_copy(update={"labels": own_labels | labels})
        return novelty

    def by_words_alone(self) -> "Novelty":
        """For another model of the same training rows, whose scores mean something else."""
        return Novelty(self._facts.model_copy(update={"labels": {}}), self._keys)

    def judge(self, batch: pl.DataFrame, scores: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """By label, each row's `Unlike`."""
        words = _Words.of(batch, self._facts.fields)
        known = self._share(words)
        by_text = np.where(known <= self._facts.least_known, Unlike.UNKNOWN_WORDS, Unlike.NOT).astype(np.uint8)
        if self._facts.punctuated >= _NEARLY_ALL:
            by_text[(by_text == Unlike.NOT) & ~_is_punctuated(batch, self._facts.fields)] = Unlike.NO_PUNCTUATION
        unlike = dict.fromkeys(scores, by_text)
        for label in unlike.keys() & self._facts.labels.keys():
            own, shares = self._facts.labels[label], known
            if own.first_class is not None:
                shares = self._share(words, own.first_class + best_classes(scores[label]))
            atypical = own.lead_weight * _lead(scores[label]) + own.words_weight * shares < own.bar
            unlike[label] = np.maximum(by_text, atypical * np.uint8(Unlike.ATYPICAL))
        return unlike

    def differences(self, batch: pl.DataFrame) -> list[Message]:
        """How the rows as a whole differ from the training rows, where that is plain from their text."""
        facts = self._facts
        batch = batch.gather_every(1 + batch.height // _MOST_ROWS)
        batch = batch.filter(pl.any_horizontal(pl.col(facts.fields).is_not_null()))
        if batch.height < _FEWEST_ROWS:
            return []
        found = []
        unknown = float(np.mean(self._share(_Words.of(batch, facts.fields)) <= facts.low_known))
        if unknown > facts.low_known_share + _MUCH:
            found.append(
                Message(
                    "file-unlike-words",
                    "{share:.0%} of the rows are unlike the training rows: few of their words were in them. Are they "
                    "in another language, or of another kind? The confidences do not hold for them.",
                    share=unknown,
                )
            )
        punctuated = float(_is_punctuated(batch, facts.fields).mean())
        if punctuated < facts.punctuated - 2 * _MUCH:
            found.append(
                Message(
                    "file-unlike-punctuation",
                    "The rows are unlike the training rows: {share:.0%} have punctuation, against {usual:.0%} there. "
                    "The confidences may not hold; train on text that is written as this is.",
                    share=punctuated,
                    usual=facts.punctuated,
                )
            )
        return found

    @cached_property
    def _index(self) -> np.ndarray:
        return build_index(self._keys, np.zeros(len(self._keys), np.uint32))

    def _share(self, words: _Words, classes: np.ndarray | None = None) -> np.ndarray:
        return words.share(look_up_all(self._index, words.keys(classes)) > 0)


def _lead(scores: np.ndarray) -> np.ndarray:
    numbers = values(scores)
    return numbers.max(axis=1) - numbers.mean(axis=1)


def _is_punctuated(table: pl.DataFrame, fields: tuple[str, ...]) -> np.ndarray:
    marks = pl.any_horizontal(pl.col(field).str.contains(_PUNCTUATION).fill_null(False) for field in fields)
    return table.select(marks).to_series().to_numpy()


def _low_value(numbers: np.ndarray, share: float) -> float:
    """A value under which at most that share of new numbers will fall; 0 if there are too few to tell."""
    rank = int(share * (len(numbers) + 1))
    return float(np.sort(numbers)[rank - 1]) if rank else 0.0


def _fit_typicality(scores: np.ndarray, shares: np.ndarray, usual_rows: int, first_class: int | None) -> _Typicality:
    """The first rows are held-out ones of the model's classes, and the rest are of none."""
    leads = _lead(scores)
    # The least spreads keep a signal that hardly varies from being blown up.
    lead_weight = 1 / max(leads[:usual_rows].std(), 0.1 * leads[:usual_rows].mean(), 1e-6)
    tried = []
    for beside_lead in _WORDS_BESIDE_LEAD:
        words_weight = beside_lead / max(shares[:usual_rows].std(), 0.1)
        usual, foreign = np.split(lead_weight * leads + words_weight * shares, [usual_rows])
        bar = min(_low_value(usual, _ATYPICAL_SHARE), _HIGHEST_BAR * np.median(usual))
        found = _Typicality(first_class=first_class, lead_weight=lead_weight, words_weight=words_weight, bar=bar)
        if len(foreign) < _FEWEST_FOREIGN_ROWS:
            return found
        # The bar with the largest gap between the foreign rows and the usual ones that fall under it.
        bars = np.sort(usual)[: int(_MOST_ATYPICAL_SHARE * usual_rows) + 1]
        gaps = np.searchsorted(np.sort(foreign), bars) / len(foreign) - np.arange(len(bars)) / usual_rows
        tried.append((gaps.max(), found.model_copy(update={"bar": float(max(bar, bars[gaps.argmax()]))})))
    return max(tried, key=lambda pair: pair[0])[1]
