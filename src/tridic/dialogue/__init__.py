"""Dialogues on paper: printing transcripts, reading scans, and scoring what was read."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from tridic.errors import require_extra

if TYPE_CHECKING:
    from tridic.dialogue.printing import print_dialogues
    from tridic.dialogue.reading import Reading, read_dialogues
    from tridic.dialogue.scoring import Score, score_dialogues

__all__ = ["SCAN_SUFFIXES", "Reading", "Score", "print_dialogues", "read_dialogues", "score_dialogues"]

SCAN_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".gif", ".jp2", ".pdf", ".docx")

_MODULES = {
    "print_dialogues": "printing",
    "Reading": "reading",
    "read_dialogues": "reading",
    "Score": "scoring",
    "score_dialogues": "scoring",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if _MODULES[name] != "scoring":
        require_extra("scan", "tesserocr", "cv2", "pypdfium2", "docx", "fpdf", "wordfreq", "sentencex")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
