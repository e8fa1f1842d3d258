"""Tests of the whole product: a folder of users' files, with a shop and a translation service on loopback."""

import runpy
import shutil
from pathlib import Path

import pytest

HERE = Path(__file__).parent
LOOPBACK = runpy.run_path(str(HERE / "loopback.py"))


@pytest.fixture(scope="session")
def _samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    runpy.run_path(str(HERE / "samples.py"))["write_samples"](folder)
    with LOOPBACK["shop"](folder / "shop") as shop:
        site = f"start = '{shop}/kniha/'\nbooks = '/kniha/\\d'\ndelay = 0\n"
        (folder / "shop.toml").write_text(site)
        yield folder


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
    with LOOPBACK["translation_service"]() as address:
        yield address
