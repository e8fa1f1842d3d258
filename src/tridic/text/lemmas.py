"""Words to their dictionary forms."""

import polars as pl

from tridic.errors import UsageError


def lemmatize(column: pl.Series, language: str) -> pl.Series:
    """Each text as its lemmas and signs, apart by spaces. A word that the dictionary lacks stays as it is."""
    import simplemma

    words = column.str.normalize("NFKC").str.to_lowercase().str.extract_all(r"\w+|\S")
    forms = words.explode().drop_nulls().unique()
    try:
        lemmas = pl.Series([simplemma.lemmatize(form, lang=language) for form in forms], dtype=pl.String)
    except ValueError:
        raise UsageError(
            "lemmas-missing",
            "there are no lemmas for the language '{language}'; give a code such as cs or en",
            language=language,
        ) from None
    return words.list.eval(pl.element().replace(forms, lemmas)).list.join(" ").alias(column.name)
