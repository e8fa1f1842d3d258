"""MARC 21 and UNIMARC records: ISO 2709, MARCXML (also inside OAI-PMH or SRU), Aleph sequential and line MARC."""

import io
import re
import unicodedata
from collections.abc import Iterable, Iterator

import pymarc

from tridic.books.schema.categories import join_categories
from tridic.books.sources.encodings import ISO_5426, MARC_8, is_utf8, marc_encoding
from tridic.books.sources.xml_stream import Record, XmlStream, content, local_name
from tridic.errors import InputError
from tridic.messages import notify, warn
from tridic.tables.byte_stream import utf8_blocks

_RECORD_END = b"\x1d"
_LONGEST_RECORD = 1 << 20  # The standard allows 99,999 bytes.
# Relator codes of MARC 21, the start of "author" and "autor", and the codes of UNIMARC.
_WRITER = re.compile(r"aut|cre|dis|lyr|cmp|070|230|520", re.I)
_EDITOR = re.compile(r"ed[ti]|com|340|220", re.I)
_CLOSING_MARK = re.compile(r"\s*[/:;=,]$|(?<=[^\s.]{4})\.$")  # Cataloguers' punctuation, but no initial's full stop.
_NOT_SORTED_BY = re.compile("<<|>>|[\x88\x89\x98\x9c]")  # Around the words that sorting skips: "<<The>> end".
# "000000012 24510 L $$aTitle" of Aleph, "=245  10$aTitle" of MarcEdit, and "245 10 $a Title" or "24510|aTitle".
_LINE = re.compile(r"(?:(?P<number>\d{9}) |=)?(?P<tag>\d{3}|LDR|LAB|FMT)(?P<rest>.*)")
_SUBFIELDS = re.compile(r"(?P<indicators>[\s\d#_\\^-]*?)(?: L )?\s*(?P<mark>\$\$|[$|‡ǂ\x1f])(?P<subfields>[a-z\d].*)")


def read_marc(chunks: Iterator[bytes], name: str, encoding: str | None = None) -> Iterator[Record]:
    """Records are cut at their end mark rather than by their stated length, so a damaged one costs no others."""
    damaged, number, rest = [], 0, b""
    legacy = None  # Merged files mix UTF-8 with one older encoding, whatever their leaders say.
    for chunk in chunks:
        *whole, rest = (rest + chunk).split(_RECORD_END)
        if len(rest) > _LONGEST_RECORD:
            raise InputError(
                "marc-endless",
                "{name}: MARC record {number} has no end; export the file again",
                name=name,
                number=number + len(whole) + 1,
            )
        older = {data for data in whole if not is_utf8(data) or b"\x1b" in data}
        if older and not (encoding or legacy):
            legacy = _legacy_encoding(b"\n".join(data for data in whole if data in older), name)
        for data in whole:
            number += 1
            try:
                yield from _record(_parse(data, encoding or (legacy if data in older else None) or "utf-8"))
            except UnicodeDecodeError as error:
                raise InputError(
                    "marc-wrong-encoding",
                    "{name}: MARC record {number} is not in {encoding}; give --encoding, such as windows-1250",
                    name=name,
                    number=number,
                    encoding=error.encoding,
                ) from error
            except (pymarc.PymarcException, ValueError, IndexError):
                damaged.append(number)
    if rest.strip(b"\x1a\0 \t\r\n"):
        raise InputError(
            "marc-cut",
            "{name} ends in the middle of MARC record {number}; export or download it again",
            name=name,
            number=number + 1,
        )
    if damaged:
        warn(
            "marc-damaged",
            "{name}: skipped {n:damaged MARC record|damaged MARC records}, the first being number {first}",
            name=name,
            n=len(damaged),
            first=damaged[0],
        )


def read_marcxml(stream: XmlStream) -> Iterator[Record]:
    for element in stream.elements(["record"], nested=True):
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


def read_line_marc(chunks: Iterator[bytes], name: str, encoding: str | None = None) -> Iterator[Record]:
    """A record ends at an empty line, at `###`, and where another system number, leader or 001 starts."""
    marc, number, tags = pymarc.Record(), None, set[str]()
    for line in _unfolded(_lines(utf8_blocks(chunks, name, encoding), name)):
        field = _LINE.fullmatch(line)
        if not field or field["number"] != number or (field["tag"] in tags and field["tag"] in ("LDR", "LAB", "001")):
            if marc.fields:
                yield from _record(marc)
            marc, tags = pymarc.Record(), set()
        if field:
            number = field["number"]
            tags.add(field["tag"])
            _add_line(marc, field["tag"], field["rest"])
    if marc.fields:
        yield from _record(marc)


def _lines(blocks: Iterator[bytes], name: str) -> Iterator[str]:
    rest = b""
    for block in blocks:
        whole, _, rest = (rest + block).rpartition(b"\n")
        if len(rest) > _LONGEST_RECORD:
            raise InputError(
                "marc-endless-line", "{name} has a line of over 1 MB, which no MARC field needs", name=name
            )
        yield from io.StringIO(whole.decode() + "\n" if whole else "", newline=None)
    yield rest.decode()


def _unfolded(lines: Iterable[str]) -> Iterator[str]:
    """A long field goes on in indented lines."""
    waiting = ""
    for line in lines:
        if line[:1] in " \t" and line.strip():
            waiting += f" {line.strip()}"
        else:
            yield waiting
            waiting = line.rstrip()
    yield waiting


