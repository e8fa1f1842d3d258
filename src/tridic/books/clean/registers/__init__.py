"""Registers that give one id and one preferred name to all the spellings of an author or a publisher."""

from tridic.books.clean.registers.matching import Matcher

__all__ = ["Matcher"]
