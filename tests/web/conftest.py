import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import count, product
from pathlib import Path

import httpx
import polars as pl
import pytest
import uvicorn

import tridic
from tridic.books.starter import load_starter
from tridic.web.guard import Access
from tridic.web.server import listen
from tridic.web.serving_app import create_serving_app

AXE = Path(sys.prefix, "axe.min.js")  # The Makefile fetches it.
AUDIT = """async () => (await axe.run({ resultTypes: ["violations"] })).violations
    .filter(({ impact }) => ["serious", "critical"].includes(impact))
    .map(({ id, nodes }) => `${id}: ${nodes[0].html}`)"""
DROP = """([name, bytes]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    document.body.dispatchEvent(Object.assign(new Event("drop", { bubbles: true }), { dataTransfer }));
}"""
FIREFOX_CALLS_NOBODY = dict.fromkeys(
    [
        "app.normandy.enabled",
        "app.update.enabled",
        "browser.region.update.enabled",
        "datareporting.healthreport.uploadEnabled",
        "media.gmp-manager.updateEnabled",
        "network.captive-portal-service.enabled",
        "network.connectivity-service.enabled",
        "network.proxy.allow_bypass",
        "network.proxy.failover_direct",
        "dom.push.connection.enabled",
        "toolkit.telemetry.enabled",
        "toolkit.telemetry.unified",
    ],
    False,
) | {"network.trr.mode": 5, "network.dns.disablePrefetch": True, "network.dns.forceResolve": "127.0.0.1"}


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


def pytest_configure(config):
    config.addinivalue_line("markers", "main_flow: runs in Firefox too; `make test-browsers` runs every flow there")
    config.addinivalue_line("markers", "side_flow: runs only in `make test-browsers`")


def pytest_generate_tests(metafunc):
    if "browser_name" in metafunc.fixturenames:
        marked, names = metafunc.definition.get_closest_marker, ["chromium", "firefox"]
        if not (marked("main_flow") or os.environ.get("TRIDIC_ALL_BROWSERS")):
            left_out = pytest.mark.skipif(bool(marked("side_flow")), reason="`make test-browsers` runs it")
            names = [pytest.param("chromium", marks=left_out)]
        metafunc.parametrize("browser_name", names)


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def launch(downloads):
    """Start a browser when it is first wanted. Its proxy is a closed port, so it reaches nothing but loopback."""
    from playwright.sync_api import expect, sync_playwright

    @cache
    def start(name):
        program = shutil.which(f"{name}-esr") or shutil.which(name)
        if program is None:
            pytest.skip(f"{name} is not installed")
        port = closed.getsockname()[1]
        if name == "chromium":
            no_lookups = "--host-resolver-rules=MAP * 127.0.0.1"
            return playwright.chromium.launch(
                executable_path=program, args=[f"--proxy-server=127.0.0.1:{port}", no_lookups]
            )
        proxy = {"type": 1, "http": "127.0.0.1", "http_port": port, "ssl": "127.0.0.1", "ssl_port": port}
        preferences = FIREFOX_CALLS_NOBODY | {f"network.proxy.{key}": value for key, value in proxy.items()}
        return playwright.firefox.launch(
            channel="moz-firefox", executable_path=program, firefox_user_prefs=preferences, downloads_path=downloads
        )

    expect.set_options(timeout=90_000)
    with socket.socket() as closed, sync_playwright() as playwright:
        closed.bind(("127.0.0.1", 0))
        yield start


class Visitor:
    """A person at a page. Anything that it does not have is Playwright's page's."""

    def __init__(self, page, downloads, pictures):
        self.page, self._downloads, self._pictures = page, downloads, pictures

    def __getattr__(self, name):
        return getattr(self.page, name)

    def button(self, name):
        return self.page.get_by_role("button", name=name)

    def answer(self, text):
        """In the dialog that is open."""
        self.page.locator("dialog input").fill(text)
        self.page.keyboard.press("Enter")

    def drop(self, name, content):
        self.page.locator("#start:visible, #results:visible").wait_for()
        self.page.evaluate(DROP, [name, list(content.encode() if isinstance(content, str) else content)])

    def download(self, button=None):
        """The saved file. Firefox tells Playwright of no download that a script starts, so its folder is watched."""
        if button:
            button.click()
        for _ in range(1200):
            self.page.wait_for_timeout(50)
            files = [path for path in self._downloads.iterdir() if path.suffix in (".xlsx", ".xml")]
            if files and files[0].stat().st_size:
                return files[0].rename(Path(tempfile.mkdtemp(dir=self._downloads), files[0].name))
        pytest.fail("nothing was downloaded")

    def audit(self):
        """The page as it is now has no serious fault of accessibility, and does not slide sideways."""
        # In Firefox, Playwright takes a picture with a style sheet that the page's policy forbids.
        if (folder := os.environ.get("TRIDIC_SCREENSHOTS")) and self.context.browser.browser_type.name == "chromium":
            self.page.screenshot(path=Path(folder, next(self._pictures)))
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(AXE.read_text("utf-8"))
        assert self.page.evaluate(AUDIT) == []
        assert self.page.evaluate("document.documentElement.scrollWidth") <= self.page.viewport_size["width"]


@pytest.fixture
def visit(launch, downloads, browser_name, request):
    """Open a page, by default as Jana in Czech. A script error, a blocked resource or another host fails the test."""
    faults, pictures = [], (f"{request.node.name}-{number}.png" for number in count(1))

    def open_page(server, path="/", *, name="Jana", phone=False, locale="cs-CZ", **options):
        address = httpx.URL(getattr(server, "base_url", server))
        viewport = {"width": 360, "height": 740} if phone else {"width": 1366, "height": 768}
        context = launch(browser_name).new_context(locale=locale, viewport=viewport, has_touch=phone, **options)
        stack.callback(context.close)
        context.set_default_timeout(90_000)
        if name:
            context.add_init_script(f"location.host && localStorage.setItem('tridic.name', {name!r})")
        page, own = context.new_page(), (str(address), "blob:", "data:")
        # Firefox also reports a Failure, which the page catches and shows.
        page.on("pageerror", lambda error: error.name == "Failure" or faults.append(error))
        page.on("console", lambda line: re.search("Content.Security.Policy", line.text) and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.on("download", lambda file: file.path().rename(downloads / file.suggested_filename))
        page.goto(str(address.join(path)))
        return Visitor(page, downloads, pictures)

    with ExitStack() as stack:
        yield open_page
    assert faults == []
