"""A label database as a table that `train`, `books train` and `agree` read."""

import os

import polars as pl

from tridic.books.columns import find_book_columns
from tridic.books.schema.labels import CHOICES
from tridic.errors import InputError
from tridic.files import PathLike, check_output
from tridic.labelling.store import Cells, LabelStore, labels_by_row
from tridic.tables import SheetStyle, find_column, write_table
from tridic.tables.columns import column_key

# Both are named as identifiers, so that `train` does not take them for text to learn from.
KEY_COLUMN, LABELLER_COLUMN = "row_key", "labeller_id"


def export_labels(database: PathLike, output: PathLike | None = None, *, labeller: str | None = None) -> pl.DataFrame:
    """Each labelled row with its latest labels, or with one `labeller`'s. A dialogue keeps its unlabelled turns."""
    if not os.path.isfile(database):
        raise InputError(f"{database}: no such file; give the database that `tridic label` or `tridic serve` named")
    if output is not None:
        check_output(output, [database])
    store = LabelStore(database)
    answers = [answer for answer in store.answers() if answer.labels]
    people = sorted({answer.labeller for answer in answers} - {""})
    if labeller is not None:
        wanted = find_column(people, labeller)
        if wanted is None:
            raise InputError(f"{database} has no labels by {labeller!r}; its labellers: {', '.join(people) or 'none'}")
        answers = [answer for answer in answers if answer.labeller == wanted]
    if not answers:
        raise InputError(f"{database} holds no labels yet; label some rows first")

    labels = labels_by_row(answers)
    last_labeller = {answer.key: answer.labeller or None for answer in answers}
    dialogues = {_dialogue_of(key) for key in labels} - {None}
    rows = {key: cells for key, cells in store.rows().items() if key in labels or _dialogue_of(key) in dialogues}
    rows = _under_common_headers(rows, of_books=set(_names(labels)) <= set(CHOICES))
    added = {name: [labels.get(key, {}).get(name) for key in rows] for name in _names(labels)}
    added |= {KEY_COLUMN: list(rows), LABELLER_COLUMN: [last_labeller.get(key) for key in rows]}
    kept = {_spare_name(name, added): [cells.get(name) for cells in rows.values()] for name in _names(rows)}
    table = pl.DataFrame(kept | added, dict.fromkeys(kept | added, pl.String))
    if output is not None:
        write_table(table, output, style=SheetStyle(name="Labels"))
    return table


def _under_common_headers(rows: dict[str, Cells], of_books: bool) -> dict[str, Cells]:
    """Rows of a feed have `title` and those of a sheet `Název`; as two columns, training would read only one."""
    common: dict[str, str] = {}
    renames: dict[tuple[str, ...], list[str]] = {}
    for headers in dict.fromkeys(map(tuple, rows.values())):
        fields = {header: name for name, header in find_book_columns(headers).items()} if of_books else {}
        names = [common.setdefault(fields.get(header) or column_key(header), header) for header in headers]
        renames[headers] = names if len(set(names)) == len(names) else list(headers)
    return {key: dict(zip(renames[tuple(cells)], cells.values(), strict=True)) for key, cells in rows.items()}


def _names(rows: dict[str, Cells]) -> list[str]:
    return list(dict.fromkeys(name for cells in rows.values() for name in cells))


def _spare_name(name: str, taken: dict[str, list[str | None]]) -> str:
    return f"{name}_input" if find_column(taken, name) else name


def _dialogue_of(key: str) -> str | None:
    _, is_turn, place = key.partition("@")
    return place.rpartition("#")[0] if is_turn else None
