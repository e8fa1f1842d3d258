"""A Word document as turns and pictures, page break by page break."""

import io
import posixpath
import re
import zipfile
import zlib
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from statistics import fmean

from lxml import etree

from tridic.errors import InputError
from tridic.messages import warn
from tridic.tables.formats.turns import TIME, Turn, find_turns, header_role, looks_like_name, tidy, time_span
from tridic.tables.limits import MB

MAX_UNPACKED_BYTES = 500 * MB
_PAGE_BREAK = "\f"
_CHARACTERS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_UNSEEN = {"del", "moveFrom", "pPr", "rPr", "Fallback"}  # Tracked deletions, formatting, and copies for old programs.
_NARROWEST_PICTURE = 900_000  # 2.5 cm in Word's units. Teams puts a smaller portrait beside each turn.


@dataclass
class WordPage:
    """What is typed between two page breaks or pictures, or else one picture: empty if the file only links to it."""

    turns: list[Turn] = field(default_factory=list)
    picture: bytes | None = None


def is_word(content: bytes) -> bool:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return any(name.startswith("word/") for name in archive.namelist())
    except zipfile.BadZipFile:
        return False


def word_turns(content: bytes, name: str) -> list[Turn]:
    """The typed turns alone."""
    try:
        pages = read_word(content)
    except InputError as failure:
        raise InputError("word-unread", "{name}: {cause}", name=name, cause=failure.message) from None
    if pictures := sum(page.picture is not None for page in pages):
        warn(
            "word-pictures-unread",
            "{name} also has {n:picture|pictures}; to read the text in pictures, use `tridic dialogue read`",
            name=name,
            n=pictures,
        )
    return [turn for page in pages for turn in page.turns]


def read_word(content: bytes) -> list[WordPage]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(
                    "document-too-large", "the document unpacks to over {mb} MB; split it", mb=MAX_UNPACKED_BYTES // MB
                )
            items = list(_items(archive))
    except (zipfile.BadZipFile, zlib.error, etree.XMLSyntaxError, KeyError, StopIteration, EOFError):
        raise InputError("not-word", "not a Word document, or damaged; save it again as .docx") from None
    paragraphs: list[str | Turn] = []
    pages, starts = [WordPage()], [0]
    for item in items:
        if isinstance(item, bytes) or item == _PAGE_BREAK:
            pages += [WordPage(picture=item), WordPage()] if isinstance(item, bytes) else [WordPage()]
            starts += [len(paragraphs)] * (len(pages) - len(starts))
        else:
            paragraphs.append(item)
    for turn in find_turns(paragraphs):
        pages[bisect_right(starts, turn.paragraph) - 1].turns.append(turn)
    return [page for page in pages if page.turns or page.picture is not None] or [WordPage()]


def _items(archive: zipfile.ZipFile) -> Iterator[str | Turn | bytes]:
    """Paragraphs, rows of tables, page breaks and pictures, in the document's order."""
    main = next(link.get("Target") for link in _xml(archive, "_rels/.rels") if link.get("Type").endswith("Document"))
    folder, name = posixpath.split(main.lstrip("/"))
    links_file = f"{folder}/_rels/{name}.rels"
    links = _xml(archive, links_file) if links_file in archive.namelist() else []
    targets = {link.get("Id"): posixpath.join(folder, link.get("Target")).lstrip("/") for link in links}
    for block in _within(_xml(archive, f"{folder}/{name}").find("{*}body"), "p", "tbl"):
        if _tag(block) == "tbl":
            rows = [[_cell_text(cell) for cell in _within(row, "tc")] for row in _within(block, "tr")]
            yield from _table_turns([row for row in rows if any(row)])
        else:
            yield from filter(None, re.split(f"({_PAGE_BREAK})", _text(block)))
        for link in _picture_links(block):
            target = posixpath.normpath(targets.get(link, "."))
            yield archive.read(target) if target in archive.namelist() else b""


def _xml(archive: zipfile.ZipFile, name: str) -> etree._Element:
    return etree.fromstring(archive.read(name), etree.XMLParser(resolve_entities=False))


def _tag(element: etree._Element) -> str:
    return str(element.tag).rpartition("}")[2]


def _attribute(element: etree._Element, *names: str) -> str | None:
    return next((value for key, value in element.items() if key.rpartition("}")[2] in names), None)


def _within(parent: etree._Element | None, *tags: str) -> Iterator[etree._Element]:
    """The outermost elements of these kinds that a reader sees."""
    for child in () if parent is None else parent:
        if _tag(child) in tags:
            yield child
        elif _tag(child) not in _UNSEEN:
            yield from _within(child, *tags)


