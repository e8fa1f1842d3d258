"""Time and memory of calls to a tridic server, which is started here on loopback."""

import re
from functools import partial
from pathlib import Path

import httpx
from tasks import quickest, server


def time_served(command, call):
    """The seconds that `call` takes with a client of `command`, and the server's peak megabytes."""
    with (
        server("-m", "tridic", *command.split(), "--port", folder=Path.cwd()) as (port, process),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=600, trust_env=False) as client,
    ):
        client.get("/healthz")
        return quickest(partial(call, client), 1)[1], peak_megabytes(process.pid)


def upload(name, client, output="json"):
    with (
        open(name, "rb") as file,
        client.stream("POST", f"/v1/predict/file?format={output}", files={"file": file}) as answer,
    ):
        for _ in answer.raise_for_status().iter_raw():
            pass


def peak_megabytes(process):
    """Of a running process and its children."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    own = int(found[1]) / 1024 if found else 0  # A child that has ended has none.
    children = [pid for file in Path(f"/proc/{process}/task").glob("*/children") for pid in file.read_text().split()]
    return own + sum(map(peak_megabytes, children))
