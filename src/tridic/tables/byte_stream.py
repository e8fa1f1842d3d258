"""A file or a pipe, gzipped or not, as blocks of bytes and as blocks of UTF-8."""

import codecs
import gzip
import logging
import zlib
from collections.abc import Iterator
from itertools import chain
from typing import BinaryIO

from tridic.errors import InputError
from tridic.tables.limits import check_expansion

log = logging.getLogger(__name__)

BLOCK_BYTES = 4 << 20
_BYTE_ORDER_MARKS = {codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}


class _Rewound:
    """A stream with its first bytes put back, which works on a pipe too. Counts what it gives."""

    def __init__(self, start: bytes, rest: BinaryIO) -> None:
        self.start, self.rest, self.given = start, rest, 0

    def read(self, size: int) -> bytes:
        data, self.start = self.start[:size], self.start[size:]
        data += self.rest.read(size - len(data))
        self.given += len(data)
        return data


def byte_blocks(file: BinaryIO, name: str) -> Iterator[bytes]:
    magic = file.read(2)
    stream = _Rewound(magic, file)
    if magic != b"\x1f\x8b":
        yield from iter(lambda: stream.read(BLOCK_BYTES), b"")
        return
    try:
        with gzip.GzipFile(fileobj=stream, mode="rb") as unpacked:  # type: ignore[call-overload]
            while block := unpacked.read(BLOCK_BYTES):
                check_expansion(name, stream.given, unpacked.tell())
                yield block
    except (EOFError, gzip.BadGzipFile, zlib.error):
        raise InputError(f"{name} is a cut or damaged gzip file; copy or download it again") from None


def utf8_blocks(blocks: Iterator[bytes], name: str, encoding: str | None) -> Iterator[bytes]:
    """The text of `blocks` in UTF-8, without a byte-order mark, cut between characters."""
    first = next(blocks, b"")
    if first.startswith(codecs.BOM_UTF8):
        first, encoding = first.removeprefix(codecs.BOM_UTF8), "utf-8"
    encoding = next((known for mark, known in _BYTE_ORDER_MARKS.items() if first.startswith(mark)), encoding)
    decoder = codecs.getincrementaldecoder(encoding or "utf-8")()
    for block in chain([first], blocks, [b""]):
        if encoding is None and block.isascii():
            yield block
            continue
        # ASCII reads the same in every candidate, so the first block with anything else can still decide.
        if encoding is None:
            encoding = _encoding_of(block, name)
            decoder = codecs.getincrementaldecoder(encoding)()
        whole = encoding == "utf-8" and not decoder.getstate()[0]
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeError as error:
            raise InputError(
                f"{name} is not all {encoding}{_near(error)}; mend that place, or give --encoding"
            ) from None
        yield block if whole and not decoder.getstate()[0] else text.encode()


def _encoding_of(block: bytes, name: str) -> str:
    decoder = codecs.getincrementaldecoder("utf-8")("ignore")
    text = decoder.decode(block, final=len(block) < BLOCK_BYTES)
    accented = len(text) - len(text.encode("ascii", "ignore"))
    invalid = len(block) - len(text.encode()) - len(decoder.getstate()[0])
    # UTF-8 with a few bad bytes is still UTF-8: another encoding would garble all its sound letters.
    if not invalid or accented > invalid / 4 + 1:
        return "utf-8"
    from charset_normalizer import from_bytes

    sample = b"\n".join([line[:2000] for line in block.splitlines() if not line.isascii()][:200])
    match = from_bytes(sample, cp_isolation=["cp1250", "cp1252"], threshold=1.0, preemptive_behaviour=False).best()
    encoding = "windows-1252" if match and "cp1250" not in match.could_be_from_charset else "windows-1250"
    log.info("%s is not UTF-8; reading it as %s (if its letters come out wrong, give --encoding)", name, encoding)
    return encoding


def _near(error: UnicodeError) -> str:
    if not isinstance(error, UnicodeDecodeError):
        return ""
    place = error.object[max(0, error.start - 30) : error.end + 15].decode("utf-8", "replace")
    return f": there is a bad byte in {place!r}"
