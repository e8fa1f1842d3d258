"""Setting the categories of a shop's feed. Every other byte of the feed is copied as it is."""

import codecs
import gzip
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import Any
from xml.parsers import expat
from xml.sax.saxutils import escape

from tridic.books.sources import xml_stream
from tridic.books.sources.opening import kind_of, read_chunks
from tridic.books.sources.shop_feeds import ITEM_NAMES, item_spellings
from tridic.errors import InputError, UsageError
from tridic.files import PathLike, atomic_path, check_output

_GOOGLE = "http://base.google.com/ns/1.0"
_START_TAG = re.compile(r"""<(?:[^>"']|"[^"]*"|'[^']*')*>""")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_MISSING: Any = object()


def is_shop_feed(source: object) -> bool:
    """Whether `source` is the file of a Heureka, Zboží or Google feed."""
    if not isinstance(source, str | os.PathLike) or not os.path.isfile(source) or kind_of(source) != "xml":
        return False
    return xml_stream.XmlStream(read_chunks(source), os.fspath(source)).root in ITEM_NAMES


def write_categories(
    feed: PathLike, output: PathLike, categories: Iterable[str | None], *, encoding: str | None = None
) -> int:
    """Copy `feed` to `output` with one category for each item, in order, and return how many were set.

    None leaves an item as it is. The category goes into the item's first CATEGORYTEXT, or g:product_type in a Google
    feed; an item without one gets one.
    """
    if not is_shop_feed(feed):
        raise UsageError(f"{feed} is no Heureka, Zboží or Google feed, so it cannot be written back with categories")
    check_output(output, [feed])
    with ExitStack() as stack:
        if os.fspath(output) == "-":
            target: Any = sys.stdout.buffer
        else:
            target = stack.enter_context(stack.enter_context(atomic_path(output)).open("wb"))
        if os.fspath(output).lower().endswith(".gz"):
            target = stack.enter_context(gzip.GzipFile("", "wb", 6, target))
        rewriter = _Rewriter(os.fspath(feed), target, iter(categories), encoding)
        rewriter.copy(read_chunks(feed))
    return rewriter.changed


class _Rewriter:
    """Expat reports the byte at which each tag starts, so the feed is spliced and never serialised again."""

    def __init__(self, name: str, target: Any, categories: Iterator[str | None], encoding: str | None) -> None:
        self.changed = 0
        self._name, self._target, self._categories = name, target, categories
        self._codec = codecs.lookup(encoding).name.removesuffix("-sig") if encoding else None
        self._parser = expat.ParserCreate(self._codec)
        self._parser.XmlDeclHandler = self._declared
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end
        self._pending, self._written = bytearray(), 0  # What is read but not yet copied, and where it starts.
        self._depth = self._item_depth = self._item_start = 0
        self._item_names: list[str] = []
        self._category_name, self._new_tag = "", ""
        self._category_start: int | None = None
        self._category: tuple[str, int, int] | None = None

    def copy(self, chunks: Iterator[bytes]) -> None:
        blank, chunk = xml_stream.split_blank_start(next(chunks, b""))
        self._target.write(blank)
        self._codec = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}.get(chunk[:2], self._codec)
        try:
            while chunk:
                self._pending += chunk
                self._parser.Parse(chunk)
                if len(self._pending) > xml_stream.MAX_RECORD_BYTES:
                    raise xml_stream.too_long(self._name)
                chunk = next(chunks, b"")
            self._parser.Parse(b"", True)
        except expat.ExpatError as error:
            raise InputError(f"{self._name}: broken XML ({error}); export or download the file again") from error
        self._target.write(self._pending)
        if next(self._categories, _MISSING) is not _MISSING:
            raise InputError(f"{self._name} has fewer items than there are categories; did it change meanwhile?")

    def _declared(self, version: str, encoding: str | None, standalone: int) -> None:
        self._codec = self._codec or encoding

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > xml_stream.MAX_DEPTH:
            raise xml_stream.too_deep(self._name)
        if self._item_depth:
            is_category = self._depth == self._item_depth + 1 and xml_stream.local_name(tag) == self._category_name
            if is_category and self._category is None:
                self._category_start = self._parser.CurrentByteIndex
        elif self._depth == 1:
            self._learn_dialect(tag, attributes)
        elif tag.rpartition(":")[2] in self._item_names:
            self._item_depth, self._item_start = self._depth, self._parser.CurrentByteIndex

    def _learn_dialect(self, root: str, attributes: dict[str, str]) -> None:
        self._item_names = item_spellings(xml_stream.local_name(root))
        if xml_stream.local_name(root) == "shop":
            self._category_name = "categorytext"
            self._new_tag = root[: -len("shop")] + ("CATEGORYTEXT" if root.endswith("SHOP") else "categorytext")
        else:
            self._category_name = "product_type"
            prefixes = [name[6:] for name, value in attributes.items() if name[:6] == "xmlns:" and value == _GOOGLE]
            self._new_tag = f"{prefixes[0]}:product_type" if prefixes else f'g:product_type xmlns:g="{_GOOGLE}"'

    def _end(self, tag: str) -> None:
        if self._depth == self._item_depth:
            self._finish_item(tag, self._parser.CurrentByteIndex)
            self._item_depth, self._category = 0, None
        elif self._category_start is not None and self._depth == self._item_depth + 1:
            self._category = (tag, self._category_start, self._parser.CurrentByteIndex)
            self._category_start = None
        self._depth -= 1

    def _finish_item(self, item_tag: str, item_end: int) -> None:
        category = next(self._categories, _MISSING)
        if category is _MISSING:
            raise InputError(f"{self._name} has more items than there are categories; did it change meanwhile?")
        if category is not None:
            tag, start, end = self._category or (item_tag, self._item_start, item_end)
            self._target.write(self._take(start))
            codec = self._codec or "utf-8"
            edited = self._edit(tag, self._take(end).decode(codec), escape(_NOT_IN_XML.sub("", category)))
            self._target.write(edited.encode(codec, "xmlcharrefreplace"))
            self.changed += 1
        self._target.write(self._take(item_end))

    def _edit(self, tag: str, element: str, text: str) -> str:
        """`element` is the category, or else the item, from its start tag up to its end tag."""
        opening = next(_START_TAG.finditer(element))[0]
        if self._category:
            inside = text
        else:
            body = element[len(opening) :]
            indent, children = body[: len(body) - len(body.lstrip())], body.rstrip()
            added = f"<{self._new_tag}>{text}</{self._new_tag.partition(' ')[0]}>"
            inside = children + indent + added + body[len(children) :]
        return f"{opening[:-2]}>{inside}</{tag}>" if opening.endswith("/>") else opening + inside

    def _take(self, end: int) -> bytearray:
        taken = self._pending[: end - self._written]
        del self._pending[: end - self._written]
        self._written = end
        return taken
