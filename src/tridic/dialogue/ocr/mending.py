"""Mending doubtful words with what else the engine took their letters for.

A word gives way to one that those letters spell and that is far more common. Scores are on the Zipf scale of
`word_frequencies`. A typeface is misread in the same ways all over a page, so a confusion of two letters that
mends several words there counts as likely in the others too.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

from rapidfuzz import process
from rapidfuzz.distance import Levenshtein

from tridic.dialogue.ocr.languages import short_codes, word_frequencies
from tridic.dialogue.page import Choices, Line, Word

UNKNOWN, IN_DICTIONARY, SPOKEN = 1.5, 2.8, 5.8  # The frequency of words that the lists lack or underrate.
MARGIN = 1.0  # By which another word must win.
NAME_MARGIN = 1.5  # More again for a word with a capital, which may be a name.
NAT_COST, EDIT_COST = 0.3, 0.8
LEARNT_GAIN, LEARNT_AFTER = 2.4, 2  # What a confusion gains once it has mended so many other words of the page.
MARK_GAIN = 2.5  # For an apostrophe that the page shows.
MOST_NATS = 12
SURE_WORD = 0.9
LONGEST_WORD = 20

_HESITATIONS = {"ah", "eh", "ehm", "er", "erm", "hm", "hmm", "mhm", "mm", "uh", "uhm", "um", "äh", "ähm"}
_SPOKEN = {"okay", "yeah", "yes", "hello", "bye", "alright", "sorry", "thanks", "ano", "jo", "ahoj", "děkuji", "prosím"}
_TAGS = [f"<{word}>" for word in ("uh", "uhm", *sorted(_HESITATIONS))]
_BRACKETED = re.compile(r"<\S{2,5}|\S{2,5}>")
_OPENS_WITH_BAR = re.compile(r"([\"“„(]?)[l|]([\w']*)([.,?!:]?)")
_WORD = re.compile(r"([\"“„‚'(\[]*)((?:[^\W_]|[¢|&'])+?)([.,?!;…\"”“')\]]*)")

Confusion = tuple[str, str]  # The letter that was read, and the one in its place. Either may be empty.


@dataclass
class _Candidate:
    text: str
    lead: float  # Over the word as it was read, less the margin.
    confusions: list[Confusion]


@dataclass(frozen=True)
class _Vocabulary:
    frequencies: dict[str, float]
    in_order: list[str]

    def has_prefix(self, prefix: str) -> bool:
        at = bisect_left(self.in_order, prefix)
        return at < len(self.in_order) and self.in_order[at].startswith(prefix)


def mend_words(lines: list[Line], language: str) -> None:
    """Mend the words of one page in place; each keeps what was read in `read_as`. `language` is Tesseract's name."""
    vocabulary = _vocabulary(language)
    words = [word for line in lines for word in line.words]
    capitals = sum(word.text[0].isupper() or word.text[-1] in ".?" for word in words) > len(lines) / 10
    halves = {id(below.words[0]) for above, below in pairwise(lines) if above.text.endswith("-")}
    candidates = [[] if id(word) in halves else list(_candidates(word, vocabulary)) for word in words]
    plain_winners = [max(found, key=lambda candidate: candidate.lead) for found in candidates if found]
    learnt = Counter(pair for winner in plain_winners if winner.lead > 0 for pair in set(winner.confusions))

    def lead(candidate: _Candidate) -> float:
        gains = (min(1, max(0, learnt[pair] - 1) / LEARNT_AFTER) for pair in candidate.confusions)
        return candidate.lead + LEARNT_GAIN * sum(gains)

    mended = []
    for word, found, following in zip(words, candidates, [*words[1:], None], strict=False):
        best = max(found, key=lead, default=None)
        text = _bar_as_i(_as_tag(word), vocabulary, capitals)
        if text == word.text and best and lead(best) > 0:
            text = best.text
        if following and following.text[0].islower() and text[-1] == "." and _may_end_in_comma(word):
            text = text[:-1] + ","
        mended.append(word if text == word.text else word._replace(text=text, read_as=word.text))
    remaining = iter(mended)
    for line in lines:
        line.words = [next(remaining) for _ in line.words]


