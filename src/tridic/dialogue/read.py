"""`dialogue read`: scans to one row per utterance, with its act."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import chain, groupby
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import polars as pl

from tridic.dialogue.documents.sources import find_scans, read_pages
from tridic.dialogue.layout.margins import without_line_numbers, without_running_lines
from tridic.dialogue.layout.utterances import Dialogue
from tridic.dialogue.ocr.engine import language_folder, short_code, tesseract_language
from tridic.dialogue.page import mean_confidence
from tridic.dialogue.page_reader import PageReader, ReadPage
from tridic.dialogue.rows import Rows
from tridic.errors import InputError, UsageError
from tridic.files import PathLike, check_output
from tridic.progress import progress
from tridic.runner import Runner
from tridic.tables import SheetStyle, open_writer

if TYPE_CHECKING:
    from tridic.classifier import Classifier

log = logging.getLogger(__name__)

DEFAULT_TIMEOUT = 60.0
_NEIGHBOURS = 2  # A book's running head recurs on every other page.
_DOUBTFUL_PAGE = 0.75


@dataclass
class Reading:
    """`table` is None where the rows went to a file. `failures` and `overlays` are keyed by the page's name."""

    table: pl.DataFrame | None = None
    pages: int = 0
    utterances: int = 0
    failures: dict[str, str] = field(default_factory=dict)
    overlays: dict[str, Path] = field(default_factory=dict)


def read_dialogues(
    scans: PathLike | Iterable[PathLike],
    output: PathLike | None = None,
    *,
    lang: str = "en",
    model: "Classifier | PathLike | None" = None,
    dialogue_per: str = "file",
    split: str = "turn",
    overlay: PathLike | None = None,
    raw: bool = False,
    whitelist: str = "",
    mend: bool = True,
    force_ocr: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    cluster: str | None = None,
    on_page: Callable[[str], None] | None = None,
) -> Reading:
    """Read files, folders or globs of scans. `on_page` is called with the name of each finished page.

    A page that cannot be read is logged and listed in `failures`, and the rest go on; if none can, InputError.
    """
    started = time.monotonic()
    _check_choices(dialogue_per, split, timeout)
    files, language = find_scans(scans), tesseract_language(lang)
    if output is not None:
        check_output(output, [*files, model])
    if cluster is None and any(file.suffix.lower() not in (".pdf", ".docx") for file in files):
        language_folder(language)
    if model is not None:
        from tridic.classifier import as_classifier

        model = as_classifier(model)
    reader = PageReader(
        language, timeout, raw, whitelist, mend and not raw and not whitelist, previews=overlay is not None
    )
    runner, reading, frames = Runner(cluster), Reading(), list[pl.DataFrame]()

    def tidied(pages: Iterator[ReadPage]) -> Iterator[ReadPage]:
        numbered = False
        for page in pages:
            if page.failure:
                reading.failures[page.name] = page.failure
                log.warning(f"{page.name}: {page.failure}")
            else:
                reading.pages += 1
                _warn_if_doubtful(page)
            advance(1)
            if on_page:
                on_page(page.name)
            text = without_line_numbers(page.text, expected=numbered)
            numbered = text is not page.text
            yield replace(page, text=text)

    with ExitStack() as stack:
        # Each core has a page of its own, so OpenCV's threads would only get in the way.
        stack.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(1)
        style = SheetStyle(name="Utterances", widths={"text": 80}, wrap=["text"])
        write = frames.append if output is None else stack.enter_context(open_writer(output, style=style)).write
        rows = stack.enter_context(Rows(write, model, overlay, files))
        single_pages = all(file.suffix.lower() in (".png", ".jpg", ".jpeg") for file in files)
        advance = stack.enter_context(progress("Reading", len(files) if single_pages else None))
        sources = read_pages(files, dialogue_per, use_text=not force_ocr, want_pixels=overlay is not None)
        pages = _without_running_lines(tidied(runner.map(lambda: reader, sources)))
        for name, its_pages in groupby(pages, key=lambda page: page.dialogue):
            dialogue = Dialogue()
            for page in its_pages:
                if page.failure:
                    dialogue.interrupt()
                dialogue.add_page(page.text, rows.add_page(page))
            utterances = dialogue.utterances
            if split == "sentence":
                utterances = [part for turn in utterances for part in turn.sentences(short_code(language))]
            rows.add_dialogue(name, utterances)
            reading.utterances += len(utterances)
        if not reading.pages:
            name, cause = next(iter(reading.failures.items()), ("", "the file has no pages"))
            raise InputError(f"no page could be read ({name}: {cause})")
    reading.table, reading.overlays = pl.concat(frames) if output is None else None, rows.overlays
    seconds = time.monotonic() - started
    log.info(f"Read {reading.utterances:,} utterances from {reading.pages:,} pages in {seconds:.1f} s{runner.where}")
    return reading


def _check_choices(dialogue_per: str, split: str, timeout: float) -> None:
    if dialogue_per not in ("page", "file", "folder"):
        raise UsageError(f"--dialogue-per {dialogue_per}: choose page, file or folder")
    if split not in ("turn", "sentence"):
        raise UsageError(f"--split {split}: choose turn or sentence")
    if not timeout > 0:
        raise UsageError(f"--timeout {timeout:g}: give a number of seconds above 0")


def _warn_if_doubtful(page: ReadPage) -> None:
    words = [word for line in page.text.lines for word in line.words]
    if page.text.unreadable:
        log.warning(f"{page.name}: has marks but no readable text; check --lang and the scan")
    elif words and (confidence := mean_confidence(words)) < _DOUBTFUL_PAGE:
        log.warning(f"{page.name}: read with only {confidence:.0%} confidence; check --lang and the scan")


def _without_running_lines(pages: Iterator[ReadPage]) -> Iterator[ReadPage]:
    """Each page is judged beside a few pages before and after it."""
    window: deque[ReadPage | None] = deque([None] * (2 * _NEIGHBOURS + 1), maxlen=2 * _NEIGHBOURS + 1)
    for arrived in chain(pages, [None] * _NEIGHBOURS):
        window.append(arrived)
        if page := window[_NEIGHBOURS]:
            neighbours = [other.text for other in window if other and other is not page]
            yield replace(page, text=without_running_lines(page.text, neighbours))
