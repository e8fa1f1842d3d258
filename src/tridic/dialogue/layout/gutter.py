"""Finding the blank band between two facing pages, or between two columns that nothing spans."""

import numpy as np

from tridic.dialogue.page import Box

_NARROWEST_GUTTER = 4  # In heights of a letter, as are the next two.
_NARROWEST_PAGE = 9
_NARROWEST_COLUMN = 22  # Wider than a column of names or times.
_ROW_STRIDE = 1 << 20


def find_gutter(points: np.ndarray, letter: float, sheet: Box) -> float | None:
    """The x of the gutter among (x, y) points of the ink of level text."""
    width, height = sheet.right - sheet.left, sheet.bottom - sheet.top
    cells = ((points[:, 0] - sheet.left) / letter).astype(int).clip(0, int(width / letter))
    ink = np.bincount(cells, minlength=int(width / letter) + 1)
    # Specks along the fold count as blank, but the end of one long line does not.
    in_one_letter = np.quantile(np.unique(_cell_numbers(points, letter), return_counts=True)[1], 0.75)
    blank = np.concatenate([[False], ink < 0.25 * in_one_letter, [False]])
    edges = np.flatnonzero(np.diff(blank))
    is_spread = width > 1.1 * height
    bands = [band for band in zip(edges[::2], edges[1::2], strict=True) if band[1] - band[0] >= _NARROWEST_GUTTER]
    middle = len(ink) / 2
    for start, stop in sorted(bands, key=lambda band: max(band[0] - middle, middle - band[1])):
        if max(start - middle, middle - stop) > 0.1 * len(ink):
            break
        left, right = points[cells < start], points[cells >= stop]
        narrowest, fewest_rows = (_NARROWEST_PAGE, 1) if is_spread else (_NARROWEST_COLUMN, 8)
        if _side_by_side(left, right, letter, narrowest, fewest_rows):
            return float(sheet.left + np.clip(middle, start + 2, stop - 2) * letter)
    return None


def _cell_numbers(points: np.ndarray, letter: float) -> np.ndarray:
    """The square of a letter's size that each point lies in, numbered row by row."""
    x, y = np.floor(points / letter).astype(np.int64).T
    return y * _ROW_STRIDE + x + _ROW_STRIDE // 2


def _side_by_side(left: np.ndarray, right: np.ndarray, letter: float, narrowest: int, fewest_rows: int) -> bool:
    """Whether both hold lines of text, at the same heights. In a chat, the two sides take turns."""
    rows = []
    for side in (left, right):
        heights, lengths = np.unique(np.unique(_cell_numbers(side, letter)) // _ROW_STRIDE, return_counts=True)
        if np.count_nonzero(lengths >= narrowest) < fewest_rows:
            return False
        rows.append(heights)
    shared = np.abs(rows[0][:, None] - rows[1]) <= 1
    return bool(max(shared.any(axis=0).mean(), shared.any(axis=1).mean()) > 0.4)
