"""Finished dialogues to table rows, with their acts, and to overlays."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import polars as pl

from tridic.dialogue.layout.utterances import Utterance
from tridic.dialogue.overlay import Mark, draw_overlay, shares_of_preview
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
    "mended": pl.String,
    "start": pl.Float64,
    "end": pl.Float64,
}
_BATCH_ROWS = 2000


class RowBox(NamedTuple):
    """Where a row of the table stands on the preview of a page, in shares of the picture's width and height."""

    row: int
    page: str
    left: float
    top: float
    width: float
    height: float


class _Block(NamedTuple):
    """What is kept of a block of lines until its dialogue ends. A typed transcript has no `frame`."""

    page: str
    frame: PageText | None


class Rows:
    """Collects whole dialogues and writes them in batches; the last batch goes out when the block ends well."""

    def __init__(
        self,
        write: Callable[[pl.DataFrame], None],
        model: "Classifier | None",
        overlay: PathLike | None,
        scans: list[Path],
        keep_previews: bool,
    ) -> None:
        self._write, self._model, self._folder = write, model, None if overlay is None else Path(overlay)
        if model and not model.roles.in_transcript:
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
        self._spool = tempfile.TemporaryDirectory(prefix="tridic-") if self._folder or keep_previews else None
        self._blocks: list[_Block] = []
        self._previews: dict[str, tuple[Path, PageText]] = {}  # They wait on disk, so that memory stays flat.
        self._marks: defaultdict[str, list[Mark]] = defaultdict(list)
        self._waiting: list[tuple[str, int, Utterance]] = []
        self._keep_previews, self._written = keep_previews, 0
        self.overlays: dict[str, Path] = {}
        self.previews: dict[str, bytes] = {}
        self.boxes: list[RowBox] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            if failure is None:
                self._flush()
                self._finish_pictures()
        finally:
            if self._spool:
                self._spool.cleanup()

    def add_preview(self, page: ReadPage) -> None:
        if page.preview and self._spool and page.name not in self._previews:
            jpeg, frame = page.preview
            file = Path(self._spool.name, f"{len(self._previews)}.jpg")
            file.write_bytes(jpeg)
            self._previews[page.name] = file, frame

    def add_block(self, page: str, text: PageText | None) -> int:
        """Returns the number by which utterances refer to the block."""
        self._blocks.append(_Block(page, text and replace(text, lines=[])))
        return len(self._blocks) - 1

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
        if self._spool:
            self._add_marks(acts)
        self._written += table.height
        self._blocks, self._waiting = [], []

    def _row(self, dialogue: str, number: int, utterance: Utterance) -> tuple[object, ...]:
        block, box = next(iter(utterance.boxes().items()))
        page, frame = self._blocks[block]
        confidence = round(utterance.confidence, 3) if frame and frame.language else None
        said = page, dialogue, number, utterance.speaker, utterance.text
        return *said, *_pixels(box, frame), confidence, utterance.replacements, utterance.start, utterance.end

    def _add_marks(self, acts: list[str | None]) -> None:
        for row, ((_, number, utterance), act) in enumerate(zip(self._waiting, acts, strict=True), self._written):
            caption = "  ".join(filter(None, (str(number), utterance.speaker and f"{utterance.speaker}:", act)))
            for block, box in utterance.boxes().items():
                page, frame = self._blocks[block]
                if frame and page in self._previews:
                    to_preview = np.linalg.inv(self._previews[page][1].to_image) @ frame.to_image
                    self._marks[page].append(Mark(box.mapped(to_preview), caption, act, row))

    def _finish_pictures(self) -> None:
        for page, (file, frame) in self._previews.items():
            jpeg, marks = file.read_bytes(), self._marks[page]
            if self._folder:
                self.overlays[page] = self._folder / (re.sub(r"#(?=\d+$)", "-", page) + ".png")
                draw_overlay(jpeg, frame, marks, self.overlays[page])
            if self._keep_previews:
                self.previews[page] = jpeg
                self.boxes += [RowBox(mark.row, page, *shares_of_preview(mark.box, frame)) for mark in marks]


def _pixels(box: Box, page: PageText | None) -> tuple[int | None, ...]:
    if page is None:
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
