"""The work on one page, which runs on a thread here or on a Ray worker."""

import re
import unicodedata
from dataclasses import dataclass, replace

import numpy as np

from tridic.dialogue.documents.images import grey_pixels, open_image
from tridic.dialogue.documents.sources import SourcePage
from tridic.dialogue.ocr.engine import borrow_engine
from tridic.dialogue.ocr.mending import mend_words
from tridic.dialogue.ocr.recognition import recognise
from tridic.dialogue.page import PageText
from tridic.errors import InputError
from tridic.messages import Message

# Tesseract picks among the shapes of an apostrophe at random, and models know the typed one.
_APOSTROPHES = str.maketrans("’‘", "''")
# It also reads a double quotation mark as two single ones.
_OPENING_QUOTE, _CLOSING_QUOTE = re.compile(r"^(?:['*“]['“]|\*\*)(?=\w|$)"), re.compile(r"(?<=[\w.,?!])(?:['”]'|'”)$")


@dataclass
class ReadPage:
    name: str
    dialogue: str
    text: PageText
    recognised: bool = False
    preview: bytes | None = None
    failure: Message | None = None


@dataclass(frozen=True)
class PageReader:
    language: str
    timeout: float
    raw: bool
    whitelist: str
    mend: bool
    previews: bool

    def __call__(self, source: SourcePage) -> ReadPage:
        page = ReadPage(source.name, source.dialogue, source.text or PageText(), failure=source.failure)
        if source.image is not None:
            try:
                grey = grey_pixels(open_image(source.image)) if isinstance(source.image, bytes) else source.image
                if source.text is None:
                    page.text, page.recognised = self._recognise(grey), True
            except InputError as failure:
                return replace(page, failure=failure.message)
            if self.previews:
                from tridic.dialogue.overlay import preview

                page.preview = preview(grey, page.text)
        for line in page.text.lines:
            line.words = [word._replace(text=_tidy(word.text, page.recognised)) for word in line.words]
        if self.mend and page.recognised:
            mend_words(page.text.lines, self.language)
        return page

    def _recognise(self, grey: np.ndarray) -> PageText:
        with borrow_engine(self.language, self.timeout, self.whitelist, self.raw) as engine:
            if self.raw:
                blocks = engine.read_page(grey, one_block=bool(self.whitelist))
                return PageText([line for block in blocks for line in block], grey.shape[::-1])
            return recognise(grey, engine)


def _tidy(word: str, recognised: bool) -> str:
    if recognised:
        word = _CLOSING_QUOTE.sub("”", _OPENING_QUOTE.sub("“", word.translate(_APOSTROPHES)))
    return unicodedata.normalize("NFC", word)
