"""The encoding of a feed or a MARC file. What such a file says of itself is often wrong, so its bytes count first."""

import codecs
import re
import unicodedata
from collections.abc import Iterator
from itertools import chain

from tridic.tables.byte_stream import detect_encoding

MARC_8 = "MARC-8"
ISO_5426 = "ISO 5426"

_MOST_BYTES_SEARCHED = 32 << 20
_DECLARATION = re.compile(rb"""\s*<\?xml[^>]*?encoding\s*=\s*["']([\w.-]+)""")
_LATIN = ("cp1250", "cp1252", "iso8859-1", "iso8859-2", "iso8859-15")
# What the letters of one Latin encoding turn into in another: control codes, and signs in the middle of a word.
_GARBLED = re.compile(r"[\x80-\x9f]|[^\W\d_][©®«»¹¾¼][^\W\d_¹¾¼]|(?<!\w)[¹¾][^\W\d_]")
_CZECH_OR_SLOVAK = set("áäčďéěíĺľňóôöŕřšťúůüýž")
_TELLING_LETTERS = 2


def first_accents(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """A sample with the first bytes that are not ASCII, and all the chunks again."""
    seen: list[bytes] = []
    size = 0
    for chunk in chunks:
        seen.append(chunk)
        size += len(chunk)
        if not chunk.isascii() or size > _MOST_BYTES_SEARCHED:
            seen.append(next(chunks, b""))  # The chunk may end with the first half of a letter.
            break
    return b"".join(seen[-2:]).rstrip(bytes(range(0x80, 0x100))), chain(filter(None, seen), chunks)


def declared_encoding(head: bytes) -> str | None:
    """Python's name for the encoding in an XML declaration."""
    declaration = _DECLARATION.match(head)
    try:
        return codecs.lookup(declaration[1].decode()).name if declaration else None
    except LookupError:
        return None


def xml_encoding(head: bytes, sample: bytes) -> str:
    """The declared encoding, unless the text plainly is in another."""
    if head.startswith(codecs.BOM_UTF8):
        return "utf-8"
    if head.startswith((codecs.BOM_UTF16_LE, b"<\0")):
        return "utf-16-le"
    if head.startswith((codecs.BOM_UTF16_BE, b"\0<")):
        return "utf-16-be"
    declared = declared_encoding(head) or "utf-8"
    if declared.startswith(("utf", "ascii")):
        declared = "utf-8"
    if sample.isascii():
        return declared
    detected = codecs.lookup(detect_encoding(sample)).name
    if "utf-8" in (detected, declared):
        return detected
    if declared not in _LATIN:
        return declared
    as_declared = sample.decode(declared, "replace")
    if _GARBLED.search(as_declared) or "\ufffd" in as_declared:
        return detected
    # A guess overrules a declaration only if it turns several foreign letters into Czech ones. French and
    # Italian have such letters too, but not beside á, í or ý, which are the same in all these encodings.
    changes = zip(as_declared.lower(), sample.decode(detected, "replace").lower(), strict=False)
    mended = {before for before, after in changes if before not in _CZECH_OR_SLOVAK and after in _CZECH_OR_SLOVAK}
    return detected if len(mended) >= _TELLING_LETTERS and re.search("[áíý]", as_declared) else declared


def is_utf8(data: bytes) -> bool:
    return len(data.decode(errors="ignore").encode()) == len(data)


def marc_encoding(sample: bytes) -> str:
    """The encoding of records that are not in UTF-8. The two library encodings put each accent before its letter."""
    from pymarc import marc8_to_unicode

    high = re.findall(rb"[\x80-\xff]", sample)
    if b"\x1b" in sample or not high:
        return MARC_8
    if len(re.findall(rb"[\xc1-\xcf][A-Za-z]", sample)) > 0.8 * len(high) > 1:
        return ISO_5426
    # In windows-1250 the same bytes are letters, and read as accents they land on what cannot carry them.
    accented = re.findall(rb"[\xe0-\xea\xed-\xf9]+[^\xe0-\xf9]", sample)[:500]
    letters = [unicodedata.normalize("NFC", marc8_to_unicode(pair, True)) for pair in accented]
    sound = sum(len(letter) == 1 and letter.isalpha() and letter < "\u0250" for letter in letters)
    if sound >= 0.8 * len(letters) and not re.search(rb"[\x8a\x9a\x9d\x9e\xfd]", sample):
        return MARC_8
    return detect_encoding(sample)
