"""Columns that may change an answer but never make one surer.

A shop's category is such a column: it often tells the truth, but tridic may have written it there itself.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence

import polars as pl

# From inputs, and the labels that people gave them, to their prediction columns.
Predict = Callable[[pl.DataFrame, Mapping[str, pl.Series]], pl.DataFrame]


def predict_with_hints(
    predict: Predict,
    batch: pl.DataFrame,
    given: Mapping[str, pl.Series],
    hints: Sequence[str],
    labels: Iterable[str],
    suffix: str,
) -> pl.DataFrame:
    """The answers without the hints, but for the rows in which these change one. Such an answer is always doubtful."""
    if all(batch[hint].null_count() == batch.height for hint in hints):
        return predict(batch, given)
    rows = batch.select(pl.any_horizontal(pl.col(hints).is_not_null())).to_series().arg_true()
    columns = predict(batch.with_columns(pl.lit(None, pl.String).alias(hint) for hint in hints), given)
    plain, hinted = columns[rows], predict(batch[rows], {label: values[rows] for label, values in given.items()})
    differing = []
    for label in labels:
        answer, confidence, mark = (f"{label}_{part}{suffix}" for part in ("predicted", "confidence", "review"))
        differs = (plain[answer] != hinted[answer]).fill_null(False)
        differing.append(differs)
        # At best the new answer had all the probability that the old one left.
        mean = ((hinted[confidence] + (1 - plain[confidence]).clip(upper_bound=0.5)) / 2).round(4)
        unchanged = pl.min_horizontal(plain[confidence], hinted[confidence])
        hinted = hinted.with_columns(
            pl.when(differs).then(mean).when(hinted[answer].is_not_null()).then(unchanged).alias(confidence),
            *([(hinted[mark] | plain[mark] | differs).alias(mark)] if mark in hinted.columns else []),
        )
    changed = pl.select(pl.any_horizontal(differing)).to_series()
    return pl.DataFrame(
        [column.scatter(rows.filter(changed), hinted[column.name].filter(changed)) for column in columns]
    )
