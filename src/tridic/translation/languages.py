"""Language codes, which every engine and model spells its own way."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from tridic.errors import UsageError

_CODE = re.compile(r"[A-Za-z]{2,3}([-_][A-Za-z0-9]{2,4})?")


@dataclass(frozen=True)
class Languages:
    source: str
    target: str

    @classmethod
    def parse(cls, source: str, target: str) -> "Languages":
        languages = cls(_spell(source), _spell(target))
        if languages.source == languages.target:
            raise UsageError(
                "languages-equal", "--from and --to are both {language}; name two different languages", language=source
            )
        return languages


def _spell(code: str) -> str:
    """`EN_gb` as `en-GB`, and `zh-hant` as `zh-Hant`."""
    if not _CODE.fullmatch(code):
        raise UsageError(
            "language-code-invalid", "'{given}' is not a language code; give one such as en, cs or pt-BR", given=code
        )
    language, _, variant = code.replace("_", "-").lower().partition("-")
    if language == "cz":
        raise UsageError("language-code-cz", "cz is the country; the code of the Czech language is cs")
    return f"{language}-{variant.title() if len(variant) == 4 else variant.upper()}" if variant else language


def without_variant(code: str) -> str:
    return re.split("[-_]", code)[0]


def short_code(code: str) -> str:
    """`cs` for `ces_Latn`, `ces`, `cs-CZ` and `cs`."""
    from babel.core import get_global

    language = without_variant(code)
    return without_variant(get_global("language_aliases").get(language, language))


def english_name(code: str) -> str:
    from babel import Locale

    return Locale("en").languages.get(short_code(code), code)


def closest_code(code: str, known: Iterable[str]) -> str | None:
    """The one of a model's `known` codes, such as `ces_Latn`, that means the language `code`."""
    from babel.core import get_global

    language, variant = short_code(code), code.partition("-")[2]
    likely = get_global("likely_subtags")
    usual = likely.get(f"{language}_{variant}") or likely.get(language, "")
    scripts = {variant} if len(variant) == 4 else set(usual.split("_"))
    return max(
        sorted(other for other in known if short_code(other) == language),
        key=lambda other: (other.partition("_")[2] in scripts, without_variant(other) == without_variant(code)),
        default=None,
    )
