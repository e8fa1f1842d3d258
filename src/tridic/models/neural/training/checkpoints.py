"""The state of an unfinished training, kept so that the same command resumes."""

import pickle
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from tridic.errors import InputError
from tridic.files import atomic_path
from tridic.messages import warn

FORMAT_VERSION = 1
SECONDS_BETWEEN = 60.0
_WORK_TO_WRITING = 25
_SECONDS_KEPT = 14 * 24 * 3600


class Checkpoint:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._due = time.monotonic() + SECONDS_BETWEEN

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def load(self) -> dict[str, Any] | None:
        if not self.path.exists():
            return None
        try:
            state = torch.load(self.path, map_location="cpu", weights_only=True)
        except (RuntimeError, EOFError, OSError, pickle.UnpicklingError):
            warn("checkpoint-damaged", "The checkpoint {path} is damaged, so training starts again.", path=self.path)
            return None
        if state["format_version"] > FORMAT_VERSION:
            raise InputError(
                "checkpoint-from-newer",
                "the checkpoint {path} is from a newer tridic; upgrade tridic, or delete the file",
                path=self.path,
            )
        return state

    def save(self, state: dict[str, Any]) -> None:
        """A full disk costs the checkpoint, not the training."""
        started = time.monotonic()
        try:
            with atomic_path(self.path) as partial, partial.open("wb") as file:
                torch.save({"format_version": FORMAT_VERSION, **state}, file)
        except (OSError, RuntimeError):
            warn(
                "checkpoint-not-written",
                "No checkpoint could be written to {folder}; is the disk full? Training goes on.",
                folder=self.path.parent,
            )
        now = time.monotonic()
        self._due = now + (SECONDS_BETWEEN and max(SECONDS_BETWEEN, _WORK_TO_WRITING * (now - started)))

    def discard(self) -> None:
        """Remove it, and those of trainings that were given up long ago."""
        self.path.unlink(missing_ok=True)
        for other in self.path.parent.iterdir():
            with suppress(FileNotFoundError):
                if other.stat().st_mtime < time.time() - _SECONDS_KEPT:
                    other.unlink()
