"""The database of answers. Each is on disk before the call that adds it returns, and none is ever deleted."""

import json
import os
import secrets
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeGuard

from tridic.errors import InputError, TridicError, UsageError
from tridic.files import PathLike
from tridic.messages import Message
from tridic.tables import find_column

FORMAT_VERSION = 2
_APPLICATION_ID = int.from_bytes(b"trdc")
_WAIT_FOR_LOCK_SECONDS = 30
# The statements that bring a database to each format from the one before it. A new one runs them all.
_MIGRATIONS = (
    (
        f"PRAGMA application_id = {_APPLICATION_ID}",
        "CREATE TABLE rows (key TEXT NOT NULL UNIQUE, content TEXT NOT NULL)",
        """CREATE TABLE answers (
            id INTEGER PRIMARY KEY,
            key TEXT NOT NULL REFERENCES rows (key),
            labels TEXT NOT NULL,
            labeller TEXT NOT NULL,
            origin TEXT NOT NULL,
            guess TEXT NOT NULL,
            time TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')),
            undone INTEGER NOT NULL DEFAULT 0
        )""",
    ),
    (
        "ALTER TABLE rows ADD COLUMN dialogue TEXT",
        "ALTER TABLE rows ADD COLUMN turn INTEGER",
        "ALTER TABLE rows ADD COLUMN dialogue_column TEXT",
        "ALTER TABLE rows ADD COLUMN kinds TEXT NOT NULL DEFAULT '{}'",
        "ALTER TABLE answers ADD COLUMN request TEXT",
        "ALTER TABLE answers ADD COLUMN task TEXT",
        "CREATE INDEX answers_by_key ON answers (key)",
        "CREATE INDEX answers_by_request ON answers (request)",
        # A turn's key was TEXT@DIALOGUE#NUMBER.
        """UPDATE rows SET dialogue = substr(rtrim(key, '0123456789-'), instr(key, '@')), turn = rowid
            WHERE instr(key, '@')""",
        "UPDATE answers SET request = id",
        # People's answers counted before the file's, whenever they were given.
        "UPDATE answers SET time = '1970-01-01T00:00:00Z' WHERE origin = 'file'",
    ),
)
_MILLISECONDS = "CAST(round((julianday(time) - 2440587.5) * 86400000) AS INTEGER)"
_ANSWERS = f"SELECT key, labels, labeller, origin, guess, {_MILLISECONDS} AS moment, request, task, id FROM answers"
_AMONG = "IN (SELECT value FROM json_each(?))"

Cells = dict[str, str | None]
# "picked" and "random" rows were asked about; a "copy" is given to a duplicate; a "withdrawal" takes checks back.
Origin = Literal["picked", "random", "correction", "file", "copy", "withdrawal"]


class StorageError(TridicError):
    """The database cannot be read or written just now, as on a full disk."""

    exit_code = InputError.exit_code


class ClashError(TridicError):
    """Someone else has changed the same label meanwhile."""


class Row(NamedTuple):
    cells: Cells
    dialogue: str | None = None  # Tells the dialogues apart, which their names may not.
    turn: int | None = None
    dialogue_column: str | None = None
    kinds: Mapping[str, str] = {}  # Of the cells that were numbers, dates and the like.


def now() -> int:
    """Milliseconds since 1970."""
    return time.time_ns() // 1_000_000


def new_request() -> str:
    return secrets.token_hex(8)


@dataclass(frozen=True)
class Answer:
    key: str
    labels: Cells  # Empty for a skipped row; None for a label that does not apply.
    labeller: str
    origin: Origin
    guess: Cells = field(default_factory=dict)  # What the model would have said when the row was shown.
    time: int | None = None  # By default now, and in any case after the row's other answers.
    request: str = field(default_factory=new_request)  # Answers of one request are stored once.
    task: str | None = None  # The labels that were being asked.
    id: int = 0

    def for_row(self, key: str) -> "Answer":
        """The same answer for a duplicate of its row."""
        asked = self.origin in ("picked", "random") and key != self.key
        return replace(self, key=key, origin="copy" if asked else self.origin)


