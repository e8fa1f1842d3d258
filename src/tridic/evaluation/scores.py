"""How right some answers are. Nothing here imports scikit-learn, which would double the start-up time."""

import math
from statistics import NormalDist
from typing import Any

import numpy as np
import polars as pl

from tridic.models.trees import Tree
from tridic.tables.tags import join_tags, split_tags

# Answers are a frame of labelled rows: `truth`, `predicted` (null for no answer) and `confidence`. For tags, the first
# two are clean cells, so that equal sets are equal texts, and `ranked` is a cell of the likeliest tags in their order.
RIGHT = pl.col("truth").eq_missing(pl.col("predicted"))

Z_95 = NormalDist().inv_cdf(0.975)
RANKS = 5
_CALIBRATION_BINS = 10
_CONFUSIONS_KEPT = 20


def are_tags(answers: pl.DataFrame) -> bool:
    return "ranked" in answers.columns


def metric_of(answers: pl.DataFrame) -> str:
    """The name of the figure by which models are compared."""
    return "micro_f1" if are_tags(answers) else "accuracy"


def score_answers(answers: pl.DataFrame) -> dict[str, Any]:
    """The figures of one label, as `evaluate --json` prints them."""
    right, classes = is_right(answers), class_scores(answers)
    groups = answers["group"].to_numpy() if "group" in answers.columns else None
    return {
        **(_tag_scores(answers, groups) if are_tags(answers) else {}),
        "accuracy": float(right.mean()),
        "accuracy_interval": accuracy_interval(right, groups),
        **_mean_f1(classes),
        "rows": answers.height,
        "errors": int((~right).sum()),
        "empty_predictions": answers["predicted"].null_count(),
        "majority_accuracy": int(answers["truth"].unique_counts().to_numpy().max()) / answers.height,
        "calibration_error": calibration_error(answers),
        "classes": {row.pop("name"): row for row in classes.to_dicts()},
        "confusions": confusions(answers).head(_CONFUSIONS_KEPT).to_dicts(),
    }


def depth_scores(answers: pl.DataFrame, separator: str) -> list[dict[str, Any]]:
    """For each depth of a tree, the figures with every path cut there. A shorter path stays whole."""
    sides = answers.select("truth", "predicted")
    if tagged := are_tags(answers):
        sides = pl.DataFrame([split_tags(cells) for cells in sides])
    paths = pl.concat([cells.explode() if tagged else cells for cells in sides]).drop_nulls().unique().sort()
    if paths.is_empty():
        return []
    tree, depths = Tree(paths.to_list(), separator), []
    for depth in range(1, tree.nodes.shape[1] + 1):
        branches = pl.Series(tree.names)[tree.nodes[np.arange(len(paths)), np.minimum(depth, tree.depths) - 1]]
        if tagged:
            lists = sides.select(pl.all().list.eval(pl.element().replace(paths, branches)).list.unique().list.sort())
            cut = answers.with_columns(join_tags(cells) for cells in lists)
        else:
            cut = sides.select(pl.all().replace(paths, branches))
        figures = {"accuracy": float(is_right(cut).mean()), metric_of(cut): float(row_scores(cut).mean())}
        depths.append({"depth": depth, **figures, **_mean_f1(class_scores(cut))})
    return depths


def row_scores(answers: pl.DataFrame) -> np.ndarray:
    """A number for each row. Their mean is the accuracy or the micro F1, and their spread gives its standard error."""
    if not are_tags(answers):
        return is_right(answers).astype(np.float64)
    truth, predicted = _tag_lists(answers)
    hits, sizes = truth.list.set_intersection(predicted).list.len(), truth.list.len() + predicted.list.len()
    return linearised_f1(hits.to_numpy(), sizes.to_numpy())


