"""Mending doubtful words: a word gives way to a look-alike that is far more common.

Commonness is on the Zipf scale, log10 of the uses in a billion words: "the" has 7.7, "postcode" 3.2.
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache

from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from tridic.dialogue.ocr.engine import short_code
from tridic.dialogue.page import Line, Word, mean_confidence
from tridic.text.noise import ACCENTED, LOOK_ALIKES

UNKNOWN, IN_DICTIONARY, HESITATION = 2.2, 2.8, 5.5  # The commonness of words that the lists lack or underrate.
EDIT_COST, APOSTROPHE_COST = 0.75, -0.7  # In a script font Tesseract misses most apostrophes.
# How much more common a look-alike must be to replace a sure word: on a hard page, and on an easy one.
HARD_PAGE, EASY_PAGE = 0.9, 0.96
TRUST_IF_HARD, TRUST_IF_EASY = 0.4, 2.5
NAME_TRUST = 1.0  # More again for a word with a capital, which may be a name.
SURE_WORD = 0.9
RARE = 3.7  # A rarer word may be two edits from the right one.
LONGEST_WORD = 16

_MISREAD = [("rn", "m"), ("m", "rn"), ("cl", "d"), ("é", "i"), ("¢", "i"), ("|", "l"), ("ii", "u")]
_HESITATIONS = {"ah", "eh", "ehm", "er", "erm", "hm", "hmm", "mhm", "mm", "uh", "uhm", "um", "äh", "ähm"}
_TAGS = ["<uh>", "<uhm>", *(f"<{word}>" for word in sorted(_HESITATIONS))]
_BRACKETED = re.compile(r"<\S{2,5}|\S{2,5}>|c\w\w\w?»")
_OPENS_WITH_BAR = re.compile(r"([\"“„(]?)[l|]([\w']*)([.,?!:]?)")
_WORD = re.compile(r"(\W*?)([\w¢|]+(?:'\w+)?)(\W*)")


def mend_words(lines: list[Line], language: str) -> None:
    """Mend the words of one page in place. `language` is Tesseract's name."""
    page = mean_confidence(word for line in lines for word in line.words)
    ease = min(1.0, max(0.0, (page - HARD_PAGE) / (EASY_PAGE - HARD_PAGE)))
    trust = TRUST_IF_HARD + ease * (TRUST_IF_EASY - TRUST_IF_HARD)
    capitals = sum(word.text[0].isupper() for line in lines for word in line.words) > len(lines) / 10
    for line in lines:
        line.words = [_bar_as_i(_as_tag(word), language, capitals) for word in line.words]
        line.words = [
            word if word.confidence > SURE_WORD and ease > 0.7 else _mended(word, language, trust)
            for word in line.words
        ]


def _as_tag(word: Word) -> Word:
    """Transcripts mark hesitations as "<uh>", and Tesseract has seen few angle brackets."""
    if word.confidence < SURE_WORD and _BRACKETED.fullmatch(word.text):
        plain = word.text.replace("«", "<").replace("»", ">")
        if nearest := process.extractOne(
            plain, _TAGS, scorer=Levenshtein.distance, score_cutoff=1 if plain[0] + plain[-1] == "<>" else 2
        ):
            return word._replace(text=nearest[0])
    return word


def _bar_as_i(word: Word, language: str, capitals: bool) -> Word:
    """In a sans-serif font "I" and "l" are the same bar, and Tesseract is sure of whichever it picks."""
    if parts := _OPENS_WITH_BAR.fullmatch(word.text):
        before, rest, after = parts.groups()
        common = _commonness(language)
        if common.get(f"i{rest}", 0) > max(common.get(f"l{rest}", 0), UNKNOWN) + 1.5:
            return word._replace(text=f"{before}{'I' if capitals else 'i'}{rest}{after}")
    return word


def _mended(word: Word, language: str, trust: float) -> Word:
    if not (parts := _WORD.fullmatch(word.text)):
        return word
    before, read, after = parts.groups()
    # Numbers, acronyms, speakers and names such as BarBar are in no list.
    if len(read) > LONGEST_WORD or read[1:] != read[1:].lower() or any(map(str.isdigit, read)) or after == ":":
        return word
    capital, plain = read[0].isupper(), read.lower()
    own = max(_commonness(language).get(plain, 0), IN_DICTIONARY if word.in_dictionary or capital else UNKNOWN)
    score, best = _best_look_alike(plain, language, capital)
    if score <= own + (trust + NAME_TRUST * capital) * word.confidence**2:
        return word
    return word._replace(text=before + (best.capitalize() if capital else best) + after)


@lru_cache(maxsize=20_000)
def _best_look_alike(word: str, language: str, maybe_name: bool) -> tuple[float, str]:
    """Its commonness less the cost of getting there, and the look-alike."""
    common = _commonness(language)
    forms = list(_edits(word, language))
    if common.get(word, 0) < RARE and len(word) > 3 and not maybe_name:
        forms += [(again, cost + more) for form, cost in forms for again, more in _edits(form, language)]
    scored = [(common[form] - cost, form) for form, cost in forms if form in common]
    for cut in range(1, len(word)):
        first, second = word[:cut], word[cut:]
        if first in common and second in common and not maybe_name:
            scored.append((common[first] + common[second] - 9, f"{first} {second}"))
    return max(scored, default=(0.0, word))


def _edits(word: str, language: str) -> Iterator[tuple[str, float]]:
    for shape, other in _look_alikes(language):
        at = word.find(shape)
        while at >= 0:
            yield word[:at] + other + word[at + len(shape) :], EDIT_COST
            at = word.find(shape, at + 1)
    for at in range(max(1, len(word) - 2), len(word)):
        yield f"{word[:at]}'{word[at:]}", APOSTROPHE_COST


@cache
def _look_alikes(language: str) -> list[tuple[str, str]]:
    pairs = LOOK_ALIKES if language == "eng" else LOOK_ALIKES + ACCENTED
    return [*_MISREAD, *pairs, *((second, first) for first, second in pairs)]


@cache
def _commonness(language: str) -> dict[str, float]:
    """Empty unless every language of the page has a list, lest its words be mended into another's."""
    import wordfreq

    codes = [short_code(code) for code in language.split("+")]
    if not set(codes) <= wordfreq.available_languages("small").keys():
        return {}
    common: dict[str, float] = {}
    for code in codes:
        for centibels, words in enumerate(wordfreq.get_frequency_list(code, "small")):
            common |= {word: 9 - centibels / 100 for word in words if common.get(word, 0) < 9 - centibels / 100}
    return common | dict.fromkeys(_HESITATIONS, HESITATION)
