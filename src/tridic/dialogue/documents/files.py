"""From the paths that a user names to the files to read, in natural order."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path

from tridic.dialogue import SCAN_SUFFIXES
from tridic.errors import InputError, UsageError
from tridic.files import PathLike
from tridic.messages import warn
from tridic.tables.byte_stream import detect_encoding, readable_name
from tridic.tables.formats.transcripts import SUBTITLE_SUFFIXES, is_transcript, may_be_whisper
from tridic.tables.shards import natural_key

_SYSTEM_FILES = {"thumbs.db", "desktop.ini"}


def find_files(sources: PathLike | Iterable[PathLike], output: PathLike | None = None) -> list[Path]:
    """The files behind paths, folders and globs, with page 2 before page 10. What a folder has besides is named."""
    files: dict[Path, Path] = {}
    for source in map(Path, [sources] if isinstance(sources, str | os.PathLike) else sources):
        found = [source] if source.exists() else [Path(match) for match in glob.glob(str(source), recursive=True)]
        if not found:
            raise InputError("scan-missing", "{path}: no such file or folder", path=source)
        for path in found:
            inside = _in_folder(path, output) if path.is_dir() else [path]
            files |= {Path(os.path.abspath(file)): file for file in inside}
    if not files:
        raise UsageError("no-scans-given", "give at least one scan or transcript")
    return sorted(files, key=_natural_order)


def short_names(paths: list[Path]) -> dict[Path, str]:
    """Each path's last part, or as much of the paths as tells them apart."""
    root = None if len({path.name for path in paths}) == len(paths) else os.path.commonpath(paths)
    return {path: readable_name(path.relative_to(root).as_posix() if root else path.name) for path in paths}


def _natural_order(file: Path) -> tuple[object, ...]:
    return list(map(natural_key, file.parent.parts)), file.parent, natural_key(file.stem), file


def _in_folder(folder: Path, output: PathLike | None) -> list[Path]:
    files = [file for file in folder.rglob("*") if not file.is_dir() and not _is_hidden(file.relative_to(folder))]
    files = [file for file in files if output is None or os.path.abspath(file) != os.path.abspath(output)]
    wanted = set(filter(_is_scan_or_transcript, files)) or {file for file in files if file.suffix.lower() == ".txt"}
    if not wanted:
        raise InputError("folder-without-scans", "the folder {path} holds no scan or transcript", path=folder)
    if others := sorted(set(files) - wanted, key=_natural_order):
        warn(
            "files-passed-over",
            "{folder}: passed over what is neither a scan nor a transcript: {names:all}",
            folder=folder,
            names=[readable_name(file.relative_to(folder).as_posix()) for file in others],
        )
    return list(wanted)


def _is_hidden(relative: Path) -> bool:
    return any(part.startswith((".", "~$")) for part in relative.parts) or relative.name.lower() in _SYSTEM_FILES


def _is_scan_or_transcript(file: Path) -> bool:
    if (suffix := file.suffix.lower()) not in (".txt", ".json") or not file.is_file():
        return suffix in SCAN_SUFFIXES + SUBTITLE_SUFFIXES
    with file.open("rb") as opened:
        start = opened.read(100_000)
    encoding = "utf-16" if start.startswith((b"\xff\xfe", b"\xfe\xff")) else detect_encoding(start)
    sample = start.decode(encoding, "ignore").lstrip("\ufeff")
    return may_be_whisper(sample) if suffix == ".json" else is_transcript(sample, suffix)
