"""One text from several readings of the same line."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from rapidfuzz.distance import Levenshtein

from tridic.dialogue.page import Word, mean_confidence, text_of


def vote(readings: Sequence[list[Word]]) -> list[Word]:
    """Between the spaces on which all readings agree, take the words with the most confidence behind them.

    A word also gets the choices of the readings that have as many words there.
    """
    chosen = []
    for candidates in _stretches([words for words in readings if words]):
        support: defaultdict[str, float] = defaultdict(float)
        for words in candidates:
            weight = (mean_confidence(words) + 0.05) ** 2 * (1 + all(word.in_dictionary for word in words))
            support[text_of(words)] += weight
        best = max(candidates, key=lambda words: (support[text_of(words)], mean_confidence(words)))
        alike = [words for words in candidates if len(words) == len(best)]
        for word, *others in zip(best, *alike, strict=True):
            chosen.append(word._replace(choices=tuple(choices for other in others for choices in other.choices)))
    return chosen


def _stretches(readings: list[list[Word]]) -> Iterator[list[list[Word]]]:
    if not readings:
        return
    spaces = [_shared_spaces(text_of(readings[0]), text_of(words)) for words in readings]
    agreed = sorted(set(spaces[0]).intersection(*spaces))
    cuts = [[0] * len(readings), *([shared[at] for shared in spaces] for at in agreed), list(map(len, readings))]
    for starts, stops in pairwise(cuts):
        yield [words[start:stop] for words, start, stop in zip(readings, starts, stops, strict=True)]


def _shared_spaces(base: str, other: str) -> dict[int, int]:
    """For each space of `base` that aligns with one of `other`, the number of words before it in `other`."""
    return {
        block.a + offset: other.count(" ", 0, block.b + offset) + 1
        for block in Levenshtein.editops(base, other).as_matching_blocks()
        for offset in range(block.size)
        if base[block.a + offset] == " "
    }
