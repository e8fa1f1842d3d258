"""From files to their pages, one at a time."""

import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import polars as pl
from PIL.Image import Image

from tridic.dialogue import SCAN_SUFFIXES
from tridic.dialogue.documents.content import Content
from tridic.dialogue.documents.files import short_names
from tridic.dialogue.documents.images import DECODING_ERRORS, check_size, damaged, grey_pixels, open_image
from tridic.errors import InputError, describe_os_error
from tridic.messages import Message, warn
from tridic.tables import ReadOptions, find_column, read_table, require_column
from tridic.tables.byte_stream import byte_blocks, utf8_blocks
from tridic.tables.formats.transcripts import SUBTITLE_SUFFIXES, text_turns
from tridic.tables.formats.turns import Turn, header_role, tidy, time_span
from tridic.tables.formats.word import read_word
from tridic.tables.shards import TABLE_SUFFIXES, format_suffix

_TEXT_SUFFIXES = (".txt", ".md", *SUBTITLE_SUFFIXES)


@dataclass
class SourcePage:
    """A page with its content, or the reason why it has none."""

    name: str
    content: Content = field(default_factory=Content)
    dialogue: str = ""
    failure: Message | None = None


@dataclass(frozen=True)
class PageSource:
    dialogue_per: str
    use_text: bool
    want_pixels: bool
    options: ReadOptions

    def pages(self, files: list[Path]) -> Iterator[SourcePage]:
        folders = short_names(list(dict.fromkeys(file.parent for file in files)))
        for file, name in short_names(files).items():
            for page in self._pages_of(file, name):
                if not page.dialogue:
                    page.dialogue = {"page": page.name, "file": name, "folder": folders[file.parent]}[self.dialogue_per]
                elif len(files) > 1:
                    page.dialogue = f"{name}#{page.dialogue}"
                yield page

    def _pages_of(self, file: Path, name: str) -> Iterator[SourcePage]:
        try:
            with file.open("rb") as opened:
                start = opened.read(1024)
            suffix = format_suffix(file.name)
            if suffix in (*TABLE_SUFFIXES, ".json"):
                yield from _table_pages(read_table(file, self.options, expect=["text"]), name)
            elif start.startswith(b"PK"):
                yield from _word_pages(file, name)
            elif b"%PDF-" in start:
                yield from self._pdf_pages(file, name)
            elif suffix in _TEXT_SUFFIXES or (suffix not in SCAN_SUFFIXES and start.lstrip().startswith(b"WEBVTT")):
                with file.open("rb") as opened:
                    text = b"".join(utf8_blocks(byte_blocks(opened, name), name, self.options.encoding)).decode()
                yield SourcePage(name, Content(turns=text_turns(text, name)))
            else:
                yield from _image_pages(file, name)
        except InputError as failure:
            yield SourcePage(name, failure=failure.message)
        except OSError as failure:
            yield SourcePage(name, failure=describe_os_error(failure) if failure.errno else damaged().message)

    def _pdf_pages(self, file: Path, name: str) -> Iterator[SourcePage]:
        from tridic.dialogue.documents.pdf import PdfReader

        with closing(PdfReader(file)) as reader:
            for index, page in _numbered(name, reader.page_count):
                try:
                    page.content = reader.read(index, self.use_text, self.want_pixels)
                except InputError as failure:
                    page.failure = failure.message
                yield page


def _numbered(name: str, count: int) -> Iterator[tuple[int, SourcePage]]:
    for index in range(count):
        yield index, SourcePage(f"{name}#{index + 1}" if count > 1 else name)


def _table_pages(table: pl.DataFrame, name: str) -> Iterator[SourcePage]:
    """A page for each of the table's dialogues."""

    def cells(*headers: str, role: str = "") -> list[str | None]:
        named = [find_column(table.columns, header) for header in headers]
        header = next(filter(None, [*named, *(other for other in table.columns if header_role(other) == role)]), None)
        return table[header].to_list() if header else [None] * table.height

    texts = cells("text", role="text")
    if not any(texts):
        require_column(table.columns, "text", name)
    if (
        table.columns == ["start", "end", "text"]
        and table["end"].str.contains(r"^\d+$").all()
        and name.endswith(".tsv")
    ):
        table = table.with_columns(
            (pl.col("start", "end").cast(pl.Float64, strict=False) / 1000).cast(pl.String)
        )  # Whisper's.
    dialogues = pl.Series(cells("dialogue"), dtype=pl.String).forward_fill()
    rows = zip(
        dialogues, cells("speaker", role="speaker"), texts, cells("start", "time", "čas"), cells("end"), strict=True
    )
    for dialogue, its_rows in groupby(rows, key=lambda row: row[0]):
        turns = [
            Turn(speaker and tidy(speaker), tidy(text), _seconds(start), _seconds(end))
            for _, speaker, text, start, end in its_rows
            if text and text.strip()
        ]
        is_own_name = dialogue in (None, Path(name).name)
        yield SourcePage(name, Content(turns=turns), "" if is_own_name else dialogue)


def _seconds(cell: str | None) -> float | None:
    if cell and re.fullmatch(r"\d+([.,]\d+)?", cell.strip()):
        return float(cell.replace(",", "."))
    return time_span(cell)[0]


def _word_pages(file: Path, name: str) -> Iterator[SourcePage]:
    parts = read_word(file.read_bytes())
    is_typed = any(part.turns for part in parts)
    if others := list(dict.fromkeys(header for part in parts for turn in part.turns for header in turn.other)):
        warn(
            "word-columns-unread",
            "{name}: left out the columns {columns}; `tridic predict` keeps them",
            name=name,
            columns=others,
        )
    for (_, page), part in zip(_numbered(name, len(parts)), parts, strict=True):
        page.content = Content(turns=part.turns, image=part.picture, is_illustration=is_typed)
        yield page


def _image_pages(file: Path, name: str) -> Iterator[SourcePage]:
    with open_image(file) as image:
        check_size(image.width * image.height)
        # The further frames of a phone's photo are previews and depth maps.
        if image.format != "TIFF":
            yield SourcePage(name, Content(image=file.read_bytes()))
            return
        count = _count_frames(image)
        for index, page in _numbered(name, count):
            try:
                image.seek(index)
                page.content.image = grey_pixels(image)
            except InputError as failure:
                page.failure = failure.message
            except DECODING_ERRORS:
                page.failure = damaged().message
            yield page


def _count_frames(image: Image) -> int:
    """Up to and with the first broken frame, so that a cut file gives the pages before the cut."""
    count = 1
    while True:
        try:
            image.seek(count)
        except EOFError:
            return count
        except DECODING_ERRORS:
            return count + 1
        count += 1
