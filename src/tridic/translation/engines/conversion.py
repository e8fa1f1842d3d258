"""Turning a Hugging Face model into a folder that runs without PyTorch, once."""

import hashlib
import json
import logging
import re
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tridic.errors import InputError, MissingDependencyError, TridicError, UsageError, require_extra
from tridic.files import cache_folder
from tridic.translation.engines.prompts import ModelCard

log = logging.getLogger(__name__)

FORMAT = 1
_CARD = "tridic.json"
_FAMILIES = {"marian": "marian", "m2m_100": "nllb", "t5": "t5", "mt5": "t5", "umt5": "t5"}
_LANGUAGE_TOKEN = re.compile(r">>\w+<<|<2\w+>|[a-z]{3}_[A-Z][a-z]{3}")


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
        raise InputError(f"a newer tridic converted {name}; upgrade tridic, or delete {folder}")
    return folder, ModelCard(**card)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _convert(name: str, folder: Path) -> None:
    require_extra("translate", "ctranslate2", "torch", "transformers", "sentencepiece")
    location = Path(name).expanduser()
    if not location.is_dir() and (location.exists() or not re.fullmatch(r"(\w[\w.-]*/)?\w[\w.-]*", name)):
        raise InputError(f"{name} is neither a model's folder nor the name of a Hugging Face model")
    log.info("fetching and converting %s; this happens once", name)
    source = str(location) if location.is_dir() else name
    try:
        with _quiet_transformers():
            card = _write_model(source, folder)
    except TridicError:
        raise
    except Exception as error:  # Transformers and its readers of weights share no family of errors.
        if isinstance(error, OSError) and error.errno:
            raise
        cause = (str(error).strip() or type(error).__name__).splitlines()[0][:160]
        raise (InputError if location.is_dir() else MissingDependencyError)(
            f"cannot load the model {name} ({cause}); name another with --engine local:NAME, or a service"
        ) from error
    (folder / _CARD).write_text(json.dumps({"format": FORMAT, **vars(card)}), encoding="utf-8")


def _write_model(source: str, folder: Path) -> ModelCard:
    from ctranslate2.converters import TransformersConverter
    from transformers import AutoConfig, AutoTokenizer

    config = AutoConfig.from_pretrained(source, trust_remote_code=False)
    family = _FAMILIES.get(config.model_type)
    tokenizer: Any = family and AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    if family is None or (family != "marian" and not tokenizer.is_fast):
        raise UsageError(f"{source} is a {config.model_type} model; the local engine runs Marian, NLLB and T5 models")
    if getattr(tokenizer, "separate_vocabs", False):
        raise UsageError(f"{source} has two vocabularies, which CTranslate2 cannot convert; name another model")
    TransformersConverter(source).convert(str(folder), quantization="int8")
    if family == "marian":
        shutil.copyfile(tokenizer.spm_files[0], folder / "source.spm")
    else:
        tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"))
    tasks = getattr(config, "task_specific_params", None) or {}
    return ModelCard(
        name=source,
        family=family,
        positions=getattr(config, "max_position_embeddings", 512),
        language_tokens=sorted(filter(_LANGUAGE_TOKEN.fullmatch, tokenizer.get_vocab())),
        pair=[getattr(tokenizer, "source_lang", None), getattr(tokenizer, "target_lang", None)],
        prompts={
            task.removeprefix("translation_"): settings["prefix"]
            for task, settings in tasks.items()
            if task.startswith("translation_") and "prefix" in settings
        },
    )


@contextmanager
def _quiet_transformers() -> Iterator[None]:
    """Its advice is meant for callers of its own classes."""
    from transformers.utils import logging as transformers_logging

    verbosity = transformers_logging.get_verbosity()
    hide_bars = transformers_logging.is_progress_bar_enabled() and not sys.stderr.isatty()
    transformers_logging.set_verbosity_error()
    if hide_bars:
        transformers_logging.disable_progress_bar()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        if hide_bars:
            transformers_logging.enable_progress_bar()
        transformers_logging.set_verbosity(verbosity)
