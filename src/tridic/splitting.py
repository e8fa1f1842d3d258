"""A table to a training set and a test set that share no group and no duplicate."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from tridic.errors import InputError, UsageError
from tridic.examples import read_examples
from tridic.files import PathLike, check_output, written_together
from tridic.tables import Origin, ReadOptions, Source, shard_paths, stream_table, write_table
from tridic.tables.roles import Roles, as_names, source_name
from tridic.tables.shards import format_suffix

_KEPT_FORMATS = (".tsv", ".xlsx", ".jsonl", ".parquet")


def split(
    data: Source,
    *,
    label: str | Sequence[str] | None = None,
    tags: str | Sequence[str] | None = None,
    text: str | Sequence[str] | None = None,
    pair: Sequence[str] | Sequence[Sequence[str]] | None = None,
    dialogue: str | None = None,
    group: str | None = None,
    test: float = 0.2,
    seed: int = 0,
    output: PathLike | None = None,
    options: ReadOptions | None = None,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The training rows and the test rows, each in their order.

    Args:
        data: A path, a data frame or a list of records.
        label: Columns whose classes keep their shares in both parts.
        tags: Columns with several labels to a cell, whose sets keep their shares.
        text: The columns by which duplicates are found. Default: chosen from the table.
        pair: The two columns of a sentence pair, or several such pairs. Rows of one premise stay on one side.
        dialogue: The column that says which dialogue a turn belongs to.
        group: Rows that share a value of this column stay on one side.
        test: The share of rows to put aside.
        seed: The same data and seed give the same split.
        output: A folder to write both parts to.
        options: The encoding, separator and sheet of a file.
    """
    if not 0 < test < 1:
        raise UsageError("test-share-range", "--test {share:g}: give a share between 0 and 1, such as 0.2", share=test)
    roles, labels = Roles.of(text, pair=pair, dialogue=dialogue, group=group), (*as_names(label), *as_names(tags))
    suffix = format_suffix(str(source_name(data)))
    paths = [
        Path(output, name + (suffix if suffix in _KEPT_FORMATS else ".csv")) for name in ("train", "test") if output
    ]
    for path in paths:
        check_output(path, shard_paths(data))
    named = [*labels, *roles.inputs, *filter(None, [roles.group])]
    origin = Origin(whole=False)
    table = pl.concat(stream_table(data, options, expect=named, keep_types=True, origin=origin), how="diagonal_relaxed")
    roles.select(table, where=source_name(data), columns=named)
    examples = read_examples(table, label, roles, tags=tags)
    is_test = examples.deal([test, 1 - test], seed)[: table.height] == 0
    if is_test.all() or not is_test.any():
        raise InputError(
            "too-few-groups-to-split",
            "{where} has too few separate groups of rows ({n}) "
            "to put {share:.0%} aside; add rows or choose another --group",
            where=source_name(data),
            n=len(np.unique(examples.groups)),
            share=test,
        )
    parts = table.filter(~is_test), table.filter(is_test)
    with written_together():
        for path, part in zip(paths, parts, strict=False):
            write_table(part, path, origin=origin)
    return parts
