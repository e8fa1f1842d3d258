"""Uploaded files, from their arrival until they are forgotten. Once read, a file is only rows in memory."""

import logging
import re
import secrets
import shutil
import tempfile
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import polars as pl

from tridic.errors import InputError, TridicError
from tridic.labelling.review import Predictions, Review, ReviewRow
from tridic.locale import catalogue
from tridic.messages import Message, collect_notices, speaking
from tridic.pipeline.memory.store import LabelStore
from tridic.web.limits import BLOCK_BYTES, BusyError, Limits, NotFoundError
from tridic.web.reading import About, Asked, Part, Picture, Shape, Step, Written, predict_parts
from tridic.web.served import Served
from tridic.web.worker import Worker

log = logging.getLogger(__name__)

KEPT_SECONDS = 4 * 3600
_MOST_WAITING = 16
_MOST_KEPT = 100


@dataclass
class Upload:
    name: str
    asked: Asked = Asked()  # noqa: RUF009 - immutable
    keep: bool = True  # Whether the checks that the file holds go into the database.
    id: str = field(default_factory=lambda: secrets.token_urlsafe(16))
    step: Step = Step("waiting")  # noqa: RUF009 - immutable
    shape: Shape = Shape()  # noqa: RUF009 - immutable
    about: About = About()  # noqa: RUF009 - immutable
    feed: IO[bytes] | None = None  # A file that can be written back stays, in a file with no name.
    notes: list[Message] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    review: Review | None = None
    written: IO[bytes] | None = None  # The finished output, where the upload needed no review.
    failure: Exception | None = None
    finished: Future[None] = field(default_factory=Future)
    last_used: float = field(default_factory=time.monotonic)

    @property
    def size(self) -> float:
        return sum(len(picture.jpeg) for picture in self.pictures) + (
            self.review.table.estimated_size() if self.review else 0
        )


