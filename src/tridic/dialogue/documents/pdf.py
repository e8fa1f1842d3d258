"""The pages of a PDF: their typed text, and the pixels of the regions that pictures take."""

import math
import threading
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pypdfium2
import pypdfium2.raw as pdfium

from tridic.dialogue.documents.content import Content
from tridic.dialogue.documents.images import check_size
from tridic.dialogue.documents.pdf_text import text_layer, to_pixels
from tridic.dialogue.ocr.cleaning import WORKING_PIXELS
from tridic.dialogue.page import Box
from tridic.errors import InputError

PDFIUM_LOCK = threading.RLock()  # PDFium allows one caller at a time, even on different documents.
DEFAULT_DPI = 300
_PAGES_PER_OPENING = 10  # An open document keeps every image that it has loaded.
_NARROWEST_PICTURE = 1.0  # In inches; a smaller one is an icon or a portrait.
_CURVES_OF_A_WORD = 40  # The segments of a path, or of paths side by side, that may be letters turned into outlines.
_CELL = 8  # Pixels; pictures closer than this are the strips or tiles of one.


class PdfReader:
    def __init__(self, path: Path) -> None:
        self._path = path
        with PDFIUM_LOCK:
            self._document = self._open()
            self.page_count = len(self._document)

    def read(self, index: int, use_text: bool, want_pixels: bool) -> Content:
        with PDFIUM_LOCK:
            if index and index % _PAGES_PER_OPENING == 0:
                self._document.close()
                self._document = self._open()
            try:
                with closing(self._document[index]) as page:
                    return _content(page, use_text, want_pixels)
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


def _content(page: pypdfium2.PdfPage, use_text: bool, want_pixels: bool) -> Content:
    dpi = min(_scan_dpi(page) or DEFAULT_DPI, 72 * (WORKING_PIXELS / math.prod(page.get_size())) ** 0.5)
    size = math.ceil(page.get_width() * dpi / 72), math.ceil(page.get_height() * dpi / 72)
    if not use_text or (layer := text_layer(page, size)) is None:
        return Content(image=render_page(page, dpi))
    content = Content(typed=layer.pages, slanted=layer.slanted, regions=_picture_regions(page, size, dpi))
    if want_pixels:
        content.shown = render_page(page, dpi)
    if content.regions:
        for text in page.get_objects([pdfium.FPDF_PAGEOBJ_TEXT]):
            pdfium.FPDFTextObj_SetTextRenderMode(text, pdfium.FPDF_TEXTRENDERMODE_INVISIBLE)
        content.image = render_page(page, dpi)
    return content


def _scan_dpi(page: pypdfium2.PdfPage) -> float | None:
    """The resolution of the page's image, if it is one image and nothing else."""
    images = list(page.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE]))
    for image in images:
        check_size(math.prod(image.get_px_size()))
    if len(images) != 1 or pdfium.FPDFPage_CountObjects(page) != 1:
        return None
    left, top, right, bottom = _bounds(images[0])
    area = (right - left) * (bottom - top)
    return 72 * (math.prod(images[0].get_px_size()) / area) ** 0.5 if area > 0.4 * math.prod(page.get_size()) else None


def _picture_regions(page: pypdfium2.PdfPage, size: tuple[int, int], dpi: float) -> list[Box]:
    """In pixels. Letters that were turned into outlines may be anywhere, so with them the region is the whole page."""
    if sum(_curves(page)) > _CURVES_OF_A_WORD:
        return [Box(0, 0, *size)]
    covered = np.zeros((size[1] // _CELL + 1, size[0] // _CELL + 1), np.uint8)
    to_cells = np.diag([1 / _CELL, 1 / _CELL, 1]) @ to_pixels(page, size)
    for image in page.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE]):
        left, top, right, bottom = np.clip(_bounds(image).mapped(to_cells), 0, max(covered.shape)).astype(int)
        covered[top : bottom + 1, left : right + 1] = 1
    regions = cv2.connectedComponentsWithStats(covered)[2][1:, :4] * _CELL
    return [
        Box(left, top, min(left + width, size[0]), min(top + height, size[1]))
        for left, top, width, height in regions.tolist()
        if max(width, height) >= _NARROWEST_PICTURE * dpi and left < size[0] and top < size[1]
    ]


def _curves(page: pypdfium2.PdfPage) -> Iterator[int]:
    """The number of segments of each path that has more than a rule or a box."""
    for path in page.get_objects([pdfium.FPDF_PAGEOBJ_PATH]):
        if (segments := pdfium.FPDFPath_CountSegments(path)) > 8:
            yield segments


def _bounds(item: pypdfium2.PdfObject) -> Box:
    """In the page's points. PDFium gives those of the form that holds the object."""
    bounds = item.get_bounds()
    while item := item.container:
        bounds = item.get_matrix().on_rect(*bounds)
    return Box(*bounds)
