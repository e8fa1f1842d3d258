"""Finding the lines of text in straight ink, and cutting each out as a level strip of one size."""

from dataclasses import dataclass
from itertools import compress

import cv2
import numpy as np

from tridic.dialogue.ocr.cleaning import NOT_TEXT, Ink, x_height
from tridic.errors import InputError

X_HEIGHT = 20  # Of small letters in a strip, in pixels.
HEIGHT = 72
CORE = slice((HEIGHT - X_HEIGHT) // 2, (HEIGHT + X_HEIGHT) // 2)  # The rows that small letters fill.
WIDEST_SPACE = 3.0  # In x-heights; a wider gap starts a new strip.
MAX_RIDGES = 3000  # A newspaper page has under a thousand.
_COARSE_LETTER = 6


@dataclass
class Strip:
    """A run of words. `left`, `baseline` and `size` (the x-height) are in pixels of the straight page."""

    pixels: np.ndarray
    left: float
    baseline: float
    size: float

    @property
    def right(self) -> float:
        return self.left + self.pixels.shape[1] * self.size / X_HEIGHT


@dataclass
class _Path:
    left: float
    right: float
    middle: np.polynomial.Polynomial


def find_strips(ink: Ink) -> list[Strip]:
    """From the top down. A tall mark or a bent line may be traced twice; then the wider or the lower strip stays."""
    strips = [strip for path in _trace_lines(ink) for strip in _cut(ink, path)]
    strips.sort(key=lambda strip: (-round((strip.right - strip.left) / strip.size / 4), -strip.baseline))
    left, right, baseline, size = np.array([(s.left, s.right, s.baseline, s.size) for s in strips]).reshape(-1, 4).T
    kept = np.zeros(len(strips), bool)
    for index, strip in enumerate(strips):
        shared = np.minimum(right, strip.right) - np.maximum(left, strip.left)
        twin = (shared > 0.5 * (strip.right - strip.left)) & (
            np.abs(baseline - strip.baseline) < 1.6 * np.minimum(size, strip.size)
        )
        kept[index] = not (twin & kept).any()
    return sorted(compress(strips, kept), key=lambda strip: strip.baseline)


def has_columns(ink: Ink) -> bool:
    """Whether a gutter runs between two bodies of text. A column of speakers' names is too narrow to count."""
    cells = _coarse(ink, 2)[0] > 0.03  # A cell is half a letter.
    band, body, gutter = 24, 30, 3
    inked = cv2.blur(cells.astype(np.float32), (1, band), borderType=cv2.BORDER_CONSTANT)
    clear = cv2.erode((inked < 0.01).view(np.uint8), np.ones((1, gutter), np.uint8)) > 0
    full = (cv2.blur((inked > 0.2).astype(np.float32), (body, 1), borderType=cv2.BORDER_CONSTANT) > 0.8).view(np.uint8)
    reach = np.ones((1, body + 10), np.uint8)
    to_the_left = cv2.dilate(full, reach, anchor=(reach.size - 1, 0)) > 0
    to_the_right = cv2.dilate(full, reach, anchor=(0, 0)) > 0
    return bool((clear & to_the_left & to_the_right).sum(axis=0).max() >= 6)


def _coarse(ink: Ink, letter: int) -> tuple[np.ndarray, np.ndarray]:
    """The share of ink in cells so large that a letter is `letter` cells high, and the cells' size in x and y."""
    mask = cv2.threshold(ink.pixels, ink.threshold, 255, cv2.THRESH_BINARY)[1]
    shape = np.array(mask.shape[::-1])
    size = np.maximum(1, shape * letter / ink.letter).astype(int)
    # A box filter and a sample of it are much quicker than averaging by area at an odd scale.
    averaged = cv2.blur(mask, (max(1, round(ink.letter / letter)),) * 2)
    return cv2.resize(averaged, size.tolist()) / np.float32(255), shape / size


def _trace_lines(ink: Ink) -> list[_Path]:
    """Smeared sideways, each line becomes a ridge, which also follows a curled page or a photo's perspective."""
    letter = _COARSE_LETTER
    cells, (cell_width, cell_height) = _coarse(ink, letter)
    # Hollow letters would give two ridges, along their tops and their feet.
    cells = cv2.morphologyEx(np.minimum(cells, 0.3), cv2.MORPH_CLOSE, np.ones((1, letter + 1), np.uint8))
    smeared = cv2.GaussianBlur(cells, (0, 0), 1.8 * letter, sigmaY=0.4 * letter, borderType=cv2.BORDER_CONSTANT)
    crest = smeared >= cv2.dilate(smeared, np.ones((2 * letter + 1, 1), np.uint8))
    if not smeared.any():
        return []
    crest &= smeared > 0.08 * np.quantile(smeared[crest & (smeared > 0)], 0.9)
    count, labels = cv2.connectedComponents(cv2.dilate(crest.view(np.uint8), np.ones((4, 3), np.uint8)))
    if count > MAX_RIDGES:
        raise InputError(NOT_TEXT)
    ys, xs = np.nonzero(crest)
    order = np.argsort(labels[ys, xs], kind="stable")
    paths = []
    for ridge in np.split(order, np.flatnonzero(np.diff(labels[ys, xs][order])) + 1):
        x, y, weight = (
            (xs[ridge] + 0.5) * cell_width,
            (ys[ridge] + 0.5) * cell_height - 0.5,
            smeared[ys[ridge], xs[ridge]],
        )
        if np.ptp(x) >= 2 * ink.letter:
            paths.append(_Path(x.min(), x.max(), _middle(x, y, weight, ink.letter)))
    return paths


def _middle(x: np.ndarray, y: np.ndarray, weight: np.ndarray, letter: float) -> np.polynomial.Polynomial:
    """The simplest curve that follows a ridge; tall and hanging letters sway it a little, which is no bend."""
    middle = np.polynomial.Polynomial([np.average(y, weights=weight)])
    solid = weight > 0.6 * np.median(weight)
    x, y = x[solid], y[solid]
    for degree, shortest, tolerance in ((1, 12, 0.12), (3, 30, 0.14)):
        if np.ptp(x) > shortest * letter and np.std(y - middle(x)) > tolerance * letter:
            closer = np.polynomial.Polynomial.fit(x, y, degree)
            if np.std(closer(x) - middle(x)) > tolerance * letter:
                middle = closer
    return middle


def _sample(ink: Ink, path: _Path, scale: float, height: int) -> np.ndarray:
    """The ink along a path, `scale` page pixels to one of the result."""
    x = np.arange(path.left, path.right, scale)[:32_000]
    y = path.middle(x) + scale * (np.arange(height)[:, None] - (height - 1) / 2)
    top = int(np.clip(y.min() - 2, 0, len(ink.pixels) - 1))
    rows = ink.pixels[top : max(top + 1, int(y.max()) + 3)]
    if scale > 1.3:
        rows = cv2.GaussianBlur(rows, (0, 0), 0.4 * scale)
    columns = np.broadcast_to(x.astype(np.float32), y.shape)
    return cv2.remap(rows, columns, (y - top).astype(np.float32), cv2.INTER_CUBIC)


def _cut(ink: Ink, path: _Path) -> list[Strip]:
    size, slack = ink.letter, X_HEIGHT // 2
    tall = _sample(ink, path, size / X_HEIGHT, HEIGHT + 2 * slack)
    # Headings and footnotes have their own size. A short line says little about it: "ok" is all tall letters.
    ratio = x_height(tall[slack:-slack, :1200] > ink.threshold, X_HEIGHT) / X_HEIGHT
    if ratio > 2 or (ratio > 0.45 and not 0.8 < ratio < 1.25 and path.right - path.left > 20 * size * max(ratio, 1)):
        size *= ratio
        tall = _sample(ink, path, size / X_HEIGHT, HEIGHT + 2 * slack)
    scale = size / X_HEIGHT
    window = np.convolve(tall.sum(axis=1, dtype=np.float32), np.ones(X_HEIGHT), "valid")
    offset = int(window[CORE.start : CORE.start + 2 * slack + 1].argmax())
    pixels = tall[offset : offset + HEIGHT]

    _, labels, marks, _ = cv2.connectedComponentsWithStats((pixels > 0.8 * ink.threshold).view(np.uint8))
    top, bottom = marks[:, 1], marks[:, 1] + marks[:, 3]
    in_core = (top < CORE.stop + 2) & (bottom > CORE.start + 2)
    # Accents and apostrophes float above the small letters; the neighbouring lines reach in from outside.
    floats = (top > 0) & (bottom > CORE.start - 0.9 * X_HEIGHT) & (top < CORE.stop + 0.4 * X_HEIGHT)
    # In a typeface with very tall letters they reach the top too, but then nothing stands above them.
    ink_above = np.convolve(tall[max(0, offset - slack + 2)] > ink.threshold, np.ones(2 * X_HEIGHT), "full")[X_HEIGHT:]
    floats |= (bottom > X_HEIGHT // 4) & (bottom < CORE.start) & (ink_above[marks[:, 0].astype(np.intp)] == 0)
    own = in_core | floats
    own &= marks[:, 4] > 5
    own[0] = False
    kept = own[np.asarray(labels, np.intp)].view(np.uint8)
    pixels = pixels * cv2.dilate(kept, np.ones((7, 7), np.uint8)) * ((labels == 0) | kept)

    inked = np.flatnonzero(kept.any(axis=0))
    strips = []
    for run in np.split(inked, np.flatnonzero(np.diff(inked) > WIDEST_SPACE * X_HEIGHT) + 1) if len(inked) else ():
        start, stop = max(0, run[0] - 2), run[-1] + 3
        if kept[CORE, start:stop].any(axis=1).mean() > 0.5 or (
            stop - start > 0.7 * X_HEIGHT and len(inked) > 3 * len(run)
        ):
            left = path.left + start * scale
            baseline = path.middle(left) + (offset - slack + X_HEIGHT / 2) * scale
            strips.append(Strip(pixels[:, start:stop], left, float(baseline), size))
    return strips
