"""Every translation ever received, in SQLite, and the list of texts that a run still needs."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from tridic.errors import InputError

FORMAT = 1
_APPLICATION_ID = int.from_bytes(b"trTr")
_TEXTS_PER_QUERY = 900
_SCHEMA = f"""
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS setups (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
    CREATE TABLE IF NOT EXISTS translations (
        setup INTEGER NOT NULL, source TEXT NOT NULL, target TEXT NOT NULL, PRIMARY KEY (setup, source)
    ) WITHOUT ROWID;
    PRAGMA application_id = {_APPLICATION_ID};
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""
_MISSING = """
    FROM wanted INDEXED BY by_text
    WHERE NOT EXISTS (SELECT 1 FROM translations WHERE setup = ? AND source = wanted.text) AND rowid > ?
"""


class Cache:
    """The translations of one setup: an engine, its model and two languages.

    The mode needs no key of its own, because a passage holds a line break and a single text never does.
    """

    def __init__(self, database: sqlite3.Connection, setup: str) -> None:
        self._database = database
        with database:
            database.execute("INSERT OR IGNORE INTO setups (name) VALUES (?)", [setup])
        self._setup = database.execute("SELECT id FROM setups WHERE name = ?", [setup]).fetchone()[0]
        # On disk, so that memory does not grow with the number of distinct texts.
        database.execute("CREATE TEMP TABLE wanted (text TEXT NOT NULL)")
        database.execute("CREATE UNIQUE INDEX temp.by_text ON wanted (text)")

    def want(self, texts: Iterable[str]) -> None:
        with self._database:
            self._database.executemany("INSERT OR IGNORE INTO wanted VALUES (?)", zip(sorted(set(texts))))

    def count_wanted(self) -> int:
        return self._database.execute("SELECT count(*) FROM wanted").fetchone()[0]

    def measure_missing(self, after: int) -> tuple[int, int]:
        """How many texts `missing` would yield, and their characters."""
        query = f"SELECT count(*), coalesce(sum(length(text)), 0) {_MISSING}"
        return self._database.execute(query, [self._setup, after]).fetchone()

    def missing(self, after: int) -> Iterator[str]:
        """Wanted texts with no translation, leaving out the first `after` that were wanted.

        They come sorted, so saving a batch of them rewrites a few pages of the file, not one page each.
        """
        query, last = f"SELECT text {_MISSING} AND text > ? ORDER BY text LIMIT {_TEXTS_PER_QUERY}", ""
        while page := [text for (text,) in self._database.execute(query, [self._setup, after, last])]:
            yield from page
            last = page[-1]

    def save(self, translations: Iterable[tuple[str, str]]) -> None:
        with self._database:
            self._database.executemany(f"INSERT OR IGNORE INTO translations VALUES ({self._setup}, ?, ?)", translations)

    def look_up(self, texts: Iterable[str]) -> dict[str, str]:
        ordered = sorted(set(texts))  # In the order of the index, each page of it is read once.
        found: dict[str, str] = {}
        for start in range(0, len(ordered), _TEXTS_PER_QUERY):
            some = ordered[start : start + _TEXTS_PER_QUERY]
            query = (
                f"SELECT source, target FROM translations WHERE setup = ? AND source IN ({','.join('?' * len(some))})"
            )
            found.update(self._database.execute(query, [self._setup, *some]))
        return found


@contextmanager
def open_cache(path: Path, setup: str) -> Iterator[Cache]:
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists():  # It holds the user's texts. SQLite gives its journal files the same mode.
        path.touch(mode=0o600)
    try:
        with closing(sqlite3.connect(path, timeout=60)) as database:
            _prepare(database, path)
            yield Cache(database, setup)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise InputError(
                "translation-cache-damaged",
                "cannot use the translation cache {path} ({cause}); name another file with --cache",
                path=path,
                cause=str(error),
            ) from error
        raise InputError(
            "translation-cache-unusable",
            "cannot use the translation cache {path} ({cause}); check its permissions and the free disk space",
            path=path,
            cause=str(error),
        ) from error


def _prepare(database: sqlite3.Connection, path: Path) -> None:
    application, version, tables = database.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if tables and application != _APPLICATION_ID:
        raise InputError(
            "translation-cache-foreign", "{path} is not a translation cache; name another file with --cache", path=path
        )
    if version > FORMAT:
        raise InputError(
            "translation-cache-newer",
            "the translation cache {path} has format {version}, newer than this tridic's; upgrade tridic",
            path=path,
            version=version,
        )
    # With a write-ahead log, a commit survives a kill without waiting for the disk.
    database.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
        "PRAGMA cache_size = -64000; PRAGMA temp_store = FILE; PRAGMA temp.cache_size = -64000;"
    )
    if not tables:
        database.executescript(_SCHEMA)
