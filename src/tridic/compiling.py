"""What happens when a process first has to compile a kernel. It lies apart from `kernels`, which is slow to import."""

import logging
from collections.abc import Callable
from functools import cache

from tridic.messages import Message

when_compiling: list[Callable[[], None]] = []


@cache
def announce_compiling() -> None:
    # Not `notify`: this is no notice about the user's file, to be gathered with those.
    logging.getLogger("tridic").info(Message("compiling", "Compiling for this machine; later runs start at once."))
    for listener in when_compiling:
        listener()
