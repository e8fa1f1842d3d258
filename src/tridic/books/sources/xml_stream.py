"""XML read one record at a time. Nothing outside the file is ever loaded: no DTD, no external entity."""

import codecs
import html
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

from lxml import etree

from tridic.errors import InputError

Element = Any
Record = dict[str, str | None]

MAX_DEPTH = 256  # libxml2's own limit, which is lifted only by `huge_tree`.
MAX_RECORD_BYTES = 32 << 20


class XmlStream:
    """One XML file: the name of its root, and then its records."""

    def __init__(self, chunks: Iterator[bytes], name: str, encoding: str | None = None) -> None:
        self.name = name
        self._encoding = codecs.lookup(encoding).name.removesuffix("-sig") if encoding else None
        self._head = split_blank_start(next(chunks, b""))[1]
        self._rest = chunks
        if not self._head:
            raise InputError(f"{name} is empty; export or download it again")
        parser = self._parser(events=("start",), recover=True)
        parser.feed(self._head)
        self.root = next((local_name(element.tag) for _, element in parser.read_events()), "")

    def elements(self, names: Sequence[str]) -> Iterator[Element]:
        """The finished elements with these names, in any namespace. Each is emptied when the next is asked for."""
        parser = self._parser(tag=[f"{{*}}{name}" for name in names], remove_comments=True, remove_pis=True)
        unclaimed = 0
        try:
            for chunk in chain([self._head], self._rest):
                parser.feed(chunk)
                unclaimed += len(chunk)
                for _, element in parser.read_events():
                    unclaimed = 0
                    yield element
                    element.clear()
                    while element.getprevious() is not None and element.getparent() is not None:
                        del element.getparent()[0]
                if unclaimed > MAX_RECORD_BYTES:
                    raise too_long(self.name)
                if (first := next(iter(parser.feed_error_log.filter_from_fatals()), None)) is not None:
                    raise self._explain(first.message, first.line)
            parser.close()
        except etree.XMLSyntaxError as error:
            raise self._explain(error.msg.partition(", line ")[0], error.lineno) from error

    def _parser(self, **settings: Any) -> Any:
        try:
            return etree.XMLPullParser(
                resolve_entities=False, load_dtd=False, no_network=True, encoding=self._encoding, **settings
            )
        except LookupError as error:
            raise InputError(f"{self.name}: XML cannot be read as {self._encoding}; try windows-1250") from error

    def _explain(self, cause: str, line: int | None) -> InputError:
        cause = " ".join(cause.split())
        if "depth" in cause and "entity" not in cause.lower():
            return too_deep(self.name)
        if "XML_PARSE_HUGE" in cause:
            return InputError(f"{self.name}, line {line}: one value is longer than the limit of 10 MB; shorten it")
        if "encoding" in cause.lower() or "UTF-8" in cause:
            mend = "it is not in the encoding that it declares; give --encoding, such as windows-1250"
        else:
            mend = "export or download the file again, or mend that line"
        return InputError(f"{self.name}, line {line}: broken XML ({cause}); {mend}")


def too_deep(name: str) -> InputError:
    return InputError(f"{name} nests its elements deeper than the limit of {MAX_DEPTH}; no book feed does that")


def too_long(name: str) -> InputError:
    return InputError(f"{name} goes on for more than {MAX_RECORD_BYTES >> 20} MB without the end of a book record")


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
