"""Rows as bags of terms: a field's words, its word pairs, what sets the sides of a pair apart, patterns."""

from collections.abc import Mapping, Sequence
from functools import cache
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
import polars as pl

from tridic.kernels import kernel
from tridic.text.accents import strip_accents
from tridic.text.tokens import Tokens, combine

NO_GRAMS = np.uint64(0)
_ROW_EDGE = np.uint64(0)
_REPEAT_SLOTS = 1 << 12
_MOST_CROSSED = 12  # Words of each side; the product of two long texts would say nothing and cost much.
_OVERLAP_STEPS = 6


class Terms(NamedTuple):
    """Row N has the entries from `offsets[N]` up to `offsets[N + 1]`."""

    keys: np.ndarray
    offsets: np.ndarray
    tokens: np.ndarray  # The token that each entry stems from.


class Bag(NamedTuple):
    terms: Terms
    weight: float
    field: str | None  # None if the terms are not made of a field's words.
    words: Tokens  # The field's tokens, which `terms.tokens` points into.
    gram_salt: np.uint64 = NO_GRAMS  # Words with one salt share their character grams, whatever their field.
    is_compound: bool = False  # Terms of two words: there are many, and the rare ones teach nothing.
    is_phrase: bool = False  # A term stems from the token before its own, too.


@cache
def salt(name: str) -> np.uint64:
    return np.uint64(int.from_bytes(blake2b(name.encode(), digest_size=8).digest(), "little") | 1)


def word_terms(words: Tokens, name: str, repeats: bool = False) -> Terms:
    return Terms(*_words(words.hashes, words.offsets, salt(name), repeats))


def phrase_terms(words: Tokens, name: str) -> Terms:
    """Each word with the one before it; the row's start and end count as words."""
    return Terms(*_phrases(words.hashes, words.offsets, salt(name)))


def unshared_terms(words: Tokens, other: Tokens, name: str) -> Terms:
    """The words that the same row of `other` lacks."""
    return Terms(*_unshared(words.hashes, words.offsets, other.hashes, other.offsets, salt(name)))


def crossed_terms(first: Terms, second: Terms) -> Terms:
    """Each term of `second` with each term of `first`."""
    counts = np.minimum(np.diff(first.offsets), _MOST_CROSSED) * np.minimum(np.diff(second.offsets), _MOST_CROSSED)
    return Terms(*_crossed(first, second, int(counts.sum())))


def overlap_terms(first: Tokens, second: Tokens, first_only: Terms, second_only: Terms) -> Terms:
    """How much of each side of a pair the other lacks, in coarse steps, alone and together."""
    lacking = [np.diff(only.offsets) for only in (first_only, second_only)]
    counts = [np.minimum(count, _OVERLAP_STEPS) for count in lacking]
    shares = [
        np.ceil(_OVERLAP_STEPS * count / np.maximum(np.diff(words.offsets), 1))
        for count, words in zip(lacking, (first, second), strict=True)
    ]
    steps = np.stack([*counts, *shares, counts[0] * 10 + counts[1], shares[0] * 10 + shares[1]], axis=1)
    return _fixed_terms(steps.astype(np.uint64) + np.uint64(1), "overlap")


def pattern_terms(table: pl.DataFrame, fields: Sequence[str], patterns: Mapping[str, str]) -> Terms:
    """A term for each pattern that some field matches, once it is in lower case and without accents."""
    text = pl.concat_str(fields, separator="\n", ignore_nulls=True)
    plain = table.select(strip_accents(text).alias("text"))
    matches = plain.select(pl.col("text").str.contains(pattern).alias(name) for name, pattern in patterns.items())
    return _fixed_terms(matches.to_numpy(order="c").astype(np.uint64), "patterns")


def _fixed_terms(values: np.ndarray, name: str) -> Terms:
    return Terms(*_nonzero_cells(values, salt(name), int(np.count_nonzero(values))))


