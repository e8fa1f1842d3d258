"""Starting a crawl and telling the user how it went."""

import json
import pickle
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tridic.books.sources.site import SITE_COPY, load_site
from tridic.errors import InputError, ServiceError, TridicError, UsageError, require_extra
from tridic.files import PathLike, atomic_path
from tridic.messages import Message, notify, warn
from tridic.progress import progress


@dataclass
class Crawl:
    """Counts of pages. `fetched` is for this run; the rest cover all runs in the folder."""

    fetched: int
    saved: int
    waiting: int
    failed: int
    refused: int


def crawl_site(site: PathLike, output: PathLike, *, refresh: bool = False, max_pages: int | None = None) -> Crawl:
    """Save the book pages of the shop that the TOML file `site` describes, going on from an earlier crawl in `output`.

    Args:
        site: The TOML file that says where to start and which pages are books.
        output: The folder for the pages.
        refresh: Walk the category pages and sitemaps again, to find new books.
        max_pages: Stop after fetching so many pages. Default: the site file's `max_pages`.
    """
    require_extra("crawl", "scrapy")
    rules, folder = load_site(site), Path(output)
    if not rules.start and not rules.sitemaps:
        raise InputError(
            "crawl-no-start",
            '{site} says nowhere to start; add start = ["https://..."] or sitemaps = ["https://..."]',
            site=site,
        )
    if folder.is_file() or str(output) == "-":
        raise UsageError(
            "crawl-output-no-folder",
            "the output {output} is no folder; give the folder to save the pages in",
            output=output,
        )
    with atomic_path(folder / SITE_COPY) as copy:
        copy.write_bytes(Path(site).read_bytes())
    settings = {**rules.model_dump(mode="json"), "max_pages": max_pages or rules.max_pages}
    report = _run_spider({"site": settings, "folder": str(folder), "refresh": refresh})
    states = report.get("states", {})
    crawl = Crawl(report.get("fetched", 0), *(states.get(key, 0) for key in ("saved", "waiting", "failed", "refused")))
    problems = report.get("problems", [])
    if "error" in report:
        error = report["error"]
        if crawl.saved:
            raise type(error)(
                "crawl-stopped-with-pages",
                "{cause} (saved in {folder}: {n:page|pages})",
                cause=error.message,
                folder=folder,
                n=crawl.saved,
            )
        raise error
    if crawl.waiting and crawl.fetched < settings["max_pages"]:
        raise TridicError(
            "crawl-ended-early",
            "the crawler ended early; run the command again to go on from {n:saved page|saved pages}",
            n=crawl.saved,
        )
    if not crawl.saved and not crawl.waiting:
        if problems and (crawl.failed or not states.get("read")):
            raise ServiceError("crawl-nothing-saved", "no page was saved; {problem}", problem=problems[0])
        _warn_of(problems)
        raise InputError(
            "crawl-no-book",
            "no book on {n:page|pages}; check that `books` in {site} matches their addresses",
            n=states.get("read", 0),
            site=site,
        )
    _warn_of(problems)
    _tell(crawl, folder)
    return crawl


def _run_spider(job: dict[str, Any]) -> dict[str, Any]:
    report: dict[str, Any] = {}
    command = [sys.executable, "-P", "-m", "tridic.books.crawl.spider"]
    pipe = subprocess.PIPE
    # In its own session it does not get Ctrl-C; leaving this block closes its input, which ends it.
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, start_new_session=True) as spider:
        assert spider.stdin and spider.stdout
        spider.stdin.write(json.dumps(job).encode() + b"\n")
        spider.stdin.flush()
        with progress(Message("bar-fetching", "Fetching pages")) as advance, suppress(EOFError):
            while True:
                report.update(news := pickle.load(spider.stdout))
                advance("fetched" in news)
    if "states" not in report and "error" not in report:
        raise TridicError(
            "crawler-died",
            "the crawler stopped with code {status}; run the command again to go on",
            status=spider.returncode,
        )
    return report


def _warn_of(problems: list[str]) -> None:
    for problem in problems:
        warn("crawl-not-fetched", "Not fetched: {problem}", problem=problem)


def _tell(crawl: Crawl, folder: Path) -> None:
    notify(
        "crawl-done",
        "Fetched {fetched:page|pages}; {folder} holds {saved:book page|book pages}",
        fetched=crawl.fetched,
        saved=crawl.saved,
        folder=folder,
    )
    if crawl.waiting:
        warn(
            "crawl-at-limit",
            "Stopped at max_pages with {n:page|pages} waiting; run the command again to go on",
            n=crawl.waiting,
        )
    if crawl.failed:
        warn("crawl-failed-pages", "Pages that failed: {n:,}; run the command again to retry them", n=crawl.failed)
    if not crawl.fetched:
        notify("crawl-complete", "The crawl was already complete; --refresh looks for new books")
