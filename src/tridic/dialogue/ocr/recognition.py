"""From the pixels of a page to its lines of words."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tridic.dialogue.ocr.cleaning import Ink, find_ink, straighten, text_angle
from tridic.dialogue.ocr.engine import Engine
from tridic.dialogue.ocr.strip_reader import StripReader
from tridic.dialogue.ocr.strips import X_HEIGHT, find_strips, has_columns
from tridic.dialogue.page import Line, PageText, join_runs, mean_confidence

RIGHT_WAY_UP = 0.72  # Text upside down or sideways reads with less confidence than this.
READABLE, NO_TEXT = 0.5, 0.3
FEW_STAINS = 15
SMALLEST_X_HEIGHT = 5
SAMPLE_WIDTH = 50 * X_HEIGHT


def recognise(grey: np.ndarray, engine: Engine) -> PageText:
    size = grey.shape[1], grey.shape[0]
    if (found := find_ink(grey)) is None:
        return PageText([], size)
    best = None
    for orientation in _orientations(*found, engine):
        if best is None or orientation.confidence > best.confidence_to_beat:
            best = orientation
        if best.confidence >= RIGHT_WAY_UP:
            break
    if best is None:
        return PageText([], size)
    if best.confidence < NO_TEXT and len(best.reader) > FEW_STAINS:
        return PageText([], size, unreadable=True)
    if has_columns(best.ink):
        lines = _asides_last(engine.read_page(255 - best.ink.pixels))
        lines = [line for line in lines if mean_confidence(line.words) >= READABLE]
    else:
        lines = join_runs(_without_junk(best.reader.read_all()))
    page = PageText(lines, size, best.ink.to_image)
    return PageText([], size) if _is_one_stain(page) else page


def _is_one_stain(page: PageText) -> bool:
    """A lone unsure word is text only where a page's text would begin."""
    words, paper = [word for line in page.lines for word in line.words], page.paper
    return len(words) == 1 and words[0].confidence < 0.85 and words[0].left > (paper.left + paper.right) / 2


@dataclass
class _Orientation:
    """The page turned one way, and how surely its longest lines read so."""

    ink: Ink
    reader: StripReader
    confidence: float

    @property
    def confidence_to_beat(self) -> float:
        """The likelier turns come first, so a later one must be clearly better; a lone word reads any way up."""
        return max(self.confidence + 0.1, 0.6 if len(self.reader) < 3 else 0)


def _orientations(ink: Ink, points: np.ndarray, engine: Engine) -> Iterator[_Orientation]:
    for angle in _angles(points, ink.letter):
        engine.check_time()
        straight = straighten(ink, points, angle)
        if not (strips := find_strips(straight)):
            continue
        reader, sample, width = StripReader(strips, engine), [], 0
        for strip in sorted(strips, key=lambda strip: -strip.pixels.shape[1]):
            sample += reader.first_reading(strip)
            width += strip.pixels.shape[1]
            if width > 4 * SAMPLE_WIDTH or (width > SAMPLE_WIDTH and mean_confidence(sample) >= RIGHT_WAY_UP):
                break
        # Lone letters read surely whichever way they lie.
        letters = sum(len(word.text) for word in sample)
        yield _Orientation(straight, reader, mean_confidence(sample) * letters / (letters + 2))


def _angles(points: np.ndarray, letter: float) -> Iterator[float]:
    likeliest = text_angle(points, letter)
    yield from (likeliest, likeliest + 180)
    across = text_angle(points, letter, around=90 if likeliest < 45 else 0)
    yield from (across, across + 180)


def _asides_last(blocks: list[list[Line]]) -> list[Line]:
    """Captions and footers would otherwise stand in the middle of a sentence that runs on to the next column."""
    longest = max((len(block) for block in blocks), default=0)
    body: list[Line] = []
    asides, interrupted = [], False
    for index, block in enumerate(blocks):
        if len(block) > longest / 3:
            following = [later for later in blocks[index + 1 :] if len(later) > longest / 3]
            interrupted = bool(following) and following[0][0].text[0].islower() and following[0][0].top < block[-1].top
            body += block
        elif interrupted and not block[0].text[0].islower():
            asides.append(block)
        else:
            body += block
    return body + [line for block in sorted(asides, key=lambda block: block[0].top) for line in block]


def _without_junk(runs: list[Line]) -> list[Line]:
    """Stains and specks read as a few unsure characters. Unsure words that stand with the text are kept."""
    runs = [run for run in runs if re.search(r"[\w?…]|^[-–—]", run.text)]
    wordy = [run for run in runs if re.search(r"\w\S|\S\w", run.text) and run.size >= SMALLEST_X_HEIGHT]
    body = [run for run in wordy if mean_confidence(run.words) >= (READABLE / 2 if len(run.text) > 12 else 0.75)]
    # A page may hold just one hard word, such as "mhm".
    if not (body := body or sorted(wordy, key=lambda run: len(run.text))[-1:]):
        return []
    lefts = np.array([run.box.left for run in body])

    def stands_with_text(run: Line) -> bool:
        confidence = mean_confidence(run.words)
        if np.abs(lefts - run.box.left).min() < 1.5 * run.size:
            return confidence > 0.1 or len(run.text) > 1
        return confidence >= (READABLE / 2 if len(run.text) > 12 else READABLE if len(run.text) > 3 else 0.75)

    return list(filter(stands_with_text, runs))
