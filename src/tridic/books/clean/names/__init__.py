"""The people in an author field, however a shop or a library wrote them."""

from tridic.books.clean.names.lists import parse_authors
from tridic.books.clean.names.person import Name

__all__ = ["Name", "parse_authors"]
