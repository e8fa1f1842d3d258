"""Opening a file, gzipped or not, and telling from its start what it holds."""

import gzip
import os
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Literal

from tridic.errors import InputError
from tridic.files import PathLike

Kind = Literal["xml", "page", "marc", "table"]

_HEAD_BYTES = 4096
_FIRST_TAG = re.compile(rb"(?:\s|<\?.*?\?>|<!--.*?-->)*+<(?:!doctype\s+)?([\w:.-]*)", re.I | re.S)
_MARC_LEADER = re.compile(rb"\s*\d{5}[a-z]{2}[a-z ].{2}22\d{5}.{3}45")
_PAGE_NAME = re.compile(r"\.x?html?(\.gz)?$", re.I)
_SPREADSHEET_NAME = re.compile(r"\.(xls[xmb]?|ods)$", re.I)


@contextmanager
def open_bytes(path: PathLike) -> Iterator[Any]:
    """The unpacked bytes of a file, or of standard input for "-", as a stream that can `peek`."""
    with ExitStack() as stack:
        file: Any = sys.stdin.buffer if os.fspath(path) == "-" else stack.enter_context(open(path, "rb"))
        try:
            yield stack.enter_context(gzip.open(file)) if file.peek(2)[:2] == b"\x1f\x8b" else file
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{path} is a damaged or unfinished gzip file; download it again") from error


def kind_of(path: PathLike) -> Kind:
    """Anything that is not recognised counts as a table, whose reader says what is wrong with it."""
    name = os.fspath(path)
    if name == "-" and hasattr(sys.stdin.buffer, "peek"):
        head = sys.stdin.buffer.peek(_HEAD_BYTES)
    elif os.path.isfile(name) and not _SPREADSHEET_NAME.search(name):
        with open_bytes(name) as file:
            head = file.read(_HEAD_BYTES)
    else:
        return "table"
    head = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")  # Enough to see through UTF-16 and its mark.
    tag = _FIRST_TAG.match(head)
    if tag:
        is_page = tag[1].lower() in (b"html", b"head", b"body", b"meta") or _PAGE_NAME.search(name)
        return "page" if is_page else "xml"
    if _MARC_LEADER.match(head):
        return "marc"
    return "page" if _PAGE_NAME.search(name) else "table"
