import io
import os
import struct
import subprocess
import sys
import zlib
from pathlib import Path
from types import SimpleNamespace

import docx
import numpy as np
import polars as pl
import pypdfium2
import pytest
from fpdf import FPDF
from PIL import Image

import tridic
from tridic.dialogue import read_dialogues
from tridic.dialogue.ocr import languages
from tridic.errors import InputError
from tridic.tables.formats import word


@pytest.fixture
def scans(sheet, tmp_path):
    (tmp_path / "scans").mkdir()
    for name, text in (("10.png", "Thank you very much."), ("2.png", "Good morning, how can I help you?")):
        sheet(text).save(tmp_path / "scans" / name)
    return tmp_path / "scans"


@pytest.mark.parametrize(
    ("per", "dialogues", "numbers"), [("file", ["2.png", "10.png"], [1, 1]), ("folder", ["scans", "scans"], [1, 2])]
)
def test_pages_sort_naturally_into_dialogues(scans, per, dialogues, numbers):
    table = read_dialogues([scans / "10.png", scans / "2.png"], dialogue_per=per).table
    assert table.select("page", "dialogue", "utterance").rows() == list(
        zip(["2.png", "10.png"], dialogues, numbers, strict=True)
    )


def test_a_subfolder_does_not_split_its_parents_dialogue(scans, sheet):
    (scans / "5").mkdir()
    sheet("Good evening.").save(scans / "5" / os.fsdecode(b"p\xf8\xedloha.png"))
    assert read_dialogues(scans, dialogue_per="folder").table["dialogue"].to_list() == ["scans", "scans", "5"]


def test_files_of_one_name_stay_apart(sheet, tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        sheet("Good morning.").save(tmp_path / folder / "1.png")
    assert read_dialogues(tmp_path).table["dialogue"].to_list() == ["a/1.png", "b/1.png"]


@pytest.mark.parametrize("name", ["two.tif", "two.pdf"])
def test_a_file_of_two_scanned_pages(sheet, tmp_path, name):
    sheet("The first page.").save(tmp_path / name, save_all=True, append_images=[sheet("The second page.")])
    table = read_dialogues(tmp_path / name, dialogue_per="page").table
    assert table.select("dialogue", "text").rows() == [
        (f"{name}#1", "The first page."),
        (f"{name}#2", "The second page."),
    ]


def test_a_scanners_stamp_does_not_hide_the_scan(sheet, tmp_path):
    pdf = FPDF(unit="pt", format=(450, 210))
    pdf.add_page()
    pdf.image(sheet("Good morning to you."), 0, 0, 450)
    pdf.set_font("helvetica", size=10)
    pdf.text(30, 190, "Scanned by a phone")
    pdf.output(tmp_path / "scan.pdf")
    assert read_dialogues(tmp_path / "scan.pdf").table["text"][0] == "Good morning to you."


@pytest.mark.parametrize(("page_turn", "text_turn"), [(0, 0), (90, 0), (90, 90), (0, 180)])
def test_a_text_layer_is_boxed_where_the_page_shows_it(tmp_path, page_turn, text_turn):
    pdf = FPDF(unit="pt", format=(400, 300))
    pdf.add_page()
    pdf.set_font("helvetica", size=14)
    with pdf.rotation(text_turn, 200, 150):
        pdf.text(100, 100, "Good morning to you.")
    document = pypdfium2.PdfDocument(bytes(pdf.output()))
    document[0].set_rotation(page_turn)
    document.save(tmp_path / "typed.pdf")
    rows, columns = np.nonzero(document[0].render(scale=300 / 72).to_numpy()[..., 0] < 128)
    [row] = read_dialogues(tmp_path / "typed.pdf").table.to_dicts()
    assert (row["text"], row["ocr_confidence"]) == ("Good morning to you.", None)
    assert (row["left"], row["top"]) == pytest.approx((columns.min(), rows.min()), abs=20)


def test_a_word_table_of_speakers_and_turns(tmp_path, monkeypatch):
    document = docx.Document()
    table = document.add_table(2, 3)
    for row, texts in zip(table.rows, [("1", "Anna", "Ahoj. Jak se máš?"), ("2", "Petr:", "Dobře.")], strict=True):
        for cell, text in zip(row.cells, texts, strict=True):
            cell.text = text
    document.save(tmp_path / "talk.docx")
    read = read_dialogues(tmp_path / "talk.docx", split="sentence").table
    assert read.select("speaker", "text").rows() == [("Anna", "Ahoj."), ("Anna", "Jak se máš?"), ("Petr", "Dobře.")]
    monkeypatch.setattr(word, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="unpacks to over"):
        read_dialogues(tmp_path / "talk.docx")


def test_acts_and_overlays(cli, turns, scans, tmp_path):
    renamed = pl.concat([turns.with_columns(call=pl.lit(str(n))) for n in range(6)]).rename({"text": "said"})
    tridic.train(renamed, label="act", text="said", dialogue="call", speaker="speaker").save(tmp_path / "acts.tridic")
    options = "--model", tmp_path / "acts.tridic", "--overlay", tmp_path / "drawn", "--dialogue-per", "folder"
    assert cli("dialogue", "read", scans, "-o", tmp_path / "acts.csv", *options).code == 0
    assert pl.read_csv(tmp_path / "acts.csv")["act_predicted"].to_list() == ["greet", "thank"]
    drawn = np.asarray(Image.open(tmp_path / "drawn/2.png.png")).astype(int)
    coloured_rows = np.flatnonzero((np.ptp(drawn, axis=2) > 60).any(axis=1))
    assert coloured_rows.mean() == pytest.approx(68 * 1600 / 900, abs=15)


def huge_png():
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", struct.pack(">IIBBBBB", 13000, 13000, 8, 0, 0, 0, 0))
        + chunk(b"IDAT", b"")
    )


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("5.png", lambda good: good[: len(good) // 2], "cut short"),
        ("5.jpg", lambda good: b"", "not a PNG"),
        ("5.pdf", lambda good: b"%PDF-1.4 and nothing", "PDF is damaged"),
        ("5.docx", lambda good: b"PK\x03\x04", "not a Word document"),
        ("5.png", lambda good: huge_png(), "150 million pixels"),
    ],
)
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_a_broken_page_is_named_and_the_rest_go_on(cli, scans, tmp_path, name, content, cause):
    (scans / name).write_bytes(content((scans / "2.png").read_bytes()))
    finished = cli("dialogue", "read", scans, "-o", tmp_path / "out.csv")
    assert finished.code == 3
    assert f"{name}: " in finished.err and cause in finished.err
    assert pl.read_csv(tmp_path / "out.csv")["page"].to_list() == ["2.png", "10.png"]