def linearised_f1(hits: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Micro F1 plus each row's influence on it, from the rows' right tags and their true and given tags together."""
    if not sizes.any():
        return np.ones(len(sizes))
    f1 = 2 * hits.sum() / sizes.sum()
    return f1 + (2 * hits - f1 * sizes) / sizes.mean()


def standard_error(values: np.ndarray, groups: np.ndarray | None) -> float:
    """Of their mean."""
    return math.sqrt(values.var() * (1 if groups is None else design_effect(values, groups)) / len(values))


def is_right(answers: pl.DataFrame) -> np.ndarray:
    return answers.select(RIGHT).to_series().to_numpy()


def accuracy_interval(right: np.ndarray, groups: np.ndarray | None = None) -> list[float]:
    """Wilson's 95% interval. Rows of one group tend to fail together, and then count as fewer rows."""
    share, rows = float(right.mean()), len(right) / (1 if groups is None else design_effect(right, groups))
    centre = share + Z_95**2 / (2 * rows)
    reach = Z_95 * math.sqrt(share * (1 - share) / rows + Z_95**2 / (4 * rows**2))
    return [min(1.0, max(0.0, (centre + side * reach) / (1 + Z_95**2 / rows))) for side in (-1, 1)]


def design_effect(values: np.ndarray, groups: np.ndarray) -> float:
    """The cluster-robust variance of the mean, over the variance that independent rows would give; at least 1."""
    deviations = values - values.mean()
    sums = np.bincount(np.unique(groups, return_inverse=True)[1], deviations)
    if len(sums) < 2 or not deviations.any():
        return 1.0
    return max(1.0, float(len(sums) * sums.var(ddof=1) / (len(values) * deviations.var(ddof=1))))


def class_scores(answers: pl.DataFrame) -> pl.DataFrame:
    """Every class that is true or predicted of some row, the commonest first."""
    if are_tags(answers):
        truth, given = _tag_lists(answers)
        true = _count(truth, "rows").join(_count(truth.list.set_intersection(given), "right"), on="name", how="left")
        predicted = _count(given, "times")
    else:
        true = answers.group_by(name="truth").agg(rows=pl.len(), right=RIGHT.sum())
        predicted = answers.drop_nulls("predicted").group_by(name="predicted").agg(times=pl.len())
    right = pl.col("right")
    return (
        true.join(predicted, on="name", how="full", coalesce=True)
        .fill_null(0)
        .select(
            "name",
            precision=(right / pl.col("times")).fill_nan(0),
            recall=(right / pl.col("rows")).fill_nan(0),
            f1=2 * right / (pl.col("rows") + pl.col("times")),
            rows="rows",
        )
        .sort("rows", "name", descending=[True, False])
    )


def confusions(answers: pl.DataFrame) -> pl.DataFrame:
    """How many rows of each class were given each other class, the commonest mistake first.

    For tags, every tag that a row misses is paired with every one that it got wrongly, or with null if there is none.
    """
    wrong = answers.filter(~RIGHT)
    if are_tags(answers):
        truth, given = _tag_lists(wrong)
        wrong = pl.DataFrame([truth.list.set_difference(given), given.list.set_difference(truth)])
        wrong = wrong.explode("truth").drop_nulls("truth").explode("predicted", empty_as_null=True)
    counts = wrong.group_by("truth", "predicted").agg(rows=pl.len())
    return counts.sort("rows", "truth", "predicted", descending=[True, False, False])


def calibration_bins(answers: pl.DataFrame) -> pl.DataFrame:
    """Mean confidence and accuracy in each tenth of the confidence range that has rows."""
    tenth = ((pl.col("confidence") * _CALIBRATION_BINS).ceil() - 1).clip(0)
    bins = answers.drop_nulls("confidence").group_by(tenth=tenth)
    return bins.agg(pl.col("confidence").mean(), accuracy=RIGHT.mean(), rows=pl.len()).sort("tenth")


def calibration_error(answers: pl.DataFrame) -> float | None:
    bins = calibration_bins(answers)
    gaps = (bins["confidence"] - bins["accuracy"]).abs()
    return float(np.average(gaps, weights=bins["rows"])) if bins.height else None


def _mean_f1(classes: pl.DataFrame) -> dict[str, float]:
    f1, rows = classes["f1"].to_numpy(), classes["rows"].to_numpy()
    return {"macro_f1": float(f1.sum() / max(1, len(f1))), "weighted_f1": float((f1 * rows).sum() / max(1, rows.sum()))}


def _tag_scores(answers: pl.DataFrame, groups: np.ndarray | None) -> dict[str, Any]:
    truth, predicted = _tag_lists(answers)
    by_row, hits = row_scores(answers), truth.list.set_intersection(predicted).list.len().sum()
    f1, reach = float(by_row.mean()), Z_95 * standard_error(by_row, groups)
    ranked, tagged_rows = split_tags(answers["ranked"].fill_null("")), max(1, (truth.list.len() > 0).sum())

    def precision_at(rank: int) -> float:
        return float(ranked.list.head(rank).list.set_intersection(truth).list.len().sum()) / (rank * float(tagged_rows))

    return {
        "micro_f1": f1,
        "micro_f1_interval": [max(0.0, f1 - reach), min(1.0, f1 + reach)],
        "micro_precision": float(hits) / max(1.0, float(predicted.list.len().sum())),
        "micro_recall": float(hits) / max(1.0, float(truth.list.len().sum())),
        "precision_at_1": precision_at(1),
        "precision_at_5": precision_at(RANKS),
    }


def _tag_lists(answers: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
    return split_tags(answers["truth"]), split_tags(answers["predicted"].fill_null(""))


def _count(lists: pl.Series, column: str) -> pl.DataFrame:
    return lists.explode().drop_nulls().alias("name").value_counts(name=column)
