"""How a sentence encoder's makers want it used, by the files beside its weights."""

import json
import re
from collections import Counter
from pathlib import Path

import huggingface_hub
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError

_QUOTED_PREFIX = re.compile(r"""["'`]((?:classification|query): )""")
_FEWEST_MENTIONS = 2  # A card that needs a prefix also has it in its examples.


def pools_first_token(source: str) -> bool:
    """Whether it was trained to put a text's vector in its first token."""
    pooling = json.loads(_read(source, "1_Pooling/config.json") or "{}")
    return bool(pooling.get("pooling_mode_cls_token")) or pooling.get("pooling_mode") == "cls"


def find_prompt(source: str) -> str:
    """What it expects before a text that is to be classified, such as E5's "query: "; else nothing."""
    config = json.loads(_read(source, "config_sentence_transformers.json") or "{}")
    prompts = {name.lower(): prompt for name, prompt in (config.get("prompts") or {}).items()}
    if prompt := prompts.get("classification") or prompts.get(str(config.get("default_prompt_name")).lower()):
        return prompt
    # A longer query prompt is an instruction for searching, and does not suit other uses.
    if re.fullmatch(r"\w+: ?", prompt := prompts.get("query", "")):
        return prompt
    mentions = Counter(_QUOTED_PREFIX.findall(_read(source, "README.md") or ""))
    return next((prefix for prefix in ("classification: ", "query: ") if mentions[prefix] >= _FEWEST_MENTIONS), "")


def _read(source: str, name: str) -> str | None:
    """A file of a folder or of a model on the hub, if there is one. The cache is asked first."""
    if Path(source).is_dir():
        path = Path(source, name)
    elif (cached := huggingface_hub.try_to_load_from_cache(source, name)) is not None:
        if not isinstance(cached, str):  # The cache knows that there is none.
            return None
        path = Path(cached)
    else:
        try:
            path = Path(huggingface_hub.hf_hub_download(source, name))
        except (EntryNotFoundError, HfHubHTTPError):
            return None
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else None
