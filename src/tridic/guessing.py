"""Training rows for a task that has a list of classes, and few labels or none."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tridic.errors import InputError, UsageError
from tridic.examples import Examples
from tridic.messages import warn
from tridic.models.base import UNLABELLED, Model
from tridic.models.class_names import guess_classes
from tridic.models.words import as_words
from tridic.tables.class_lists import ONE_LABEL_ONLY
from tridic.tables.labels import class_numbers, in_spelling_of

_MOST_GUESSES = 12_000
_GUESS_WEIGHT = 0.3  # Against a labelled row, in a class that has none.
_GUESSED_ROWS_WORTH = 40  # All of such a class's guesses together, in labelled rows.
_ENOUGH_LABELS = 20  # A class with so many rows learns nothing from guesses.
_MOST_CLASSES = 5000


class Guessed(NamedTuple):
    examples: Examples  # Labelled rows, guessed ones, and a row for each class's name.
    is_labelled: np.ndarray


class Guesser:
    """`classes` has each class's description. `learner` lends the vectors by which rows and classes are compared."""

    def __init__(self, examples: Examples, classes: Mapping[str, str], learner: Model[Any], seed: int) -> None:
        if examples.labels.width != 1 or examples.tags or examples.roles.pair:
            raise UsageError(ONE_LABEL_ONLY)
        cells = in_spelling_of(examples.labels.to_series(), list(classes))
        if unlisted := sorted(set(cells.drop_nulls()) - set(classes)):
            warn("classes-unlisted", "--classes lacks {classes}, which rows have; they are added.", classes=unlisted)
        self._names = [*classes, *unlisted]
        if len(self._names) > _MOST_CLASSES:
            raise InputError(
                "too-many-classes-listed",
                "there are {n:,} classes, and --classes takes at most {most:,}",
                n=len(self._names),
                most=_MOST_CLASSES,
            )
        descriptions = pl.Series([classes.get(name) or None for name in self._names], dtype=pl.String)
        self._texts = pl.select(pl.concat_str(as_words(self._names), descriptions, separator=": ", ignore_nulls=True))
        self._examples, has_text = examples, examples.fingerprints != 0
        self._targets = np.where(has_text, class_numbers(cells, self._names), UNLABELLED)
        self._counts = np.bincount(self._targets[self._targets != UNLABELLED], minlength=len(self._names))

        random = np.random.default_rng(seed)
        labelled, unlabelled = (
            random.permutation(np.flatnonzero(has_text & (is_known == (self._targets != UNLABELLED))))[:_MOST_GUESSES]
            for is_known in (True, False)
        )
        rows = np.concatenate([unlabelled, labelled])
        fields = examples.roles.text or examples.roles.fields
        texts = examples.table[rows].select(pl.concat_str(fields, separator=". ", ignore_nulls=True).fill_null(""))
        vectors = learner.text_vectors(self._texts.to_series(), texts.to_series())
        self._class_vectors, vectors = np.split(vectors, [len(self._names)])
        understood = vectors.any(axis=1)
        self._rows, self._vectors = rows[understood], vectors[understood]
        self._warn_of_meaningless_names()

    @property
    def labelled_rows(self) -> int:
        return int(self._counts.sum())

    @property
    def class_count(self) -> int:
        return len(self._names)

    def guess(self, *, from_labels: bool) -> Guessed:
        """Unless `from_labels`, the labelled rows have no say in the guesses."""
        targets, weights = self._targets.copy(), self._examples.weights.copy()
        if len(self._rows):
            known = self._targets[self._rows] if from_labels else np.full(len(self._rows), UNLABELLED)
            shares = guess_classes(self._vectors, self._class_vectors, known)
            chosen = np.flatnonzero(self._targets[self._rows] == UNLABELLED)
            classes, sureness = shares[chosen].argmax(axis=1), shares[chosen].max(axis=1)
            # Guesses are wrong a third of the time, so each label makes them count for less.
            usual = min(_GUESS_WEIGHT, _GUESSED_ROWS_WORTH * len(self._names) / max(len(chosen), 1))
            fading = np.maximum(1 - self._counts / _ENOUGH_LABELS, 0) / (1 + self._counts)
            weights[self._rows[chosen]] *= usual * fading[classes] * sureness
            targets[self._rows[chosen]] = np.where(fading[classes] > 0, classes, UNLABELLED)
        # A dialogue keeps all its turns, for context.
        kept = np.arange(len(targets)) if self._examples.roles.dialogue else np.flatnonzero(targets != UNLABELLED)
        examples = replace(self._examples, weights=weights).take(kept)
        is_labelled = np.append(self._targets[kept] != UNLABELLED, np.zeros(len(self._names), np.bool_))
        return Guessed(self._with_name_rows(examples, targets[kept]), is_labelled)

    def _with_name_rows(self, examples: Examples, targets: np.ndarray) -> Examples:
        roles, count = examples.roles, len(self._names)
        own = "class " + pl.Series(self._names)
        rows = {(roles.text or roles.fields)[0]: self._texts.to_series()} | (
            {roles.dialogue: own} if roles.dialogue else {}
        )
        links = pl.DataFrame(dict.fromkeys(examples.links.columns, own))
        cells = pl.Series([*self._names, None]).gather(np.append(targets, np.arange(count)))
        return replace(
            examples,
            table=pl.concat([examples.table, pl.DataFrame(rows)], how="diagonal"),
            labels=cells.alias(examples.labels.columns[0]).to_frame(),
            weights=np.append(examples.weights, np.ones(count, np.float32)),
            links=pl.concat([examples.links, links]),
        )

    def _warn_of_meaningless_names(self) -> None:
        lengths = self._texts.to_series().str.count_matches(r"\p{L}").to_numpy()
        blank = (self._counts == 0) & (~self._class_vectors.any(axis=1) | (lengths < 2))
        names = [name for name, is_blank in zip(self._names, blank, strict=True) if is_blank]
        if blank.all():
            raise InputError(
                "class-names-meaningless",
                "the classes' names are no words that the model knows; add a column 'description' to --classes",
            )
        if names:
            warn(
                "class-names-unknown",
                "The model does not know what {classes} means; give a description in --classes, or label some rows.",
                classes=names,
            )
