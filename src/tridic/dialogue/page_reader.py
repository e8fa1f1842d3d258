"""The work on one page, which runs on a thread here or on a Ray worker."""

import re
import unicodedata
from dataclasses import dataclass, field, replace

import numpy as np

from tridic.dialogue.documents.content import Content
from tridic.dialogue.documents.images import grey_pixels, open_image
from tridic.dialogue.documents.sources import SourcePage
from tridic.dialogue.layout.regions import in_reading_order, typed_cover, without_typed_lines
from tridic.dialogue.ocr.cleaning import find_ink
from tridic.dialogue.ocr.engine import Engine
from tridic.dialogue.ocr.languages import languages_to_try
from tridic.dialogue.ocr.mending import mend_words
from tridic.dialogue.ocr.recognition import find_language, recognise
from tridic.dialogue.overlay import preview
from tridic.dialogue.page import Box, PageText
from tridic.errors import InputError, MissingDependencyError
from tridic.messages import Message
from tridic.tables.formats.turns import Turn

# Tesseract picks among the shapes of an apostrophe at random, and models know the typed one.
_APOSTROPHES = str.maketrans("’‘", "''")
# It also reads a double quotation mark as two single ones.
_OPENING_QUOTE, _CLOSING_QUOTE = re.compile(r"^(?:['*“]['“]|\*\*)(?=\w|$)"), re.compile(r"(?<=[\w.,?!])(?:['”]'|'”)$")
_POINTS_OF_A_WORD = 100  # In `find_ink`'s sample.
_NO_TEXT = Message("picture-without-text", "no text was found in it")


@dataclass
class ReadPage:
    """`blocks` are in reading order: the two sides of a spread, or typed text and pictures."""

    name: str
    dialogue: str
    turns: list[Turn] = field(default_factory=list)
    blocks: list[PageText] = field(default_factory=list)
    is_spread: bool = False
    left_out: list[str] = field(default_factory=list)  # The text of stamps, headers and footers.
    unread_pictures: list[Message] = field(default_factory=list)  # Why each one among typed text gave nothing.
    preview: tuple[bytes, PageText] | None = None  # A JPEG, and the block by which it is turned.
    failure: Message | None = None


@dataclass(frozen=True)
class PageReader:
    language: str | None
    timeout: float
    raw: bool
    whitelist: str
    mend: bool
    previews: bool

    def __call__(self, source: SourcePage) -> ReadPage:
        content = source.content
        page = ReadPage(source.name, source.dialogue, content.turns, content.typed, failure=source.failure)
        page.is_spread = len(content.typed) == 2
        shown = content.shown
        try:
            if content.regions:
                self._add_regions(page, content)
            elif content.image is not None:
                shown = grey_pixels(open_image(content.image)) if isinstance(content.image, bytes) else content.image
                page.blocks = self._recognise(shown)
                page.is_spread = len(page.blocks) == 2
                if content.is_illustration and not page.blocks:
                    page.unread_pictures.append(_NO_TEXT)
        except (InputError, MissingDependencyError) as failure:
            if content.is_illustration:
                return replace(page, unread_pictures=[failure.message])
            if isinstance(failure, MissingDependencyError):
                raise
            return replace(page, failure=failure.message)
        page.left_out += filter(None, [content.slanted])
        if self.previews and shown is not None:
            frame = replace(page.blocks[0], lines=[]) if page.blocks else PageText([], shown.shape[::-1])
            page.preview = preview(shown, frame), frame
        for line in (line for block in page.blocks for line in block.lines):
            line.words = [
                word._replace(text=unicodedata.normalize("NFC", word.text), choices=()) for word in line.words
            ]
        return page

    def _add_regions(self, page: ReadPage, content: Content) -> None:
        assert isinstance(content.image, np.ndarray)
        covered, scanned = typed_cover(content.typed, content.image.shape), []
        for region in content.regions:
            try:
                scanned += self._read_region(content.image, region, covered)
            except (InputError, MissingDependencyError) as failure:
                if _is_only_stamped(content):
                    raise
                page.unread_pictures.append(failure.message)
        page.blocks, page.left_out = in_reading_order(content.typed, [block for block in scanned if block.lines])
        page.is_spread = len(page.blocks) == 2 and (page.is_spread or len(scanned) == 2 * len(content.regions))
        if any(block.unreadable for block in scanned):
            page.unread_pictures.append(_NO_TEXT)

    def _read_region(self, pixels: np.ndarray, region: Box, covered: np.ndarray) -> list[PageText]:
        left, top, right, bottom = map(int, region)
        picture, under_text = pixels[top:bottom, left:right], covered[top:bottom, left:right]
        has_text_layer = False
        if under_text.any() and (found := find_ink(picture)):
            ink, points = found
            x, y = np.minimum(points * ink.to_image[0, 0], np.array(picture.shape[::-1]) - 1).astype(int).T
            has_text_layer = under_text[y, x].mean() > 0.5
            if has_text_layer and np.count_nonzero(~under_text[y, x]) < _POINTS_OF_A_WORD:
                return []
        shift = np.array([[1, 0, left], [0, 1, top], [0, 0, 1]])
        blocks = [
            replace(
                block,
                size=pixels.shape[::-1],
                to_image=shift @ block.to_image,
                sheet=(block.sheet or Box(0, 0, *block.size)).mapped(shift),
            )
            for block in self._recognise(picture)
        ]
        return [without_typed_lines(block, covered) for block in blocks] if has_text_layer else blocks

    def _recognise(self, grey: np.ndarray) -> list[PageText]:
        languages = languages_to_try(self.language)
        with Engine(languages[0], self.timeout, self.whitelist, self.raw) as engine:
            if self.raw:
                engine.language = find_language(grey, engine, languages)
                lines = [line for block in engine.read_page(grey, one_block=bool(self.whitelist)) for line in block]
                blocks = [PageText(lines, grey.shape[::-1], language=engine.language)]
            else:
                blocks = recognise(grey, engine, languages)
        for block in blocks:
            for line in block.lines:
                line.words = [word._replace(text=_with_usual_quotes(word.text)) for word in line.words]
            if self.mend and block.language:
                mend_words(block.lines, block.language)
        return blocks


def _is_only_stamped(content: Content) -> bool:
    """Whether the page is a scan with no more typed text than a stamp or a number, and so fails with its picture."""
    return sum(len(page.lines) for page in content.typed) <= 2


def _with_usual_quotes(word: str) -> str:
    return _CLOSING_QUOTE.sub("”", _OPENING_QUOTE.sub("“", word.translate(_APOSTROPHES)))
