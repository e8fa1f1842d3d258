"""The docs' commands are ones that tridic takes, their links lead somewhere, and the first-use pages run as written."""

import re
import shlex
import shutil
from pathlib import Path

import pytest
import typer

from tridic.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
ON_THE_EXAMPLES = ["README.md", "docs/classifying.md", "docs/library.md", "docs/rychly-start.md"]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def commands(page):
    lines = (line.strip() for block in blocks(page, "sh") for line in block.replace("\\\n", " ").splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("tridic ")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse(page):
    for arguments in commands(page):
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[arguments.pop(0)]
        assert command.make_context("tridic", arguments).params


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("name", ON_THE_EXAMPLES)
def test_runs_as_written(cli, name, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    for arguments in commands(ROOT / name):
        if arguments[0] != "serve":
            finished = cli(*arguments)
            assert finished.code == 0, finished.err
    for program in blocks(ROOT / name, "python"):
        exec(program, {})
    assert list(tmp_path.glob("*.xlsx"))
