import polars as pl

from tridic.files import cache_folder
from tridic.tables.cache import cached_table


def value(source, made):
    return cached_table("numbers", source, lambda: pl.DataFrame({"n": [made]})).item()


def test_a_table_is_made_again_only_for_another_source():
    assert [value(b"old", 1), value(b"old", 2), value(b"new", 3), value(b"new", 4)] == [1, 1, 3, 3]
    assert len(list(cache_folder("tables").iterdir())) == 1


def test_a_damaged_file_is_replaced():
    value(b"", 1)
    (file,) = cache_folder("tables").iterdir()
    file.write_bytes(file.read_bytes()[:40])
    assert [value(b"", 2), value(b"", 3)] == [2, 2]


def test_no_folder_is_needed(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TRIDIC_CACHE", str(tmp_path / "file"))
    assert [value(b"", 1), value(b"", 2)] == [1, 2]
