"""What the columns of a table are to a model, and how they are found in a user's file."""

import os
from collections.abc import Mapping, Sequence
from typing import Self

import polars as pl
from pydantic import BaseModel, ConfigDict

from tridic.errors import UsageError
from tridic.messages import Message
from tridic.tables import as_text, find_column, require_column
from tridic.tables.columns import THE_TABLE
from tridic.tables.formats.transcripts import TRANSCRIPT_COLUMNS
from tridic.tables.options import source_name as source_name

Renames = Mapping[str, str]  # Model's column to file's column.

_LONGEST_CODE = 40
_SHARE_OF_WORDY_CELLS = 0.3
_IDENTIFIER_HEADER = r"(?i)(^|[\W_])(id|uuid|guid|isbn|ean|sku|url|link|key|kód|kod|code)s?($|[\W_])|(?-i:[a-z]ID$)"
_IDENTIFIER_CELL = (
    rf"^(https?://\S+|\S+@\S+\.\w+|\P{{L}}+|[\d\s.,-]+\p{{L}}{{1,3}}|\S{{0,{_LONGEST_CODE}}}\d\S{{0,{_LONGEST_CODE}}})$"
)


class Roles(BaseModel):
    """Columns by role, under the names that the model knows them by."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    text: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    pairs: tuple[tuple[str, str], ...] = ()  # Training stacks all of them under the first one's names.
    dialogue: str | None = None
    speaker: str | None = None
    group: str | None = None
    optional: tuple[str, ...] = ()  # A table may lack these; they then count as empty.
    hints: tuple[str, ...] = ()  # Fields that may change an answer, but never make one surer.
    aliases: dict[str, tuple[str, ...]] = {}  # Other headers under which a column is recognised.
    profile: str | None = None  # The kind of record, if it is a known one; see `tridic.profile`.

    @classmethod
    def of(
        cls,
        text: str | Sequence[str] | None = None,
        names: str | Sequence[str] | None = None,
        pair: Sequence[str] | Sequence[Sequence[str]] | None = None,
        dialogue: str | None = None,
        speaker: str | None = None,
        group: str | None = None,
    ) -> Self:
        """Roles as a caller gives them: one name or several, one pair or several."""
        pairs = [pair] if pair and isinstance(pair[0], str) else pair or []
        if any(isinstance(sides, str) or len(sides) != 2 for sides in pairs):
            raise UsageError("pair-not-two", "a pair is two columns, as in --pair premise hypothesis")
        if speaker and not dialogue:
            raise UsageError(
                "speaker-needs-dialogue",
                "--speaker needs --dialogue, the column that says which dialogue a turn belongs to",
            )
        return cls(
            text=as_names(text),
            names=as_names(names),
            pairs=tuple((str(sides[0]), str(sides[1])) for sides in pairs),
            dialogue=dialogue,
            speaker=speaker,
            group=group,
        )

    @property
    def pair(self) -> tuple[str, ...]:
        """The two columns of a pair, or nothing."""
        return self.pairs[0] if self.pairs else ()

    @property
    def fields(self) -> tuple[str, ...]:
        """The columns that hold the text."""
        return (*self.text, *self.names, *self.pair)

    @property
    def inputs(self) -> tuple[str, ...]:
        """All the columns that prediction reads."""
        return tuple(dict.fromkeys(name for name in (*self.fields, self.dialogue, self.speaker) if name))

    def headers(self, columns: Sequence[str] | None = None, renames: Renames | None = None) -> list[str]:
        """Every header under which `columns` (default: the inputs) may stand; a reader finds the header row by them."""
        return [header for name in columns or self.inputs for header in self._headers_of(name, renames)]

    def locate(self, name: str, available: Sequence[str], renames: Renames | None = None) -> str | None:
        """The column among `available` that stands for `name`."""
        for header in self._headers_of(name, renames):
            if (found := find_column(available, header)) is not None:
                return found
        if set(TRANSCRIPT_COLUMNS) <= set(available) and not _renamed(name, renames):
            return self.in_transcript.get(name)
        return None

    @property
    def in_transcript(self) -> dict[str, str]:
        """The column of a transcript for each of a model's own. Empty if the model needs more than one text."""
        needed = [name for name in self.fields if name not in self.optional] or self.fields[:1]
        if len(needed) != 1:
            return {}
        columns = {self.dialogue: "dialogue", self.speaker: "speaker", needed[0]: "text"}
        return {own: column for own, column in columns.items() if own}

    def select(
        self,
        table: pl.DataFrame,
        renames: Renames | None = None,
        where: str | Message = THE_TABLE,
        columns: Sequence[str] | None = None,
    ) -> pl.DataFrame:
        """`columns` (default: the inputs) of a user's table, as text and under the model's names.

        A table with no column of dialogues is one conversation.
        """
        names = self.inputs if columns is None else columns
        found = {name: self.locate(name, table.columns, renames) for name in names}
        may_lack = (*self.optional, self.speaker, self.dialogue) if any(found.values()) else ()
        selected = []
        for name, header in found.items():
            if header is None and name in may_lack and not _renamed(name, renames):
                selected.append(pl.Series(name, dtype=pl.String).clear(table.height))
            else:
                header = header or require_column(table.columns, self._headers_of(name, renames)[0], where)
                selected.append(as_text(table[header]).alias(name))
        return pl.DataFrame(selected)

    def dialogue_names(self, table: pl.DataFrame, renames: Renames | None = None) -> pl.Series:
        """Which dialogue each row of a user's table belongs to; all empty if the table does not say."""
        header = self.locate(self.dialogue, table.columns, renames) if self.dialogue else None
        return as_text(table[header]) if header else pl.Series(dtype=pl.String).clear(table.height)

    def each_alone(self, inputs: pl.DataFrame) -> pl.DataFrame:
        """`inputs` with every turn in a dialogue of its own, so that none is read as another's context."""
        return (
            inputs.with_columns(pl.int_range(pl.len()).cast(pl.String).alias(self.dialogue))
            if self.dialogue
            else inputs
        )

    def _headers_of(self, name: str, renames: Renames | None) -> tuple[str, ...]:
        renamed = _renamed(name, renames)
        return (renamed,) if renamed else (name, *self.aliases.get(name, ()))


