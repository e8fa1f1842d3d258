"""Schemathesis makes requests from each app's OpenAPI description; none may get a 5xx."""

import time

import polars as pl
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error

from tridic.labelling import open_session
from tridic.web.labelling_app import create_labelling_app


def probe(client, make_real):
    """Half of the requests get a real id or key from `make_real`, or they would all end at "no such thing"."""
    schema = schemathesis.openapi.from_dict(client.get("/openapi.json").json())
    statuses = set()
    for operation in (found.ok() for found in schema.get_all_operations()):
        cases = st.one_of(operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode)

        @given(cases, st.booleans())
        @settings(max_examples=12, suppress_health_check=list(HealthCheck))
        def call(case, is_real):
            if is_real:
                make_real(case)
            statuses.add(case.call_and_validate(str(client.base_url), checks=[not_a_server_error]).status_code)

        call()
    return statuses


def test_serve_gives_no_server_error(books):
    status = books.post("/v1/uploads", files={"file": ("a.csv", b"title\nFyzika\nMaj\n")}).json()
    while books.get(f"/v1/uploads/{status['id']}").json()["stage"] != "done":
        time.sleep(0.02)

    def make_real(case):
        if "upload_id" in (case.path_parameters or {}) and case.method != "DELETE":
            case.path_parameters |= {"upload_id": status["id"], "number": 0}
        if isinstance(case.body, dict) and isinstance(case.body.get("rows"), list):
            case.body["rows"].append({"title": "Fyzika"})

    assert {200, 404, 422} <= probe(books, make_real)


def test_label_gives_no_server_error(serve, tmp_path):
    session = open_session(pl.DataFrame({"text": ["an apple", "a goal", "some rain"]}), "topic", tmp_path / "db")
    key = session.question("Jana").key

    def make_real(case):
        if isinstance(case.body, dict) and "key" in case.body:
            case.body |= {"key": key, "labels": {"topic": case.body["key"]}}

    assert {200, 422} <= probe(serve(create_labelling_app(session)), make_real)
