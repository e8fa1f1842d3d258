import numpy as np
import polars as pl
import pytest
from PIL import Image, ImageDraw, ImageFont

from tridic.dialogue.printing.fonts import PLAIN_FONT

TURNS = [
    ("Anna", "Good morning, how can I help you?", "greet"),
    (
        "Petr",
        "I would like to book a room for two nights in the old town, close to the river and the station.",
        "request",
    ),
    ("Anna", "Certainly.", "accept"),
    ("Petr", "Thank you very much.", "thank"),
]


@pytest.fixture(scope="session")
def turns():
    return pl.DataFrame(TURNS, ["speaker", "text", "act"], orient="row")


@pytest.fixture(scope="session")
def sheet():
    """Draw a small page without tridic's printer. An empty line is a gap; a tuple is (x, text)."""

    def draw(*lines, size=(900, 420), ink=20, paper=245):
        image = Image.new("L", size, paper)
        for number, line in enumerate(lines):
            x, text = line if isinstance(line, tuple) else (60, line)
            ImageDraw.Draw(image).text((x, 50 + 40 * number), text, ink, ImageFont.truetype(PLAIN_FONT, 28))
        return image

    return draw


@pytest.fixture(scope="session")
def set_page():
    """A page of lines as if recognised: a letter is 10 wide, a line 26 high, and the sheet 800 by 1100."""
    from tridic.dialogue.page import Line, PageText, Word

    def make(*texts, top=150):
        lines = []
        for number, text in enumerate(texts):
            words, x, baseline = [], 100, top + 26 * number
            for word in text.split(" "):
                if word:
                    words.append(Word(word, x, x + 10 * len(word)))
                x += 10 * len(word) + 10
            if words:
                lines.append(Line(words, baseline - 15, baseline + 5, baseline, 10))
        return PageText(lines, (800, 1100), np.eye(3))

    return make
