from .printing.pages import print_dialogues as print_dialogues
from .read import Reading as Reading
from .read import read_dialogues as read_dialogues
from .score import Score as Score
from .score import score_dialogues as score_dialogues

PHOTO_SUFFIXES: tuple[str, ...]
SCAN_SUFFIXES: tuple[str, ...]
