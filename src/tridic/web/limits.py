"""How much the server takes, and the failures that have an HTTP status of their own."""

from dataclasses import dataclass

from tridic.errors import InputError, TridicError
from tridic.tables.limits import MB

BLOCK_BYTES = 1 << 20  # So much of a download is in memory at a time.


class TooLargeError(InputError):
    status = 413


class NotFoundError(TridicError):
    status = 404


class NotReadyError(TridicError):
    status = 409


class BusyError(TridicError):
    status = 429


@dataclass(frozen=True)
class Limits:
    request_bytes: int = 16 * MB
    request_rows: int = 10_000
    request_columns: int = 200
    file_bytes: int = 500 * MB
    file_rows: int = 1_000_000
    file_pages: int = 200
    unpacked_bytes: int = 2_000 * MB  # Of one file's table in memory, and of all those that are kept.
