"""Finished folds on disk, so that an interrupted comparison goes on where it stopped."""

import hashlib
import json
import time
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tridic import __version__
from tridic.errors import InputError
from tridic.files import atomic_path, cache_folder
from tridic.messages import warn

FORMAT_VERSION = 1
_KEPT_SECONDS = 30 * 24 * 3600


class FoldResult(NamedTuple):
    """Arrays have one entry for each row of the fold."""

    predicted: np.ndarray  # A place among all classes of the data, or -1 for no answer.
    confidence: np.ndarray
    given: np.ndarray  # The probability of the row's own label; NaN if the model did not know that class.
    facts: dict[str, Any]  # JSON.


class Checkpoints:
    """Folds are found by a hash of all that decides them. They are deleted once the whole run has finished."""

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
            with np.load(path) as stored:
                version, facts = int(stored["format_version"]), json.loads(stored["facts"].item())
                result = FoldResult(stored["predicted"], stored["confidence"], stored["given"], facts)
        except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile):
            return None
        if version > FORMAT_VERSION:
            raise InputError(
                "folds-from-newer",
                "{path} was written by a newer tridic; upgrade tridic, or delete that folder",
                path=path,
            )
        return result

    def put(self, key: str, result: FoldResult) -> None:
        if self._folder is None:
            return
        content: dict[str, Any] = result._asdict() | {"facts": json.dumps(result.facts)}
        try:
            with atomic_path(self._path(self._folder, key)) as partial, partial.open("wb") as file:
                np.savez(file, format_version=FORMAT_VERSION, **content)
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
        return folder / f"{digest.hexdigest()[:32]}.npz"

    def _give_up(self, failure: OSError) -> None:
        self._folder = None
        warn(
            "folds-not-kept",
            "Finished folds cannot be kept ({cause}); set TRIDIC_CACHE to a folder with room.",
            cause=failure.strerror,
        )
