"""Mending doubtful words: a word gives way to a look-alike that is far more common.

Commonness is on the Zipf scale, log10 of the uses in a billion words: "the" has 7.7, "postcode" 3.2.
"""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

import wordfreq

from tridic.dialogue.engine import short_code
from tridic.dialogue.page import Line, Word, mean_confidence

UNKNOWN, IN_DICTIONARY, IN_VOCABULARY = 1.5, 2.8, 5.0
EDIT_COST, SPLIT_COST, TRUST, PAGE_TRUST = 0.7, 1.0, 0.5, 2.0
SURE_WORD, SURE_PAGE, HARD_PAGE = 0.95, 0.95, 0.88
MOST_EDITS, LONGEST_WORD, APOSTROPHE_COST = 2, 16, 0.2

# Shapes that slanted and joined letters share. Accented forms and lost apostrophes are added in `_look_alikes`.
_GROUPS = "eo ao ec rv rn kh tl tb lb it il if uw ua uv un ft gq gy hb os vy"
_PAIRS = [("rn", "m"), ("m", "rn"), ("cl", "d"), ("é", "i"), ("¢", "i"), ("[", "f"), ("|", "l"), ("ii", "u")]
# Frequent in transcripts, and rare in the writing from which the word lists come.
_HESITATIONS = {"ah", "eh", "ehm", "er", "erm", "hm", "hmm", "mhm", "mm", "uh", "uhm", "um", "äh", "ähm"}
_WORD = re.compile(r"(\W*?)([\w¢\[|]+(?:'\w+)?)(\W*)")


class Mender:
    """Knows the common words of Tesseract's `language`, and the `vocabulary` of the model that will read the text."""

    def __init__(self, language: str, vocabulary: Iterable[str] = ()) -> None:
        self._language = language
        self._vocabulary = frozenset(word.lower() for word in vocabulary) | _HESITATIONS

    def mend(self, lines: list[Line]) -> None:
        page = mean_confidence(word for line in lines for word in line.words)
        ease = min(1.0, max(0.0, (page - HARD_PAGE) / (SURE_PAGE - HARD_PAGE)))
        for line in lines:
            line.words = [self._mend_word(word, ease) for word in line.words]

    def _mend_word(self, word: Word, page_ease: float) -> Word:
        parts = _WORD.fullmatch(word.text)
        if word.confidence >= SURE_WORD or not parts or len(parts[2]) > LONGEST_WORD:
            return word
        before, read, after = parts.groups()
        # Numbers, acronyms and names such as BarBar are in no list.
        if read[1:] != read[1:].lower() or any(letter.isdigit() for letter in read) or not _frequencies(self._language):
            return word
        capital, best = read[0].isupper(), read.lower()
        bar = max(self._commonness(best), IN_DICTIONARY if word.in_dictionary or capital else UNKNOWN)
        bar += (TRUST + PAGE_TRUST * page_ease) * word.confidence**2
        for candidate, score in self._candidates(best):
            if score > bar:
                best, bar = candidate, score
        if best == read.lower():
            return word
        return word._replace(text=before + (best.capitalize() if capital else best) + after)

    def _candidates(self, word: str) -> Iterator[tuple[str, float]]:
        seen, latest = {word}, {word}
        for edits in range(1, min(MOST_EDITS, (len(word) + 1) // 2) + 1):
            latest = {edited for form in latest for edited in _edits(form)} - seen
            seen |= latest
            for form in sorted(form for form in latest if self._commonness(form)):
                yield (
                    form,
                    self._commonness(form)
                    - EDIT_COST * edits
                    + (EDIT_COST - APOSTROPHE_COST) * (form.count("'") > word.count("'")),
                )
        for cut in range(1, len(word)):
            first, second = word[:cut], word[cut:]
            yield f"{first} {second}", self._commonness(first) + self._commonness(second) - 8 - SPLIT_COST

    def _commonness(self, word: str) -> float:
        share = _frequencies(self._language).get(word)
        return max(math.log10(share) + 9 if share else 0.0, IN_VOCABULARY if word in self._vocabulary else 0.0)


@cache
def _frequencies(language: str) -> dict[str, float]:
    """Empty unless every language of the page has a list: else its words would be mended into another's."""
    codes = [short_code(code) for code in language.split("+")]
    if not set(codes) <= wordfreq.available_languages("small").keys():
        return {}
    shares: dict[str, float] = {}
    for code in codes:
        for word, share in wordfreq.get_frequency_dict(code, "small").items():
            shares[word] = max(share, shares.get(word, 0.0))
    return shares


def _edits(word: str) -> Iterator[str]:
    look_alikes = _look_alikes()
    for at in range(len(word)):
        for shape in {word[at], word[at : at + 2]}:
            for other in look_alikes.get(shape, ()):
                yield word[:at] + other + word[at + len(shape) :]
        if 0 < at >= len(word) - 2:
            yield f"{word[:at]}'{word[at:]}"


@cache
def _look_alikes() -> dict[str, list[str]]:
    pairs = [*_PAIRS, *((a, b) for a, b in _GROUPS.split()), *((b, a) for a, b in _GROUPS.split())]
    for accented in "áäčďéěíňóöřšťúůüýž":
        plain = unicodedata.normalize("NFD", accented)[0]
        pairs += [(plain, accented), (accented, plain)]
    table = defaultdict(list)
    for shape, other in pairs:
        table[shape].append(other)
    return dict(table)
