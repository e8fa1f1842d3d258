"""The files that a command writes beside its scores."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tridic.errors import UsageError
from tridic.files import PathLike, check_output
from tridic.tables import SheetStyle, TableWriter, open_writer


@contextmanager
def checked_outputs(
    report: PathLike | None, table: PathLike | None, inputs: list[Any], sheet: str = "Suspects"
) -> Iterator[TableWriter | None]:
    """Refuse a bad name for a report or a table before any work is done, and open the table."""
    if report is not None and not str(report).lower().endswith((".html", ".htm")):
        raise UsageError(f"--report {report}: a report is a web page; give a name that ends in .html")
    if str(table) == "-":
        raise UsageError("standard output is taken by the scores; give the table a file name")
    for output in filter(None, (report, table)):
        check_output(output, inputs)
    if table is None:
        yield None
    else:
        with open_writer(table, style=SheetStyle(name=sheet)) as writer:
            yield writer
