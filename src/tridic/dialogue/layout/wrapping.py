"""Which lines of a page only continue the line above, judged by how the page is set."""

from collections.abc import Sequence
from itertools import compress, groupby, pairwise
from statistics import median

from tridic.dialogue.page import Line, PageText
from tridic.tables.formats.turns import SENTENCE_END

_LOOSE_PITCH = 1.75  # In heights of a line's letters; single spacing is about 1.3.
_WIDER_GAP = 1.17
_SHORTEST_WRAP = 30  # Characters.


class Wrapping:
    """`wrapped[i]` says that line i continues line i - 1. For the first line, ask `continues`.

    `may_wrap[i]` says only that line i - 1 is long enough to go on, which settles it where turns are marked.
    `line_width` is that of wrapped lines, in heights of a letter. A page with too few of them takes the one before's.
    """

    def __init__(self, page: PageText, line_width: float | None = None) -> None:
        self.line_width = line_width
        self._page, self._lines = page, page.lines
        self.wrapped = [False] * len(page.lines)
        self.may_wrap = list(self.wrapped)
        self._start_indent: float | None = None
        if not page.lines:
            return
        self._margins = _margins(page, line_width)
        pairs = list(pairwise(page.lines))
        full = [self._is_full(above, below) for above, below in pairs]
        if within_turns := _within_spaced_turns(pairs):
            close, listed = within_turns, False
            full = [a or b for a, b in zip(full, close, strict=True)]
        else:
            close, listed = self._spacing(pairs, full)
        self._start_indent = self._find_start_indent(pairs, full, close)
        longest = max(len(line.text) for line in page.lines)
        punctuated = sum(map(ends_sentence, page.lines)) > len(page.lines) / 2
        for index, (above, below) in enumerate(pairs):
            mid_sentence = full[index] and not _between_sentences(above, below)
            is_long = full[index] or len(above.text) + len(below.words[0].text) > max(0.7 * longest, _SHORTEST_WRAP)
            self.may_wrap[index + 1] = mid_sentence or (close[index] and is_long)
            if not close[index]:
                # Where utterances end in full stops, the lack of one outweighs the spacing.
                self.wrapped[index + 1] = punctuated and mid_sentence and below.text[0].islower()
                continue
            if _is_broken_word(above, below):
                wraps = True
            elif below.baseline < above.baseline:
                wraps = full[index] and below.text[0].islower()
            elif self._start_indent is not None:
                wraps = not self._at_start_indent(below) and (full[index] or not _between_sentences(above, below))
            elif listed:
                wraps = full[index] and not _between_sentences(above, below)
            else:
                wraps = full[index] or (len(above.text) > 20 and not _between_sentences(above, below))
            self.wrapped[index + 1] = wraps
        widths = [(line.box.right - line.box.left) / line.size for line in compress(page.lines, self.wrapped[1:])]
        if len(widths) >= 3:
            self.line_width = max(widths)

    def continues(self, earlier: "Wrapping") -> bool:
        """Whether this page's first line goes on from the last line of the `earlier` page."""
        above, below, paper = earlier._lines[-1], self._lines[0], earlier._page.paper
        if above.baseline < paper.top + 0.7 * (paper.bottom - paper.top):
            return False
        if self._start_indent is not None:
            return not self._at_start_indent(below)
        return _is_broken_word(above, below) or (
            earlier._is_full(above, below) and not _between_sentences(above, below)
        )

    def _is_full(self, line: Line, following: Line) -> bool:
        """Whether the following line's first word would not have fitted on this one."""
        left, right = self._margins[id(line)]
        word = following.words[0]
        needed = (word.right - word.left) * line.size / following.size
        return line.box.right + needed + 2 * line.size > right and line.box.right - left > 0.5 * (right - left)

    def _spacing(self, pairs: list[tuple[Line, Line]], full: list[bool]) -> tuple[list[bool], bool]:
        """Which pairs are no further apart than wrapped lines, and whether new utterances often stand that close."""
        height = median(line.bottom - line.top for line in self._lines) or 1
        pitches = [(below.baseline - above.baseline) / height for above, below in pairs]
        after_full = [pitch for pitch, is_full in zip(pitches, full, strict=True) if is_full and pitch > 0.7]
        if not after_full:
            return [pitch < 0 for pitch in pitches], True
        closest = [pitch for pitch in after_full if pitch < _WIDER_GAP * min(after_full)]
        # A few closer lines on a single-spaced page are a caption or a footnote.
        stray = len(closest) < 0.2 * len(after_full) and median(after_full) < _LOOSE_PITCH
        wrap_pitch = median(after_full if stray else closest)
        close = [pitch < _WIDER_GAP * wrap_pitch for pitch in pitches]
        close_and_full = sum(a and b for a, b in zip(close, full, strict=True))
        listed = close_and_full < 0.6 * sum(close)
        # Where every utterance has its own line and a gap, the longest line looks full by chance.
        by_chance = listed and close_and_full < max(3, 0.25 * len(pairs))
        whole_sentences = sum(_between_sentences(*pair) for pair in pairs) > 0.8 * len(pairs)
        if wrap_pitch > _LOOSE_PITCH and (by_chance or whole_sentences):
            return [False] * len(pairs), True
        return close, listed

    def _find_start_indent(self, pairs: list[tuple[Line, Line]], full: list[bool], close: list[bool]) -> float | None:
        """The indent of first lines, if it differs from that of wrapped lines, as in books and plays."""
        wraps = [a and b for a, b in zip(full, close, strict=True)]
        starts = [self._indent(below) for (_, below), wrap in zip(pairs, wraps, strict=True) if not wrap]
        others = [self._indent(below) for (_, below), wrap in zip(pairs, wraps, strict=True) if wrap]
        if not starts or not others:
            return None
        start = sorted(starts)[(len(starts) - 1) // 2]
        return start if abs(start - median(others)) > 1.3 and start < 12 else None

    def _at_start_indent(self, line: Line) -> bool:
        return abs(self._indent(line) - (self._start_indent or 0)) < 1

    def _indent(self, line: Line) -> float:
        return (line.box.left - self._margins[id(line)][0]) / line.size


def _within_spaced_turns(pairs: list[tuple[Line, Line]]) -> list[bool] | None:
    """Which pairs of lines stand close, if the page plainly sets its turns apart by wider gaps.

    Text wrapped by a count of characters is ragged and may stop far from the margin, so here a line is measured
    only against the others of its paragraph.
    """
    pitches = [(below.baseline - above.baseline) / max(above.size, below.size) for above, below in pairs]
    if not pitches or min(pitches) <= 0:
        return None
    narrowest = median(pitch for pitch in pitches if pitch < 1.3 * min(pitches))
    close = [pitch < _WIDER_GAP * narrowest for pitch in pitches]
    runs = [
        [pair for pair, _ in run]
        for is_close, run in groupby(zip(pairs, close, strict=True), key=lambda item: item[1])
        if is_close
    ]
    could_wrap = []
    for run in runs:
        longest = max(_SHORTEST_WRAP, *(len(line.text) for pair in run for line in pair))
        could_wrap += [len(above.text) + len(below.words[0].text) > 0.8 * longest for above, below in run]
    whole_sentences = sum(_between_sentences(*pair) for run in runs for pair in run)
    is_spaced = not all(close) and sum(could_wrap) >= 0.9 * len(could_wrap) and whole_sentences < 0.6 * len(could_wrap)
    return close if is_spaced else None


def _margins(page: PageText, line_width: float | None) -> dict[int, tuple[float, float]]:
    """The left and right edge of each line's column. A new column begins where the lines go back up."""
    columns: list[list[Line]] = [[page.lines[0]]]
    for above, below in pairwise(page.lines):
        if below.baseline < above.baseline:
            columns.append([])
        columns[-1].append(below)
    margins: dict[int, tuple[float, float]] = {}
    for column in columns:
        left, right = min(line.box.left for line in column), max(line.box.right for line in column)
        if len(columns) == 1 and not _share_right_edge(column, right):
            # No line may have reached the margin, which is seldom much wider than the left one.
            paper = page.paper
            guess = paper.right - 1.5 * (left - paper.left) - 0.05 * (paper.right - paper.left)
            right = max(right, min(guess, left + line_width * column[0].size) if line_width else guess)
        margins |= {id(line): (left, right) for line in column}
    return margins


def _share_right_edge(lines: Sequence[Line], right: float) -> bool:
    return sum(len(line.words) > 3 and line.box.right > right - 8 * line.size for line in lines) >= 3


def ends_sentence(line: Line) -> bool:
    return bool(SENTENCE_END.search(line.words[-1].text))


def _between_sentences(above: Line, below: Line) -> bool:
    return ends_sentence(above) and not below.text[0].islower()


def _is_broken_word(above: Line, below: Line) -> bool:
    return len(above.words) > 2 and breaks_word(above.words[-1].text, below.words[0].text)


def breaks_word(last: str, first: str) -> bool:
    """Whether a line's last word and the next line's first are the halves of one."""
    return len(last) > 2 and last[-1] in "-\u00ad‐" and last[-2].isalpha() and first[0].islower()
