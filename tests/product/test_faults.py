"""A full disk, Ctrl-C, kill and kill -9 leave earlier files whole, and no half file that looks finished."""

import errno
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import tridic
from tridic.labelling import open_session

TRIDIC = [sys.executable, "-m", "tridic"]
WRITERS = [
    "train books.csv --label subject -o out.tridic",
    *(
        f"predict books.tridic reviews.csv --map title=text -o out.{end}"
        for end in ["csv", "csv.gz", "xlsx", "parquet", "jsonl"]
    ),
    "split reviews.csv -o out",
    "evaluate books.tridic test.csv --report out.html --suspects out.xlsx",
    "compare books.csv --label subject --repeats 1 --report out.html",
    "matrix --model books.tridic --data test.csv --report out.html",
    "ensemble books.tridic model.tridic --dev test.csv -o out.tridic",
    "tune books.csv --label subject --minutes 1 --trials 2 -o out.tridic",
    "agree anna.xlsx petr.xlsx --key key --label subject -o out.xlsx",
    "embed books.csv --text title -o out.vec",
    "export labels.sqlite -o out.xlsx",
    "books classify katalog.xlsx -o out.xlsx",
    "books classify feed.xml --categories kategorie.csv -o out.xml",
    "books import katalog.xlsx -o out.csv",
    "books clean katalog.xlsx --no-language --register registers -o out.csv",
    "books sheet katalog.xlsx -o out.xlsx",
    "books train oznaceno.xlsx -o out.tridic",
    "translate snli.csv --column premise --from en --to cs --engine libre --url SERVICE -o out.csv",
    "dialogue print oasis.csv --dpi 50 -o out",
    "dialogue read rozhovory --overlay drawn -o out.xlsx",
]
ROOM = 400  # Bytes that a file may grow to.
# The last moment at which a fault must still cost nothing: all is written, and nothing has taken its place yet.
KILLED_WHEN_WRITTEN = "import os; os.fsync = lambda _: os.kill(os.getpid(), 9); from tridic.cli import main; main()"


def files(folder):
    """Those that users see, and the hidden ones. A file that was replaced by an equal one has another inode."""
    found = {path: (path.stat().st_ino, path.read_bytes()) for path in folder.rglob("*") if path.is_file()}
    hidden = [path for path in found if any(part.startswith(".") for part in path.relative_to(folder).parts)]
    return {path: content for path, content in found.items() if path not in hidden}, hidden


def restore_ctrl_c():
    signal.signal(signal.SIGINT, signal.default_int_handler)


def fill_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, (ROOM, ROOM))


def on_a_full_disk(arguments):
    no_bytecode = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    run = subprocess.run([*TRIDIC, *arguments], preexec_fn=fill_disk, env=no_bytecode, capture_output=True, text=True)
    assert "Traceback" not in run.stderr
    assert run.stderr.splitlines()[-1].startswith("error: ")
    assert run.returncode == 3


@pytest.mark.parametrize("command", WRITERS)
def test_no_fault_touches_an_earlier_result(cli, folder, service, command, monkeypatch):
    arguments = command.replace("SERVICE", service).split()
    if "export" in command:
        session = open_session("tickets.csv", "team", "labels.sqlite")
        session.answer("Jana", session.question("Jana").key, {"team": "billing"})
    assert cli(*arguments).code == 0
    before, _ = files(folder)

    on_a_full_disk(arguments)
    assert files(folder) == (before, [])

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", lambda _: signal.default_int_handler(signal.SIGINT, None))
        interrupted = cli(*arguments)
    assert interrupted.code == 130
    assert files(folder) == (before, [])

    assert subprocess.run([sys.executable, "-c", KILLED_WHEN_WRITTEN, *arguments]).returncode == -signal.SIGKILL
    assert files(folder)[0] == before
    assert cli(*arguments).code == 0


def test_a_crawl_on_a_full_disk_goes_on_later(cli, folder):
    on_a_full_disk(["books", "crawl", "shop.toml", "-o", "saved"])
    assert cli("books", "crawl", "shop.toml", "-o", "saved").code == 0
    assert tridic.books.import_books("saved").height == 4


@pytest.mark.parametrize("command", ["split reviews.csv -o out", "books clean katalog.xlsx --require-isbn -o out.csv"])
def test_files_that_belong_together_are_replaced_together(cli, folder, command, monkeypatch):
    assert cli(*command.split()).code == 0
    before, room = files(folder), iter([True, False])

    def sync(_):
        if not next(room):
            raise OSError(errno.ENOSPC, "")

    monkeypatch.setattr(os, "fsync", sync)
    assert cli(*command.split()).code == 3
    assert files(folder) == before


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_a_signal_midway(folder, stop, code):
    Path("out.csv").write_text("earlier")
    before, _ = files(folder)
    command = [*TRIDIC, "predict", "books.tridic", "-", "-o", "out.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=restore_ctrl_c) as run:
        run.stdin.write(b"id,title\n")
        deadline = time.monotonic() + 60
        while not any(path.stat().st_size for path in folder.glob(".*.partial")):
            assert time.monotonic() < deadline
            run.stdin.write("1,Dějepis: pravěk\n".encode() * 50_000)
        run.send_signal(stop)
        assert b"Traceback" not in run.communicate(timeout=60)[1]  # The input ends too, as in a shell's pipeline.
    after, hidden = files(folder)
    assert (run.returncode, after, len(hidden)) == (code, before, stop == signal.SIGKILL)


def test_standard_output_by_name_is_not_replaced(folder):
    with open("log.csv", "w") as log:
        subprocess.run([*TRIDIC, "predict", "books.tridic", "test.csv", "-o", "/dev/stdout"], stdout=log, check=True)
        assert os.path.samestat(os.fstat(log.fileno()), os.stat("log.csv"))
    assert tridic.read_table("log.csv").height == 48


@pytest.mark.parametrize(
    "command", ["train books.csv --label subject", "split books.csv", "embed books.csv", "dialogue print oasis.csv"]
)
def test_only_a_table_can_go_to_standard_output(cli, folder, command):
    finished = cli(*command.split(), "-o", "-")
    assert (finished.code, Path("-").exists()) == (2, False)
    assert "standard output" in finished.err
