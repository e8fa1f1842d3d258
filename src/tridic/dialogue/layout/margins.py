"""Dropping what is printed around the text: line numbers, page numbers, running heads and stamps."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, takewhile
from statistics import median

from rapidfuzz.fuzz import ratio

from tridic.dialogue.page import Box, Line, PageText

_NUMBER = re.compile(r"[(\[]?(\d{1,5})[.):\]]?")
_PAGE_NUMBER = re.compile(
    r"(?i)\W*(?P<word>(page|p|strana|stránka|str|seite|s)\W*)?\d{1,4}(\W*(/|of|z|ze|von)\W*\d+)?\W*"
)
_MARGIN = 0.08  # The share of a sheet's height in which no body text stands.
_DEEPEST_HEAD = 3


def without_line_numbers(page: PageText, expected: bool) -> PageText:
    """Rising numbers that open most lines, or stand left of the text, are dropped with their misread fellows.

    Where they are `expected`, as after a page that had them, one is enough. A page without them comes back as it is.
    """
    numbered = {id(line): int(found[1]) for line in page.lines if (found := _NUMBER.fullmatch(line.words[0].text))}
    steps = [later - earlier for earlier, later in pairwise(numbered.values())]
    before_text = [line for line in page.lines if id(line) in numbered and len(line.words) > 1]
    gaps = [line.words[1].left - line.words[0].right - 1.8 * line.size for line in before_text]
    in_own_column = bool(gaps) and median(gaps) > 0
    fewest, rising = ((1 if expected else 2), 0.3) if in_own_column else (3, 0.6)
    if len(before_text) < fewest or sum(0 < step <= 10 for step in steps) < rising * len(steps):
        return page

    margin = median(line.words[0].right for line in before_text)
    in_margin = [line for line in page.lines if id(line) not in numbered and line.box.left < margin]
    if len(in_margin) > 0.6 * len(numbered):
        return page

    def without_number(line: Line) -> Line:
        first = line.words[0]
        words = line.words[1:] if id(line) in numbered and first.left < margin else line.words
        return replace(line, words=[word for word in words if word.left > margin or word.right > margin + line.size])

    lines = [without_number(line) for line in page.lines]
    return replace(page, lines=[line for line in lines if line.words])


def without_running_lines(page: PageText, neighbours: Sequence[PageText]) -> tuple[PageText, list[str]]:
    """The page without its number, its stamps, and the lines outside the body that its neighbours repeat.

    Also gives the text of what was left out, but for the number.
    """
    lines, left_out = page.lines, []
    for from_end in (False, True):
        inward = lines[::-1] if from_end else lines
        others = [
            (line, other)
            for other in neighbours
            for line in (other.lines[-_DEEPEST_HEAD:] if from_end else other.lines[:_DEEPEST_HEAD])
        ]
        dropped = 0
        while dropped < min(_DEEPEST_HEAD, len(inward)) and _is_header_or_footer(inward[dropped:], page, others):
            dropped += 1
        left_out += [line.text for line in inward[:dropped] if not is_page_number(line.text)]
        lines = inward[dropped:][::-1] if from_end else inward[dropped:]
    return replace(page, lines=lines), left_out


def is_page_number(text: str) -> bool:
    return bool(_PAGE_NUMBER.fullmatch(text))


def is_in_margin(line: Line, page: PageText) -> bool:
    return not _MARGIN < _height_on_sheet(line, page) < 1 - _MARGIN


def _is_header_or_footer(inward: list[Line], page: PageText, others: list[tuple[Line, PageText]]) -> bool:
    """Whether the outermost of the lines is no part of the text. Many a dialogue opens with "hello" or ends in "42"."""
    line, body = inward[0], inward[1:]
    gaps = [abs(later.baseline - earlier.baseline) for earlier, later in pairwise(inward)]
    off_the_left = bool(body) and min(abs(line.box.left - other.box.left) for other in body) > 6 * line.size
    past_a_gap = len(gaps) > 2 and gaps[0] > 1.2 * sorted(gaps[1:])[int(0.9 * (len(gaps) - 2))]
    height = _height_on_sheet(line, page)
    in_margin = is_in_margin(line, page)
    if number := _PAGE_NUMBER.fullmatch(line.text):
        return bool(number["word"]) or off_the_left or past_a_gap or (in_margin and not body)
    if in_margin and _is_stamp(inward, page):
        return True
    if not (off_the_left or past_a_gap or (in_margin and len(line.words) > 1)):
        return False
    return any(
        abs(_height_on_sheet(other, its_page) - height) < 0.03
        and ratio(_without_digits(line), _without_digits(other)) >= 75
        # In the body's own place, only a changing page number gives a head away.
        and (
            off_the_left
            or past_a_gap
            or not _MARGIN * 0.8 < height < 1 - _MARGIN * 0.8
            or _digits(line) != _digits(other)
        )
        for other, its_page in others
    )


def _is_stamp(inward: list[Line], page: PageText) -> bool:
    """Whether the outermost line, or the two or three there, stand far from the body and are set unlike it."""
    stamp = list(takewhile(lambda line: is_in_margin(line, page), inward[:_DEEPEST_HEAD]))
    if len(body := inward[len(stamp) :]) < 2:
        return False
    size, pitch = median(line.size for line in body), median(abs(b.baseline - a.baseline) for a, b in pairwise(body))
    is_apart = abs(body[0].baseline - stamp[-1].baseline) > 3 * pitch
    is_aligned = min(abs(stamp[0].box.left - line.box.left) for line in body) < 2 * size
    middles = [(box.left + box.right) / 2 for box in (stamp[0].box, Box.around(line.box for line in body))]
    is_title = stamp[0].baseline < body[0].baseline and abs(middles[0] - middles[1]) < 3 * size
    return is_apart and not is_title and not (is_aligned and stamp[0].size > 0.85 * size)


def _height_on_sheet(line: Line, page: PageText) -> float:
    paper = page.paper
    return (line.baseline - paper.top) / (paper.bottom - paper.top)


def _without_digits(line: Line) -> str:
    return re.sub(r"[\W\d]", "", line.text.lower())


def _digits(line: Line) -> list[str]:
    return re.findall(r"\d+", line.text)
