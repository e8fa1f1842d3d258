"""One sheet of an xlsx file: its cells, and the widths, filters, drop-downs and tints of its columns."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from itertools import islice
from typing import NamedTuple

import polars as pl

from tridic.tables.formats.xlsx.package import (
    Element,
    Package,
    add_child,
    ensure_child,
    insert_child,
    parse_xml,
    plain_sheet_xml,
    xml_bytes,
)
from tridic.tables.formats.xlsx.rows import STYLE, column_index, column_letters, merge_rows, split_cells, split_rows

_ORDER = (
    *("sheetPr", "dimension", "sheetViews", "sheetFormatPr", "cols", "sheetData", "sheetCalcPr", "sheetProtection"),
    *("protectedRanges", "scenarios", "autoFilter", "sortState", "dataConsolidate", "customSheetViews", "mergeCells"),
    *("phoneticPr", "conditionalFormatting", "dataValidations", "hyperlinks", "printOptions", "pageMargins"),
    *("pageSetup", "headerFooter", "rowBreaks", "colBreaks", "customProperties", "cellWatches", "ignoredErrors"),
)
_WORKBOOK_ORDER = ("sheets", "functionGroups", "externalReferences", "definedNames")
_FILTER_NAME = "_xlnm._FilterDatabase"
_FORMULA_COLUMN = re.compile(rb'<c [^>]*?\br="([A-Z]+)\d+"[^>]*>\s*<f[\s>/]')
_COLUMN_SUM = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*><f[^>]*>(?:SUM\(|SUBTOTAL\(\d+,)\$?\1\$?\d+:\$?\1\$?\d')
_REVIEW_TINT = "FFF2CC"
_ROWS_IN_PIECE = 10_000


class Area(NamedTuple):
    """Rows count from 1 and columns from 0. The last ones belong to it."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def parse(cls, reference: str) -> "Area | None":
        if not (corners := re.findall(r"([A-Z]+)\$?(\d+)", reference)):
            return None
        (left, top), (right, bottom) = corners[0], corners[-1]
        return cls(int(top), column_index(left), int(bottom), column_index(right))

    def reference(self, fixed: str = "") -> str:
        corners = (self.left, self.top), (self.right, self.bottom)
        return ":".join(f"{fixed}{column_letters(column)}{fixed}{row}" for column, row in corners)


