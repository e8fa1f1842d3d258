import re
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from itertools import product

import httpx
import polars as pl
import pytest
import uvicorn

import tridic
from tridic.books.starter import load_starter
from tridic.web.guard import Access
from tridic.web.server import listen
from tridic.web.serving_app import create_serving_app


@contextmanager
def _running(app):
    with listen(Access(), 0) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            with httpx.Client(
                base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=90, trust_env=False
            ) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def serve():
    """Run an app on loopback until the test ends; return a client for it."""
    with ExitStack() as stack:
        yield lambda app: stack.enter_context(_running(app))


@pytest.fixture(scope="session")
def corrections(tmp_path_factory):
    return tmp_path_factory.mktemp("served") / "corrections.sqlite"


@pytest.fixture(scope="session")
def _starter_server(corrections):
    with _running(create_serving_app(load_starter(), corrections, name="starter")) as client:
        yield client


@pytest.fixture
def books(_starter_server, corrections):
    """A client of the starter's server, with no corrections yet."""
    corrections.unlink(missing_ok=True)
    return _starter_server


@pytest.fixture(scope="session")
def topics():
    words = {"fruit": "apple pear plum cherry lemon", "sport": "goal match league coach tennis"}
    rows = [(" ".join(pair), topic) for topic, some in words.items() for pair in product(some.split(), repeat=2)]
    return tridic.train(pl.DataFrame(rows, ["text", "topic"], orient="row"), "topic")


@pytest.fixture(scope="session")
def turns():
    things = ["train", "meeting", "concert", "lesson", "match", "dinner", "film", "lecture"]
    script = [
        ("A", "Good morning, this is about the {}.", "greet"),
        ("B", "When does the {} start?", "ask"),
        ("A", "The {} starts at nine.", "tell"),
    ]
    rows = [(thing, speaker, text.format(thing), act) for thing in things for speaker, text, act in script]
    return pl.DataFrame(rows, ["dialogue", "speaker", "text", "act"], orient="row")


@pytest.fixture(scope="session")
def acts(turns):
    """Its text column is named like a column of `dialogue read` that holds something else."""
    table = turns.rename({"text": "utterance", "dialogue": "call"})
    return tridic.train(table, "act", text="utterance", dialogue="call", speaker="speaker")


@pytest.fixture
def command(tmp_path):
    """Start a serving command in a process of its own; return the process and its URL."""
    processes = []

    def start(*arguments):
        line = [sys.executable, "-m", "tridic", *map(str, arguments), "--port", "0"]
        processes.append(subprocess.Popen(line, cwd=tmp_path, stderr=subprocess.PIPE, text=True))
        said = ""
        while not (url := re.search(r"http://\S+", said)):
            more = processes[-1].stderr.readline()
            assert more, said
            said += more
        return processes[-1], url[0]

    yield start
    for process in processes:
        process.kill()
        process.communicate()
