"""Starting a crawl and telling the user how it went."""

import json
import logging
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tridic.books.sources.site import SITE_COPY, load_site
from tridic.errors import InputError, ServiceError, TridicError, UsageError, require_extra
from tridic.files import PathLike, atomic_path
from tridic.progress import progress

log = logging.getLogger(__name__)

_ERRORS = {"InputError": InputError, "ServiceError": ServiceError}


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

    `refresh` walks the category pages and sitemaps again, to find new books.
    """
    require_extra("crawl", "scrapy")
    rules, folder = load_site(site), Path(output)
    if not rules.start and not rules.sitemaps:
        raise InputError(f'{site} says nowhere to start; add start = ["https://..."] or sitemaps = ["https://..."]')
    if folder.is_file() or str(output) == "-":
        raise UsageError(f"the output {output} is no folder; give the folder to save the pages in")
    with atomic_path(folder / SITE_COPY) as copy:
        copy.write_bytes(Path(site).read_bytes())
    settings = {**rules.model_dump(mode="json"), "max_pages": max_pages or rules.max_pages}
    report = _run_spider({"site": settings, "folder": str(folder), "refresh": refresh})
    states = report.get("states", {})
    crawl = Crawl(report.get("fetched", 0), *(states.get(key, 0) for key in ("saved", "waiting", "failed", "refused")))
    problems = report.get("problems", [])
    if "error" in report:
        kept = f" ({crawl.saved:,} pages are saved in {folder})" if crawl.saved else ""
        raise _ERRORS[report["error"]](report["message"] + kept)
    if crawl.waiting and crawl.fetched < settings["max_pages"]:
        raise TridicError(f"the crawler ended early; run the command again to go on from {crawl.saved:,} saved pages")
    if not crawl.saved and not crawl.waiting:
        if problems and (crawl.failed or not states.get("read")):
            raise ServiceError(f"no page was saved; {problems[0]}")
        raise InputError(
            f"no book on {states.get('read', 0):,} pages; check that `books` in {site} matches their addresses"
            + (f" (also {problems[0]})" if problems else "")
        )
    _tell(crawl, folder, problems)
    return crawl


def _run_spider(job: dict[str, Any]) -> dict[str, Any]:
    report: dict[str, Any] = {}
    command = [sys.executable, "-P", "-m", "tridic.books.crawl.spider"]
    pipe = subprocess.PIPE
    # In its own session it does not get Ctrl-C; leaving this block closes its input, which ends it.
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, start_new_session=True) as spider:
        assert spider.stdin and spider.stdout
        print(json.dumps(job), file=spider.stdin, flush=True)
        with progress("Fetching pages") as advance:
            for line in spider.stdout:
                report.update(message := json.loads(line))
                advance("fetched" in message)
    if "states" not in report and "error" not in report:
        raise TridicError(f"the crawler stopped with code {spider.returncode}; run the command again to go on")
    return report


def _tell(crawl: Crawl, folder: Path, problems: list[str]) -> None:
    for problem in problems:
        log.warning("Not fetched: %s", problem)
    log.info("Fetched %s pages; %s book pages are in %s", f"{crawl.fetched:,}", f"{crawl.saved:,}", folder)
    if crawl.waiting:
        log.warning("Stopped at max_pages with %s pages waiting; run the command again to go on", f"{crawl.waiting:,}")
    if crawl.failed:
        log.warning("Pages that failed: %s; run the command again to retry them", f"{crawl.failed:,}")
    if not crawl.fetched:
        log.info("The crawl was already complete; --refresh looks for new books")
