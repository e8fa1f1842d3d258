"""Setting categories and parameters in a shop's feed, in its platform's form. Every other byte is copied as it is."""

import codecs
import gzip
import html
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast
from xml.parsers import expat

from tridic.books.schema.categories import category_key, is_unsorted, is_within, levels
from tridic.books.sources import xml_stream
from tridic.books.sources.opening import kind_of, read_chunks
from tridic.books.sources.shop_feeds import GOOGLE, SHOPTET, Platform, item_spellings, platform_of
from tridic.errors import InputError, UsageError
from tridic.files import PathLike, atomic_path, check_output
from tridic.tables.options import source_name
from tridic.text.accents import fold

_GOOGLE = "http://base.google.com/ns/1.0"
_START_TAG = re.compile(rb"""<(?:[^>"']|"[^"]*"|'[^']*')*>""")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_CDATA = re.compile(r"<!\[CDATA\[(.*?)\]\]>", re.S)
_ID_ATTRIBUTE = re.compile(rb"""\s+id\s*=\s*(?:"[^"]*"|'[^']*')""")


class Edit(NamedTuple):
    """What to set in one item."""

    categories: Sequence[str] = ()  # The first replaces the item's main category, and the others are added.
    parameters: Mapping[str, Sequence[str]] = {}  # Added where the item has no parameter of that name.
    corrections: Mapping[str, Sequence[str]] = {}  # Parameters that also replace the item's own.


class Change(NamedTuple):
    item: int  # From 0.
    field: str  # "category", or a parameter's name.
    before: str
    after: str


def is_shop_feed(source: object, encoding: str | None = None) -> bool:
    """Whether `source` is the file of a Heureka, Zboží, Google or Shoptet feed."""
    if not isinstance(source, str | os.PathLike) or not os.path.isfile(source) or kind_of(source) != "xml":
        return False
    return platform_of(xml_stream.XmlStream(read_chunks(source), os.fspath(source), encoding)) is not None


def require_shop_feed(source: object, encoding: str | None = None) -> None:
    if not is_shop_feed(source, encoding):
        raise UsageError(
            "no-shop-feed",
            "{feed} is no Heureka, Zboží, Google or Shoptet feed, so it cannot be written back; "
            "end the output in .xlsx or .csv",
            feed=source_name(source),
        )


def write_feed(feed: PathLike, output: PathLike, edits: Iterable[Edit], *, encoding: str | None = None) -> list[Change]:
    """Copy `feed` to `output` with one edit for each item, in order, and return what has changed."""
    require_shop_feed(feed, encoding)
    check_output(output, [feed])
    stream = xml_stream.XmlStream(read_chunks(feed), os.fspath(feed), encoding)
    with ExitStack() as stack:
        if os.fspath(output) == "-":
            target: Any = sys.stdout.buffer
        else:
            target = stack.enter_context(stack.enter_context(atomic_path(output)).open("wb"))
        if os.fspath(output).lower().endswith(".gz"):
            target = stack.enter_context(gzip.GzipFile("", "wb", 6, target))
        copier = _Copier(stream, iter(edits), target.write)
        copier.copy(read_chunks(feed))
    return copier.changes


@dataclass(slots=True)
class _Node:
    """An element as places in the feed: its start tag begins at `start`, and its end tag at `end`."""

    tag: str
    start: int
    end: int = 0
    children: list["_Node"] = field(default_factory=list)

    def named(self, name: str) -> list["_Node"]:
        return [child for child in self.children if xml_stream.local_name(child.tag) == name.lower()]


class _Item:
    """The bytes of one item, up to its end tag, and the replacements to make in them."""

    def __init__(self, node: _Node, data: bytes) -> None:
        self.node, self._data = node, data
        self._splices: list[tuple[int, int, bytes]] = []
        self._added: dict[int, tuple[_Node, list[str]]] = {}

    def text(self, node: _Node) -> str:
        parts = _CDATA.split(self._bytes(node)[len(self._opening(node)) :].decode())
        return "".join(part if place % 2 else html.unescape(part) for place, part in enumerate(parts)).strip()

    def set_text(self, node: _Node, text: str) -> None:
        # Shoptet would go by the id of the old category, and not by the new name.
        self._fill(node, _ID_ATTRIBUTE.sub(b"", self._opening(node)), _escaped(text).encode())

    def remove(self, node: _Node) -> None:
        end = node.end if self._opening(node).endswith(b"/>") else self._after(b">", node.end)
        self._splices.append((node.start - len(self._indent(node)), end, b""))

    def insert_before(self, node: _Node, element: str) -> None:
        self._splices.append((node.start, node.start, element.encode() + self._indent(node)))

    def append(self, parent: _Node, element: str) -> None:
        self._added.setdefault(parent.start, (parent, []))[1].append(element)

    def edited(self) -> bytes:
        for parent, elements in self._added.values():
            if parent.children:
                indent = self._indent(parent.children[0])
                place = parent.start + len(self._bytes(parent).rstrip())
                self._splices.append((place, place, b"".join(indent + element.encode() for element in elements)))
            else:
                self._fill(parent, self._opening(parent), "".join(elements).encode())
        pieces, done = [], 0
        for start, end, new in sorted(self._splices, key=lambda splice: splice[:2]):
            pieces += [self._data[done : start - self.node.start], new]
            done = end - self.node.start
        return b"".join([*pieces, self._data[done:]])

    def _fill(self, node: _Node, opening: bytes, inside: bytes) -> None:
        if opening.endswith(b"/>"):
            opening, inside = opening[:-2] + b">", inside + f"</{node.tag}>".encode()
        self._splices.append((node.start, node.end, opening + inside))

    def _bytes(self, node: _Node) -> bytes:
        return self._data[node.start - self.node.start : node.end - self.node.start]

    def _opening(self, node: _Node) -> bytes:
        return next(_START_TAG.finditer(self._data, node.start - self.node.start))[0]

    def _indent(self, node: _Node) -> bytes:
        before = self._data[: node.start - self.node.start]
        return before[len(before.rstrip()) :]

    def _after(self, mark: bytes, place: int) -> int:
        return self._data.index(mark, place - self.node.start) + self.node.start + 1


