"""Writing files so that a failed run loses nothing."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from tridic.errors import InputError, UsageError

PathLike = str | os.PathLike[str]

_held_back: ContextVar[list[tuple[Path, Path]] | None] = ContextVar("held_back", default=None)


@contextmanager
def atomic_path(target: PathLike) -> Iterator[Path]:
    """Yield a hidden path to write to, which replaces `target` only if the block succeeds."""
    check_file_name(target)
    check_output(target)
    if _is_stream(target):
        yield Path(target)
        return
    final = Path(target).resolve()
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
            partial.replace(final)
        else:
            held.append((partial, final))
    except BaseException:
        partial.unlink(missing_ok=True)
        raise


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
            partial.replace(final)
    finally:
        _held_back.reset(token)
        for partial, _ in held:
            partial.unlink(missing_ok=True)


def check_file_name(output: PathLike) -> None:
    """For an output that is no table, and so cannot go to standard output."""
    if os.fspath(output) == "-":
        raise UsageError("this output cannot go to standard output; give it a name in place of -")


def check_output(output: PathLike, inputs: Iterable[object] = ()) -> None:
    """Refuse, before any work is done, an output file that cannot be written or is one of the `inputs`."""
    if os.fspath(output) == "-":
        return
    if not os.path.exists(output):
        above = next(folder for folder in Path(output).absolute().parents if folder.exists())
        if not (above.is_dir() and os.access(above, os.W_OK)):
            raise InputError(f"cannot write {output}: {above} is no folder that you may write to; choose another place")
        return
    if os.path.isdir(output):
        raise UsageError(f"the output {output} is a folder; give a file name")
    for source in inputs:
        if isinstance(source, str | os.PathLike) and os.path.exists(source) and os.path.samefile(source, output):
            raise UsageError(f"the output {output} is also an input; choose another name for the output")


def _is_stream(path: PathLike) -> bool:
    """A pipe, a device or an open descriptor such as /dev/stdout, which must not be renamed over."""
    is_descriptor = os.path.dirname(os.path.abspath(path)) in ("/dev", "/dev/fd", "/proc/self/fd")
    return os.path.exists(path) and (is_descriptor or not os.path.isfile(path))


def cache_folder(name: str) -> Path:
    """The user's cache folder for one part of tridic; TRIDIC_CACHE moves it."""
    from platformdirs import user_cache_path

    folder = Path(os.environ.get("TRIDIC_CACHE") or user_cache_path("tridic")) / name
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
