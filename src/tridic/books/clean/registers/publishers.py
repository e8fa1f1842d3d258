"""Which spellings mean one publisher."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher

from rapidfuzz import fuzz
from rapidfuzz.distance import JaroWinkler

from tridic.text.accents import fold

MIN_JARO_WINKLER = 0.5
MIN_COMMON_SUBSTRING = 0.9  # As a share of the shorter spelling.
_LONGEST_NAME = 200  # Comparing two names takes time by the square of their length.
_MISTYPED = 90  # Percent of similarity by edit distance.

_LEGAL_FORM = re.compile(
    r"(?: (?:spol|s r o|sro|s ro|a s|v o s|o p s|k s|z s|s p|inc|incorporated|ltd|limited|llc|plc|gmbh|kg|ag|sp z o o"
    r"|(?:and )?co|(?:and )?company|corp|corporation|organizacni slozka))+$"
)
_TRADE = re.compile(
    r"\b(?:nakladatelstvi(?: a (?:vydavatelstvi|knihkupectvi))?|vydavatelstvi(?: a nakladatelstvi)?|vydavatelstvo"
    r"|nakl|publishers?|publishing(?: house| group)?|verlag|wydawnictwo|the|and)\b"
)
# Alone these name nobody, so they must not draw longer names together.
_GENERAL = re.compile(
    r"(?:(?:univer[sz]it\w+|ustav|fakulta|skola|muzeum|akademie|mesto|obec|press|books?|knihy|media|edice|praha|brno"
    r"|cesk\w+|statni|pedagogicke) ?)+"
)
# With one of these added, the name is a line of its own.
_IMPRINT = re.compile(r"\b(?:teens?|kids|junior|baby|plus|young|childrens?|deti|detem|detsk\w+|mladez\w*)\b")


def publisher_key(spelling: str) -> str:
    """A name without its legal form and words like "nakladatelství"."""
    folded = fold(spelling[:_LONGEST_NAME].replace("'", ""))
    return " ".join(_TRADE.sub("", _LEGAL_FORM.sub("", folded)).split()) or folded or spelling


def group_publishers(spellings: Iterable[str], shared: Mapping[tuple[str, str], int]) -> dict[str, str]:
    """The group of each spelling. `shared` counts the ISBNs under which two spellings both appear.

    A name links to at most one other, the best attested, so "Argo / Triton" cannot make one publisher of two.
    """
    keys = {spelling: publisher_key(spelling) for spelling in spellings}
    votes: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for pair, books in shared.items():
        short, long = sorted(pair, key=lambda spelling: (len(keys[spelling]), keys[spelling]))
        if keys[short] == keys[long]:
            continue
        if _is_acronym(short, long) or _is_same_name(keys[short], keys[long]):
            votes[keys[long]][keys[short]] += books
    links = {key: max(sorted(found), key=found.__getitem__) for key, found in votes.items()}
    for spelling, key in keys.items():
        while key in links:  # Links lead to ever shorter keys, so this ends.
            key = links[key]
        keys[spelling] = key
    return keys


def _is_same_name(short: str, long: str) -> bool:
    if _GENERAL.fullmatch(short) or _IMPRINT.findall(short) != _IMPRINT.findall(long):
        return False
    if fuzz.ratio(short.replace(" ", ""), long.replace(" ", "")) >= _MISTYPED:
        return True
    if JaroWinkler.similarity(short, long) <= MIN_JARO_WINKLER and f" {short} " not in f" {long} ":
        return False
    if not fuzz.partial_ratio(short, long, score_cutoff=85):  # Far quicker than the exact test below.
        return False
    common = SequenceMatcher(None, short, long, autojunk=False).find_longest_match()
    # Whole words only: "Harper" is not "HarperCollins".
    before, after = long[: common.b].rpartition(" ")[2], long[common.b + common.size :].partition(" ")[0]
    return common.size / len(short) > MIN_COMMON_SUBSTRING and len(before + after) <= 2


def _is_acronym(short: str, long: str) -> bool:
    letters = publisher_key(short).replace(" ", "") if len(short) < 30 else ""
    if not 2 <= len(letters) <= 6:
        return False
    return letters == "".join(word[0] for word in _LEGAL_FORM.sub("", fold(long)).split() if len(word) > 2)
