"""Tesseract, kept loaded: each page borrows an engine, so there are never more than busy threads."""

import os
import re
import shutil
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import langcodes
import numpy as np
import tesserocr
from tesserocr import PSM, RIL

from tridic.dialogue.page import Line, Word
from tridic.errors import InputError, MissingDependencyError, UsageError

_idle: defaultdict[tuple[str, str], list[tesserocr.PyTessBaseAPI]] = defaultdict(list)


def tesseract_language(language: str) -> str:
    """Tesseract's name for "cs", "ces" or "cs+de"."""
    codes = [_three_letters(code) for code in re.split(r"\s*[+,]\s*", language.strip())]
    if not all(re.fullmatch(r"[A-Za-z][\w-]{2,}", code, re.ASCII) for code in codes):
        raise UsageError(
            "bad-ocr-language",
            "--lang {value}: give en, cs, de, or Tesseract's three-letter code, such as slk",
            value=language,
        )
    return "+".join(codes)


def short_code(language: str) -> str:
    """The two-letter code of Tesseract's `language`, or of the first of several."""
    return langcodes.standardize_tag(language[:3])


def _three_letters(code: str) -> str:
    if not re.fullmatch(r"[A-Za-z]{2}([-_][A-Za-z]{2})?", code):
        return code.lower() if len(code) == 3 else code
    try:  # Czechs often type their country's code.
        return langcodes.Language.get(code[:2].lower().replace("cz", "cs")).to_alpha3()
    except LookupError:
        return ""


def language_folder(language: str) -> Path:
    """The folder that holds the data of Tesseract's `language`; if there is none, the error names the package."""
    folder = Path(os.environ.get("TESSDATA_PREFIX") or _installed_data())
    for code in language.split("+"):
        if not (folder / f"{code}.traineddata").is_file():
            package = f"tesseract-ocr-{code.lower().replace('_', '-')}"
            raise MissingDependencyError(
                "tesseract-language-missing",
                "Tesseract has no language {language} in {folder}; run: apt install {package}",
                language=code,
                folder=folder,
                package=package,
            )
    return folder


@cache
def _installed_data() -> str:
    """tesserocr brings its own library, which does not know where the system keeps the languages."""
    if program := shutil.which("tesseract"):
        listing = subprocess.run([program, "--list-langs"], capture_output=True, text=True, check=False)
        if folder := re.search(r'"(.+)"', listing.stdout):
            return folder[1]
    raise MissingDependencyError(
        "tesseract-missing", "Tesseract 5 is not installed; run: apt install tesseract-ocr tesseract-ocr-ces"
    )


class Engine:
    """Reads the images of one page until the page's time is up."""

    def __init__(self, api: tesserocr.PyTessBaseAPI, seconds: float) -> None:
        self._api, self._seconds, self._deadline = api, seconds, time.monotonic() + seconds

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
                yield cursor, Word(text, left, right, confidence, cursor.WordIsFromDictionary())


@contextmanager
def borrow_engine(language: str, seconds: float, whitelist: str = "", raw: bool = False) -> Iterator[Engine]:
    folder = str(language_folder(language))
    try:
        api = _idle[folder, language].pop()
    except IndexError:
        try:
            api = tesserocr.PyTessBaseAPI(folder, language, oem=tesserocr.OEM.LSTM_ONLY)
        except RuntimeError:
            raise MissingDependencyError(
                "tesseract-language-damaged",
                "Tesseract cannot load {language} from {folder}; install it again",
                language=language,
                folder=folder,
            ) from None
        api.SetVariable("debug_file", os.devnull)
    api.SetVariable("tessedit_char_whitelist", f"{whitelist} " if whitelist else "")
    # Cleaned pages are always dark on light, so the second pass over inverted pixels is wasted on them.
    api.SetVariable("tessedit_do_invert", str(int(raw)))
    try:
        yield Engine(api, seconds)
    finally:
        api.Clear()
        _idle[folder, language].append(api)
