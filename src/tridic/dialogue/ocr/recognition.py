"""From the pixels of a page to its lines of words."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tridic.dialogue.layout.gutter import find_gutter
from tridic.dialogue.ocr.cleaning import Ink, find_ink, straighten, text_angle
from tridic.dialogue.ocr.engine import Engine
from tridic.dialogue.ocr.strip_reader import SAMPLE_WIDTH, StripReader
from tridic.dialogue.ocr.strips import find_strips, has_columns
from tridic.dialogue.page import Box, Line, PageText, dictionary_share, join_runs, mean_confidence

RIGHT_WAY_UP = 0.72  # Text upside down or sideways reads with less confidence than this.
RIGHT_LANGUAGE, WRONG_LANGUAGE = 0.8, 0.6  # Shares of dictionary words.
LIKELY_LANGUAGES = 4
TELLING_WORDS = 8
READABLE, NO_TEXT = 0.5, 0.3
FEW_STAINS, LONGEST_STAIN = 15, 12  # The second is in characters.
SMALLEST_X_HEIGHT = 5


def recognise(grey: np.ndarray, engine: Engine, languages: Sequence[str]) -> list[PageText]:
    """The page in the one of `languages` that fits it best. A spread gives two pages, and a blank page none."""
    size = grey.shape[1], grey.shape[0]
    if (found := find_ink(grey)) is None:
        return []
    ink, points = found
    angle = text_angle(points, ink.letter)
    if not (sides := _sides(ink, points, angle)):
        return list(filter(None, [_read_page(ink, points, angle, engine, languages, size)]))
    pages = []
    for own_points, sheet in sides:
        own_angle = text_angle(own_points, ink.letter, around=angle)
        if page := _read_page(ink, own_points, own_angle, engine, languages, size):
            pages.append(replace(page, sheet=sheet))
    if len(pages) == 2:
        fuller = max(pages, key=lambda page: len(page.words))
        pages.sort(key=lambda page: replace(page, to_image=fuller.to_image).paper.left)
    return pages


def find_language(grey: np.ndarray, engine: Engine, languages: Sequence[str]) -> str:
    if len(languages) > 1 and (found := find_ink(grey)):
        ink, points = found
        if best := _best_orientation(ink, points, text_angle(points, ink.letter), engine, languages):
            return best.language
    return languages[0]


def _sides(ink: Ink, points: np.ndarray, angle: float) -> list[tuple[np.ndarray, Box]]:
    """The points and the sheet of each of two facing pages; nothing for a single page."""
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    level = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    sheet = Box(0, 0, *ink.pixels.shape[::-1]).mapped(level)
    along = points @ level[:2, :2].T
    if (gutter := find_gutter(along, ink.letter, sheet)) is None:
        return []
    to_image, on_left = ink.to_image @ level.T, along[:, 0] < gutter
    return [
        (points[on_left], sheet._replace(right=gutter).mapped(to_image)),
        (points[~on_left], sheet._replace(left=gutter).mapped(to_image)),
    ]


def _read_page(
    ink: Ink, points: np.ndarray, angle: float, engine: Engine, languages: Sequence[str], size: tuple[int, int]
) -> PageText | None:
    if (best := _best_orientation(ink, points, angle, engine, languages)) is None:
        return None
    engine.language = best.language
    if best.confidence < NO_TEXT and len(best.reader) > FEW_STAINS:
        return PageText([], size, unreadable=True)
    if has_columns(best.ink):
        runs = _asides_last(engine.read_page(255 - best.ink.pixels))
        kept = lines = [run for run in runs if mean_confidence(run.words) >= READABLE]
    else:
        runs = best.reader.read_all()
        lines = join_runs(kept := _without_junk(runs))
    illegible = [run.text for run in runs if len(run.text) > LONGEST_STAIN and run not in kept]
    page = PageText(lines, size, best.ink.to_image, language=best.language, illegible=illegible)
    return page if lines and not _is_one_stain(page) else None


def _is_one_stain(page: PageText) -> bool:
    """A lone unsure word is text only where a page's text would begin."""
    words, paper = page.words, page.paper
    return len(words) == 1 and words[0].confidence < 0.85 and words[0].left > (paper.left + paper.right) / 2


@dataclass
class _Orientation:
    """The page turned one way, and how surely its longest lines read so in the language that fits them best."""

    ink: Ink
    reader: StripReader
    language: str
    confidence: float

    @property
    def confidence_to_beat(self) -> float:
        """The likelier turns come first, so a later one must be clearly better; a lone word reads any way up."""
        return max(self.confidence + 0.1, 0.6 if len(self.reader) < 3 else 0)


