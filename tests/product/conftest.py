"""Tests of the whole product: a folder of users' files, with a shop and a translation service on loopback."""

import runpy
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

HERE = Path(__file__).parent


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="session")
def _samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    runpy.run_path(str(HERE / "samples.py"))["write_samples"](folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=folder / "shop")) as shop:
        threading.Thread(target=shop.serve_forever, args=[0.01], daemon=True).start()
        site = f"start = 'http://127.0.0.1:{shop.server_port}/kniha/'\nbooks = '/kniha/\\d'\ndelay = 0\n"
        (folder / "shop.toml").write_text(site)
        yield folder
        shop.shutdown()


@pytest.fixture
def folder(_samples, tmp_path, monkeypatch):
    """The current folder, with a copy of the sample files."""
    shutil.copytree(_samples, tmp_path / "work")
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    return tmp_path / "work"


@pytest.fixture(scope="session")
def service():
    """The address of a stand-in for the translation services."""
    server = runpy.run_path(str(HERE.parent / "translation" / "stand_in.py"))["StandIn"]()
    yield server.url
    server.close()
