"""Book records from feeds, MARC files, saved pages and tables."""

from tridic.books.sources.stream import list_files, source_label, stream_books, stream_records

__all__ = ["list_files", "source_label", "stream_books", "stream_records"]
