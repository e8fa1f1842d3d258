"""The process that reads uploaded files.

In a thread of the server, parsing would hold Python's lock and slow every other request; here it can also be
stopped, and a file that exhausts the memory ends only this process. Messages are pickles on its own pipes.
"""

import contextlib
import os
import pickle
import shutil
import signal
import subprocess
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from polars.exceptions import PanicException

from tridic.errors import InputError, TridicError
from tridic.locale import catalogue
from tridic.messages import collect_notices, speaking
from tridic.web.limits import Limits
from tridic.web.reading import Asked, Event, predict_upload
from tridic.web.served import Served

_NICENESS = 5


class Worker:
    """The server's end. One file at a time; only `stop` may be called from another thread."""

    def __init__(self, served: Served, corrections: Path, limits: Limits) -> None:
        self._set_up = served, corrections.absolute(), limits
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> "subprocess.Popen[bytes]":
        if self._process is None or self._process.poll() is not None:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__], stdin=subprocess.PIPE, stdout=subprocess.PIPE
            )
            with contextlib.suppress(OSError):
                _send(self._process.stdin, self._set_up)
        return self._process

    def predict(self, path: Path, asked: Asked) -> Iterator[Event]:
        """`path` is alone in a folder, which the process deletes even if the server is killed meanwhile."""
        process = self.start()
        assert process.stdout
        try:
            _send(process.stdin, (path, asked))
            while (event := pickle.load(process.stdout)) is not None:
                if isinstance(event, TridicError):
                    raise event
                yield event
        except (EOFError, OSError, pickle.UnpicklingError):  # On Windows a broken pipe is a plain OSError.
            self.stop()
            raise InputError(
                "upload-broke-off",
                "reading {name} broke off, most likely for lack of memory; send it in parts",
                name=path.name,
            ) from None

    def stop(self) -> None:
        if process := self._process:
            process.kill()
            process.wait()


def _send(pipe: IO[bytes] | None, message: Any) -> None:
    assert pipe
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _serve_files(pipe: IO[bytes]) -> None:
    served, corrections, limits = pickle.load(sys.stdin.buffer)
    while True:
        path, asked = pickle.load(sys.stdin.buffer)
        ending = None
        try:
            # In the file's folder, messages name it as its owner knows it.
            with collect_notices() as notices, contextlib.chdir(path.parent), speaking(catalogue(asked.speech)):
                predict_upload(served, corrections, path.name, asked, limits, lambda event: _send(pipe, event))
        except TridicError as failure:
            ending = failure
        except MemoryError:
            ending = InputError(
                "upload-out-of-memory", "{name} does not fit in the server's memory; send it in parts", name=path.name
            )
        except BrokenPipeError:
            raise
        except (Exception, PanicException):
            traceback.print_exc()
            ending = InputError(
                "upload-unreadable", "{name} could not be read; the server's log has the details", name=path.name
            )
        finally:
            shutil.rmtree(path.parent, ignore_errors=True)
        for message in (*notices, ending):
            _send(pipe, message)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the server's to handle.
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    # Whatever a library prints goes to standard error, and not into the messages.
    with contextlib.suppress(EOFError, OSError), open(os.dup(1), "wb") as messages:
        os.dup2(2, 1)
        _serve_files(messages)