def _add_line(marc: pymarc.Record, tag: str, rest: str) -> None:
    if tag in ("LDR", "LAB", "001"):
        value = rest.strip().removeprefix("L ")
        if tag == "001":
            marc.add_field(pymarc.Field(tag, data=value))
        else:
            marc.leader = pymarc.Leader(value.ljust(24)[:24])
    elif tag.isdecimal() and tag >= "010" and (field := _SUBFIELDS.fullmatch(rest)):
        indicators = re.sub(r"\D", " ", field["indicators"].rstrip().rjust(2)[-2:])
        parts = filter(None, field["subfields"].split(field["mark"]))
        subfields = [pymarc.Subfield(part[0], part[1:].strip().replace("{dollar}", "$")) for part in parts]
        marc.add_field(pymarc.Field(tag, pymarc.Indicators(*indicators), subfields))


def _legacy_encoding(sample: bytes, name: str) -> str:
    encoding = marc_encoding(sample)
    if encoding == ISO_5426:
        raise InputError(
            "marc-iso-5426",
            "{name} is UNIMARC in ISO 5426, which is not read; export it in UTF-8, or give --encoding if it is another",
            name=name,
        )
    if encoding != "utf-8":
        notify(
            "marc-encoding",
            "Reading {name} as {encoding}; if its letters come out wrong, give --encoding",
            name=name,
            encoding=encoding,
        )
    return encoding


def _parse(data: bytes, encoding: str) -> pymarc.Record:
    data = data.lstrip(b"\xef\xbb\xbf \t\r\n") + _RECORD_END
    data = data[:9] + b" " + data[10:]  # Here the leader would overrule the encoding.
    if encoding.upper() == MARC_8:
        return pymarc.Record(data, hide_utf8_warnings=True)
    return pymarc.Record(data, file_encoding=encoding)


def _record(marc: pymarc.Record) -> Iterator[Record]:
    if marc.leader[5] != "d":  # Deleted.
        is_unimarc = marc.get_fields("200") and not marc.get_fields("245")
        fields = _unimarc(marc) if is_unimarc else _marc21(marc)
        number = next((field.data for field in marc.get_fields("001")), None)
        yield {**fields, "id": number, "url": next(iter(_values(marc.get_fields("856"), "u")), None)}


def _marc21(marc: pymarc.Record) -> Record:
    imprints = [field for field in marc.get_fields("260", "264") if field.tag == "260" or field.indicator2 in "1 "]
    barcodes = [field for field in marc.get_fields("024") if field.indicator1 in "23"]
    subjects = _values(marc.get_fields("072"), "x") or _values(marc.get_fields("650"), "a")
    return {
        "isbn": "; ".join(_values([*marc.get_fields("020"), *barcodes], "a")),
        "title": _trim(" ".join(value.strip() for value in _values(marc.get_fields("245"), "a", "b", "n", "p"))),
        "authors": _names(_writers(marc.get_fields("100", "700")) or marc.get_fields("110"), "a"),
        "publisher": _first(imprints, "b"),
        "description": "\n".join(_values(marc.get_fields("520", "521", "526"), "a", "b")),
        "price": _first(marc.get_fields("020"), "c"),
        "category": join_categories(map(_trim, subjects)),
    }


def _unimarc(marc: pymarc.Record) -> Record:
    subjects = _values(marc.get_fields("615"), "a") or _values(marc.get_fields("606"), "a")
    # Field 702 is for helpers, so there a name without a role is no author.
    people = [*marc.get_fields("700", "701"), *(field for field in marc.get_fields("702") if field.get_subfields("4"))]
    return {
        "isbn": "; ".join(_values(marc.get_fields("010", "013", "073"), "a")),
        "title": " : ".join(map(_trim, _values(marc.get_fields("200"), "a", "e", "h", "i"))),
        "authors": _names(_writers(people) or marc.get_fields("710"), "a", "b") or _first(marc.get_fields("200"), "f"),
        "publisher": _first(marc.get_fields("210", "214"), "c"),
        "description": "\n".join(_values(marc.get_fields("330", "333"), "a")),
        "price": _first(marc.get_fields("010"), "d"),
        "category": join_categories(map(_trim, subjects)),
    }


def _writers(fields: list[pymarc.Field]) -> list[pymarc.Field]:
    """The writers among people; failing those the editors."""
    people = [(field, field.get_subfields("4") or field.get_subfields("e")) for field in fields]
    people = [(field, roles) for field, roles in people if not field.get_subfields("t")]  # $t: another, related work.
    writers = [field for field, roles in people if not roles or any(map(_WRITER.match, roles))]
    return writers or [field for field, roles in people if any(map(_EDITOR.match, roles))]


def _names(fields: list[pymarc.Field], *codes: str) -> str:
    names = (", ".join(map(_trim, _values([field], *codes))) for field in fields)
    return "; ".join(dict.fromkeys(filter(None, names)))


def _values(fields: list[pymarc.Field], *codes: str) -> list[str]:
    return [unicodedata.normalize("NFC", value) for field in fields for value in field.get_subfields(*codes)]


def _first(fields: list[pymarc.Field], code: str) -> str | None:
    return next(map(_trim, _values(fields, code)), None)


def _trim(value: str) -> str:
    return _NOT_SORTED_BY.sub("", _CLOSING_MARK.sub("", value.strip()))
