"""Labelled rows, read from users' tables and ready to be learnt from or scored against."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import polars as pl

from tridic.errors import InputError, UsageError
from tridic.messages import Message, notify, warn
from tridic.profile import stream_other_formats
from tridic.runner import map_threads
from tridic.tables import ReadOptions, Source, find_column, read_table
from tridic.tables.formats import snli
from tridic.tables.frames import is_frame
from tridic.tables.giveaways import giveaways
from tridic.tables.labels import clean_labels
from tridic.tables.roles import Renames, Roles, as_names, check_renames, guess_text_columns, renames_for, source_name
from tridic.tables.splits import deal, dialogue_numbers, link_rows, value_codes, whole_dialogue_prints
from tridic.tables.tags import clean_tags, holds_tags
from tridic.text.tokens import fingerprints

_ROWS_AT_ONCE = 16_000

Sources = Source | Sequence[Source]
Weights = str | Sequence[float] | np.ndarray  # A column, or a number for each row.


@dataclass(frozen=True)
class Examples:
    """Every frame and array has one entry for each row."""

    table: pl.DataFrame  # The roles' input columns. Dialogues have names that are distinct across files.
    roles: Roles
    labels: pl.DataFrame  # A column for each label; null where a row is not labelled.
    weights: np.ndarray
    links: pl.DataFrame  # Rows that share a value in a column of this belong together.
    tags: tuple[str, ...] = ()  # The labels whose cells are sets of tags, as `clean_tags` leaves them.
    partly_labelled: bool = False  # An empty cell of tags is known to mean "not labelled yet", never "no tags".

    def __len__(self) -> int:
        return self.table.height

    @cached_property
    def fingerprints(self) -> np.ndarray:
        pieces = [self.table.slice(first, _ROWS_AT_ONCE) for first in range(0, max(len(self), 1), _ROWS_AT_ONCE)]
        return np.concatenate(list(map_threads(partial(fingerprints, fields=self.roles.fields), pieces)))

    @cached_property
    def identities(self) -> np.ndarray:
        """Equal for duplicates. Only whole dialogues are: "okay" alone would chain a corpus into one group."""
        if self.roles.dialogue:
            return whole_dialogue_prints(self.fingerprints, dialogue_numbers(self.table[self.roles.dialogue]))
        return self.fingerprints

    @cached_property
    def groups(self) -> np.ndarray:
        """Rows of one group, dialogue or premise, and duplicates, have one number and stay on one side of a split."""
        keys = [value_codes(column) for column in self.links]
        if self.roles.pair and not self.roles.dialogue:
            keys.append(fingerprints(self.table, self.roles.pair[:1]))
        groups = link_rows([self.identities, *keys], len(self))
        if keys and 2 * _largest(groups) > len(self):
            unchained = link_rows(keys, len(self))
            if 2 * _largest(unchained) <= _largest(groups):
                notify(
                    "groups-unchained",
                    "Repeated texts would chain most groups into one, so only the groups are kept whole.",
                )
                return unchained
        return groups

    def deal(self, shares: Sequence[float], seed: int, groups: np.ndarray | None = None) -> np.ndarray:
        """Each row's part of a split by group, stratified by the labels."""
        strata = np.zeros(len(self), np.int64)
        for column in self.labels:
            strata = strata * (len(self) + 1) + value_codes(column)
        return deal(self.groups if groups is None else groups, strata, shares, seed)

    def take(self, rows: np.ndarray) -> Self:
        """The rows of a boolean mask, or at these places."""
        rows = np.flatnonzero(rows) if rows.dtype == np.bool_ else rows
        table, labels, links = (
            frame[rows] if frame.width else frame for frame in (self.table, self.labels, self.links)
        )
        taken = replace(self, table=table, labels=labels, weights=self.weights[rows], links=links)
        taken.__dict__["fingerprints"] = self.fingerprints[rows]
        return taken


