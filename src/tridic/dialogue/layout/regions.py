"""A page that has both typed text and pictures: what is read twice, what is a stamp, and what comes first."""

from dataclasses import replace
from itertools import groupby

import numpy as np

from tridic.dialogue.layout.margins import is_in_margin, is_page_number
from tridic.dialogue.page import Box, Line, PageText, mean_confidence

_LONGEST_STAMP = 2  # Lines.
_SURE = 0.8


def typed_cover(typed: list[PageText], shape: tuple[int, ...]) -> np.ndarray:
    """Which pixels of the page lie under typed lines. A scanner's own text layer covers nearly all of its ink."""
    covered = np.zeros(shape, bool)
    for page in typed:
        for line in page.lines:
            for word in line.words:
                slack = line.size / 2
                box = Box(word.left - slack, line.top - slack, word.right + slack, line.bottom + slack)
                left, top, right, bottom = np.clip(box.mapped(page.to_image), 0, max(shape)).astype(int)
                covered[top : bottom + 1, left : right + 1] = True
    return covered


def without_typed_lines(scanned: PageText, covered: np.ndarray) -> PageText:
    """What a scanner's text layer left out. Unsure lines among those are stains."""

    def is_typed(line: Line) -> bool:
        middles = [((word.left + word.right) / 2, line.baseline - line.size / 2, 1) for word in line.words]
        x, y = np.clip(middles @ scanned.to_image[:2].T, 0, np.array(covered.shape[::-1]) - 1).astype(int).T
        return bool(covered[y, x].mean() > 0.7)

    new = [line for line in scanned.lines if not is_typed(line) and mean_confidence(line.words) > _SURE]
    return replace(scanned, lines=[line for line in new if len(line.text) > 1])


def in_reading_order(typed: list[PageText], scanned: list[PageText]) -> tuple[list[PageText], list[str]]:
    """The blocks of both kinds from the top down, and the text of those that are stamps, logos or footers."""
    if not scanned or not typed:
        return [*typed, *scanned], []
    blocks, left_out = [], []
    for side in typed:
        pictures = [page for page in scanned if _holder(page, typed) is side]
        for block in _blocks(side, pictures):
            if not pictures or not _is_stamp(block, side, pictures):
                blocks.append(block)
            elif not is_page_number(text := " ".join(line.text for line in block.lines)):
                left_out.append(text)
    return blocks, left_out


def _holder(picture: PageText, typed: list[PageText]) -> PageText:
    """The side of a spread on which a picture lies."""
    left, _, right, _ = _seen_from(typed[0], picture, picture.lines[0]).box
    return typed[-1] if (left + right) / 2 > typed[0].paper.right else typed[0]


def _blocks(typed: PageText, pictures: list[PageText]) -> list[PageText]:
    """A picture stays whole, unless it only fills the gaps of a text layer that lies over it."""
    placed = [
        (top, typed, line)
        for top, line in zip(np.maximum.accumulate([line.top for line in typed.lines]), typed.lines, strict=True)
    ]
    start = bottom = -np.inf
    for picture in pictures:
        tops = [_seen_from(typed, picture, line).top for line in picture.lines]
        if min(tops) > bottom:  # Else it stands beside the one before.
            start = min(tops)
        bottom = max(tops)
        has_text_layer = sum(_lies_on(line, typed, picture) for line in typed.lines) > _LONGEST_STAMP
        placed += [
            (top if has_text_layer else start, picture, line) for top, line in zip(tops, picture.lines, strict=True)
        ]
    placed.sort(key=lambda item: item[0])
    runs = (list(run) for _, run in groupby(placed, key=lambda item: id(item[1])))
    return [replace(run[0][1], lines=[line for _, _, line in run]) for run in runs]


def _is_stamp(block: PageText, typed: PageText, pictures: list[PageText]) -> bool:
    lines = [_seen_from(typed, block, line) for line in block.lines]
    if len(lines) > _LONGEST_STAMP + 1:
        return False
    if block.language:  # A logo, unless the typed text is less still.
        return len(typed.lines) > len(lines) + _LONGEST_STAMP and all(is_in_margin(line, typed) for line in lines)
    on_pictures = [line for line in typed.lines if any(_lies_on(line, typed, picture) for picture in pictures)]
    over_a_scan = [id(line) for line in on_pictures] if len(on_pictures) <= _LONGEST_STAMP else []
    return all(
        is_in_margin(line, typed) or id(line) in over_a_scan or is_page_number(line.text) for line in block.lines
    )


def _lies_on(line: Line, typed: PageText, picture: PageText) -> bool:
    left, top, right, bottom = line.box.mapped(typed.to_image)
    sheet = picture.sheet or Box(0, 0, *picture.size)
    return sheet.left < (left + right) / 2 < sheet.right and sheet.top < (top + bottom) / 2 < sheet.bottom


def _seen_from(page: PageText, own: PageText, line: Line) -> Line:
    """The extent of a line in the positions of another page's lines."""
    left, top, right, bottom = line.box.mapped(np.linalg.inv(page.to_image) @ own.to_image)
    return Line([line.words[0]._replace(left=left, right=right)], top, bottom, bottom, line.size)
