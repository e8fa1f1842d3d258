"""What makes two records the same book."""

import polars as pl

from tridic.books.columns import find_book_columns
from tridic.books.schema.isbn import first_isbn
from tridic.tables import as_text
from tridic.text.accents import fold_column


def book_keys(frame: pl.DataFrame, *, ids_by_source: bool = False) -> pl.Series:
    """Each row's key: `9788020003584`, else `id:42`, else `title:babicka|bozena nemcova`; null with none of them.

    Two shops may use one id for different books; with `ids_by_source` the key is `id:42@shop`.
    """
    columns = find_book_columns(frame.columns)
    keys = first_isbn(frame)

    def field(name: str) -> pl.Expr:
        cells = pl.lit(as_text(frame[columns[name]])) if name in columns else pl.lit(None, dtype=pl.String)
        return pl.when(keys.is_null()).then(cells).str.strip_chars().replace("", None)

    scope = ("@" + field("source")).fill_null("") if ids_by_source else pl.lit("")
    by_id = "id:" + field("id") + scope
    # "+" and "#" are all that tells "C++" from "C#", or "B1" from "B1+".
    by_title = "title:" + fold_column(field("title"), keep="+#") + "|" + fold_column(field("authors")).fill_null("")
    return pl.select(key=pl.coalesce(keys, by_id, by_title)).to_series()
