"""Random dialogues, set in many layouts and put in many containers, are read back turn by turn."""

import random
import textwrap
from dataclasses import dataclass

import docx
import polars as pl
import pypdfium2
import pytest
from fpdf import FPDF
from PIL import Image, ImageDraw

from tridic.dialogue import read_dialogues, score_dialogues
from tridic.dialogue.printing.fonts import PLAIN_FONT

WORDS = """we went down to the river and saw nothing there because my mother had never wanted that house but after
    school everybody walked home together so you know it was still quite dark when they opened their little shop"""
WIDTH, HEIGHT, SIZE, PITCH = 420, 595, 9, 12.5  # A5, in points.
STAMP = "Downloaded from the digital archive of the town library. All use is subject to its terms."


@dataclass(frozen=True)
class Layout:
    names: str | None = "{}: "  # With a line break, the name stands above the turn.
    wrap: str = "ragged"
    gap: float = 9
    margin: float = 55
    hanging: float = 0
    spread: bool = False
    punctuated: bool = True


LAYOUTS = {
    "ragged": Layout(),
    "justified": Layout(wrap="justified"),
    "e-mail": Layout(wrap="e-mail"),
    "no gaps": Layout(gap=0),
    "no gaps, justified, hanging": Layout(gap=0, wrap="justified", hanging=25),
    "narrow margins": Layout(margin=20),
    "wide margins": Layout(margin=110),
    "name and time above": Layout(names="{}   0:{:02}\n"),
    "no names": Layout(names=None),
    "no names, justified": Layout(names=None, wrap="justified"),
    "no names, e-mail": Layout(names=None, wrap="e-mail"),
    "no names or stops, e-mail": Layout(names=None, wrap="e-mail", punctuated=False),
    "spread": Layout(spread=True),
    "spread, no names, justified": Layout(spread=True, names=None, wrap="justified"),
}


def make_turns(seed, layout, count):
    chance, turns = random.Random(seed), []

    def sentence():
        words = " ".join(chance.choices(WORDS.split(), k=chance.randint(1, 7)))
        return words.capitalize() + chance.choice("..?") if layout.punctuated else words

    for number in range(count):
        sentences = 30 if number == 3 else chance.choice([1, 1, 1, 1, 2, 5])
        speaker = layout.names and ("Anna", "Boris")[number % 2]
        turns.append((speaker, " ".join(sentence() for _ in range(sentences))))
    return pl.DataFrame(turns, {"speaker": pl.String, "text": pl.String}, orient="row")


def new_pdf(width=WIDTH):
    pdf = FPDF(unit="pt", format=(width, HEIGHT))
    pdf.add_font("plain", fname=PLAIN_FONT)
    pdf.set_font("plain", size=SIZE)
    pdf.set_auto_page_break(False)
    pdf.add_page()
    return pdf


def typeset(turns, layout):
    pdf, room = new_pdf(WIDTH * (1 + layout.spread)), WIDTH - 2 * layout.margin
    page, y = 0, 65
    for number, (speaker, text) in enumerate(turns.rows()):
        text = (layout.names or "").format(speaker, number) + text
        if layout.wrap == "e-mail":
            lines = textwrap.wrap(text, 52)
        else:
            lines = pdf.multi_cell(room - layout.hanging, text=text, dry_run=True, output="LINES")
        if y + PITCH * len(lines) > HEIGHT - 55:
            page, y = page + 1, 65
            if not (layout.spread and page % 2):
                pdf.add_page()
        for at, line in enumerate(lines):
            indent, words = layout.hanging * bool(at), line.split(" ")
            x, space = layout.margin + indent + WIDTH * (page % 2) * layout.spread, pdf.get_string_width(" ")
            if layout.wrap == "justified" and at < len(lines) - 1:
                space += (room - indent - pdf.get_string_width(line)) / (len(words) - 1)
            for word in words:
                pdf.text(x, y, f"{word} ")
                x += pdf.get_string_width(word) + space
            y += PITCH
        y += layout.gap
    return bytes(pdf.output())


def scans(typed):
    return [page.render(scale=2.4, grayscale=True).to_pil().copy() for page in pypdfium2.PdfDocument(typed)]


def as_photos(typed, folder):
    for number, scan in enumerate(scans(typed)):
        ImageDraw.Draw(scan).polygon([(0, scan.height), (0, scan.height - 110), (140, scan.height)], 25)
        scan.rotate(1.5, Image.BICUBIC, fillcolor=40).save(folder / f"{number}.jpg")


