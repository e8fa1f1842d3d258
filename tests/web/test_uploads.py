import io
import tempfile
import time
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from python_calamine import CalamineWorkbook

from tridic.books.classify.sorting import classify_books
from tridic.books.starter import load_starter
from tridic.labelling import LabelStore, export_labels
from tridic.web import uploads
from tridic.web.limits import Limits
from tridic.web.reading import Asked
from tridic.web.served import Served
from tridic.web.serving_app import create_serving_app

KATALOG = Path(__file__).parents[2] / "examples" / "katalog.csv"
SMALL = "Název;Kód\nFyzika pro gymnázia;007\nBabička;2\n=1+1;3\nFYZIKA PRO GYMNAZIA;4\n;5\n".encode()
FEED = "<SHOP><SHOPITEM><ITEM_ID>1</ITEM_ID><PRODUCTNAME>Chemie pro 8. ročník</PRODUCTNAME></SHOPITEM></SHOP>".encode()


def upload(client, content, name="katalog.csv"):
    status = client.post("/v1/uploads", files={"file": (name, content)}).json()
    while status["stage"] not in ("done", "failed"):
        time.sleep(0.02)
        status = client.get(f"/v1/uploads/{status['id']}").json()
    return f"/v1/uploads/{status['id']}"


def correct(client, path, number, **labels):
    return client.put(f"{path}/rows/{number}", json={"labeller": "Jana", "labels": labels})


def numbers(client, path, **filters):
    return [row["number"] for row in client.get(f"{path}/rows", params=filters).json()["rows"]]


def test_a_posted_file_gets_what_books_classify_gives(books):
    answer = books.post("/v1/predict/file", files={"file": ("katalog.csv", KATALOG.read_bytes())})
    assert answer.json()["rows"] == classify_books(KATALOG).to_dicts()


def test_a_feed_is_read(books):
    (row,) = books.post("/v1/predict/file", files={"file": ("feed.xml", FEED)}).json()["rows"]
    assert (row["id"], row["subject_predicted"]) == ("1", "Chemie")


def test_rows_are_filtered_searched_and_paged(books):
    path = upload(books, SMALL)
    assert numbers(books, path, label=["subject=Fyzika a geologie", "textbook=ano"]) == [0, 3]
    assert numbers(books, path, search="babicka") == [1]
    assert numbers(books, path, search="007 (") == []
    assert 4 in numbers(books, path, review=True)
    assert numbers(books, path, offset=1, limit=2) == [1, 2]
    assert numbers(books, path, label="subject=Fyzika a geologie", after=1) == [3]


def test_a_correction_is_stored_and_returns_with_a_sorted_file(books, corrections):
    answer = correct(books, upload(books, SMALL), 0, subject="Chemie").json()
    assert answer["summary"]["classes"]["subject"]["Chemie"] == 1
    stored = export_labels(corrections).select("Název", "Kód", "textbook", "subject", "labeller_id")
    assert stored.rows() == [("Fyzika pro gymnázia", "007", "ano", "Chemie", "Jana")]
    again = upload(books, "title,id\nBabička,2\nFyzika pro gymnázia,7\n".encode())
    rows = books.get(f"{again}/rows").json()["rows"]
    assert [(row["labels"]["subject"], row["checked_labels"]) for row in rows] == [(None, []), ("Chemie", ["subject"])]


def test_rows_of_one_title_keep_their_own_corrections(books):
    table = b"title,id\nMatematika,1\nMatematika,2\nMatematika,1\n,3\n,4\n"
    path = upload(books, table)
    for number, level in ((0, "Autoškola"), (1, "Střední škola"), (3, "1. stupeň ZŠ")):
        correct(books, path, number, subject="Chemie", level=level)
    for again in (path, upload(books, table)):
        levels = [row["labels"]["level"] for row in books.get(f"{again}/rows").json()["rows"]]
        assert levels == ["Autoškola", "Střední škola", "Autoškola", "1. stupeň ZŠ", None]


def test_a_correction_survives_a_new_price_but_not_another_isbn(books):
    def checked(isbn, price):
        path = upload(books, f"title,isbn,price\nMatematika,{isbn},{price}\n".encode())
        return path, books.get(path).json()["summary"]["checked"]

    correct(books, checked("9788020003584", 100)[0], 0, textbook="ne")
    assert (checked("80-200-0358-4", 120)[1], checked("9780306406157", 100)[1]) == (1, 0)


def test_subject_and_level_follow_textbook(books):
    path = upload(books, SMALL)
    assert correct(books, path, 0, textbook="ne").json()["row"]["labels"] == {
        "textbook": "ne",
        "subject": None,
        "level": None,
    }
    row = correct(books, path, 1, subject="Dějepis").json()["row"]
    assert (row["labels"]["textbook"], row["review"]) == ("ano", True)
    assert correct(books, path, 1, level="Střední škola").json()["row"]["checked"]
    assert correct(books, path, 4).json()["row"]["checked"]
    assert correct(books, path, 1, subject="Astrologie").status_code == 422
    assert correct(books, path, 5).status_code == 404


def test_downloads_hold_the_corrections_and_text_stays_text(books, tmp_path, cli):
    path = upload(books, SMALL, 'můj "katalog".csv')
    correct(books, path, 2, subject="Informatika", level="Střední škola")
    for url, row, column in ((f"{path}/download", 4, "subject_predicted"), ("/v1/corrections", 2, "subject")):
        sheet = openpyxl.load_workbook(io.BytesIO(books.get(url).content)).active
        cells = {head.value: cell for head, cell in zip(sheet[1], sheet[row], strict=True)}
        assert (cells["Název"].value, cells["Název"].data_type, cells[column].value) == ("=1+1", "s", "Informatika")
    (tmp_path / "checked.xlsx").write_bytes(books.get(f"{path}/download").content)
    assert classify_books(["=1+1"], known=tmp_path / "checked.xlsx")["subject_predicted"].item() == "Informatika"