class _Form:
    """Makes edits in the elements and the spelling of one feed."""

    def __init__(self, platform: Platform, root: str, attributes: Mapping[str, str]) -> None:
        self._platform, self._prefix, self._declaration = platform, root.rpartition(":")[0], ""
        self._is_upper = platform.name != GOOGLE.name and root.endswith("SHOP")
        if platform.name == GOOGLE.name:
            prefixes = [name[6:] for name, value in attributes.items() if name[:6] == "xmlns:" and value == _GOOGLE]
            self._prefix, self._declaration = (prefixes[0], "") if prefixes else ("g", f' xmlns:g="{_GOOGLE}"')

    def set_categories(self, item: _Item, categories: Sequence[str]) -> tuple[list[str], list[str]]:
        """The item's categories before and after."""
        paths = list(dict.fromkeys(map(self._path, categories)))
        if self._platform is SHOPTET:
            return self._set_shoptet_categories(item, paths)
        nodes = item.node.named(self._platform.category)
        before = [item.text(node) for node in nodes]
        after = [*before] if paths[0] in before else [paths[0], *before[1:]]
        if nodes and after[0] != before[0]:
            item.set_text(nodes[0], after[0])
        known = set(map(category_key, after))
        room = max((self._platform.most_categories or len(after) + len(paths)) - len(after), 0)
        after += [path for path in paths if category_key(path) not in known][:room]
        for path in after[len(nodes) :]:
            item.append(item.node, self._element(self._platform.category, _escaped(path)))
        return before, after

    def _set_shoptet_categories(self, item: _Item, paths: list[str]) -> tuple[list[str], list[str]]:
        """Its schema wants DEFAULT_CATEGORY last. The CATEGORY that repeated the old default one changes with it."""
        holder = next(iter(item.node.named("CATEGORIES")), _Node("", 0))
        default = next(iter(holder.named("DEFAULT_CATEGORY")), None)
        old_default = item.text(default) if default else ""
        listed = [(node, item.text(node)) for node in holder.named("CATEGORY")]
        known = {category_key(text) for _, text in listed}
        missing = [path for path in paths if category_key(path) not in known]
        kept = []
        for node, text in listed:
            was_default = category_key(text) == category_key(old_default)
            if not (was_default or is_unsorted(text)) or any(is_within(path, text) for path in paths if levels(text)):
                kept.append(text)
            elif missing:
                item.set_text(node, missing.pop(0))
            else:
                item.remove(node)
        elements = [self._element("CATEGORY", _escaped(path)) for path in missing]
        if default:
            for element in elements:
                item.insert_before(default, element)
            if category_key(old_default) != category_key(paths[0]):
                item.set_text(default, paths[0])
        else:
            self._append(item, "CATEGORIES", [*elements, self._element("DEFAULT_CATEGORY", _escaped(paths[0]))])
        before = [old_default, *(text for _, text in listed)]
        return list(dict.fromkeys(before)), list(dict.fromkeys([paths[0], *kept, *paths]))

    def set_parameters(self, item: _Item, edit: Edit) -> Iterator[tuple[str, list[str], Sequence[str]]]:
        """The name of each parameter that is set, with its values before and after. Each value gets an element."""
        tag, name_tag, value_tag = self._platform.parameter
        holders = item.node.named(f"{tag}S") if self._platform is SHOPTET else [item.node]
        nodes = [node for holder in holders for node in holder.named(tag)]
        elements = []
        for name, values in {**edit.parameters, **edit.corrections}.items():
            own = [node for node in nodes if any(fold(item.text(part)) == fold(name) for part in node.named(name_tag))]
            before = [item.text(part) for node in own for part in node.named(value_tag)]
            if before == list(values) or (any(before) and name not in edit.corrections):
                continue
            for node in own:
                item.remove(node)
            label = self._element(name_tag, _escaped(name))
            elements += [self._element(tag, label + self._element(value_tag, _escaped(value))) for value in values]
            yield name, before, values
        if elements:
            self._append(item, f"{tag}S" if self._platform is SHOPTET else None, elements)

    def _append(self, item: _Item, holder_name: str | None, elements: list[str]) -> None:
        holders = item.node.named(holder_name) if holder_name else [item.node]
        if holder_name and not holders:
            item.append(item.node, self._element(holder_name, "".join(elements)))
            return
        for element in elements:
            item.append(holders[0], element)

    def _path(self, category: str) -> str:
        """The category in the platform's form. One that is too long for it gives way to its branch."""
        parts = [*self._platform.root, *levels(category)]
        longest = self._platform.longest_category or sys.maxsize
        while len(self._platform.separator.join(parts)) > longest and len(parts) > len(self._platform.root) + 1:
            parts.pop()
        return self._platform.separator.join(parts)[:longest]

    def _element(self, name: str, inside: str) -> str:
        tag = ":".join(filter(None, (self._prefix, name if self._is_upper else name.lower())))
        return f"<{tag}{self._declaration}>{inside}</{tag}>"


