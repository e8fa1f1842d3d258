"""What is to be labelled: the rows, the answers on offer, and how a model learns from them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import polars as pl

from tridic.classifier import Classifier
from tridic.errors import InputError, UsageError
from tridic.examples import read_examples
from tridic.labelling.export import KEY_COLUMN, LABELLER_COLUMN
from tridic.messages import collect_notices
from tridic.profile import PROFILES, Profile, profile_class
from tridic.tables import Origin, ReadOptions, Source, as_text, find_column
from tridic.tables.labels import in_spelling_of
from tridic.tables.roles import Roles, source_name
from tridic.tables.tags import distinct_tags
from tridic.training import fit

_MOST_CLASSES = 5000
_MOST_GUESSES = 3000
_ENOUGH_ROWS_OF_A_CLASS = 10  # On average. From here on, guesses at the other rows add nothing.


@dataclass(frozen=True)
class Assignment:
    table: pl.DataFrame  # The user's columns, without the labels.
    given: pl.DataFrame  # The labels that the file has already.
    profile: Profile
    guidelines: Sequence[str] = ()
    takes_new_classes: bool = False
    typed: pl.DataFrame | None = None  # `table` with its numbers and dates as such, for the export.
    descriptions: Mapping[str, str] = field(default_factory=dict)  # Of classes.

    def learn(self, inputs: pl.DataFrame, labels: pl.DataFrame, unlabelled: pl.DataFrame) -> Classifier | None:
        """A model from the rows labelled so far, if they or the classes' names are enough for one."""
        with collect_notices():  # Advice about rare classes would be printed again after every few answers.
            return (
                self.profile.learn(inputs, labels)
                or self._learn_from_names(inputs, labels, unlabelled.head(_MOST_GUESSES))
                or self._learn_from_nothing(inputs, labels)
            )

    def _learn_from_names(
        self, inputs: pl.DataFrame, labels: pl.DataFrame, unlabelled: pl.DataFrame
    ) -> Classifier | None:
        roles = self.profile.roles.model_copy(update={"group": None})
        (label, offered), *further = self.profile.classes.items()
        if further or self.profile.tags or roles.pair or roles.dialogue or unlabelled.is_empty():
            return None
        if len(offered) < 2 or labels[label].count() >= _ENOUGH_ROWS_OF_A_CLASS * len(offered):
            return None
        rows = pl.concat([inputs.hstack(labels), unlabelled], how="diagonal")
        with suppress(InputError):  # Names such as A and B say nothing.
            classes = {name: self.descriptions.get(name, "") for name in offered}
            return fit(read_examples(rows, label, roles, exact_labels=True), classes=classes)
        return None

    def _learn_from_nothing(self, inputs: pl.DataFrame, labels: pl.DataFrame) -> Classifier | None:
        learnable = [column for column in labels if column.drop_nulls().n_unique() > 1]
        if not learnable:
            return None
        roles = self.profile.roles.model_copy(update={"group": None})
        tags = [column.name for column in learnable if column.name in self.profile.tags]
        names = [column.name for column in learnable if column.name not in tags]
        examples = read_examples(inputs.hstack(learnable), names, roles, exact_labels=True, tags=tags)
        return fit(replace(examples, partly_labelled=True))


def read_assignment(
    data: Source,
    labels: Sequence[str],
    roles: Roles,
    choices: Mapping[str, Sequence[str]],
    guidelines: Sequence[str] = (),
    options: ReadOptions | None = None,
    tags: Sequence[str] = (),
    afresh: bool = False,
) -> Assignment:
    """Records of a known kind, such as Czech books, get their profile's answers, guidelines and starter."""
    labels = list(dict.fromkeys([*labels, *tags]))
    if not labels or not all(name.strip() for name in labels):
        raise UsageError("label-to-fill-missing", "name the column to fill with --label")
    if strange := [name for name in choices if name not in labels]:
        raise UsageError(
            "choice-of-no-label",
            "--choice {name}=...: the left side must be one of the labels: {labels:all}",
            name=strange[0],
            labels=labels,
        )
    kinds = [profile_class(name) for name in PROFILES]
    usual = [header for kind in kinds for header in kind(Roles()).headers()]
    origin = Origin(whole=False)
    batches = Profile(roles).stream(data, options, expect=[*labels, *(roles.inputs or usual)], origin=origin)
    typed = origin.with_types(pl.concat(batches, how="diagonal").drop(KEY_COLUMN, LABELLER_COLUMN, strict=False))
    table = pl.DataFrame([as_text(column) for column in typed])
    if table.is_empty():
        raise InputError(
            "no-rows-to-label",
            "{where} has a header but no rows; give a table with rows to label",
            where=source_name(data),
        )
    known = () if choices or tags else (kind.for_labelling(table, labels, roles) for kind in kinds)
    if profile := next(filter(None, known), None):
        assignment = _of_known_kind(table, profile, guidelines)
    else:
        assignment = _of_any_table(table, labels, roles, choices, guidelines, tags)
    assignment = replace(assignment, typed=typed[:, assignment.table.columns])
    return replace(assignment, given=assignment.given.clear(table.height)) if afresh else assignment


def _of_known_kind(table: pl.DataFrame, profile: Profile, guidelines: Sequence[str]) -> Assignment:
    headers = profile.label_columns(table.columns)
    given = pl.DataFrame(schema=dict.fromkeys(profile.classes, pl.String)).clear(table.height)
    given = given.with_columns(profile.spell(table[header], name).alias(name) for name, header in headers.items())
    rest = pl.DataFrame([column for column in table if column.name not in headers.values()])
    return Assignment(rest, profile.with_implied(given), profile, guidelines or profile.guidelines)


def _of_any_table(
    table: pl.DataFrame,
    labels: Sequence[str],
    roles: Roles,
    choices: Mapping[str, Sequence[str]],
    guidelines: Sequence[str],
    tags: Sequence[str],
) -> Assignment:
    headers = {name: find_column(table.columns, name) for name in labels}
    new = [pl.Series(name, dtype=pl.String).clear(table.height) for name, header in headers.items() if header is None]
    roles = roles.model_copy(update={"pairs": roles.pairs[:1]})
    examples = read_examples(table.hstack(new), [name for name in labels if name not in tags], roles, tags=tags)
    given = pl.DataFrame([in_spelling_of(column, choices.get(column.name, ())) for column in examples.labels])
    offered = {}
    for column in given:
        present = distinct_tags(column) if column.name in examples.tags else column.drop_nulls().unique()
        offered[column.name] = tuple(dict.fromkeys([*choices.get(column.name, ()), *present.sort()]))
        if len(present) > _MOST_CLASSES and column.name not in examples.tags:
            raise InputError(
                "too-many-to-label",
                "the column '{name}' has {n:,} different values; is it the one for --label?",
                name=column.name,
                n=len(present),
            )
    rest = pl.DataFrame([column for column in table if column.name not in headers.values()])
    return Assignment(rest, given, Profile(examples.roles, offered, tags=examples.tags), guidelines, True)
