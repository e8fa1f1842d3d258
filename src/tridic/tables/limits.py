"""Sizes past which a file is refused rather than allowed to fill the memory."""

from tridic.errors import InputError
from tridic.messages import Message

MB = 1_000_000
MAX_CELL_BYTES = 10 * MB
MAX_ROW_BYTES = 50 * MB
MAX_COLUMNS = 16_384
MAX_WORKBOOK_BYTES = 4_000 * MB  # Unpacked.
MAX_SHEET_CELLS = 100_000_000  # From A1 to the furthest value: the reader holds that whole rectangle.
# Real tables pack 3 to 30 times, and deflate cannot do better than about 1,000.
MAX_EXPANSION = 400
EXPANSION_CHECKED_FROM = 100 * MB


def check_expansion(name: str | Message, packed: int, unpacked: int) -> None:
    if unpacked > max(EXPANSION_CHECKED_FROM, packed * MAX_EXPANSION):
        raise InputError(
            "expands-too-much",
            "{name} unpacks to over {most} times its size, which no real table does; "
            "if it is sound, give it as an unpacked CSV file",
            name=name,
            most=MAX_EXPANSION,
        )


def check_width(name: str | Message, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            "too-many-columns",
            "{name} has over {most:,} columns, which is the limit; keep only those that you need",
            name=name,
            most=MAX_COLUMNS,
        )


def check_spread(name: str | Message, rows: int, columns: int) -> None:
    if rows * columns > MAX_SHEET_CELLS:
        raise InputError(
            "sheet-too-spread",
            "{name} has a sheet whose values span over {most:,} cells, the limit; "
            "delete stray cells far from the table, or save it as CSV",
            name=name,
            most=MAX_SHEET_CELLS,
        )
