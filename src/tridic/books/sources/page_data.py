"""What a page says of itself: schema.org items, OpenGraph tags, and labelled facts such as "ISBN: ..."."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice, takewhile
from typing import Any

from tridic.books.columns import HEADER_ALIASES
from tridic.books.sources.xml_stream import Element
from tridic.text.accents import fold

Item = dict[str, Any]

_BLOCKS = {"br", "p", "div", "li", "tr", "dt", "dd", "h1", "h2", "h3", "h4", "h5", "h6", "blockquote"}
_VALUE_ATTRIBUTES = {"link": "href", "img": "src", "data": "value"}
_SCRIPT_WRAPPING = re.compile(r"^[^{\[]*(?:\[CDATA\[[^{\[]*)?|[\s/*]*(?:\]\]>|-->)[\s/*]*$|;\s*$")
_TRAILING_COMMA = re.compile(r",\s*(?=[}\]])")
_FACT_FIELDS = {fold(label): field for field in ("isbn", "authors", "publisher") for label in HEADER_ALIASES[field]}
_NOT_ABOUT_THE_BOOK = "ancestor::nav or ancestor::footer or ancestor::aside or ancestor::a or ancestor::thead"


def text_of(element: Element) -> str:
    """The text that a reader sees, with a line for each paragraph."""
    lines = (" ".join(line.split()) for line in "".join(_pieces(element)).split("\0"))
    return "\n".join(filter(None, lines))


def _pieces(element: Element) -> Iterator[str]:
    yield element.text or ""
    for child in element:
        if isinstance(child.tag, str) and child.tag not in ("script", "style"):
            edge = "\0" if child.tag in _BLOCKS else " " * (child.tag in ("td", "th"))
            yield from (edge, *_pieces(child), edge)
        yield child.tail or ""


def json_ld_items(page: Element) -> list[Item]:
    """The top-level items, with references to other items of the page filled in."""
    items: list[Item] = []
    for script in page.xpath("//script[contains(@type, 'ld+json')]/text()"):
        script = _SCRIPT_WRAPPING.sub("", script)
        for attempt in (script, _TRAILING_COMMA.sub("", script)):
            try:  # Not strict: shops leave raw line breaks in their descriptions.
                parsed = json.loads(attempt, strict=False, parse_int=str, parse_float=str)
            except (ValueError, RecursionError):
                continue
            items += [item for top in parts(parsed) for item in (top, *parts(top.get("@graph")))]
            break
    by_id = {item["@id"]: item for item in items if isinstance(item.get("@id"), str)}
    for item in items:
        for part in (part for key, value in item.items() if key != "@graph" for part in parts(value)):
            if len(part) == 1 and isinstance(part.get("@id"), str):
                part.update(by_id.get(part["@id"], {}))
    return items


def microdata_items(page: Element) -> list[Item]:
    """The top-level items in the shape of JSON-LD."""
    scopes = "//*[@itemscope or @itemtype][not(@itemprop)][not(ancestor::*[contains(@itemtype, 'ItemList')])]"
    return [_microdata(scope, {"@type": scope.get("itemtype", "").split()}) for scope in page.xpath(scopes)]


def _microdata(scope: Element, item: Item) -> Item:
    for child in scope.iterchildren("*"):
        is_scope = "itemscope" in child.attrib or "itemtype" in child.attrib
        for name in child.get("itemprop", "").split():
            if is_scope:
                value: Any = _microdata(child, {"@type": child.get("itemtype", "").split()})
            else:
                value = child.get("content") or child.get(_VALUE_ATTRIBUTES.get(child.tag, "content")) or text_of(child)
            if name != "@type":
                item.setdefault(name, []).append(value)
        if not is_scope:
            _microdata(child, item)
    return item


def parts(value: Any) -> list[Item]:
    """The items in a property, which may hold one or many."""
    return [part for part in (value if isinstance(value, list) else [value]) if isinstance(part, dict)]


def texts(item: Item, *names: str) -> list[str]:
    """The values of these properties; an item among them, such as a person, gives its name."""
    found = []
    for name in names:
        value = item.get(name)
        for one in value if isinstance(value, list) else [value]:
            if isinstance(one, dict):
                one = one.get("name") or one.get("@value")
                one = one[0] if isinstance(one, list) else one
            if isinstance(one, str) and one.strip():
                found.append(one.strip())
    return found


def types(item: Item) -> set[str]:
    return {name.rpartition("/")[2].rpartition(":")[2].lower() for name in texts(item, "@type")}


def open_graph(page: Element) -> Item:
    tags: Item = {}
    for meta in page.iter("meta"):
        tags.setdefault(meta.get("property") or meta.get("name"), []).append(meta.get("content"))
    return tags


def labelled_facts(page: Element) -> Item:
    """The values that follow labels such as "Nakladatel:", those of tables and definition lists first."""
    facts: Item = {}
    for tags in (("dt", "th", "td"), ("b", "strong", "span", "label", "li", "p", "div")):
        for element in page.iter(*tags):
            label, colon, rest = _own_text(element).partition(":")
            if len(label) > 200 or not (field := _fact_field(label)) or element.xpath(_NOT_ABOUT_THE_BOOK):
                continue
            # Without a colon, a word such as "Autor" is a label only in a table, or before a link to the author.
            if colon or element.tag in ("dt", "th", "td") or element.xpath("following-sibling::*[1][self::a]"):
                value = _fact(element, field, rest.strip())
                if value and len(value) < 300 and not _fact_field(value):
                    facts.setdefault(field, []).append(value)
    return facts


def _own_text(element: Element) -> str:
    """The text that an element starts with. Shoptet nests a label: <th><span>Autor<span>:</span></span></th>."""
    if len(element) and element.tag in ("dt", "th", "td") and not (element.text or "").strip():
        text = text_of(element).strip("?\n ")  # A question mark opens the label's tooltip.
        return text if text.endswith(":") or element.tag != "td" else ""
    return element.text or ""


def _fact(label: Element, field: str, inline: str) -> str:
    if len(label) and (inside := text_of(label).partition(":")[2].strip()):
        links = [text_of(link) for link in label.findall("a")]
        return "; ".join(links) if links and field != "isbn" else inside.partition("\n")[0]
    if inline or (label.tail or "").strip():
        return inline or " ".join(label.tail.split())
    following = list(islice(label.itersiblings("*"), 20))
    values = list(takewhile(lambda element: element.tag == "a", following)) or following[:1]
    return "; ".join(text_of(element).replace("\n", "; ") for element in values)


@lru_cache(maxsize=4096)
def _fact_field(label: str) -> str | None:
    return _FACT_FIELDS.get(fold(label))
