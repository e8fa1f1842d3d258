"""The parts of an xlsx file: its list of sheets, their XML and the shared cell formats."""

import io
import posixpath
import re
import tempfile
import weakref
import zipfile
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count
from typing import IO, Any, BinaryIO

from isal import isal_zlib
from lxml import etree

Element = Any  # lxml has no types.
Piece = bytes | IO[bytes]

CONTENT_TYPES = "[Content_Types].xml"
_SPREADSHEET_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.{}+xml"
_MACRO_TYPE = "application/vnd.ms-excel.sheet.macroEnabled.main+xml"
_BLOCK_BYTES = 1 << 20
_FIRST_CUSTOM_FORMAT = 164
_BUILT_IN_FORMATS = {"General": 0, "0": 1, "@": 49}
_COMMENT_OR_CDATA = re.compile(rb"!(?<=<!)")  # Searching for the rarer character first is many times faster.
_STYLES_ORDER = ("numFmts", "fonts", "fills", "borders", "cellStyleXfs", "cellXfs", "cellStyles", "dxfs")
_PLAIN_STYLES = (
    '<fonts><font><sz val="11"/><name val="Calibri"/></font></fonts>'
    '<fills><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>'
    '<borders><border/></borders><cellXfs><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellXfs>'
)


def parse_xml(xml: bytes) -> Element:
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, huge_tree=True)
    return etree.fromstring(xml, parser)


def xml_bytes(root: Element) -> bytes:
    return etree.tostring(root, xml_declaration=True, encoding="UTF-8", standalone=True)


def add_child(parent: Element, tag: str, /, **attributes: object) -> Element:
    """A new last child in the namespace of `parent`, which differs between strict and ordinary workbooks."""
    name = etree.QName(etree.QName(parent).namespace, tag)
    return etree.SubElement(parent, name, {key: str(value) for key, value in attributes.items()})


def insert_child(parent: Element, tag: str, order: Sequence[str], /, **attributes: object) -> Element:
    """A new child at its place in `order`. Excel refuses a file whose elements are out of order."""
    earlier = order[: order.index(tag) + 1]
    place = max((at + 1 for at, other in enumerate(parent) if etree.QName(other).localname in earlier), default=0)
    child = add_child(parent, tag, **attributes)
    parent.insert(place, child)
    return child


def ensure_child(parent: Element, tag: str, order: Sequence[str]) -> Element:
    found = parent.find(f"{{*}}{tag}")
    return insert_child(parent, tag, order) if found is None else found


