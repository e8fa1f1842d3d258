"""What is particular to a kind of record, such as books: its files, its headers, its ids and its usual labels.

A model file names its profile. Everything else asks the profile, and so treats all models alike.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, ClassVar, NamedTuple, Self

import polars as pl

from tridic.errors import InputError
from tridic.files import PathLike
from tridic.messages import Message
from tridic.tables import ReadOptions, SheetStyle, Source, as_text, find_column, stream_table
from tridic.tables.columns import column_key
from tridic.tables.labels import in_spelling_of
from tridic.tables.roles import THE_TABLE, Renames, Roles
from tridic.tables.tags import tags_in_spelling_of

# Name to "module:class". They load by name because they lie above this module.
PROFILES = {"books": "tridic.books.classify.profile:BookProfile"}

Where = str | Message
Conditions = Mapping[str, tuple[str, str]]  # Label to another label, and the value without which it stays empty.
Rule = Callable[[pl.DataFrame, pl.DataFrame], pl.Series]  # From rows' labels and their inputs to a further label.

_CODE_HEADERS = (re.compile("id|uuid|code|k[oó]d|sku|číslo"), re.compile(r"(?!labeller_id).+[ _.]id|pairid|id .+"))


class Reading(NamedTuple):
    inputs: pl.DataFrame  # As text, under the model's names. A row that is all empty gets no labels.
    doubts: pl.Series | None = None  # For each row, null or a code. Those among the profile's `doubts` mark it.


class RowReader(NamedTuple):
    """What `Profile.read` does, for one record. The cells under `headers` become those of the model's fields."""

    headers: Sequence[str | None]
    tidy: Callable[[list[str]], list[str] | None] | None = None  # It gives None for a row that needs `read`.


