"""What each character becomes in a token: lower case, without accents, in its compatibility form."""

import threading
import unicodedata
from functools import cache

import numpy as np

PAGE_BITS = 8
PAGES = 0x110000 >> PAGE_BITS
LONGEST_EXPANSION = 4

# A table entry is a code point with one of these kinds above it; 0 ends an expansion.
KIND_SHIFT = 24
LETTER, SYMBOL, SPACE = 1, 2, 3

_UNDECOMPOSED = str.maketrans(
    {"ł": "l", "đ": "d", "ø": "o", "’": "'", "‘": "'", "–": "-", "—": "-"} | dict.fromkeys("„“”", '"')
)
_UNSPACED_SCRIPTS = ("CJK UNIFIED", "HIRAGANA", "KATAKANA")


class CharacterTable:
    """Row N holds the expansion of code point N. Pages are filled when first met, since all take seconds."""

    def __init__(self, keep_accents: bool) -> None:
        self.entries = np.zeros((PAGES << PAGE_BITS, LONGEST_EXPANSION), np.uint32)
        self.filled = np.zeros(PAGES, np.bool_)
        self._keep_accents = keep_accents
        self._lock = threading.Lock()
        self.fill(0)
        self.fill(1)

    def fill(self, page: int) -> None:
        with self._lock:
            for code in range(page << PAGE_BITS, (page + 1) << PAGE_BITS):
                expansion = self._expand(chr(code))[:LONGEST_EXPANSION]
                self.entries[code, : len(expansion)] = expansion
            self.filled[page] = True

    def _expand(self, character: str) -> list[int]:
        plain = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", character).casefold())
        if not self._keep_accents:
            plain = plain.translate(_UNDECOMPOSED)
        return [kind << KIND_SHIFT | ord(part) for part in plain if (kind := self._kind(part))]

    def _kind(self, character: str) -> int | None:
        category = unicodedata.category(character)
        if "\u0300" <= character <= "\u036f":
            return LETTER if self._keep_accents else None
        if category[0] == "Z" or category == "Cc" or character == "\u200b":
            return SPACE
        if category == "Cf" or "\ufe00" <= character <= "\ufe0f":  # Soft hyphens, joiners, emoji styles.
            return None
        if category[0] in "LMN" and not unicodedata.name(character, "").startswith(_UNSPACED_SCRIPTS):
            return LETTER
        return SYMBOL


@cache
def character_table(keep_accents: bool) -> CharacterTable:
    return CharacterTable(keep_accents)
