"""A file or a pipe, gzipped or not, as blocks of bytes and as blocks of UTF-8."""

import codecs
import gzip
import io
import os
import zlib
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import BinaryIO

from tridic.errors import InputError
from tridic.messages import Message, notify
from tridic.tables.limits import check_expansion

BLOCK_BYTES = 4 << 20
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "windows-1250", "iso-8859-2", "windows-1252")
_SAMPLE_LINES = 30


class _Rewound:
    """A stream with its first bytes put back, which works on a pipe too. Counts what it gives."""

    def __init__(self, start: bytes, rest: BinaryIO) -> None:
        self.start, self.rest, self.given = start, rest, 0

    def read(self, size: int) -> bytes:
        data, self.start = self.start[:size], self.start[size:]
        data += self.rest.read(size - len(data))
        self.given += len(data)
        return data


def byte_blocks(file: BinaryIO, name: str | Message) -> Iterator[bytes]:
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
        raise InputError(
            "gzip-damaged", "{name} is a cut or damaged gzip file; copy or download it again", name=name
        ) from None


def detect_encoding(sample: bytes) -> str:
    """The encoding of a text, judged by its first lines that are not ASCII."""
    import chardet

    lines = islice((line for line in io.BytesIO(sample) if not line.isascii()), _SAMPLE_LINES)
    found = chardet.detect(b"".join(lines), include_encodings=_ENCODINGS, max_bytes=BLOCK_BYTES)["encoding"]
    return (found or "windows-1250").lower()  # It gives None for a text with many control characters.


def readable_name(path: str) -> str:
    """A file's name as text that can be stored. Unpacked from a Windows archive, it may not be in UTF-8."""
    if not any("\udc80" <= character <= "\udcff" for character in path):
        return path
    raw = os.fsencode(path)
    return raw.decode(detect_encoding(raw), "replace")


def utf8_blocks(
    blocks: Iterator[bytes],
    name: str | Message,
    encoding: str | None,
    on_detected: Callable[[str], object] = lambda _: None,
) -> Iterator[bytes]:
    """The text of `blocks` in UTF-8, without a byte-order mark, cut between characters."""
    # ASCII reads the same in every candidate, so the first block with anything else can still decide.
    first, is_start = next(blocks, None), True
    while first is not None and not encoding and first.isascii():
        yield first
        first, is_start = next(blocks, None), False
    if first is None:
        return
    if not encoding:
        on_detected(encoding := detect_encoding(first))
        if not encoding.startswith("utf"):
            notify(
                "encoding-guessed",
                "{name} is not UTF-8; reading it as {encoding} (if its letters come out wrong, give --encoding)",
                name=name,
                encoding=encoding,
            )
    decoder = codecs.getincrementaldecoder(encoding)()
    for block in chain([first], blocks, [b""]):
        held_before = decoder.getstate()[0]
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeError as error:
            at = getattr(error, "start", 0)
            raise InputError(
                "encoding-broken",
                "{name} is not all {encoding}: there is a bad byte in {place!r}; mend that place, or give --encoding",
                name=name,
                encoding=encoding.removesuffix("-sig"),
                place=getattr(error, "object", block)[max(0, at - 30) : at + 15].decode("utf-8", "replace"),
            ) from None
        if is_start and text.startswith("\ufeff"):
            yield text[1:].encode()
        else:  # Encoding again would take as long as parsing.
            yield block if encoding == "utf-8" and not held_before and not decoder.getstate()[0] else text.encode()
        is_start = False
