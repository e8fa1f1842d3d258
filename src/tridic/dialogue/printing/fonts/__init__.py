"""The fonts that need no installing. Both cover Czech and German."""

from importlib.metadata import distribution
from pathlib import Path

SCRIPT_FONT = Path(__file__).parent / "KaushanScript-Regular.otf"
PLAIN_FONT = Path(str(distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf")))