@dataclass(frozen=True)
class Profile:
    """The profile of any table: a model reads the columns that it was trained on."""

    roles: Roles
    classes: Mapping[str, Sequence[str]] = field(default_factory=dict)  # By label.
    conditions: Conditions = field(default_factory=dict)
    tags: Collection[str] = ()  # The labels whose cells hold several classes.

    doubts: ClassVar[Mapping[str, Message]] = {}  # What `read` can find wrong with a row, by code.
    label_words: ClassVar[Mapping[str, Message]] = {}  # What a sentence calls a label, if not by its column's name.
    guidelines: ClassVar[Sequence[str]] = ()
    # With a number, a row has one review mark, set where all its labels together are less sure than that.
    review_below: ClassVar[float | None] = None
    category_pattern: ClassVar[str] = ""  # What `write_back` is usually given.
    # Whether a code stays with its record. In any table it may be no more than the row's number.
    lasting_codes: ClassVar[bool] = False

    @property
    def choices(self) -> dict[str, tuple[str, ...]]:
        """By label, the answers that a person may choose from."""
        return {label: tuple(classes) for label, classes in self.classes.items()}

    @property
    def rules(self) -> dict[str, Rule]:
        """Further labels of a row that is sorted for review. They follow from the model's labels and its inputs."""
        return {}

    @property
    def mappable(self) -> Sequence[str]:
        """The names that `--map` may give a column."""
        return self.roles.inputs

    @property
    def shown_fields(self) -> Sequence[str]:
        """The fields in the order in which a person reads them."""
        return self.roles.fields

    @property
    def example(self) -> dict[str, str]:
        """A record for the API's documentation."""
        return dict.fromkeys(self.roles.inputs, "text")

    def stream(
        self, source: Source, options: ReadOptions | None = None, renames: Renames | None = None, **how: Any
    ) -> Iterator[pl.DataFrame]:
        """A user's file in batches: a table, or a feed that some profile can read. `how` is for `stream_table`."""
        if (records := stream_other_formats(source, options)) is not None:
            return records
        usual: dict[str, Any] = {"expect": self.headers(renames), "keep_types": True}
        return stream_table(source, options, **usual | how)

    @classmethod
    def stream_records(cls, source: Source, options: ReadOptions | None) -> Iterator[pl.DataFrame] | None:
        """The batches of a source that is no table but in one of this profile's own formats."""
        return None

    def headers(self, renames: Renames | None = None) -> list[str]:
        """Those by which a table's header row is found."""
        return self.roles.headers(renames=renames)

    def field_of(self, header: str) -> str | None:
        """The field that a column holds, if its header is a known one."""
        return next((name for name in self.roles.inputs if self.roles.locate(name, [header])), None)

    def columns_read(self, headers: Sequence[str], renames: Renames | None = None) -> dict[str, str]:
        """The header of each field that a table has, or nothing if the model cannot read the table."""
        try:
            self.read(pl.DataFrame(schema=dict.fromkeys(headers, pl.String)), renames)
        except InputError:
            return {}
        return {name: header for name in self.roles.inputs if (header := self.roles.locate(name, headers, renames))}

    def read(self, table: pl.DataFrame, renames: Renames | None = None, where: Where = THE_TABLE) -> Reading:
        """Find the columns that the model reads."""
        return Reading(self.roles.select(table, renames, where))

    def row_reader(self, headers: Sequence[Any]) -> RowReader | None:
        """For single records with these keys. None if they need `read`, be it only for its error."""
        if not all(isinstance(header, str) for header in headers):
            return None
        found = {name: self.roles.locate(name, headers) for name in self.roles.fields}
        is_whole = any(found.values()) and all(header or name in self.roles.optional for name, header in found.items())
        return RowReader(list(found.values())) if is_whole else None

    def shown(self, table: pl.DataFrame, renames: Renames | None = None) -> pl.DataFrame:
        """The inputs as a person should see them."""
        return self.read(table, renames).inputs

    def ids(self, table: pl.DataFrame, renames: Renames | None = None) -> pl.DataFrame:
        """Each row's `id` in its owner's files, and its `isbn` or other id that everybody shares; null for none."""
        free = [header for header in table.columns if not self.field_of(header) and header != self.roles.group]
        found = (header for pattern in _CODE_HEADERS for header in free if pattern.fullmatch(column_key(header)))
        header, nothing = next(found, None), pl.Series(dtype=pl.String).clear(table.height)
        return pl.DataFrame({"id": nothing if header is None else as_text(table[header]), "isbn": nothing})

    def content(self, inputs: pl.DataFrame) -> pl.DataFrame:
        """The `title`, `author` and `publisher` by which a row without an id is known, in a form to compare."""
        text = pl.concat_str([pl.lit(inputs[name]) for name in self.roles.fields], separator=" | ", ignore_nulls=True)
        title = text.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_chars(" |")
        nothing = pl.lit(None, pl.String)
        return inputs.select(title=title.replace("", None), author=nothing, publisher=nothing)

    def label_columns(self, columns: Sequence[str]) -> dict[str, str]:
        """For each label, the column in which a person would fill it in."""
        return {label: found for label in self.classes if (found := find_column(columns, label))}

    def spell(self, cells: pl.Series, label: str, where: Where = THE_TABLE, first_row: int = 0) -> pl.Series:
        """What a person typed under `label`, in the spelling of its classes. A new class stays as it was typed."""
        spelt = tags_in_spelling_of if label in self.tags else in_spelling_of
        return spelt(cells.str.strip_chars().replace("", None), self.choices.get(label, ())).replace("", None)

    def with_implied(self, labels: pl.DataFrame) -> pl.DataFrame:
        """A person's labels, with those that follow from them: to give a book a subject is to call it a textbook."""
        for label, (parent, value) in self.conditions.items():
            implied = pl.when(labels[label].is_not_null()).then(pl.lit(value))
            labels = labels.with_columns(pl.lit(labels[parent]).fill_null(implied).alias(parent))
        return labels

    def evidence(self, answers: pl.DataFrame) -> pl.Series:
        """From the explanations, one text for a row: `textbook (title: sešit), subject (title: Zlomky)`."""
        parts = [f"{label} (" + pl.col(f"{label}_explanation") + ")" for label in self.classes]
        return answers.select(pl.concat_str(parts, separator=", ", ignore_nulls=True).replace("", None)).to_series()

    def sheet_style(self, suffix: str) -> SheetStyle:
        """For a workbook of answers."""
        return SheetStyle(
            choices={
                f"{label}_predicted{suffix}": self.choices[label] for label in self.classes if label not in self.tags
            },
            highlight=[name + suffix for name in ("review", *(f"{label}_review" for label in self.classes))],
        )

    @classmethod
    def for_labelling(cls, table: pl.DataFrame, labels: Sequence[str], roles: Roles) -> "Profile | None":
        """The profile with its usual answers, if `table` holds its kind of record and `labels` are its own."""
        return None

    @classmethod
    def for_labels(cls, labels: Sequence[str]) -> Self | None:
        """The profile, if `labels` are its own."""
        return None

    def writes_back(self, path: PathLike) -> bool:
        """Whether `write_back` can put this model's answers into that file."""
        return False

    def write_back(
        self, classifier: Any, feed: PathLike, output: PathLike, known: Sequence[Source], pattern: str
    ) -> None:
        """Copy a feed with the sure and the checked answers in it. `pattern` makes a category of the labels."""
        raise NotImplementedError

    def learn(self, inputs: pl.DataFrame, labels: pl.DataFrame) -> Any:
        """A Classifier from the profile's starter and the rows labelled so far, if there is a starter that can help."""
        return None


def stream_other_formats(source: Source, options: ReadOptions | None) -> Iterator[pl.DataFrame] | None:
    """The batches of a source that is no table, but in a format that some profile reads, such as a shop's feed."""
    streams = (profile_class(name).stream_records(source, options) for name in PROFILES)
    return next((records for records in streams if records is not None), None)


def profile_class(name: str | None) -> type[Profile]:
    if name is None:
        return Profile
    if name not in PROFILES:
        raise InputError(
            "profile-unknown", "this model is for '{name}', which this tridic does not know; upgrade tridic", name=name
        )
    module, attribute = PROFILES[name].split(":")
    return getattr(import_module(module), attribute)
