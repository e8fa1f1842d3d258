"""Every address that a crawl has met, and how far it got with it. A killed crawl loses at most its current page."""

import hashlib
import re
import sqlite3
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from tridic.errors import InputError
from tridic.text.accents import fold

FILE_NAME = ".crawl.sqlite"
FORMAT = 1

_SCHEMA = f"""
    CREATE TABLE IF NOT EXISTS pages (
        url TEXT PRIMARY KEY, kind TEXT NOT NULL, idle_hops INTEGER NOT NULL, state TEXT NOT NULL, problem TEXT
    );
    CREATE INDEX IF NOT EXISTS waiting ON pages (state, kind);
    CREATE TABLE IF NOT EXISTS contents (fingerprint TEXT PRIMARY KEY);
    CREATE TABLE IF NOT EXISTS rules (text TEXT NOT NULL);
    PRAGMA user_version = {FORMAT};
"""


class Page(NamedTuple):
    url: str
    kind: str  # "book", "listing" or "sitemap".
    idle_hops: int = 0  # How many pages in a row, on the way to this one, showed nothing new.


def file_name(url: str) -> str:
    parts = urlsplit(url)
    words = re.findall("[a-z0-9]+", fold(unquote(f"{parts.path} {parts.query}")))
    return f"{'-'.join(words)[:80] or 'index'}-{hashlib.sha256(url.encode()).hexdigest()[:12]}.html"


class Frontier:
    """A page's state is waiting, saved, read (for links), gone, refused (robots.txt, another site) or failed."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._database = sqlite3.connect(folder / FILE_NAME, timeout=2)
        try:
            self._database.execute("PRAGMA locking_mode = EXCLUSIVE")
            if (version := self._database.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
                raise InputError(
                    "crawl-newer-format",
                    "the crawl in {folder} has format {version}, from a newer tridic; upgrade tridic",
                    folder=folder,
                    version=version,
                )
            self._database.executescript(f"PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; {_SCHEMA}")
        except sqlite3.Error as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise InputError(
                    "crawl-running", "another crawl is running in {folder}; wait for it or stop it", folder=folder
                ) from error
            raise InputError(
                "crawl-state-unusable",
                "cannot use {path} ({cause}); deleting it starts the crawl afresh",
                path=folder / FILE_NAME,
                cause=str(error),
            ) from error

    def begin(self, starts: Iterable[Page], rules: str, refresh: bool) -> None:
        """Failed and deleted pages wait again. With `refresh` or new `rules`, only saved books are remembered."""
        with self._database as database:
            if refresh or database.execute("SELECT text FROM rules").fetchall() != [(rules,)]:
                database.execute("DELETE FROM pages WHERE state != 'saved' OR kind != 'book'")
                database.execute("DELETE FROM contents")
                database.execute("DELETE FROM rules")
                database.execute("INSERT INTO rules VALUES (?)", [rules])
            database.execute("UPDATE pages SET state = 'waiting' WHERE state IN ('failed', 'refused')")
            saved = database.execute("SELECT url FROM pages WHERE state = 'saved'").fetchall()
            deleted = [row for row in saved if not (self._folder / file_name(row[0])).exists()]
            database.executemany("UPDATE pages SET state = 'waiting' WHERE url = ?", deleted)
            self._add(starts)

    def next_page(self) -> Page | None:
        """Books go first, so that an interrupted crawl has something to show."""
        query = "SELECT url, kind, idle_hops FROM pages WHERE state = 'waiting' ORDER BY kind, rowid LIMIT 1"
        return next((Page(*row) for row in self._database.execute(query).fetchall()), None)

    def is_new_content(self, fingerprint: str) -> bool:
        """Takes effect with the next `finish`."""
        return self._database.execute("INSERT OR IGNORE INTO contents VALUES (?)", [fingerprint]).rowcount > 0

    def finish(self, page: Page, state: str, links: Iterable[Page] = (), problem: str | None = None) -> None:
        with self._database as database:
            database.execute("INSERT OR REPLACE INTO pages VALUES (?, ?, ?, ?, ?)", [*page, state, problem])
            self._add(links)

    def states(self) -> Counter[str]:
        return Counter(dict(self._database.execute("SELECT state, count(*) FROM pages GROUP BY state")))

    def problems(self, most: int) -> list[str]:
        query = "SELECT url || ': ' || problem FROM pages WHERE problem IS NOT NULL ORDER BY state, rowid LIMIT ?"
        return [problem for (problem,) in self._database.execute(query, [most])]

    def close(self) -> None:
        self._database.close()

    def _add(self, pages: Iterable[Page]) -> None:
        self._database.executemany("INSERT OR IGNORE INTO pages VALUES (?, ?, ?, 'waiting', NULL)", pages)
