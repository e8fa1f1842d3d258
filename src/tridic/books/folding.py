"""The form in which headers, names and placeholders are compared."""

import re
import unicodedata

_MARKS = re.compile("[\u0300-\u036f]")
_WORDS = re.compile(r"[^\W_]+")
_STROKED = str.maketrans("łøđ", "lod")  # Unicode does not decompose these.


def fold(text: str) -> str:
    """The words of `text` in lower case without diacritics or punctuation, one space apart."""
    text = text.casefold()
    if not text.isascii():
        text = _MARKS.sub("", unicodedata.normalize("NFKD", text)).translate(_STROKED)
    return " ".join(_WORDS.findall(text))
