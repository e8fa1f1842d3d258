"""Dialogues on paper: printing transcripts, reading scans, and scoring what was read."""

from typing import TYPE_CHECKING, Any

from tridic.errors import require_extra
from tridic.lazy import lazy_names

if TYPE_CHECKING:
    from tridic.dialogue.printing import print_dialogues
    from tridic.dialogue.reading import Reading, read_dialogues
    from tridic.dialogue.scoring import Score, score_dialogues

__all__ = ["SCAN_SUFFIXES", "Reading", "Score", "print_dialogues", "read_dialogues", "score_dialogues"]

SCAN_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".gif", ".jp2", ".pdf", ".docx")

_HOMES = {
    "print_dialogues": "printing",
    "Reading": "reading",
    "read_dialogues": "reading",
    "Score": "scoring",
    "score_dialogues": "scoring",
}
_find, __dir__ = lazy_names(__name__, _HOMES)


def __getattr__(name: str) -> Any:
    if _HOMES.get(name) in ("printing", "reading"):
        require_extra("scan", "tesserocr", "cv2", "pypdfium2", "docx", "fpdf", "wordfreq", "sentencex")
    return _find(name)
