"""Text as it is compared when case, accents and punctuation must not matter."""

import re
import unicodedata
from typing import TypeVar

import polars as pl

Texts = TypeVar("Texts", pl.Series, pl.Expr)

# Letters that Unicode does not take apart into a plain letter and a mark.
_SPELLED = {"ł": "l", "ø": "o", "đ": "d", "ß": "ss", "ς": "σ"}
_SPELLING = str.maketrans(_SPELLED)
_MARKS = "[\u0300-\u036f]+"
_WORDS = re.compile(r"[^\W_]+")


def strip_accents(texts: Texts) -> Texts:
    """In lower case and without combining marks. Saved models match their patterns on this form: it cannot change."""
    return texts.str.normalize("NFKD").str.replace_all(r"\p{Mn}+", "").str.to_lowercase()


def fold_column(texts: Texts, keep: str = "") -> Texts:
    """The words of each text in plain lower-case letters, one space apart. The signs in `keep` count as letters."""
    letters = texts.str.normalize("NFKD").str.replace_all(_MARKS, "").str.to_lowercase().str.replace_many(_SPELLED)
    word = rf"\p{{L}}\p{{N}}{keep}"
    return letters.str.replace_all(rf"[^{word}]{{2,}}|[^{word} ]", " ").str.strip_chars()


def fold(text: str) -> str:
    """`fold_column` for a single text, which would spend longer entering polars than being folded."""
    if not text.isascii():
        text = re.sub(_MARKS, "", unicodedata.normalize("NFKD", text))
    return " ".join(_WORDS.findall(text.lower().translate(_SPELLING)))
