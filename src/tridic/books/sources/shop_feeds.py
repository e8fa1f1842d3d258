"""The items of Heureka, Zboží, Google and Shoptet feeds, and of any XML whose records have a title and an author."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from tridic.books.columns import RECORD_COLUMNS, field_of
from tridic.books.schema.categories import join_categories
from tridic.books.sources.xml_stream import Element, Record, XmlStream, content, local_name

Name = tuple[str, str]  # Of a value: its key in `_ELEMENTS` or another, and the column that shows it.


@dataclass(frozen=True)
class Platform:
    """How a platform's feed spells its items, categories and parameters."""

    name: str
    item: str
    category: str
    parameter: tuple[str, str, str]  # The element, its name and its value.
    separator: str = " | "
    root: tuple[str, ...] = ()  # The levels that every path starts with.
    most_categories: int | None = None
    longest_category: int | None = None


_PARAM = ("PARAM", "PARAM_NAME", "VAL")
HEUREKA = Platform("Heureka", "shopitem", "CATEGORYTEXT", _PARAM, " | ", ("Heureka.cz",), 1, 255)
ZBOZI = Platform("Zboží", "shopitem", "CATEGORYTEXT", _PARAM)
SHOPTET = Platform("Shoptet", "shopitem", "CATEGORY", ("INFORMATION_PARAMETER", "NAME", "VALUE"), " > ")
GOOGLE = Platform(
    "Google", "item", "product_type", ("product_detail", "attribute_name", "attribute_value"), " > ", (), 5, 750
)

_OF_COMPARISON_SITES = {"productname", "product", "item_id", "categorytext", "imgurl", "param"}
_OF_SHOPTET = {"name", "code", "categories", "variants", "text_properties", "information_parameters"}

# The elements that give each field, the best first. "=" marks what only means the field, such as a parameter Autor.
_ELEMENTS = {
    "title": ("productname", "product", "title", "structured_title", "name", "=title"),
    "authors": ("=authors", "author", "autor"),
    "publisher": ("=publisher", "publisher", "manufacturer", "brand"),
    "description": ("description", "structured_description", "summary", "short_description", "content", "=description"),
    "id": ("item_id", "id", "code", "=id", "@id"),
    "url": ("url", "link", "=url"),
    "price": ("price_vat", "price", "=price"),
    "category": (
        "categorytext",
        "product_type",
        "category",
        "default_category",
        "google_product_category",
        "=category",
    ),
}
_CODES = ("isbn", "=isbn", "ean", "gtin", "@isbn")
_OTHER_CODES = ("productno", "mpn", "identifier")  # Worth keeping only when they are an ISBN.
_ISBN_STARTS = ("978", "80-", "isbn")
_KNOWN = {*_CODES, *_OTHER_CODES, *(name for names in _ELEMENTS.values() for name in names)}
_PARAMETERS = {
    tag.lower(): (label.lower(), value.lower())
    for tag, label, value in (
        *(platform.parameter for platform in (HEUREKA, SHOPTET, GOOGLE)),
        ("text_property", "NAME", "VALUE"),
        ("parameter", "NAME", "VALUE"),
    )
}
_WRAPPERS = {"categories", "text_properties", "information_parameters", "parameters", "variants", "variant"}
_LISTS = {"authors", "autori", "autoren", "creators"}


def platform_of(stream: XmlStream) -> Platform | None:
    """Heureka, Zboží and Shoptet all call their root SHOP, and are told apart by what their first items hold."""
    if stream.root in ("rss", "rdf", "feed"):
        platform = replace(GOOGLE, item="entry") if stream.root == "feed" else GOOGLE
    elif stream.root == "shop":
        platform = HEUREKA
    else:
        return None
    items = [element for element in stream.start.iter() if local_name(element.tag) == platform.item]
    if not items and plain_record_name(stream):
        return None
    if stream.root != "shop":
        return platform
    names = {local_name(child.tag) for item in items for child in item}
    if names & _OF_SHOPTET and not names & _OF_COMPARISON_SITES:
        return SHOPTET
    if "zbozi.cz" in stream.start.tag or "max_cpc" in names:
        return ZBOZI
    is_slovak = any(text.lstrip().lower().startswith("heureka.sk |") for item in items for text in item.itertext())
    return replace(HEUREKA, root=("Heureka.sk",)) if is_slovak else HEUREKA


def read_shop_feed(stream: XmlStream, platform: Platform) -> Iterator[Record]:
    """One record for every item, even an empty one, so that results can be matched to items by position."""
    return map(_record, stream.elements(item_spellings(platform)))


def read_plain_xml(stream: XmlStream) -> Iterator[Record]:
    return map(_record, stream.elements([plain_record_name(stream)]))


def item_spellings(platform: Platform) -> list[str]:
    name = platform.item
    return [name, name.upper(), name.title(), name.title().replace("item", "Item")]


def plain_record_name(stream: XmlStream) -> str:
    """The commonest element that has a title, and an author or an ISBN; "" if there is none."""
    names: Counter[str] = Counter()
    for element in stream.start.iter("*"):
        fields = {_field_named(local_name(child.tag)) for child in element if local_name(child.tag)}
        has_title = any(_field_named(local_name(child.tag)) == "title" and not len(child) for child in element)
        if has_title and fields & {"authors", "isbn"}:
            names[_as_written(element.tag)] += 1
    return max(names, key=names.__getitem__, default="")


