"""Every command and program in the docs runs, in the order of its page, and every link leads somewhere.

Only what lies outside is replaced: hub models by a tiny one, the translation engines by a loopback service, and the
servers' addresses by loopback.
"""

import os
import re
import runpy
import shlex
import subprocess
import threading
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
import uvicorn

from tridic.models.neural.encoders import network
from tridic.translation import engines, pipeline
from tridic.web import server
from tridic.web.guard import Access

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
INSTALLING = ("pip install ", "sudo apt install ")  # test_install.py and the Makefile do these.


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def steps(page):
    for language, block in re.findall(r"```(sh|python)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL):
        lines = [block] if language == "python" else map(str.strip, block.replace("\\\n", " ").splitlines())
        yield from ((language, line) for line in lines if line and not line.startswith(INSTALLING))


def use_as_people_would(client):
    """What the docs leave to the browser: two people label the same rows, or one corrects a row."""
    if client.get("/v1/task").status_code == 404:
        upload = "/v1/uploads/" + client.post("/v1/uploads", files={"file": Path("test.csv").read_bytes()}).json()["id"]
        while client.get(upload).json()["stage"] not in ("done", "failed"):
            threading.Event().wait(0.05)
        client.put(f"{upload}/rows/0", json={"labeller": "Jana"}).raise_for_status()
        return
    state = client.post("/v1/question", json={"labeller": "Jana"}).json()
    for turn in range(6):
        reply = {"key": state["question"]["key"], "labels": {k: v[turn % 2] for k, v in state["choices"].items()}}
        for name in ("Petr", "Jana"):
            state = client.post("/v1/answer", json={"labeller": name, **reply}).raise_for_status().json()


@pytest.fixture
def ports(monkeypatch):
    """Servers run in the background until the test ends. The list has their ports."""
    started, listen = [], server.listen

    def run(app, listener, open_browser):
        started.append(listener.getsockname()[1])
        serving = uvicorn.Server(uvicorn.Config(app, log_level="warning"))
        thread = threading.Thread(target=serving.run, args=[[listener.dup()]])
        thread.start()
        running.callback(thread.join)
        running.callback(setattr, serving, "should_exit", True)
        if len(started) == 1 or app.title == "tridic label":
            with httpx.Client(base_url=f"http://127.0.0.1:{started[-1]}", timeout=120, trust_env=False) as client:
                use_as_people_would(client)

    monkeypatch.setattr(server, "listen", lambda access, port, or_any: listen(Access(), 0))
    monkeypatch.setattr(server, "run", run)
    monkeypatch.delenv("TRIDIC_TOKEN", raising=False)
    with ExitStack() as running:
        yield started


@pytest.fixture
def stand_ins(monkeypatch, service, tiny_encoder, make_classifier):
    fetch = network._fetch
    monkeypatch.setattr(
        network, "_fetch", lambda name, load: fetch(make_classifier() if "nli" in name else tiny_encoder, load)
    )

    def choose_engine(engine, languages, runner, **options):
        engines.choose_engine(engine, languages, runner, **options)  # Choosing checks the options, and sends nothing.
        return engines.choose_engine("libre", languages, runner, url=service)

    monkeypatch.setattr(pipeline, "choose_engine", choose_engine)
    monkeypatch.setattr("builtins.input", lambda prompt: "billing")


@pytest.fixture
def run_line(cli, ports, monkeypatch, tmp_path):
    def run(line):
        program, *arguments = shlex.split(os.path.expandvars(line), comments=True)
        if program == "tridic":
            briefly = ["--trials", "2"] if arguments[0] == "tune" else []
            finished = cli(*arguments, *briefly)
            assert finished.code == 0, f"{line}\n{finished.err}"
        elif program == "curl":
            here = ["--connect-to", f"::127.0.0.1:{ports[-1]}", "--noproxy", "*", "--fail-with-body"]
            subprocess.run([program, *here, *arguments], check=True, timeout=120)
        elif program == "export":
            name = arguments[0].partition("=")[0]
            monkeypatch.setenv(name, subprocess.check_output(["sh", "-c", f"{line}; printf %s ${name}"], text=True))
        else:
            assert [program, *arguments] == ["python", "-m", "tridic.books.starter"], f"no way to run: {line}"
            monkeypatch.setattr("tridic.books.starter.MODEL_FILE", tmp_path / "starter.tridic")
            runpy.run_module(arguments[1])

    return run


# tests/test_cluster.py runs that page's command, on its cluster.
@pytest.mark.parametrize(
    "page", [page for page in PAGES if list(steps(page)) and page.name != "cluster.md"], ids=lambda page: page.name
)
def test_runs_as_written(page, folder, stand_ins, run_line):
    before = {path: path.stat().st_mtime_ns for path in folder.parent.rglob("*")}
    for language, step in steps(page):
        exec(step, {}) if language == "python" else run_line(step)
    assert {path: path.stat().st_mtime_ns for path in folder.parent.rglob("*")} != before