def _text(paragraph: etree._Element) -> str:
    """With tracked insertions, and with its text boxes as further lines."""
    before = paragraph.find("{*}pPr/{*}pageBreakBefore")
    parts = [_PAGE_BREAK] if before is not None and _attribute(before, "val") not in ("0", "false") else []
    boxes = []
    for item in _within(paragraph, "t", "p", *_CHARACTERS):
        if _tag(item) == "p":
            boxes.append(_text(item))
        elif _attribute(item, "type") == "page":
            parts.append(_PAGE_BREAK)
        else:
            parts.append(_CHARACTERS.get(_tag(item), item.text or ""))
    return "\n".join(["".join(parts), *boxes])


def _picture_links(block: etree._Element) -> Iterator[str | None]:
    for drawing in _within(block, "drawing", "imagedata"):
        extent = drawing.find(".//{*}extent")
        if _tag(drawing) == "imagedata":
            yield _attribute(drawing, "id")
        elif extent is None or int(extent.get("cx", 0)) >= _NARROWEST_PICTURE:
            yield from (_attribute(picture, "embed", "link") for picture in _within(drawing, "blip"))


def _cell_text(cell: etree._Element) -> str:
    return "\n".join(map(_text, _within(cell, "p"))).replace(_PAGE_BREAK, "").strip()


def _table_turns(rows: list[list[str]]) -> Iterator[str | Turn]:
    """A row is a turn where the table has a column of speakers or of times. Otherwise its cells are paragraphs."""
    width = max(map(len, rows), default=0)
    first = next((row for row in rows if len(row) == width), [])
    named = [header_role(cell) for cell in first]
    is_header = sum(map(bool, named)) >= 2 or _heads_the_times(first, rows)
    body = [row for row in rows if not (is_header and row == first)]
    columns = list(zip(*(row for row in body if len(row) == width), strict=True))
    roles = _column_roles(columns, named if is_header else [None] * width)
    for row in body:
        cells = dict(zip(roles, row, strict=False)) if len(row) == width else {}
        if "speaker" not in cells and "time" not in cells:
            yield from (cell for cell, role in zip(row, roles, strict=False) if role != "number" or not cells)
            continue
        times = [cell for cell, role in zip(row, roles, strict=True) if role == "time" and cell]
        others = [at for at, role in enumerate(roles) if role is None]
        turn = Turn(cells.get("speaker", "").rstrip(": ") or None, cells["text"], *time_span(" ".join(times)))
        if is_header:
            turn.other = {tidy(first[at]) or f"column_{at + 1}": tidy(row[at]) for at in others}
        else:
            turn.text = " ".join(row[at] for at in sorted([*others, roles.index("text")]))
        yield turn if "speaker" in cells or turn.other else f"{' --> '.join(times)}\n{turn.text}"


def _heads_the_times(first: list[str], rows: list[list[str]]) -> bool:
    """Whether the first row has a word in a column where the last row has a time."""
    pairs = zip(first, rows[-1] if rows else (), strict=False)
    return any(re.fullmatch(TIME, last) and re.fullmatch(r"\D+", head) for head, last in pairs)


def _column_roles(columns: list[tuple[str, ...]], named: list[str | None]) -> list[str | None]:
    """Each column is "number", "time", "speaker", "text" or None; by its header if that tells, else by its cells."""
    if not columns:
        return []
    filled = [[cell for cell in column if cell] or [""] for column in columns]
    roles: list[str | None] = [None] * len(columns)
    for at, cells in enumerate(filled):
        if fmean(bool(re.fullmatch(TIME, cell)) for cell in cells) > 0.5:
            roles[at] = "time"
        elif at == 0 and len(columns) > 1 and all(re.fullmatch(r"\W*\d*\W*", cell) for cell in cells):
            roles[at] = "speaker" if named[at] == "speaker" else "number"
    free = [at for at, role in enumerate(roles) if role is None] or [len(columns) - 1]
    candidates = [at for at in free if named[at] == "text"] or free[1:] or free
    text = max(candidates, key=lambda at: sum(map(len, columns[at])))
    roles[text] = "text"

    def holds_names(at: int) -> bool:
        short = fmean(len(cell.split()) <= 3 or looks_like_name(cell) for cell in filled[at]) > 0.8
        return named[at] == "speaker" or ("speaker" not in named and at < text and short)

    if (speaker := next((at for at in free if at != text and holds_names(at)), None)) is not None:
        roles[speaker] = "speaker"
    return roles
