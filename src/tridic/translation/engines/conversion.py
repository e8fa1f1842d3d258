"""The converted models in the cache folder, which run without PyTorch or the network."""

import hashlib
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from tridic.errors import InputError, MissingDependencyError, require_extra
from tridic.files import cache_folder
from tridic.messages import Message, notify
from tridic.translation.engines.prompts import ModelCard

FORMAT = 1
_CARD = "tridic.json"


def model_identity(name: str) -> str:
    """The name of a model on the hub. A folder is known by its files, so training into it again makes a new model."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        return name
    files = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in folder.iterdir() if file.is_file()]
    return f"{folder.resolve()} {_digest(repr(sorted(files)))}"


def converted_model(name: str) -> tuple[Path, ModelCard]:
    folder = cache_folder("translation-models") / _digest(model_identity(name))
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".", suffix=".partial") as scratch:
            _convert(name, Path(scratch, "model"))
            try:
                Path(scratch, "model").rename(folder)
            except OSError:
                if not folder.exists():  # Otherwise another run was quicker.
                    raise
    card = json.loads((folder / _CARD).read_text(encoding="utf-8"))
    if card.pop("format") > FORMAT:
        raise InputError(
            "converted-model-newer",
            "a newer tridic converted {name}; upgrade tridic, or delete {folder}",
            name=name,
            folder=folder,
        )
    return folder, ModelCard(**card)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _convert(name: str, folder: Path) -> None:
    require_extra("translate", "ctranslate2", "torch", "transformers", "sentencepiece")
    location = Path(name).expanduser()
    if not location.is_dir() and (location.exists() or not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", name)):
        raise InputError(
            "translation-model-unknown",
            "{name} is neither a model's folder nor the name of a Hugging Face model",
            name=name,
        )
    notify("converting-translator", "fetching and converting {name}; this happens once", name=name)
    outcome = _run_converter(str(location) if location.is_dir() else name, folder)
    if refusal := outcome.get("refusal"):
        outcome["failure"] = Message(refusal["code"], refusal["template"], **refusal["values"])
    if "failure" in outcome:
        message = Message(
            "translation-model-unloadable",
            "cannot load the model {name} ({cause}); name another with --engine local:NAME, or a service",
            name=name,
            cause=outcome["failure"],
        )
        raise InputError(message) if location.is_dir() else MissingDependencyError(message)
    (folder / _CARD).write_text(json.dumps({"format": FORMAT, **outcome["card"]}), encoding="utf-8")


def _run_converter(source: str, folder: Path) -> dict[str, Any]:
    """In a process of its own, so that PyTorch and the full-size weights do not stay in memory all night."""
    command = [sys.executable, "-P", "-m", f"{__package__}.converter", source, str(folder)]
    finished = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=False)
    if finished.returncode or not finished.stdout:
        return {
            "failure": Message(
                "converter-stopped",
                "the converter stopped with status {status}, perhaps out of memory",
                status=finished.returncode,
            )
        }
    return json.loads(finished.stdout.splitlines()[-1])
