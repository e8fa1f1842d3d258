"""The Scrapy side of a crawl. It runs as a process of its own, because Twisted can start only once in each.

It reads one line of JSON from standard input, reports in pickled dicts, and ends as soon as its input is closed.
"""

import json
import os
import pickle
import sqlite3
import sys
import threading
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any

import scrapy
from scrapy.crawler import CrawlerProcess
from scrapy.exceptions import IgnoreRequest
from scrapy.http import HtmlResponse
from scrapy.linkextractors import LinkExtractor
from w3lib.encoding import http_content_type_encoding

from tridic import __version__
from tridic.books.crawl.frontier import Frontier, Page, file_name
from tridic.books.crawl.links import Scope
from tridic.books.crawl.politeness import Gate, Pace
from tridic.books.sources.pages import MAX_PAGE_BYTES, NoBookError, origin_note, parse_page
from tridic.books.sources.site import Site
from tridic.errors import InputError, ServiceError, TridicError
from tridic.files import atomic_path

_MOST_FAILURES_IN_A_ROW = 10
_PROBLEMS_REPORTED = 5
_SETTINGS = {
    "ROBOTSTXT_OBEY": True,
    "CONCURRENT_REQUESTS": 1,
    "COOKIES_ENABLED": False,
    "RETRY_TIMES": 3,
    "REDIRECT_MAX_TIMES": 10,
    "DOWNLOAD_TIMEOUT": 60,
    "DOWNLOAD_MAXSIZE": 2 * MAX_PAGE_BYTES,  # A sitemap may have 50 MB.
    "DOWNLOAD_VERIFY_CERTIFICATES": True,
    "DOWNLOADER_MIDDLEWARES": {Gate: 40, Pace: 950},
    "HTTPERROR_ALLOW_ALL": True,
    # Both would listen on a port and run the code that they are sent.
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
    "LOG_ENABLED": False,
}


class ShopSpider(scrapy.Spider):
    """Fetches the frontier's pages one after another."""

    name = "shop"

    def __init__(self, site: Site, folder: Path, frontier: Frontier) -> None:
        super().__init__()
        self.site, self.scope, self._folder, self._frontier = site, Scope(site), folder, frontier
        self.stopped = False
        self._fetched = self._failures = 0
        self._links = LinkExtractor(tags=("a", "area"))

    def stop(self, error: TridicError) -> None:
        if not self.stopped:
            self.stopped = True
            _report(error=error)

    async def start(self) -> AsyncIterator[Any]:
        for request in self._next_request():
            yield request

    def _next_request(self) -> Iterator[Any]:
        if not self.stopped and self._fetched < self.site.max_pages and (page := self._frontier.next_page()):
            self._fetched += 1
            yield scrapy.Request(
                page.url, self._answered, errback=self._answered, dont_filter=True, meta={"page": page}
            )

    def _answered(self, outcome: Any) -> Iterator[Any]:
        """`outcome` is a response, or the failure to get one."""
        if self.stopped:
            return
        page = outcome.request.meta["page"]
        try:
            if isinstance(outcome, scrapy.http.Response):
                self._take(page, outcome)
            elif outcome.check(IgnoreRequest):
                self._frontier.finish(page, "refused", problem=outcome.getErrorMessage())
            else:
                self._fail(page, outcome.getErrorMessage() or outcome.type.__name__)
        except (OSError, sqlite3.Error) as error:
            self.stop(
                InputError(
                    "crawl-cannot-write",
                    "cannot write to {folder} ({cause}); mend that and run it again",
                    folder=self._folder,
                    cause=str(error),
                )
            )
        except Exception as error:  # One unreadable page or sitemap must not end the crawl.
            self._fail(page, str(error) or type(error).__name__)
        _report(fetched=self._fetched)
        yield from self._next_request()

    def _take(self, page: Page, response: Any) -> None:
        if response.status in (404, 410):
            self._frontier.finish(page, "gone", problem=f"HTTP {response.status}")
            return
        if response.status >= 300:
            self._fail(page, f"HTTP {response.status}")
            return
        self._failures = 0
        if page.kind == "sitemap":
            self._frontier.finish(page, "read", self.scope.sitemap_pages(page.url, response.body))
        elif not isinstance(response, HtmlResponse):
            self._frontier.finish(page, "read")
        else:
            # After a redirect it is the final address that counts: a sold-out book may lead to the home page.
            final = Page(response.url, "book" if self.scope.is_book(response.url) else "listing", page.idle_hops)
            saved = self._save(final, response)
            links = [] if final.kind == "book" else self._links_on(final, response)
            self._frontier.finish(final, "saved" if saved else "read", links)
            if final.url != page.url:
                self._frontier.finish(page, "read")

    def _save(self, page: Page, response: Any) -> bool:
        charset = http_content_type_encoding((response.headers.get("Content-Type") or b"").decode("latin-1"))
        data = response.body + origin_note(page.url, charset)
        if page.kind != "book" and (self.site.books or not self._shows_book(data)):
            return False
        with atomic_path(self._folder / file_name(page.url)) as path:
            path.write_bytes(data)
        return True

    def _shows_book(self, data: bytes) -> bool:
        try:
            return bool(parse_page(data, self.site)["title"])
        except NoBookError:
            return False

    def _links_on(self, page: Page, response: Any) -> list[Page]:
        urls = [link.url for link in self._links.extract_links(response) if not link.nofollow]
        urls += [link.url for link in LinkExtractor(tags="link", restrict_css="[rel=next]").extract_links(response)]
        is_new = self._frontier.is_new_content(self.scope.fingerprint(page.url, urls))
        return self.scope.pages(urls, 0 if is_new else page.idle_hops + 1)

    def _fail(self, page: Page, problem: str) -> None:
        self._frontier.finish(page, "failed", problem=" ".join(problem.split()))
        self._failures += 1
        if self._failures >= _MOST_FAILURES_IN_A_ROW:
            self.stop(
                ServiceError(
                    "crawl-failures-in-a-row",
                    "{n:page|pages} in a row failed, the last with: {problem}; run it again later",
                    n=self._failures,
                    problem=problem,
                )
            )


def _report(**news: object) -> None:
    pickle.dump(news, sys.stdout.buffer)
    sys.stdout.buffer.flush()


def _end_with_parent() -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    os._exit(1)


def main() -> None:
    job = json.loads(sys.stdin.readline())
    threading.Thread(target=_end_with_parent, daemon=True).start()
    site, folder = Site.model_validate(job["site"]), Path(job["folder"])
    try:
        frontier = Frontier(folder)
    except InputError as error:
        _report(error=error)
        return
    rules = site.model_dump_json(include={"start", "sitemaps", "books", "follow", "skip"})
    frontier.begin(Scope(site).starts(), rules, job["refresh"])
    agent = f"tridic/{__version__}" + (f" (+{site.contact})" if site.contact else "")
    process = CrawlerProcess({**_SETTINGS, "USER_AGENT": agent})
    process.crawl(ShopSpider, site, folder, frontier)
    process.start(install_signal_handlers=False)
    _report(states=frontier.states(), problems=frontier.problems(_PROBLEMS_REPORTED))
    frontier.close()


if __name__ == "__main__":
    main()