def as_names(names: str | Sequence[str] | None) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(dict.fromkeys(names or ()))


def renames_for(source: object, renames: Renames | None) -> dict[str, str]:
    """The renames that hold for one file: the plain ones, and those written `FILE:COLUMN` with its path or name."""
    path = str(source_name(source))
    general = dict(renames or {})
    own = {
        key.removeprefix(prefix): general.pop(key)
        for prefix in (f"{path}:", f"{os.path.basename(path)}:")
        for key in list(general)
        if key.startswith(prefix)
    }
    return general | own


def check_renames(renames: Renames | None, known: Sequence[str]) -> None:
    """Refuse a rename of a column that the model does not read, which would otherwise do nothing."""
    for key in renames or ():
        if find_column(known, key) is None and find_column(known, key.rpartition(":")[2]) is None:
            raise UsageError(
                "map-unknown",
                "--map {key}=...: the left side must be one of the model's columns: {names:all}",
                key=key,
                names=list(known),
            )


def guess_text_columns(table: pl.DataFrame) -> tuple[str, ...]:
    """The columns that hold words, as against identifiers, numbers, dates and addresses."""
    sample = table.gather_every(max(1, table.height // 2000))
    named_as_identifier = pl.Series(table.columns, dtype=pl.String).str.contains(_IDENTIFIER_HEADER)
    chosen = []
    for column, is_identifier in zip(sample, named_as_identifier, strict=True):
        cells = column.drop_nulls().str.strip_chars()
        wordy = cells.filter(~cells.str.contains(_IDENTIFIER_CELL))
        if not is_identifier and wordy.n_unique() > 1 and len(wordy) > _SHARE_OF_WORDY_CELLS * len(cells):
            chosen.append(column.name)
    return tuple(chosen)


def _renamed(name: str, renames: Renames | None) -> str | None:
    if not renames:
        return None
    key = find_column(list(renames), name)
    return None if key is None else renames[key]
