"""The names of languages, where Tesseract keeps their data, and how common their words are."""

import os
import platform
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import langcodes

from tridic.errors import MissingDependencyError, UsageError
from tridic.messages import Message

_LIKELIEST = ("eng", "ces", "slk", "deu")
_NOT_LANGUAGES = {"osd", "equ", "snum"}
_INSTALL_COMMANDS = {
    "debian": "sudo apt install tesseract-ocr tesseract-ocr-{dashed}",
    "fedora": "sudo dnf install tesseract tesseract-langpack-{code}",
    "arch": "sudo pacman -S tesseract tesseract-data-{code}",
    "darwin": "brew install tesseract tesseract-lang",
}


def tesseract_language(language: str) -> str:
    """Tesseract's name for "cs", "ces" or "cs+de"."""
    codes = [_three_letters(code) for code in re.split(r"\s*[+,]\s*", language.strip())]
    if not all(re.fullmatch(r"[A-Za-z][\w-]{2,}", code, re.ASCII) for code in codes):
        raise UsageError(
            "bad-ocr-language",
            "--lang {value}: give en, cs, de, or Tesseract's three-letter code, such as slk",
            value=language,
        )
    return "+".join(codes)


def short_codes(language: str) -> list[str]:
    """The two-letter codes of Tesseract's `language`, which may be several."""
    return [langcodes.standardize_tag(code[:3]) for code in language.split("+")]


def _three_letters(code: str) -> str:
    if not re.fullmatch(r"[A-Za-z]{2}([-_][A-Za-z]{2})?", code):
        return code.lower() if len(code) == 3 else code
    try:  # Czechs often type their country's code.
        return langcodes.Language.get(code[:2].lower().replace("cz", "cs")).to_alpha3()
    except LookupError:
        return ""


def languages_to_try(language: str | None) -> list[str]:
    """The given language, or else all that are installed, the likeliest first."""
    folder = data_folder()
    installed = {file.stem for file in folder.glob("*.traineddata")} - _NOT_LANGUAGES
    if language is None and installed:
        others = sorted(code for code in installed - set(_LIKELIEST) if re.fullmatch(r"[a-z]{3}(_sim|_tra)?", code))
        return [code for code in _LIKELIEST if code in installed] + others or sorted(installed)
    language = language or "ces"
    for code in language.split("+"):
        if code not in installed:
            raise MissingDependencyError(
                "tesseract-language-missing",
                "Tesseract has no language {language} in {folder}; {advice}",
                language=code,
                folder=folder,
                advice=_how_to_install(code),
            )
    return [language]


def data_folder() -> Path:
    return Path(os.environ.get("TESSDATA_PREFIX") or _installed_data())


@cache
def _installed_data() -> str:
    """tesserocr brings its own library, which does not know where the system keeps the languages."""
    # The installer for Windows leaves PATH as it was.
    windows = os.path.join(os.environ.get("PROGRAMFILES", os.devnull), "Tesseract-OCR")
    if program := shutil.which("tesseract") or shutil.which("tesseract", path=windows):
        listing = subprocess.run([program, "--list-langs"], capture_output=True, text=True, check=False)
        if folder := re.search(r'"(.+)"', listing.stdout):
            return folder[1]
    raise MissingDependencyError(
        "tesseract-missing",
        "reading scans needs Tesseract 5, which was not found; {advice}",
        advice=_how_to_install("ces"),
    )


def _how_to_install(code: str) -> Message:
    by_hand = Message(
        "tesseract-by-hand",
        "save {language}.traineddata from https://github.com/tesseract-ocr/tessdata_fast in a folder, "
        "and set the environment variable TESSDATA_PREFIX to that folder",
        language=code,
    )
    if sys.platform == "win32":
        return Message(
            "tesseract-on-windows",
            "run the installer from https://github.com/UB-Mannheim/tesseract/wiki and tick the language "
            "under 'Additional language data'; or {by_hand}",
            by_hand=by_hand,
        )
    for system in _system_names():
        if command := _INSTALL_COMMANDS.get(system):
            command = command.format(code=code, dashed=code.lower().replace("_", "-"))
            return Message("tesseract-by-command", "run: {command}; or {by_hand}", command=command, by_hand=by_hand)
    return by_hand


def _system_names() -> list[str]:
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        return [sys.platform]
    return [sys.platform, release["ID"], *release.get("ID_LIKE", "").split()]


@cache
def word_frequencies(code: str) -> dict[str, float]:
    """On the Zipf scale, log10 of the uses in a billion words: "the" has 7.7. Empty for a language with no list."""
    import wordfreq

    if code not in wordfreq.available_languages("small"):
        return {}
    by_centibel = wordfreq.get_frequency_list(code, "small")
    return {word: 9 - centibels / 100 for centibels, words in enumerate(by_centibel) for word in words}


def language_of_text(text: str) -> str:
    """The two-letter code of the likely language whose common words typed text has most of."""
    words = re.findall(r"\w+", text[:5000].lower())
    codes = short_codes("+".join(_LIKELIEST))
    return max(codes, key=lambda code: sum(word_frequencies(code).get(word, 0) for word in words))