def _best_orientation(
    ink: Ink, points: np.ndarray, likeliest: float, engine: Engine, languages: Sequence[str]
) -> _Orientation | None:
    best = None
    for angle in _angles(points, ink.letter, likeliest):
        engine.check_time()
        straight = straighten(ink, points, angle)
        if not (strips := find_strips(straight)):
            continue
        reader = StripReader(strips, engine)
        engine.language = _best_language(reader, engine, languages[:LIKELY_LANGUAGES])
        if mean_confidence(sample := reader.sample(SAMPLE_WIDTH)) < RIGHT_WAY_UP:
            sample = reader.sample(4 * SAMPLE_WIDTH)
        # Lone letters read surely whichever way they lie.
        letters = sum(len(word.text) for word in sample)
        tried = _Orientation(straight, reader, engine.language, mean_confidence(sample) * letters / (letters + 2))
        if best is None or tried.confidence > best.confidence_to_beat:
            best = tried
        if best.confidence >= RIGHT_WAY_UP:
            break
    others = languages[LIKELY_LANGUAGES:]
    return _with_rarer_languages(best, engine, others) if best and others else best


def _best_language(reader: StripReader, engine: Engine, languages: Sequence[str]) -> str:
    """In a wrong language the engine is nearly as confident, but finds few of its dictionary's words."""
    if len(languages) == 1:
        return languages[0]
    best, best_fit = languages[0], 0.0
    for rank, language in enumerate(languages):
        engine.language = language
        sample = reader.sample(2 * SAMPLE_WIDTH)
        known, confidence = dictionary_share(sample), mean_confidence(sample)
        # Where a word or two fit several languages, the likelier one stays.
        if (fit := known + 2 * confidence - 0.03 * min(rank, 3)) > best_fit:
            best, best_fit = language, fit
        elif rank >= LIKELY_LANGUAGES:
            engine.unload()
        if known >= RIGHT_LANGUAGE and confidence > RIGHT_WAY_UP and len(sample) > TELLING_WORDS:
            break
    return best


def _with_rarer_languages(found: _Orientation, engine: Engine, others: Sequence[str]) -> _Orientation:
    """A system may have a hundred languages, so the rest are tried only on a page that plainly needs another."""
    engine.language = found.language
    sample = found.reader.sample(2 * SAMPLE_WIDTH)
    if len(sample) <= TELLING_WORDS or dictionary_share(sample) > WRONG_LANGUAGE:
        return found
    earlier_pages_first = sorted(others, key=lambda language: not engine.has_loaded(language))
    engine.language = _best_language(found.reader, engine, [found.language, *earlier_pages_first])
    return replace(found, language=engine.language, confidence=mean_confidence(found.reader.sample(SAMPLE_WIDTH)))


def _angles(points: np.ndarray, letter: float, likeliest: float) -> Iterator[float]:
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


def _without_corners(runs: list[Line]) -> list[Line]:
    """A dark or torn corner reads as a letter or two, above or below the text and also to its side."""
    text = [
        run for run in runs if len(run.text) > LONGEST_STAIN or (len(run.text) > 3 and mean_confidence(run.words) > 0.8)
    ]
    if not text:
        return runs
    left, top, right, bottom = Box.around(run.box for run in text)

    def in_corner(run: Line) -> bool:
        is_aside = run.box.right < left - 3 * run.size or run.box.left > right + 3 * run.size
        return is_aside and (run.bottom < top - 2 * run.size or run.top > bottom + 2 * run.size)

    return [run for run in runs if not in_corner(run)]


def _without_junk(runs: list[Line]) -> list[Line]:
    """Stains and specks read as a few unsure characters. Unsure words that stand with the text are kept."""
    runs = _without_corners([run for run in runs if re.search(r"[\w?…]|^[-–—]", run.text)])
    wordy = [run for run in runs if re.search(r"\w\S|\S\w", run.text) and run.size >= SMALLEST_X_HEIGHT]
    body = [
        run for run in wordy if mean_confidence(run.words) >= (READABLE / 2 if len(run.text) > LONGEST_STAIN else 0.75)
    ]
    # A page may hold just one hard word, such as "mhm".
    if not (body := body or sorted(wordy, key=lambda run: len(run.text))[-1:]):
        return []
    lefts = np.array([run.box.left for run in body])

    def stands_with_text(run: Line) -> bool:
        confidence = mean_confidence(run.words)
        if np.abs(lefts - run.box.left).min() < 1.5 * run.size:
            return confidence > 0.1 or len(run.text) > 1
        if len(run.text) > LONGEST_STAIN:
            return confidence >= NO_TEXT / 2
        return confidence >= (READABLE if len(run.text) > 3 else 0.75)

    return list(filter(stands_with_text, runs))
