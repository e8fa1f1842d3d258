"""How a row's terms are weighed. Training and prediction must agree on it, so both call these.

A term has a squared norm of 1, and a word has that of its parts besides.
"""

from typing import NamedTuple

import numpy as np

from tridic.kernels import kernel
from tridic.text.characters import LONGEST_EXPANSION
from tridic.text.tokens import Tokens, combine, decode

_SHORTEST_GRAM, _LONGEST_GRAM = 3, 5
_LONGEST_SPELLING = 40  # Characters of a word that give grams.
_MOST_PARTS = 1 + _LONGEST_SPELLING * (_LONGEST_GRAM - _SHORTEST_GRAM + 1)
_WORD_EDGE = 0x20
_LETTER_FACTOR = np.uint64(0x100000001B3)


class Weighting(NamedTuple):
    bare_word: float  # The squared norm of a word regardless of its field.
    gram: float  # The squared norm of one character gram.
    floor: float  # Added to every row's squared norm, so that a row of one word is not blown up.


@kernel
def word_parts(words: Tokens, tokens: np.ndarray, salt: np.uint64) -> tuple[np.ndarray, np.ndarray]:
    """The keys of these tokens' parts, one token after another, and how many each has.

    A word's parts are the bare word, and then its character grams with the word's edges marked.
    """
    text, characters, spans = words.text, words.characters, words.spans
    room = 0
    for token in tokens:
        room += min(_MOST_PARTS, 3 * LONGEST_EXPANSION * (spans[token, 1] - spans[token, 0]) + 1)
    parts, counts = np.empty(room, np.uint64), np.empty(len(tokens), np.int64)
    letters = np.empty(_LONGEST_SPELLING + 2, np.uint64)
    letters[0], count = _WORD_EDGE, 0
    for word, token in enumerate(tokens):
        at, length = int(np.int64(spans[token, 0])), 1
        while at < spans[token, 1] and length <= _LONGEST_SPELLING:
            code, at = decode(text, at)
            for place in range(LONGEST_EXPANSION):
                if characters[code, place] == 0 or length > _LONGEST_SPELLING:
                    break
                letters[length] = characters[code, place]
                length += 1
        letters[length] = _WORD_EDGE
        parts[count], first_part = combine(words.hashes[token], salt), count
        count += 1
        for size in range(_SHORTEST_GRAM, _LONGEST_GRAM + 1):
            for first in range(length + 2 - size if size <= length else 0):
                running = np.uint64(size)
                for place in range(size):
                    running = running * _LETTER_FACTOR + letters[np.uint64(first + place)]
                parts[np.uint64(count)] = combine(salt, running)
                count += 1
        counts[word] = count - first_part
    return parts[:count], counts


@kernel
def word_squared_norm(part_count: int, weighting: Weighting) -> np.float32:
    return np.float32(1 + weighting.bare_word + weighting.gram * (part_count - 1) if part_count else 1)


def bag_scales(squared_norms: np.ndarray, weights: np.ndarray, weighting: Weighting) -> np.ndarray:
    """From the squared norms of bags by rows, the factors that give each row a length of about 1.

    A long field outweighs a short one by the root of its squared norm only, so a blurb does not drown its title.
    """
    lengths = np.sqrt(squared_norms)
    totals = (lengths * np.square(weights)[:, None]).sum(axis=0) + np.float32(weighting.floor)
    return weights[:, None] / np.sqrt(np.maximum(lengths, np.float32(1)) * totals)
