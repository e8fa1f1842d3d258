"""Scrapy middleware that keeps a crawl on its site and gentle to it. It sees every request, redirected or retried."""

import asyncio
import time
from typing import Any

from scrapy import signals
from scrapy.exceptions import IgnoreRequest

from tridic.errors import ServiceError
from tridic.http_headers import retry_after

_LONGEST_WAIT = 600  # Seconds; a site that asks for more is better left until later.
_LONGEST_BACK_OFF = 60


class OffSiteError(IgnoreRequest):
    pass


class Gate:
    """Runs before robots.txt is looked up and after retries are used up."""

    def __init__(self, crawler: Any) -> None:
        self._crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Any) -> "Gate":
        return cls(crawler)

    def process_request(self, request: Any) -> None:
        spider = self._crawler.spider
        if spider.stopped:
            raise IgnoreRequest
        if not spider.scope.is_on_site(request.url):
            raise OffSiteError(f"leads off the site, to {request.url}")

    def process_response(self, request: Any, response: Any) -> Any:
        if response.status >= 500 or response.status == 429:
            self._check_robots(request, f"HTTP {response.status}")
        return response

    def process_exception(self, request: Any, exception: Exception) -> None:
        self._check_robots(request, str(exception) or type(exception).__name__)

    def _check_robots(self, request: Any, cause: str) -> None:
        # Scrapy would take an unreadable robots.txt as leave to fetch everything; RFC 9309 says the opposite.
        if request.meta.get("is_robotstxt_request"):
            url = request.meta.get("redirect_urls", [request.url])[0]
            self._crawler.spider.stop(
                ServiceError(
                    "robots-unreadable",
                    "cannot read {url} ({cause}), so nothing else is fetched; check the address or try later",
                    url=url,
                    cause=cause,
                )
            )


class Pace:
    """Runs next to the network: waits between requests, and longer when the site is in trouble or asks for it."""

    def __init__(self, crawler: Any) -> None:
        self._crawler = crawler
        self._crawl_delay = self._back_off = self._last_answer = 0.0
        crawler.signals.connect(self._read_crawl_delay, signals.robots_parsed)

    @classmethod
    def from_crawler(cls, crawler: Any) -> "Pace":
        return cls(crawler)

    async def process_request(self, request: Any) -> None:
        spider = self._crawler.spider
        if spider.stopped:
            raise IgnoreRequest
        if self._last_answer:
            pause = max(spider.site.delay, self._crawl_delay, self._back_off)
            await asyncio.sleep(self._last_answer + pause - time.monotonic())

    def process_response(self, request: Any, response: Any) -> Any:
        troubled = response.status == 429 or response.status >= 500
        self._answered(troubled)
        asked = retry_after((response.headers.get("Retry-After") or b"").decode("latin-1"))
        if troubled and asked is not None:
            self._back_off = asked
            if asked > _LONGEST_WAIT:
                self._crawler.spider.stop(
                    ServiceError(
                        "crawl-long-pause",
                        "the site asks for a pause of {n:minute|minutes}; run it again then",
                        n=round(asked / 60),
                    )
                )
        return response

    def process_exception(self, request: Any, exception: Exception) -> None:
        if not isinstance(exception, IgnoreRequest):
            self._answered(troubled=True)

    def _answered(self, troubled: bool) -> None:
        self._last_answer = time.monotonic()
        doubled = 2 * max(self._back_off, self._crawler.spider.site.delay, 0.01)
        self._back_off = min(doubled, _LONGEST_BACK_OFF) if troubled else 0

    def _read_crawl_delay(self, robotparser: Any) -> None:
        self._crawl_delay = max(self._crawl_delay, robotparser.crawl_delay(self._crawler.settings["USER_AGENT"]) or 0)
