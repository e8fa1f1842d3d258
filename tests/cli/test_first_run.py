import subprocess
import sys

import pytest

from tridic.cli import first_run
from tridic.compiling import when_compiling


@pytest.fixture
def helpers(monkeypatch):
    """In place of compiling, a helper sleeps for a moment."""
    started, start = [], subprocess.Popen

    def start_sleeper(command, **streams):
        started.append((command[-1], start([sys.executable, "-c", "import time; time.sleep(0.2)"], **streams)))
        return started[-1][1]

    monkeypatch.setattr(subprocess, "Popen", start_sleeper)
    monkeypatch.setattr("os.cpu_count", lambda: 2)
    return started


@pytest.mark.parametrize(("command", "first", "exit_code"), [("train", "predicting", 0), ("predict", "learning", 3)])
def test_a_command_that_compiles_waits_for_its_helper_unless_it_fails(helpers, command, first, exit_code):
    with pytest.raises(SystemExit), first_run.compiling_ahead([command, "data.csv"]):
        when_compiling[-1]()
        sys.exit(exit_code)
    ((order, helper),) = helpers
    assert (order, helper.returncode == 0, when_compiling) == (first, exit_code == 0, [])
    assert helper.returncode is not None


def test_cleaning_books_starts_no_helper(helpers):
    with first_run.compiling_ahead(["books", "clean", "books.csv"]):
        when_compiling[-1]()
    assert helpers == []


def test_the_helper_runs():
    subprocess.run([sys.executable, "-P", "-m", first_run.__name__, "learning"], check=True, capture_output=True)