def test_when_no_page_is_read_in_time_the_earlier_output_stays(cli, scans, tmp_path):
    (tmp_path / "out.csv").write_text("earlier")
    finished = cli("dialogue", "read", scans, "-o", tmp_path / "out.csv", "--timeout", 0.0001)
    assert (finished.code, (tmp_path / "out.csv").read_text()) == (3, "earlier")
    assert "raise --timeout" in finished.err


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        (("--lang", "yo"), 4, "yor.traineddata"),
        (("--lang", "../eng"), 2, "--lang"),
        (("--split", "word"), 2, "turn or sentence"),
        (("nowhere.png",), 3, "nowhere.png: no such file"),
    ],
)
def test_refusals(cli, scans, options, code, message):
    finished = cli("dialogue", "read", scans, "-o", "-", *options)
    assert (finished.code, finished.out) == (code, "")
    assert message in finished.err


@pytest.mark.parametrize(
    ("system", "advice"), [("win32", "UB-Mannheim"), ("darwin", "brew install"), ("freebsd14", "ces.traineddata")]
)
def test_a_missing_tesseract_is_explained_for_the_system(cli, scans, tmp_path, monkeypatch, system, advice):
    monkeypatch.setenv("TESSDATA_PREFIX", str(tmp_path))
    monkeypatch.setattr(languages, "sys", SimpleNamespace(platform=system))
    monkeypatch.setattr(languages.platform, "freedesktop_os_release", lambda: {"ID": system})
    finished = cli("dialogue", "read", scans, "-o", "-")
    assert finished.code == 4
    assert advice in finished.err and "TESSDATA_PREFIX" in finished.err and "apt" not in finished.err


