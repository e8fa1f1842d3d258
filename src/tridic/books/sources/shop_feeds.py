"""Heureka, Zboží and Google Merchant feeds."""

from collections.abc import Iterator
from functools import lru_cache

from tridic.books.columns import find_book_columns
from tridic.books.sources.xml_stream import Element, Record, XmlStream, content, local_name

# The root of each kind of feed, and the name of its items.
ITEM_NAMES = {"shop": "shopitem", "rss": "item", "rdf": "item", "feed": "entry"}

# The children of an item that give each field, the best first. "=" marks a parameter, such as Autor.
_CHILDREN = {
    "title": ("productname", "product", "title", "name"),
    "authors": ("=authors", "author", "autor"),
    "publisher": ("=publisher", "publisher", "manufacturer", "brand"),
    "description": ("description", "summary", "short_description", "content"),
    "id": ("item_id", "id", "code"),
    "url": ("url", "link"),
    "price": ("price_vat", "price"),
    "category": ("categorytext", "product_type", "google_product_category"),
}
_CODES = ("isbn", "=isbn", "ean", "gtin", "productno", "mpn")
_PARAMETERS = {"param": ("param_name", "val"), "product_detail": ("attribute_name", "attribute_value")}
_WANTED = {*_CODES, *(name for names in _CHILDREN.values() for name in names)}


def item_spellings(root: str) -> list[str]:
    name = ITEM_NAMES[root]
    return [name, name.upper(), name.title(), name.title().replace("item", "Item")]


def read_shop_feed(stream: XmlStream) -> Iterator[Record]:
    """One record for every item, even an empty one, so that results can be matched to items by position."""
    for item in stream.elements(item_spellings(stream.root)):
        if next(item.iterancestors(item.tag), None) is None:
            yield _record(item)


def _record(item: Element) -> Record:
    values: dict[str, list[str]] = {}
    for child in item:
        name = local_name(child.tag)
        if name in _PARAMETERS:
            label, value = _PARAMETERS[name]
            parts = [(local_name(part.tag), content(part)) for part in child]
            if field := _parameter_field(dict(parts).get(label, "")):
                values.setdefault(field, []).extend(text for part, text in parts if part == value and text)
        elif name in _WANTED:
            # Atom wraps an author's name, and keeps a link in an attribute.
            text = content(child[0] if name == "author" and child.find("{*}name") is not None else child)
            if text := text or child.get("href"):
                values.setdefault(name, []).append(text)
    record: Record = {}
    for field, names in _CHILDREN.items():
        for name in names:
            if found := values.get(name):
                record[field] = "; ".join(found) if field == "authors" else found[0]
                break
    record["isbn"] = "; ".join(code for name in _CODES[:4] for code in values.get(name, ()))
    # A maker's own number is worth keeping only when it is an ISBN.
    record["isbn"] = record["isbn"] or next(
        (code for name in _CODES[4:] for code in values.get(name, ()) if code.startswith(("978", "80-"))), None
    )
    return record


@lru_cache(maxsize=4096)
def _parameter_field(label: str) -> str | None:
    return next((f"={field}" for field in find_book_columns([label]) if f"={field}" in _WANTED), None)
