"""What is remembered of an input, so that the output can come back in its form."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import polars as pl

from tridic.tables.cells import nameless, typed_text
from tridic.tables.columns import find_column
from tridic.tables.options import CsvDialect

if TYPE_CHECKING:
    from tridic.tables.formats.workbook import Workbook


@dataclass(frozen=True)
class SheetTable:
    """A table that was read from a sheet, and where it lies there. Rows count from 1 and columns from 0."""

    name: str
    cells: pl.DataFrame
    kinds: pl.DataFrame  # What each cell is in the sheet: a number, a date and so on, or null for text.
    places: dict[str, int]  # The column of the sheet for each column of `cells`.
    last_column: int
    header_row: int
    rows: pl.Series

    def renamed(self, names: Sequence[str]) -> "SheetTable":
        cells, kinds = self.cells.clone(), self.kinds.clone()
        cells.columns = kinds.columns = list(names)
        return replace(self, cells=cells, kinds=kinds, places=dict(zip(names, self.places.values(), strict=True)))


@dataclass
class Origin:
    """Give one to `stream_table`, which fills it, and then to `open_writer`.

    A CSV file then comes back in its dialect. A workbook comes back whole, with the new columns beside its data, if
    all its rows are written in their order; otherwise its numbers and dates keep their types in a new workbook.

    Args:
        fields: Given the columns of a sheet, returns the column for each field that the work needs, or nothing if the
            sheet lacks one. By default, a sheet is read if it has as many of the expected columns as the best one.
        whole: False for work that picks rows from a table. It reads one sheet, and never keeps the workbook.
    """

    fields: Callable[[Sequence[str]], Mapping[str, str]] | None = None
    whole: bool = True
    dialect: CsvDialect | None = field(default=None, init=False)
    workbook: "Workbook | None" = field(default=None, init=False)  # Only if it is the whole input.
    sheets: list[SheetTable] = field(default_factory=list, init=False)

    def add_workbook(self, book: "Workbook", tables: list[SheetTable]) -> pl.DataFrame:
        """The `tables` as one. A column has the name that it has on the first sheet with it."""
        columns: list[str] = []
        by_field: dict[str, str] = {}
        for at, table in enumerate(tables):
            own = table.cells.columns
            fields = {column: name for name, column in self.fields(own).items()} if self.fields else {}
            names: list[str] = []
            for column in own:
                common = (
                    by_field.setdefault(fields[column], column) if column in fields else find_column(columns, column)
                )
                names.append(common if common and common not in own and common not in names else column)
            columns += names
            tables[at] = table.renamed(names)
        self.workbook = book if self.whole else None
        self.sheets += tables
        return pl.concat([table.cells for table in tables], how="diagonal")

    def with_types(self, table: pl.DataFrame) -> pl.DataFrame:
        """`table` with each text that was a number, a date or the like in that column of the input marked as one."""
        columns = []
        for column in table:
            sheets = [sheet for sheet in self.sheets if column.name in sheet.places]
            if column.dtype == pl.String and any(sheet.kinds[column.name].count() for sheet in sheets):
                pairs = [{"text": sheet.cells[column.name], "kind": sheet.kinds[column.name]} for sheet in sheets]
                known = pl.concat(map(pl.DataFrame, pairs)).drop_nulls()
                known = known.filter(pl.col("text").is_in(nameless(column).implode())).unique("text", keep="first")
                kinds = nameless(column).replace_strict(known["text"], known["kind"], default=None)
                column = typed_text(column, kinds)
            columns.append(column)
        return pl.DataFrame(columns)
