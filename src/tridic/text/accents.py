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
    return _without_marks(texts).str.to_lowercase()


class _WithoutAccents(dict[int, str]):
    """For `str.translate`. polars is asked once for each character, since Python may know an older Unicode."""

    def __missing__(self, code: int) -> str:
        self[code] = _without_marks(pl.Series([chr(code)])).item()
        return self[code]


_WITHOUT_ACCENTS = _WithoutAccents({code: chr(code) for code in range(128)})


def strip_accents_of(text: str) -> str:
    """`strip_accents` for a single text."""
    return (text if text.isascii() else text.translate(_WITHOUT_ACCENTS)).lower()


def _without_marks(texts: Texts) -> Texts:
    return texts.str.normalize("NFKD").str.replace_all(r"\p{Mn}+", "")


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
