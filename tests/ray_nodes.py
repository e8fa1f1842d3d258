"""A real Ray head and worker, both on loopback."""

import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager

from tridic.runner import Runner

HOST = "127.0.0.2"  # Ray replaces 127.0.0.1 by the machine's outward address.
# `ray start`, less the server that calls outside hosts even with usage statistics off.
RAY_START = """
from ray.scripts.scripts import main
from tridic.ray_session import without_api_server
with without_api_server():
    main()
"""


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "Ray did not start"
        time.sleep(0.2)


@contextmanager
def head_and_worker():
    """Yields the cluster's address."""
    import ray

    with socket.create_server((HOST, 0)) as free:
        port = free.getsockname()[1]

    def head_listens():
        with socket.socket() as probe:
            return probe.connect_ex((HOST, port)) == 0

    with ExitStack() as running:
        folder = running.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))

        def start(*options):
            command = [sys.executable, "-c", RAY_START, "start", "--block", "--disable-usage-stats", "--num-cpus=1"]
            command += [f"--node-ip-address={HOST}", "--object-store-memory=200000000", *options]
            node = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            running.callback(node.wait, 60)
            running.callback(node.terminate)

        start("--head", f"--port={port}", "--include-dashboard=false", f"--temp-dir={folder}")
        wait_until(head_listens)
        start(f"--address={HOST}:{port}", "--min-worker-port=20000", "--max-worker-port=20100")
        running.callback(ray.shutdown)
        list(Runner(f"{HOST}:{port}").map(lambda: str, [1]))
        wait_until(lambda: ray.cluster_resources().get("CPU") == 2)
        yield f"{HOST}:{port}"
