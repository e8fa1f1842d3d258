import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tridic.web.served import Served
from tridic.web.serving_app import create_serving_app


@pytest.fixture
def client(serve, topics, tmp_path):
    return serve(create_serving_app(topics, tmp_path / "corrections.sqlite"))


def predict(client, rows, **options):
    return client.post("/v1/predict", json={"rows": rows, **options})


@pytest.mark.parametrize("options", [{}, {"top": 2, "explain": True, "precision": 0.9, "suffix": "_new"}])
@pytest.mark.parametrize("copies", [1, 100])
def test_the_answer_is_the_library_s(client, topics, options, copies):
    rows = [{"text": "apple pie"}, {"text": ""}, {"text": None}, {"text": "TENNIS\ncoach"}, {"text": "?"}] * copies
    assert predict(client, rows, **options).json()["rows"] == topics.predict(rows, **options).to_dicts()


def test_what_was_sent_comes_back_unchanged(client):
    rows = [{"id": "007", "Text ": "plum", "tags": [1, {"a": None}]}, {"id": 10**30, "Text ": 1984}, {"id": 1.5}]
    answered = predict(client, rows).json()["rows"]
    assert [{key: row[key] for key in sent} for row, sent in zip(answered, rows, strict=True)] == rows
    assert (answered[0]["topic_predicted"], answered[2]["topic_predicted"]) == ("fruit", None)
    assert predict(client, []).json() == {"rows": []}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ('{"rows": [{"txet": "a"}]}', "did you mean 'txet'"),
        ('{"rows": [{"text": "a", "topic_predicted": 1}]}', "already has a column"),
        ('{"rows": ["a"]}', "rows.0"),
        ('{"rows": [], "topp": 2}', "topp"),
        ('{"rows": [], "top": 0}', "top"),
        ('{"rows": [', "Invalid JSON"),
        (b'{"rows": [{"text": "k\xf9\xf2"}]}', "UTF-8"),
    ],
)
def test_a_bad_request_gets_one_line_with_the_cause(client, body, cause):
    answer = client.post("/v1/predict", content=body)
    assert answer.status_code == 422 and cause in answer.json()["detail"]


def test_an_option_in_the_url_is_not_silently_ignored(client):
    assert "in the body" in client.post("/v1/predict?top=2", json={"rows": []}).json()["detail"]


def test_requests_that_share_a_batch_get_their_own_rows_and_errors(client):
    def ask(number):
        row = {"id": number, "wrong" if number % 7 == 0 else "text": ("apple", "goal")[number % 2]}
        answer = predict(client, [row])
        return (
            answer.status_code
            if answer.is_error
            else [(row["id"], row["topic_predicted"]) for row in answer.json()["rows"]]
        )

    with ThreadPoolExecutor(16) as pool:
        answers = list(pool.map(ask, range(150)))
    assert answers == [422 if number % 7 == 0 else [(number, ("fruit", "sport")[number % 2])] for number in range(150)]


def test_a_request_s_turns_are_read_as_dialogues(serve, acts, turns, tmp_path):
    client = serve(create_serving_app(acts, tmp_path / "corrections.sqlite"))
    rows = turns.select(call="dialogue", speaker="speaker", utterance="text").to_dicts()
    assert predict(client, rows).json()["rows"] == acts.predict(rows).to_dicts()


def test_the_starter_reads_czech_headers_and_a_shop_s_html(books):
    plain = {"title": "Fyzika pro gymnázia", "description": "Učebnice optiky"}
    marked_up = {"Nazev": "Fyzika pro gymnázia", "Popis": '<p class="román">Učebnice <b>optiky</b></p>'}
    first, second = (list(predict(books, [row]).json()["rows"][0].items())[2:] for row in (plain, marked_up))
    assert first == second and dict(first)["subject_predicted"] == "Fyzika a geologie"


def test_the_model_and_the_server_describe_themselves(client, topics):
    facts = client.get("/v1/model").json()
    assert json.loads(json.dumps(topics.info())).items() <= facts.items()
    assert facts["limits"]["request_rows"] == 10_000
    assert client.get("/healthz").json() == {"status": "ok"}


@pytest.mark.parametrize(
    "rows",
    [
        [{"id": 10**30, "Text ": "apple \U0001f34f", "more": {"a": [1.5, None]}}],
        [{"text": 1984}, {"text": ["tennis", "coach"]}, {"text": None}, {"text": " "}, {"text": "a\0b"}],
    ],
)
def test_a_plain_call_needs_no_table_and_gets_the_same_bytes(client, rows, monkeypatch):
    expected = predict(client, rows, top=1)
    monkeypatch.setattr(Served, "predict_records", None)
    answer = predict(client, rows)
    assert (answer.content, answer.headers["content-type"]) == (expected.content, expected.headers["content-type"])
    assert client.post("/v1/predict", json={"rows": rows}, headers={"Origin": "http://other.test"}).status_code == 403