def read_examples(
    data: Sources,
    label: str | Sequence[str] | None,
    roles: Roles | None = None,
    *,
    tags: str | Sequence[str] | None = None,
    find_tags: bool = True,
    renames: Renames | None = None,
    options: ReadOptions | None = None,
    weights: Weights | None = None,
    exact_labels: bool = False,
    may_lack_labels: bool = False,
) -> Examples:
    """Read one table or several. Without text columns in `roles`, they are chosen from the first table.

    With `find_tags`, a `label` column that plainly holds lists is read as one of `tags`, unless labels are exact.
    """
    tags = as_names(tags)
    roles, labels, sources = roles or Roles(), as_names([*as_names(label), *tags]), as_sources(data)
    tables, weight_column = [], [weights] if isinstance(weights, str) else []
    for source in sources:
        wanted = [*([] if may_lack_labels else labels), *_named_columns(roles), *weight_column]
        expected = roles.headers(wanted, renames_for(source, renames))
        feed = stream_other_formats(source, options)
        tables.append(read_table(source, options, expect=expected) if feed is None else pl.concat(feed))
        if tables[-1].is_empty():
            raise InputError(
                "training-table-empty",
                "{where} has a header but no rows; give a table with labelled rows",
                where=source_name(source),
            )
        if may_lack_labels:
            tables[-1] = _with_label_columns(tables[-1], roles, labels, renames_for(source, renames), source)
    roles = _complete(roles, labels, tables[0], renames_for(sources[0], renames), weight_column)
    check_renames(renames, [*labels, *_named_columns(roles), *weight_column])
    parts, read_weights = [], []
    for number, (source, table) in enumerate(zip(sources, tables, strict=True)):
        own_renames, where = renames_for(source, renames), source_name(source)
        parts += (variants := _select(table, roles, labels, own_renames, where, number))
        if weight_column:
            read_weights += [_numbers(roles.select(table, own_renames, where, weight_column)[:, 0], where)] * len(
                variants
            )
    table, cells, links = (pl.concat(frames, how="diagonal", rechunk=True) for frames in zip(*parts, strict=True))
    row_weights = _checked_weights(np.concatenate(read_weights) if weight_column else weights, table.height)
    if weight_column:  # Its unit says nothing, but would change how closely a model fits.
        row_weights /= row_weights[row_weights > 0].mean()
    if find_tags and not exact_labels:
        for name in tags:
            _refuse_commas(cells[name])
        tags = tuple(column.name for column in cells if column.name in tags or _found_tags(column))
    cleaned = [
        clean_tags(column, exact_labels)
        if column.name in tags
        else clean_labels(column, bool(roles.pair), exact_labels)
        for column in cells
    ]
    return Examples(table, roles, pl.DataFrame(cleaned), row_weights, links, tags)


def read_with_dev(
    data: Sources,
    dev: Sources | None,
    label: str | Sequence[str] | None,
    roles: Roles,
    *,
    weights: Weights | None = None,
    may_lack_labels: bool = False,
    **reading: Any,
) -> tuple[Examples, Examples | None]:
    """Training rows, and any development rows under the same roles. Those are never split, so they need no group."""
    examples = read_examples(data, label, roles, weights=weights, may_lack_labels=may_lack_labels, **reading)
    dev_roles = examples.roles.model_copy(update={"group": None})
    reading |= {"tags": examples.tags, "find_tags": False}
    return examples, None if dev is None else read_examples(dev, label, dev_roles, **reading)


def as_sources(data: Sources) -> list[Source]:
    """A list of paths or frames is several tables; a list of records is one."""
    if not isinstance(data, list | tuple):
        return [data]
    if not data:
        raise InputError("no-training-rows", "there are no rows; give a table with labelled rows")
    return list(data) if isinstance(data[0], str | os.PathLike) or is_frame(data[0]) else [data]


def optional_sources(data: Sources | None) -> list[Source]:
    return [] if data is None else as_sources(data)


def _with_label_columns(
    table: pl.DataFrame, roles: Roles, labels: Sequence[str], renames: Renames, source: Source
) -> pl.DataFrame:
    for name in labels:
        if roles.locate(name, table.columns, renames) is None and not find_column(list(renames), name):
            notify(
                "no-label-column",
                "{where} has no column '{name}', so none of its rows is labelled.",
                where=source_name(source),
                name=name,
            )
            table = table.hstack([pl.Series(name, dtype=pl.String).clear(table.height)])
    return table


def _numbers(cells: pl.Series, where: str | Message) -> np.ndarray:
    """A column of weights, which may have decimal commas. An empty cell is 1."""
    typed = cells.str.replace_all(r"\s", "").replace("", None).fill_null("1")
    numbers = typed.str.replace(",", ".", literal=True).cast(pl.Float32, strict=False)
    if len(wrong := (~(numbers.is_finite() & (numbers >= 0)).fill_null(False)).arg_true()):
        raise InputError(
            "weight-not-a-number",
            "in {where}, row {row:,} has {cell!r} in '{name}'; a weight is a number of 0 or more",
            where=where,
            row=wrong[0] + 1,
            cell=cells[wrong[0]],
            name=cells.name,
        )
    return numbers.to_numpy()


def _checked_weights(weights: Weights | None, rows: int) -> np.ndarray:
    numbers = np.ones(rows, np.float32) if weights is None else np.array(weights, np.float32)
    if numbers.shape != (rows,) or not np.all(np.isfinite(numbers) & (numbers >= 0)):
        raise UsageError("weights-wrong", "give one weight of 0 or more for each of the {n} rows", n=rows)
    if not numbers.any():
        raise UsageError("weights-all-zero", "every row's weight is zero, so there is nothing to learn from")
    return numbers


def _without_giveaways(text: Sequence[str], table: pl.DataFrame, labels: pl.DataFrame) -> tuple[str, ...]:
    if found := giveaways(table, text, labels):
        warn(
            "giveaway-left-out",
            "{names:all} gives the answer away, and new rows will hardly have it, so it is left out. "
            "To learn from it anyway, name it with --text.",
            names=found,
        )
    return tuple(name for name in text if name not in found)


