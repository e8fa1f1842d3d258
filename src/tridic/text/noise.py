"""Misreading text on purpose, the way OCR does, so that a model learns to see through it."""

import unicodedata

import numpy as np
import polars as pl

# Shapes that slanted and joined letters share; each is taken for the other.
_ALIKE = "eo ao ec rv rn kh tl tb lb it il if uw ua uv un ft gq gy hb os vy"
LOOK_ALIKES = [(pair[0], pair[1]) for pair in _ALIKE.split()]
ACCENTED = [(unicodedata.normalize("NFD", letter)[0], letter) for letter in "áäčďéěíňóöřšťúůüýž"]

_SHARE_OF_WILD_ERRORS = 0.2
_ALPHABET = "abcdefghijklmnopqrstuvwxyz"


def misread(texts: pl.Series, share: float, seed: int = 0) -> pl.Series:
    """The texts with about `share` of their letters taken for others, and some apostrophes and spaces lost."""
    mistakes = {"'": [""], " ": ["", " ", " "]}
    for letter, other in (*LOOK_ALIKES, *((b, a) for a, b in (*LOOK_ALIKES, *ACCENTED))):
        mistakes.setdefault(letter, []).append(other)
    letters = list("".join(texts.drop_nulls()))
    rng = np.random.default_rng(seed)
    hit = np.flatnonzero(rng.random(len(letters), np.float32) < share)
    for at, (wild, pick) in zip(hit.tolist(), rng.random((len(hit), 2)).tolist(), strict=True):
        letter = letters[at]
        if letter.isalpha() and (wild < _SHARE_OF_WILD_ERRORS or letter not in mistakes):
            letters[at] = _ALPHABET[int(pick * len(_ALPHABET))]
        elif others := mistakes.get(letter):
            letters[at] = others[int(pick * len(others))]
    lengths = texts.str.len_chars()
    spans = zip(lengths, lengths.cum_sum(), strict=True)
    noisy = [None if length is None else "".join(letters[end - length : end]) for length, end in spans]
    return pl.Series(texts.name, noisy, pl.String)
