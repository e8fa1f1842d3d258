"""Working together on a file, teaching the model, and tasks of one's own."""

import io
import time
from pathlib import Path

import openpyxl
import polars as pl
import pytest

from tridic.books import classify_books
from tridic.books.starter import load_starter
from tridic.web.home import corrections_of, data_folder, find_database
from tridic.web.serving_app import create_serving_app

EXAMPLES = Path(__file__).parents[2] / "examples"
READERS = "Kód,Název,Cena\nB1,Čítanka pro 3. ročník,{0}\nB2,Čítanka pro 3. ročník,{0}\n"


def upload(client, content, name="katalog.csv", root="", **query):
    content = content.encode() if isinstance(content, str) else content
    status = client.post(f"{root}/v1/uploads", files={"file": (name, content)}, params=query).json()
    while status["stage"] not in ("done", "failed"):
        time.sleep(0.02)
        status = client.get(f"{root}/v1/uploads/{status['id']}").json()
    return f"{root}/v1/uploads/{status['id']}"


def rows(client, path, **filters):
    return client.get(f"{path}/rows", params=filters).json()["rows"]


def put(client, path, number, labels, labeller="Jana", **more):
    return client.put(f"{path}/rows/{number}", json={"labeller": labeller, "labels": labels, **more})


def test_two_people_keep_both_changes_and_a_clash_is_shown(books):
    jana, petr = upload(books, READERS.format(1)), upload(books, READERS.format(2))
    seen = rows(books, petr)[0]["revision"]
    put(books, jana, 0, {"subject": "Dějepis"})
    assert put(books, petr, 0, {"level": "Autoškola"}, "Petr", revision=seen).status_code == 200
    clash = put(books, petr, 0, {"subject": "Chemie"}, "Petr", revision=seen)
    assert (clash.status_code, clash.json()["detail"]) == (409, "Jana has meanwhile chosen “Dějepis”")
    row = rows(books, jana)[0]
    assert (row["labels"]["subject"], row["labels"]["level"]) == ("Dějepis", "Autoškola")
    assert put(books, petr, 0, {"subject": "Chemie"}, "Petr", revision=row["revision"]).status_code == 200


def test_a_retried_request_acts_once_and_a_row_goes_back_to_unchecked(books):
    path = upload(books, READERS.format(1))
    for labels, request in (
        ({"subject": "Dějepis"}, "first-request"),
        (None, "second-request"),
        ({"subject": "Dějepis"}, "first-request"),
    ):
        row = put(books, path, 0, labels, request=request).json()["row"]
    assert (row["labels"]["subject"], row["checked_labels"]) == ("Český jazyk a literatura", [])


def test_switching_a_textbook_off_and_on_brings_its_labels_back(books):
    path = upload(books, READERS.format(1))
    for labels in ({"subject": "Dějepis"}, {"textbook": "ne"}, {"textbook": "ano"}):
        row = put(books, path, 0, labels).json()["row"]
    assert list(row["labels"].values()) == ["ano", "Dějepis", "1. stupeň ZŠ"]
    assert row["checked_labels"] == ["textbook", "subject"]


def test_a_corrected_workbook_is_taken_in_once_and_the_database_serves_as_known(books, corrections):
    workbook = openpyxl.load_workbook(io.BytesIO(books.get(f"{upload(books, READERS.format(1))}/download").content))
    column = [cell.value for cell in workbook.active[1]].index("subject_predicted") + 1
    workbook.active.cell(3, column).value = "Chemie"
    workbook.save(saved := io.BytesIO())
    path = upload(books, saved.getvalue(), "opraveno.xlsx")
    assert "1 row is checked; 1 row was left alone" in " ".join(books.get(path).json()["notes"])
    week = pl.read_csv(READERS.format(9).encode())
    assert classify_books(week, known=corrections).select("subject_predicted", "known").row(1) == ("Chemie", True)
    put(books, path, 1, {"subject": "Zeměpis"})
    assert rows(books, upload(books, saved.getvalue(), "opraveno.xlsx"))[1]["labels"]["subject"] == "Zeměpis"


def test_counts_follow_the_filters_and_a_typed_record_gets_its_correction(books):
    path = upload(books, "Název\nFyzika pro gymnázia\nChemie pro gymnázia\nBabička\n")
    found = books.get(f"{path}/rows", params={"search": "gymnazia"}).json()
    assert found["classes"]["textbook"] == {"ano": 2}
    put(books, path, 0, {"subject": "Dějepis"})
    assert [row["number"] for row in rows(books, path, checked=True)] == [0]
    assert books.post("/v1/record", json={"title": "Fyzika pro gymnázia"}).json()["labels"]["subject"] == "Dějepis"


def test_a_file_can_be_read_by_chosen_columns_and_keeps_its_own_reason(books):
    content = "Co to je,reason\nFyzika pro gymnázia,dar\n"
    status = books.get(upload(books, content)).json()
    assert (status["stage"], status["columns"]) == ("failed", ["Co to je", "reason"])
    path = upload(books, content, map="title=Co to je")
    put(books, path, 0, {"subject": "Chemie"})
    (row,) = books.get(f"{path}/download?format=json").json()["rows"]
    assert (row["reason"], row["subject_predicted_2"]) == ("dar", "Chemie")


