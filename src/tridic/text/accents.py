"""Text as it is compared when case, accents and punctuation must not matter."""

import re
import unicodedata
from functools import cache
from typing import TypeVar

import numpy as np
import polars as pl

from tridic.kernels import kernel
from tridic.text.packing import pack, unpack

Texts = TypeVar("Texts", pl.Series, pl.Expr)

# Letters that Unicode does not take apart into a plain letter and a mark.
_SPELLED = {"ł": "l", "ø": "o", "đ": "d", "ß": "ss", "ς": "σ"}
_SPELLING = str.maketrans(_SPELLED)
_MARKS = "[\u0300-\u036f]+"
_WORDS = re.compile(r"[^\W_]+")

# A table strips these several times quicker than polars: Latin and Cyrillic letters, accents, punctuation and common
# signs. What one of them becomes does not depend on its neighbours, as it does for the Greek sigma.
_IN_TABLE = ((1, 0x36F), (0x400, 0x52F), (0x1E00, 0x1EFF), (0x2000, 0x2122), (0x2190, 0x27BF))
_NOT_IN_TABLE = "[^{}]".format("".join(f"\\u{first:04X}-\\u{last:04X}" for first, last in _IN_TABLE))
_ENTRY_BYTES, _MOST_GROWTH = 16, 4
_BYTES_WORTH_A_TABLE = 100_000


def strip_accents(texts: pl.Series) -> pl.Series:
    """In lower case and without combining marks. Saved models match their patterns on this form: it cannot change."""
    if texts.str.len_bytes().cast(pl.Int64).sum() < _BYTES_WORTH_A_TABLE:
        return _stripped(texts)
    others = texts.str.contains(_NOT_IN_TABLE).fill_null(True).arg_true()
    text = pack(texts.clone().scatter(others, None) if len(others) else texts)
    plain = np.empty(len(text) * _MOST_GROWTH + _ENTRY_BYTES, np.uint8)
    stripped = unpack(plain[: _replace_characters(text, _stripped_characters(), plain)]).alias(texts.name)
    return stripped.scatter(others, _stripped(texts[others])) if len(others) else stripped


def _stripped(texts: pl.Series) -> pl.Series:
    return _without_marks(texts).str.to_lowercase()


@cache
def _stripped_characters() -> np.ndarray:
    """For each code point the UTF-8 that it becomes, with its length in the last place."""
    codes = [code for first, last in _IN_TABLE for code in range(first, last + 1)]
    entries = np.zeros((codes[-1] + 1, _ENTRY_BYTES), np.uint8)
    spelt = _stripped(pl.Series(list(map(chr, codes)))).cast(pl.Binary)
    entries[codes] = np.array(spelt.to_list(), f"S{_ENTRY_BYTES}").view(np.uint8).reshape(-1, _ENTRY_BYTES)
    entries[codes, -1], entries[0, -1] = spelt.bin.size().to_numpy(), 1
    return entries


@kernel
def _replace_characters(text: np.ndarray, entries: np.ndarray, out: np.ndarray) -> int:
    """Returns the number of bytes written. No character of `text` has more than three."""
    one, at, size = np.uint64(1), np.uint64(0), np.uint64(0)
    while at < len(text):
        lead = text[at]
        if lead < 0x80:
            out[size] = entries[lead, 0]
            at, size = at + one, size + one
            continue
        code, at = (lead & 0x1F) << 6 | text[at + one] & 0x3F, at + one + one
        if lead >= 0xE0:
            code, at = code << 6 | text[at] & 0x3F, at + one
        for place in range(_ENTRY_BYTES):  # Copying all of them is one instruction.
            out[size + np.uint64(place)] = entries[np.uint64(code), place]
        size += entries[np.uint64(code), -1]
    return int(size)


class _WithoutAccents(dict[int, str]):
    """For `str.translate`. polars is asked once for each character, since Python may know an older Unicode."""

    def __missing__(self, code: int) -> str:
        self[code] = _without_marks(pl.Series([chr(code)])).item()
        return self[code]


_WITHOUT_ACCENTS = _WithoutAccents({code: chr(code) for code in range(128)})


def strip_accents_of(text: str) -> str:
    """`strip_accents` for a single text."""
    return (text if text.isascii() else text.translate(_WITHOUT_ACCENTS)).lower()


def _without_marks(texts: pl.Series) -> pl.Series:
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