class LabelStore:
    """One SQLite file, made at the first answer. Any number of threads and processes may share it."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.lock = threading.RLock()  # For callers that read, decide and then write.
        if not os.access(self.path.parent, os.W_OK) and not self.path.exists():
            raise UsageError(
                "database-folder",
                "the folder of {path} is missing or cannot be written to; choose another with --db FILE",
                path=path,
            )
        self._read("SELECT 1")  # A foreign or newer file is refused now, not at the first answer.

    def add(self, answers: Sequence[Answer], rows: Mapping[str, Row]) -> None:
        """`rows` holds the content of the answers' rows, and of any others that give them their meaning."""
        with self._writing() as database:
            database.executemany(
                """INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (key) DO UPDATE SET
                content = excluded.content, dialogue = excluded.dialogue, turn = excluded.turn,
                dialogue_column = excluded.dialogue_column, kinds = excluded.kinds""",
                ((key, _json(row.cells), *row[1:-1], _json(row.kinds)) for key, row in rows.items()),
            )
            latest = f"(SELECT coalesce(max({_MILLISECONDS}) + 1, 0) FROM answers WHERE key = ?1)"
            moment = f"strftime('%Y-%m-%dT%H:%M:%fZ', coalesce(?6, max({now()}, {latest})) / 1000.0, 'unixepoch')"
            database.executemany(
                f"""INSERT INTO answers (key, labels, labeller, origin, guess, time, request, task)
                VALUES (?1, ?2, ?3, ?4, ?5, {moment}, ?7, ?8)""",
                (
                    (
                        one.key,
                        _json(one.labels),
                        one.labeller,
                        one.origin,
                        _json(one.guess),
                        one.time,
                        one.request,
                        one.task,
                    )
                    for one in answers
                ),
            )

    def undo(self, request: str) -> None:
        """Withdraw the answers of one request."""
        with self._writing() as database:
            database.execute("UPDATE answers SET undone = 1 WHERE request = ?", [request])

    def done(self, requests: Sequence[str]) -> set[str]:
        """Those of the requests that are stored already."""
        found = self._read(f"SELECT request FROM answers WHERE request {_AMONG}", json.dumps(list(requests)))
        return {request for (request,) in found}

    def answers(self, keys: Sequence[str] | None = None, after: int = 0) -> list[Answer]:
        """Those that stand, from the oldest: all, or those of some rows, or those with an id above `after`."""
        among, values = ("", []) if keys is None else (f"AND key {_AMONG}", [json.dumps(list(keys))])
        found = self._read(f"{_ANSWERS} WHERE NOT undone AND id > ? {among} ORDER BY moment, id", after, *values)
        return [
            Answer(key, json.loads(labels), labeller, origin, json.loads(guess), *rest)
            for key, labels, labeller, origin, guess, *rest in found
        ]

    def rows(self, keys: Sequence[str] | None = None) -> dict[str, Row]:
        """All rows or those with `keys`, in the order of their first answers. A dialogue comes whole and in order."""
        wanted = f"WHERE key {_AMONG} OR dialogue IN (SELECT dialogue FROM rows WHERE key {_AMONG})"
        among, values = ("", []) if keys is None else (wanted, [json.dumps(list(keys))] * 2)
        order = "iif(dialogue IS NULL, rowid, min(rowid) OVER (PARTITION BY dialogue)), turn"
        found = self._read(f"SELECT * FROM rows {among} ORDER BY {order}", *values)
        return {
            key: Row(json.loads(cells), dialogue, turn, column, json.loads(kinds))
            for key, cells, dialogue, turn, column, kinds in found
        }

    def known_name(self, labeller: str) -> str:
        """The name as it was first given: "jana" is Jana."""
        names = self._read("SELECT labeller FROM answers GROUP BY labeller ORDER BY min(id)")
        return next((name for (name,) in names if find_column([name], labeller)), labeller)

    def _read(self, query: str, *values: Any) -> list[tuple]:
        if not self.path.exists():
            return []
        with self._connected() as database:
            if self._version(database) == FORMAT_VERSION:
                return database.execute(query, values).fetchall()
            # Reading changes no file, so an older one is brought up to date in memory.
            with closing(sqlite3.connect(":memory:", isolation_level=None)) as copy:
                database.backup(copy)
                self._migrate(copy)
                return copy.execute(query, values).fetchall()

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._connected() as database:
            # With the default journal, unlike WAL, a copy of the one file is a whole backup, even after a crash.
            database.execute("PRAGMA synchronous = EXTRA")
            database.execute("BEGIN IMMEDIATE")
            self._migrate(database)
            yield database
            database.execute("COMMIT")

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, _WAIT_FOR_LOCK_SECONDS, isolation_level=None)) as database:
                yield database
        except sqlite3.OperationalError as error:
            raise StorageError(
                "database-unusable",
                "cannot use the label database {path} ({cause}); check its folder, its rights and the free space",
                path=self.path,
                cause=str(error),
            ) from None
        except sqlite3.DatabaseError:
            raise self._foreign() from None

    def _migrate(self, database: sqlite3.Connection) -> None:
        for version in range(self._version(database), FORMAT_VERSION):
            for statement in (*_MIGRATIONS[version], f"PRAGMA user_version = {version + 1}"):
                database.execute(statement)

    def _version(self, database: sqlite3.Connection) -> int:
        marks = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        application, version, tables = database.execute(marks).fetchone()
        if tables and application != _APPLICATION_ID:
            raise self._foreign()
        if version > FORMAT_VERSION:
            raise InputError(
                "database-newer",
                "{path} is a label database of format {version}, and this tridic reads {latest}; upgrade tridic",
                path=self.path,
                version=version,
                latest=FORMAT_VERSION,
            )
        return version if tables else 0

    def _foreign(self) -> InputError:
        return InputError(
            "database-foreign",
            "{path} is no label database of tridic, or a damaged one; name another file",
            path=self.path,
        )


