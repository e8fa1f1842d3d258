from dataclasses import dataclass

import pytest
from hypothesis import settings

from tridic.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@dataclass
class Finished:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capfd):
    """Run a tridic command in this process."""

    def run(*arguments):
        capfd.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Finished(stop.value.code or 0, *capfd.readouterr())

    return run


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TRIDIC_CACHE", str(tmp_path_factory.mktemp("cache")))
