"""The people in an author field, however a shop or a library wrote them."""

from tridic.books.names.lists import parse_authors
from tridic.books.names.person import Name

__all__ = ["Name", "parse_authors"]
