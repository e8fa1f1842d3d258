"""Tokens to terms: a field's words, its word pairs, what sets the sides of a pair apart, and patterns.

Model files store the terms' keys, so a change to them is a change of the model format.
"""

from typing import NamedTuple

import numpy as np

from tridic.kernels import inlined, kernel
from tridic.text.tokens import Tokens, combine

# The kinds of term. A bag holds terms of one kind.
WORDS = 0  # Each once.
COUNTED_WORDS = 1  # Each as often as it occurs.
PHRASES = 2  # Each word with the one before it; the row's start and end count as words.
UNSHARED = 3  # The words that the other side of a pair lacks.
CROSSED = 4  # Each unshared word of one side with each of the other.
OVERLAP = 5  # How much of each side the other lacks, in coarse steps, alone and together.
PATTERNS = 6  # The patterns that the row matches.

# How to make one bag, as kernels read it. `field` and `other` are places among the fields. `unshared` is the place,
# among the bags, of the first side's UNSHARED bag, which that of the second side follows.
RECIPE = np.dtype(
    [
        ("salt", "u8"),
        ("gram_salt", "u8"),
        ("weight", "f4"),
        ("kind", "i4"),
        ("field", "i4"),
        ("other", "i4"),
        ("unshared", "i8"),
    ]
)

_ROW_EDGE = np.uint64(0)
_REPEAT_SLOTS = 1 << 12
_MOST_CROSSED = 12  # Words of each side; the product of two long texts would say nothing and cost much.
_OVERLAP_STEPS = 6
_OVERLAP_TERMS = 6

Span = tuple[int, int]  # From where, and up to where.


class Terms(NamedTuple):
    """Row N has the entries from `offsets[N]` up to `offsets[N + 1]`."""

    keys: np.ndarray
    offsets: np.ndarray
    tokens: np.ndarray  # The token that each entry stems from; for a pattern, its number.


class TermsRoom(NamedTuple):
    """Terms to be filled in."""

    keys: np.ndarray
    offsets: np.ndarray
    tokens: np.ndarray
    slots: np.ndarray  # By some bits of a key, where the latest such key was put.


def room_for_terms(entries: int, cells: int) -> TermsRoom:
    keys, tokens, slots = np.empty(entries, np.uint64), np.empty(entries, np.uint32), np.empty(_REPEAT_SLOTS, np.uint64)
    return TermsRoom(keys, np.zeros(cells + 1, np.int64), tokens, slots)


def make_terms(recipes: np.ndarray, words: Tokens, rows: int, matches: np.ndarray) -> Terms:
    """All rows of the first bag, then all of the second, and so on.

    `words` likewise has all rows of each field in turn. `matches` has, row by row, a flag for each pattern.
    """
    out = room_for_terms(most_terms(recipes, words.offsets, rows) + len(matches), len(recipes) * rows)
    fill_terms(recipes, words, rows, matches, out)
    return Terms(out.keys[: out.offsets[-1]], out.offsets, out.tokens[: out.offsets[-1]])


@kernel
def fill_terms(recipes: np.ndarray, words: Tokens, rows: int, matches: np.ndarray, out: TermsRoom) -> None:
    hashes, cells, offsets, count = words.hashes, words.offsets, out.offsets, 0
    for bag in range(len(recipes)):
        kind, salt, field = recipes[bag]["kind"], recipes[bag]["salt"], recipes[bag]["field"]
        for row in range(rows):
            own, other = _span(cells, field * rows + row), _span(cells, recipes[bag]["other"] * rows + row)
            if kind == WORDS:
                count = _add_words(hashes, own, salt, out, count, count)
            elif kind == PHRASES:
                count = _add_phrases(hashes, own, salt, out, count)
            elif kind == COUNTED_WORDS:
                for token in range(own[0], own[1]):
                    count = _add(combine(salt, hashes[token]), token, out, count)
            elif kind == UNSHARED:
                count = _add_unshared(hashes, own, other, salt, out, count)
            elif kind == PATTERNS:
                patterns = len(matches) // rows
                for pattern in range(patterns):
                    if matches[row * patterns + pattern]:
                        count = _add(_numbered_key(salt, pattern, 1), pattern, out, count)
            else:
                place = recipes[bag]["unshared"] * rows + row
                first_only, second_only = _span(offsets, place), _span(offsets, place + rows)
                if kind == CROSSED:
                    count = _add_crossed(first_only, second_only, out, count)
                else:
                    count = _add_overlap(_lack(first_only, other), _lack(second_only, own), salt, out, count)
            offsets[bag * rows + row + 1] = count


