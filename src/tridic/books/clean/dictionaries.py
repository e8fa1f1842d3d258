"""Which words simplemma's dictionaries have. Its own readers take seconds to open one, so its files are read here.

After a header, a file has a record for each word, in the order of their UTF-8: how many bytes it shares with the word
before, the number of its other bytes, those bytes, and its lemma.
"""

import lzma
from collections.abc import Callable
from functools import cache, partial
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from tridic.kernels import inlined, kernel
from tridic.runner import start
from tridic.text.packing import END, pack

_HEADER = b"SMFC1\0"  # The format, and that the words are not stored backwards. Their number follows.
_SAME_LEMMA = 254  # As the record before has. Any other byte is followed by a length and so many bytes.


def has_words(language: str, words: pl.Series) -> np.ndarray:
    """For each word, whether the dictionary has exactly that form."""
    order, records = words.arg_sort(), open_dictionary(language)()
    text, found = pack(words[order]), np.zeros(len(words), np.bool_)
    _find(records, text, np.empty(len(text) + len(records), np.uint8), order.to_numpy(), found)
    return found


@cache
def open_dictionary(language: str) -> Callable[[], np.ndarray]:
    """Begin to unpack it, beside the other work. Returns a function that waits for its records."""
    return start(partial(_records, language))


@cache
def _records(language: str) -> np.ndarray:
    path = distribution("simplemma").locate_file(f"simplemma/strategies/dictionaries/data/{language}.plzma")
    content = lzma.decompress(Path(str(path)).read_bytes())
    assert content.startswith(_HEADER), "this version of simplemma has another format"
    return np.frombuffer(content, np.uint8, offset=len(_HEADER))


@kernel
def _find(records: np.ndarray, text: np.ndarray, entry: np.ndarray, places: np.ndarray, found: np.ndarray) -> None:
    """Walk through the records and the sorted words of `text` together. `entry` is room for a record's word."""
    _, at = _number(records, 0)
    word = first = alike = 0  # The word that is sought, where it starts, and how far `entry` is the same.
    while at < len(records) and word < len(places):
        shared, at = _number(records, at)
        more, at = _number(records, at)
        if shared <= alike:  # Or else it comes before the word for the same reason as the last one did.
            for place in range(more):
                entry[shared + place] = records[at + place]
            entry[shared + more], alike = END, shared
            while word < len(places):
                while entry[alike] == text[first + alike] and entry[alike] != END:
                    alike += 1
                if entry[alike] < text[first + alike]:
                    break
                found[places[word]] = entry[alike] == text[first + alike]
                while text[first] != END:
                    first += 1
                word, first, alike = word + 1, first + 1, 0
        at += more + 1
        if records[at - 1] != _SAME_LEMMA:
            more, at = _number(records, at)
            at += more


@inlined
def _number(records: np.ndarray, at: int) -> tuple[Any, int]:
    """A number of seven bits to a byte, the lowest first, and where it ends."""
    number, shift = np.int64(0), 0
    while records[np.uint64(at)] >= 0x80:
        number, shift, at = number | np.int64(records[np.uint64(at)] & 0x7F) << shift, shift + 7, at + 1
    return number | np.int64(records[np.uint64(at)]) << shift, at + 1
