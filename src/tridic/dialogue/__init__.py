"""Dialogues: reading transcripts and scans, printing them, and scoring what was read."""

from typing import Any

import lazy_loader

from tridic.arguments import exported
from tridic.errors import require_extra

PHOTO_SUFFIXES = (".png", ".jpg", ".jpeg", ".jfif", ".heic", ".heif", ".avif", ".bmp", ".webp", ".gif", ".jp2")
SCAN_SUFFIXES = (*PHOTO_SUFFIXES, ".tif", ".tiff", ".pdf", ".docx")

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    if name in ("print_dialogues", "read_dialogues", "Reading"):
        require_extra("scan", "tesserocr", "cv2", "pypdfium2", "pi_heif", "docx", "fpdf", "wordfreq", "sentencex")
    return exported(_load(name), name, globals())
