"""Drawing a strip for Tesseract's network, which reads best when the letters fill its 36 rows and lean little."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from tridic.dialogue.ocr.engine import Engine
from tridic.dialogue.ocr.strips import CORE, HEIGHT, X_HEIGHT, Strip
from tridic.dialogue.page import Word

NETWORK_ROWS = 36
_TALL_TYPE = 2.4 * X_HEIGHT  # Such letters are shrunk so much that their hairlines fade, unless made bolder.
_SHARP_EDGE = 0.28  # Softer edges than this read better sharpened, and harder ones worse.


@dataclass(frozen=True)
class View:
    """One way to draw. `rows` is what ascenders to descenders fill, and `upright` the share of the slant removed."""

    rows: float = 30
    largest_x_height: float = 13.5
    stretch: float = 1.0
    lower: float = 1.0
    upright: float = 0.55
    margin: int = 2  # The network invents letters in wider margins.


# The first is the best on the whole. The others err in other places, which makes them good for a vote.
VIEWS = (
    View(),
    View(rows=27, largest_x_height=15, stretch=1.15, lower=2.5, upright=0.75, margin=1),
    View(rows=24, largest_x_height=12, stretch=1.15, upright=0.45, margin=1),
)
# The network's time goes by the width of a line, and plain type reads as well a little smaller.
QUICK_VIEW = View(rows=26.7, largest_x_height=12)


@dataclass(frozen=True)
class Typeface:
    """What the strips of one page share: the rows that their letters span, their slant, and their ink's darkness."""

    top: int
    bottom: int
    slant: float
    darkness: float
    edge: float  # The share of the darkness by which the edge of a stroke rises in one pixel.

    @staticmethod
    def of(strips: Sequence[Strip]) -> "Typeface":
        longest = sorted(strips, key=lambda strip: -strip.pixels.shape[1])[:12]
        ink = np.hstack([strip.pixels for strip in longest])[:, :6000]
        profile = ink.sum(axis=1)
        inked = np.flatnonzero(profile > 0.025 * profile[CORE].mean())
        stems = ink[CORE.start - X_HEIGHT // 2 : CORE.stop + X_HEIGHT // 2, :2000]

        def edge_strength(slant: float) -> float:
            sheared = cv2.warpAffine(stems, np.array([[1, slant, 0], [0, 1, 0]]), stems.shape[::-1])
            return float(np.square(np.diff(sheared.sum(axis=0, dtype=np.float32))).sum())

        slant = max(np.arange(-0.2, 0.61, 0.1), key=edge_strength)
        darkness = float(np.quantile(ink[ink > 0.15 * ink.max()], 0.9))
        rises = cv2.absdiff(ink[CORE, 2:2000], ink[CORE, :2000][:, :-2]) / 2
        edge = float(np.quantile(rises[rises >= min(3, rises.max())], 0.9)) / darkness
        top, bottom = int(inked[0]), int(inked[-1]) + 1
        if ink.shape[1] < 15 * X_HEIGHT:  # A word or two may lack tall or hanging letters.
            top, bottom = min(top, CORE.start - X_HEIGHT // 2), max(bottom, CORE.stop + X_HEIGHT // 2)
        return Typeface(top, bottom, float(slant), darkness, edge)


def read_in_view(pixels: np.ndarray, typeface: Typeface, view: View, engine: Engine) -> list[Word]:
    """The words of a strip, placed by its columns."""
    ink, step = _draw(pixels, typeface, view)
    inked = np.flatnonzero(ink.max(axis=0) > 50)
    if not len(inked):
        return []
    ink = cv2.copyMakeBorder(ink[:, inked[0] : inked[-1] + 1], 0, 0, view.margin, view.margin, cv2.BORDER_CONSTANT)
    origin = float(inked[0] - view.margin) * step - X_HEIGHT
    words = engine.read_line(255 - ink)
    return [word._replace(left=origin + word.left * step, right=origin + word.right * step) for word in words]


def _draw(pixels: np.ndarray, typeface: Typeface, view: View) -> tuple[np.ndarray, float]:
    """The strip in the network's rows, with a border of X_HEIGHT; and how many of its columns make one here."""
    ink = cv2.copyMakeBorder(pixels, 0, 0, X_HEIGHT, X_HEIGHT, cv2.BORDER_CONSTANT)
    if typeface.bottom - typeface.top > _TALL_TYPE:
        bolder = typeface.darkness * (np.arange(256) / typeface.darkness) ** 0.6
        ink = cv2.LUT(ink, bolder.clip(0, 255).astype(np.uint8))
    amount = min(2.3, max(0.0, 18 * (_SHARP_EDGE - typeface.edge)))
    gain = 255 / 0.9 / min(255, typeface.darkness * (1 + 0.2 * amount))
    soft = cv2.GaussianBlur(ink, (0, 0), X_HEIGHT / 8) if amount else ink
    ink = cv2.addWeighted(ink, gain * (1 + amount), soft, -gain * amount, -255 / 9)  # The faintest tenth is paper.
    if abs(shear := view.upright * typeface.slant) > 0.01:
        matrix = np.array([[1, shear, -shear * HEIGHT / 2], [0, 1, 0]])
        ink = cv2.warpAffine(ink, matrix, ink.shape[::-1], flags=cv2.INTER_CUBIC)
    scale = min(view.largest_x_height / X_HEIGHT, view.rows / (typeface.bottom - typeface.top))
    ink = cv2.resize(ink, None, fx=scale * view.stretch, fy=scale, interpolation=cv2.INTER_AREA)
    top = round(scale * (typeface.top + typeface.bottom) / 2 - view.lower + NETWORK_ROWS / 2)
    ink = cv2.copyMakeBorder(ink, NETWORK_ROWS, NETWORK_ROWS, 0, 0, cv2.BORDER_CONSTANT)[top : top + NETWORK_ROWS]
    return ink, 1 / (scale * view.stretch)
