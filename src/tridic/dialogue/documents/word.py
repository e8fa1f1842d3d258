"""The paragraphs of a Word document, page break by page break."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from docx import Document
from docx.opc.exceptions import OpcError
from lxml.etree import XMLSyntaxError

from tridic.dialogue.page import Line, PageText, Word
from tridic.errors import InputError

MAX_UNPACKED_BYTES = 500_000_000
_PAGE_BREAK = "\f"


def read_docx(path: Path) -> list[PageText | bytes]:
    """The pages of a document. One with no text gives its pictures, which are pasted scans."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(
                    "document-too-large",
                    "the document unpacks to over {mb} MB; split it",
                    mb=MAX_UNPACKED_BYTES // 10**6,
                )
        document = Document(str(path))
    except InputError:
        raise
    except (zipfile.BadZipFile, OpcError, XMLSyntaxError, KeyError, ValueError):
        raise InputError("not-word", "not a Word document, or damaged; save it again as .docx") from None
    body = document.element.body
    pages = [page for page in "\n".join(_paragraphs(body)).split(_PAGE_BREAK) if page.strip()]
    if not pages:
        pictures = [document.part.related_parts[name].blob for name in body.xpath(".//a:blip/@r:embed")]
        return pictures or [PageText()]
    return [PageText([_line(words) for text in page.split("\n") if (words := text.split())]) for page in pages]


def _line(words: list[str]) -> Line:
    return Line([Word(word, 0, 0) for word in words], 0, 0, 0, 0)


def _paragraphs(body: Any) -> Iterator[str]:
    for block in body.xpath(".//w:p[not(ancestor::w:tr or ancestor::w:p)] | .//w:tr[not(ancestor::w:tr)]"):
        if block.tag.endswith("}p"):
            yield _text(block)
            continue
        cells = ["\n".join(map(_text, cell.xpath(".//w:p"))).strip() for cell in block.xpath("./w:tc")]
        # Transcripts are often tables of a number or a time, a speaker and a turn.
        while len(cells) > 1 and not any(letter.isalpha() for letter in cells[0]):
            del cells[0]
        if len(cells) > 1 and len(cells[0].split()) <= 3:
            cells[:2] = [f"{cells[0].rstrip(':')}: {cells[1]}"]
        yield from cells


def _text(paragraph: Any) -> str:
    """With tracked insertions, which python-docx leaves out of a paragraph's text."""
    starts_page = paragraph.xpath("./w:pPr/w:pageBreakBefore[not(@w:val='0' or @w:val='false')]")
    parts = [_PAGE_BREAK] if starts_page else []
    for run in paragraph.xpath(".//w:r[not(ancestor::w:del or ancestor::w:moveFrom or ancestor::w:r)]"):
        for item in run.xpath("w:t | w:tab | w:br | w:cr | w:noBreakHyphen"):
            parts.append(_PAGE_BREAK if getattr(item, "type", None) == "page" else str(item))
    return "".join(parts)
