"""The languages that tridic speaks: English, and one gettext catalogue in this folder for each other one."""

import io
import locale
import os
import re
import sys
from functools import cache, lru_cache
from gettext import GNUTranslations, NullTranslations
from pathlib import Path

from tridic.messages import ENGLISH

FOLDER = Path(__file__).parent
_UNDERSTOOD = {"sk": "cs"}  # Slovaks read Czech more easily than English.
_WEIGHT = re.compile(r";\s*q\s*=\s*([01](?:\.\d*)?)", re.IGNORECASE)


@lru_cache  # The server asks for every request.
def choose_language(wanted: str) -> str:
    """The code of the best language that tridic speaks, or "en".

    Args:
        wanted: A language ("cs", "cs_CZ.UTF-8"), several in order ("de:cs"), or an Accept-Language header.
    """
    spoken = {"en", *(file.stem for file in FOLDER.glob("*.po"))}
    for choice in sorted(re.split("[,:]", wanted), key=_weight, reverse=True):
        language = re.split("[-_.@;]", choice)[0].strip().lower()
        language = _UNDERSTOOD.get(language, language)
        if language in spoken and _weight(choice) > 0:
            return language
    return "en"


def catalogue(wanted: str) -> NullTranslations:
    """The catalogue to give to `Message.words` or `speaking`.

    Args:
        wanted: A language such as "cs", or an Accept-Language header. One that tridic lacks gives English.
    """
    return _load(choose_language(wanted))


def system_language() -> str:
    """What the user's system asks for, by gettext's rules. On Windows, it is the display language by default."""
    current = next(filter(None, map(os.environ.get, ("LC_ALL", "LC_MESSAGES", "LANG"))), "")
    if current in ("C", "POSIX"):
        return "en"
    wanted = [os.environ.get("LANGUAGE", ""), current]
    if sys.platform == "win32" and not any(wanted):
        from ctypes import windll

        wanted = [locale.windows_locale.get(windll.kernel32.GetUserDefaultUILanguage(), "")]
    return choose_language(":".join(wanted))


def system_catalogue() -> NullTranslations:
    """The catalogue of `system_language`."""
    return _load(system_language())


def _weight(choice: str) -> float:
    given = _WEIGHT.search(choice)
    return float(given[1]) if given else 1


@cache
def _load(language: str) -> NullTranslations:
    if language == "en":
        return ENGLISH
    import polib

    # Compiled in memory, so that there is no .mo file to go stale.
    return GNUTranslations(io.BytesIO(polib.pofile(str(FOLDER / f"{language}.po")).to_binary()))
