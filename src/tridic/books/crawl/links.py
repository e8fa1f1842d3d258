"""Which addresses a crawl goes on to."""

import hashlib
import io
import re
from collections.abc import Iterable, Iterator
from urllib.parse import urldefrag, urlsplit

from w3lib.url import safe_url_string, url_query_cleaner

from tridic.books.crawl.frontier import Page
from tridic.books.sources.site import Site
from tridic.books.sources.xml_stream import XmlStream
from tridic.tables.byte_stream import byte_blocks

MOST_IDLE_HOPS = 5
_LONGEST_URL = 2000
_TRACKING = ("utm_source", "utm_medium", "utm_campaign", "utm_content", "utm_term", "gclid", "fbclid", "PHPSESSID")
# Links that do something rather than show something.
_ACTION = re.compile(
    r"/(?:kosik|cart|basket|checkout|login|logout|prihlaseni|odhlaseni|registrace|wishlist)(?:[/?.]|$)"
    r"|[?&](?:do|action|add-to-cart|add_to_cart|add)=",
    re.I,
)


class Scope:
    """A site's rules, applied to addresses."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._hosts = {_host(url) for url in (*site.start, *site.sitemaps)}

    def starts(self) -> list[Page]:
        pages = [Page(_plain(url), "book" if self.is_book(url) else "listing") for url in self._site.start]
        return pages + [Page(_plain(url), "sitemap") for url in self._site.sitemaps]

    def is_on_site(self, url: str) -> bool:
        return (host := _host(url)) is not None and host in self._hosts

    def is_book(self, url: str) -> bool:
        return _matches(self._site.books, url)

    def pages(self, urls: Iterable[str], idle_hops: int = 0) -> list[Page]:
        """Those of `urls` that are to be fetched."""
        pages = []
        for url in dict.fromkeys(_plain(url) for url in urls if self.is_on_site(url) and len(url) <= _LONGEST_URL):
            if _matches(self._site.skip, url) or (_ACTION.search(url) and not _matches(self._site.follow, url)):
                continue
            if self.is_book(url):
                pages.append(Page(url, "book"))
            elif idle_hops <= MOST_IDLE_HOPS and (not self._site.follow or _matches(self._site.follow, url)):
                pages.append(Page(url, "listing", idle_hops))
        return pages

    def fingerprint(self, url: str, links: list[str]) -> str:
        """The same for two pages that offer the same books, as those past the end of a list do."""
        own = _shape(url)
        offered = [link for link in links if (self.is_book(link) if self._site.books else _shape(link) != own)]
        return hashlib.sha256("\n".join(sorted(set(offered))).encode()).hexdigest()

    def sitemap_pages(self, url: str, body: bytes) -> list[Page]:
        entries = list(_sitemap_entries(url, body))
        pages = self.pages(address for kind, address in entries if kind == "url")
        further = [Page(_plain(one), "sitemap") for kind, one in entries if kind == "sitemap" and self.is_on_site(one)]
        return further + [page for page in pages if page.kind == "book" or self._site.follow or not self._site.books]


def _sitemap_entries(url: str, body: bytes) -> Iterator[tuple[str, str]]:
    text = b"".join(byte_blocks(io.BytesIO(body), url))
    if b"<" not in text[:200]:  # A list of addresses, or the robots.txt that names the sitemaps.
        for label, address in re.findall(rb"(?im)^(sitemap:)?[ \t]*(https?://\S+)", text):
            yield "sitemap" if label else "url", address.decode(errors="replace")
        return
    for entry in XmlStream(iter([text]), url).elements(["url", "sitemap"]):
        yield entry.tag.rpartition("}")[2], (entry.findtext("{*}loc") or "").strip()


def _matches(patterns: list[re.Pattern[str]], url: str) -> bool:
    return any(pattern.search(url) for pattern in patterns)


def _host(url: str) -> tuple[str, int | None] | None:
    """http and https count as one site, and so do names with and without www."""
    try:
        parts = urlsplit(safe_url_string(url))
        port = None if parts.port in (80, 443) else parts.port
    except ValueError:
        return None
    return ((parts.hostname or "").removeprefix("www."), port) if parts.scheme in ("http", "https") else None


def _plain(url: str) -> str:
    return safe_url_string(url_query_cleaner(urldefrag(url).url, _TRACKING, remove=True, unique=False))


def _shape(url: str) -> str:
    return re.sub(r"\d+", "", url)
