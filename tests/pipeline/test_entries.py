"""Every way in leads through the one pipeline."""

import polars as pl
from fastapi.testclient import TestClient

from tridic.books import classify_books
from tridic.books.classify.summary import PREDICTED
from tridic.books.starter import MODEL_FILE, load_starter
from tridic.labelling import open_session
from tridic.tables import read_table, write_table
from tridic.web.serving_app import create_serving_app

AWKWARD = pl.DataFrame(
    [
        ("Karel Čapek", "Matematika pro 6. ročník", None, None),
        (None, "Jan Novák", None, "Učebnice fyziky pro gymnázia"),
        ("\u200b ", None, None, "Pracovní sešit"),
        ("Hravá", None, "chemie pro 8. ročník", None),
        ("Vražda na faře", "Christie, Agatha", None, "<p>Detektivní <b>román</b></p>"),
    ],
    ["Název (cs)", "Autor", "Podtitul", "Anotace"],
    orient="row",
)


def test_awkward_rows_get_the_same_labels_through_every_entry(cli, tmp_path):
    write_table(AWKWARD, data := tmp_path / "katalog.csv")
    starter, records = load_starter(), AWKWARD.to_dicts()
    assert cli("predict", MODEL_FILE, data, "-o", tmp_path / "predict.csv").code == 0
    assert cli("books", "classify", data, "-o", tmp_path / "classify.xlsx").code == 0
    with TestClient(create_serving_app(starter, tmp_path / "db"), base_url="http://127.0.0.1") as client:
        rows = client.post("/v1/predict", json={"rows": records}).json()["rows"]
        uploaded = client.post("/v1/predict/file", files={"file": ("katalog.csv", data.read_bytes())}).json()["rows"]
    tables = [
        read_table(tmp_path / "predict.csv"),
        read_table(tmp_path / "classify.xlsx"),
        starter.predict(AWKWARD),
        *map(pl.DataFrame, (rows, uploaded, [starter.predict_one(record) for record in records])),
    ]
    expected = classify_books(AWKWARD).select(PREDICTED).rows()
    assert [row[0] for row in expected] == ["ano", None, None, "ano", "ne"]
    for table in tables:
        assert table.select(PREDICTED).rows() == expected

    session = open_session(data, ["textbook", "subject", "level"], tmp_path / "labels.sqlite")
    questions = [session.question(name) for name in ("Jana", "Petr", "Eva", "Ota")]
    suggested = {one.fields["title"]: one.suggestions["textbook"][0].value for one in questions if one}
    assert suggested == {"Karel Čapek": "ano", "Hravá: chemie pro 8. ročník": "ano", "Vražda na faře": "ne"}
