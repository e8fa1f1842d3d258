"""Whether a translation kept the numbers of its source."""

import re
import unicodedata

from tridic.translation.languages import without_variant

_THOUSANDS_SEPARATOR = re.compile(r"(?<=\d)[\s,.'’](?=\d{3}(?!\d))")
_DIGITS = re.compile(r"\d+")
_DECIMAL = re.compile(r"(?<![\d.,])(\d+)[.,](\d\d??)0?(?![.,]?\d)")

# Translators freely turn "2 dogs" into "dva psi". How the words for 1 to 12 begin:
_NUMBER_WORDS = {
    "en": "one|first|once two|second|both|twice three|third four five|fift six seven eight nin ten eleven twel",
    "cs": "jed|prv dv|druh|ob[aěo] tř|troj čtyř|čtv pět|pát šest sedm osm dev[ěíá] des[eíá] jedenáct dvanáct",
    "sk": "jed|prv dv|druh|ob[aeo] tr[ieo] štyr|štv päť|piat šes|šies sedem|siedm osem|ôsm dev desa|desi jedená dvaná",
    "de": "ein|erst zwei|beid drei|dritt vier fünf sechs sieb acht neun zehn elf zwölf",
}
_SPELT = {
    (language, str(number)): re.compile(rf"\b(?:{stems})", re.IGNORECASE)
    for language, words in _NUMBER_WORDS.items()
    for number, stems in enumerate(words.split(), start=1)
}


def numbers_differ(source: str, translation: str, source_language: str, target_language: str) -> bool:
    """`1,000.5` equals `1 000,5`, and a small number may be spelt out on one side."""
    ungrouped = [_THOUSANDS_SEPARATOR.sub("", text) for text in (source, translation)]
    decimals = [set(_DECIMAL.findall(text)) for text in ungrouped]
    if all(decimals) and decimals[0] != decimals[1]:
        return True
    if _numbers(source) == _numbers(translation):
        return False
    before, after = map(_numbers, ungrouped)
    return not (
        _all_spelt(before - after, translation, target_language) and _all_spelt(after - before, source, source_language)
    )


def _numbers(text: str) -> set[str]:
    runs = ("".join(str(unicodedata.decimal(digit)) for digit in run) for run in _DIGITS.findall(text))
    return {run.lstrip("0") or "0" for run in runs}


def _all_spelt(numbers: set[str], text: str, language: str) -> bool:
    words = (_SPELT.get((without_variant(language), number)) for number in numbers)
    return all(word and word.search(text) for word in words)
