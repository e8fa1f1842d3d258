import textwrap

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from tridic.dialogue import read_dialogues
from tridic.dialogue.ocr.engine import Engine
from tridic.dialogue.printing.wear import Wear, wear_page
from tridic.errors import InputError

LINES = ("Good morning, how can I help you?", "", "I would like a room for two nights.", "", "Certainly.")
TEXTS = [line for line in LINES if line]


def read(image, tmp_path, name="page.png", save=None, **options):
    image.save(tmp_path / name, **save or {})
    return read_dialogues(tmp_path / name, **options).table


def worn(image, **wear):
    return Image.fromarray(wear_page(np.asarray(image), Wear(**wear), None, np.random.default_rng(1)))


def ruled(image):
    image = image.copy()
    for y in range(79, image.height, 40):
        ImageDraw.Draw(image).line((0, y, image.width, y), 90, 2)
    return image


def in_perspective(image):
    corners = np.float32([(0, 0), (900, 0), (900, 420), (0, 420)])
    warp = cv2.getPerspectiveTransform(corners, np.float32([(20, 10), (880, 45), (870, 380), (10, 415)]))
    return Image.fromarray(cv2.warpPerspective(np.asarray(image), warp, image.size, borderValue=245))


def transparent(image):
    return Image.merge("LA", (Image.new("L", image.size), ImageOps.invert(image)))


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda page: page, id="clean"),
        pytest.param(lambda page: page.rotate(90, expand=True), id="sideways"),
        pytest.param(lambda page: page.rotate(180), id="upside down"),
        pytest.param(lambda page: page.rotate(-97, Image.BICUBIC, True, fillcolor=245), id="sideways and askew"),
        pytest.param(lambda page: page.rotate(25, Image.BICUBIC, True, fillcolor=15), id="on a dark desk"),
        pytest.param(lambda page: page.filter(ImageFilter.GaussianBlur(2)), id="blurred"),
        pytest.param(lambda page: worn(page, paper="shadowed", poisson=0.06), id="shadow and noise"),
        pytest.param(lambda page: worn(page, salt_and_pepper=0.03), id="salt and pepper"),
        pytest.param(lambda page: page.point(lambda grey: 185 + grey // 5), id="faint"),
        pytest.param(ImageOps.invert, id="white on black"),
        pytest.param(lambda page: page.reduce(2), id="small"),
        pytest.param(lambda page: page.resize((3600, 1680), Image.BICUBIC), id="large"),
        pytest.param(lambda page: page.point(lambda grey: 255 * (grey > 128), "1"), id="one bit"),
        pytest.param(lambda page: Image.fromarray(np.asarray(page).astype(np.uint16) * 257), id="sixteen bits"),
        pytest.param(lambda page: page.crop((58, 52, 600, 240)), id="cropped tight"),
        pytest.param(ruled, id="ruled paper"),
        pytest.param(in_perspective, id="perspective"),
        pytest.param(transparent, id="transparent"),
    ],
)
def test_a_page_reads_the_same_however_it_was_scanned(sheet, tmp_path, change):
    assert read(change(sheet(*LINES)), tmp_path)["text"].to_list() == TEXTS


def test_a_photo_stored_sideways_has_the_boxes_of_the_upright_one(sheet, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    table = read(sheet(*LINES).rotate(90, expand=True), tmp_path, "photo.jpg", {"exif": exif})
    assert table["text"].to_list() == TEXTS
    left, top, right, bottom = sheet(LINES[0], paper=0, ink=255).getbbox()
    assert table.select("left", "top", "width", "height").row(0) == pytest.approx(
        (left, top, right - left, bottom - top), abs=5
    )


@pytest.mark.parametrize(
    ("lang", "text"), [("cs", "Přišel jsem včera večer, děkuji za pozvání."), ("deu", "Schöne Grüße aus München!")]
)
def test_other_languages(sheet, tmp_path, lang, text):
    assert read(sheet(text), tmp_path, lang=lang)["text"].to_list() == [text]


@pytest.mark.parametrize("word", ["okay", "no", "Yes."])
def test_a_page_of_one_word(sheet, tmp_path, word):
    assert read(sheet(word), tmp_path)["text"].to_list() == [word]


@pytest.mark.parametrize(
    "wear", [{}, {"paper": "creased"}, {"paper": "shadowed", "rotation": 4}, {"paper": "aged", "salt_and_pepper": 0.01}]
)
def test_a_blank_page_gives_no_rows(sheet, tmp_path, wear):
    table = read(worn(sheet(), **wear), tmp_path)
    assert table.is_empty()
    assert table.columns[:5] == ["page", "dialogue", "utterance", "speaker", "text"]


def test_noise_is_refused_and_odd_shapes_give_no_rows(tmp_path):
    noise = np.random.default_rng(0).integers(0, 2, (200, 200), np.uint8) * 255
    with pytest.raises(InputError, match="noise or a picture"):
        read(Image.fromarray(noise).resize((800, 800), Image.NEAREST), tmp_path)
    for size in ((1, 1), (9, 9), (40_000, 20)):
        assert read(Image.new("L", size, 200), tmp_path).is_empty()


def test_two_columns_are_read_one_after_the_other(sheet, tmp_path):
    words = np.random.default_rng(0).choice(["we", "went", "down", "the", "river", "and", "saw", "nothing"], 200)
    lines = textwrap.wrap(" ".join(words), 28)[:24]
    page = sheet(*lines[:12], size=(1200, 600))
    page.paste(sheet(*lines[12:], size=(600, 600)), (580, 0))
    assert " ".join(read(page, tmp_path)["text"]) == " ".join(lines)


def test_raw_reads_a_clean_page_and_a_whitelist_limits_the_characters(sheet, tmp_path):
    assert read(sheet("Good morning.", "", "Certainly."), tmp_path, raw=True)["text"].to_list() == [
        "Good morning.",
        "Certainly.",
    ]
    for raw in (True, False):
        text = read(sheet("room 12, please"), tmp_path, raw=raw, whitelist="romplease")["text"].item()
        assert text.startswith("room") and set(text) <= set("romplease ")
    assert read(sheet("room 12, please"), tmp_path)["text"].item() == "room 12, please"


def test_a_long_line_that_is_too_unsure_to_keep_is_named(sheet, tmp_path, monkeypatch, caplog):
    read_line = Engine.read_line

    def unsure_of_the_heading(engine, grey):
        words = read_line(engine, grey)
        return [word._replace(confidence=0.05) for word in words] if words[0].text == "Chapter" else words

    monkeypatch.setattr(Engine, "read_line", unsure_of_the_heading)
    assert read(sheet((300, "Chapter the first"), "", *LINES), tmp_path, lang="en")["text"].to_list() == TEXTS
    assert "illegible: Chapter the first" in caplog.text
