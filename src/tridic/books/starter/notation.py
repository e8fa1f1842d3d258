"""Reading the knowledge files and filling in their templates. docs/starter.md describes the notation."""

import random
import re
from collections import ChainMap, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from tridic.books.schema.labels import FOREIGN_LANGUAGES, LEVELS, SUBJECTS

_MARKUP = re.compile(r"(\{\d+\.\.\d+\}|<[^<>]+>|[{/}])")


class Entry(NamedTuple):
    """One written book, or one series if its title has choices."""

    title: str
    authors: str = ""
    publisher: str = ""
    description: str = ""


@dataclass
class Section:
    lists: dict[str, list[str]] = field(default_factory=dict)
    entries: list[Entry] = field(default_factory=list)
    composed: int = 0  # How many more records to make from the list `title`.


class Slot(NamedTuple):
    name: str


_COINED, _LONGEST_COINED = Slot("coined"), 14

# A sequence of parts: plain text, a list to draw from, or a tuple of templates to choose among.
Template = list["str | Slot | tuple[Template, ...]"]
Heading = tuple[str, ...]


def read_sections(paths: Iterable[Path]) -> dict[Heading, Section]:
    """Sections of one heading are joined, whichever files they stand in."""
    sections: dict[Heading, Section] = {}
    for path in paths:
        section = Section()
        for line in path.read_text(encoding="utf-8").splitlines():
            if line.startswith("=="):
                heading = _split(line[2:], "/") if line[2:].strip() else []
                composed = int(heading.pop()) if heading and heading[-1].isdecimal() else 0
                section = sections.setdefault(tuple(heading), Section())
                section.composed += composed
            elif line.startswith("$"):
                name, _, items = line[1:].partition(":")
                section.lists.setdefault(name, []).extend(_split(items, ";"))
            elif line.strip() and not line.startswith("#"):
                titles, *rest = _split(line, "|")
                section.entries += [Entry(title, *rest) for title in _split(titles, ";")]
    return sections


def labels_of(heading: Heading) -> dict[str, str | None]:
    if heading[0] == "ne":
        return {"textbook": "ne", "subject": None, "level": None}
    if len(heading) != 2 or heading[0] not in SUBJECTS or heading[1] not in LEVELS:
        raise ValueError(f"books stand under {' / '.join(heading)}, which is no subject and level")
    return {"textbook": "ano", "subject": heading[0], "level": heading[1]}


class Filler:
    """Fills templates from the lists of one section and, failing those, of the wider sections around it."""

    def __init__(self, sections: Mapping[Heading, Section], heading: Heading, chance: random.Random) -> None:
        wider: list[Heading] = [heading, heading[:1]]
        if heading[0] in FOREIGN_LANGUAGES:
            wider += [("languages", heading[1]), ("languages",)]
        if heading[0] != "ne":
            wider += [heading[1:], ("ano",)]
        self._lists = dict(ChainMap(*(sections[key].lists for key in (*wider, ()) if key in sections)))
        self._sections, self._chance = sections, chance

    def has(self, name: str) -> bool:
        return any(self._lists.get(name, ()))

    def fill(self, template: str) -> str:
        return " ".join(self._join(_parse(template)).split())

    def _join(self, template: Template) -> str:
        pieces = []
        for part in template:
            if isinstance(part, str):
                pieces.append(part)
            elif isinstance(part, Slot) and part == _COINED:
                pieces.append(self._coin())
            elif isinstance(part, Slot):
                pieces.append(self._join(_parse(self._pick(self._list(part.name)))))
            else:
                pieces.append(self._join(part[int(self._chance.random() * len(part))]))
        return "".join(pieces)

    def _coin(self) -> str:
        """A word that does not exist, in which each letter follows the two before it as it does in some real one."""
        word = "^^"
        while not word.endswith("$") and len(word) < _LONGEST_COINED:
            word += self._pick(self._next_letters[word[-2:]])
        return word.strip("^$")

    @cached_property
    def _next_letters(self) -> dict[str, list[str]]:
        letters = defaultdict(list)
        for item in (item for name in self._list("coined") for item in self._list(name)):
            for word in re.findall(r"[^\W\d]{4,}", _MARKUP.sub(" ", item).lower()):
                marked = f"^^{word}$"
                for place in range(len(word) + 1):
                    letters[marked[place : place + 2]].append(marked[place + 2])
        return letters

    def _pick(self, items: Sequence[str]) -> str:
        # Of a generator's methods, only random() gives the same numbers in every version of Python.
        return items[int(self._chance.random() * len(items))]

    def _list(self, name: str) -> list[str]:
        if name not in self._lists and name.startswith("*"):
            of_subjects = (one.lists for key, one in self._sections.items() if key and key[0] in SUBJECTS)
            self._lists[name] = [item for lists in of_subjects for item in lists.get(name[1:], ()) if "<" not in item]
        return self._lists[name]


@cache
def _parse(text: str) -> Template:
    open_choices: list[list[Template]] = [[[]]]
    for piece in filter(None, _MARKUP.split(text)):
        current = open_choices[-1][-1]
        if piece == "{":
            open_choices.append([[]])
        elif piece == "/" and len(open_choices) > 1:
            open_choices[-1].append([])
        elif piece == "}":
            choices = tuple(open_choices.pop())
            open_choices[-1][-1].append(choices)
        elif piece.startswith("{"):
            first, last = map(int, piece[1:-1].split(".."))
            current.append(tuple([str(number)] for number in range(first, last + 1)))
        else:
            current.append(Slot(piece[1:-1]) if piece.startswith("<") else piece)
    if len(open_choices) != 1:
        raise ValueError(f"a brace is left open in {text!r}")
    return open_choices[0][0]


def _split(text: str, separator: str) -> list[str]:
    return [item.strip() for item in text.split(separator)]
