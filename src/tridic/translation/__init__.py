"""Translating the text columns of a table, offline or through a service."""

from tridic.translation.pipeline import translate
from tridic.translation.summary import Summary, Translation

__all__ = ["Summary", "Translation", "translate"]
