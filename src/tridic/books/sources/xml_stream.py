"""XML read one record at a time. Nothing outside the file is ever loaded: no DTD, no external entity."""

import codecs
import html
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

from lxml import etree

from tridic.books.sources.encodings import declared_encoding, first_accents, xml_encoding
from tridic.errors import InputError
from tridic.messages import notify
from tridic.tables.byte_stream import utf8_blocks

Element = Any
Record = dict[str, str | None]

MAX_DEPTH = 256  # libxml2's own limit, which is lifted only by `huge_tree`.
MAX_RECORD_BYTES = 32 << 20
_PIECE_BYTES = 1 << 17  # libxml2 refuses to be fed more than 10 MB at once.


class XmlStream:
    """One XML file: its `encoding`, the tree of its `start` with the name of its `root`, and then its records."""

    def __init__(self, chunks: Iterator[bytes], name: str, encoding: str | None = None) -> None:
        sample, chunks = first_accents(chunks)
        head = next(chunks, b"")
        self.name = name
        self.encoding = codecs.lookup(encoding).name.removesuffix("-sig") if encoding else xml_encoding(head, sample)
        if self.encoding == "utf-16":  # Its byte order must be named for the feed to be written back.
            self.encoding = xml_encoding(head, sample)
        self._misdeclared = not encoding and b"\0" not in head and self.encoding != (declared_encoding(head) or "utf-8")
        text = utf8_blocks(chain([head], chunks), name, self.encoding)
        self._rest = (block[at : at + _PIECE_BYTES] for block in text for at in range(0, len(block), _PIECE_BYTES))
        self._head = split_blank_start(next(self._rest, b""))[1]
        if not self._head:
            raise InputError("xml-empty", "{name} is empty; export or download it again", name=name)
        parser = _parser(events=("start",), recover=True)
        parser.feed(self._head)
        self.start = next((element for _, element in parser.read_events()), etree.Element("_"))
        self.root = local_name(self.start.tag)

    def elements(self, names: Sequence[str], nested: bool = False) -> Iterator[Element]:
        """The finished elements with these names, in any namespace. Each is emptied when the next is asked for.

        One that stands inside another is only a part of it, unless `nested` is set.
        """
        if self._misdeclared:
            notify(
                "xml-misdeclared",
                "{name} is in {encoding}, though it does not say so; if its letters come out wrong, give --encoding",
                name=self.name,
                encoding=self.encoding,
            )
        parser = _parser(tag=[f"{{*}}{name}" for name in names], remove_comments=True, remove_pis=True)
        unclaimed = 0
        try:
            for chunk in chain([self._head], self._rest):
                parser.feed(chunk)
                unclaimed += len(chunk)
                for _, element in parser.read_events():
                    if not nested and next(element.iterancestors(element.tag), None) is not None:
                        continue
                    unclaimed = 0
                    yield element
                    element.clear()
                    while element.getprevious() is not None and element.getparent() is not None:
                        del element.getparent()[0]
                if unclaimed > MAX_RECORD_BYTES:
                    raise too_long(self.name)
                if (first := next(iter(parser.feed_error_log.filter_from_fatals()), None)) is not None:
                    raise broken(self.name, first.message, first.line)
            parser.close()
        except etree.XMLSyntaxError as error:
            raise broken(self.name, error.msg.partition(", line ")[0], error.lineno) from error


def _parser(**settings: Any) -> Any:
    return etree.XMLPullParser(resolve_entities=False, load_dtd=False, no_network=True, encoding="utf-8", **settings)


def broken(name: str, cause: str, line: int | None) -> InputError:
    """The error for a parser's complaint. libxml2 has one code for all its limits, and tells them in words."""
    cause = " ".join(cause.split())
    if "depth" in cause and "entity" not in cause.lower():
        return too_deep(name)
    if "XML_PARSE_HUGE" in cause:
        return InputError(
            "xml-long-value",
            "{name}, line {line}: one value is longer than the limit of 10 MB; shorten it",
            name=name,
            line=line,
        )
    return InputError(
        "xml-broken",
        "{name}, line {line}: broken XML ({cause}); export or download the file again, or mend that line",
        name=name,
        line=line,
        cause=cause,
    )


def too_deep(name: str) -> InputError:
    return InputError(
        "xml-too-deep",
        "{name} nests its elements deeper than the limit of {limit}; no book feed does that",
        name=name,
        limit=MAX_DEPTH,
    )


def too_long(name: str) -> InputError:
    return InputError(
        "xml-endless-record",
        "{name} goes on for more than {limit} MB without the end of a book record",
        name=name,
        limit=MAX_RECORD_BYTES >> 20,
    )


def split_blank_start(head: bytes) -> tuple[bytes, bytes]:
    """Shop software often prints blank lines before the XML declaration, where XML allows none."""
    rest = head.removeprefix(codecs.BOM_UTF8).lstrip()
    return head[: len(head) - len(rest)], rest


@lru_cache(maxsize=4096)
def local_name(tag: Any) -> str:
    """A tag in lower case without its namespace or prefix; "" for an entity, whose tag is no string."""
    return tag.rpartition("}")[2].rpartition(":")[2].lower() if isinstance(tag, str) else ""


def content(element: Element) -> str:
    """The text of an element. Markup inside it stays, as bare HTML tags, so that cleaning can keep its lines."""
    return (_markup(element) if len(element) else element.text or "").strip()


def _markup(element: Element) -> str:
    parts = [element.text or ""]
    for child in element:
        if name := local_name(child.tag):
            inner = _markup(child)
            parts.append(f"<{name}>{inner}</{name}>" if inner else f"<{name}/>")
        elif declared := etree.tostring(child, method="text", encoding="unicode", with_tail=False):
            parts.append(declared)
        elif (character := html.unescape(child.text)) != child.text:  # ONIX 2.1 keeps HTML's entities in its DTD.
            parts.append(character)
        parts.append(child.tail or "")
    return "".join(parts)