def _candidates(word: Word, vocabulary: _Vocabulary) -> Iterator[_Candidate]:
    if not (parts := _WORD.fullmatch(word.text)):
        return
    before, read, after = parts.groups()
    # Numbers, acronyms and names such as BarBar are in no list.
    if len(read) > LONGEST_WORD or read[1:] != read[1:].lower() or read.isdigit() or re.search(r"\d\d", read):
        return
    plain, capital = read.lower(), read[0].isupper()
    own = max(vocabulary.frequencies.get(plain, 0), IN_DICTIONARY if word.in_dictionary or capital else UNKNOWN)
    to_beat = own + MARGIN + NAME_MARGIN * (capital and len(read) > 1)
    costs: dict[str, float] = {}
    for choices in word.choices:
        for spelling, nats in _spellings(_without_punctuation(choices), vocabulary).items():
            costs[spelling] = min(costs.get(spelling, MOST_NATS), NAT_COST * nats)
    if word.has_unread_mark:
        for spelling, cost in [*costs.items(), (plain, 0)]:
            marked = (f"{spelling[:at]}'{spelling[at:]}" for at in range(1, len(spelling)))
            costs |= {form: cost - MARK_GAIN for form in marked if form in vocabulary.frequencies}
    for spelling, cost in costs.items():
        if spelling != plain and len(spelling) >= len(plain):
            confusions = _confusions(plain, spelling)
            lead = vocabulary.frequencies[spelling] - cost - EDIT_COST * len(confusions) - to_beat
            yield _Candidate(before + (spelling.capitalize() if capital else spelling) + after, lead, confusions)


def _without_punctuation(choices: Choices) -> Choices:
    letters = [at for at, options in enumerate(choices) if options[0][0] not in "\"“„‚'‘’([.,?!;…”)]"]
    return choices[letters[0] : letters[-1] + 1] if letters else ()


def _spellings(choices: Choices, vocabulary: _Vocabulary) -> dict[str, float]:
    """The known words that the choices spell, with how much less likely the engine found each, in nats."""
    prefixes = {"": 0.0}
    for options in choices:
        longer: dict[str, float] = {}
        for letter, nats in options:
            for piece in _pieces(letter.lower(), options[0][0].lower()):
                for prefix, so_far in prefixes.items():
                    if so_far + nats < longer.get(prefix + piece, MOST_NATS) and vocabulary.has_prefix(prefix + piece):
                        longer[prefix + piece] = so_far + nats
        prefixes = longer
    return {word: nats for word, nats in prefixes.items() if word in vocabulary.frequencies}


def _pieces(letter: str, likeliest: str) -> tuple[str, ...]:
    """What a choice may stand for. The engine gives one letter in a place, even where it half saw two."""
    if letter in "'’‘":
        return "'", f"{likeliest}'", f"'{likeliest}"
    return (letter, "rn") if likeliest == "m" and letter in "rn" else (letter,)


def _confusions(read: str, other: str) -> list[Confusion]:
    if other.replace("rn", "m") == read:
        return [("m", "rn")]
    return [
        ("" if edit.tag == "insert" else read[edit.src_pos], "" if edit.tag == "delete" else other[edit.dest_pos])
        for edit in Levenshtein.editops(read, other)
    ]


def _may_end_in_comma(word: Word) -> bool:
    """Only after a hesitation, since an abbreviation also stands before a small letter."""
    offered = any(letter == "," for choices in word.choices if choices for letter, _ in choices[-1])
    return offered and word.text[:-1].lower() in _HESITATIONS


def _as_tag(word: Word) -> str:
    """Transcripts mark hesitations as "<uh>", and Tesseract has seen few angle brackets."""
    if word.confidence < SURE_WORD and _BRACKETED.fullmatch(word.text):
        most_edits = 1 if word.text[0] + word.text[-1] == "<>" else 2
        if nearest := process.extractOne(word.text, _TAGS, scorer=Levenshtein.distance, score_cutoff=most_edits):
            return nearest[0]
    return word.text


def _bar_as_i(text: str, vocabulary: _Vocabulary, capitals: bool) -> str:
    """In a sans-serif font "I" and "l" are the same bar, and Tesseract is sure of whichever it picks."""
    if parts := _OPENS_WITH_BAR.fullmatch(text):
        before, rest, after = parts.groups()
        frequencies = vocabulary.frequencies
        if frequencies.get(f"i{rest}", 0) > max(frequencies.get(f"l{rest}", 0), UNKNOWN) + 1.5:
            return f"{before}{'I' if capitals else 'i'}{rest}{after}"
    return text


@cache
def _vocabulary(language: str) -> _Vocabulary:
    """Empty unless every language of the page has a list, lest its words be mended into another's."""
    lists = [word_frequencies(code) for code in short_codes(language)]
    if not all(lists):
        return _Vocabulary({}, [])
    frequencies = dict(lists[0])
    for other in lists[1:]:
        frequencies |= {word: frequency for word, frequency in other.items() if frequency > frequencies.get(word, 0)}
    frequencies |= dict.fromkeys(_HESITATIONS | (_SPOKEN & frequencies.keys()), SPOKEN)
    return _Vocabulary(frequencies, sorted(frequencies))
