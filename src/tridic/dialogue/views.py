"""Drawing a strip for Tesseract's network, which reads best when the letters fill its 36 rows and lean little."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from tridic.dialogue.page import Word
from tridic.dialogue.strips import CORE, HEIGHT, X_HEIGHT, Strip

NETWORK_ROWS = 36


@dataclass(frozen=True)
class View:
    """One way to draw. `rows` is what ascenders to descenders fill, and `upright` the share of the slant removed."""

    rows: float = 30
    largest_x_height: float = 15
    stretch: float = 1.0
    lower: float = 1.0
    upright: float = 0.55
    sharpen: float = 0.0
    gamma: float = 1.0
    margin: int = 2  # The network invents letters in wider margins.


# The first is the best on the whole. The others err in other places, which makes them good for a vote.
VIEWS = (
    View(),
    View(rows=27, stretch=1.15, lower=2, upright=0.75, gamma=0.7, margin=1),
    View(rows=25, largest_x_height=13, lower=0, sharpen=1.5),
)


@dataclass(frozen=True)
class Typeface:
    """What the strips of one page share: the rows that their letters span, their slant, and their ink's darkness."""

    top: int
    bottom: int
    slant: float
    darkness: float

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
        return Typeface(inked[0], inked[-1] + 1, float(slant), float(np.quantile(ink[ink > 0.15 * ink.max()], 0.9)))


@dataclass
class Drawing:
    """Dark letters on white. Column `x` shows column `start + x * step` of the strip."""

    grey: np.ndarray
    start: float
    step: float

    def in_strip(self, word: Word) -> Word:
        return word._replace(left=self.start + word.left * self.step, right=self.start + word.right * self.step)


def draw(pixels: np.ndarray, typeface: Typeface, view: View) -> Drawing:
    ink = cv2.copyMakeBorder(pixels, 0, 0, X_HEIGHT, X_HEIGHT, cv2.BORDER_CONSTANT).astype(np.float32)
    if view.sharpen:
        ink = cv2.addWeighted(ink, 1 + view.sharpen, cv2.GaussianBlur(ink, (0, 0), X_HEIGHT / 8), -view.sharpen, 0)
    black = min(255, typeface.darkness * (1 + 0.2 * view.sharpen))
    ink = ((ink / black - 0.1) / 0.9).clip(0, 1) ** view.gamma
    if abs(shear := view.upright * typeface.slant) > 0.01:
        matrix = np.array([[1, shear, -shear * HEIGHT / 2], [0, 1, 0]])
        ink = cv2.warpAffine(ink, matrix, ink.shape[::-1], flags=cv2.INTER_CUBIC)

    scale = min(view.largest_x_height / X_HEIGHT, view.rows / (typeface.bottom - typeface.top))
    ink = cv2.resize(ink, None, fx=scale * view.stretch, fy=scale, interpolation=cv2.INTER_AREA)
    top = round(scale * (typeface.top + typeface.bottom) / 2 - view.lower + NETWORK_ROWS / 2)
    ink = np.pad(ink, ((NETWORK_ROWS, NETWORK_ROWS), (0, 0)))[top : top + NETWORK_ROWS]
    inked = np.flatnonzero(ink.max(axis=0) > 0.2)
    first, last = (inked[0], inked[-1]) if len(inked) else (0, ink.shape[1] - 1)
    ink = np.pad(ink[:, first : last + 1], ((0, 0), (view.margin, view.margin)))
    step = 1 / (scale * view.stretch)
    return Drawing((255 - 255 * ink.clip(0, 1)).astype(np.uint8), (first - view.margin) * step - X_HEIGHT, step)