def test_a_folder_of_transcripts_and_other_files(cli, tmp_path):
    (tmp_path / "a.vtt").write_text("WEBVTT\n\n00:01.000 --> 00:02.500\n<v Anna>Hello. Are you open?</v>\n")
    (tmp_path / "b.txt").write_text("Petr: Dobrý den.\nEva: Zdravím.\n", encoding="utf-16")
    for name in ("notes.txt", "talk.mp3", "Thumbs.db"):
        (tmp_path / name).write_text("Bring a pen.")
    finished = cli("dialogue", "read", tmp_path, "--split", "sentence", "-o", "-")
    assert pl.read_csv(finished.out.encode()).select("dialogue", "speaker", "text", "start", "end").rows() == [
        ("a.vtt", "Anna", "Hello.", 1, 2.5),
        ("a.vtt", "Anna", "Are you open?", 1, 2.5),
        ("b.txt", "Petr", "Dobrý den.", None, None),
        ("b.txt", "Eva", "Zdravím.", None, None),
    ]
    assert "transcript: notes.txt, talk.mp3\n" in finished.err


def test_a_table_is_a_transcript_too(tmp_path):
    (tmp_path / "talk.csv").write_text("Čas;Mluvčí;Replika\n0:03;Eva;Ahoj.\n1:00;Petr;Čau.\n", encoding="utf-8")
    table = read_dialogues(tmp_path / "talk.csv").table
    assert table.select("dialogue", "speaker", "text", "start").rows() == [
        ("talk.csv", "Eva", "Ahoj.", 3),
        ("talk.csv", "Petr", "Čau.", 60),
    ]


def test_a_heic_photo():
    assert read_dialogues(Path(__file__).with_name("photo.heic")).table["text"].item() == "Good morning to you."


def test_the_language_is_found_for_each_page_and_reported(cli, sheet, tmp_path):
    texts = ["Ten lék beru ráno a večer po jídle.", "I take it in the morning.", "Ich nehme es früh und spät."]
    for number, text in enumerate(texts):
        sheet(text).save(tmp_path / f"{number}.png")
    finished = cli("dialogue", "read", tmp_path, "-o", "-")
    assert pl.read_csv(finished.out.encode())["text"].to_list() == texts
    assert "cs (1 page), en (1 page), de (1 page)" in finished.err


def test_a_rarer_language_is_found_among_many(sheet, tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    for code in ("eng", "afr", "bre", "cat", "dan", "slv"):
        own = languages.data_folder() / ("ces.traineddata" if code == "slv" else "eng.traineddata")
        (tmp_path / "data" / f"{code}.traineddata").write_bytes(own.read_bytes())
    monkeypatch.setenv("TESSDATA_PREFIX", str(tmp_path / "data"))
    sheet("Babička pekla koláče a děda štípal polena,", "měli jsme doma kozu a hejno slepic.").save(tmp_path / "a.png")
    assert read_dialogues(tmp_path / "a.png").languages == {"sl": 1}


def test_a_wrong_language_is_warned_of(sheet, tmp_path, caplog):
    sheet("Babička pekla koláče a děda štípal polena,", "měli jsme doma kozu a hejno slepic.").save(tmp_path / "a.png")
    read_dialogues(tmp_path / "a.png", lang="en")
    assert "check --lang" in caplog.text


def test_replacements_are_listed(sheet, tmp_path):
    sheet("Good morning.", "", "Well, l think so.").save(tmp_path / "a.png")
    plain, mended = (read_dialogues(tmp_path / "a.png", lang="en", mend=mend).table for mend in (False, True))
    assert mended.select("text", "mended").rows() == [
        ("Good morning.", None),
        ("Well, I think so.", f"{plain['text'][1].split()[1]} → I"),
    ]


def test_previews_come_with_the_places_of_the_rows(scans):
    reading = read_dialogues(scans, previews=True, lang="en")
    assert [(box.row, box.page) for box in reading.boxes] == [(0, "2.png"), (1, "10.png")]
    assert reading.boxes[0][2:4] == pytest.approx((60 / 900, 55 / 420), abs=0.01)
    assert Image.open(io.BytesIO(reading.previews["2.png"])).width == 1600


def test_ray_gives_the_rows_of_a_local_run(cli, scans):
    command = "dialogue", "read", str(scans), "-o", "-"
    on_ray = subprocess.run(
        [sys.executable, "-m", "tridic", *command, "--cluster", "local"], capture_output=True, text=True
    )
    assert on_ray.stdout == cli(*command).out
    assert "Ray workers" in on_ray.stderr