def in_pdf(strips, stamp):
    def save(typed, folder):
        pages = scans(typed)
        pdf = new_pdf(pages[0].width / 2.4)
        for number, scan in enumerate(pages, 1):
            for top in range(0, scan.height, step := -(-scan.height // strips)):
                pdf.image(scan.crop((0, top, scan.width, min(top + step, scan.height))), 0, top / 2.4, pdf.w)
            pdf.text(8, HEIGHT - 12, stamp or str(number))
            if number < len(pages):
                pdf.add_page()
        pdf.output(folder / "scan.pdf")

    return save


def as_typed(typed, folder):
    (folder / "typed.pdf").write_bytes(typed)


def check(folder, truth):
    table = read_dialogues(folder, lang="en", dialogue_per="folder").table
    score = score_dialogues(table, truth)
    assert (score.boundary_f1, score.missed) == (1, 0)
    assert score.speaker_accuracy == (1 if truth["speaker"].count() else None)
    assert score.cer < 0.01


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_typed_page(tmp_path, name):
    truth = make_turns(name, LAYOUTS[name], 50)
    as_typed(typeset(truth, LAYOUTS[name]), tmp_path)
    check(tmp_path, truth)


@pytest.mark.parametrize(
    ("name", "container"),
    [
        pytest.param("no names, e-mail", as_photos, id="photo with a dark corner"),
        pytest.param("spread", as_photos, id="photo of a spread"),
        pytest.param("justified", in_pdf(1, None), id="scan with a typed page number"),
        pytest.param("no gaps", in_pdf(7, STAMP), id="scan in strips with a stamp"),
        pytest.param("spread, no names, justified", in_pdf(1, STAMP), id="spread with a stamp"),
    ],
)
def test_a_scanned_page(tmp_path, name, container):
    truth = make_turns(name, LAYOUTS[name], 18 if LAYOUTS[name].spread else 9)
    container(typeset(truth, LAYOUTS[name]), tmp_path)
    check(tmp_path, truth)


@pytest.fixture
def picture(sheet, tmp_path_factory):
    path = tmp_path_factory.mktemp("picture") / "turns.png"
    sheet("Boris: We close at five.", "Anna: Then I will come later.", size=(700, 160), paper=255).save(path)
    return path


AROUND_A_PICTURE = [
    ("Anna", "Are you open?"),
    ("Boris", "We close at five."),
    ("Anna", "Then I will come later."),
    ("Boris", "See you."),
]


def test_a_picture_among_typed_text_in_a_pdf_is_read_in_its_place(picture, tmp_path, caplog):
    pdf = new_pdf()
    pdf.text(55, 100, "Anna: Are you open?")
    pdf.image(picture, 40, 120, 250)
    pdf.text(55, 220, "Boris: See you.")
    with pdf.rotation(45, 150, 200):
        pdf.text(100, 200, "DRAFT")
    # As a form within the page, the way that tools which stamp or merge PDFs wrap it.
    outer = pypdfium2.PdfDocument.new()
    form, page = (
        pypdfium2.PdfDocument(bytes(pdf.output())).page_as_xobject(0, outer).as_pageobject(),
        outer.new_page(600, 800),
    )
    form.transform(pypdfium2.PdfMatrix().translate(120, 150))
    page.insert_obj(form)
    page.gen_content()
    outer.save(tmp_path / "mixed.pdf")
    caplog.set_level("INFO", "tridic")
    reading = read_dialogues(tmp_path / "mixed.pdf", overlay=tmp_path / "drawn")
    assert reading.table.select("speaker", "text").rows() == AROUND_A_PICTURE
    assert reading.table["ocr_confidence"].is_null().to_list() == [True, False, False, True]
    assert reading.table["top"].is_sorted()
    assert "stamp: DRAFT" in caplog.text


def test_a_picture_among_typed_text_in_word_is_read_in_its_place_or_named(picture, tmp_path, caplog):
    Image.new("L", (400, 300), 128).save(tmp_path / "grey.png")
    document = docx.Document()
    document.add_paragraph("Anna: Are you open?")
    document.add_picture(str(picture))
    document.add_paragraph("Boris: See you.")
    document.add_picture(str(tmp_path / "grey.png"))
    document.save(tmp_path / "mixed.docx")
    assert read_dialogues(tmp_path / "mixed.docx").table.select("speaker", "text").rows() == AROUND_A_PICTURE
    assert "mixed.docx#4: a picture was not read" in caplog.text


@pytest.mark.parametrize("skipped", [None, 2])
def test_a_scanners_text_layer_is_used_once_and_its_gaps_are_read(tmp_path, skipped):
    layout, lines = Layout(), [f"{who}: {text}" for who, text in AROUND_A_PICTURE * 2]
    truth = pl.DataFrame(AROUND_A_PICTURE * 2, ["speaker", "text"], orient="row")
    pdf = new_pdf()
    pdf.image(scans(typeset(truth, layout))[0], 0, 0, WIDTH)
    pdf.text_mode = "INVISIBLE"
    for number, line in enumerate(lines):
        if number != skipped:
            pdf.text(layout.margin, 65 + number * (PITCH + layout.gap), line)
    pdf.output(tmp_path / "searchable.pdf")
    table = read_dialogues(tmp_path / "searchable.pdf").table
    assert table.select("speaker", "text").equals(truth)
    assert table["ocr_confidence"].is_not_null().arg_true().to_list() == ([] if skipped is None else [skipped])
