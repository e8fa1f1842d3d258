"""Arguments that the commands share: names for several models or tables, their `--map` entries, and output files."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from tridic.errors import UsageError
from tridic.files import PathLike, check_output
from tridic.tables import SheetStyle, TableWriter, open_writer
from tridic.tables.roles import Renames, renames_for


class Named(NamedTuple):
    name: str
    source: Any

    def renames(self, renames: Renames | None) -> dict[str, str]:
        """`renames` with those written `NAME:COLUMN` or `FILE:COLUMN` for this one made plain."""
        return renames_for(self.name, renames_for(self.source, renames))


def name_each(sources: Mapping[str, Any] | Sequence[Any], noun: str) -> list[Named]:
    """A path goes by its file's name, or by the whole where two are alike. `NAME=PATH` gives it another."""
    if isinstance(sources, Mapping):
        return [Named(*item) for item in sources.items()]
    named = [_name_one(source, f"{noun} {place}") for place, source in enumerate(sources, 1)]
    times = Counter(each.name for each in named)
    named = [Named(str(each.source), each.source) if times[each.name] > 1 else each for each in named]
    for name, count in Counter(each.name for each in named).items():
        if count > 1:
            raise UsageError(
                "source-given-twice", "{name} is given twice; drop one, or name them, as in first={name}", name=name
            )
    return named


def check_owners(renames: Renames | None, owners: Iterable[Named], columns: Sequence[str]) -> None:
    """Refuse `OWNER:COLUMN=...` for an owner that the command does not have, which would otherwise do nothing."""
    left = dict(renames or {})
    for owner in (owners := list(owners)) * 2:  # An entry can name a table and a model, in either order.
        left = owner.renames(left)
    for key in left:
        if ":" in key and key not in columns:
            raise UsageError(
                "map-owner-unknown",
                "--map {key}=...: before the colon, name one of {owners:all}",
                key=key,
                owners=[owner.name for owner in owners],
            )


@contextmanager
def checked_outputs(
    report: PathLike | None, table: PathLike | None, inputs: list[Any], sheet: str = "Suspects"
) -> Iterator[TableWriter | None]:
    """Refuse a bad name for a report or a table before any work is done, and open the table."""
    if report is not None and not str(report).lower().endswith((".html", ".htm")):
        raise UsageError(
            "report-not-html",
            "--report {report}: a report is a web page; give a name that ends in .html",
            report=report,
        )
    if str(table) == "-":
        raise UsageError("scores-take-stdout", "standard output is taken by the scores; give the table a file name")
    for output in filter(None, (report, table)):
        check_output(output, inputs)
    if table is None:
        yield None
    else:
        with open_writer(table, style=SheetStyle(name=sheet)) as writer:
            yield writer


def _name_one(source: Any, default: str) -> Named:
    if not isinstance(source, str | os.PathLike):
        return Named(default, source)
    name, _, path = (whole := os.fspath(source)).partition("=")
    if name and path and os.sep not in name and not os.path.exists(whole):
        return Named(name, path)
    return Named(os.path.basename(whole.rstrip(os.sep)) or whole, whole)
