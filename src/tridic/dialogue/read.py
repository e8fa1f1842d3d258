"""`dialogue read`: scans and transcripts to one row per utterance, with its act."""

import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import chain, groupby
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import polars as pl

from tridic.dialogue import PHOTO_SUFFIXES
from tridic.dialogue.documents.files import find_files
from tridic.dialogue.documents.sources import PageSource
from tridic.dialogue.layout.margins import without_line_numbers, without_running_lines
from tridic.dialogue.layout.utterances import Dialogue, Utterance
from tridic.dialogue.ocr.languages import language_of_text, languages_to_try, short_codes, tesseract_language
from tridic.dialogue.page import PageText, dictionary_share, mean_confidence
from tridic.dialogue.page_reader import PageReader, ReadPage
from tridic.dialogue.rows import RowBox, Rows
from tridic.errors import InputError, UsageError
from tridic.files import PathLike, check_output
from tridic.messages import Message, notify, warn
from tridic.progress import progress
from tridic.runner import Runner
from tridic.tables import ReadOptions, SheetStyle, open_writer

if TYPE_CHECKING:
    from tridic.classifier import Classifier

DEFAULT_TIMEOUT = 60.0
_NEIGHBOURS = 2  # A book's running head recurs on every other page.
_DOUBTFUL_PAGE = 0.75
_FOREIGN_PAGE, _TELLING_WORDS = 0.45, 12  # The share of dictionary words, and how many words it takes to judge.


@dataclass
class Reading:
    """`table` is None where the rows went to a file. `failures`, `overlays` and `previews` are keyed by page.

    `languages` counts the recognised pages by their language's code, and `mended` the words that were replaced.
    """

    table: pl.DataFrame | None = None
    pages: int = 0
    utterances: int = 0
    failures: dict[str, Message] = field(default_factory=dict)
    overlays: dict[str, Path] = field(default_factory=dict)
    languages: Counter[str] = field(default_factory=Counter)
    mended: int = 0
    previews: dict[str, bytes] = field(default_factory=dict)
    boxes: list[RowBox] = field(default_factory=list)


