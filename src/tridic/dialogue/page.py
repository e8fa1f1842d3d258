"""What is on a page, whether it was recognised or taken from a text layer."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

import numpy as np


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @staticmethod
    def around(boxes: Iterable["Box"]) -> "Box":
        lefts, tops, rights, bottoms = zip(*boxes, strict=True)
        return Box(min(lefts), min(tops), max(rights), max(bottoms))

    def mapped(self, affine: np.ndarray) -> "Box":
        """The upright box around this one's image under an affine map."""
        corners = np.array([(x, y, 1) for x in (self.left, self.right) for y in (self.top, self.bottom)]) @ affine[:2].T
        return Box(*corners.min(axis=0).tolist(), *corners.max(axis=0).tolist())


# For each letter of a word, what the engine took it for and how much less likely it found that, in nats.
Choices = tuple[tuple[tuple[str, float], ...], ...]


class Word(NamedTuple):
    text: str
    left: float
    right: float
    confidence: float = 1.0
    in_dictionary: bool = False
    choices: tuple[Choices, ...] = ()  # From each reading of the word.
    has_unread_mark: bool = False  # Above it floats more than its dots and accents, such as an apostrophe.
    read_as: str | None = None  # What mending replaced.


@dataclass
class Line:
    """One line of words. Positions are pixels of the straightened page; `size` is the height of a small letter."""

    words: list[Word]
    top: float
    bottom: float
    baseline: float
    size: float

    @property
    def text(self) -> str:
        return text_of(self.words)

    @property
    def box(self) -> Box:
        return Box(self.words[0].left, self.top, self.words[-1].right, self.bottom)


@dataclass
class PageText:
    """The lines of a page in reading order. `to_image` (3 by 3) maps their positions to the scan's pixels.

    `sheet` is the part of the scan that the page takes, where that is not all: one side of a spread, or a picture.
    """

    lines: list[Line] = field(default_factory=list)
    size: tuple[int, int] = (0, 0)
    to_image: np.ndarray = field(default_factory=lambda: np.eye(3))
    sheet: Box | None = None
    language: str | None = None  # In which it was recognised; None for a text layer.
    unreadable: bool = False  # It has no lines, yet is far from blank.
    illegible: list[str] = field(default_factory=list)  # Long runs that were read too unsurely to keep.

    @property
    def paper(self) -> Box:
        """The edges of the sheet, in the lines' positions."""
        return (self.sheet or Box(0, 0, *self.size)).mapped(np.linalg.inv(self.to_image))

    @property
    def words(self) -> list[Word]:
        return [word for line in self.lines for word in line.words]


def join_runs(runs: Iterable[Line]) -> list[Line]:
    """Lines from the top down, each made of the runs of words that share a baseline."""
    rows: list[list[Line]] = []
    for run in sorted(runs, key=lambda run: run.baseline):
        if rows and run.baseline - rows[-1][0].baseline < 1.1 * min(run.size, rows[-1][0].size):
            rows[-1].append(run)
        else:
            rows.append([run])
    lines = []
    for row in rows:
        longest, box = max(row, key=lambda run: len(run.text)), Box.around(run.box for run in row)
        words = [word for run in sorted(row, key=lambda run: run.box.left) for word in run.words]
        lines.append(Line(words, box.top, box.bottom, longest.baseline, longest.size))
    return lines


def text_of(words: Iterable[Word]) -> str:
    return " ".join(word.text for word in words)


def mean_confidence(words: Iterable[Word]) -> float:
    """The confidence per letter, from 0 to 1."""
    weighted = [(word.confidence, len(word.text)) for word in words]
    return fmean(*zip(*weighted, strict=True)) if weighted else 0.0


def dictionary_share(words: Iterable[Word]) -> float:
    """The share of the letters that are in words of the engine's dictionary. Names and short words say little."""
    telling = [word for word in words if len(word.text) > 2 and word.text[0].isalpha() and word.text[-1] != ":"]
    weights = [len(word.text) / (1 + word.text[0].isupper()) for word in telling]
    return fmean([word.in_dictionary for word in telling], weights) if telling else 0.0
