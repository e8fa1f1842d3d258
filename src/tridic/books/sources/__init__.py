"""Book records from feeds, MARC files, saved pages and tables."""

from tridic.books.sources.stream import stream_books, stream_records

__all__ = ["stream_books", "stream_records"]
