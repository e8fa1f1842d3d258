"""The ten classification tasks, and what the benchmarks of the linear models share."""

import argparse
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import tridic

TRIDIC = Path(sys.executable).with_name("tridic")
_MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""

BOOK = {"text": ["title", "subtitle"], "names": ["authors", "publisher"], "group": "series"}
TURNS = {"text": ["text"], "group": "dialogue"}


@dataclass
class Task:
    name: str
    folder: str
    label: str = "label"
    roles: dict = field(default_factory=lambda: {"text": ["text"]})
    fasttext_epochs: int = 25

    @property
    def fields(self):
        return self.roles["text"] + self.roles.get("names", [])

    def read(self, data, part):
        return tridic.read_table(data / self.folder / f"{part}.csv.gz")


TASKS = [
    Task("textbooks_it subject", "textbooks_it", "subject", BOOK),
    Task("textbooks_it level", "textbooks_it", "level", BOOK),
    Task("blurbs_de", "blurbs_de", "genre", {"text": ["title", "description"], "names": ["authors"]}),
    Task("banking77", "banking77"),
    Task("ag_news", "ag_news"),
    Task("facebook_cs", "facebook_cs"),
    Task("sib200_cs", "sib200_cs"),
    Task("maptask", "maptask", "act", TURNS),
    Task("oasis", "oasis", "act", TURNS),
    Task("swda", "swda", "act", TURNS, fasttext_epochs=5),
]


def argument_parser(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=Path(__file__).resolve().parents[2] / "shared" / "data")
    return parser


def quickest(work, repeats):
    """The result of `work`, and the least seconds that it took."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
    return result, min(times)


def run_command(*command):
    """The seconds and the peak megabytes of a whole command."""
    # A child counts its parent's memory at the fork as its own, so a small process starts it.
    run = subprocess.run([sys.executable, "-c", _MEASURE, *map(str, command)], capture_output=True, text=True)
    if run.returncode:
        raise RuntimeError(run.stderr)
    return tuple(map(float, run.stdout.split()))


@contextmanager
def server(*arguments, folder):
    """Yields the port, which is added to the command, and the process."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([sys.executable, *arguments, str(port)], cwd=folder, stderr=subprocess.DEVNULL) as process:
        try:
            for _ in range(600):
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            yield port, process
        finally:
            process.terminate()


def print_table(header, rows):
    for row in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print(flush=True)
