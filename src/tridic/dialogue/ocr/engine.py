"""Tesseract, kept loaded: each page borrows its engines, so there are never more of one than busy threads."""

import os
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import Self

import numpy as np
import tesserocr
from tesserocr import PSM, RIL

from tridic.dialogue.ocr.languages import data_folder
from tridic.dialogue.page import Choices, Line, Word
from tridic.errors import InputError, MissingDependencyError

MOST_CHOICES = 3  # For a letter, beside the best. Each costs 2.5% of the time.
_RATING_PER_NAT = 2.25  # Tesseract's kDictRatio, by which it multiplies the logarithms of its letters' odds.

_idle: defaultdict[tuple[str, str], list[tesserocr.PyTessBaseAPI]] = defaultdict(list)


class Engine:
    """Reads the images of one page, in its current `language`, until the page's time is up."""

    def __init__(self, language: str, seconds: float, whitelist: str = "", raw: bool = False) -> None:
        self.language = language
        self.choices_per_letter = 0 if raw else MOST_CHOICES
        self._seconds, self._deadline = seconds, time.monotonic() + seconds
        self._folder, self._borrowed = str(data_folder()), dict[str, tesserocr.PyTessBaseAPI]()
        self._settings = {
            "debug_file": os.devnull,
            "tessedit_char_whitelist": f"{whitelist} " if whitelist else "",
            # Cleaned pages are always dark on light, so the second pass over inverted pixels is wasted on them.
            "tessedit_do_invert": str(int(raw)),
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for language, api in self._borrowed.items():
            api.Clear()
            _idle[self._folder, language].append(api)

    def has_loaded(self, language: str) -> bool:
        return bool(_idle.get((self._folder, language)))

    def unload(self) -> None:
        """Free the memory of the current language."""
        if api := self._borrowed.pop(self.language, None):
            api.End()

    @property
    def _api(self) -> tesserocr.PyTessBaseAPI:
        if self.language not in self._borrowed:
            api = self._borrowed[self.language] = _borrow(self._folder, self.language)
            for name, value in self._settings.items():
                api.SetVariable(name, value)
        return self._borrowed[self.language]

    def read_line(self, grey: np.ndarray) -> list[Word]:
        """The words of an image that holds one line, which goes to the network as it is."""
        self._recognise(grey, PSM.RAW_LINE)
        return [word for _, word in self._words()]

    def read_page(self, grey: np.ndarray, one_block: bool = False) -> list[list[Line]]:
        """The blocks of lines of a page, in the reading order of Tesseract's own layout analysis."""
        self._recognise(grey, PSM.SINGLE_BLOCK if one_block else PSM.AUTO)
        blocks: list[list[Line]] = []
        for cursor, word in self._words():
            if not blocks or cursor.IsAtBeginningOf(RIL.BLOCK):
                blocks.append([])
            lines = blocks[-1]
            if not lines or cursor.IsAtBeginningOf(RIL.TEXTLINE):
                _, top, _, bottom = cursor.BoundingBox(RIL.TEXTLINE)
                (_, first), (_, last) = cursor.Baseline(RIL.TEXTLINE)
                row = cursor.RowAttributes()
                size = row["row_height"] - row["ascenders"] - abs(row["descenders"])
                lines.append(Line([], top, bottom, (first + last) / 2, max(size, 1.0)))
            lines[-1].words.append(word)
        return blocks

    def _recognise(self, grey: np.ndarray, mode: int) -> None:
        height, width = grey.shape
        self._api.SetPageSegMode(mode)
        self._api.SetVariable("lstm_choice_mode", "2" if self.choices_per_letter else "0")
        self._api.SetVariable("lstm_choice_iterations", str(self.choices_per_letter))
        self._api.SetImageBytes(grey.tobytes(), width, height, 1, width)
        # Tesseract looks at the clock only between words, and not at all while it analyses a layout.
        if not self._api.Recognize(int(1000 * min(self.check_time(), 10**6)) + 1):
            self.check_time()

    def check_time(self) -> float:
        """The seconds that the page has left."""
        if (left := self._deadline - time.monotonic()) <= 0:
            raise InputError(
                "page-timeout",
                "not read within {seconds:g} s; raise --timeout if the page is really text",
                seconds=self._seconds,
            )
        return left

    def _words(self) -> Iterator[tuple[tesserocr.PyResultIterator, Word]]:
        if (start := self._api.GetIterator()) is None:
            return
        for cursor in tesserocr.iterate_level(start, RIL.WORD):
            if not cursor.Empty(RIL.WORD) and (text := cursor.GetUTF8Text(RIL.WORD).strip()):
                left, _, right, _ = cursor.BoundingBox(RIL.WORD)
                confidence = cursor.Confidence(RIL.WORD) / 100
                choices = (_choices(cursor),) if self.choices_per_letter else ()
                yield cursor, Word(text, left, right, confidence, cursor.WordIsFromDictionary(), choices)


def _choices(cursor: tesserocr.PyResultIterator) -> Choices:
    letters = []
    for rated in cursor.GetBestLSTMSymbolChoices():
        if rated and rated[0][0] != " ":
            best = min(rating for _, rating in rated)
            letters.append(tuple((letter, (rating - best) / _RATING_PER_NAT) for letter, rating in rated))
    return tuple(letters)


def _borrow(folder: str, language: str) -> tesserocr.PyTessBaseAPI:
    try:
        return _idle[folder, language].pop()
    except IndexError:
        pass
    try:
        return tesserocr.PyTessBaseAPI(folder, language, oem=tesserocr.OEM.LSTM_ONLY)
    except RuntimeError:
        raise MissingDependencyError(
            "tesseract-language-damaged",
            "Tesseract cannot load {language} from {folder}; install it again",
            language=language,
            folder=folder,
        ) from None
