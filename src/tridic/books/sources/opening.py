"""Opening a file, gzipped or not, and telling from its start what it holds."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Literal

from tridic.files import PathLike
from tridic.tables.byte_stream import byte_blocks
from tridic.tables.shards import format_suffix

Kind = Literal["xml", "page", "marc", "line marc", "table"]

_CHUNK_BYTES = 1 << 17
_HEAD_BYTES = 4096
_FIRST_TAG = re.compile(rb"(?:\s|<\?.*?\?>|<!--.*?-->)*+<(?:!doctype\s+)?([\w:.-]*)", re.I | re.S)
_MARC_LEADER = re.compile(rb"\s*\d{5}[a-z ]{3}.{2}22\d{5}.{3}45")
# Some field with its subfields, among lines that start with a field's tag.
_MARC_LINE = re.compile(
    rb"^(?:\d{9} |=)?(?:245|200)[ \t\d#_\\^-]{0,6}(?:L )?(?:\$\$?|\||\xe2\x80\xa1|\xc7\x82|\x1f)[a6]", re.M
)
_PAGE_NAME = re.compile(r"\.x?html?(\.gz)?$", re.I)
_SPREADSHEET_NAME = re.compile(r"\.(xls[xmb]?|ods)$", re.I)


def read_chunks(path: PathLike) -> Iterator[bytes]:
    """The unpacked bytes of a file, or of standard input for "-"."""
    name = os.fspath(path)
    with nullcontext(sys.stdin.buffer) if name == "-" else open(name, "rb") as file:
        for block in byte_blocks(file, name):
            yield from (block[start : start + _CHUNK_BYTES] for start in range(0, len(block), _CHUNK_BYTES))


def kind_of(path: PathLike) -> Kind:
    """Anything that is not recognised counts as a table, whose reader says what is wrong with it."""
    name = os.fspath(path)
    if name == "-" and not sys.stdin.isatty() and hasattr(sys.stdin.buffer, "peek"):
        head = sys.stdin.buffer.peek(_HEAD_BYTES)
    elif os.path.isfile(name) and not _SPREADSHEET_NAME.search(name):
        head = next(read_chunks(name), b"")[:_HEAD_BYTES]
    else:
        return "table"
    head = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")  # Enough to see through UTF-16 and its mark.
    tag = _FIRST_TAG.match(head)
    if tag:
        is_page = tag[1].lower() in (b"html", b"head", b"body", b"meta") or _PAGE_NAME.search(name)
        return "page" if is_page else "xml"
    if _MARC_LEADER.match(head):
        return "marc"
    if _MARC_LINE.search(head) and re.match(rb"\s*(?:###\s*)?=?(?:\d{3}|LDR|LAB|FMT)", head):
        return "line marc"
    if _PAGE_NAME.search(name):
        return "page"
    return "xml" if format_suffix(name) == ".xml" else "table"
