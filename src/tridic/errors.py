"""The errors that users see. Each message is one line that names the cause and the mend."""

import errno
import os
from importlib.util import find_spec
from typing import Any

from tridic.messages import Message


class TridicError(Exception):
    """A failure that the user can mend. `message` holds its code and values, and `str()` puts it into words.

    It is made from the arguments of `tridic.messages.Message`, or from a Message.
    """

    exit_code = 1

    def __init__(self, code: str | Message, template: str = "", /, **values: Any) -> None:
        self.message = code if isinstance(code, Message) else Message(code, template, **values)
        super().__init__(self.message)

    def __str__(self) -> str:
        return str(self.message)


class UsageError(TridicError, ValueError):
    """The call is wrong, whatever the files hold."""

    exit_code = 2


class InputError(TridicError, ValueError):
    """A file or table cannot be used."""

    exit_code = 3


class MissingDependencyError(TridicError, ImportError):
    """An extra, a system program or a downloadable model is not there."""

    exit_code = 4


class ServiceError(TridicError):
    """An outside service failed."""

    exit_code = 5


_OS_CAUSES = {
    errno.ENOENT: Message("os-no-file", "No such file or directory"),
    errno.EACCES: Message("os-no-permission", "Permission denied"),
    errno.EEXIST: Message("os-file-exists", "File exists"),
    errno.EISDIR: Message("os-is-folder", "Is a directory"),
    errno.ENOTDIR: Message("os-not-folder", "Not a directory"),
    errno.ENOSPC: Message("os-disk-full", "No space left on device"),
    errno.EROFS: Message("os-read-only", "Read-only file system"),
    errno.ENAMETOOLONG: Message("os-name-too-long", "File name too long"),
    errno.EADDRINUSE: Message("os-address-taken", "Address already in use"),
}


def describe_os_error(error: OSError) -> Message:
    """The cause and the file. Python words these only in English, so the common ones have messages of their own."""
    cause = _OS_CAUSES.get(error.errno, os.strerror(error.errno)) if error.errno else str(error)
    if error.filename:
        return Message("os-error-in-file", "{file}: {cause}", file=error.filename, cause=cause)
    return Message("os-error", "{cause}", cause=cause)


def require_extra(extra: str, *modules: str) -> None:
    """Stop with the install command unless all `modules` of the optional `extra` are installed."""
    for module in modules:
        if find_spec(module) is None:
            raise MissingDependencyError(
                "extra-missing",
                "this needs the '{extra}' extra ({module} is not installed); "
                'in your clone of tridic, run: pip install ".[{extra}]"',
                extra=extra,
                module=module,
            )
