"""The data folder of `tridic serve`. It is the user's own, so neither the current folder nor an upgrade moves it."""

import os
from pathlib import Path

from platformdirs import user_data_path

from tridic.files import atomic_path


def data_folder() -> Path:
    folder = Path(os.environ.get("TRIDIC_HOME") or user_data_path("tridic", appauthor=False))
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def find_database(name: Path) -> Path:
    """A database that is named without a folder, and is not in the current one, is looked for in the data folder."""
    if name.exists() or name.parent != Path():
        return name
    kept = _kept(name.name)
    return kept if kept.exists() else name


def corrections_of(model: str) -> Path:
    """A file in the current folder, where the first release made it, is used and from then on found from anywhere."""
    here = Path(f"{model}.corrections.sqlite")
    kept = _kept(here.name)
    if not here.exists():
        return kept
    if not kept.exists():
        with atomic_path(_pointer(here.name)) as partial:
            partial.write_bytes(os.fsencode(here.resolve()))
    return here


def _pointer(name: str) -> Path:
    return data_folder() / f"{name}.path"


def _kept(name: str) -> Path:
    if _pointer(name).exists() and (elsewhere := Path(os.fsdecode(_pointer(name).read_bytes()))).exists():
        return elsewhere
    return data_folder() / name
