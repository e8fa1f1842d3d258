"""The items of Heureka, Zboží, Google and Shoptet feeds, and of any XML whose records have a title and an author."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

from tridic.books.columns import RECORD_COLUMNS, field_of
from tridic.books.schema.categories import join_categories
from tridic.books.sources.xml_stream import Element, Record, XmlStream, content, local_name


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
    **{platform.parameter[0].lower(): platform.parameter[1:] for platform in (HEUREKA, SHOPTET, GOOGLE)},
    **dict.fromkeys(("text_property", "parameter"), ("NAME", "VALUE")),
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


def _record(item: Element) -> Record:
    """The standard fields, and then whatever else the item holds, under the feed's own names."""
    values: dict[str, list[str]] = {}
    columns: dict[str, str] = {}
    for key, column, text in _values(item):
        if text:
            values.setdefault(key, []).append(text)
            columns[key] = column
    for attribute, text in item.items():
        values[f"@{attribute}"] = [text]
    record: Record = {}
    for field, key in _best_keys(tuple(values)):
        found = values.pop(key)
        if field == "category" and (len(found) > 1 or "default_category" in values):
            record[field] = join_categories([*values.pop("default_category", ()), *found])
        else:
            record[field] = "; ".join(dict.fromkeys(found)) if field == "authors" else found[0]
    if "=subtitle" in values and "title" in record:
        record["title"] = f"{record['title']}: {values.pop('=subtitle')[0]}"
    record["isbn"] = "; ".join([code for key in _CODES if key in values for code in values.pop(key)]) or next(
        (code for key in _OTHER_CODES for code in values.get(key, ()) if code.lower().startswith(_ISBN_STARTS)), None
    )
    for key, found in values.items():
        if key in columns:
            record[columns[key]] = "; ".join(found)
    return record


@lru_cache(maxsize=4096)
def _best_keys(present: tuple[str, ...]) -> list[tuple[str, str]]:
    """Each field that an item has, with the key that gives it. Most items of a feed have the same elements."""
    found = ((field, next((key for key in keys if key in present), "")) for field, keys in _ELEMENTS.items())
    return [(field, key) for field, key in found if key]


def _values(parent: Element) -> Iterator[tuple[str, str, str]]:
    """Each value of an item: its key in `_ELEMENTS` or another, the column that shows it, and its text."""
    for child in parent:
        name, key, column = _names(child.tag)
        if not len(child):
            if name:  # Atom keeps a link in an attribute.
                yield key, column, (child.text or "").strip() or child.get("href", "")
        elif name in _WRAPPERS:
            yield from _values(child)
        elif name in _PARAMETERS:
            label_tag, value_tag = map(str.lower, _PARAMETERS[name])
            label = next((content(part) for part in child if local_name(part.tag) == label_tag), "")
            key, column = _parameter_names(label)
            yield from ((key, column, content(part)) for part in child if local_name(part.tag) == value_tag)
        elif name in _LISTS:
            yield from ((key, column, _person(part)) for part in child.iterchildren("*"))
        elif key in _ELEMENTS["authors"]:
            yield key, column, _person(child)
        elif name.startswith("structured_"):
            yield from ((key, column, content(part)) for part in child if local_name(part.tag) == "content")
        elif key in _KNOWN:
            yield key, column, content(child)
        else:
            yield key, column, " ".join(" ".join(child.itertext()).split())


def _person(element: Element) -> str:
    """A name, whole or in parts. Atom gives an address beside it."""
    parts = [part for part in element.iterchildren("*") if local_name(part.tag) not in ("email", "uri", "id", "role")]
    return " ".join(map(content, parts)) if parts and not (element.text or "").strip() else content(element)


@lru_cache(maxsize=4096)
def _names(tag: object) -> tuple[str, str, str]:
    name = local_name(tag)
    field, column = None if name in _KNOWN else _field_named(name), _as_written(tag)
    if column in RECORD_COLUMNS:
        column = f"feed: {column}"
    return name, f"={field}" if field and field != "source" else name, column


@lru_cache(maxsize=4096)
def _parameter_names(label: str) -> tuple[str, str]:
    field, column = _field_named(label), f"PARAM: {' '.join(label.split())}"
    return f"={field}" if field in ("authors", "publisher", "isbn", "subtitle") else column, column


def _field_named(name: str) -> str | None:
    if name.lower() in ("subtitle", "podtitul", "podnazev", "podnázev"):
        return "subtitle"
    return "authors" if name in _LISTS else field_of(name)


def _as_written(tag: object) -> str:
    return str(tag).rpartition("}")[2].rpartition(":")[2]