@kernel
def most_terms(recipes: np.ndarray, cells: np.ndarray, rows: int) -> int:
    """How many entries `fill_terms` may write, patterns aside."""
    room = 0
    for recipe in recipes:
        own = cells[(recipe["field"] + 1) * rows] - cells[recipe["field"] * rows]
        other = cells[(recipe["other"] + 1) * rows] - cells[recipe["other"] * rows]
        if recipe["kind"] == CROSSED:
            room += own * _MOST_CROSSED
        elif recipe["kind"] == OVERLAP:
            room += rows * _OVERLAP_TERMS
        else:
            room += own + (other if recipe["kind"] == UNSHARED else rows)
    return room


@inlined
def _span(offsets: np.ndarray, place: int) -> Span:
    return offsets[place], offsets[place + 1]


@inlined
def _add(key: np.uint64, token: int, out: TermsRoom, count: int) -> int:
    out.keys[np.uint64(count)], out.tokens[np.uint64(count)] = key, token
    return count + 1


@inlined
def _add_once(key: np.uint64, token: int, out: TermsRoom, start: int, count: int) -> int:
    """`_add`, unless the key is among those from `start` on. Two keys of one slot can let a repeat through.

    The slots are never cleared: whatever an unused one holds, it does not point at this key.
    """
    slot = (key >> np.uint64(40)) & np.uint64(_REPEAT_SLOTS - 1)
    latest = out.slots[slot]
    if latest - np.uint64(start) < np.uint64(count - start) and out.keys[latest] == key:
        return count
    out.slots[slot] = count
    return _add(key, token, out, count)


@inlined
def _add_words(hashes: np.ndarray, words: Span, salt: np.uint64, out: TermsRoom, start: int, count: int) -> int:
    for token in range(words[0], words[1]):
        count = _add_once(combine(salt, hashes[np.uint64(token)]), token, out, start, count)
    return count


@inlined
def _add_phrases(hashes: np.ndarray, words: Span, salt: np.uint64, out: TermsRoom, start: int) -> int:
    before, count = _ROW_EDGE, start
    for token in range(words[0], words[1]):
        count = _add_once(combine(before ^ salt, hashes[np.uint64(token)]), token, out, start, count)
        before = hashes[np.uint64(token)]
    return _add(combine(before ^ salt, _ROW_EDGE), words[1] - 1, out, count) if count > start else count


@inlined
def _add_unshared(hashes: np.ndarray, own: Span, other: Span, salt: np.uint64, out: TermsRoom, start: int) -> int:
    # After the other side's words, the shared ones count as repeats.
    middle = _add_words(hashes, other, salt, out, start, start)
    end, count = _add_words(hashes, own, salt, out, start, middle), start
    for entry in range(middle, end):
        count = _add(out.keys[entry], out.tokens[entry], out, count)
    return count


@inlined
def _add_crossed(first: Span, second: Span, out: TermsRoom, count: int) -> int:
    for left in range(first[0], min(first[1], first[0] + _MOST_CROSSED)):
        for right in range(second[0], min(second[1], second[0] + _MOST_CROSSED)):
            count = _add(combine(out.keys[left], out.keys[right]), out.tokens[right], out, count)
    return count


@inlined
def _lack(unshared: Span, words: Span) -> tuple[int, int]:
    """How many of a side's words the other side lacks, and what share of them, both in steps."""
    lacking = unshared[1] - unshared[0]
    return min(lacking, _OVERLAP_STEPS), -(-_OVERLAP_STEPS * lacking // max(words[1] - words[0], 1))


@inlined
def _add_overlap(first: tuple[int, int], second: tuple[int, int], salt: np.uint64, out: TermsRoom, count: int) -> int:
    steps = first[0], second[0], first[1], second[1], first[0] * 10 + second[0], first[1] * 10 + second[1]
    for number in range(_OVERLAP_TERMS):
        count = _add(_numbered_key(salt, number, steps[number] + 1), number, out, count)
    return count


@inlined
def _numbered_key(salt: np.uint64, number: int, value: int) -> np.uint64:
    return combine(combine(salt, np.uint64(number)), np.uint64(value))