class Uploads:
    def __init__(self, served: Served, store: LabelStore, limits: Limits) -> None:
        self._served, self._store, self._limits = served, store, limits
        self._worker, self._queue = Worker(served, store.path, limits), ThreadPoolExecutor(1)
        self._uploads: dict[str, Upload] = {}
        self._running: Upload | None = None
        self._lock, self._feed_lock = threading.RLock(), threading.Lock()

    def warm_up(self) -> None:
        self._queue.submit(self._worker.start)

    def add(self, content: IO[bytes], name: str, asked: Asked, keep: bool = True) -> Upload:
        """Unless the upload is to be kept, `content` must stay open until it is finished."""
        upload, copy = Upload(safe_name(name), asked, keep), content
        if keep:
            copy = tempfile.TemporaryFile()  # noqa: SIM115 - `_read` closes it. With no name, it cannot be left behind.
            shutil.copyfileobj(content, copy)
        with self._lock:
            if sum(not other.finished.done() for other in self._uploads.values()) >= _MOST_WAITING:
                copy.close()
                raise BusyError("uploads-waiting", "too many files are waiting to be read; try again in a minute")
            self._uploads[upload.id] = upload
            upload.finished = self._queue.submit(self._read, upload, copy)
        return upload

    def get(self, upload_id: str) -> Upload:
        if (upload := self._uploads.get(upload_id)) is None:
            raise NotFoundError("upload-gone", "there is no such upload, or not any more; send the file again")
        upload.last_used = time.monotonic()
        return upload

    def use(self, served: Served) -> None:
        """Change to another model, and predict the open files again."""

        def change() -> None:
            self._worker.stop()
            self._served, self._worker = served, Worker(served, self._store.path, self._limits)
            for upload in list(self._uploads.values()):
                if upload.review:
                    self._predict_again(upload, upload.review.table)

        self._queue.submit(change).result()
        self.warm_up()

    def mend(self, upload: Upload, number: int, text: str | None) -> None:
        """Give an utterance of a scan another text, or with None remove it."""
        assert upload.review
        table = upload.review.table
        if text is not None:
            self._predict_again(upload, table.with_columns(table["text"].clone().scatter(number, text)))
            return
        self._predict_again(upload, pl.concat([table[:number], table[number + 1 :]]))
        upload.pictures = [
            picture._replace(
                boxes=[(box[0] - (box[0] > number), *box[1:]) for box in picture.boxes if box[0] != number]
            )
            for picture in upload.pictures
        ]

    def write_back(self, upload: Upload, output: Path, pattern: str) -> None:
        """Write the feed with its categories."""
        assert upload.feed
        with self._feed_lock, (copy := output.with_name(f"original-{upload.name}")).open("wb") as file:
            upload.feed.seek(0)
            shutil.copyfileobj(upload.feed, file)
        known = [self._store.path] if self._store.path.exists() else []
        with collect_notices():
            self._served.profile.write_back(self._served.classifier, copy, output, known, pattern)

    def recall_one(self, record: Mapping[str, str]) -> ReviewRow:
        """A typed record as it would be shown in a file."""
        pipeline = self._served.for_file("")
        (part,) = predict_parts(pipeline, [pl.DataFrame([record], dict.fromkeys(record, pl.String))], ())
        return Review(pipeline, Predictions(*part), self._store).rows(pl.Series([0]))[0]

    def forget(self, upload: Upload) -> None:
        with self._lock:
            self._uploads.pop(upload.id, None)
            if upload.feed:
                upload.feed.close()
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
            for upload in list(self._uploads.values()):
                self.forget(upload)
        self._queue.shutdown()
        self._worker.stop()

    def _read(self, upload: Upload, content: IO[bytes]) -> None:
        try:
            with tempfile.TemporaryDirectory(prefix="tridic-upload-") as folder:
                path = Path(folder, upload.name)
                content.seek(0)
                with path.open("wb") as file:
                    shutil.copyfileobj(content, file, BLOCK_BYTES)
                writes_back = False
                with suppress(InputError):  # Reading it tells what is wrong, without the server's folder.
                    writes_back = upload.keep and self._served.profile.writes_back(path)
                self._predict(upload, path)
                upload.feed = content if writes_back else None
        except Exception as failure:
            if not isinstance(failure, TridicError | OSError):
                log.exception("Reading %s failed.", upload.name)
            upload.failure = failure
        if upload.feed is None:
            content.close()
        with self._lock:
            self._running, upload.last_used = None, time.monotonic()
            upload.step = Step("failed") if upload.failure else Step("done")
        self.forget_old()

    def _predict(self, upload: Upload, path: Path) -> None:
        self._worker.start()
        with self._lock:
            if upload.id not in self._uploads:
                return
            self._running, upload.step = upload, Step("reading")
        parts: list[Part] = []
        for event in self._worker.predict(path, upload.asked):
            match event:
                case Step():
                    upload.step = event
                case Part():
                    parts.append(event)
                case Picture():
                    upload.pictures.append(event)
                case About():
                    upload.about = event
                case Shape():
                    upload.shape = event
                case Written():
                    upload.written = upload.written or tempfile.TemporaryFile()  # noqa: SIM115 - the answer closes it.
                    upload.written.write(event.block)
                case Message():
                    upload.notes.append(event)
        if upload.written is None:
            with collect_notices() as notices:
                self._review(upload, parts, upload.keep)
            upload.notes += notices

    def _predict_again(self, upload: Upload, table: pl.DataFrame) -> None:
        if upload.about.checks is not None:  # The others are in the database by now.
            upload.about = upload.about._replace(checks=upload.about.checks.filter("unsure"))
        parts = predict_parts(upload.asked.pipeline(self._served, upload.name), [table], upload.about.notes)
        with speaking(catalogue(upload.asked.speech)):
            self._review(upload, list(parts), keep=False)

    def _review(self, upload: Upload, parts: list[Part], keep: bool) -> None:
        table = pl.concat([part.table for part in parts], how="diagonal_relaxed")
        answers, identities = pl.concat(part.answers for part in parts), pl.concat(part.identities for part in parts)
        found = Predictions(table, answers, identities, *upload.about)
        upload.review = Review(upload.asked.pipeline(self._served, upload.name), found, self._store, keep)
        if upload.keep:  # So that the first search does not wait for it.
            threading.Thread(target=upload.review.prepare_search, daemon=True).start()


def safe_name(name: str) -> str:
    """The file's own name, as far as that is a plain name in any folder."""
    name = re.sub(r'[\x00-\x1f<>:"|?*\ud800-\udfff]', "_", re.split(r"[/\\]", name)[-1])
    return name.encode()[-150:].decode(errors="ignore").strip(" .~$-") or "upload"
