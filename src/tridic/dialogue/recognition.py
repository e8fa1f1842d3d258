"""From the pixels of a page to its lines of words."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tridic.dialogue.cleaning import Ink, find_ink, straighten, text_angle
from tridic.dialogue.engine import Engine
from tridic.dialogue.page import Line, PageText, Word, join_runs, mean_confidence
from tridic.dialogue.strips import CORE, X_HEIGHT, Strip, find_strips, has_columns
from tridic.dialogue.views import VIEWS, Typeface, View, draw
from tridic.dialogue.voting import vote

RIGHT_WAY_UP = 0.72  # Text upside down or sideways reads with less confidence than this.
DOUBTFUL_WORD = 0.7
READABLE = 0.5
SAMPLE_WIDTH = 50 * X_HEIGHT


def recognise(grey: np.ndarray, engine: Engine) -> PageText:
    size = grey.shape[1], grey.shape[0]
    if (found := find_ink(grey)) is None:
        return PageText([], size)
    best = None
    for attempt in _attempts(*found, engine):
        # The likelier turns come first, so a later one must be clearly better.
        if best is None or attempt.confidence > best.confidence + 0.1:
            best = attempt
        if best.confidence >= RIGHT_WAY_UP:
            break
    if best is None:
        return PageText([], size)
    if has_columns(best.ink):
        lines = engine.read_page(255 - best.ink.pixels)
        lines = [line for line in lines if mean_confidence(line.words) >= READABLE]
    else:
        lines = join_runs(_without_junk([line for strip in best.strips if (line := best.reader.read(strip))]))
    return PageText(lines, size, best.ink.to_image)


class _StripReader:
    """Reads the strips of one page. No strip is read twice in the same view."""

    def __init__(self, strips: list[Strip], engine: Engine) -> None:
        self._engine, self._typeface = engine, Typeface.of(strips)
        self._readings: dict[tuple[int, View], list[Word]] = {}

    def words(self, strip: Strip, view: View = VIEWS[0]) -> list[Word]:
        if (id(strip), view) not in self._readings:
            drawing = draw(strip.pixels, self._typeface, view)
            self._readings[id(strip), view] = [drawing.in_strip(word) for word in self._engine.read_line(drawing.grey)]
        return self._readings[id(strip), view]

    def read(self, strip: Strip) -> Line | None:
        words = self.words(strip)
        if min((word.confidence for word in words), default=0) < DOUBTFUL_WORD:
            words = vote([self.words(strip, view) for view in VIEWS])
        if not words:
            return None
        scale = strip.size / X_HEIGHT
        placed = [
            word._replace(left=strip.left + word.left * scale, right=strip.left + word.right * scale) for word in words
        ]
        placed[0] = placed[0]._replace(left=strip.left)
        placed[-1] = placed[-1]._replace(right=strip.right)
        top, bottom = (
            strip.baseline + (row - CORE.stop) * scale for row in (self._typeface.top, self._typeface.bottom)
        )
        return Line(placed, top, bottom, strip.baseline, strip.size)


@dataclass
class _Attempt:
    """The page turned one way, and how surely its longest lines read so."""

    ink: Ink
    strips: list[Strip]
    reader: _StripReader
    confidence: float


def _attempts(ink: Ink, points: np.ndarray, engine: Engine) -> Iterator[_Attempt]:
    for angle in _angles(points, ink.letter):
        straight = straighten(ink, points, angle)
        if not (strips := find_strips(straight)):
            continue
        reader, sample, width = _StripReader(strips, engine), [], 0
        for strip in sorted(strips, key=lambda strip: -strip.pixels.shape[1]):
            sample += reader.words(strip)
            width += strip.pixels.shape[1]
            if width > 4 * SAMPLE_WIDTH or (width > SAMPLE_WIDTH and mean_confidence(sample) >= RIGHT_WAY_UP):
                break
        # Lone letters read surely whichever way they lie.
        letters = sum(len(word.text) for word in sample)
        yield _Attempt(straight, strips, reader, mean_confidence(sample) * letters / (letters + 2))


def _angles(points: np.ndarray, letter: float) -> Iterator[float]:
    likeliest = text_angle(points, letter)
    yield from (likeliest, likeliest + 180)
    across = text_angle(points, letter, around=90 if likeliest < 45 else 0)
    yield from (across, across + 180)


def _without_junk(runs: list[Line]) -> list[Line]:
    """Stains and specks read as a few unsure characters. Unsure words that stand with the text are kept."""
    runs = [run for run in runs if re.search(r"[\w?…]|^[-–—]", run.text)]
    sure = [run for run in runs if mean_confidence(run.words) >= READABLE]
    body = [run for run in runs if len(run.text) > 12 and mean_confidence(run.words) > READABLE / 2] or sure
    if not sure:
        return []
    lefts = np.array([run.box.left for run in body])

    def stands_with_text(run: Line) -> bool:
        confidence = mean_confidence(run.words)
        if np.abs(lefts - run.box.left).min() < 1.5 * run.size:
            return confidence > 0.1 or len(run.text) > 2
        return confidence >= (READABLE / 2 if len(run.text) > 12 else READABLE if len(run.text) > 2 else 0.75)

    return list(filter(stands_with_text, runs))
