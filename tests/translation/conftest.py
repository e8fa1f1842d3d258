import runpy
from pathlib import Path

import polars as pl
import pytest

from tridic.translation import translate
from tridic.translation.engines import backoff

stand_in = runpy.run_path(str(Path(__file__).with_name("stand_in.py")))


@pytest.fixture
def key(monkeypatch):
    for name in "GOOGLE_TRANSLATE_API_KEY", "DEEPL_AUTH_KEY", "LIBRETRANSLATE_API_KEY":
        monkeypatch.setenv(name, stand_in["KEY"])
    for name in "GOOGLE_API_KEY", "DEEPL_API_KEY":
        monkeypatch.delenv(name, raising=False)
    return stand_in["KEY"]


@pytest.fixture
def server(key, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(backoff, "FIRST_WAIT", 0.001)
    monkeypatch.setattr(backoff, "LONGEST_WAIT", 0.01)
    server = stand_in["StandIn"]()
    yield server
    server.close()


@pytest.fixture
def http_error():
    return stand_in["HttpError"]


@pytest.fixture
def run(server):
    """Translate the columns of a small table, or one list of texts, through the stand-in."""

    def run(data, engine="deepl", column=None, **options):
        table = pl.DataFrame({"text": data} if isinstance(data, list) else data)
        url = server.url + ("/api/v2" if engine.startswith("lindat") else "")
        options = {"source": "en", "target": "cs", "url": url, **options}
        return translate(table, column or table.columns, engine=engine, **options)

    return run
