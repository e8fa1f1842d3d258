"""Compiling once. While a command compiles what it needs, a second process compiles what the other commands need."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from tridic.compiling import when_compiling

_LEARNING_COMMANDS = {"train", "compare", "tune"}
_ONE_KERNEL = ["books", "clean"]  # It is done many times sooner than the helper would be.
_ROWS_OF_A_LONG_FILE = 5000


@contextmanager
def compiling_ahead(arguments: Sequence[str]) -> Iterator[None]:
    """For the command of these `arguments`. If that has to compile, the block ends only when the helper has, too."""
    helpers = []

    def start_helper() -> None:
        first = "predicting" if _LEARNING_COMMANDS.intersection(arguments[:2]) else "learning"
        silent = subprocess.DEVNULL
        if (os.cpu_count() or 1) > 1 and list(arguments[:2]) != _ONE_KERNEL:
            with suppress(OSError):  # Without it, each command compiles for itself.
                command = [sys.executable, "-P", "-m", __name__, first]
                helpers.append(subprocess.Popen(command, stdin=silent, stdout=silent, stderr=silent))

    when_compiling.append(start_helper)
    try:
        yield
    except SystemExit as ending:
        if helpers and not ending.code:
            with suppress(KeyboardInterrupt):  # The command's own work is done.
                helpers[0].wait()
        raise
    finally:
        when_compiling.remove(start_helper)
        for helper in helpers:
            helper.kill()
            helper.wait()


def _learn() -> None:
    from tridic.books.starter.records import check_records
    from tridic.training import train

    train(check_records(), "subject", text="title")


def _predict() -> None:
    from tridic.books.starter import load_starter

    load_starter().predict(["Fyzika pro gymnázia"], explain=True, precision=0.9)


def _do_the_rest() -> None:
    """What long files, `books train` and `books clean` need besides."""
    import polars as pl

    from tridic.books.classify.training import train_books
    from tridic.books.clean.dictionaries import has_words

    books = pl.DataFrame(
        {
            "title": "Čítanka pro základní školy",
            "publisher": ["Státní pedagogické nakladatelství"] * _ROWS_OF_A_LONG_FILE,
        }
    )
    train_books(books.head(1).with_columns(textbook=pl.lit("ano"))).predict(books)
    has_words("cs", books["title"].head(1))


if __name__ == "__main__":
    first, last = (_learn, _predict) if sys.argv[1] == "learning" else (_predict, _learn)
    for work in (first, _do_the_rest, last):
        work()
