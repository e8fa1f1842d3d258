"""Finished dialogues to table rows, with their acts, and to overlays."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import polars as pl

from tridic.dialogue.layout.utterances import Utterance
from tridic.dialogue.page import Box, PageText
from tridic.dialogue.page_reader import ReadPage
from tridic.errors import UsageError
from tridic.files import PathLike

if TYPE_CHECKING:
    from tridic.classifier import Classifier

SCHEMA = {
    "page": pl.String,
    "dialogue": pl.String,
    "utterance": pl.Int64,
    "speaker": pl.String,
    "text": pl.String,
    "left": pl.Int64,
    "top": pl.Int64,
    "width": pl.Int64,
    "height": pl.Int64,
    "ocr_confidence": pl.Float64,
}
_BATCH_ROWS = 2000


@dataclass
class _PageStub:
    """What is kept of a page until its dialogue ends. Its preview waits on disk, so memory stays flat."""

    name: str
    frame: PageText
    recognised: bool
    preview: Path | None


class Rows:
    """Collects whole dialogues and writes them in batches; the last batch goes out when the block ends well."""

    def __init__(
        self,
        write: Callable[[pl.DataFrame], None],
        model: "Classifier | None",
        overlay: PathLike | None,
        scans: list[Path],
    ) -> None:
        self._write, self._model, self._folder = write, model, None if overlay is None else Path(overlay)
        if model and len([name for name in model.roles.fields if name not in model.roles.optional]) > 1:
            raise UsageError(
                "act-model-columns",
                "the model reads {columns}; train one on a single column of text",
                columns=model.roles.fields,
            )
        if self._folder and self._folder.is_file():
            raise UsageError("overlay-is-file", "--overlay {path} is a file; give a folder", path=overlay)
        if self._folder and self._folder.resolve() in {folder.resolve() for folder in {scan.parent for scan in scans}}:
            raise UsageError(
                "overlay-holds-scans", "--overlay {path} holds the scans; choose another folder", path=overlay
            )
        self._spool = tempfile.TemporaryDirectory(prefix="tridic-") if self._folder else None
        self._pages: list[_PageStub] = []
        self._waiting: list[tuple[str, int, Utterance]] = []
        self.overlays: dict[str, Path] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            if failure is None:
                self._flush()
        finally:
            if self._spool:
                self._spool.cleanup()

    def add_page(self, page: ReadPage) -> int:
        """Returns the number by which utterances refer to the page."""
        preview = None
        if page.preview and self._spool:
            preview = Path(self._spool.name, f"{len(self._pages)}.jpg")
            preview.write_bytes(page.preview)
        self._pages.append(_PageStub(page.name, replace(page.text, lines=[]), page.recognised, preview))
        return len(self._pages) - 1

    def add_dialogue(self, name: str, utterances: list[Utterance]) -> None:
        self._waiting += [(name, number, utterance) for number, utterance in enumerate(utterances, 1)]
        if len(self._waiting) >= _BATCH_ROWS:
            self._flush()

    def _flush(self) -> None:
        table = pl.DataFrame([self._row(*waiting) for waiting in self._waiting], SCHEMA, orient="row")
        acts: list[str | None] = [None] * table.height
        if self._model:
            predictions = _predict(self._model, table)
            table, acts = table.hstack(predictions), predictions.to_series().to_list()
        self._write(table)
        if self._folder:
            self._draw_overlays(self._folder, acts)
        self._pages, self._waiting = [], []

    def _row(self, dialogue: str, number: int, utterance: Utterance) -> tuple[object, ...]:
        page, box = next(iter(utterance.boxes().items()))
        stub = self._pages[page]
        confidence = round(utterance.confidence, 3) if stub.recognised else None
        return stub.name, dialogue, number, utterance.speaker, utterance.text, *_pixels(box, stub.frame), confidence

    def _draw_overlays(self, folder: Path, acts: list[str | None]) -> None:
        from tridic.dialogue.overlay import Mark, draw_overlay

        marks = defaultdict(list)
        for (_, number, utterance), act in zip(self._waiting, acts, strict=True):
            caption = "  ".join(filter(None, (str(number), utterance.speaker and f"{utterance.speaker}:", act)))
            for page, box in utterance.boxes().items():
                marks[page].append(Mark(box, caption, act))
        for page, stub in enumerate(self._pages):
            if stub.preview:
                self.overlays[stub.name] = folder / (re.sub("#(?=\\d+$)", "-", stub.name) + ".png")
                draw_overlay(stub.preview.read_bytes(), stub.frame, marks[page], self.overlays[stub.name])


def _pixels(box: Box, page: PageText) -> tuple[int | None, ...]:
    if page.size is None:
        return (None,) * 4
    limits = page.size * 2
    left, top, right, bottom = (
        min(max(round(edge), 0), limit) for edge, limit in zip(box.mapped(page.to_image), limits, strict=True)
    )
    return left, top, right - left, bottom - top


def _predict(model: "Classifier", table: pl.DataFrame) -> pl.DataFrame:
    """The model's columns are filled by role, whatever they were called in its training table."""
    from tridic.pipeline.answers import Pipeline

    pipeline = Pipeline(model, renames=model.roles.in_transcript)
    return pipeline.columns(pipeline.answer(table).answers)
