"""From a scan to straight ink on even paper. In an ink image, 0 is paper and 255 is black."""

from dataclasses import dataclass

import cv2
import numpy as np

from tridic.errors import InputError
from tridic.messages import Message

WORKING_PIXELS = 12_000_000  # Over A4 at 300 dpi; more only costs time.
LONGEST_SIDE = 20_000  # OpenCV's warps stop at 32,767.
FAINTEST_INK = 32
MAX_INK_SHARE = 0.4  # Dense bold print covers a quarter of a page.
MAX_MARKS = 60_000  # A newspaper page has about 30,000 letters.
_WHOLE_SHEET = 700  # Pixels; a smaller image may be a cutting, with text up to its edges.
_FEW_MARKS = 80
NOT_TEXT = Message(
    "page-not-text", "the page is too full of marks for text, so it is noise or a picture; scan it again"
)


@dataclass
class Ink:
    """`letter` is the rough height of a letter, and `to_image` the affine map (3 by 3) to the scan's pixels."""

    pixels: np.ndarray
    threshold: float
    letter: float
    to_image: np.ndarray


def find_ink(grey: np.ndarray) -> tuple[Ink, np.ndarray] | None:
    """The ink of a scan and a sample of (x, y) points of its letters; nothing for a blank page."""
    scale = min(1.0, (WORKING_PIXELS / grey.size) ** 0.5, LONGEST_SIDE / max(grey.shape))
    if min(grey.shape) * scale < 8:
        return None
    if scale < 1:
        grey = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    pixels = _even_out(_remove_dust(_dark_on_light(grey)))
    sample = pixels[::3, ::3]
    noise = 1.5 * float(np.median(cv2.absdiff(sample[::2, 1:], sample[::2, :-1])))
    if noise > 5:
        pixels = cv2.GaussianBlur(pixels, (0, 0), min(1.2, 0.45 + noise / 40))
    margin_y, margin_x = (length // 25 for length in sample.shape)
    inside = pixels[::3, ::3][margin_y : -margin_y or None, margin_x : -margin_x or None]
    otsu = cv2.threshold(inside, 0, 255, cv2.THRESH_OTSU)[0]
    threshold = float(np.clip(otsu, min(FAINTEST_INK + noise, 110), 110))

    cell = 2 if pixels.size > 3_000_000 else 1
    coarse = cv2.resize(pixels, None, fx=1 / cell, fy=1 / cell, interpolation=cv2.INTER_AREA)
    _, labels, marks, _ = cv2.connectedComponentsWithStats((coarse > threshold * (1.2 - 0.2 * cell)).view(np.uint8))
    width, height, area = marks[:, 2:].T * cell
    thickness = np.minimum(width, height)
    letters = (
        (thickness > 2 + cell) & (np.maximum(width, height) < 20 * thickness) & ~_near_edge(marks, coarse.shape, 0)
    )
    letters[0] = False
    if letters.sum() > MAX_MARKS or (area[1:].sum() > MAX_INK_SHARE * cell * coarse.size and min(coarse.shape) > 300):
        raise InputError(NOT_TEXT)
    if min(pixels.shape) > _WHOLE_SHEET:
        letters = _without_sheet_edges(letters, marks, coarse.shape)
    if not letters.any():
        return None
    letter = _typical(thickness[letters], area[letters])
    letters &= (thickness > 0.4 * letter) & (thickness < 5 * letter)
    step = max(1, round(letter / 8 / cell))
    corners = np.argwhere(letters[labels[::step, ::step]])[:, ::-1] * step * cell
    points = corners + np.random.default_rng(0).random(corners.shape) * step * cell  # Hides the pixel grid.
    return Ink(pixels, threshold, letter, np.diag([1 / scale, 1 / scale, 1])), points.astype(np.float32)


def text_angle(points: np.ndarray, letter: float, around: float | None = None) -> float:
    """The direction of the lines in degrees, up to a half turn: the one along which the ink piles up in rows."""
    rng = np.random.default_rng(0)

    def sharpest(angles: np.ndarray, sample_size: int, cell: float) -> float:
        sample = points[rng.integers(len(points), size=sample_size)]
        radians = np.radians(angles, dtype=np.float32)
        across = np.outer(np.cos(radians) / cell, sample[:, 1]) - np.outer(np.sin(radians) / cell, sample[:, 0])
        rows = (across - across.min(axis=1, keepdims=True)).astype(np.int32)
        length, lag = int(rows.max()) + 1, round(letter / cell)
        piles = np.pad([np.bincount(row, minlength=length) for row in rows], ((0, 0), (lag, lag)))
        return float(angles[np.square(piles[:, lag:] - piles[:, :-lag]).sum(axis=1).argmax()])

    coarse = np.arange(-45, 135, 1.0) if around is None else around + np.arange(-10, 10.5, 1.0)
    rough = sharpest(coarse, 3000, letter / 2)
    # A word or two has no direction to speak of.
    if np.ptp(points, axis=0).max() < 12 * letter:
        return around or 0.0
    return sharpest(rough + np.arange(-1, 1.05, 0.1), 12_000, letter / 4)


def straighten(ink: Ink, points: np.ndarray, angle: float) -> Ink:
    """The ink turned so that lines at `angle` are level, cut to the text, without rules, blots and dust."""
    if abs(angle - (quarter := 90 * round(angle / 90))) < 0.15:
        angle = quarter
    turn = cv2.getRotationMatrix2D((0, 0), angle, 1)
    level = cv2.transform(points[None], turn)[0]
    low, high = np.floor(level.min(axis=0) - 4 * ink.letter), level.max(axis=0) + 4 * ink.letter
    turn[:, 2] = -low
    size = (high - low).astype(int).tolist()
    pixels = cv2.warpAffine(ink.pixels, turn, size, flags=cv2.INTER_NEAREST if angle == quarter else cv2.INTER_CUBIC)
    _erase_all_but_letters(pixels, ink.threshold, ink.letter)
    letter = x_height(pixels > ink.threshold, ink.letter)
    return Ink(pixels, ink.threshold, letter, ink.to_image @ np.linalg.inv(np.vstack([turn, (0, 0, 1)])))


def x_height(mask: np.ndarray, guess: float) -> float:
    """The height of small letters: once the gaps within words are filled, most columns of ink are that high."""
    for _ in range(2):
        filled = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_CLOSE, np.ones((1, round(1.1 * guess) | 1), np.uint8))
        columns = np.pad(filled[:, :: max(1, round(guess / 2))].T, ((0, 0), (1, 1))).ravel()
        edges = np.flatnonzero(columns[1:] != columns[:-1])
        runs = edges[1::2] - edges[::2]
        runs = runs[runs > 0.3 * guess]
        if not len(runs):
            break
        before, guess = guess, float(np.quantile(runs, 0.4, weights=runs, method="inverted_cdf"))
        if guess > 0.8 * before:
            break
    return max(guess, 3.0)


