"""Joining lines into utterances, with their speakers, across the pages of a dialogue."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from rapidfuzz import fuzz, process

from tridic.dialogue.layout.wrapping import Wrapping, breaks_word, ends_sentence
from tridic.dialogue.page import Box, Line, PageText, Word, mean_confidence
from tridic.tables.formats.turns import DASH, DASH_SPEAKERS, TIME, Turn, looks_like_name, read_heading, time_span

_NAME = r"[^\W\d_][\w.'-]{0,24}(?: \w[\w.'-]{0,24}){0,2}?"
_LABEL = re.compile(rf"(?P<before>{TIME} ?)?(?P<name>{_NAME}) ?(?P<after>{TIME} ?)?(?P<mark>[:;])(?: |$|(?=[^\W\d_]))")
_SURE_NAME = 0.93
_DIGITS_AS_LETTERS = str.maketrans("4681", "ABBI")
_COLUMN_GAP = 3.0  # In x-heights.


class PlacedWord(NamedTuple):
    text: str
    confidence: float
    page: int
    box: Box
    read_as: str | None = None


@dataclass
class Utterance:
    speaker: str | None
    start: float | None = None
    end: float | None = None
    words: list[PlacedWord] = field(default_factory=list)

    @property
    def text(self) -> str:
        return " ".join(word.text for word in self.words)

    @property
    def confidence(self) -> float:
        return mean_confidence(Word(word.text, 0, 0, word.confidence) for word in self.words)

    @property
    def replacements(self) -> str | None:
        """What mending changed, such as "vight → right; im → i'm"."""
        return "; ".join(f"{word.read_as} → {word.text}" for word in self.words if word.read_as) or None

    def boxes(self) -> dict[int, Box]:
        """The box on each page that the utterance touches, the first page first."""
        pages = dict.fromkeys(word.page for word in self.words)
        return {page: Box.around(word.box for word in self.words if word.page == page) for page in pages}

    def add(self, line: Line, page: int) -> None:
        words = [
            PlacedWord(
                word.text, word.confidence, page, Box(word.left, line.top, word.right, line.bottom), word.read_as
            )
            for word in line.words
        ]
        if self.words and words and breaks_word(self.words[-1].text, words[0].text):
            first, second = self.words[-1], words.pop(0)
            self.words[-1] = first._replace(text=first.text[:-1] + second.text)
        self.words += words

    def sentences(self, language: str) -> Iterator["Utterance"]:
        from sentencex import segment

        words = iter(self.words)
        spare = 0  # Letters already taken, where a sentence ends inside a word.
        for sentence in segment(language, self.text):
            part, spare = replace(self, words=[]), spare - len("".join(sentence.split()))
            while spare < 0:
                part.words.append(next(words))
                spare += len(part.words[-1].text)
            if part.words:
                yield part


class _Label(NamedTuple):
    name: str
    length: int  # In characters of the line's text.
    certain: bool  # A colon after a name that looks like one.
    start: float | None = None


class Dialogue:
    """Takes the pages of one dialogue in order."""

    def __init__(self) -> None:
        self._utterances: list[Utterance] = []
        self._names: set[str] = set()
        self._openings: Counter[str] = Counter()
        self._dashes = 0
        self._previous: tuple[Wrapping, Line] | None = None

    @property
    def utterances(self) -> list[Utterance]:
        return [utterance for utterance in self._utterances if utterance.words]

    def interrupt(self) -> None:
        """A page is missing, so the next one continues nothing."""
        self._previous = None

    def add_turns(self, turns: list[Turn], page: int) -> None:
        """Those of a typed transcript, which need no joining."""
        for turn in turns:
            words = [PlacedWord(word, 1.0, page, Box(0, 0, 0, 0)) for word in turn.text.split()]
            self._utterances.append(Utterance(turn.speaker, turn.start, turn.end, words))
            self._names |= {turn.speaker} if turn.speaker else set()
            self.interrupt()

    def add_page(self, page: PageText, number: int) -> None:
        if not page.lines:
            return
        wrapping = Wrapping(page, self._previous[0].line_width if self._previous else None)
        wrapped = list(wrapping.wrapped)
        lines = self._with_usual_names(page.lines)
        labels = self._speaker_labels(lines, wrapped)
        dashes = _turn_dashes(lines, wrapped) if not any(labels) else [0] * len(labels)
        if any(labels) or any(dashes):
            wrapped = [sure or maybe for sure, maybe in zip(wrapped, wrapping.may_wrap, strict=True)]
        if self._previous:
            earlier, last = self._previous
            speaking = self._utterances[-1].speaker is not None
            wrapped[0] = wrapping.continues(earlier) or (speaking and not ends_sentence(last))
        for line, wraps, label, dash in zip(lines, wrapped, labels, dashes, strict=True):
            if label:
                self._utterances.append(Utterance(label.name, label.start))
            elif dash:
                self._utterances.append(Utterance(DASH_SPEAKERS[self._dashes % 2]))
                self._dashes += 1
            elif not self._utterances:
                self._utterances.append(Utterance(None))
            elif not wraps and self._utterances[-1].words:  # A name on a line of its own waits for its words.
                # A named speaker may go on in a new paragraph; between dashes stands the narrator.
                self._utterances.append(Utterance(self._utterances[-1].speaker if self._names else None))
            self._utterances[-1].add(_without_prefix(line, label.length if label else dash), number)
        self._previous = wrapping, page.lines[-1]

    def _with_usual_names(self, lines: list[Line]) -> list[Line]:
        """An unsure name that is nearly a frequent one is that one misread."""
        self._openings.update(line.words[0].text for line in lines if line.words[0].text.endswith(":"))
        mended = []
        for line in lines:
            first, *rest = line.words
            if first.text.endswith(":") and first.confidence < _SURE_NAME:
                usual = [name for name, uses in self._openings.items() if uses > 2 * self._openings[first.text]]
                shape = first.text.translate(_DIGITS_AS_LETTERS) if len(first.text) == 2 else first.text
                if nearest := process.extractOne(shape, usual, scorer=fuzz.ratio, processor=str.lower, score_cutoff=70):
                    first = first._replace(text=nearest[0])
            mended.append(replace(line, words=[first, *rest]))
        return mended

    def _speaker_labels(self, lines: list[Line], wrapped: list[bool]) -> list[_Label | None]:
        """A word before a colon is a speaker if it recurs, or if the page is plainly set with speakers."""
        found = [_label(line) for line in lines]
        uses = Counter(label.name for label in found if label)
        opening = [label for label, wraps in zip(found, wrapped, strict=True) if label and label.certain and not wraps]
        if self._names or len(opening) >= min(max(2, 0.2 * wrapped.count(False)), len(lines)):
            self._names |= {label.name for label in opening}
        # A name and a time above each turn make at most half of the lines that open something.
        headings = {label.name for label in found if label and label.start is not None}
        if uses.total() >= 0.3 * wrapped.count(False) and len(headings) > 1:
            self._names |= headings
        if uses.total() >= 0.5 * wrapped.count(False):
            self._names |= {name for name, count in uses.items() if count > 1}
        return [label if label and label.name in self._names else None for label in found]


def _label(line: Line) -> _Label | None:
    if found := _LABEL.match(line.text):
        certain = found["mark"] == ":" and looks_like_name(found["name"])
        return _Label(found["name"], found.end(), certain, time_span(found["before"] or found["after"])[0])
    if (heading := read_heading(line.text)) and heading.speaker and heading.speaker[0].isupper():
        return _Label(heading.speaker, len(line.text), False, heading.start)
    # Names may stand in a column of their own, with no colon.
    for count in range(1, min(4, len(line.words))):
        if line.words[count].left - line.words[count - 1].right > _COLUMN_GAP * line.size:
            name = " ".join(word.text for word in line.words[:count])
            return _Label(name, len(name) + 1, False) if re.fullmatch(_NAME, name) else None
    return None


def _turn_dashes(lines: list[Line], wrapped: list[bool]) -> list[int]:
    """The length of the dash that opens a turn on each line. One in mid-sentence may also wrap to a line's start."""
    lengths = [found.end() if (found := DASH.match(line.text)) else 0 for line in lines]
    usual = sum(map(bool, lengths)) >= 0.5 * wrapped.count(False)
    return [
        length if not wraps or (usual and (ends_sentence(above) or not any(map(ends_sentence, lines)))) else 0
        for length, wraps, above in zip(lengths, wrapped, [lines[0], *lines], strict=False)
    ]


def _without_prefix(line: Line, length: int) -> Line:
    words = list(line.words)
    while length > 0 and words:
        first = words.pop(0)
        if rest := first.text[length:]:
            words.insert(0, first._replace(text=rest))
        length -= len(first.text) + 1
    return replace(line, words=words)
