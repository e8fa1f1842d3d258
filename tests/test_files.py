import os
import subprocess
import sys
from pathlib import Path

import pytest

from tridic.errors import InputError, TridicError
from tridic.files import atomic_path, check_output

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX paths")


@posix_only
@pytest.mark.parametrize("mark", ["~$roztrideno.xlsx", ".~lock.roztrideno.xlsx#"])
def test_an_open_workbook_is_refused_before_the_work(tmp_path, mark):
    for name in ("roztrideno.xlsx", mark):
        (tmp_path / name).touch()
    with pytest.raises(InputError, match=r"^close .*roztrideno\.xlsx"):
        check_output(tmp_path / "roztrideno.xlsx")


def test_a_result_whose_file_was_opened_meanwhile_gets_another_name(tmp_path, monkeypatch, caplog):
    output, replace = tmp_path / "out.xlsx", Path.replace
    output.write_text("earlier")

    def as_on_windows(source, target):
        if target == output:
            raise PermissionError(13, "in use")
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    with atomic_path(output) as path:
        path.write_text("new")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {
        "out.xlsx": "earlier",
        "out (2).xlsx": "new",
    }
    assert "out (2).xlsx" in caplog.text


@posix_only
@pytest.mark.parametrize("output", ["", ".", "new/", "file/below.csv", "loop", "x" * 300, "a\0b", "/proc/out.csv"])
def test_an_odd_output_is_refused_at_once(tmp_path, monkeypatch, output):
    monkeypatch.chdir(tmp_path)
    Path("file").touch()
    os.symlink("loop", "loop")
    with pytest.raises((TridicError, OSError)) as refusal:
        check_output(output)
    assert "partial" not in str(refusal.value)
    assert sorted(os.listdir()) == ["file", "loop"]


@posix_only
def test_standard_output_by_its_path_erases_nothing(tmp_path):
    script = """if True:
        import polars, tridic.files, tridic.tables
        for name in ("/dev/stdout", "link.csv"):
            tridic.tables.write_table(polars.DataFrame({"a": [1]}), name)
        with tridic.files.atomic_path("/dev/fd/1") as path:
            path.write_text("report")
    """
    (tmp_path / "link.csv").symlink_to("/dev/stdout")
    (tmp_path / "all").write_text("earlier\n")
    with (tmp_path / "all").open("a") as output:
        subprocess.run([sys.executable, "-c", script], stdout=output, cwd=tmp_path, check=True)
    assert (tmp_path / "all").read_text() == "earlier\na\n1\na\n1\nreport"


@posix_only
def test_a_name_that_is_not_utf_8_becomes_readable_text(cli, tmp_path):
    source = tmp_path / os.fsdecode("Učebnice češtiny.csv".encode("cp1250"))
    source.write_text("title\nFyzika 7\n")
    assert "Učebnice češtiny" in cli("books", "import", source, "-o", "-").out
    assert cli("books", "import", f"{source}.gone", "-o", "-").code == 3