def _dark_on_light(grey: np.ndarray) -> np.ndarray:
    """Invert light letters on a dark ground, but not a light page on a dark desk."""
    small = cv2.resize(grey, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_NEAREST)
    if np.median(small) > 110:
        return grey
    detail = small.astype(np.float32) - cv2.medianBlur(small, 15)
    return 255 - grey if (detail**3).sum() > 0 else grey


def _remove_dust(grey: np.ndarray) -> np.ndarray:
    """Salt and pepper: replace only the pixels that stand out, since a full median filter eats thin strokes."""
    median = cv2.medianBlur(grey, 3)
    outliers = cv2.absdiff(grey, median) > 80
    if np.count_nonzero(outliers & (median > 100)) < grey.size / 2000:
        return grey
    # Hairlines of a black-and-white scan stand out too, but lie near other ink.
    x, y = cv2.findNonZero(outliers.view(np.uint8)).reshape(-1, 2).T
    tiles = np.bincount(y * 24 // grey.shape[0] * 24 + x * 24 // grey.shape[1], minlength=24 * 24)
    return np.where(outliers, median, grey) if np.quantile(tiles, 0.1) > grey.size / tiles.size / 4000 else grey


def _even_out(grey: np.ndarray) -> np.ndarray:
    """Divide by the brightness of the paper. Whatever is dark and wider than a stroke counts as paper too."""
    small = cv2.resize(grey, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    reach = max(7, max(small.shape) // 70) | 1
    paper = cv2.morphologyEx(small, cv2.MORPH_CLOSE, np.ones((reach, reach), np.uint8))
    # Along the paper's edge, in black areas and in dark pictures the division would make ink of noise.
    paper, black = cv2.erode(paper, np.ones((3, 3), np.uint8)), 0.25 * np.quantile(paper[::4, ::4], 0.9)
    pictures = (cv2.blur(small, (2 * reach, 2 * reach)) < 1.3 * black).view(np.uint8)
    paper[(paper < black) | (cv2.dilate(pictures, np.ones((reach + 2, reach + 2), np.uint8)) > 0)] = 0
    paper = cv2.resize(paper, grey.shape[::-1])
    return cv2.divide(cv2.subtract(paper, grey), paper, scale=255)


def _near_edge(marks: np.ndarray, shape: tuple[int, ...], share: float) -> np.ndarray:
    starts, size = marks[:, :2], np.array(shape[::-1])
    return (np.minimum(starts, size - starts - marks[:, 2:4]) <= share * size).any(axis=1)


def _without_sheet_edges(letters: np.ndarray, marks: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """On a page of a word or two, the shadows of the sheet's edges would outweigh the text."""
    letters = letters & (marks[:, 2:4].max(axis=1) < max(shape) / 3)
    inside = letters & ~_near_edge(marks, shape, 0.05)
    return inside if letters.sum() < _FEW_MARKS and inside.sum() >= letters.sum() - 8 else letters


def _typical(lengths: np.ndarray, areas: np.ndarray) -> float:
    """A median in which neither many specks nor one blot prevail."""
    return float(np.quantile(lengths, 0.5, weights=np.sqrt(areas), method="inverted_cdf"))


def _erase_all_but_letters(pixels: np.ndarray, threshold: float, letter: float) -> None:
    mask = (pixels > threshold).view(np.uint8)
    # Outlines are found several times sooner than components, and on most pages they show nothing to erase.
    outlines = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    width, height = np.array([cv2.boundingRect(outline)[2:] for outline in outlines]).reshape(-1, 2).T
    if ((width > 12 * letter) | (height > 6 * letter)).any():
        # Rules go first, so that the letters that touch them stay.
        thick = cv2.dilate(mask, np.ones((2, 2), np.uint8))
        for shape in ((1, round(10 * letter) | 1), (round(6 * letter) | 1, 1)):
            rules = cv2.morphologyEx(thick, cv2.MORPH_OPEN, np.ones(shape, np.uint8), borderValue=(0,))
            if rules.any():
                _erase_rule(pixels, rules, vertical=shape[1] == 1)
    elif not _is_no_letter(width, height, letter).any():
        return
    _, labels, marks, _ = cv2.connectedComponentsWithStats((pixels > threshold).view(np.uint8))
    width, height = marks[:, 2:4].T
    junk = _is_no_letter(width, height, letter)
    junk[0] = False
    for label in np.flatnonzero(junk):
        left, top = np.maximum(marks[label, :2] - 3, 0)
        window = np.s_[top : top + height[label] + 6, left : left + width[label] + 6]
        pixels[window][cv2.dilate((labels[window] == label).view(np.uint8), np.ones((5, 5), np.uint8)) > 0] = 0


def _is_no_letter(width: np.ndarray, height: np.ndarray, letter: float) -> np.ndarray:
    sliver = (height > 3.5 * letter) & (width < letter) | (width > 8 * letter) & (height < 0.5 * letter)
    return (height > 7 * letter) | sliver


def _erase_rule(pixels: np.ndarray, rules: np.ndarray, vertical: bool) -> None:
    """Where a stroke crosses a rule, the ink on both sides is joined again."""
    across = np.ones((1, 3) if vertical else (3, 1), np.uint8)
    covered = cv2.dilate(rules, across) > 0
    pixels[covered] = 0
    bridged = cv2.morphologyEx(pixels, cv2.MORPH_CLOSE, across, iterations=4)
    pixels[covered] = bridged[covered]