def is_database(source: object) -> TypeGuard[PathLike]:
    if not isinstance(source, str | os.PathLike) or not os.path.isfile(source):
        return False
    with open(source, "rb") as file:
        return file.read(16) == b"SQLite format 3\0"


def task_of(labels: Sequence[str]) -> str:
    return json.dumps(list(labels), ensure_ascii=False)


def labels_of_task(task: str | None) -> list[str]:
    return json.loads(task or "[]")


def refuse_unseen_change(answer: Answer, unseen: Sequence[Answer]) -> None:
    """Raise a ClashError if `answer` would undo what someone else gave the same row in `unseen`."""
    standing = labels_by_row(unseen).get(answer.key, {})
    for other in reversed(unseen):
        for label, value in other.labels.items():
            stands = value is not None and value == standing.get(label)
            if stands and answer.labels.get(label, value) != value and other.labeller != answer.labeller:
                raise ClashError(
                    "changed-meanwhile",
                    "{who} has meanwhile set {label} to '{value}'",
                    who=other.labeller or Message("a-file", "A file"),
                    label=label,
                    value=value,
                )


def labels_by_row(answers: Iterable[Answer]) -> dict[str, Cells]:
    """For each labelled row's key, the latest answer to each label."""
    merged: dict[str, Cells] = {}
    for answer in answers:
        known = merged.setdefault(answer.key, {})
        for label, value in answer.labels.items():
            if answer.origin == "withdrawal":
                known.pop(label, None)
            else:
                known[label] = value
    return {key: labels for key, labels in merged.items() if any(value is not None for value in labels.values())}


def _json(cells: Mapping[str, str | None]) -> str:
    return json.dumps(cells, ensure_ascii=False)
