"""The one way in which hot loops are compiled."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile with numba, cached on disk. Kernels release the GIL and run on plain threads.

    numba's own `parallel=True` is not used: it dies in a forked child, or under two calling threads.
    """
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # No folder can be written to, as in a read-only container.
        compiled.enable_caching()
    return compiled


class _CompileNotice(event.Listener):
    said = False

    def on_start(self, started: event.Event) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("tridic."):
            self.said = True
            logging.getLogger(__name__).info("Compiling for this machine; later runs start at once.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
