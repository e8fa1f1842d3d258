"""How a row's terms are weighed. Training and prediction must agree on it, so both call these.

An energy is a squared length. A term has energy 1, and a word has that of its parts besides.
"""

from typing import NamedTuple

import numpy as np

from tridic.kernels import kernel
from tridic.text.tokens import MOST_GRAMS, Tokens, combine, hash_grams, spell

MOST_PARTS = MOST_GRAMS + 1


class Weighting(NamedTuple):
    bare_word: float  # The energy of a word regardless of its field.
    gram: float  # The energy of one character gram.
    floor: float  # Added to every row's energy, so that a row of one word is not blown up.


@kernel
def word_parts(words: Tokens, token: int, salt: np.uint64, letters: np.ndarray, parts: np.ndarray) -> int:
    """Write the keys of a word's parts, the bare word and then its grams, to `parts`; count them."""
    parts[0] = combine(words.hashes[token], salt)
    length = spell(words.text, words.characters, words.spans[token, 0], words.spans[token, 1], letters)
    return 1 + hash_grams(letters, length, salt, parts[1:])


def word_energies(part_counts: np.ndarray, weighting: Weighting) -> np.ndarray:
    """The energies of terms with so many parts."""
    of_parts = weighting.bare_word + weighting.gram * (part_counts - 1)
    return (1 + of_parts * (part_counts > 0)).astype(np.float32)


def bag_scales(energies: np.ndarray, weights: np.ndarray, weighting: Weighting) -> np.ndarray:
    """From the energies of bags by rows, the factors that give each row a length of about 1.

    A long field outweighs a short one by the root of its energy only, so a blurb does not drown its title.
    """
    lengths = np.sqrt(energies)
    totals = (lengths * np.square(weights)[:, None]).sum(axis=0) + np.float32(weighting.floor)
    return weights[:, None] / np.sqrt(np.maximum(lengths, np.float32(1)) * totals)


@kernel
def bare_word_keys(hashes: np.ndarray, salt: np.uint64) -> np.ndarray:
    keys = np.empty_like(hashes)
    for word in range(len(hashes)):
        keys[word] = combine(hashes[word], salt)
    return keys