def test_a_downloaded_workbook_can_be_dropped_again_and_keeps_its_columns(books):
    workbook = books.get(f"{upload(books, SMALL)}/download").content
    answer = books.post("/v1/predict/file", files={"file": ("again.xlsx", workbook)})
    assert answer.status_code == 200, answer.text
    row = answer.json()["rows"][0]
    assert (row["subject_predicted"], row["known"]) == ("Fyzika a geologie", False) and "subject_predicted_2" not in row


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("prices.csv", b"cena,kusy\n1,2\n", "prices.csv has no column of titles"),
        ("../../cut.xml", FEED[:50], "cut.xml"),
        ("photo.jpg", b"\xff\xd8\xff", "this model reads tables"),
        ("-", b"", "empty"),
    ],
)
def test_a_bad_file_is_named_without_the_server_s_paths(books, name, content, cause):
    answer = books.post("/v1/predict/file", files={"file": (name, content)})
    assert answer.status_code == 422 and cause in answer.json()["detail"]
    assert tempfile.gettempdir() not in answer.json()["detail"]


def test_a_file_of_no_rows_gives_no_rows(books):
    assert books.post("/v1/predict/file", files={"file": ("a.csv", b"title,author\n")}).json() == {"rows": []}


def test_nothing_of_an_upload_stays_on_disk(books, tmp_path, monkeypatch, corrections):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    path, _ = upload(books, SMALL), upload(books, b"no,titles\n1,2\n")
    assert books.get(f"{path}/download").status_code == 200
    assert list(tmp_path.iterdir()) == [] and not corrections.exists()
    assert books.delete(path).status_code == 204
    assert books.get(f"{path}/rows").status_code == 404


def test_a_cancelled_file_stops_and_old_ones_are_forgotten(tmp_path, monkeypatch):
    kept = uploads.Uploads(Served(load_starter()), LabelStore(tmp_path / "db"), Limits())
    try:
        large = kept.add(io.BytesIO(b"title\n" + b"Fyzika pro 6. rocnik\n" * 900_000), "large.csv", Asked())
        while large.step.stage == "waiting":
            time.sleep(0.01)
        kept.forget(large)
        small = kept.add(io.BytesIO(SMALL), "small.csv", Asked())
        small.finished.result()
        assert large.review is None and kept.get(small.id).review.summary()["rows"] == 5
        monkeypatch.setattr(uploads, "KEPT_SECONDS", 0)
        kept.forget_old()
        with pytest.raises(Exception, match="no such upload"):
            kept.get(small.id)
    finally:
        kept.close()


def test_any_other_model_marks_rows_by_precision(serve, topics, tmp_path):
    client = serve(create_serving_app(topics, tmp_path / "db", precision=0.9))
    table = pl.DataFrame({"text": ["apple plum", "zzz", "goal match"]})
    path = upload(client, table.write_csv().encode())
    assert (
        client.get(f"{path}/download?format=json").json()["rows"]
        == topics.predict(table, explain=True, precision=0.9).to_dicts()
    )
    assert numbers(client, path, review=True) == [1]
    assert correct(client, path, 1).json()["summary"]["to_review"] == 0


@pytest.mark.parametrize("last", ["Fyzika pro gymnázia;007", "Zeměpis světa;x"])
def test_a_long_posted_file_finds_a_correction_in_its_last_row_and_carries_the_others(books, last):
    correct(books, upload(books, SMALL), 0, subject="Chemie").raise_for_status()
    item = "<SHOPITEM><PRODUCTNAME>{}</PRODUCTNAME><ITEM_ID>{}</ITEM_ID></SHOPITEM>".format
    items = [*(item("Babička", f"b{row}") for row in range(20_001)), item(*last.split(";"))]
    answer = books.post("/v1/predict/file?format=xlsx", files={"file": ("a.xml", f"<SHOP>{''.join(items)}</SHOP>")})
    sheets = CalamineWorkbook.from_filelike(io.BytesIO(answer.content))
    header, *rows = sheets.get_sheet_by_name("Knihy", load_merged_cells=False).to_python()
    ending, is_checked = dict(zip(header, rows[-1], strict=True)), last.endswith("007")
    assert [row[header.index("id")] for row in rows[:-1]] == [f"b{row}" for row in range(20_001)]
    assert (ending["subject_predicted"] == "Chemie", ending.get("known")) == (is_checked, is_checked or None)
    carried = sheets.get_sheet_by_name("_tridic", load_merged_cells=False).to_python()
    assert ("Fyzika pro gymnázia" in str(carried)) != is_checked


@pytest.mark.parametrize("content", [SMALL, "Název;reason\nFyzika pro gymnázia;stará\n".encode()])
def test_a_posted_file_gets_what_the_page_downloads_with_and_without_corrections(books, content):
    path = upload(books, content)
    for _ in range(2):
        posted = books.post("/v1/predict/file", files={"file": ("katalog.csv", content)})
        assert posted.json() == books.get(f"{path}/download", params={"format": "json"}).json()
        correct(books, path, 0, subject="Chemie").raise_for_status()
    assert "Chemie" in posted.json()["rows"][0].values()
