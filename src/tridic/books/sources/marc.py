"""MARC 21 bibliographic records, in ISO 2709 files and in MARCXML (also inside OAI-PMH or SRU answers)."""

import logging
import re
import unicodedata
from collections.abc import Iterator

import pymarc

from tridic.books.sources.xml_stream import Record, XmlStream, content, local_name
from tridic.errors import InputError

log = logging.getLogger(__name__)

_RECORD_END = b"\x1d"
_LONGEST_RECORD = 1 << 20  # The standard allows 99,999 bytes.
_WRITER = re.compile(r"aut|cre|dis|lyr|cmp", re.I)  # Relator codes, and the start of "author" and "autor".
_EDITOR = re.compile(r"ed[ti]|com", re.I)
_CLOSING_MARK = re.compile(r"\s*[/:;=,]$|(?<=[^\s.]{4})\.$")  # Cataloguers' punctuation, but no initial's full stop.


def read_marc(chunks: Iterator[bytes], name: str, encoding: str | None = None) -> Iterator[Record]:
    """Records are cut at their end mark rather than by their stated length, so a damaged one costs no others."""
    damaged, number, rest = [], 0, b""
    for chunk in chunks:
        *whole, rest = (rest + chunk).split(_RECORD_END)
        if len(rest) > _LONGEST_RECORD:
            raise InputError(f"{name}: MARC record {number + len(whole) + 1} has no end; export the file again")
        for data in whole:
            number += 1
            try:
                yield from _record(_parse(data.lstrip(b"\xef\xbb\xbf \t\r\n") + _RECORD_END, encoding))
            except UnicodeDecodeError as error:
                raise InputError(
                    f"{name}: MARC record {number} is not in {error.encoding}; give --encoding, such as windows-1250"
                ) from error
            except (pymarc.PymarcException, ValueError, IndexError):
                damaged.append(number)
    if rest.strip(b"\x1a\0 \t\r\n"):
        raise InputError(f"{name} ends in the middle of MARC record {number + 1}; export or download it again")
    if damaged:
        log.warning("%s: skipped %d damaged MARC records, the first being number %d", name, len(damaged), damaged[0])


def read_marcxml(stream: XmlStream) -> Iterator[Record]:
    for element in stream.elements(["record"]):
        marc = pymarc.Record()
        for child in element:
            kind, tag = local_name(child.tag), child.get("tag") or ""
            if kind == "leader":
                marc.leader = pymarc.Leader((child.text or "").ljust(24)[:24])
            elif kind == "controlfield" and tag == "001":
                marc.add_field(pymarc.Field(tag, data=content(child)))
            elif kind == "datafield" and tag.isdecimal():
                subfields = [pymarc.Subfield(part.get("code") or "", content(part)) for part in child]
                indicators = pymarc.Indicators(child.get("ind1", " "), child.get("ind2", " "))
                marc.add_field(pymarc.Field(tag, indicators, subfields))
        if marc.fields:  # OAI-PMH and SRU call their own wrapper "record" too.
            yield from _record(marc)


def _parse(data: bytes, encoding: str | None) -> pymarc.Record:
    if encoding:  # The user's word counts for more than the leader's.
        return pymarc.Record(data[:9] + b" " + data[10:], file_encoding=encoding)
    return pymarc.Record(data, hide_utf8_warnings=True)


def _record(marc: pymarc.Record) -> Iterator[Record]:
    if marc.leader[5] == "d":  # Deleted.
        return
    imprints = [field for field in marc.get_fields("260", "264") if field.tag == "260" or field.indicator2 in "1 "]
    barcodes = [field for field in marc.get_fields("024") if field.indicator1 in "23"]
    title = " ".join(value.strip() for value in _values(marc.get_fields("245"), "a", "b", "n", "p"))
    yield {
        "isbn": "; ".join(_values([*marc.get_fields("020"), *barcodes], "a")),
        "title": _trim(title),
        "authors": _authors(marc),
        "publisher": _first(imprints, "b"),
        "description": "\n".join(_values(marc.get_fields("520", "521", "526"), "a", "b")),
        "id": next((field.data for field in marc.get_fields("001")), None),
        "url": next(iter(_values(marc.get_fields("856"), "u")), None),
        "price": _first(marc.get_fields("020"), "c"),
        "category": _first(marc.get_fields("072"), "x") or _first(marc.get_fields("650"), "a"),
    }


def _authors(marc: pymarc.Record) -> str:
    """The writers; failing those the editors, or the body that issued the book."""
    people = [(field, field.get_subfields("4") or field.get_subfields("e")) for field in marc.get_fields("100", "700")]
    people = [(field, roles) for field, roles in people if not field.get_subfields("t")]  # $t: another, related work.
    chosen = (
        [field for field, roles in people if not roles or any(map(_WRITER.match, roles))]
        or [field for field, roles in people if any(map(_EDITOR.match, roles))]
        or marc.get_fields("110")
    )
    return "; ".join(dict.fromkeys(map(_trim, _values(chosen, "a"))))


def _values(fields: list[pymarc.Field], *codes: str) -> list[str]:
    return [unicodedata.normalize("NFC", value) for field in fields for value in field.get_subfields(*codes)]


def _first(fields: list[pymarc.Field], code: str) -> str | None:
    return next(map(_trim, _values(fields, code)), None)


def _trim(value: str) -> str:
    # Aleph wraps the words that sorting skips: "<<The>> end".
    return _CLOSING_MARK.sub("", value.strip()).replace("<<", "").replace(">>", "")