def read_dialogues(
    scans: PathLike | Iterable[PathLike],
    output: PathLike | None = None,
    *,
    lang: str | None = None,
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
    options: ReadOptions | None = None,
    previews: bool = False,
) -> Reading:
    """Read scans and transcripts into one row per utterance.

    A page that cannot be read is logged and listed in `failures`, and the rest go on; if none can, InputError.

    Args:
        scans: Files, folders or globs.
        output: The table to write. Without it the rows are returned in `table`.
        lang: "en", "cs", any Tesseract language, or several as "cs+de". By default it is found for each page.
        model: A classifier, its file, or "starter". It adds the acts.
        dialogue_per: "page", "file" or "folder": what makes one dialogue.
        split: "turn" or "sentence": what makes one row.
        overlay: A folder for pictures of the pages with their boxes and acts.
        raw: Give Tesseract the page as it is, with its defaults.
        whitelist: The only characters that may be read.
        mend: Replace a doubtful word with a far more common one that its letters may also spell.
        force_ocr: Ignore a PDF's text layer.
        timeout: The limit for a page, in seconds.
        cluster: The address of a Ray cluster that reads the pages, or "local".
        on_page: Called with the name of each finished page.
        options: How text files and tables are read.
        previews: Also return an upright JPEG of each page in `previews`, and the rows' places on them in `boxes`.
    """
    started = time.monotonic()
    _check_choices(dialogue_per, split, timeout)
    files, language = find_files(scans, output), tesseract_language(lang) if lang else None
    if output is not None:
        check_output(output, [*files, model])
    are_photos = [file.suffix.lower() in PHOTO_SUFFIXES for file in files]
    if cluster is None and any(are_photos):
        languages_to_try(language)  # A missing Tesseract is named before any work.
    classifier = None if model is None else _act_model(model)
    drawn = previews or overlay is not None
    source = PageSource(dialogue_per, not force_ocr, drawn, options or ReadOptions())
    reader = PageReader(language, timeout, raw, whitelist, mend and not raw and not whitelist, drawn)
    runner, reading, frames = Runner(cluster), Reading(), list[pl.DataFrame]()

    def counted(pages: Iterator[ReadPage]) -> Iterator[ReadPage]:
        for page in pages:
            _count_page(page, reading)
            advance(1)
            if on_page:
                on_page(page.name)
            yield from _as_sides(page) if dialogue_per == "page" else [page]

    with ExitStack() as stack:
        # Each core has a page of its own, and OpenCV's threads beside them cost an eighth of the speed.
        stack.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(1)
        style = SheetStyle(name="Utterances", widths={"text": 80}, wrap=["text"])
        write = frames.append if output is None else stack.enter_context(open_writer(output, style=style)).write
        rows = stack.enter_context(Rows(write, classifier, overlay, files, previews))
        total = len(files) if all(are_photos) else None
        advance = stack.enter_context(progress(Message("bar-reading-pages", "Reading"), total))
        pages = counted(runner.map(lambda: reader, source.pages(files)))
        pages = _naming_left_out(_without_running_lines(_without_line_numbers(pages)))
        for name, its_pages in groupby(pages, key=lambda page: page.dialogue):
            utterances = _utterances(its_pages, rows)
            if split == "sentence":
                utterances = _sentences(utterances, language)
            rows.add_dialogue(name, utterances)
            reading.utterances += len(utterances)
        if not reading.pages:
            no_pages = files[0].name, Message("no-pages", "the file has no pages")
            name, cause = next(iter(reading.failures.items()), no_pages)
            raise InputError("no-page-read", "no page could be read ({page}: {cause})", page=name, cause=cause)
    reading.table = pl.concat(frames) if output is None else None
    reading.overlays, reading.previews, reading.boxes = rows.overlays, rows.previews, rows.boxes
    _report(reading, language is None, time.monotonic() - started, runner.where)
    return reading


def _check_choices(dialogue_per: str, split: str, timeout: float) -> None:
    if dialogue_per not in ("page", "file", "folder"):
        raise UsageError("bad-dialogue-per", "--dialogue-per {value}: choose page, file or folder", value=dialogue_per)
    if split not in ("turn", "sentence"):
        raise UsageError("bad-utterance-split", "--split {value}: choose turn or sentence", value=split)
    if not timeout > 0:
        raise UsageError("bad-page-timeout", "--timeout {value:g}: give a number of seconds above 0", value=timeout)


def _act_model(model: "Classifier | PathLike") -> "Classifier":
    from tridic.classifier import as_classifier
    from tridic.dialogue.starter import load_starter

    return load_starter() if model == "starter" else as_classifier(model)


def _count_page(page: ReadPage, reading: Reading) -> None:
    if page.failure:
        reading.failures[page.name] = page.failure
        warn("page-unread", "{page}: {cause}", page=page.name, cause=page.failure)
        return
    reading.pages += 1
    reading.languages.update({"+".join(short_codes(block.language)) for block in page.blocks if block.language})
    reading.mended += sum(word.read_as is not None for block in page.blocks for word in block.words)
    for cause in page.unread_pictures:
        warn("picture-unread", "{page}: a picture was not read ({cause})", page=page.name, cause=cause)
    for block in page.blocks:
        _warn_if_doubtful(block, page.name)


