"""Cells that hold any number of labels.

A clean cell has its tags sorted and joined by `JOINT`. It is "" for a row that has no tag, and null for one that was
not labelled.
"""

import ast
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from tridic.tables.labels import class_numbers, clean_labels, in_spelling_of

if TYPE_CHECKING:
    from scipy.sparse import csr_array

JOINT = "; "
_ENTITY = r"(&(?:amp|lt|gt|quot|apos|nbsp|#\d+));"  # Its semicolon separates nothing.
_BREAK = "\x1f"
_WRITTEN_LIST = r"""^\s*\[\s*(["'\d].*)?\]\s*$"""
_LEAST_SHARE_OF_LISTS = 0.02


def split_tags(cells: pl.Series) -> pl.Series:
    """Each cell's tags as a list, in its order. They stand apart by `;`, by line breaks, or as in `["a", "b"]`."""
    tag = pl.element().str.strip_chars()
    return _untrimmed_tags(cells).list.eval(tag.filter(tag != "")).alias(cells.name)


def join_tags(lists: pl.Series) -> pl.Series:
    return lists.list.join(JOINT)


def clean_tags(cells: pl.Series, exact: bool = False) -> pl.Series:
    """Clean cells, so that equal sets of tags are equal texts. Tags are cleaned as `clean_labels` does it."""
    blank = cells.str.strip_chars() == ""
    return _change_tags(cells.set(blank.fill_null(False), None), lambda tags: clean_labels(tags, False, exact))


def tags_in_spelling_of(cells: pl.Series, classes: Sequence[str]) -> pl.Series:
    """Clean cells, with tags as a model's `classes` spell them."""
    return _change_tags(cells, lambda tags: in_spelling_of(tags, classes))


def tag_matrix(cells: pl.Series, classes: Sequence[str]) -> "csr_array":
    """Rows by `classes`, with 1 where a cell has the tag. Other tags are left out."""
    from scipy.sparse import csr_array

    pairs = _pairs(cells)
    rows, numbers = pairs["row"].to_numpy(), class_numbers(pairs["tag"], classes)
    known = numbers >= 0
    matrix = csr_array(
        (np.ones(known.sum(), np.float32), (rows[known], numbers[known])), shape=(len(cells), len(classes))
    )
    matrix.data[:] = 1  # A tag that stands twice in a cell was summed.
    return matrix


def distinct_tags(cells: pl.Series) -> pl.Series:
    return _pairs(cells.unique())["tag"].unique().alias(cells.name)


def holds_tags(cells: pl.Series) -> bool:
    """Whether a column of labels plainly holds lists: their parts turn up again, alone or in other company."""
    cells = cells.alias("cell").drop_nulls()
    if not cells.str.contains_any([";", "[", "\n"]).any():
        return False
    distinct = cells.value_counts()
    pairs = _pairs(distinct["cell"]).unique()
    by_cell = pairs.with_columns(recurs=pl.len().over("tag") > 1).group_by("row").agg(pl.col("recurs").sum(), pl.len())
    several = by_cell.filter(pl.col("len") > 1)
    rows = distinct["count"].gather(several["row"])
    lists = rows.filter(several["recurs"] > 1).sum()
    return bool(lists >= max(2, _LEAST_SHARE_OF_LISTS * len(cells), rows.sum() / 2))


def _untrimmed_tags(cells: pl.Series) -> pl.Series:
    cells = cells.alias("tag")
    if not cells.str.contains_any(["[", "&", "\n"]).any():
        return cells.str.split(";")
    if written := cells.filter(cells.str.contains(_WRITTEN_LIST)).unique().to_list():
        cells = cells.replace({cell: _list_items(cell) for cell in written})
    guarded = cells.str.replace_all(_ENTITY, "${1}\0")
    return guarded.str.replace_many([";", "\n", "\0"], [_BREAK, _BREAK, ";"]).str.split(_BREAK)


def _pairs(cells: pl.Series) -> pl.DataFrame:
    """The columns `row` and `tag`."""
    pairs = _untrimmed_tags(cells).to_frame().with_row_index("row").explode("tag")
    return pairs.with_columns(pl.col("tag").str.strip_chars()).filter(pl.col("tag") != "")


def _change_tags(cells: pl.Series, change: Callable[[pl.Series], pl.Series]) -> pl.Series:
    pairs = _pairs(cells)
    changed = pairs.with_columns(tag=change(pairs["tag"].alias(cells.name))).drop_nulls().unique().sort("row", "tag")
    joined = changed.group_by("row", maintain_order=True).agg(pl.col("tag").str.join(JOINT))
    return cells.str.head(0).scatter(joined["row"], joined["tag"])


def _list_items(cell: str) -> str:
    """A list as JSON or pandas writes it into a cell. Any other text stays as it is."""
    try:
        items = ast.literal_eval(cell.strip())
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return cell
    return ";".join(map(str, items)) + ";" if isinstance(items, list) else cell
