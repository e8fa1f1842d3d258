"""A shop and a translation service on loopback, for the tests and the benchmarks."""

import runpy
import threading
from contextlib import closing, contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@contextmanager
def shop(folder):
    """Yields the address at which the folder's files are served."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@contextmanager
def translation_service():
    """Yields the address of a stand-in for all four services."""
    with closing(runpy.run_path(str(Path(__file__).parents[1] / "translation/stand_in.py"))["StandIn"]()) as server:
        yield server.url
