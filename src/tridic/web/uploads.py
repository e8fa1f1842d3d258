"""Uploaded files, from their arrival until they are forgotten. Once read, a file exists only as rows in memory."""

import logging
import re
import secrets
import shutil
import tempfile
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import polars as pl

from tridic.errors import TridicError
from tridic.labelling.review import Predictions, Review
from tridic.messages import Message, collect_notices
from tridic.pipeline.memory.store import LabelStore
from tridic.web.limits import BusyError, Limits, NotFoundError
from tridic.web.reading import About, Part, Picture, Step
from tridic.web.served import Served
from tridic.web.worker import Worker

log = logging.getLogger(__name__)

KEPT_SECONDS = 4 * 3600
_MOST_WAITING = 16
_MOST_KEPT = 100


@dataclass
class Upload:
    name: str
    keep: bool = True  # Whether the checks that the file holds go into the database.
    id: str = field(default_factory=lambda: secrets.token_urlsafe(16))
    step: Step = Step("waiting")  # noqa: RUF009 - immutable
    notes: list[Message] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    review: Review | None = None
    failure: Exception | None = None
    finished: Future[None] = field(default_factory=Future)
    last_used: float = field(default_factory=time.monotonic)

    @property
    def size(self) -> float:
        return sum(len(picture.png) for picture in self.pictures) + (
            self.review.table.estimated_size() if self.review else 0
        )


class Uploads:
    def __init__(self, served: Served, store: LabelStore, limits: Limits) -> None:
        self._served, self._store, self._limits = served, store, limits
        self._worker, self._queue = Worker(served, limits), ThreadPoolExecutor(1)
        self._uploads: dict[str, Upload] = {}
        self._running: Upload | None = None
        self._lock = threading.RLock()

    def warm_up(self) -> None:
        self._queue.submit(self._worker.start)

    def add(self, content: IO[bytes], name: str, language: str, keep: bool = True) -> Upload:
        upload = Upload(_safe_name(name), keep)
        copy = tempfile.TemporaryFile()  # noqa: SIM115 - `_read` closes it. Having no name, it cannot be left behind.
        shutil.copyfileobj(content, copy)
        with self._lock:
            if sum(not other.finished.done() for other in self._uploads.values()) >= _MOST_WAITING:
                copy.close()
                raise BusyError("uploads-waiting", "too many files are waiting to be read; try again in a minute")
            self._uploads[upload.id] = upload
            upload.finished = self._queue.submit(self._read, upload, copy, language)
        return upload

    def get(self, upload_id: str) -> Upload:
        if (upload := self._uploads.get(upload_id)) is None:
            raise NotFoundError("upload-gone", "there is no such upload, or not any more; send the file again")
        upload.last_used = time.monotonic()
        return upload

    def forget(self, upload: Upload) -> None:
        with self._lock:
            self._uploads.pop(upload.id, None)
            if upload is self._running:
                self._worker.stop()

    def forget_old(self) -> None:
        """Those unused for long, and the least recently used where they are too many or too large together."""
        with self._lock:
            finished = [upload for upload in self._uploads.values() if upload.step.stage in ("done", "failed")]
            size = 0.0
            for rank, upload in enumerate(sorted(finished, key=lambda upload: -upload.last_used)):
                size += upload.size
                is_surplus = rank >= _MOST_KEPT or (rank > 0 and size > self._limits.unpacked_bytes)
                if is_surplus or time.monotonic() - upload.last_used > KEPT_SECONDS:
                    self.forget(upload)

    def close(self) -> None:
        with self._lock:
            self._uploads.clear()
            self._worker.stop()
        self._queue.shutdown()
        self._worker.stop()

    def _read(self, upload: Upload, content: IO[bytes], language: str) -> None:
        try:
            with content, tempfile.TemporaryDirectory(prefix="tridic-upload-") as folder:
                path = Path(folder, upload.name)
                content.seek(0)
                with path.open("wb") as file:
                    shutil.copyfileobj(content, file)
                self._predict(upload, path, language)
        except Exception as failure:
            if not isinstance(failure, TridicError | OSError):
                log.exception("Reading %s failed.", upload.name)
            upload.failure = failure
        with self._lock:
            self._running, upload.last_used = None, time.monotonic()
            upload.step = Step("failed") if upload.failure else Step("done")
        self.forget_old()

    def _predict(self, upload: Upload, path: Path, language: str) -> None:
        self._worker.start()
        with self._lock:
            if upload.id not in self._uploads:
                return
            self._running, upload.step = upload, Step("reading")
        parts: list[Part] = []
        about = About()
        for event in self._worker.predict(path, language):
            match event:
                case Step():
                    upload.step = event
                case Part():
                    parts.append(event)
                case Picture():
                    upload.pictures.append(event)
                case About():
                    about = event
                case Message():
                    upload.notes.append(event)
        table = pl.concat([part.table for part in parts], how="diagonal_relaxed")
        answers, identities = pl.concat(part.answers for part in parts), pl.concat(part.identities for part in parts)
        found = Predictions(table, answers, identities, *about)
        with collect_notices() as notices:
            upload.review = Review(self._served.for_file(upload.name), found, self._store, upload.keep)
        upload.notes += notices


def _safe_name(name: str) -> str:
    """The file's own name, as far as that is a plain name in any folder."""
    name = re.sub(r'[\x00-\x1f<>:"|?*\ud800-\udfff]', "_", re.split(r"[/\\]", name)[-1])
    return name.encode()[-150:].decode(errors="ignore").strip(" .~$-") or "upload"
