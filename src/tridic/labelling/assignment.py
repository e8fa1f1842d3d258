"""What is to be labelled: the rows, the answers on offer, and how a model learns from them."""

import logging
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

import polars as pl

from tridic.books.classify.labelled import label_columns, standard_labels
from tridic.books.classify.training import train_books
from tridic.books.columns import EXPECTED_HEADERS, find_book_columns
from tridic.books.schema.fields import book_fields
from tridic.books.schema.labels import CHOICES, DEFINITIONS
from tridic.books.sources.stream import list_files, stream_books
from tridic.books.starter import load_starter
from tridic.books.starter.recipe import ROLES as BOOK_ROLES
from tridic.classifier import Classifier
from tridic.errors import InputError, UsageError
from tridic.examples import read_examples
from tridic.labelling.keys import Reader
from tridic.tables import ReadOptions, Source, find_column, read_table
from tridic.tables.labels import in_spelling_of
from tridic.tables.roles import Roles, source_name
from tridic.training import MOST_CLASSES, Conditions, fit

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Assignment:
    table: pl.DataFrame  # The user's columns, without the labels.
    given: pl.DataFrame  # The labels that the file has already.
    roles: Roles
    read: Reader
    choices: dict[str, tuple[str, ...]]
    guidelines: Sequence[str] = ()
    conditions: Conditions = field(default_factory=dict)
    uses_starter: bool = False
    takes_new_classes: bool = False

    def learn(self, inputs: pl.DataFrame, labels: pl.DataFrame) -> Classifier | None:
        """A model from the rows labelled so far, if they are enough for one."""
        with _training_silenced():
            return self._learn(inputs, labels)

    def _learn(self, inputs: pl.DataFrame, labels: pl.DataFrame) -> Classifier | None:
        if self.uses_starter and all(column.drop_nulls().is_in(CHOICES[column.name]).all() for column in labels):
            if not inputs["title"].count():
                return load_starter()
            unasked = dict.fromkeys(set(CHOICES) - set(labels.columns), pl.lit(None, pl.String))
            return train_books(inputs.hstack(labels).with_columns(**unasked))
        learnable = [column for column in labels if column.drop_nulls().n_unique() > 1]
        if not learnable:
            return None
        roles = self.roles.model_copy(update={"group": None, "pairs": self.roles.pairs[:1]})
        names = [column.name for column in learnable]
        return fit(read_examples(inputs.hstack(learnable), names, roles, exact_labels=True))


def read_assignment(
    data: Source,
    labels: Sequence[str],
    roles: Roles,
    choices: Mapping[str, Sequence[str]],
    guidelines: Sequence[str] = (),
    options: ReadOptions | None = None,
) -> Assignment:
    """Czech books get the standard answers to textbook, subject and level, the guidelines and the starter."""
    if not labels or not all(name.strip() for name in labels):
        raise UsageError("name the column to fill with --label")
    for name in choices:
        if name not in labels:
            raise UsageError(f"--choice {name}=...: the left side must be one of the labels: {', '.join(labels)}")
    table = _read(data, [*labels, *(roles.inputs or EXPECTED_HEADERS)], options)
    assignment = None if choices else _of_books(table, labels, roles, guidelines)
    return assignment or _of_any_table(table, labels, roles, choices, guidelines)


@contextmanager
def _training_silenced() -> Iterator[None]:
    """Advice about rare classes would be printed again after every few answers."""
    thread, loggers = threading.get_ident(), [logging.getLogger(learn.__module__) for learn in (fit, train_books)]

    def from_elsewhere(record: logging.LogRecord) -> bool:
        return record.thread != thread

    with ExitStack() as stack:
        for logger in loggers:
            logger.addFilter(from_elsewhere)
            stack.callback(logger.removeFilter, from_elsewhere)
        yield


def _read(data: Source, expect: Sequence[str], options: ReadOptions | None) -> pl.DataFrame:
    is_table = all(kind == "table" for _, kind in list_files(data))
    table = read_table(data, options, expect=expect) if is_table else pl.concat(stream_books(data, options))
    if table.is_empty():
        raise InputError(f"{source_name(data)} has a header but no rows; give a table with rows to label")
    return table


def _of_books(table: pl.DataFrame, labels: Sequence[str], roles: Roles, guidelines: Sequence[str]) -> Assignment | None:
    found = find_book_columns(table.columns)
    if "title" not in found or not set(labels) <= set(CHOICES) or roles.pair or roles.dialogue:
        return None
    # Any table may have a "subject" and a "name", and books of other countries have other subjects.
    is_czech = table[found["title"]].head(10_000).fill_null("").str.contains("(?i)[ěščřžůý]").to_numpy().mean() > 0.2
    if "textbook" not in labels and not is_czech:
        return None
    names = [name for name in CHOICES if name in labels]
    headers = {name: header for name, header in label_columns(table.columns).items() if name in names}
    given = pl.DataFrame(schema=dict.fromkeys(names, pl.String)).clear(table.height)
    try:
        given = given.with_columns(standard_labels(table[headers[name]], name, CHOICES[name], "") for name in headers)
    except InputError as foreign:
        log.info("The table has labels of its own, so the starter is not used: %s", str(foreign).lstrip(", "))
        return None
    conditions = dict.fromkeys(names[1:], ("textbook", "ano")) if "textbook" in names else {}
    rest = pl.DataFrame([column for column in table if column.name not in headers.values()])
    offered: dict[str, tuple[str, ...]] = {name: CHOICES[name] for name in names}
    read_by_starter = [found[name] for name in BOOK_ROLES.fields if name in found]
    if all(find_column(read_by_starter, name) for name in roles.fields):
        return Assignment(rest, given, BOOK_ROLES, book_fields, offered, guidelines or DEFINITIONS, conditions, True)
    return Assignment(rest, given, roles, roles.select, offered, guidelines or DEFINITIONS, conditions)


def _of_any_table(
    table: pl.DataFrame,
    labels: Sequence[str],
    roles: Roles,
    choices: Mapping[str, Sequence[str]],
    guidelines: Sequence[str],
) -> Assignment:
    headers = {name: find_column(table.columns, name) for name in labels}
    new = [pl.Series(name, dtype=pl.String).clear(table.height) for name, header in headers.items() if header is None]
    examples = read_examples(table.hstack(new), labels, roles.model_copy(update={"pairs": roles.pairs[:1]}))
    given = pl.DataFrame([in_spelling_of(column, choices.get(column.name, ())) for column in examples.labels])
    offered = {
        column.name: tuple(dict.fromkeys([*choices.get(column.name, ()), *column.drop_nulls().unique().sort()]))
        for column in given
    }
    for name, classes in offered.items():
        if len(classes) > MOST_CLASSES:
            raise InputError(f"the column '{name}' has {len(classes):,} different values; is it the one for --label?")
    roles = examples.roles
    rest = pl.DataFrame([column for column in table if column.name not in headers.values()])
    if roles.dialogue and (header := roles.locate(roles.dialogue, rest.columns)):
        rest = rest.with_columns(rest[header].forward_fill())
    return Assignment(rest, given, roles, roles.select, offered, guidelines, takes_new_classes=True)