def _escaped(text: str) -> str:
    return html.escape(_NOT_IN_XML.sub("", text), quote=False)


class _Copier:
    """Expat reports the byte at which each tag starts, so the feed is spliced and never serialised again.

    It works in UTF-8, and turns each piece back into the feed's own encoding.
    """

    def __init__(self, stream: xml_stream.XmlStream, edits: Iterator[Edit], write: Callable[[bytes], object]) -> None:
        self.changes: list[Change] = []
        self._stream, self._edits, self._write_bytes = stream, edits, write
        self._platform = cast(Platform, platform_of(stream))
        self._item_names = item_spellings(self._platform)
        self._parser = expat.ParserCreate("utf-8")
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = self._end
        self._pending, self._written = bytearray(), 0  # What is read but not yet copied, and where it starts.
        self._open: list[_Node] = []  # The item that is being read, and its open elements.
        self._depth = self._items = 0
        self._form: _Form

    def copy(self, chunks: Iterator[bytes]) -> None:
        pieces = (text.encode() for text in codecs.iterdecode(chunks, self._stream.encoding))
        try:
            blank, piece = xml_stream.split_blank_start(next(pieces, b""))
            self._write(blank)
            while piece:
                self._pending += piece
                self._parser.Parse(piece)
                if len(self._pending) > xml_stream.MAX_RECORD_BYTES:
                    raise xml_stream.too_long(self._stream.name)
                piece = next(pieces, b"")
            self._parser.Parse(b"", True)
        except expat.ExpatError as error:
            raise xml_stream.broken(self._stream.name, expat.ErrorString(error.code), error.lineno) from error
        except UnicodeError as error:
            raise xml_stream.broken(self._stream.name, str(error), self._parser.CurrentLineNumber) from error
        self._write(self._pending)
        if next(self._edits, None) is not None:
            raise self._changed_meanwhile()

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > xml_stream.MAX_DEPTH:
            raise xml_stream.too_deep(self._stream.name)
        if self._depth == 1:
            self._form = _Form(self._platform, tag, attributes)
        elif self._open or tag.rpartition(":")[2] in self._item_names:
            self._open.append(_Node(tag, self._parser.CurrentByteIndex))

    def _end(self, tag: str) -> None:
        self._depth -= 1
        if self._open:
            node = self._open.pop()
            node.end = self._parser.CurrentByteIndex
            if self._open:
                self._open[-1].children.append(node)
            else:
                self._finish(node)

    def _finish(self, node: _Node) -> None:
        if (edit := next(self._edits, None)) is None:
            raise self._changed_meanwhile()
        self._write(self._take(node.start))
        item = _Item(node, self._take(node.end))
        fields = [("category", *self._form.set_categories(item, edit.categories))] if edit.categories else []
        for name, *versions in (*fields, *self._form.set_parameters(item, edit)):
            before, after = ("; ".join(filter(None, values)) for values in versions)
            if before != after:
                self.changes.append(Change(self._items, name, before, after))
        self._write(item.edited())
        self._items += 1

    def _take(self, end: int) -> bytes:
        taken = bytes(self._pending[: end - self._written])
        del self._pending[: end - self._written]
        self._written = end
        return taken

    def _write(self, utf8: bytes | bytearray) -> None:
        self._write_bytes(utf8.decode().encode(self._stream.encoding, "xmlcharrefreplace"))

    def _changed_meanwhile(self) -> InputError:
        return InputError(
            "feed-changed", "{name} has changed while it was being read; run the command again", name=self._stream.name
        )
