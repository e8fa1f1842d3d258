"""`make windows`: build dist/tridic-windows.zip on Linux. The unpacked folder stays in build/windows/tridic.

Python comes from conda-forge, through micromamba, and the libraries are PyPI's wheels for Windows.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from importlib.metadata import distributions
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
WORK = ROOT / "build" / "windows"
FOLDER = WORK / "tridic"
PYTHON = FOLDER / "python"
LIBRARIES = PYTHON / "Lib" / "site-packages"
VERSION = "3.11"

# Of what conda installs with Python. Windows 10 has its own C runtime (ucrt), and nothing uses Tk or pip.
CONDA_PACKAGES = "python openssl libsqlite libffi libzlib liblzma libexpat bzip2 vc14_runtime"
UNUSED_IN_PYTHON = """Lib/test Lib/idlelib Lib/tkinter Lib/turtledemo Lib/ensurepip Lib/lib2to3 Lib/distutils Lib/venv
    Lib/pydoc_data DLLs/_test* DLLs/_tkinter.pyd vcamp140.dll vccorlib140.dll concrt140.dll **/__pycache__"""
UNUSED_IN_LIBRARIES = """bin .lock **/tests **/*.lib **/*.a **/*.pyx **/*.pxd **/*.h **/*.c **/*.cpp numpy/**/*.pyi
    PIL/_avif.* matplotlib/mpl-data/sample_data sklearn/datasets/data sklearn/datasets/images"""
DICTIONARIES = {"cs", "sk", "en", "de", "fr", "es", "it", "pl", "ru"}  # Those that `books clean` reads.

# Licences that ask only for their notice to be passed on.
PERMISSIVE = re.compile(
    r"MIT|MIT-CMU|0BSD|BSD|BSD-[23]-Clause|Apache-2.0|Apache Software|ISC|Zlib|CC0-1.0|PSF-2.0|Python-2.0"
    r"|Python Software Foundation|bzip2-1.0.6|blessing"
)
# Read from their licence files, as their metadata names none that is in the list above.
FROM_LICENCE_FILES = {
    "llvmlite": "BSD-2-Clause; LLVM is under Apache-2.0 WITH LLVM-exception",
    "pymarc": "BSD-2-Clause",
    "vc14_runtime": "Microsoft Visual C++ 2015-2022 Runtime",
}
LONGEST_PATH = 160  # Explorer unpacks no path over 259 characters, and the user's own folders take some.


class Part(NamedTuple):
    name: str
    version: str
    licence: str


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    parts = [*add_python(), *add_libraries()]
    add_own_files(parts)
    check_paths()
    archive = Path(shutil.make_archive(str(ROOT / "dist" / "tridic-windows"), "zip", WORK, FOLDER.name))
    print(f"{archive.relative_to(ROOT)}: {archive.stat().st_size / 1e6:.0f} MB")


def add_python() -> Iterator[Part]:
    conda = WORK / "conda"
    where = ["--root-prefix", WORK / "mamba", "--prefix", conda, "--platform", "win-64"]
    create = ["micromamba", "create", "-y", "-q", *where, "--override-channels", "-c", "conda-forge"]
    subprocess.run([*create, f"python={VERSION}"], env=os.environ | {"CONDA_OVERRIDE_WIN": "10"}, check=True)
    for folder in ("Lib", "DLLs"):
        shutil.copytree(conda / folder, PYTHON / folder, ignore=shutil.ignore_patterns("site-packages", "*.pdb"))
    shutil.copy(conda / "python.exe", PYTHON)
    for record in sorted(conda.glob("conda-meta/*.json")):
        package = json.loads(record.read_text(encoding="utf-8"))
        if package["name"] not in CONDA_PACKAGES.split():
            continue
        for file in package["files"]:
            if file.endswith(".dll"):
                shutil.copy(conda / file, PYTHON)
        if (texts := Path(package["extracted_package_dir"], "info", "licenses")).exists():
            shutil.copytree(texts, PYTHON / "licenses" / package["name"])
        yield Part(package["name"], package["version"], package["license"])
    remove(PYTHON, UNUSED_IN_PYTHON)


def add_libraries() -> Iterator[Part]:
    # uv reads markers such as sys_platform for the target, and pip for the machine that it runs on.
    target = ["--python-platform", "x86_64-pc-windows-msvc", "--python-version", VERSION, "--target", LIBRARIES]
    uv, wheels = [sys.executable, "-m", "uv", "--quiet"], WORK / "wheel"
    subprocess.run([*uv, "build", "--wheel", "--clear", "--out-dir", wheels, ROOT], check=True)
    (wheel,) = wheels.glob("*.whl")
    subprocess.run(
        [*uv, "pip", "install", *target, "--only-binary=:all:", "--link-mode=copy", f"{wheel}[web]"], check=True
    )
    remove(LIBRARIES, "*/direct_url.json */uv_cache.json")  # They tell of the machine that built the zip.
    remove(LIBRARIES, UNUSED_IN_LIBRARIES)
    for dictionary in LIBRARIES.glob("simplemma/**/*.plzma"):
        if dictionary.stem not in DICTIONARIES:
            dictionary.unlink()
    for library in distributions(path=[str(LIBRARIES)]):
        about = library.metadata
        classified = [line.split(" :: ")[-1] for line in about.get_all("Classifier", []) if line.startswith("License")]
        licence = about.get("License-Expression") or " AND ".join(classified) or about.get("License", "")
        yield Part(library.name, library.version, re.sub(r" License\b( \(\w+\))?", "", licence))


def remove(folder: Path, patterns: str) -> None:
    for pattern in patterns.split():
        for path in list(folder.glob(pattern)):
            if path.is_dir():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)


def checked_licence(part: Part) -> str:
    if part.name in FROM_LICENCE_FILES:
        return FROM_LICENCE_FILES[part.name]
    if not all(map(PERMISSIVE.fullmatch, re.split(" AND | OR ", part.licence))):
        sys.exit(f"{part.name} is under {part.licence[:60]!r}; read its licence, then add it to FROM_LICENCE_FILES")
    return part.licence


def add_own_files(parts: list[Part]) -> None:
    shutil.copytree(ROOT / "examples", FOLDER / "examples")
    listed = "".join(f"{part.name} {part.version}: {checked_licence(part)}\n" for part in sorted(parts))
    texts = {file.name: file.read_text(encoding="utf-8") for file in (HERE / "files").iterdir()}
    texts["LICENSE.txt"] = (ROOT / "LICENSE").read_text(encoding="utf-8")
    texts["THIRD-PARTY.txt"] += "\n" + listed
    for name, text in texts.items():
        (FOLDER / name).write_text(text, encoding="utf-8", newline="\r\n")


def check_paths() -> None:
    longest = max((str(path.relative_to(WORK)) for path in FOLDER.rglob("*")), key=len)
    if len(longest) > LONGEST_PATH:
        sys.exit(f"{longest} is too long a path for Explorer")


if __name__ == "__main__":
    main()
