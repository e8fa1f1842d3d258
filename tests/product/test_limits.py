"""Files far past each stated limit are refused in one line, by a process that has little memory and time."""

import gzip
import resource
import struct
import subprocess
import sys
import zipfile
import zlib
from pathlib import Path

import pytest
import xlsxwriter

MEMORY = 1500 << 20
CPU_SECONDS = 60
MB = 1 << 20
PREDICT, CLASSIFY, READ = "predict books.tridic FILE", "books classify FILE", "dialogue read FILE"


def text(*parts):
    return lambda path: path.write_text("".join(part * times for part, times in parts))


def gzip_of_8_gb(path):
    path.write_bytes(gzip.compress(b"title\n") + gzip.compress(b"aaaaaaaaaaaaaaa\n" * MB) * 512)


def archive_of_2_gb(member):
    def write(path):
        """The entry is only declared so large: a refusal must come before any of it is read."""
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(member, b" " * MB)
            archive.getinfo(member).file_size = 2000 * MB

    return write


def workbook_with_a_far_cell(path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["title", "Chemie"])
        sheet.write(1_048_575, 16_383, "x")


def png_of_side(side):
    def chunk(kind, content):
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    def write(path):
        header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 1, 0, 0, 0, 0))
        pixels = chunk(b"IDAT", zlib.compress(bytes(side * (side // 8 + 1)), 1))
        path.write_bytes(b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b""))

    return write


def nested_entities(path):
    entities = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(10))
    item = "<SHOPITEM><PRODUCTNAME>&e10;</PRODUCTNAME></SHOPITEM>"
    path.write_text(f'<!DOCTYPE SHOP [<!ENTITY e0 "kniha">{entities}]><SHOP>{item}</SHOP>')


def many_classes(path):
    path.write_text("text,label\n" + "".join(f"kniha číslo {row},{row}\n" for row in range(200_000)), "utf-8")


CASES = {
    "cell.csv": (text(("title\n", 1), ("a", 30 * MB)), PREDICT, "over 10 MB"),
    "quote.csv": (text(('id,title\n1,"a\n', 1), ("2,Chemie\n", 12 * MB)), PREDICT, "quote"),
    "record.jsonl": (text(('{"title": "', 1), ("a", 100 * MB)), PREDICT, "limit of 50 MB"),
    "nested.jsonl": (text(('{"title": ', 1), ("[", MB)), PREDICT, "nested too deeply"),
    "columns.csv": (text(("title", 1), (",c", 100_000), ("\nChemie", 1), (",1", 100_000)), PREDICT, "16,384 columns"),
    "packed.csv.gz": (gzip_of_8_gb, "train FILE --label title", "400 times"),
    "packed.xlsx": (archive_of_2_gb("xl/workbook.xml"), PREDICT, "400 times"),
    "spread.xlsx": (workbook_with_a_far_cell, PREDICT, "100,000,000 cells"),
    "packed.tridic": (archive_of_2_gb("tridic.json"), "predict FILE test.csv", "past the limit"),
    "classes.csv": (many_classes, "train FILE --label label", "100,000 classes"),
    "deep.xml": (text(("<SHOP><SHOPITEM>", 1), ("<a>", MB)), CLASSIFY, "limit of 256"),
    "entities.xml": (nested_entities, CLASSIFY, "entit"),
    "record.xml": (text(("<SHOP><SHOPITEM>", 1), ("<a>Chemie pro gymnázia</a>", 3 * MB)), CLASSIFY, "32 MB"),
    "page.html": (text(("<html>", 1), ("<p>Chemie</p>", 5 * MB)), CLASSIFY, "limit of 32 MB"),
    "large.png": (png_of_side(13_000), READ, "150 million pixels"),
    "huge.png": (png_of_side(30_000), READ, "150 million pixels"),
    "packed.docx": (archive_of_2_gb("word/document.xml"), READ, "over 500 MB"),
}


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))


@pytest.mark.parametrize("name", CASES)
def test_past_a_limit(folder, name, monkeypatch):
    write, command, cause = CASES[name]
    write(Path(name))
    for threads in ("TRIDIC_THREADS", "POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS"):  # Each has its stack and buffers.
        monkeypatch.setenv(threads, "2")
    arguments = [*command.replace("FILE", name).split(), "-o", "out.csv"]
    run = subprocess.run([sys.executable, "-m", "tridic", *arguments], preexec_fn=cap, capture_output=True, text=True)
    Path(name).unlink()
    assert (run.returncode, "Traceback" in run.stderr, Path("out.csv").exists()) == (3, False, False), run.stderr
    assert cause in run.stderr.splitlines()[-1]