def _warn_if_doubtful(block: PageText, page: str) -> None:
    words = block.words
    if block.illegible:
        warn("lines-illegible", "{page}: left out as illegible: {lines}", page=page, lines=block.illegible)
    if block.unreadable:
        warn("page-illegible", "{page}: has marks but no readable text; check --lang and the scan", page=page)
    elif words and (confidence := mean_confidence(words)) < _DOUBTFUL_PAGE:
        warn(
            "page-doubtful",
            "{page}: read with only {confidence:.0%} confidence; check --lang and the scan",
            page=page,
            confidence=confidence,
        )
    elif block.language and len(words) >= _TELLING_WORDS and dictionary_share(words) < _FOREIGN_PAGE:
        warn(
            "page-foreign",
            "{page}: read as {language}, but few of its words are; check --lang, and that its language is installed",
            page=page,
            language="+".join(short_codes(block.language)),
        )


def _as_sides(page: ReadPage) -> list[ReadPage]:
    """Where each page is a dialogue, so is each side of a spread."""
    if not page.is_spread:
        return [page]
    left, right = page.blocks
    return [
        replace(page, dialogue=f"{page.dialogue}:1", blocks=[left]),
        replace(page, dialogue=f"{page.dialogue}:2", blocks=[right], left_out=[]),
    ]


def _without_line_numbers(pages: Iterator[ReadPage]) -> Iterator[ReadPage]:
    numbered = False
    for page in pages:
        blocks = []
        for block in page.blocks:
            blocks.append(without_line_numbers(block, expected=numbered))
            numbered = blocks[-1] is not block
        yield replace(page, blocks=blocks)


def _without_running_lines(pages: Iterator[ReadPage]) -> Iterator[ReadPage]:
    """Each page is judged beside a few pages before and after it."""
    window: deque[ReadPage | None] = deque([None] * (2 * _NEIGHBOURS + 1), maxlen=2 * _NEIGHBOURS + 1)
    for arrived in chain(pages, [None] * _NEIGHBOURS):
        window.append(arrived)
        if page := window[_NEIGHBOURS]:
            near = [block for other in window if other for block in other.blocks]
            bodies = [without_running_lines(own, [block for block in near if block is not own]) for own in page.blocks]
            left_out = [*page.left_out, *(text for _, texts in bodies for text in texts)]
            yield replace(page, blocks=[body for body, _ in bodies], left_out=left_out)


def _naming_left_out(pages: Iterator[ReadPage]) -> Iterator[ReadPage]:
    """A running head is named once, whatever page number it holds."""
    named: set[str] = set()
    for page in pages:
        for text in page.left_out:
            if (letters := "".join(filter(str.isalpha, text.lower()))) not in named:
                named.add(letters)
                notify("left-out", "{page}: left out as a header, footer or stamp: {text}", page=page.name, text=text)
        yield page


def _utterances(pages: Iterable[ReadPage], rows: Rows) -> list[Utterance]:
    dialogue = Dialogue()
    for page in pages:
        if page.failure:
            dialogue.interrupt()
        rows.add_preview(page)
        if page.turns:
            dialogue.add_turns(page.turns, rows.add_block(page.name, None))
        for block in page.blocks:
            dialogue.add_page(block, rows.add_block(page.name, block))
    return dialogue.utterances


def _sentences(turns: list[Utterance], language: str | None) -> list[Utterance]:
    code = short_codes(language)[0] if language else language_of_text(" ".join(turn.text for turn in turns[:200]))
    return [sentence for turn in turns for sentence in turn.sentences(code)]


def _report(reading: Reading, found_language: bool, seconds: float, where: str) -> None:
    if found_language and reading.languages:
        languages = [
            Message("language-pages", "{code} ({n:page|pages})", code=code, n=pages)
            for code, pages in reading.languages.most_common()
        ]
        notify("language-found", "Found the language {languages:all}; --lang sets another.", languages=languages)
    if reading.mended:
        notify("words-mended", "Mended {n:word|words}; the column `mended` lists them.", n=reading.mended)
    notify(
        "dialogues-read",
        "Read {utterances:utterance|utterances} from {pages:page|pages} in {seconds:.1f} s{where}",
        utterances=reading.utterances,
        pages=reading.pages,
        seconds=seconds,
        where=where,
    )
