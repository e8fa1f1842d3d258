"""Writing files so that a failed run loses nothing."""

import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from itertools import count
from pathlib import Path
from typing import IO

from tridic.errors import InputError, UsageError
from tridic.messages import warn

PathLike = str | os.PathLike[str]

_STANDARD_OUTPUT = ("/dev/stdout", "/dev/fd/1", "/proc/self/fd/1")
_held_back: ContextVar[list[tuple[Path, Path]] | None] = ContextVar("held_back", default=None)


@contextmanager
def atomic_path(target: PathLike) -> Iterator[Path]:
    """Yield a hidden path to write to, which replaces `target` only if the block succeeds."""
    check_file_name(target)
    _check_place(target)
    if is_stream(target):
        with tempfile.TemporaryDirectory() as folder:
            yield (partial := Path(folder, "output"))
            # Appending, or `-o /dev/stdout >> all` would empty that file.
            with partial.open("rb") as written, open(target, "ab") as stream:
                shutil.copyfileobj(written, stream)
        return
    final = Path(os.path.realpath(target))
    final.parent.mkdir(parents=True, exist_ok=True)
    partial = final.with_name(f".{final.name[:40]}.{secrets.token_hex(4)}.partial")
    try:
        partial.touch()
        if final.exists():
            shutil.copymode(final, partial)
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        if (held := _held_back.get()) is None:
            _put_in_place(partial, final)
        else:
            held.append((partial, final))
    except BaseException as error:
        if isinstance(error, OSError) and error.filename == str(partial):
            error.filename = os.fspath(target)  # The user has never heard of the hidden file.
        with suppress(OSError):
            partial.unlink()
        raise


def start_saving(file: IO[bytes]) -> None:
    """Have Linux begin to put what was written on the disk, so that little is left to wait for at the end."""
    if sys.platform == "linux":
        with suppress(OSError):  # It may be a pipe, or no file at all.
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _put_in_place(partial: Path, final: Path) -> None:
    """If someone has opened `final` during the work, the result gets a name beside it."""
    if not _is_open_elsewhere(final):
        try:
            partial.replace(final)
            return
        except PermissionError:
            if not final.exists():
                raise
    spares = (final.with_stem(f"{final.stem} ({number})") for number in count(2))
    spare = partial.replace(next(path for path in spares if not path.exists()))
    warn(
        "output-renamed",
        "{output} is open in another program and is left as it was; the result is in {spare}",
        output=final.name,
        spare=str(spare),
    )


@contextmanager
def written_together() -> Iterator[None]:
    """Files that this thread writes in the block appear only when all are whole.

    A new test set beside an old training set would look finished, and share rows with it.
    """
    held: list[tuple[Path, Path]] = []
    token = _held_back.set(held)
    try:
        yield
        for partial, final in held:
            _put_in_place(partial, final)
    finally:
        _held_back.reset(token)
        for partial, _ in held:
            partial.unlink(missing_ok=True)


def check_file_name(output: PathLike) -> None:
    """For an output that is no table, and so cannot go to standard output."""
    if os.fspath(output) == "-":
        raise UsageError("output-needs-name", "this output cannot go to standard output; give it a name in place of -")


def check_output(output: PathLike, inputs: Iterable[object] = ()) -> None:
    """Refuse, before any work is done, an output file that cannot be written or is one of the `inputs`."""
    if os.fspath(output) == "-":
        return
    _check_place(output)
    if not os.path.exists(output):
        return
    for source in inputs:
        if isinstance(source, str | os.PathLike) and os.path.exists(source) and os.path.samefile(source, output):
            raise UsageError(
                "output-is-input",
                "the output {output} is also an input; choose another name for the output",
                output=os.fspath(output),
            )
    if not is_stream(output) and _is_open_elsewhere(Path(os.path.realpath(output))):
        raise InputError(
            "output-open",
            "close {output}, which is open in another program, or choose another name for the output",
            output=os.fspath(output),
        )


def _check_place(output: PathLike) -> None:
    name = os.fspath(output)
    if os.path.isdir(name) or os.path.basename(name) in ("", ".", ".."):
        raise UsageError("output-is-folder", "the output {output} is a folder; give a file name", output=name or ".")
    try:
        os.stat(name)
    except (FileNotFoundError, NotADirectoryError):
        pass  # Any other error, such as a name that is too long or a loop of links, is the answer.
    except ValueError:
        raise UsageError("output-name-wrong", "{output!r} is no possible name of a file", output=name) from None
    if is_stream(name):
        return
    if os.path.exists(name) and not os.access(name, os.W_OK):
        raise InputError("output-read-only", "{output} is read-only; choose another name for the output", output=name)
    above = next((folder for folder in Path(os.path.realpath(name)).parents if os.path.exists(folder)), name)
    try:
        # On Windows, os.access says yes to every folder.
        probe = Path(above, f".{secrets.token_hex(4)}.partial")
        probe.touch()
        probe.unlink()
    except OSError:
        raise InputError(
            "output-place-wrong",
            "cannot write {output}: {folder} is no folder that you may write to; choose another place",
            output=name,
            folder=str(above),
        ) from None


def _is_open_elsewhere(path: Path) -> bool:
    """Windows locks an open file. Elsewhere, Excel and LibreOffice leave a mark beside it."""
    if not path.exists():
        return False
    try:
        path.open("rb+").close()
    except PermissionError:
        return True
    marks = (f"~${path.name}", f".~lock.{path.name}#")
    return sys.platform != "win32" and any(os.path.exists(path.with_name(mark)) for mark in marks)


def is_standard_output(path: PathLike) -> bool:
    return os.fspath(path) == "-" or os.path.normpath(path) in _STANDARD_OUTPUT


def is_stream(path: PathLike) -> bool:
    """A pipe, a device or an open descriptor such as /dev/stdout, which must not be renamed over."""
    if not os.path.exists(path):
        return False
    folder = os.path.dirname(os.path.abspath(path))
    if folder in ("/dev", "/dev/fd", "/proc/self/fd") or not os.path.isfile(path):
        return True
    return os.path.islink(path) and is_stream(os.path.join(folder, os.readlink(path)))


def cache_folder(name: str) -> Path:
    """The user's cache folder for one part of tridic; TRIDIC_CACHE moves it."""
    from platformdirs import user_cache_path

    folder = Path(os.environ.get("TRIDIC_CACHE") or user_cache_path("tridic")) / name
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
