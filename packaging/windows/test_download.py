"""The folder as its user unpacks it. `make test-windows` runs this under Wine, which is set to Czech."""

import _winapi
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import httpx

FOLDER = Path(sys.executable).parents[1]
LAUNCHER = "Spustit tridic.cmd"
AS_INSTALLED = {name: value for name, value in os.environ.items() if not name.startswith(("LANG", "LC_"))}


def run(*command):
    return subprocess.run(command, env=AS_INSTALLED, input=b"\r\n", capture_output=True, timeout=600)


def test_the_command_line_speaks_the_language_of_windows(tmp_path):
    finished = run(FOLDER / "tridic.cmd", "books", "classify", tmp_path / "žádný.csv", "-o", tmp_path / "out.xlsx")
    assert finished.returncode == 3
    assert finished.stderr.decode().startswith("chyba: ")
    assert "žádný.csv" in finished.stderr.decode()


def test_a_workbook_that_is_held_as_excel_holds_it_is_refused_at_once(tmp_path):
    (output := tmp_path / "roztříděno.xlsx").write_bytes(b"earlier")
    others_may_read, access = 1, _winapi.GENERIC_READ | _winapi.GENERIC_WRITE
    held = _winapi.CreateFile(str(output), access, others_may_read, 0, _winapi.OPEN_EXISTING, 0, 0)
    finished = run(FOLDER / "tridic.cmd", "books", "classify", FOLDER / "examples/katalog.csv", "-o", output)
    _winapi.CloseHandle(held)
    assert finished.stderr.decode().startswith(f"chyba: zavřete soubor {output}")
    assert output.read_bytes() == b"earlier"


def test_a_glob_is_read_as_one_table(tmp_path):
    for number in (1, 2):
        (tmp_path / f"část {number}.csv").write_text(f"Název\nFyzika {number}\n", "utf-8")
    finished = run(FOLDER / "tridic.cmd", "books", "classify", tmp_path / "část *.csv", "-o", "-")
    assert [line.partition(",")[0] for line in finished.stdout.decode().splitlines()] == [
        "Název",
        "Fyzika 1",
        "Fyzika 2",
    ]


def test_started_inside_the_zip_the_launcher_says_to_unpack_it(tmp_path):
    finished = run(shutil.copy(FOLDER / LAUNCHER, tmp_path))
    assert finished.returncode == 1
    assert b"Unpack the zip first" in finished.stdout


def test_the_launcher_opens_the_page(tmp_path):
    opened, browser = tmp_path / "opened.txt", tmp_path / "browser.cmd"
    browser.write_text(f'@echo %~1 > "{opened}"')
    command, environment = [FOLDER / LAUNCHER, "--port", "0"], AS_INSTALLED | {"BROWSER": str(browser)}
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stdin=subprocess.DEVNULL) as launcher:
        try:
            while not (opened.exists() and (url := opened.read_text().strip())):
                assert launcher.poll() is None
                time.sleep(0.2)
            with httpx.Client(base_url=url, timeout=600, trust_env=False) as client:
                assert "<html" in client.get("").text
                answer = client.post("v1/predict/file", files={"file": "Název\nFyzika pro 7. ročník ZŠ\n".encode()})
            assert answer.json()["rows"][0]["subject_predicted"] == "Fyzika a geologie"
        finally:
            launcher.kill()  # The server outlives it here, and ends with wine.sh.