class _Plan(NamedTuple):
    """How the values of an item become its record. They are given by their places."""

    single: list[tuple[str, int]]  # Columns that take one value as it is.
    joined: list[tuple[str, Callable[[list[str]], str | None], list[int]]]
    blank: Record  # Every column, in order.


def _record(item: Element) -> Record:
    """The standard fields, and then whatever else the item holds, under the feed's own names."""
    names: list[Name] = []
    texts: list[str] = []
    _add_values(item, names, texts)
    for attribute, text in item.items():
        names.append((f"@{attribute}", ""))
        texts.append(text)
    single, joined, blank = _plan(tuple(names))
    record = blank.copy()
    for column, place in single:
        record[column] = texts[place]
    for column, join, places in joined:
        record[column] = join([texts[place] for place in places])
    return record


@lru_cache(maxsize=4096)
def _plan(names: tuple[Name, ...]) -> _Plan:
    """Most items of a feed have the same elements."""
    places: dict[str, list[int]] = {}
    for place, (key, _) in enumerate(names):
        places.setdefault(key, []).append(place)
    steps: dict[str, tuple[Callable[[list[str]], str | None] | None, list[int]]] = {}

    def join(column: str, how: Callable[[list[str]], str | None], found: list[int]) -> None:
        steps[column] = how if len(found) > 1 else None, found

    for field, keys in _ELEMENTS.items():
        if key := next((key for key in keys if key in places), ""):
            found = places.pop(key)
            if field == "category":
                join(field, join_categories, [*places.pop("default_category", ()), *found])
            else:
                join(field, _each_once, found if field == "authors" else found[:1])
    if "=subtitle" in places and "title" in steps:
        join("title", ": ".join, [*steps["title"][1], places.pop("=subtitle")[0]])
    if codes := [place for key in _CODES for place in places.pop(key, ())]:
        join("isbn", "; ".join, codes)
    elif codes := [place for key in _OTHER_CODES for place in places.get(key, ())]:
        steps["isbn"] = _first_like_an_isbn, codes
    for found in places.values():
        if column := names[found[-1]][1]:
            join(column, "; ".join, found)
    return _Plan(
        [(column, found[0]) for column, (how, found) in steps.items() if how is None],
        [(column, how, found) for column, (how, found) in steps.items() if how is not None],
        dict.fromkeys(steps),
    )


def _each_once(texts: list[str]) -> str:
    return "; ".join(dict.fromkeys(texts))


def _first_like_an_isbn(codes: list[str]) -> str | None:
    return next((code for code in codes if code.lower().startswith(_ISBN_STARTS)), None)


def _add_values(parent: Element, names: list[Name], texts: list[str]) -> None:
    """Each value of an item that is not empty."""
    for child in parent:
        tag, name = _names(child.tag)
        if not len(child):
            # Atom keeps a link in an attribute.
            if tag and (text := (child.text or "").strip() or child.get("href")):
                names.append(name)
                texts.append(text)
        elif tag in _WRAPPERS:
            _add_values(child, names, texts)
        else:
            name, found = _nested_values(child, tag, name)
            for text in filter(None, found):
                names.append(name)
                texts.append(text)


def _nested_values(element: Element, tag: str, name: Name) -> tuple[Name, list[str]]:
    if tag in _PARAMETERS:
        (label_tag, value_tag), label, values = _PARAMETERS[tag], None, []
        for part in element:
            if (part_tag := local_name(part.tag)) == value_tag:
                values.append(content(part))
            elif part_tag == label_tag and label is None:
                label = content(part)
        return _parameter_name(label or ""), values
    if tag in _LISTS:
        return name, [_person(part) for part in element.iterchildren("*")]
    if name[0] in _ELEMENTS["authors"]:
        return name, [_person(element)]
    if tag.startswith("structured_"):
        return name, [content(part) for part in element if local_name(part.tag) == "content"]
    return name, [content(element) if name[0] in _KNOWN else " ".join(" ".join(element.itertext()).split())]


def _person(element: Element) -> str:
    """A name, whole or in parts. Atom gives an address beside it."""
    parts = [part for part in element.iterchildren("*") if local_name(part.tag) not in ("email", "uri", "id", "role")]
    return " ".join(map(content, parts)) if parts and not (element.text or "").strip() else content(element)


@lru_cache(maxsize=4096)
def _names(tag: object) -> tuple[str, Name]:
    name = local_name(tag)
    field, column = None if name in _KNOWN else _field_named(name), _as_written(tag)
    if column in RECORD_COLUMNS:
        column = f"feed: {column}"
    return name, (f"={field}" if field and field != "source" else name, column)


@lru_cache(maxsize=4096)
def _parameter_name(label: str) -> Name:
    field, column = _field_named(label), f"PARAM: {' '.join(label.split())}"
    return f"={field}" if field in ("authors", "publisher", "isbn", "subtitle") else column, column


def _field_named(name: str) -> str | None:
    if name.lower() in ("subtitle", "podtitul", "podnazev", "podnázev"):
        return "subtitle"
    return "authors" if name in _LISTS else field_of(name)


def _as_written(tag: object) -> str:
    return str(tag).rpartition("}")[2].rpartition(":")[2]
