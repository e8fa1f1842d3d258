"""`dialogue read`: scans to one row per utterance, with its act."""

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
from tridic.messages import Message, notify, warn
from tridic.progress import progress
from tridic.runner import Runner
from tridic.tables import SheetStyle, open_writer

if TYPE_CHECKING:
    from tridic.classifier import Classifier

DEFAULT_TIMEOUT = 60.0
_NEIGHBOURS = 2  # A book's running head recurs on every other page.
_DOUBTFUL_PAGE = 0.75


@dataclass
class Reading:
    """`table` is None where the rows went to a file. `failures` and `overlays` are keyed by the page's name."""

    table: pl.DataFrame | None = None
    pages: int = 0
    utterances: int = 0
    failures: dict[str, Message] = field(default_factory=dict)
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
    """Read scans into one row per utterance.

    A page that cannot be read is logged and listed in `failures`, and the rest go on; if none can, InputError.

    Args:
        scans: Files, folders or globs.
        output: The table to write. Without it the rows are returned in `table`.
        lang: "en", "cs", any Tesseract language, or several as "cs+de".
        model: A classifier or its file, which adds the acts.
        dialogue_per: "page", "file" or "folder": what makes one dialogue.
        split: "turn" or "sentence": what makes one row.
        overlay: A folder for pictures of the pages with their boxes and acts.
        raw: Give Tesseract the page as it is, with its defaults.
        whitelist: The only characters that may be read.
        mend: Replace doubtful words.
        force_ocr: Ignore a PDF's text layer.
        timeout: The limit for a page, in seconds.
        cluster: The address of a Ray cluster that reads the pages, or "local".
        on_page: Called with the name of each finished page.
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
                warn("page-unread", "{page}: {cause}", page=page.name, cause=page.failure)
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
            no_pages = files[0].name, Message("no-pages", "the file has no pages")
            name, cause = next(iter(reading.failures.items()), no_pages)
            raise InputError("no-page-read", "no page could be read ({page}: {cause})", page=name, cause=cause)
    reading.table, reading.overlays = pl.concat(frames) if output is None else None, rows.overlays
    notify(
        "dialogues-read",
        "Read {utterances:utterance|utterances} from {pages:page|pages} in {seconds:.1f} s{where}",
        utterances=reading.utterances,
        pages=reading.pages,
        seconds=time.monotonic() - started,
        where=runner.where,
    )
    return reading


def _check_choices(dialogue_per: str, split: str, timeout: float) -> None:
    if dialogue_per not in ("page", "file", "folder"):
        raise UsageError("bad-dialogue-per", "--dialogue-per {value}: choose page, file or folder", value=dialogue_per)
    if split not in ("turn", "sentence"):
        raise UsageError("bad-utterance-split", "--split {value}: choose turn or sentence", value=split)
    if not timeout > 0:
        raise UsageError("bad-page-timeout", "--timeout {value:g}: give a number of seconds above 0", value=timeout)


def _warn_if_doubtful(page: ReadPage) -> None:
    words = [word for line in page.text.lines for word in line.words]
    if page.text.unreadable:
        warn("page-illegible", "{page}: has marks but no readable text; check --lang and the scan", page=page.name)
    elif words and (confidence := mean_confidence(words)) < _DOUBTFUL_PAGE:
        warn(
            "page-doubtful",
            "{page}: read with only {confidence:.0%} confidence; check --lang and the scan",
            page=page.name,
            confidence=confidence,
        )


def _without_running_lines(pages: Iterator[ReadPage]) -> Iterator[ReadPage]:
    """Each page is judged beside a few pages before and after it."""
    window: deque[ReadPage | None] = deque([None] * (2 * _NEIGHBOURS + 1), maxlen=2 * _NEIGHBOURS + 1)
    for arrived in chain(pages, [None] * _NEIGHBOURS):
        window.append(arrived)
        if page := window[_NEIGHBOURS]:
            neighbours = [other.text for other in window if other and other is not page]
            yield replace(page, text=without_running_lines(page.text, neighbours))
