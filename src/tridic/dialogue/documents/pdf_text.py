"""The text layer of a PDF page, as lines of words."""

import ctypes
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from itertools import compress
from statistics import median, mode
from typing import NamedTuple

import numpy as np
import pypdfium2
import pypdfium2.raw as pdfium

from tridic.dialogue.layout.gutter import find_gutter
from tridic.dialogue.page import Box, Line, PageText, Word, join_runs

_LINE_END_HYPHEN = "\x02"  # As PDFium reports it, with no line break after it.


class TextLayer(NamedTuple):
    pages: list[PageText]  # Two for a spread.
    slanted: str  # What runs in another direction than the rest: a watermark, or a stamp along the edge.


def text_layer(page: pypdfium2.PdfPage, size: tuple[int, int]) -> TextLayer | None:
    """None where the page has no text, or its fonts do not say which letters they draw. `size` is in pixels."""
    with closing(page.get_textpage()) as layer:
        codes = [pdfium.FPDFText_GetUnicode(layer, index) for index in range(layer.count_chars())]
        letters = "".join(chr(min(code, 0x10FFFF)) for code in codes).replace("\ufffe", _LINE_END_HYPHEN)
        visible = [index for index, letter in enumerate(letters) if not letter.isspace()]
        unmapped = sum(unicodedata.category(letters[index]) in ("Cc", "Co", "Cn") for index in visible)
        if not visible or unmapped > len(visible) / 10:
            return None
        angle = mode(round(pdfium.FPDFText_GetCharAngle(layer, index), 2) for index in visible[::7])
        cos, sin = math.cos(angle), math.sin(angle)
        level = np.array([[cos, -sin, 0], [-sin, -cos, 0], [0, 0, 1]])  # PDF's y axis points up.
        words = list(re.finditer(rf"[^\s{_LINE_END_HYPHEN}]+{_LINE_END_HYPHEN}?", letters))
        is_level = [math.cos(pdfium.FPDFText_GetCharAngle(layer, word.start()) - angle) > 0.98 for word in words]
        runs = list(_runs(layer, compress(words, is_level), level))
    slanted = " ".join(word[0] for word, upright in zip(words, is_level, strict=True) if not upright)
    whole = PageText(runs, size, to_pixels(page, size) @ np.linalg.inv(level))
    return TextLayer([_in_reading_order(side) for side in _sides(whole) if side.lines], slanted)


def _sides(page: PageText) -> list[PageText]:
    """Two facing pages, or else the page itself."""
    if not page.lines:
        return []
    letter, paper = median(run.size for run in page.lines), page.paper
    points = [
        (x, run.baseline) for run in page.lines for x in np.arange(run.box.left, run.box.right, letter / 2)[:2000]
    ]
    if not points or (gutter := find_gutter(np.array(points), letter, paper)) is None:
        return [page]
    return [
        replace(
            page,
            lines=[run for run in page.lines if (run.box.left > gutter) == is_right],
            sheet=sheet.mapped(page.to_image),
        )
        for is_right, sheet in enumerate((paper._replace(right=gutter), paper._replace(left=gutter)))
    ]


def _in_reading_order(page: PageText) -> PageText:
    return page if _in_columns(page.lines) else replace(page, lines=join_runs(page.lines))


def _runs(layer: pypdfium2.PdfTextPage, words: Iterable[re.Match[str]], level: np.ndarray) -> Iterator[Line]:
    """Words that follow each other on one baseline, in the order in which the file draws them."""
    run = None
    for found in words:
        start, stop = found.span()
        boxes = [Box(*layer.get_charbox(index, loose=True)).mapped(level) for index in (start, stop - 1)]
        box, x, y = Box.around(boxes), ctypes.c_double(), ctypes.c_double()
        pdfium.FPDFText_GetCharOrigin(layer, start, x, y)
        baseline = float(level[1] @ (x.value, y.value, 1))
        # Emoji arrive as two halves, and ligatures as one character.
        text = found[0].replace(_LINE_END_HYPHEN, "-").encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        text = "".join(unicodedata.normalize("NFKC", letter) if "ﬀ" <= letter <= "ﬆ" else letter for letter in text)
        word = Word(text, box.left, box.right)
        if run and abs(baseline - run.baseline) < run.size and -run.size < box.left - run.box.right < 4 * run.size:
            run.words.append(word)
            continue
        if run:
            yield run
        run = Line([word], box.top, box.bottom, baseline, max(0.4 * (boxes[0].bottom - boxes[0].top), 0.1))
    if run:
        yield run


def _in_columns(runs: list[Line]) -> bool:
    boxes = np.array([run.box for run in runs if len(run.text) > 20]).reshape(-1, 4)
    return len(boxes) >= 8 and bool(np.sort(boxes[:, 2])[3] < np.sort(boxes[:, 0])[-4])


def to_pixels(page: pypdfium2.PdfPage, size: tuple[int, int]) -> np.ndarray:
    """The affine map from the page's points to its rendered pixels, with its rotation and its crop."""
    converter = pypdfium2.PdfPosConv(page, (0, 0, *size, 0))
    pixels = np.array([(0, 0, 1), (size[0], 0, 1), (0, size[1], 1)])
    points = np.array([(*converter.to_page(int(x), int(y)), 1) for x, y, _ in pixels])
    return np.linalg.solve(points, pixels).T
