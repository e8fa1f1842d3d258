"""Text as it is compared when case and accents must not matter."""

from typing import TypeVar

import polars as pl

Texts = TypeVar("Texts", pl.Series, pl.Expr)


def plain_letters(texts: Texts) -> Texts:
    """In lower case and without accents."""
    return texts.str.normalize("NFKD").str.replace_all(r"\p{Mn}+", "").str.to_lowercase()