@kernel
def _is_repeat(key: np.uint64, row: int, recent: np.ndarray) -> bool:
    """Whether this row has had `key`. A collision lets a repeat through, always the same one for the same text."""
    slot = (key >> np.uint64(40)) & np.uint64(_REPEAT_SLOTS - 1)
    stamp = key + np.uint64(row)
    repeat = recent[slot] == stamp
    recent[slot] = stamp
    return repeat


@kernel
def _words(
    hashes: np.ndarray, offsets: np.ndarray, name: np.uint64, repeats: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    keys, tokens = np.empty(len(hashes), np.uint64), np.empty(len(hashes), np.uint32)
    ends, recent = np.zeros(len(offsets), np.int64), np.zeros(_REPEAT_SLOTS, np.uint64)
    count = 0
    for row in range(len(offsets) - 1):
        for token in range(offsets[row], offsets[row + 1]):
            keys[count], tokens[count] = combine(name, hashes[token]), token
            count += repeats | (not _is_repeat(keys[count], row, recent))
        ends[row + 1] = count
    return keys[:count], ends, tokens[:count]


@kernel
def _phrases(hashes: np.ndarray, offsets: np.ndarray, name: np.uint64) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    room = len(hashes) + len(offsets)
    keys, tokens = np.empty(room, np.uint64), np.empty(room, np.uint32)
    ends, recent = np.zeros(len(offsets), np.int64), np.zeros(_REPEAT_SLOTS, np.uint64)
    count = 0
    for row in range(len(offsets) - 1):
        start, end = offsets[row], offsets[row + 1]
        before = _ROW_EDGE
        for token in range(start, end + (start < end)):
            word = hashes[token] if token < end else _ROW_EDGE
            keys[count], tokens[count] = combine(before ^ name, word), min(token, end - 1)
            count += not _is_repeat(keys[count], row, recent)
            before = word
        ends[row + 1] = count
    return keys[:count], ends, tokens[:count]


@kernel
def _unshared(
    hashes: np.ndarray, offsets: np.ndarray, other_hashes: np.ndarray, other_offsets: np.ndarray, name: np.uint64
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    keys, tokens = np.empty(len(hashes), np.uint64), np.empty(len(hashes), np.uint32)
    ends, recent = np.zeros(len(offsets), np.int64), np.zeros(_REPEAT_SLOTS, np.uint64)
    count = 0
    for row in range(len(offsets) - 1):
        for token in range(other_offsets[row], other_offsets[row + 1]):
            _is_repeat(combine(name, other_hashes[token]), row, recent)
        for token in range(offsets[row], offsets[row + 1]):
            keys[count], tokens[count] = combine(name, hashes[token]), token
            count += not _is_repeat(keys[count], row, recent)
        ends[row + 1] = count
    return keys[:count], ends, tokens[:count]


@kernel
def _crossed(first: Terms, second: Terms, total: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    keys, tokens, ends = np.empty(total, np.uint64), np.empty(total, np.uint32), np.zeros(len(first.offsets), np.int64)
    count = 0
    for row in range(len(ends) - 1):
        for left in range(first.offsets[row], min(first.offsets[row + 1], first.offsets[row] + _MOST_CROSSED)):
            for right in range(second.offsets[row], min(second.offsets[row + 1], second.offsets[row] + _MOST_CROSSED)):
                keys[count], tokens[count] = combine(first.keys[left], second.keys[right]), second.tokens[right]
                count += 1
        ends[row + 1] = count
    return keys, ends, tokens


@kernel
def _nonzero_cells(values: np.ndarray, name: np.uint64, total: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    keys, columns, ends = np.empty(total, np.uint64), np.empty(total, np.uint32), np.zeros(len(values) + 1, np.int64)
    count = 0
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            if values[row, column]:
                keys[count], columns[count] = combine(combine(name, np.uint64(column)), values[row, column]), column
                count += 1
        ends[row + 1] = count
    return keys, ends, columns