class Worksheet:
    """The rows stay bytes. Only what is around them is parsed."""

    def __init__(self, package: Package, name: str) -> None:
        part = package.sheet_part(name)
        assert part
        self.package, self.name, self._part = package, name, part
        self._xml = xml = plain_sheet_xml(package.read(part))
        self._start = xml.index(b">", xml.index(b"<sheetData")) + 1
        self._end = max(self._start, xml.rfind(b"</sheetData"))
        self.root = parse_xml(xml[: self._start] + xml[self._end :])
        self._new_rows = package.new_piece()
        self._tables = [package.tree(table) for table in package.related(part, "table").values()]

    def rows(self) -> Iterator[tuple[int, bytes, bytes]]:
        return split_rows(self._xml, self._start, self._end)

    def holds(self, text: bytes) -> bool:
        return self._xml.find(text, self._start, self._end) >= 0

    def find(self, pattern: re.Pattern[bytes]) -> Iterator[re.Match[bytes]]:
        return pattern.finditer(self._xml, self._start, self._end)

    def merged(self) -> list[Area]:
        return _areas(self.root.iterfind("{*}mergeCells/*"))

    def last_used_column(self, from_row: int) -> int:
        """The last column with what a reader of values does not see: a formula, a merged cell or a table's column."""
        formulas = {cell[1] for cell in self.find(_FORMULA_COLUMN)} if self.holds(b"<f") else set()
        areas = [area for area in (*self.merged(), *_areas(self._tables)) if area.bottom >= from_row]
        return max([-1, *map(column_index, formulas), *(area.right for area in areas)])

    def totals_rows(self) -> list[int]:
        return [area.bottom for area in _areas(one for one in self._tables if one.get("totalsRowCount", "0") != "0")]

    def rows_with_sums(self) -> set[int]:
        """The rows with a cell that adds up its own column."""
        return {int(cell[2]) for cell in self.find(_COLUMN_SUM)} if self.holds(b"<f") else set()

    def format_at(self, row: int, column: int) -> int:
        cells = next((cells for number, _, cells in self.rows() if number == row), b"")
        style = STYLE.search(split_cells(cells, row).get(column, b"").partition(b">")[0])
        return int(style[1]) if style else 0

    def append(self, batches: Iterable[pl.DataFrame]) -> None:
        """Give further rows to a sheet that had none. A batch has `row`, `cells` as XML, and `height`."""
        height = pl.format(' customHeight="1" ht="{}"', "height").fill_null("")
        for batch in batches:
            # Joins the rows with one copy. Through a buffer, so that a full disk raises Python's own error.
            xml, rows = io.BytesIO(), batch.select(pl.format('<row r="{}"{}', "row", height).alias("tag"), "cells")
            rows.write_csv(xml, include_header=False, separator=">", line_terminator="</row>", quote_style="never")
            self._new_rows.write(xml.getbuffer())

    def save(self, batches: Iterable[pl.DataFrame] = ()) -> None:
        """Put in new cells, given as for `append`, and hand the sheet to its package."""
        if self.holds(b"<row"):
            new = (row for batch in batches for row in batch.select("row", pl.col("cells").cast(pl.Binary)).rows())
            merged = merge_rows(self.rows(), new)
            for piece in iter(lambda: b"".join(islice(merged, _ROWS_IN_PIECE)), b""):
                self._new_rows.write(piece)
        else:
            self.append(batches)
        self.root.find("{*}sheetData").text = None
        before, after = re.split(rb"<sheetData[^>]*/>", xml_bytes(self.root))
        self.package.replace(self._part, [before, b"<sheetData>", self._new_rows, b"</sheetData>", after])

    def cover(self, area: Area) -> None:
        """Make the sheet's stated size include `area`, since some readers stop at it."""
        stated = ensure_child(self.root, "dimension", _ORDER)
        old = Area.parse(stated.get("ref", "")) or area
        corners = map(min, old[:2], area[:2]), map(max, old[2:], area[2:])
        stated.set("ref", Area(*corners[0], *corners[1]).reference())

    def set_column(self, column: int, **attributes: object) -> None:
        """Change one column, splitting the run of equal columns that it is in."""
        runs, number = ensure_child(self.root, "cols", _ORDER), column + 1
        run = next((run for run in runs if int(run.get("min")) <= number <= int(run.get("max"))), None)
        if run is None:
            run = add_child(runs, "col", min=number, max=number, width=9)
        for kept, cut, edge in (("min", "max", number - 1), ("max", "min", number + 1)):
            if int(run.get(kept)) != number:
                runs.append(rest := deepcopy(run))
                rest.set(cut, str(edge))
                run.set(kept, str(number))
        run.attrib.update({key: str(value) for key, value in attributes.items()})
        runs[:] = sorted(runs, key=lambda run: int(run.get("min")))

    def freeze_header(self) -> None:
        views = ensure_child(self.root, "sheetViews", _ORDER)
        view = views[0] if len(views) else add_child(views, "sheetView", workbookViewId=0)
        add_child(view, "pane", ySplit=1, topLeftCell="A2", activePane="bottomLeft", state="frozen")

    def allow_numbers_as_text(self, area: Area) -> None:
        errors = ensure_child(self.root, "ignoredErrors", _ORDER)
        add_child(errors, "ignoredError", sqref=area.reference(), numberStoredAsText=1)

    def filter(self, area: Area, new_names: Sequence[str]) -> None:
        """Have one filter over `area`, whose last columns are new, so that sorting moves whole rows."""
        for table, old in zip(self._tables, _areas(self._tables), strict=True):
            if old.top <= area.bottom and old.bottom >= area.top:
                if old.top == area.top and old.right + len(new_names) == area.right:
                    _widen_table(table, new_names)
                return  # Excel refuses a filter that overlaps a table.
        own = ensure_child(self.root, "autoFilter", _ORDER)
        if old_area := Area.parse(own.get("ref", "")):
            area = old_area._replace(bottom=max(old_area.bottom, area.bottom), right=max(old_area.right, area.right))
        own.set("ref", area.reference())
        for state in self.root.iterfind(".//{*}sortState"):
            _widen(state, area.right)
        entry = self.package.sheet_entry(self.name)
        assert entry is not None
        position = str(entry.getparent().index(entry))
        names = ensure_child(self.package.workbook, "definedNames", _WORKBOOK_ORDER)
        names[:] = [name for name in names if (name.get("name"), name.get("localSheetId")) != (_FILTER_NAME, position)]
        name = add_child(names, "definedName", name=_FILTER_NAME, localSheetId=position, hidden=1)
        name.text = sheet_reference(self.name, area)

    def add_drop_down(self, area: Area, values_sheet: str, values: Area) -> None:
        """In place of an earlier one from the same sheet, which Excel may have moved to the sheet's extensions."""
        for old in list(self.root.iter("{*}dataValidation")):
            covered = Area.parse(old.get("sqref") or old.findtext("{*}sqref") or "")
            if values_sheet in "".join(old.itertext()) and covered and covered.left == area.left == covered.right:
                _remove(old)
        checks = ensure_child(self.root, "dataValidations", _ORDER)
        settings = {"type": "list", "errorStyle": "warning", "allowBlank": 1, "showErrorMessage": 1}
        check = add_child(checks, "dataValidation", **settings, sqref=area.reference())
        add_child(check, "formula1").text = sheet_reference(values_sheet, values)
        checks.set("count", str(len(checks)))

    def tint_marked(self, columns: Sequence[int], marks: Sequence[int], top: int, bottom: int) -> None:
        """Tint `columns` in the rows where one of the columns `marks` is true."""
        formula = "OR({})".format(",".join(f"${column_letters(mark)}{top}=TRUE" for mark in marks))
        for rule in self.root.findall("{*}conditionalFormatting/{*}cfRule"):
            if (rule.findtext("{*}formula") or "").replace("TRUE()", "TRUE") == formula:
                return
        lefts = [column for column in columns if column - 1 not in columns]
        rights = [column for column in columns if column + 1 not in columns]
        areas = " ".join(Area(top, left, bottom, right).reference() for left, right in zip(lefts, rights, strict=True))
        priority = max((int(rule.get("priority", 0)) for rule in self.root.iter("{*}cfRule")), default=0) + 1
        rules = insert_child(self.root, "conditionalFormatting", _ORDER, sqref=areas)
        rule = add_child(rules, "cfRule", type="expression", dxfId=self.package.tint(_REVIEW_TINT), priority=priority)
        add_child(rule, "formula").text = formula


def sheet_reference(sheet: str, area: Area) -> str:
    return "'{}'!{}".format(sheet.replace("'", "''"), area.reference("$"))


def _areas(elements: Iterable[Element]) -> list[Area]:
    return [area for element in elements if (area := Area.parse(element.get("ref", "")))]


def _widen(element: Element, right: int) -> None:
    for area in _areas([element]):
        element.set("ref", area._replace(right=max(right, area.right)).reference())


def _widen_table(table: Element, names: Sequence[str]) -> None:
    columns = table.find("{*}tableColumns")
    for name in names:
        number = max(int(column.get("id")) for column in columns) + 1
        add_child(columns, "tableColumn", id=number, name=name.replace("\n", "_x000a_"))
    columns.set("count", str(len(columns)))
    (area,) = _areas([table])
    for element in (table, *table.iter("{*}autoFilter", "{*}sortState")):
        _widen(element, area.right + len(names))


def _remove(element: Element) -> None:
    """Excel refuses an empty collection, so those that this empties go too."""
    parent = element.getparent()
    parent.remove(element)
    if not len(parent):
        _remove(parent)
    elif "count" in parent.attrib:
        parent.set("count", str(len(parent)))
