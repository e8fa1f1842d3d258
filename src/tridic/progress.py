"""A progress bar on standard error, shown only on a terminal."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tridic.messages import Message


@contextmanager
def progress(description: Message, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances the bar by so many steps."""
    if not sys.stderr.isatty() or threading.current_thread() is not threading.main_thread():
        yield lambda steps: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(str(description), total=total)
        yield lambda steps: bar.advance(task, steps)
