"""Carrying through what a local model cannot spell.

Such a model would read "Dvořák" as "Dvoák". It gets a stand-in that it can copy, "Dvorák" for a name and "X1" for
anything else, and the original goes back into the translation.
"""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from itertools import count

UNKNOWN = "\ufffd"  # Where the model wrote a token that stands for no text.
MARKUP = r"</?[A-Za-z][^<>]*>|\{+[^{}\s]*\}+"

# In Thai, Lao, Japanese and Chinese a run of letters is a whole clause, so there each character goes alone.
_PIECE = re.compile(rf"{MARKUP}|https?://\S+|[^\W\u0e00-\u0eff\u3040-\u9fff]+|.")
_PLAIN_MARKS = dict(zip("‘’‚“”„«»–—‑−", '\'\'\'"""""----', strict=True))
_SHORTEST_NAME = 4  # A shorter stand-in would be found at the start of other words.


@dataclass(frozen=True)
class Masked:
    """The `text` to send, and for each stand-in in it, its pattern in the reply and what it stands for."""

    text: str
    stand_ins: list[tuple[str, str]] = field(default_factory=list)

    def restore(self, reply: str) -> tuple[str, bool]:
        """The translation, and whether anything was lost from it."""
        is_damaged = UNKNOWN in reply and UNKNOWN not in self.text
        if not self.stand_ins:
            return reply, is_damaged
        missing = set(range(len(self.stand_ins)))

        def original(found: re.Match[str]) -> str:
            position = (found.lastindex or 1) - 1
            missing.discard(position)
            return self.stand_ins[position][1]

        restored = re.sub("|".join(f"({pattern})" for pattern, _ in self.stand_ins), original, reply)
        return restored, is_damaged or bool(missing)


class Alphabet:
    """The characters of one model. `spells` says whether a character survives its tokenizer."""

    def __init__(self, spells: Callable[[str], bool]) -> None:
        self._knows = cache(lambda character: character == " " or spells(character))

    def mask(self, line: str) -> Masked:
        if self._spells(line):
            return Masked(line)
        line = "".join(character if self._knows(character) else _plain_form(character) for character in line)
        codes = (code for number in count(1) if (code := f"X{number}") not in line)
        stand_ins: list[tuple[str, str]] = []
        text, end = "", 0
        for start, stop in self._unknown_spans(line):
            original = line[start:stop]
            text += line[end:start]
            end = stop
            if name := self._name_for(original, line, stand_ins):
                text += name
                if (entry := (rf"\b{name}", original)) not in stand_ins:  # With no end, as Czech declines names.
                    stand_ins.append(entry)
                continue
            # A code is set apart from the words that touch it, and those spaces go away again.
            code, before, after = next(codes), " " * text[-1:].isalnum(), " " * line[stop : stop + 1].isalnum()
            text += before + code + after
            stand_ins.append((rf"{before and ' ?'}{code}(?!\d){after and ' ?'}", original))
        return Masked(text + line[end:], stand_ins)

    def _spells(self, text: str) -> bool:
        return all(map(self._knows, set(text)))

    def _unknown_spans(self, line: str) -> list[tuple[int, int]]:
        """Words, tags and signs with an unknown character. Those that touch are one span."""
        spans: list[tuple[int, int]] = []
        for piece in _PIECE.finditer(line):
            if not self._spells(piece[0]):
                touches = spans and spans[-1][1] == piece.start()
                spans.append((spans.pop()[0] if touches else piece.start(), piece.end()))
        return spans

    def _name_for(self, word: str, line: str, stand_ins: list[tuple[str, str]]) -> str | None:
        """The word without the accents that the model lacks, if nothing else in the line could be taken for it."""
        name = "".join(letter if self._knows(letter) else unicodedata.normalize("NFD", letter)[0] for letter in word)
        if not (name.isalpha() and len(name) >= _SHORTEST_NAME and self._spells(name)) or name in line:
            return None
        own = rf"\b{name}"
        others = (pattern for pattern, original in stand_ins if original != word)
        return None if any(own.startswith(other) or other.startswith(own) for other in others) else name


def _plain_form(character: str) -> str:
    """The same thing in other type: `'` for `’`, and `fi` for `ﬁ`, but not `2` for `²`."""
    if unicodedata.decomposition(character).startswith(("<compat>", "<wide>", "<narrow>")):
        return unicodedata.normalize("NFKC", character)
    return _PLAIN_MARKS.get(character, character)
