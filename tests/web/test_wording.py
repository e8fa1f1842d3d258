"""What the Czech page says of a wrong file is Czech, and names no option or command."""

import gzip
import io
import re
import time
import zipfile

import pytest

from tridic.web.serving_app import create_serving_app

CZECH = {"Accept-Language": "cs"}
NOT_FOR_THE_PAGE = re.compile(
    r"(?i)(?<![\w.])(the|is|are|not|of|in|or|and|has|with|file|line|column|row|cannot|expect\w*|invalid|error)(?![\w.])"
    r"|(?<!\w)--?[a-z]|`tridic|pip install|tridic-upload"
)


def zipped(name):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(name, "x")
    return content.getvalue()


WRONG_FILES = {
    "prazdny.csv": b"",
    "hlavicka.csv": "Název;Autor\n".encode(),
    "ceny.csv": b"cena,kusy\n1,2\n",
    "uvozovky.csv": 'Název,Autor\n"Babička,Němcová\nMáj,Mácha\n'.encode(),
    "navic.csv": "Název,Autor\nMáj,Mácha\nBabička,Němcová,1855,Praha\nKytice,Erben\n".encode(),
    "dvakrat.csv": "Název,Název\nMáj,Kytice\n".encode(),
    "stary.csv": "Název;Autor\nŽlutý kůň;Šťastný Jiří\n".encode("cp1250"),
    "smes.csv": "Název\n".encode() + "Žlutý kůň\n".encode() * 50 + "Žlutý kůň\n".encode("cp1250"),
    "binarni.csv": bytes(range(256)) * 8,
    "useknuty.csv.gz": gzip.compress("Název\nMáj\n".encode() * 99)[:-12],
    "useknuty.xlsx": zipped("xl/workbook.xml")[:40],
    "rozbity.xlsx": zipped("xl/workbook.xml"),
    "heslo.xlsx": b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(2000),
    "archiv.zip": zipped("knihy.csv"),
    "dopis.docx": zipped("word/document.xml"),
    "rozbity.parquet": b"PAR1" + bytes(50) + b"PAR1",
    "rozbity.json": '[{"Název": "Máj"}, {"Název": }]'.encode(),
    "cisla.jsonl": b"1\n2\n",
    "useknuty.xml": "<SHOP><SHOPITEM><PRODUCTNAME>Máj</PRODUCTNAME></SHOPITEM><SHOPITEM><PRO".encode(),
    "zkrizeny.xml": b"<SHOP><SHOPITEM><PRODUCTNAME>a</SHOPITEM></PRODUCTNAME></SHOP>",
    "faktura.xml": b"<faktura><castka>1</castka></faktura>",
    "hledani.html": b"<html><body><p>Nic</p></body></html>",
    "rozbity.mrc": b"00100nam a2200049 a 4500245" + bytes(40),
    "rozbity.pdf": b"%PDF-1.4\n1 0 obj",
    "rozbity.png": b"\x89PNG\r\n\x1a\n" + bytes(40),
    "program.exe": b"MZ" + bytes(200),
}


def said_of(client, name):
    status = client.post("/v1/uploads", files={"file": (name, WRONG_FILES[name])}, headers=CZECH).json()
    while status["stage"] not in ("done", "failed"):
        time.sleep(0.02)
        status = client.get(f"/v1/uploads/{status['id']}", headers=CZECH).json()
    return " ".join(filter(None, [status["problem"], *status["notes"]]))


def not_czech(said):
    return {name: text for name, text in said.items() if NOT_FOR_THE_PAGE.search(text)}


def test_wrong_files_for_the_starter(books):
    said = {name: said_of(books, name) for name in WRONG_FILES}
    assert not_czech(said) == {}
    assert [name for name, text in said.items() if not text] == []


def test_wrong_files_for_a_model_of_dialogues(serve, acts, tmp_path):
    client = serve(create_serving_app(acts, tmp_path / "db"))
    assert not_czech({name: said_of(client, name) for name in WRONG_FILES}) == {}


@pytest.mark.parametrize("start", ["column", "names"])
def test_wrong_files_for_a_new_task(serve, topics, tmp_path, start):
    client = serve(create_serving_app(topics, tmp_path / "db", home=tmp_path))
    form = {"name": "x", "start": start, "text": "Název", "label": "Autor", "classes": "q1\nq2"}
    answers = {
        file[0]: client.post("/v1/tasks", files={"file": file}, data=form, headers=CZECH)
        for file in WRONG_FILES.items()
    }
    assert not_czech({name: answer.json()["detail"] for name, answer in answers.items() if answer.is_error}) == {}


def test_a_failing_database_is_not_blamed_on_the_file(serve, topics, tmp_path):
    client = serve(create_serving_app(topics, tmp_path / "db"))
    (tmp_path / "db").mkdir()
    answer = client.post("/v1/predict/file", files={"file": ("a.csv", b"text\napple\n")}, headers=CZECH)
    assert answer.status_code == 503 and "soubor je v pořádku" in answer.json()["detail"]


def test_a_posted_file_s_explanations_are_czech(serve, topics, tmp_path):
    client = serve(create_serving_app(topics, tmp_path / "db"))
    answer = client.post("/v1/predict/file", files={"file": ("a.csv", b"text\nzzz qqq\n")}, headers=CZECH)
    assert answer.json()["rows"][0]["topic_explanation"].startswith("Nepodobá se trénovacím řádkům")
