"""The command line. Command modules import the library inside their functions, which keeps --help quick."""

import io
import logging
import signal
import sys
from copy import copy
from gettext import NullTranslations
from typing import Annotated

import typer

from tridic import __version__
from tridic.cli import book_records, book_sorting, core, dialogue, embed, evaluation, translate, web
from tridic.cli.first_run import compiling_ahead
from tridic.errors import InputError, TridicError, describe_os_error
from tridic.locale import system_catalogue
from tridic.messages import Message, speaking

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


class _Notices(logging.StreamHandler):
    """Prints notices in one language, whichever thread sends them."""

    def __init__(self, language: NullTranslations) -> None:
        super().__init__()
        self._language = language

    def format(self, record: logging.LogRecord) -> str:
        with speaking(self._language):
            return super().format(record)


def main(arguments: list[str] | None = None) -> None:
    """Run one command. Messages go to standard error; a known failure becomes one line and its exit code."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A file's name may hold bytes that are no text.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    arguments = sys.argv[1:] if arguments is None else arguments
    log = logging.getLogger("tridic")
    language = system_catalogue()
    handler = _Notices(language)
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    # `kill` and `docker stop` then end a run as Ctrl-C does, so that it removes its unfinished files.
    on_terminate = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with speaking(language), compiling_ahead(arguments):
            _run(arguments)
    finally:
        log.removeHandler(handler)
        signal.signal(signal.SIGTERM, on_terminate)


def _run(arguments: list[str]) -> None:
    try:
        # On Windows, click would expand even a quoted glob, into more arguments than a command takes.
        _narrowed(arguments[:1])(arguments, prog_name="tridic", windows_expand_args=False)
    except TridicError as error:
        _fail(error.message, error.exit_code)
    except OSError as error:
        _fail(describe_os_error(error), InputError.exit_code)
    except MemoryError:
        _fail(Message("out-of-memory", "out of memory; try fewer rows or a smaller model"), InputError.exit_code)


def _narrowed(wanted: list[str]) -> typer.Typer:
    """The app with only the group that has the `wanted` command, as typer would first prepare every one's options."""
    narrow = copy(app)
    narrow.registered_groups = [group for group in app.registered_groups if _names(group).intersection(wanted)]
    return narrow if narrow.registered_groups else app


def _names(group: typer.models.TyperInfo) -> set[str | None]:
    if isinstance(group.name, str) or not group.typer_instance:
        return {group.name}
    return {one.name or getattr(one.callback, "__name__", None) for one in group.typer_instance.registered_commands}


def _fail(message: Message, exit_code: int) -> None:
    one_line = " ".join(str(message).splitlines())
    print(Message("error-line", "error: {message}", message=one_line), file=sys.stderr)
    sys.exit(exit_code)
