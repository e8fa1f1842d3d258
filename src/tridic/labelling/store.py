"""The database of answers. Each is on disk before the call that adds it returns, and none is ever overwritten."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from tridic.errors import InputError, TridicError, UsageError
from tridic.files import PathLike

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"trdc")
_WAIT_FOR_LOCK_SECONDS = 30
_TABLES = (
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
)

Cells = dict[str, str | None]
Origin = Literal["picked", "random", "correction", "file"]


class StorageError(TridicError):
    """The database cannot be read or written just now, as on a full disk."""

    exit_code = InputError.exit_code


@dataclass(frozen=True)
class Answer:
    key: str
    labels: Cells  # Empty for a skipped row; None for a label that does not apply.
    labeller: str
    origin: Origin
    guess: Cells = field(default_factory=dict)  # What the model would have said when the row was shown.


class LabelStore:
    """One SQLite file, made at the first answer. Any number of threads and processes may share it."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        if not os.access(self.path.parent, os.W_OK) and not self.path.exists():
            raise UsageError(f"the folder of {path} is missing or cannot be written to; choose another with --db FILE")
        self._read("SELECT 1")  # A foreign or newer file is refused now, not at the first answer.

    def add(self, answer: Answer, rows: Mapping[str, Cells]) -> None:
        """`rows` holds the content of the answer's row, and of any others that give it its meaning, in order."""
        with self._writing() as database:
            _insert(database, [answer], rows)

    def replace_file_labels(self, answers: Sequence[Answer], rows: Mapping[str, Cells]) -> None:
        """Take the labels that the input file has now, in place of those it had last time."""
        with self._writing() as database:
            database.execute("DELETE FROM answers WHERE origin = 'file'")
            _insert(database, answers, rows)

    def undo(self, labeller: str) -> Answer | None:
        """Withdraw the labeller's latest answer or skip, and return it."""
        with self._writing() as database:
            latest = "SELECT max(id) FROM answers WHERE labeller = ? AND NOT undone AND origin IN ('picked', 'random')"
            (number,) = database.execute(latest, [labeller]).fetchone()
            database.execute("UPDATE answers SET undone = 1 WHERE id = ?", [number])
            found = database.execute(f"{_SELECT_ANSWERS} WHERE id = ?", [number]).fetchone()
        return found and _answer(*found)

    def answers(self) -> list[Answer]:
        """Those that stand: the input file's first, then people's from the oldest."""
        return [
            _answer(*row) for row in self._read(f"{_SELECT_ANSWERS} WHERE NOT undone ORDER BY origin != 'file', id")
        ]

    def rows(self) -> dict[str, Cells]:
        return {key: json.loads(cells) for key, cells in self._read("SELECT key, content FROM rows ORDER BY rowid")}

    def _read(self, query: str) -> list[tuple]:
        if not self.path.exists():
            return []
        with self._connected() as database:
            return database.execute(query).fetchall() if self._has_tables(database) else []

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._connected() as database:
            # With the default journal, unlike WAL, a copy of the one file is a whole backup, even after a crash.
            database.execute("PRAGMA synchronous = EXTRA")
            database.execute("BEGIN IMMEDIATE")
            if not self._has_tables(database):
                marks = (f"PRAGMA application_id = {_APPLICATION_ID}", f"PRAGMA user_version = {FORMAT_VERSION}")
                for statement in (*_TABLES, *marks):
                    database.execute(statement)
            yield database
            database.execute("COMMIT")

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, _WAIT_FOR_LOCK_SECONDS, isolation_level=None)) as database:
                yield database
        except sqlite3.OperationalError as error:
            raise StorageError(
                f"cannot use the label database {self.path} ({error}); check its folder, its rights and the free space"
            ) from None
        except sqlite3.DatabaseError:
            raise self._foreign() from None

    def _has_tables(self, database: sqlite3.Connection) -> bool:
        marks = "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        application, version, tables = database.execute(marks).fetchone()
        if tables and application != _APPLICATION_ID:
            raise self._foreign()
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self.path} is a label database of format {version}, and this tridic reads {FORMAT_VERSION}; "
                "upgrade tridic"
            )
        return tables > 0

    def _foreign(self) -> InputError:
        return InputError(f"{self.path} is no label database of tridic, or a damaged one; name another file")


def labels_by_row(answers: Iterable[Answer]) -> dict[str, Cells]:
    """For each labelled row's key, the latest answer to each label."""
    merged: dict[str, Cells] = {}
    for answer in answers:
        if answer.labels:
            merged.setdefault(answer.key, {}).update(answer.labels)
    return merged


_SELECT_ANSWERS = "SELECT key, labels, labeller, origin, guess FROM answers"


def _answer(key: str, labels: str, labeller: str, origin: Origin, guess: str) -> Answer:
    return Answer(key, json.loads(labels), labeller, origin, json.loads(guess))


def _insert(database: sqlite3.Connection, answers: Iterable[Answer], rows: Mapping[str, Cells]) -> None:
    database.executemany(
        "INSERT INTO rows VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET content = excluded.content",
        ((key, _json(cells)) for key, cells in rows.items()),
    )
    database.executemany(
        "INSERT INTO answers (key, labels, labeller, origin, guess) VALUES (?, ?, ?, ?, ?)",
        ((one.key, _json(one.labels), one.labeller, one.origin, _json(one.guess)) for one in answers),
    )


def _json(cells: Cells) -> str:
    return json.dumps(cells, ensure_ascii=False)
