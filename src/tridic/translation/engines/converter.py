"""The program that converts one Hugging Face model for CTranslate2: `python -m <this module> SOURCE FOLDER`.

It prints the model's card as JSON, or the cause of its failure.
"""

import json
import re
import shutil
import sys
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from tridic.errors import InputError
from tridic.translation.engines.prompts import ModelCard

_FAMILIES = {"marian": "marian", "m2m_100": "nllb", "t5": "t5", "mt5": "t5", "umt5": "t5"}
_LANGUAGE_TOKEN = re.compile(r">>\w+<<|<2\w+>|[a-z]{3}_[A-Z][a-z]{3}")


def convert(source: str, folder: Path) -> dict[str, Any]:
    try:
        return {"card": vars(_write_model(source, folder))}
    except InputError as error:
        return {"refusal": vars(error.message)}
    except Exception as error:  # Transformers and its readers of weights share no family of errors.
        return {"failure": (str(error).strip() or type(error).__name__).splitlines()[0][:160]}


def _write_model(source: str, folder: Path) -> ModelCard:
    from ctranslate2.converters import TransformersConverter
    from transformers import AutoConfig, AutoTokenizer

    config = AutoConfig.from_pretrained(source, trust_remote_code=False)
    family = _FAMILIES.get(config.model_type)
    tokenizer: Any = family and AutoTokenizer.from_pretrained(source, trust_remote_code=False)
    if family is None or (family != "marian" and not tokenizer.is_fast):
        raise InputError(
            "translation-model-family",
            "it is a {family} model, and the local engine runs Marian, NLLB and T5 models",
            family=config.model_type,
        )
    if getattr(tokenizer, "separate_vocabs", False):
        raise InputError("translation-model-vocabularies", "it has two vocabularies, and the converter takes one")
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


def _main() -> None:
    from transformers.utils import logging

    # Its advice is meant for callers of its own classes.
    logging.set_verbosity_error()
    warnings.simplefilter("ignore")
    if not sys.stderr.isatty():
        logging.disable_progress_bar()
    print(json.dumps(convert(sys.argv[1], Path(sys.argv[2]))))


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        _main()
