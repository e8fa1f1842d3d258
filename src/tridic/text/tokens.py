"""Text to hashed tokens, with no Python object per row or word.

A token is a run of letters and digits, or one other sign: punctuation, an emoji, a Chinese character.
Model files store these hashes, so a change to them is a change of the model format.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from tridic.kernels import kernel
from tridic.text.characters import KIND_SHIFT, LETTER, LONGEST_EXPANSION, PAGE_BITS, SPACE, character_table

_FNV_START = np.uint64(0xCBF29CE484222325)
_FNV_PRIME = np.uint64(0x100000001B3)
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_WORD_EDGE = 0x20

SHORTEST_GRAM, LONGEST_GRAM = 3, 5
LONGEST_SPELLING = 40  # Characters of a word that give grams.
MOST_GRAMS = (LONGEST_SPELLING + 2) * (LONGEST_GRAM - SHORTEST_GRAM + 1)


class Tokens(NamedTuple):
    """The tokens of a column. Row N has those from `offsets[N]` up to `offsets[N + 1]`."""

    hashes: np.ndarray
    offsets: np.ndarray
    spans: np.ndarray  # Each token's first byte in `text`, and the byte after its last.
    text: np.ndarray
    characters: np.ndarray


def tokenize(column: pl.Series, keep_accents: bool = False) -> Tokens:
    if column.null_count():
        column = column.fill_null("")
    text = np.frombuffer(column.str.join("").cast(pl.Binary).item(), np.uint8)
    table = character_table(keep_accents)
    while (page := _first_unfilled_page(text, table.filled)) >= 0:
        table.fill(page)
    # Pages of an empty array cost nothing until written, and only rare signs expand to more tokens than bytes.
    room = len(text) * LONGEST_EXPANSION // 2 + 1
    hashes, spans = np.empty(room, np.uint64), np.empty((room, 2), np.uint32)
    offsets = _split(text, column.str.len_bytes().to_numpy(writable=True), table.entries, hashes, spans)
    return Tokens(hashes[: offsets[-1]], offsets, spans[: offsets[-1]], text, table.entries)


def fingerprints(table: pl.DataFrame, fields: Sequence[str]) -> np.ndarray:
    """A hash of each row's `fields` that ignores case, accents and spacing; 0 for a row with no text."""
    prints = np.zeros(table.height, np.uint64)
    for position, field in enumerate(fields):
        tokens = tokenize(table[field])
        _fold_rows(tokens.hashes, tokens.offsets, np.uint64(position), prints)
    return prints


@kernel
def combine(first: np.uint64, second: np.uint64) -> np.uint64:
    """Hash two hashes, in order, to a well-mixed one that is never 0."""
    mixed = (first * _GOLDEN + second + np.uint64(1)) * _GOLDEN
    return (mixed ^ (mixed >> np.uint64(29))) | np.uint64(1)


@kernel
def spell(text: np.ndarray, characters: np.ndarray, start: int, end: int, letters: np.ndarray) -> int:
    """Write the normal form of the token at `text[start:end]` to `letters`, between two edge marks; count them."""
    letters[0] = _WORD_EDGE
    length = 1
    while start < end:
        code, start = _decode(text, start)
        for part in range(LONGEST_EXPANSION):
            entry = characters[code, part]
            if entry == 0 or length > LONGEST_SPELLING:
                break
            letters[length] = entry
            length += 1
    letters[length] = _WORD_EDGE
    return length + 1


@kernel
def hash_grams(letters: np.ndarray, length: int, salt: np.uint64, grams: np.ndarray) -> int:
    """Write the hashes of the character n-grams of a spelt word to `grams`; count them."""
    count = 0
    for first in range(length - SHORTEST_GRAM + 1):
        running = _FNV_START
        for size in range(1, min(LONGEST_GRAM, length - first) + 1):
            running = (running ^ np.uint64(letters[first + size - 1])) * _FNV_PRIME
            if SHORTEST_GRAM <= size < length:
                grams[count] = combine(salt, running)
                count += 1
    return count


@kernel
def _decode(text: np.ndarray, at: int) -> tuple[int, int]:
    lead = np.int64(text[at])
    if lead < 0x80:
        return lead, at + 1
    size = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    code = lead & (0x7F >> size)
    for following in range(at + 1, at + size):
        code = code << 6 | (text[following] & 0x3F)
    return code, at + size


@kernel
def _first_unfilled_page(text: np.ndarray, filled: np.ndarray) -> int:
    for at in range(len(text)):
        if text[at] >= 0xC4:
            page = _decode(text, at)[0] >> PAGE_BITS
            if not filled[page]:
                return page
    return -1


@kernel
def _split(
    text: np.ndarray, lengths: np.ndarray, characters: np.ndarray, hashes: np.ndarray, spans: np.ndarray
) -> np.ndarray:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    count = at = 0
    for row in range(len(lengths)):
        row_end = at + lengths[row]
        running, start, in_word = _FNV_START, at, False
        while at < row_end:
            code, after = _decode(text, at)
            for part in range(LONGEST_EXPANSION):
                entry = characters[code, part]
                if entry == 0:
                    break
                kind = entry >> KIND_SHIFT
                if kind == LETTER:
                    if not in_word:
                        running, start, in_word = _FNV_START, at, True
                    running = (running ^ np.uint64(entry)) * _FNV_PRIME
                    continue
                if in_word:
                    hashes[count], spans[count, 0], spans[count, 1] = running, start, after if part else at
                    count, in_word = count + 1, False
                if kind != SPACE:
                    hashes[count], spans[count, 0], spans[count, 1] = np.uint64(entry) * _FNV_PRIME, at, after
                    count += 1
            at = after
        if in_word:
            hashes[count], spans[count, 0], spans[count, 1] = running, start, at
            count += 1
        offsets[row + 1] = count
    return offsets


@kernel
def _fold_rows(hashes: np.ndarray, offsets: np.ndarray, field: np.uint64, prints: np.ndarray) -> None:
    for row in range(len(prints)):
        if offsets[row] < offsets[row + 1]:
            running = combine(prints[row], field)
            for token in range(offsets[row], offsets[row + 1]):
                running = combine(running, hashes[token])
            prints[row] = running
