"""How much each training row counts."""

from dataclasses import replace

import numpy as np
import polars as pl

from tridic.errors import UsageError
from tridic.examples import Examples
from tridic.tables.labels import class_numbers


def balanced(examples: Examples) -> Examples:
    """With weights under which all classes of a label count alike. Several labels get the mean of their weights."""
    if len(examples.tags) == examples.labels.width:
        raise UsageError("balance-of-tags", "--balance is for --label; each tag is weighed against its own absence")
    factors = []
    for cells in examples.labels.drop(examples.tags):
        totals = pl.DataFrame({"class": cells, "weight": examples.weights}).select(pl.col("weight").sum().over("class"))
        usual = examples.weights[cells.is_not_null().to_numpy()].sum() / max(cells.drop_nulls().n_unique(), 1)
        factors.append(np.where(cells.is_null(), 1, usual / np.maximum(totals.to_series().to_numpy(), 1e-9)))
    return replace(examples, weights=(examples.weights * np.mean(factors, axis=0)).astype(np.float32))


def weighted_like(dev: Examples, examples: Examples) -> Examples:
    """`dev` with each class worth what it is worth in `examples`, or else tuning on it would undo their weights."""
    by_label = []
    for cells in examples.labels.drop(examples.tags):
        rows = pl.DataFrame({"class": cells, "weight": examples.weights}).drop_nulls().filter(pl.col("weight") > 0)
        worth = rows.group_by("class").mean()
        by_label.append(np.append(worth["weight"], 1)[class_numbers(dev.labels[cells.name], worth["class"].to_list())])
    return replace(dev, weights=np.array(by_label, np.float32).mean(axis=0)) if by_label else dev
