"""Pictures of pages, upright, with each utterance boxed and its speaker and act beside it."""

import io
import zlib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from tridic.dialogue.page import Box, PageText
from tridic.dialogue.printing.fonts import PLAIN_FONT
from tridic.files import atomic_path

_LONGEST_SIDE = 1600
_PADDING = 4


class Mark(NamedTuple):
    box: Box  # In the positions of the lines of the page that was previewed.
    caption: str
    act: str | None
    row: int


def preview(grey: np.ndarray, page: PageText) -> bytes:
    """A JPEG of the whole sheet, turned as it was read."""
    to_preview, size = _to_preview(page)
    warp = to_preview @ np.linalg.inv(page.to_image)
    if (scale := abs(np.linalg.det(warp)) ** 0.5) < 0.8:
        grey = cv2.GaussianBlur(grey, (0, 0), 0.35 / scale)
    return cv2.imencode(".jpg", cv2.warpAffine(grey, warp[:2], size, borderValue=(255,)))[1].tobytes()


def draw_overlay(jpeg: bytes, page: PageText, marks: Iterable[Mark], output: Path) -> None:
    to_preview, (width, height) = _to_preview(page)
    placed = [(mark.box.mapped(to_preview), mark) for mark in marks]
    font = ImageFont.truetype(PLAIN_FONT, 19)
    captions_width = max((font.getlength(mark.caption) for _, mark in placed), default=0)
    picture = Image.new("RGB", (width + int(captions_width) + 6 * _PADDING, height), "white")
    picture.paste(Image.open(io.BytesIO(jpeg)))
    pen = ImageDraw.Draw(picture, "RGBA")
    free_from = 0.0
    for box, mark in sorted(placed, key=lambda pair: pair[0].top):
        colour = ImageColor.getrgb(f"hsl({zlib.crc32((mark.act or 'none').encode()) % 360}, 85%, 34%)")
        left, top, right, bottom = np.add(box, (-_PADDING, -2, _PADDING, 2))
        pen.rectangle((left, top, max(left, right), bottom), fill=(*colour, 22), outline=colour, width=2)
        y = min(max(top + 12, free_from), height - font.size)
        pen.line((right, top + 12, width, y), fill=(*colour, 80))
        pen.text((width + 2 * _PADDING, y), mark.caption, fill=colour, font=font, anchor="lm")
        free_from = y + font.size
    with atomic_path(output) as partial:
        picture.save(partial, "PNG", compress_level=2)


def shares_of_preview(box: Box, page: PageText) -> tuple[float, ...]:
    """The left, top, width and height of a box, as shares of the preview's width and height."""
    to_preview, size = _to_preview(page)
    left, top, right, bottom = np.clip(np.divide(box.mapped(to_preview), size * 2), 0, 1).tolist()
    return left, top, right - left, bottom - top


def _to_preview(page: PageText) -> tuple[np.ndarray, tuple[int, int]]:
    left, top, right, bottom = replace(page, sheet=None).paper
    scale = _LONGEST_SIDE / max(right - left, bottom - top)
    size = max(1, round(scale * (right - left))), max(1, round(scale * (bottom - top)))
    return np.array([[scale, 0, -scale * left], [0, scale, -scale * top], [0, 0, 1]]), size
