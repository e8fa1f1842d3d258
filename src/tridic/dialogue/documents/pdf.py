"""The pages of a PDF: their text layer where it is usable, else their pixels."""

import ctypes
import math
import re
import threading
import unicodedata
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from statistics import mode

import numpy as np
import pypdfium2
import pypdfium2.raw as pdfium

from tridic.dialogue.documents.images import check_size
from tridic.dialogue.ocr.cleaning import WORKING_PIXELS
from tridic.dialogue.page import Box, Line, PageText, Word, join_runs
from tridic.errors import InputError

PDFIUM_LOCK = threading.RLock()  # PDFium allows one caller at a time, even on different documents.
DEFAULT_DPI = 300
_PAGES_PER_OPENING = 10  # An open document keeps every image that it has loaded.
_STAMP_LETTERS = 120  # Less text than this over a scan is a scanner's stamp, and not the page's text.
_LINE_END_HYPHEN = "\x02"  # As PDFium reports it, with no line break after it.


class PdfReader:
    def __init__(self, path: Path) -> None:
        self._path = path
        with PDFIUM_LOCK:
            self._document = self._open()
            self.page_count = len(self._document)

    def read(self, index: int, use_text: bool, want_pixels: bool) -> tuple[PageText | None, np.ndarray | None]:
        """The text layer of a page; and its pixels, if it has no such layer or they are wanted."""
        with PDFIUM_LOCK:
            if index and index % _PAGES_PER_OPENING == 0:
                self._document.close()
                self._document = self._open()
            try:
                with closing(self._document[index]) as page:
                    scan_dpi = _scan_dpi(page)
                    dpi = min(scan_dpi or DEFAULT_DPI, 72 * (WORKING_PIXELS / math.prod(page.get_size())) ** 0.5)
                    text = _text_layer(page, dpi, _STAMP_LETTERS if scan_dpi else 1) if use_text else None
                    return text, render_page(page, dpi) if text is None or want_pixels else None
            except pypdfium2.PdfiumError:
                raise InputError("pdf-page-damaged", "the page is damaged; save the PDF again") from None

    def close(self) -> None:
        with PDFIUM_LOCK:
            self._document.close()

    def _open(self) -> pypdfium2.PdfDocument:
        try:
            return pypdfium2.PdfDocument(self._path)
        except pypdfium2.PdfiumError as failure:
            if failure.err_code == pdfium.FPDF_ERR_PASSWORD:
                raise InputError("pdf-password", "the PDF has a password; save a copy without one") from None
            raise InputError("pdf-damaged", "the PDF is damaged; save it again") from None


def render_page(page: pypdfium2.PdfPage, dpi: float) -> np.ndarray:
    with closing(page.render(scale=dpi / 72, grayscale=True)) as bitmap:
        return bitmap.to_numpy().reshape(bitmap.height, bitmap.width).copy()


def _scan_dpi(page: pypdfium2.PdfPage) -> float | None:
    """The resolution at which to render an image that covers much of the page, if there is one."""
    resolutions = []
    for image in page.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE]):
        pixels, (left, bottom, right, top) = math.prod(image.get_px_size()), image.get_bounds()
        check_size(pixels)
        if (area := (right - left) * (top - bottom)) > 0.4 * math.prod(page.get_size()):
            resolutions.append(72 * (pixels / area) ** 0.5)
    # A lone image is the scan. Several are the layers of one, or a paper background under sharper letters.
    if len(resolutions) == 1 and pdfium.FPDFPage_CountObjects(page) == 1:
        return resolutions[0]
    return DEFAULT_DPI if resolutions else None


def _text_layer(page: pypdfium2.PdfPage, dpi: float, fewest_letters: int) -> PageText | None:
    with closing(page.get_textpage()) as layer:
        codes = [pdfium.FPDFText_GetUnicode(layer, index) for index in range(layer.count_chars())]
        letters = "".join(chr(min(code, 0x10FFFF)) for code in codes).replace("\ufffe", _LINE_END_HYPHEN)
        visible = [index for index, letter in enumerate(letters) if not letter.isspace()]
        unmapped = sum(unicodedata.category(letters[index]) in ("Cc", "Co", "Cn") for index in visible)
        if len(visible) < fewest_letters or unmapped > len(visible) / 10:
            return None
        angle = mode(round(pdfium.FPDFText_GetCharAngle(layer, index), 2) for index in visible[::7])
        cos, sin = math.cos(angle), math.sin(angle)
        level = np.array([[cos, -sin, 0], [-sin, -cos, 0], [0, 0, 1]])  # PDF's y axis points up.
        runs = list(_runs(layer, letters, level))
    size = math.ceil(page.get_width() * dpi / 72), math.ceil(page.get_height() * dpi / 72)
    return PageText(runs if _in_columns(runs) else join_runs(runs), size, _to_pixels(page, size) @ np.linalg.inv(level))


def _runs(layer: pypdfium2.PdfTextPage, letters: str, level: np.ndarray) -> Iterator[Line]:
    """Words that follow each other on one baseline, in the order in which the file draws them."""
    run = None
    for found in re.finditer(rf"[^\s{_LINE_END_HYPHEN}]+{_LINE_END_HYPHEN}?", letters):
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


def _to_pixels(page: pypdfium2.PdfPage, size: tuple[int, int]) -> np.ndarray:
    """The affine map from the page's points to its rendered pixels, with its rotation and its crop."""
    converter = pypdfium2.PdfPosConv(page, (0, 0, *size, 0))
    pixels = np.array([(0, 0, 1), (size[0], 0, 1), (0, size[1], 1)])
    points = np.array([(*converter.to_page(int(x), int(y)), 1) for x, y, _ in pixels])
    return np.linalg.solve(points, pixels).T
