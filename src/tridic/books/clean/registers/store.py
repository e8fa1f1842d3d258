"""A register as a table that people edit: a row for each spelling, with its id and the preferred name."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from tridic.errors import InputError, UsageError
from tridic.files import atomic_path, check_output
from tridic.messages import warn
from tridic.tables import Origin, read_table, require_column, write_table
from tridic.tables.options import DIALECTS
from tridic.tables.write import unguard_formulas
from tridic.text.accents import fold

FORMAT = 1
_MANIFEST = "register.json"
_COLUMNS = ("id", "name", "spelling", "records")


class Register:
    """Rows are only ever added, so an id stays the same from run to run and no edit is undone."""

    def __init__(self, folder: Path | None, kind: str) -> None:
        self._path = folder / f"{kind}.csv" if folder else None
        self._dialect = DIALECTS["excel-cs"]
        self._prefix = kind[0].upper()
        self._table = pl.DataFrame(schema=dict.fromkeys(_COLUMNS, pl.String))
        self._added: list[tuple[str | None, ...]] = []
        self.ids: dict[str, str | None] = {}  # By spelling; None where the user cleared the id.
        self.names: dict[str, str] = {}  # By id.
        if self._path:
            _check_folder(self._path.parent)
            if self._path.exists():
                self._load(self._path)

    def _load(self, path: Path) -> None:
        check_output(path)
        origin = Origin(whole=False)
        table = read_table(path, expect=_COLUMNS, origin=origin).select(unguard_formulas(pl.all()).name.keep())
        if origin.dialect and origin.dialect.for_excel:  # As its user's spreadsheet saves it.
            self._dialect = replace(origin.dialect, guard_formulas=True)
        self._table = table = table.rename({require_column(table.columns, name, str(path)): name for name in _COLUMNS})
        usual_first = table.sort(
            pl.col("records").cast(pl.Int64, strict=False), descending=True, nulls_last=True, maintain_order=True
        )
        cells = usual_first.select(pl.col(_COLUMNS[:3]).str.strip_chars().replace("", None)).drop_nulls("spelling")
        disputed = set()
        for entry, name, spelling in cells.iter_rows():
            if self.ids.setdefault(spelling, entry) != entry:
                raise InputError(
                    "register-two-ids",
                    "{path} lists the spelling '{spelling}' under two ids; delete one of the rows",
                    path=path,
                    spelling=spelling,
                )
            if entry and name and self.names.setdefault(entry, name) != name:
                disputed.add(entry)
        for spelling, entry in self.ids.items():
            if entry:
                self.names.setdefault(entry, spelling)
        if disputed:
            entry = min(disputed)
            warn(
                "register-two-names",
                "{path}: ids with several names: {n}. The row with most records decides, so {entry} is '{name}'",
                path=path,
                n=len(disputed),
                entry=entry,
                name=self.names[entry],
            )

    def extend(self, counts: Counter[str], groups: Mapping[str, object], rank: Callable[[str], Any]) -> None:
        """Enter the new spellings in `counts`. `groups` says which belong together, known ones included.

        Of a new group, the spelling with the highest `rank` becomes the preferred name.
        """
        new: defaultdict[object, list[str]] = defaultdict(list)
        known: defaultdict[object, list[str]] = defaultdict(list)
        totals: dict[object, int] = {}
        for spelling in sorted(sorted(groups), key=lambda one: counts.get(one, 0), reverse=True):
            group = groups[spelling]
            (known if spelling in self.ids else new)[group].append(spelling)
            totals[group] = totals.get(group, 0) + counts.get(spelling, 0)
        numbers = (entry[1:] for entry in self.names)
        last = max((int(number) for number in numbers if number.isdecimal() and len(number) < 19), default=0)
        for group in sorted(new, key=totals.__getitem__, reverse=True):
            if group in known:
                # Where the user has split a group, a new spelling follows the one that reads the same.
                alike = {fold(one): one for one in known[group]}
                best = max(known[group], key=rank)
                for spelling in new[group]:
                    self._add(spelling, self.ids[alike.get(fold(spelling), best)], counts[spelling])
            else:
                last += 1
                entry = f"{self._prefix}{last}"
                self.names[entry] = max(new[group], key=rank) if len(new[group]) > 1 else new[group][0]
                for spelling in new[group]:
                    self._add(spelling, entry, counts[spelling])

    def _add(self, spelling: str, entry: str | None, records: int) -> None:
        self.ids[spelling] = entry
        self._added.append((entry, self.names.get(entry or ""), spelling, str(records)))

    def save(self) -> None:
        if self._path is None or (self._path.exists() and not self._added):
            return
        if not (manifest := self._path.with_name(_MANIFEST)).exists():
            with atomic_path(manifest) as path:
                path.write_text(json.dumps({"format": FORMAT}) + "\n")
        added = pl.DataFrame(self._added, schema=dict.fromkeys(_COLUMNS, pl.String), orient="row")
        write_table(pl.concat([self._table, added], how="diagonal"), self._path, dialect=self._dialect)


def _check_folder(folder: Path) -> None:
    if folder.is_file():
        raise UsageError("register-is-file", "--register {folder} is a file; give a folder", folder=folder)
    if not (manifest := folder / _MANIFEST).exists():
        return
    try:
        version = int(json.loads(manifest.read_bytes())["format"])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            "register-damaged",
            "{path} is damaged; delete it, and the tables beside it are used as they are",
            path=manifest,
        ) from error
    if version > FORMAT:
        raise InputError(
            "register-newer-format",
            "the register {folder} has format {version}, from a newer tridic; upgrade tridic",
            folder=folder,
            version=version,
        )