class Package:
    """An xlsx file whose parts are read when asked for, and replaced when it is saved."""

    def __init__(self, data: bytes) -> None:
        self._archive = zipfile.ZipFile(io.BytesIO(data))
        # Some programs write backslashes, or capitals that the links between parts do not have.
        self._members = {name.replace("\\", "/").lower(): name for name in self._archive.namelist()}
        self._trees: dict[str, Element] = {}
        self._replaced: dict[str, Sequence[Piece] | None] = {}  # None for a removed part.
        (self._main,) = self.related("", "officeDocument").values()
        self.workbook = self.tree(self._main)

    def read(self, part: str) -> bytes:
        whole = io.BytesIO()  # Joining the blocks would need twice the memory.
        whole.writelines(self.blocks(part))
        return whole.getvalue()

    def blocks(self, part: str) -> Iterator[bytes]:
        if pieces := self._replaced.get(part):
            yield from _blocks(pieces)
        else:
            with self._archive.open(self._members[part.lower()]) as member:
                yield from iter(partial(member.read, _BLOCK_BYTES), b"")

    def new_piece(self) -> IO[bytes]:
        """A file for a piece of a part. It goes to disk when it grows large, and lasts as long as the package."""
        file = tempfile.SpooledTemporaryFile(_BLOCK_BYTES)  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def replace(self, part: str, pieces: Sequence[Piece] | None) -> None:
        self._trees.pop(part, None)
        self._replaced[part] = pieces

    def tree(self, part: str) -> Element:
        """The root of a small part. Changes to it are saved."""
        if part not in self._trees:
            self._trees[part] = parse_xml(self.read(part))
        return self._trees[part]

    def related(self, part: str, kind: str) -> dict[str, str]:
        """The parts of one kind that `part` links to, by the id of the link."""
        if _links_of(part).lower() not in self._members or self._replaced.get(_links_of(part), ()) is None:
            return {}
        folder = "/" + posixpath.dirname(part)
        return {
            link.get("Id"): posixpath.normpath(posixpath.join(folder, link.get("Target"))).lstrip("/")
            for link in self.tree(_links_of(part))
            if link.get("Type", "").endswith(f"/{kind}")
        }

    def sheet_entry(self, name: str) -> Element | None:
        """The workbook's entry for a sheet. To Excel, names that differ only in case are the same."""
        return next((entry for entry in self._entries if entry.get("name").lower() == name.lower()), None)

    def sheet_part(self, name: str) -> str | None:
        """None if there is no such sheet, or it is a chart."""
        entry = self.sheet_entry(name)
        return None if entry is None else self.related(self._main, "worksheet").get(entry.get(self._link_attribute))

    def clear_sheet(self, name: str, hidden: bool) -> None:
        """Add an empty sheet, or empty the sheet of that name."""
        entry, part = self.sheet_entry(name), self.sheet_part(name)
        if entry is None:
            number = max(int(other.get("sheetId")) for other in self._entries) + 1
            entry = add_child(self._entries, "sheet", name=name, sheetId=number)
        if part is None:
            link, part = self._add_part("worksheet", "worksheets/sheet{}.xml")
            entry.set(self._link_attribute, link)
        for table in self.related(part, "table").values():
            self._remove_part(table)
        self.replace(_links_of(part), None)
        self.replace(part, [f'<worksheet xmlns="{self._namespace}"><sheetData/></worksheet>'.encode()])
        entry.set("state", "hidden" if hidden else "visible")

    def remove_related(self, kind: str) -> bool:
        """Remove the workbook's parts of one kind, and say whether it had any."""
        parts, links = self.related(self._main, kind), self.tree(_links_of(self._main))
        links[:] = [link for link in links if link.get("Id") not in parts]
        for part in parts.values():
            self._remove_part(part)
        return bool(parts)

    def set_type(self, with_macros: bool) -> None:
        """Excel refuses a file whose stated type is not that of its extension."""
        self._state_type(self._main, _MACRO_TYPE if with_macros else _SPREADSHEET_TYPE.format("sheet.main"))

    @property
    def styles(self) -> Element:
        if not self.related(self._main, "styles"):
            _, part = self._add_part("styles", "styles{}.xml")
            self.replace(part, [f'<styleSheet xmlns="{self._namespace}">{_PLAIN_STYLES}</styleSheet>'.encode()])
        return self.tree(next(iter(self.related(self._main, "styles").values())))

    def cell_format(self, number_format: str = "General", *, wrap: bool = False, heading: bool = False) -> int:
        """The index of a cell format, which is added unless the workbook has it."""
        font = fill = 0
        if heading:
            font = self._style("fonts", '<font><b/><sz val="11"/><name val="Calibri"/></font>')
            fill = self._style(
                "fills", '<fill><patternFill patternType="solid"><fgColor rgb="FFE7E6E6"/></patternFill></fill>'
            )
        return self._style(
            "cellXfs",
            f'<xf numFmtId="{self._number_format(number_format)}" fontId="{font}" fillId="{fill}" borderId="0" '
            'applyNumberFormat="1" applyFont="1" applyFill="1" applyAlignment="1">'
            f'<alignment vertical="top" wrapText="{wrap:d}"/></xf>',
        )

    def tint(self, colour: str) -> int:
        """The index of a conditional format with this background."""
        return self._style("dxfs", f'<dxf><fill><patternFill><bgColor rgb="FF{colour}"/></patternFill></fill></dxf>')

    def save(self, file: BinaryIO) -> None:
        changed = self._replaced | {part: [xml_bytes(root)] for part, root in self._trees.items()}
        changed = {self._members.get(part.lower(), part): pieces for part, pieces in changed.items()}
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for member in dict.fromkeys([*self._members.values(), *changed]):
                pieces = changed.get(member, ())
                if pieces is None or member.endswith("/"):
                    continue
                size = sum(map(_size, pieces)) if pieces else self._archive.getinfo(member).file_size
                blocks = _blocks(pieces) if pieces else self.blocks(member.replace("\\", "/"))
                # Some programs reject Zip64, so it is used only where the part may need it.
                with archive.open(member, "w", force_zip64=size > 1 << 30) as stream:
                    # The same format at four times zlib's speed. zipfile has no argument for it.
                    vars(stream)["_compressor"] = isal_zlib.compressobj(2, wbits=-isal_zlib.MAX_WBITS)
                    stream.writelines(blocks)

    @property
    def _entries(self) -> Element:
        return self.workbook.find("{*}sheets")

    @property
    def _namespace(self) -> str:
        return etree.QName(self.workbook).namespace

    @property
    def _link_attribute(self) -> str:
        return next(key for key in self._entries[0].attrib if key.endswith("}id"))

    def _add_part(self, kind: str, target_pattern: str) -> tuple[str, str]:
        """Link the workbook to a new part. Returns the link's id and the part's name."""
        links, folder = self.tree(_links_of(self._main)), posixpath.dirname(self._main)
        taken = {*self._members, *self._replaced, *self._trees, *(link.get("Id") for link in links)}
        target = next(name for name in map(target_pattern.format, count(1)) if f"{folder}/{name}" not in taken)
        link = next(name for name in map("rId{}".format, count(1)) if name not in taken)
        kinds = etree.QName(self._link_attribute).namespace
        add_child(links, "Relationship", Id=link, Type=f"{kinds}/{kind}", Target=target)
        self._state_type(f"{folder}/{target}", _SPREADSHEET_TYPE.format(kind))
        return link, f"{folder}/{target}"

    def _remove_part(self, part: str) -> None:
        self._state_type(part, None)
        self.replace(part, None)

    def _state_type(self, part: str, content_type: str | None) -> None:
        types = self.tree(CONTENT_TYPES)
        types[:] = [entry for entry in types if entry.get("PartName", "").lower() != f"/{part.lower()}"]
        if content_type:
            add_child(types, "Override", PartName=f"/{part}", ContentType=content_type)

    def _number_format(self, code: str) -> int:
        if code in _BUILT_IN_FORMATS:
            return _BUILT_IN_FORMATS[code]
        known = {entry.get("formatCode"): int(entry.get("numFmtId")) for entry in self.styles.iter("{*}numFmt")}
        number = known.get(code) or max([_FIRST_CUSTOM_FORMAT - 1, *known.values()]) + 1
        listed = {int(entry.get("numFmtId")) for entry in self.styles.iterfind("{*}numFmts/*")}
        if number not in listed:
            self._style("numFmts", f'<numFmt numFmtId="{number}" formatCode="{code}"/>')
        return number

    def _style(self, collection: str, xml: str) -> int:
        entries = ensure_child(self.styles, collection, _STYLES_ORDER)
        (entry,) = parse_xml(f'<wrapper xmlns="{self._namespace}">{xml}</wrapper>'.encode())
        for index, other in enumerate(entries):
            if other.attrib == entry.attrib and _outline(other) == _outline(entry):
                return index
        entries.append(entry)
        entries.set("count", str(len(entries)))
        return len(entries) - 1


