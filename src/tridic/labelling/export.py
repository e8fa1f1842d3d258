"""A label database as a table that `train`, `books train` and `agree` read."""

import os
from collections.abc import Iterable

import polars as pl

from tridic.errors import InputError
from tridic.files import PathLike, check_output
from tridic.pipeline.memory.store import Cells, LabelStore, Row, labels_by_row, labels_of_task
from tridic.profile import PROFILES, Profile, profile_class
from tridic.tables import SheetStyle, find_column, write_table
from tridic.tables.cells import typed_text
from tridic.tables.columns import column_key

# Both are named as identifiers, so that `train` does not take them for text to learn from.
KEY_COLUMN, LABELLER_COLUMN = "row_key", "labeller_id"


def export_labels(database: PathLike, output: PathLike | None = None, *, labeller: str | None = None) -> pl.DataFrame:
    """Each labelled row with its latest labels. A dialogue keeps its unlabelled turns.

    Args:
        database: The file that `label` or `serve` made.
        output: A table to write as well; its extension chooses the format.
        labeller: Give only this person's labels.
    """
    if not os.path.isfile(database):
        raise InputError(
            "database-missing",
            "{path}: no such file; give the database that `tridic label` or `tridic serve` named",
            path=os.fspath(database),
        )
    if output is not None:
        check_output(output, [database])
    store = LabelStore(database)
    answers = [answer for answer in store.answers() if answer.labels]
    if labeller is not None:
        people = sorted({answer.labeller for answer in answers} - {""})
        answers = [answer for answer in answers if find_column([answer.labeller], labeller)]
        if not answers:
            raise InputError(
                "labeller-unknown",
                "{path} has no labels by {name!r}; its labellers: {people:all}",
                path=os.fspath(database),
                name=labeller,
                people=people or ["-"],
            )
    if not (labels := labels_by_row(answers)):
        raise InputError(
            "database-empty", "{path} holds no labels yet; label some rows first", path=os.fspath(database)
        )

    names = _names((*labels_of_task(answer.task), *answer.labels) for answer in answers)
    asked = _names(labels_of_task(answer.task) or answer.labels for answer in answers)  # Not those that rules give.
    profile = next(filter(None, (profile_class(name).for_labels(asked) for name in PROFILES)), None)
    stored = store.rows()
    rows = _labelled_rows(stored, labels)
    kinds = {key: {name: stored[key].kinds.get(name) for name in cells} for key, cells in rows.items()}
    rows, kinds = _under_common_headers(rows, profile), _under_common_headers(kinds, profile)
    added = pl.DataFrame([labels.get(key, {}) for key in rows], dict.fromkeys(names, pl.String))
    last_labeller = {answer.key: answer.labeller or None for answer in answers}
    added = (profile.with_implied(added) if profile else added).with_columns(
        pl.Series(KEY_COLUMN, list(rows), pl.String),
        pl.Series(LABELLER_COLUMN, [last_labeller.get(key) for key in rows], pl.String),
    )
    own = _columns(rows)
    kept = [one.alias(f"{one.name}_input") if find_column(added.columns, one.name) else one for one in own]
    table = pl.DataFrame([*kept, *added])
    if output is not None:
        write_table(
            pl.DataFrame([*map(typed_text, kept, _columns(kinds)), *added]),
            output,
            style=SheetStyle(name="Labels", cut_long_cells=True),
        )
    return table


def _labelled_rows(rows: dict[str, Row], labels: dict[str, Cells]) -> dict[str, Cells]:
    """With the other turns of their dialogues. Two dialogues of one name, such as image.jpg, get two names."""
    dialogues = {rows[key].dialogue for key in labels} - {None}
    found, namesakes = {}, dict[str | None, list[str | None]]()
    for key, (cells, dialogue, _, header, _) in rows.items():
        if key in labels or dialogue in dialogues:
            found[key] = cells
        if dialogue in dialogues and header:
            alike = namesakes.setdefault(cells.get(header), [])
            alike += [] if dialogue in alike else [dialogue]
            if number := alike.index(dialogue):
                found[key] = cells | {header: f"{cells.get(header) or ''} ({number + 1})".strip()}
    return found


def _under_common_headers(rows: dict[str, Cells], profile: Profile | None) -> dict[str, Cells]:
    """Rows of a feed have `title` and those of a sheet `Název`; as two columns, training would read only one."""
    common: dict[str, str] = {}
    renames: dict[tuple[str, ...], list[str]] = {}
    for headers in dict.fromkeys(map(tuple, rows.values())):
        fields = {header: name for name, header in profile.columns_read(headers).items()} if profile else {}
        names = [common.setdefault(fields.get(header) or column_key(header), header) for header in headers]
        renames[headers] = names if len(set(names)) == len(names) else list(headers)
    return {key: dict(zip(renames[tuple(cells)], cells.values(), strict=True)) for key, cells in rows.items()}


def _columns(rows: dict[str, Cells]) -> list[pl.Series]:
    return [pl.Series(name, [cells.get(name) for cells in rows.values()], pl.String) for name in _names(rows.values())]


def _names(groups: Iterable[Iterable[str]]) -> list[str]:
    return list(dict.fromkeys(name for group in groups for name in group))
