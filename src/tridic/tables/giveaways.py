"""Columns that were filled in from the label, such as the clerk who took a case. New rows will not have them."""

import re
from collections.abc import Sequence

import polars as pl

_MOST_ROWS = 5000
_FEWEST_ROWS = 20
_MOST_ERRORS = 0.05  # Of those that always answering the commonest class makes.
_NEARLY_ALL = 0.98
_MOST_WORDS_IN_A_NAME = 4


def giveaways(table: pl.DataFrame, candidates: Sequence[str], labels: pl.DataFrame) -> list[str]:
    """Those of `candidates` that fix one of `labels`. Where the table's main text does so, the task is just easy."""
    every = 1 + table.height // _MOST_ROWS
    rows = table.select(pl.col(candidates).cast(pl.String)) if candidates else table
    found = {name for name in candidates for label in labels.columns if _is_earlier_answer(name, label)}
    own = [name for name in candidates if name not in found]
    if len(own) > 1:
        main = max(own, key=lambda name: rows[name].unique().str.len_chars().sum())
        for label in labels:
            labelled = label.is_not_null()
            sample, classes = rows.filter(labelled).gather_every(every), label.filter(labelled).gather_every(every)
            if len(classes) >= _FEWEST_ROWS and classes.n_unique() > 1:
                tests = (_value_fixes_class, _quotes_class)
                found |= {name for name in own if name != main and any(test(sample[name], classes) for test in tests)}
    return [name for name in candidates if name in found] if own else []


def _is_earlier_answer(column: str, label: str) -> bool:
    return bool(re.match(rf"{re.escape(label)}_(predicted|explanation|sure|review)", column, re.IGNORECASE))


def _value_fixes_class(cells: pl.Series, classes: pl.Series) -> bool:
    """Whether the commonest class of each value is nearly always right. Sentences and lone values count as one."""
    is_name = cells.is_duplicated() & (cells.str.count_matches(r"\S+") <= _MOST_WORDS_IN_A_NAME)
    pairs = pl.DataFrame({"value": cells.set(~is_name.fill_null(True), ""), "class": classes})
    right = pairs.group_by("value", "class").len().group_by("value").agg(pl.col("len").max())["len"].sum()
    commonest = pairs.group_by("class").len()["len"].sort()[-1]
    # Values with two or three rows each can agree on their class by chance.
    is_tested = pairs["value"].n_unique() * 5 <= len(cells)
    return is_tested and len(cells) - right <= _MOST_ERRORS * (len(cells) - commonest)


def _quotes_class(cells: pl.Series, classes: pl.Series) -> bool:
    """Whether nearly every cell has the name of its own row's class in it, and not that of others."""
    cells, names = cells.fill_null("").str.to_lowercase(), classes.str.to_lowercase()
    others = names.shuffle(seed=0)
    own = cells.str.contains(pl.lit(names), literal=True)
    foreign = cells.str.contains(pl.lit(others), literal=True).filter(others != names)
    return own.sum() >= _NEARLY_ALL * len(own) and 2 * foreign.sum() < len(foreign)
