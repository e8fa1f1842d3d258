"""New environments outside the checkout, with the package read-only: the core alone, each extra alone, and all
at the lowest versions allowed.

These download gigabytes, so only `make test-install` runs them.
"""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from itertools import chain
from pathlib import Path

import httpx
import pytest
from packaging.requirements import Requirement

import tridic

pytestmark = pytest.mark.install

ROOT = Path(__file__).parents[2]
# Root may write to a read-only folder, unless it gives that right up.
AS_A_USER = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
CORE = [
    "books classify examples/katalog.csv -o out.xlsx",
    "train books.csv --label subject -o out.tridic",
    "predict out.tridic test.csv -o out.parquet",
    "evaluate out.tridic test.csv --report out.html",
    "books import feed.xml onix.xml library.mrc pages -o out.csv",
    "books clean katalog.xlsx -o out.csv",
]
EXTRAS = {
    "crawl": ["books crawl shop.toml -o saved"],
    "tune": ["tune books.csv --label subject --minutes 1 --trials 2 -o out.tridic"],
    "runtime": ["predict encoder.tridic test.csv -o out.csv"],
    "scan": [
        "dialogue print oasis.csv -o printed",
        "dialogue read printed --overlay drawn --split sentence -o out.csv",
    ],
    "cluster": ["predict books.tridic shards --cluster local -o out.csv"],
    "translate": [
        "translate pairs.csv --column premise --reference premise_cs --from en --to sk "
        "--engine libre --url {service} -o out.csv",
        "translate test.csv.gz --column premise --from en --to de --engine local:google-t5/t5-small -o out.csv",
    ],
    "embed": ["embed books.csv --text title -o out.vec"],
    "neural": [
        "train books.csv --label subject --model cnn -o out.tridic",
        "embed books.csv --text title -o out.vec",
        "train books.csv --label subject --model dual-cnn-gru --set word_vectors=out.vec -o out.tridic",
        "train books.csv --label subject --model transformer:{encoder} -o out.tridic",
        "train books.csv --label subject --model best:{encoder} -o out.tridic",
        "predict out.tridic test.csv -o out.csv",
    ],
}
# Those that lean most on what the libraries do.
TESTS_AT_THE_FLOORS = "tables books dialogue web translation evaluation models/test_contract.py --ignore-glob=*browser*"


class Environment:
    def __init__(self, folder):
        self.folder = folder
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)

    def install(self, *requirements):
        subprocess.run([self.folder / "bin/pip", "install", "-q", "--no-compile", *requirements], check=True)
        subprocess.run(["chmod", "-R", "a-w", *self.folder.glob("lib/*/site-packages/tridic")], check=True)

    def command(self, line):
        return [*AS_A_USER, self.folder / "bin/tridic", *line.split()]

    def run(self, line, **variables):
        return subprocess.run(self.command(line), capture_output=True, text=True, env=os.environ | variables)

    def check(self, lines):
        for line in lines:
            finished = self.run(line)
            assert finished.returncode == 0, f"{line}\n{finished.stderr}"
        assert not list(self.folder.glob("lib/*/site-packages/tridic/**/__pycache__"))


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", ROOT, "-w", folder], check=True)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def _core(wheel, tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("install") / "environment")
    environment.install(wheel)
    environment.folder.rename(environment.folder.with_name("pristine"))
    return environment


@pytest.fixture
def core(_core, monkeypatch):
    """Always at one path, so that the kernels are compiled only once."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(_core.folder.with_name("cache")))
    subprocess.run(["cp", "-al", _core.folder.with_name("pristine"), _core.folder], check=True)
    yield _core
    subprocess.run(["chmod", "-R", "u+w", *_core.folder.glob("lib/*/site-packages/tridic")], check=True)
    shutil.rmtree(_core.folder)


def test_the_core_from_a_wheel(core, folder):
    core.check(CORE)


def test_the_core_from_a_git_url(folder, tmp_path):
    environment = Environment(tmp_path / "environment")
    environment.install(f"git+{ROOT.as_uri()}")
    environment.check(CORE[:3])


def test_with_no_folder_for_compiled_kernels(core, folder):
    finished = core.run("predict books.tridic test.csv", XDG_CACHE_HOME="/proc/none", HOME="/proc/none")
    assert (finished.returncode, finished.stdout.count("\n")) == (0, 49), finished.stderr


@pytest.mark.parametrize("extra", EXTRAS)
def test_an_extra_alone(core, wheel, folder, extra, service, tiny_encoder):
    lines = [line.format(service=service, encoder=tiny_encoder) for line in EXTRAS[extra]]
    tridic.train("books.csv", "subject", text="title", model=f"transformer:{tiny_encoder}").save("encoder.tridic")
    lacking = core.run(lines[0])
    assert (lacking.returncode, f'pip install ".[{extra}]"' in lacking.stderr) == (4, True), lacking.stderr
    core.install(f"{wheel}[{extra}]", *(["torch==2.13.0"] if extra == "translate" else []))
    core.check(lines)


@pytest.mark.parametrize("line", ["serve", "label tickets.csv --label team"])
def test_the_web_extra_alone(core, wheel, folder, line):
    assert core.run(f"{line} --port 0").returncode == 4
    core.install(f"{wheel}[web]")
    with subprocess.Popen(core.command(f"{line} --port 0"), stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(found[0] for said in server.stderr if (found := re.search(r"http://\S+", said)))
            with httpx.Client(base_url=url, timeout=300, trust_env=False) as client:
                assert [client.get(path).status_code for path in ("", "docs")] == [200, 200]
                if line == "serve":
                    answer = client.post("v1/predict/file", files={"file": Path("feed.xml").read_bytes()})
                    assert answer.json()["rows"][0]["subject_predicted"] == "Fyzika a geologie"
                else:
                    assert client.post("v1/question", json={"labeller": "Jana"}).json()["question"]["fields"]
        finally:
            server.terminate()


def floors():
    """Each dependency, pinned to the lowest version that pyproject.toml allows."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = [lines for name, lines in project["optional-dependencies"].items() if not re.match("dev|bench", name)]
    for requirement in map(Requirement, chain(project["dependencies"], *extras)):
        if requirement.name != "tridic":
            lowest = [limit.version for limit in requirement.specifier if limit.operator == ">="]
            assert lowest, f"{requirement} has no floor"
            yield f"{requirement.name}=={lowest[0]}"


def test_everything_at_the_lowest_versions(wheel, folder, service, tiny_encoder, tmp_path):
    (tmp_path / "floors.txt").write_text("\n".join(floors()))
    lowest = Environment(tmp_path / "environment")
    lowest.install("--constraint", tmp_path / "floors.txt", f"{wheel}[all,dev]")
    tridic.train("books.csv", "subject", text="title", model=f"transformer:{tiny_encoder}").save("encoder.tridic")
    lowest.check(line.format(service=service, encoder=tiny_encoder) for line in chain(CORE, *EXTRAS.values()))
    pytest_there = [lowest.folder / "bin/python", "-m", "pytest", "-q", *TESTS_AT_THE_FLOORS.split()]
    subprocess.run(pytest_there, cwd=ROOT / "tests", check=True)