def has_comments(xml: bytes) -> bool:
    return b"!" in xml and _COMMENT_OR_CDATA.search(xml) is not None


def plain_sheet_xml(xml: bytes) -> bytes:
    """A sheet's XML in the usual spelling, so that its rows can be found without parsing each cell."""
    if (
        has_comments(xml)
        or b" r='" in xml[:100_000]
        or not xml[:100].lstrip(b"\xef\xbb\xbf").startswith((b"<?", b"<w"))
    ):
        xml = xml_bytes(parse_xml(xml))
    if prefixed := re.search(rb'<([\w.-]+):worksheet\s[^>]*?(?<=\s)xmlns:\1=("[^"]*")[^>]*>', xml[:10_000]):
        root, prefix, namespace = prefixed[0], prefixed[1], prefixed[2]
        if b" xmlns=" not in root:
            xml = xml.replace(root, root[:-1] + b" xmlns=" + namespace + b">", 1)
        xml = xml.replace(b"<%b:" % prefix, b"<").replace(b"</%b:" % prefix, b"</")
    return xml


def _blocks(pieces: Sequence[Piece]) -> Iterator[bytes]:
    for piece in pieces:
        if isinstance(piece, bytes):
            yield piece
        else:
            piece.seek(0)
            yield from iter(partial(piece.read, _BLOCK_BYTES), b"")


def _size(piece: Piece) -> int:
    return len(piece) if isinstance(piece, bytes) else piece.seek(0, io.SEEK_END)


def _links_of(part: str) -> str:
    folder, name = posixpath.split(part)
    return posixpath.join(folder, "_rels", f"{name}.rels")


def _outline(element: Element) -> list[tuple[str, dict[str, str]]]:
    return [(node.tag, dict(node.attrib)) for node in element.iter()]
