"""The form in which headers, names and placeholders are compared."""

import re
import unicodedata

import polars as pl

from tridic.text.accents import plain_letters

_MARKS = re.compile("[\u0300-\u036f]")
_WORDS = re.compile(r"[^\W_]+")
_STROKED = str.maketrans("łøđ", "lod")  # Unicode does not decompose these.


def fold(text: str) -> str:
    """The words of `text` in lower case without diacritics or punctuation, one space apart."""
    text = text.casefold()
    if not text.isascii():
        text = _MARKS.sub("", unicodedata.normalize("NFKD", text)).translate(_STROKED)
    return " ".join(_WORDS.findall(text))


def fold_column(texts: pl.Expr, keep: str = "") -> pl.Expr:
    """`fold` for a whole column. The signs in `keep` count as letters."""
    return plain_letters(texts).str.replace_all(rf"[^\w{keep}]{{2,}}|[^\w{keep} ]", " ").str.strip_chars()