def test_a_feed_comes_back_with_the_checked_categories(books):
    item = "<ITEM_ID>1</ITEM_ID><PRODUCTNAME>Fyzika 67</PRODUCTNAME><CATEGORYTEXT>Knihy</CATEGORYTEXT>"
    path = upload(books, f"<SHOP><SHOPITEM>{item}</SHOPITEM></SHOP>", "feed.xml")
    put(books, path, 0, {"textbook": "ano", "subject": "Chemie", "level": "Autoškola"})
    assert (
        "Učebnice | Chemie</CATEGORYTEXT>"
        in books.get(f"{path}/feed", params={"category": "Učebnice | {subject}"}).text
    )


@pytest.fixture
def app(serve, tmp_path):
    return lambda: serve(create_serving_app(load_starter(), tmp_path / "checks.sqlite", teach=True, home=tmp_path))


def test_teaching_changes_the_answers_survives_a_restart_and_can_be_undone(app):
    def textbook(client):
        return client.post("/v1/predict", json={"rows": [{"title": "Voltík a vypínač"}]}).json()["rows"][0][
            "textbook_predicted"
        ]

    client = app()
    assert client.post("/v1/teaching").status_code == 422
    things = """baterie žárovka cívka motor zásuvka drát relé dioda magnet blesk jistič spínač rádio anténa lampa kabel
        zvonek budík dynamo turbína vařič mixér pračka lednice"""
    lines = [f"Voltík a {thing},ano,Technika a strojírenství,Střední škola" for thing in things.split()]
    upload(client, "\n".join(["title,textbook_predicted,subject_predicted,level_predicted", *lines]))
    path = upload(client, "title\nVoltík a vypínač\n")
    assert not client.post("/v1/teaching").json()["latest"]["is_tried"]
    latest = client.post("/v1/teaching/trial").json()["latest"]
    assert latest["checks"] == {"rows": 24, "before": 0, "after": 1}
    assert latest["unseen"]["before"] == 0 and latest["unseen"]["after"] > 0.8
    assert rows(client, path)[0]["labels"]["textbook"] == textbook(client) == textbook(app()) == "ano"
    assert client.delete("/v1/teaching").json()["latest"] is None
    assert rows(client, path)[0]["labels"]["textbook"] == textbook(client) == "ne"


@pytest.mark.parametrize("start", ["column", "names", "labelling"])
def test_a_task_of_one_s_own_answers_and_is_there_after_a_restart(app, start):
    client, file = app(), {"file": ("dotazy.csv", (EXAMPLES / "dotazy.csv").read_bytes())}
    outline = client.post("/v1/tasks/outline", files=file).json()
    assert [column["name"] for column in outline["columns"]] == ["dotaz", "oddělení"]
    own = {"label": "oddělení"} if start == "column" else {"label": "téma", "classes": "doprava\nplatba\nreklamace"}
    made = client.post("/v1/tasks", files=file, data={"name": "Dotazy", "start": start, "text": "dotaz", **own})
    root = f"/tasks/{made.json()['id']}"
    if start == "labelling":
        assert client.get(f"{root}/").headers["location"] == "label/"
        key = client.post(f"{root}/label/v1/question", json={"labeller": "Jana"}).json()["question"]["key"]
        client.post(f"{root}/label/v1/answer", json={"labeller": "Jana", "key": key, "labels": {"téma": "platba"}})
        assert client.post(f"{root}/label/v1/teaching").json()["latest"]["checks"]["rows"] == 1
    client = app()
    assert client.get("/v1/tasks").json()["tasks"] == [made.json()]
    (row,) = client.post(f"{root}/v1/predict", json={"rows": [{"dotaz": "Chci zboží reklamovat"}]}).json()["rows"]
    assert row[f"{own['label']}_predicted"] == "reklamace"
    assert client.delete(f"/v1/tasks/{made.json()['id']}").status_code == 204
    assert client.get(f"{root}/v1/model").status_code == 404


def test_a_task_that_cannot_be_learnt_leaves_nothing_behind(app, tmp_path):
    data = {"name": "x", "start": "column", "text": "text", "label": "team"}
    answer = app().post("/v1/tasks", files={"file": ("a.csv", b"text,team\na b,x\nc d,x\n")}, data=data)
    assert answer.status_code == 422 and "only one class" in answer.json()["detail"]
    assert list(tmp_path.glob("tasks/*")) == []


def test_corrections_are_found_wherever_the_server_starts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert corrections_of("starter") == data_folder() / "starter.corrections.sqlite"
    (old := tmp_path / "starter.corrections.sqlite").touch()
    assert corrections_of("starter").samefile(old)
    monkeypatch.chdir(tmp_path.parent)
    assert corrections_of("starter") == find_database(Path(old.name)) == old
