"""From the files that a user names to pages, one at a time and in natural order."""

import glob
import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL.Image import Image

from tridic.dialogue import SCAN_SUFFIXES
from tridic.dialogue.documents.images import DECODING_ERRORS, check_size, damaged, grey_pixels, open_image
from tridic.dialogue.page import PageText
from tridic.errors import InputError, UsageError
from tridic.files import PathLike
from tridic.messages import Message
from tridic.tables.shards import natural_key


@dataclass
class SourcePage:
    """A page with its text, or its image (a whole file's bytes, or pixels), or the reason why it has neither."""

    name: str
    dialogue: str
    text: PageText | None = None
    image: bytes | np.ndarray | None = None
    failure: Message | None = None


def find_scans(scans: PathLike | Iterable[PathLike]) -> list[Path]:
    """The files behind paths, folders and globs, with page 2 before page 10."""
    files: dict[Path, Path] = {}
    for scan in map(Path, [scans] if isinstance(scans, str | os.PathLike) else scans):
        found = [scan] if scan.exists() else [Path(match) for match in glob.glob(str(scan), recursive=True)]
        if not found:
            raise InputError("scan-missing", "{path}: no such file or folder", path=scan)
        for path in found:
            inside = [file for file in path.rglob("*") if _is_scan(file.relative_to(path))] if path.is_dir() else [path]
            if not inside:
                raise InputError(
                    "folder-without-scans", "the folder {path} holds no PNG, JPEG, TIFF, PDF or docx file", path=path
                )
            files |= {Path(os.path.abspath(file)): file for file in inside}
    if not files:
        raise UsageError("no-scans-given", "give at least one scan")
    return sorted(
        files, key=lambda file: (list(map(natural_key, file.parent.parts)), file.parent, natural_key(file.stem), file)
    )


def read_pages(files: list[Path], dialogue_per: str, use_text: bool, want_pixels: bool) -> Iterator[SourcePage]:
    folders = _short_names(list(dict.fromkeys(file.parent for file in files)))
    for file, name in _short_names(files).items():
        for page in _pages_of(file, name, use_text, want_pixels):
            page.dialogue = {"page": page.name, "file": name, "folder": folders[file.parent]}[dialogue_per]
            yield page


def _is_scan(relative: Path) -> bool:
    hidden = any(part.startswith((".", "~$")) for part in relative.parts)
    return relative.suffix.lower() in SCAN_SUFFIXES and not hidden


def _short_names(paths: list[Path]) -> dict[Path, str]:
    """Each path's last part, or as much of the paths as tells them apart."""
    root = None if len({path.name for path in paths}) == len(paths) else os.path.commonpath(paths)
    names = {path: path.relative_to(root).as_posix() if root else path.name for path in paths}
    # Old archives unpack to names that are not UTF-8.
    return {path: os.fsencode(name).decode(errors="backslashreplace") for path, name in names.items()}


def _pages_of(file: Path, name: str, use_text: bool, want_pixels: bool) -> Iterator[SourcePage]:
    try:
        with file.open("rb") as opened:
            start = opened.read(1024)
        if start.startswith(b"PK"):
            yield from _docx_pages(file, name)
        elif b"%PDF-" in start:
            yield from _pdf_pages(file, name, use_text, want_pixels)
        else:
            yield from _image_pages(file, name)
    except InputError as failure:
        yield SourcePage(name, "", failure=failure.message)
    except OSError as failure:
        cause = Message("scan-unopened", "cannot be opened ({reason})", reason=failure.strerror)
        yield SourcePage(name, "", failure=cause if failure.strerror else damaged().message)


def _numbered(name: str, count: int) -> Iterator[tuple[int, SourcePage]]:
    for index in range(count):
        yield index, SourcePage(f"{name}#{index + 1}" if count > 1 else name, "")


def _docx_pages(file: Path, name: str) -> Iterator[SourcePage]:
    from tridic.dialogue.documents.word import read_docx

    contents = read_docx(file)
    for (_, page), content in zip(_numbered(name, len(contents)), contents, strict=True):
        page.text, page.image = (None, content) if isinstance(content, bytes) else (content, None)
        yield page


def _pdf_pages(file: Path, name: str, use_text: bool, want_pixels: bool) -> Iterator[SourcePage]:
    from tridic.dialogue.documents.pdf import PdfReader

    with closing(PdfReader(file)) as reader:
        for index, page in _numbered(name, reader.page_count):
            try:
                page.text, page.image = reader.read(index, use_text, want_pixels)
            except InputError as failure:
                page.failure = failure.message
            yield page


def _image_pages(file: Path, name: str) -> Iterator[SourcePage]:
    with open_image(file) as image:
        check_size(image.width * image.height)
        # The further frames of a phone's JPEG are previews and depth maps.
        if image.format != "TIFF":
            yield SourcePage(name, "", image=file.read_bytes())
            return
        count = _count_frames(image)
        for index, page in _numbered(name, count):
            try:
                image.seek(index)
                page.image = grey_pixels(image)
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
