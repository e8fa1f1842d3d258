"""The book that a saved shop page describes."""

import html
import os
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from urllib.parse import urlsplit

from lxml import etree
from w3lib.encoding import html_to_unicode

from tridic.books.sources import page_data
from tridic.books.sources.opening import read_chunks
from tridic.books.sources.page_data import Item, parts, text_of, texts, types
from tridic.books.sources.site import SITE_COPY, Rule, Site, load_site
from tridic.books.sources.xml_stream import Element, Record
from tridic.errors import InputError
from tridic.messages import Message
from tridic.runner import map_threads
from tridic.text.accents import fold

MAX_PAGE_BYTES = 32 << 20

_BOOK_TYPES = {"book", "audiobook", "product", "productgroup", "individualproduct"}
_CODES = ("isbn", "gtin13", "gtin", "gtin14", "gtin12", "gtin8", "ean")
_HOME = ("", "domu", "uvod", "uvodni stranka", "hlavni stranka", "home", "kategorie")
_JOINERS = {"isbn": "; ", "authors": "; ", "description": "\n", "category": " | "}
_CZECH_SITE = "https://shop.cz/"  # Never fetched: its ending steers the guess at an undeclared encoding.
_ORIGIN = re.compile(rb"<!-- saved from url=\(\d+\)(\S+)(?: charset=([\w-]+))? -->")


class NoBookError(InputError):
    """Says why a page gives no record."""


def origin_note(url: str, charset: str | None) -> bytes:
    """The comment in which browsers keep the address of a saved page, plus the encoding that its server named."""
    url = url.replace(">", "%3E")
    return f"\n<!-- saved from url=({len(url):04}){url}{f' charset={charset}' if charset else ''} -->\n".encode()


def read_pages(
    paths: Sequence[str], site: Site | None, encoding: str | None, skipped: list[Message]
) -> Iterator[Record]:
    """A record for each page with a book. Why any other has none is added to `skipped`."""
    site_of = lru_cache(maxsize=None)(lambda folder: site or _site_beside(folder))

    def read(path: str) -> Record | Message:
        rules = site_of(os.path.dirname(path))
        try:
            record = parse_page(_whole_file(path), rules, encoding)
            return {**record, "source": record["source"] or os.path.basename(os.path.dirname(os.path.abspath(path)))}
        except InputError as error:
            return Message("page-without-book", "{path} gives no book: {reason}", path=path, reason=error.message)

    for result in map_threads(read, paths):
        if isinstance(result, Message):
            skipped.append(result)
        else:
            yield result


def parse_page(data: bytes, site: Site, encoding: str | None = None) -> Record:
    """The site's rules come first, then JSON-LD, microdata, labelled facts and OpenGraph."""
    url, charset = (part.decode(errors="replace") for part in (_ORIGIN.findall(data) or [(b"", b"")])[-1])
    charset = encoding or charset
    text = html_to_unicode(f"text/html; charset={charset}" if charset else None, data, url=_CZECH_SITE)[1]
    page = etree.fromstring(text.encode(errors="replace") or b" ", etree.HTMLParser(encoding="utf-8"))
    if page is None:
        raise NoBookError("page-empty", "the file is empty")
    ruled: dict[str, str] = {
        field: value for field, rule in site.fields.items() if (value := _apply(rule, page, field))
    }
    tags = page_data.open_graph(page)
    record: Record = {**_described(page, tags, ruled), **ruled}
    url = url or _first(page.xpath("//link[@rel='canonical']/@href[contains(., '://')]"), texts(tags, "og:url"))
    return {**record, "url": url, "source": site.name or _host(url)}


def _whole_file(path: str) -> bytes:
    data = bytearray()
    for chunk in read_chunks(path):
        data += chunk
        if len(data) > MAX_PAGE_BYTES:
            raise NoBookError("page-too-large", "it is larger than the limit of {limit} MB", limit=MAX_PAGE_BYTES >> 20)
    return bytes(data)


