"""Finished folds on disk, so that an interrupted comparison goes on where it stopped."""

import hashlib
import io
import json
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from tridic import __version__
from tridic.files import atomic_path, cache_folder
from tridic.messages import warn

_KEPT_SECONDS = 30 * 24 * 3600


class FoldResult(NamedTuple):
    answers: pl.DataFrame  # For the scored rows of the fold, with their suspicions.
    facts: dict[str, Any]  # JSON.


class Checkpoints:
    """Folds are found by a hash of all that decides them, tridic's version included.

    They are deleted once the whole run has finished.
    """

    def __init__(self, *shared: bytes) -> None:
        self._shared = hashlib.sha256(__version__.encode())
        for part in shared:
            self._shared.update(part)
        self._used: list[Path] = []
        self._folder: Path | None = None
        try:
            self._folder = cache_folder("folds")
        except OSError as failure:
            self._give_up(failure)

    def get(self, key: str) -> FoldResult | None:
        if self._folder is None:
            return None
        self._used.append(path := self._path(self._folder, key))
        try:
            stored = path.read_bytes()
            return FoldResult(pl.read_parquet(stored), json.loads(pl.read_parquet_metadata(stored)["facts"]))
        except (OSError, KeyError, pl.exceptions.PolarsError):
            return None

    def put(self, key: str, result: FoldResult) -> None:
        if self._folder is None:
            return
        result.answers.write_parquet(content := io.BytesIO(), metadata={"facts": json.dumps(result.facts)})
        try:
            with atomic_path(self._path(self._folder, key)) as partial:
                partial.write_bytes(content.getvalue())
        except OSError as failure:
            self._give_up(failure)

    def clear(self) -> None:
        """Delete this run's folds, and those of runs that nobody took up again."""
        for path in self._folder.iterdir() if self._folder else ():
            with suppress(OSError):
                if path in self._used or path.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    path.unlink()

    def _path(self, folder: Path, key: str) -> Path:
        digest = self._shared.copy()
        digest.update(key.encode())
        return folder / f"{digest.hexdigest()[:32]}.parquet"

    def _give_up(self, failure: OSError) -> None:
        self._folder = None
        warn(
            "folds-not-kept",
            "Finished folds cannot be kept ({cause}); set TRIDIC_CACHE to a folder with room.",
            cause=failure.strerror,
        )