def _refuse_commas(cells: pl.Series) -> None:
    """Names may have commas, so those never separate tags; but each such list would become a tag of its own."""
    if (
        cells.str.contains(",").any()
        and not cells.str.contains(r"[;\[\n]").any()
        and holds_tags(cells.str.replace_all(",", ";"))
    ):
        raise InputError(
            "tags-by-commas",
            "the tags in '{name}' seem to stand apart by commas; put ; between them, "
            "or add --exact-labels if the commas belong to their names",
            name=cells.name,
        )


def _found_tags(cells: pl.Series) -> bool:
    if found := holds_tags(cells):
        warn(
            "tags-found",
            "{name}: cells hold several labels, so they are read as --tags (--exact-labels keeps each cell whole).",
            name=cells.name,
        )
    return found


def _largest(groups: np.ndarray) -> int:
    return int(np.bincount(groups).max())


def _named_columns(roles: Roles) -> list[str]:
    further_pairs = (side for pair in roles.pairs[1:] for side in pair)
    return [*roles.inputs, *further_pairs, *filter(None, [roles.group])]


def _complete(
    roles: Roles, labels: Sequence[str], table: pl.DataFrame, renames: Renames, not_text: Sequence[str]
) -> Roles:
    """Choose the text columns if none were named, and let a pair be found under any corpus's headers."""
    if not roles.fields:
        taken = [*labels, *_named_columns(roles), *not_text]
        used = {roles.locate(name, table.columns, renames) for name in taken}
        rest = pl.DataFrame([column for column in table if column.name not in used])
        if pair := snli.guess_pair(rest.columns):
            roles = roles.model_copy(update={"pairs": (pair,)})
            notify("pair-guessed", "Reading the pair {first} and {second}.", first=pair[0], second=pair[1])
        elif text := guess_text_columns(rest):
            present = [name for name in labels if roles.locate(name, table.columns, renames)]
            text = _without_giveaways(text, rest, roles.select(table, renames, columns=present))
            roles = roles.model_copy(update={"text": text})
            left_out = [name for name in rest.columns if name not in text]
            notify(
                "text-guessed",
                "Reading text from {text:all}; left out: {left_out:all}. Choose others with --text.",
                text=text,
                left_out=left_out or [Message("nothing-left-out", "nothing")],
            )
        else:
            roles.select(table, renames, columns=taken)  # A mistyped label is the likelier cause.
            raise InputError("no-text-column", "no column besides the labels looks like text; name one with --text")
    for name in labels:
        if find_column(roles.fields, name):
            raise UsageError(
                "label-is-text",
                "the column '{name}' cannot be both a label and text to learn it from; drop one role",
                name=name,
            )
    if len(set(roles.fields)) < len(roles.fields):
        raise UsageError(
            "two-roles", "a column has two roles among {names:all}; name each only once", names=roles.fields
        )
    if not roles.pair:
        return roles
    aliases = {name: snli.LABEL_HEADERS for name in labels if find_column(snli.LABEL_HEADERS, name)}
    for place, others in enumerate(snli.other_headers(roles.pair)):
        aliases[roles.pair[place]] = (*(pair[place] for pair in roles.pairs[1:]), *others)
    return roles.model_copy(update={"aliases": aliases | roles.aliases})


def _select(
    table: pl.DataFrame, roles: Roles, labels: Sequence[str], renames: Renames, where: str | Message, number: int
) -> list[tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]]:
    """A table's inputs, labels and links; once for each of the pairs that it has."""
    cells = roles.select(table, renames, where, labels)
    links = roles.select(table, renames, where, list(dict.fromkeys(filter(None, [roles.group, roles.dialogue]))))
    links = pl.DataFrame([column.alias(f"role {place}") for place, column in enumerate(links)])
    variants = [renames]
    if len(roles.pairs) > 1:
        links = pl.DataFrame(
            [*links, (f"{number}:" + pl.int_range(table.height, eager=True).cast(pl.String)).alias("row")]
        )
        sides = [[renames.get(side, side) for side in pair] for pair in roles.pairs]
        present = [pair for pair in sides if any(find_column(table.columns, side) for side in pair)]
        if len(present) < len(sides):
            warn(
                "pairs-missing",
                "{where} has only {n} of the {total} pairs of columns.",
                where=where,
                n=len(present),
                total=len(sides),
            )
        variants = [{**renames, **dict(zip(roles.pair, pair, strict=True))} for pair in present] or variants
    parts = []
    for variant, variant_renames in enumerate(variants):
        inputs = roles.select(table, variant_renames, where)
        if roles.dialogue:
            names = pl.Series(dialogue_numbers(inputs[roles.dialogue])).cast(pl.String)
            if names.n_unique() > 2 * inputs[roles.dialogue].n_unique():
                raise InputError(
                    "dialogues-mixed",
                    "in {where}, the turns of different dialogues are mixed, so none has its neighbours beside it; "
                    "sort the rows by '{name}', keeping each dialogue's order",
                    where=where,
                    name=roles.dialogue,
                )
            inputs = inputs.with_columns((f"{number}:{variant}:" + names).alias(roles.dialogue))
        parts.append((inputs, cells, links))
    return parts
