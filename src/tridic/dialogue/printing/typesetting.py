"""Setting transcripts as a PDF and a Word document."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import cast

from docx import Document
from docx.shared import Pt
from fontTools.ttLib import TTFont, TTLibError
from fpdf import FPDF

from tridic.dialogue.printing.fonts import PLAIN_FONT, SCRIPT_FONT
from tridic.errors import InputError, UsageError

PAGE_WIDTH, PAGE_HEIGHT, MARGIN = 595.28, 841.89, 72.0  # A4, in points.
LINE_PITCH, TURN_GAP = 1.45, 0.85  # In font sizes.
SMALLEST_SIZE = 6.0


@dataclass(frozen=True)
class Transcript:
    name: str
    turns: Sequence[str]


@dataclass(frozen=True)
class Style:
    font: Path = SCRIPT_FONT
    size: float = 14.0
    one_page: bool = False
    interview: bool = False


@dataclass
class Typeset:
    """For each transcript: its font size, and the page (from 1) on which each turn begins."""

    sizes: list[float] = field(default_factory=list)
    pages: list[list[int]] = field(default_factory=list)


def find_font(name: str | Path | None) -> Path:
    """The file of a font given by its path or by the name of an installed family."""
    if name is None:
        return SCRIPT_FONT
    if Path(name).is_file():
        return Path(name)
    from matplotlib.font_manager import FontProperties, findfont

    try:
        return Path(findfont(FontProperties(family=[str(name)]), fallback_to_default=False))
    except ValueError:
        raise UsageError(
            "font-missing", "the font {name} is neither a file nor installed; give a .ttf or .otf file", name=name
        ) from None


def write_pdf(transcripts: Sequence[Transcript], style: Style, output: Path) -> Typeset:
    pdf = FPDF(unit="pt", format=(PAGE_WIDTH, PAGE_HEIGHT))
    pdf.set_creation_date(datetime(2000, 1, 1, tzinfo=UTC))  # The same input gives the same bytes.
    pdf.set_margin(MARGIN)
    pdf.set_auto_page_break(False, MARGIN)
    pdf.c_margin = 0
    _add_fonts(pdf, style.font, transcripts)
    pdf.add_page()
    typeset = Typeset()
    for transcript in transcripts:
        size, turns = _wrap(pdf, transcript, style)
        if typeset.pages:
            pdf.add_page()
        typeset.sizes.append(size)
        typeset.pages.append(_draw(pdf, transcript.name, turns, size, style.interview))
    pdf.output(str(output))
    return typeset


def write_docx(transcripts: Sequence[Transcript], style: Style, sizes: Sequence[float], output: Path) -> None:
    document = Document()
    section, normal = document.sections[0], document.styles["Normal"]
    section.page_width, section.page_height = Pt(PAGE_WIDTH), Pt(PAGE_HEIGHT)
    section.left_margin = section.right_margin = section.top_margin = section.bottom_margin = Pt(MARGIN)
    normal.font.name = _open_font(style.font)["name"].getBestFamilyName()
    # Inserting before a known paragraph takes constant time; appending searches the whole body.
    end = document.add_paragraph()
    for number, (transcript, size) in enumerate(zip(transcripts, sizes, strict=True)):
        for position, turn in enumerate(transcript.turns):
            paragraph = end.insert_paragraph_before()
            paragraph.add_run(turn).font.size = Pt(size)
            paragraph.paragraph_format.space_after = Pt(size * TURN_GAP)
            paragraph.paragraph_format.line_spacing = Pt(size * LINE_PITCH)
            if number and not position:
                paragraph.paragraph_format.page_break_before = True
    document.element.body.remove(end._element)
    document.save(str(output))


def _open_font(path: Path) -> TTFont:
    try:
        return TTFont(path, fontNumber=0, lazy=True)
    except TTLibError:
        raise InputError("not-a-font", "{path} is not a font; give a .ttf or .otf file", path=path) from None


def _add_fonts(pdf: FPDF, font: Path, transcripts: Sequence[Transcript]) -> None:
    """Letters that the font lacks come from the plain one, so that the page shows what the truth says."""
    used = {
        ord(letter) for transcript in transcripts for text in (transcript.name, *transcript.turns) for letter in text
    }
    missing = used - _open_font(font).getBestCmap().keys()
    pdf.add_font("text", fname=str(font))
    if not missing:
        return
    if missing := missing - _open_font(PLAIN_FONT).getBestCmap().keys():
        letter = chr(min(missing))
        raise InputError(
            "font-lacks-letter",
            "{font} cannot print {letter!r} (U+{number:04X}); choose another --font",
            font=font.name,
            letter=letter,
            number=ord(letter),
        )
    pdf.add_font("spare", fname=str(PLAIN_FONT))
    pdf.set_fallback_fonts(["spare"])


def _wrap(pdf: FPDF, transcript: Transcript, style: Style) -> tuple[float, list[list[str]]]:
    size = style.size
    while True:
        pdf.set_font("text", size=size)
        pdf.set_xy(MARGIN, MARGIN)
        turns = [
            cast(list[str], pdf.multi_cell(0, text=turn, align="L", dry_run=True, output="LINES"))
            for turn in transcript.turns
        ]
        height = size * (LINE_PITCH * sum(map(len, turns)) + TURN_GAP * (len(turns) - 1))
        if not style.one_page or height <= pdf.eph:
            return size, turns
        if size <= SMALLEST_SIZE:
            raise InputError(
                "dialogue-over-page",
                "dialogue {name} does not fit one page even at {size:g} pt; drop --one-page",
                name=transcript.name,
                size=size,
            )
        size = max(SMALLEST_SIZE, min(size - 0.5, round(size * (pdf.eph / height) ** 0.5)))


def _draw(pdf: FPDF, name: str, turns: list[list[str]], size: float, interview: bool) -> list[int]:
    pitch, bottom = size * LINE_PITCH, PAGE_HEIGHT - MARGIN + 0.01
    first_page, y, line_number = pdf.page, MARGIN, 0

    def put(text: str, x: float, top: float, width: float = pdf.epw, align: str = "L") -> None:
        pdf.set_xy(x, top)
        pdf.cell(width, pitch, text, align=align)

    begins = []
    for lines in turns:
        keep_whole = not interview and len(lines) * pitch <= pdf.eph
        for position, line in enumerate(lines):
            if y + pitch * (len(lines) if keep_whole and not position else 1) > bottom:
                pdf.add_page()
                y = MARGIN
            if interview:
                if y == MARGIN:
                    put(f"Interview {name}", MARGIN, MARGIN / 2 - pitch / 2, align="R")
                    put(str(pdf.page - first_page + 1), MARGIN, PAGE_HEIGHT - MARGIN * 0.7, align="C")
                line_number += 1
                put(str(line_number), 0, y, MARGIN - 1.5 * size, "R")
            if not position:
                begins.append(pdf.page)
            put(line, MARGIN, y)
            y += pitch
        y += size * TURN_GAP
    return begins
