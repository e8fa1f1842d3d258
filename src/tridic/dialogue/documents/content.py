"""What a file holds for one page, before anything is recognised."""

from dataclasses import dataclass, field

import numpy as np

from tridic.dialogue.page import Box, PageText
from tridic.tables.formats.turns import Turn


@dataclass
class Content:
    turns: list[Turn] = field(default_factory=list)  # Of a transcript, which has no positions.
    typed: list[PageText] = field(default_factory=list)  # A PDF's text layer; two pages for a spread.
    slanted: str = ""  # Typed in another direction than the rest.
    image: bytes | np.ndarray | None = None  # A whole file's bytes, or pixels. The typed text is not drawn in it.
    regions: list[Box] = field(default_factory=list)  # The pictures within `image`, if the page also has typed text.
    shown: np.ndarray | None = None  # The page with its typed text, for an overlay.
    is_illustration: bool = False  # A picture among typed text, which need not have any text of its own.