def _described(page: Element, tags: Item, ruled: dict[str, str]) -> Record:
    heading = _first([text_of(h1).partition("\n")[0] for h1 in page.iter("h1")])
    items = [*page_data.json_ld_items(page), *page_data.microdata_items(page)]
    items += [entity for item in items for entity in parts(item.get("mainEntity"))]
    products = [item for item in items if types(item) & _BOOK_TYPES and texts(item, "name")]
    books = _main_items(products, [ruled.get("title", ""), heading, *texts(tags, "og:title")])
    facts = page_data.labelled_facts(page)
    if not books and "title" not in ruled:
        if products:
            raise NoBookError(
                "page-lists-products", "it lists {n:product|products}; save the page of each book", n=len(products)
            )
        tagged = any(kind in _first(texts(tags, "og:type")) for kind in ("book", "product"))
        one_code = 0 < len({re.sub(r"\D", "", code)[-10:-1] for code in texts(facts, "isbn")}) <= 2
        if not (tagged and (heading or texts(tags, "og:title"))) and not (heading and (one_code or "isbn" in ruled)):
            raise NoBookError(_why_no_book(page))

    def stated(*names: str, within: Sequence[Item] = books) -> list[str]:
        return next(filter(None, (texts(item, *names) for item in within)), [])

    editions = [part for book in books for name in ("workExample", "offers") for part in parts(book.get(name))]
    offer = next((offer for offer in editions if texts(offer, "price", "lowPrice")), {})
    tagged_authors = [name for name in texts(tags, "book:author", "books:author", "og:author") if "://" not in name]
    tagged_title = _first(texts(tags, "og:title"))
    codes = [code for item in (*books, *editions) for code in texts(item, *_CODES)]
    codes += texts(tags, "book:isbn", "books:isbn", "og:isbn", "product:isbn", "product:ean") + texts(facts, "isbn")[:2]
    record = {
        "isbn": "; ".join(dict.fromkeys(codes)),
        # og:title often ends with the name of the shop, which the heading does not.
        "title": _first(stated("name"), [heading if heading in tagged_title else tagged_title, tagged_title, heading]),
        "authors": "; ".join(dict.fromkeys(stated("author") or texts(facts, "authors")[:1] or tagged_authors)),
        "publisher": _first(stated("publisher"), texts(facts, "publisher"), stated("brand", "manufacturer")),
        "description": max((text for book in books for text in texts(book, "description")), key=len, default="")
        or _first(texts(tags, "og:description")),
        "id": _first(stated("sku", "productID")),
        "price": " ".join(texts(offer, "price", "lowPrice")[:1] + texts(offer, "priceCurrency")[:1])
        or " ".join(texts(tags, "product:price:amount")[:1] + texts(tags, "product:price:currency")[:1]),
        "category": _first(stated("category", "genre")) or _breadcrumbs(items, _first(stated("name"), [heading])),
    }
    return {field: value if field == "description" else html.unescape(value) for field, value in record.items()}


def _main_items(products: list[Item], headings: list[str]) -> list[Item]:
    """The items about the page's own book, as against those that it recommends or lists."""
    names = [fold(html.unescape(texts(product, "name")[0])) for product in products]
    headings = [fold(heading) for heading in headings if heading]
    own = {name for name in names if name in headings}
    own = own or {name for name in names if any(heading.startswith(f"{name} ") for heading in headings)}
    if not own and names and all(min(names, key=len) in name for name in names) and len(names) <= 2:
        own = set(names)
    chosen = [product for product, name in zip(products, names, strict=True) if name in own]
    return sorted(chosen, key=lambda item: "book" not in types(item))


def _breadcrumbs(items: list[Item], title: str) -> str:
    trail = next((item for item in items if "breadcrumblist" in types(item)), {})
    steps = [_first(texts(step, "name", "item")) for step in parts(trail.get("itemListElement"))]
    end = max((place for place, step in enumerate(steps) if title and title in step), default=len(steps))
    return " | ".join(step for step in steps[:end] if fold(step) not in _HOME and "://" not in step)


def _why_no_book(page: Element) -> Message:
    body = page.find("body")
    if body is None or (len(text_of(body)) < 200 and body.find(".//h1") is None):
        return Message(
            "page-is-shell", "it is an empty shell that scripts fill in; save it from a browser, or use the shop's feed"
        )
    return Message(
        "page-undescribed",
        "it describes no single book in JSON-LD, microdata or OpenGraph, like a search or category page; "
        "if it is a book's page, give rules for its fields with --site",
    )


def _apply(rule: Rule, page: Element, field: str) -> str:
    values = [
        found.strip() if isinstance(found, str) else found.get("content") or text_of(found)
        for found in rule.select(page)
    ]
    if rule.pattern:
        values = [match[bool(match.re.groups)] for value in values if (match := rule.pattern.search(value))]
    values = list(dict.fromkeys(filter(None, values)))
    return _JOINERS[field].join(values) if field in _JOINERS else _first(values)


def _first(*choices: Sequence[str]) -> str:
    return next((str(text) for choice in choices for text in choice if text), "")


def _host(url: str) -> str:
    try:
        return (urlsplit(url).hostname or "").removeprefix("www.")
    except ValueError:
        return ""


def _site_beside(folder: str) -> Site:
    copy = os.path.join(folder, SITE_COPY)
    return load_site(copy) if os.path.isfile(copy) else Site()
