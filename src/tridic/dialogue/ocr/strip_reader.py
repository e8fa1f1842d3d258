"""Reading the strips of one page: once, and again in other views where a word is doubtful."""

import re
import unicodedata
from functools import cached_property
from itertools import pairwise

import cv2
import numpy as np
from rapidfuzz.fuzz import ratio

from tridic.dialogue.ocr.engine import MOST_CHOICES, Engine
from tridic.dialogue.ocr.strips import CORE, X_HEIGHT, Strip
from tridic.dialogue.ocr.views import QUICK_VIEW, VIEWS, Typeface, read_in_view
from tridic.dialogue.ocr.voting import vote
from tridic.dialogue.page import Line, Word, mean_confidence, text_of

# On an easy page an unsure word is nearly always a name, which a second look does not change.
HARD_PAGE, EASY_PAGE, PLAIN_TYPE = 0.88, 0.93, 0.95
DOUBTFUL_IF_HARD, DOUBTFUL_IF_EASY = 0.7, 0.2
DOUBTFUL_IF_SHORT = 0.8  # A short strip is cheap to read again, and one wrong word changes its act.
SHORT_STRIP = 10 * X_HEIGHT
SAMPLE_WIDTH = 50 * X_HEIGHT
_FLOATING_MARK = re.compile("[ij'’‘\"“”!?\u0300-\u036f]")
_SPECK = re.compile(r"[©®°«»~_^*|\\`'‘’]+")


class StripReader:
    def __init__(self, strips: list[Strip], engine: Engine) -> None:
        self._strips, self._engine, self._typeface = strips, engine, Typeface.of(strips)
        self._first: dict[tuple[int, str], list[Word]] = {}
        self._first_view = VIEWS[0]

    def __len__(self) -> int:
        return len(self._strips)

    def first_reading(self, strip: Strip) -> list[Word]:
        key = id(strip), self._engine.language
        if key not in self._first:
            self._first[key] = read_in_view(strip.pixels, self._typeface, self._first_view, self._engine)
        return self._first[key]

    def sample(self, width: int) -> list[Word]:
        """The words of the longest strips, which together are at least so wide."""
        words: list[Word] = []
        for strip in sorted(self._strips, key=lambda strip: -strip.pixels.shape[1]):
            words += self.first_reading(strip)
            if (width := width - strip.pixels.shape[1]) < 0:
                break
        return words

    def read_all(self) -> list[Line]:
        # In plain type a misread letter is nearly always the engine's second choice.
        is_plain = mean_confidence(self.sample(SAMPLE_WIDTH)) > PLAIN_TYPE
        self._first_view, self._engine.choices_per_letter = (QUICK_VIEW, 1) if is_plain else (VIEWS[0], MOST_CHOICES)
        page = mean_confidence(word for strip in self._strips for word in self.first_reading(strip))
        doubtful_below = float(np.interp(page, (HARD_PAGE, EASY_PAGE), (DOUBTFUL_IF_HARD, DOUBTFUL_IF_EASY)))
        checked = [self._checked(strip, doubtful_below) for strip in self._strips]
        checked = [
            [word for word in words if word.confidence > 0.6 or not _SPECK.fullmatch(word.text)] for words in checked
        ]
        if page < EASY_PAGE:
            checked = [self._with_unread_marks(*pair) for pair in zip(self._strips, checked, strict=True)]
        return [self._placed(strip, words) for strip, words in zip(self._strips, checked, strict=True) if words]

    def _placed(self, strip: Strip, words: list[Word]) -> Line:
        if len(words) == 1 and self._all_small(strip):
            words = [words[0]._replace(text=words[0].text.lower())]
        scale = strip.size / X_HEIGHT
        placed = [
            word._replace(left=strip.left + word.left * scale, right=strip.left + word.right * scale) for word in words
        ]
        # Tesseract sometimes stretches a word over the next ones.
        placed[:-1] = [
            word._replace(right=max(word.left, min(word.right, after.left))) for word, after in pairwise(placed)
        ]
        placed[0] = placed[0]._replace(left=strip.left)
        placed[-1] = placed[-1]._replace(right=strip.right)
        top, bottom = (
            strip.baseline + (row - CORE.stop) * scale for row in (self._typeface.top, self._typeface.bottom)
        )
        return Line(placed, top, bottom, strip.baseline, strip.size)

    def _checked(self, strip: Strip, doubtful_below: float) -> list[Word]:
        readings, short = [self.first_reading(strip)], strip.pixels.shape[1] < SHORT_STRIP
        if min((word.confidence for word in readings[0]), default=0) >= (
            DOUBTFUL_IF_SHORT if short else doubtful_below
        ):
            return readings[0]
        if short and self._context is not None:
            readings.append(self._read_in_context(strip, self._context))
        for view in VIEWS[1:]:
            readings.append(read_in_view(strip.pixels, self._typeface, view, self._engine))
            if readings[0] and len(set(map(text_of, readings))) == 1:
                break
        return vote(readings)

    @cached_property
    def _context(self) -> Strip | None:
        """A few surely read words of this page."""
        fitting = [strip for strip in self._strips if 0.6 < strip.pixels.shape[1] / SHORT_STRIP < 2]
        return max(fitting, key=lambda strip: mean_confidence(self.first_reading(strip)), default=None)

    def _read_in_context(self, strip: Strip, context: Strip) -> list[Word]:
        """The network learns a typeface from the words around, so a lone word reads better between others."""
        pixels = np.hstack([context.pixels, np.pad(strip.pixels, ((0, 0), (X_HEIGHT, X_HEIGHT))), context.pixels])
        words = read_in_view(pixels, self._typeface, VIEWS[0], self._engine)
        known = self.first_reading(context)
        if not known or len(words) <= 2 * len(known):
            return []
        if any(ratio(text_of(side), text_of(known)) < 85 for side in (words[: len(known)], words[-len(known) :])):
            return []
        start = context.pixels.shape[1] + X_HEIGHT
        return [
            word._replace(left=word.left - start, right=word.right - start) for word in words[len(known) : -len(known)]
        ]

    def _with_unread_marks(self, strip: Strip, words: list[Word]) -> list[Word]:
        """In a script font the network overlooks most apostrophes, which still stand clear above the small letters."""
        if not words:
            return words
        upper = (strip.pixels[: CORE.start + X_HEIGHT // 4] > 0.55 * self._typeface.darkness).view(np.uint8)
        _, _, marks, centres = cv2.connectedComponentsWithStats(upper)
        floats = (marks[:, 1] + marks[:, 3] < len(upper)) & (marks[:, 4] > 5)
        x, y = centres[floats].T
        feet = x - self._typeface.slant * (CORE.start + X_HEIGHT / 2 - y)
        borders = [(min(word.right, after.left) + after.left) / 2 for word, after in pairwise(words)]
        seen = np.bincount(np.searchsorted(sorted(borders), feet), minlength=len(words))
        spare = seen - [len(_FLOATING_MARK.findall(unicodedata.normalize("NFD", word.text))) for word in words]
        # The engine places words roughly, so a mark may be the one that a neighbour lacks.
        lacking = np.pad(np.minimum(spare, 0), 1)
        spare += lacking[:-2] + lacking[2:]
        return [word._replace(has_unread_mark=count > 0) for word, count in zip(words, spare.tolist(), strict=True)]

    def _all_small(self, strip: Strip) -> bool:
        """Alone on its line, "so" gives the network nothing to judge its size by."""
        tall_rows = CORE.start - X_HEIGHT // 5
        return self._typeface.top < tall_rows and strip.pixels[:tall_rows].max() < self._typeface.darkness / 2
