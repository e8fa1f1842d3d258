"""Values of any type as the text that a person would have typed."""

import polars as pl


def as_text(series: pl.Series) -> pl.Series:
    return series.cast(pl.String).replace("", None)
