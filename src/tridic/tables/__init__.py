"""Every table and corpus format enters and leaves here. Cells are text and are never reinterpreted."""

from tridic.tables.cells import as_text
from tridic.tables.columns import find_column, refuse_clash, require_column
from tridic.tables.options import CsvDialect, ReadOptions, SheetStyle, Source, csv_dialect
from tridic.tables.origin import Origin
from tridic.tables.read import read_table, sheet_names, stream_table
from tridic.tables.shards import shard_paths
from tridic.tables.write import TableWriter, open_writer, write_table

__all__ = [
    "CsvDialect",
    "Origin",
    "ReadOptions",
    "SheetStyle",
    "Source",
    "TableWriter",
    "as_text",
    "csv_dialect",
    "find_column",
    "open_writer",
    "read_table",
    "refuse_clash",
    "require_column",
    "shard_paths",
    "sheet_names",
    "stream_table",
    "write_table",
]
