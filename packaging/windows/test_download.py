"""The folder as its user unpacks it. `make test-windows` runs this under Wine, which is set to Czech."""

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
