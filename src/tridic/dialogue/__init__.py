"""Dialogues on paper: printing transcripts, reading scans, and scoring what was read."""

from typing import Any

import lazy_loader

from tridic.arguments import exported
from tridic.errors import require_extra

SCAN_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".gif", ".jp2", ".pdf", ".docx")

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    if name in ("print_dialogues", "read_dialogues", "Reading"):
        require_extra("scan", "tesserocr", "cv2", "pypdfium2", "docx", "fpdf", "wordfreq", "sentencex")
    return exported(_load(name), name, globals())
