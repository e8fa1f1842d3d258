"""The command line. Command modules import the library inside their functions, which keeps --help quick."""

import io
import logging
import os
import signal
import sys
from typing import Annotated

import typer

from tridic import __version__
from tridic.cli import book_records, book_sorting, core, dialogue, embed, evaluation, translate, web
from tridic.errors import InputError, TridicError

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
books = typer.Typer(no_args_is_help=True, help="Collect, clean and sort book records.")
books.add_typer(book_sorting.app)
books.add_typer(book_records.app)

for commands in (core, evaluation, embed, translate, web):
    app.add_typer(commands.app)
app.add_typer(books, name="books")
app.add_typer(dialogue.app, name="dialogue")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"tridic {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Put labels on text: book records, sentence pairs and dialogue turns."""


def main(arguments: list[str] | None = None) -> None:
    """Run one command. Messages go to standard error; a known failure becomes one line and its exit code."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    log = logging.getLogger("tridic")
    handler = logging.StreamHandler()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    # `kill` and `docker stop` then end a run as Ctrl-C does, so that it removes its unfinished files.
    on_terminate = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(arguments, prog_name="tridic")
    except TridicError as error:
        _fail(str(error), error.exit_code)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        _fail(f"{error.filename}: {cause}" if error.filename else cause, InputError.exit_code)
    except MemoryError:
        _fail("out of memory; try fewer rows or a smaller model", InputError.exit_code)
    finally:
        log.removeHandler(handler)
        signal.signal(signal.SIGTERM, on_terminate)


def _fail(message: str, exit_code: int) -> None:
    print(f"error: {' '.join(message.splitlines())}", file=sys.stderr)
    sys.exit(exit_code)
