"""How a row's terms are weighed. Training and prediction must agree on it, so both call these.

A term has a squared norm of 1, and a word has that of its parts besides.
"""

import math
from typing import NamedTuple

import numpy as np

from tridic.kernels import inlined, kernel
from tridic.text.characters import LONGEST_EXPANSION
from tridic.text.tokens import Tokens, combine, decode

_SHORTEST_GRAM, _LONGEST_GRAM = 3, 5
_LONGEST_SPELLING = 40  # Characters of a word that give grams.
MOST_LETTERS = _LONGEST_SPELLING + 2
MOST_PARTS = 1 + _LONGEST_SPELLING * (_LONGEST_GRAM - _SHORTEST_GRAM + 1)
_MOST_PARTS_OF_BYTE = 3 * LONGEST_EXPANSION // 2  # Only characters of two bytes or more expand.
_WORD_EDGE = 0x20
_LETTER_FACTOR = np.uint64(0x100000001B3)


class Weighting(NamedTuple):
    bare_word: float  # The squared norm of a word regardless of its field.
    gram: float  # The squared norm of one character gram.
    floor: float  # Added to every row's squared norm, so that a row of one word is not blown up.


PLAIN_SUM = Weighting(0.0, 0.0, 0.0)  # With no floor, rows are not scaled at all.


def word_parts(words: Tokens, tokens: np.ndarray, salt: np.uint64) -> tuple[np.ndarray, np.ndarray]:
    """The keys of these tokens' parts, one token after another, and how many each has."""
    parts, counts = np.empty(_room_for_parts(words.spans, tokens), np.uint64), np.empty(len(tokens), np.int64)
    return parts[: _spell_all(words, tokens, salt, np.empty(MOST_LETTERS, np.uint64), parts, counts)], counts


@kernel
def _room_for_parts(spans: np.ndarray, tokens: np.ndarray) -> int:
    room = 0
    for token in tokens:
        room += most_parts(spans, token)
    return room


@kernel
def _spell_all(
    words: Tokens, tokens: np.ndarray, salt: np.uint64, letters: np.ndarray, parts: np.ndarray, counts: np.ndarray
) -> int:
    count = 0
    for word in range(len(tokens)):
        counts[word] = spell(words, tokens[word], salt, letters, parts, count)
        count += counts[word]
    return count


@inlined
def most_parts(spans: np.ndarray, token: int) -> int:
    return min(MOST_PARTS, _MOST_PARTS_OF_BYTE * (spans[token, 1] - spans[token, 0]) + 1)


@inlined
def spell(words: Tokens, token: int, salt: np.uint64, letters: np.ndarray, parts: np.ndarray, start: int) -> int:
    """Write the keys of a word's parts from `parts[start]` on, and count them. `letters` is room to work in.

    The parts are the bare word, and then its character grams with the word's edges marked.
    """
    at, length = int(np.int64(words.spans[token, 0])), 1
    while at < words.spans[token, 1] and length <= _LONGEST_SPELLING:
        code, at = decode(words.text, at)
        for place in range(LONGEST_EXPANSION):
            if words.characters[code, place] == 0 or length > _LONGEST_SPELLING:
                break
            letters[length] = words.characters[code, place]
            length += 1
    letters[0] = letters[length] = _WORD_EDGE
    parts[start], count = combine(words.hashes[token], salt), start + 1
    for size in range(_SHORTEST_GRAM, _LONGEST_GRAM + 1):
        for first in range(length + 2 - size if size <= length else 0):
            running = np.uint64(size)
            for place in range(size):
                running = running * _LETTER_FACTOR + letters[np.uint64(first + place)]
            parts[np.uint64(count)] = combine(salt, running)
            count += 1
    return count - start


@inlined
def word_squared_norm(part_count: int, weighting: Weighting) -> np.float32:
    return np.float32(1 + weighting.bare_word + weighting.gram * (part_count - 1) if part_count else 1)


@inlined
def scale_bags(values: np.ndarray, weights: np.ndarray, weighting: Weighting) -> None:
    """Replace the squared norms of one row's bags by the factors that give the row a length of about 1.

    A long field outweighs a short one by the root of its squared norm only, so a blurb does not drown its title.
    """
    total = np.float32(0)
    for bag in range(len(values)):
        values[bag] = math.sqrt(values[bag])
        total += values[bag] * (weights[bag] * weights[bag])
    total += np.float32(weighting.floor)
    for bag in range(len(values)):
        values[bag] = weights[bag] / math.sqrt(max(values[bag], np.float32(1)) * total)


def bag_scales(squared_norms: np.ndarray, weights: np.ndarray, weighting: Weighting) -> np.ndarray:
    """`scale_bags` for bags by rows."""
    by_row = squared_norms.T.copy()
    _scale_rows(by_row, weights, weighting)
    return by_row.T.copy()


@kernel
def _scale_rows(values: np.ndarray, weights: np.ndarray, weighting: Weighting) -> None:
    for row in range(len(values)):
        scale_bags(values[row], weights, weighting)
