"""Sizes past which a file is refused rather than allowed to fill the memory."""

from tridic.errors import InputError

MB = 1_000_000
MAX_CELL_BYTES = 10 * MB
MAX_ROW_BYTES = 50 * MB
MAX_COLUMNS = 16_384
MAX_WORKBOOK_BYTES = 4_000 * MB  # Unpacked.
MAX_SHEET_CELLS = 100_000_000  # From A1 to the furthest value: the reader holds that whole rectangle.
# Real tables pack 3 to 30 times, and deflate cannot do better than about 1,000.
MAX_EXPANSION = 400
EXPANSION_CHECKED_FROM = 100 * MB


def check_expansion(name: str, packed: int, unpacked: int) -> None:
    if unpacked > max(EXPANSION_CHECKED_FROM, packed * MAX_EXPANSION):
        raise InputError(
            f"{name} unpacks to over {MAX_EXPANSION} times its size, which no real table does; "
            "if it is sound, give it as an unpacked CSV file"
        )


def check_width(name: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{name} has over {MAX_COLUMNS:,} columns, which is the limit; keep only those that you need")
