"""Cutting an author field into names, without translators, illustrators, degrees, life dates or "a kolektiv"."""

import html
import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from tridic.books.clean.names.person import (
    Name,
    inverted_name,
    is_generation,
    is_initial,
    is_particle,
    plain_name,
    split_words,
)
from tridic.books.clean.names.words import ORGANISATION, is_given_name, is_surname

LONGEST_FIELD = 5000  # Characters; an anthology of 200 authors fits.

_DROP = "\0"  # Stands after a person who turned out to be no author.
_HELPER = (
    r"(?:p[řr]elo[žz]il[aiy]?|přel\.|p[řr]eklad(?:atel(?:ka|é)?)?|překl\.|preklad|přebásnil[ai]?|ilustr(?:\.|\w+)|il\."
    r"|ilu?s?\.|kresby|obrázky|nakreslil[ai]?|fotografie|fotograf(?:ka)?|foto|graf\.(?: úprava)?"
    r"|předmluv[au]|doslov(?:em)?|čte|čtou|načetl[ai]?|interpret(?:i|ka)?|účinkuj[eí]|režie"
    r"|translat\w+|transl?\.|trn|trl|illustrat\w+|illus\.|ilt"
    r"|photograph\w+|pht|foreword|frw|preface|introduction|afterword|narrat\w+|nrt|read(?= by)|übersetz\w+|übers\.)"
)
_WRITER = (
    r"(?:(?:spolu)?auto(?:r|rka|ři)|authors?|editors?|editor(?:ka|ři)|eds?\.|edt|edited|written|hrsg\.|napsal[aiy]?"
    r"|zprac\.|zpracoval[aiy]?|sest\.|sestavil[aiy]?|uspořádal[aiy]?|připravil[aiy]?|upravil[aiy]?|text(?=:)|by)"
)
_APOSTROPHE = re.compile("[’´`]")
_SQUARE_BRACKET = re.compile(rf"[\[\]{_DROP}]")
_BRACKETS = re.compile(r"\(([^()]*)(?:\)|$)")
_ONLY_HELPER = re.compile(rf"\s*{_HELPER}(?: by)?(?:[\s,/]+(?:a )?{_HELPER})*\s*", re.I)
_ANY_WRITER = re.compile(rf"\b(?!by\b)(?:{_WRITER}|eds?)(?!\w)", re.I)
_HELPER_WORD = re.compile(rf"\b{_HELPER}", re.I)
_HELPER_AFTER_NAME = re.compile(rf"(?:[,:]| [-–]|) ?\b{_HELPER}(?= ?(?:[;,|/]|$))", re.I)
_HELPER_BEFORE_NAMES = re.compile(
    rf"(?:\b(?-i:[Zz]e? (?:[a-zá-ž]+ ){{1,2}})[^;]{{0,80}}?)?\b{_HELPER}(?!\w).*?(?=\b{_WRITER}:|$)", re.I
)
_WRITER_MARK = re.compile(rf"\b{_WRITER}(?![\w'-]):?", re.I)
_COLLECTIVE = re.compile(
    r"(?:\b(?:a|and|s|&) )?\b(?:(?:autorský )?kolekt[ií]v\w*(?: auto\w+)?|kol\.(?: aut\w*\.?)?|(?<=a )kol|et\.? al\.?"
    r"|(?<=a )(?:další|jiní|spol\.)|(?-i:aj\.|u\. ?a\.)|others|various(?: authors)?|různí(?: autoři)?|více autorů"
    r"|antologie|sborník|anonym(?:ous|ní)?|neuveden[oa]?)(?!\w)",
    re.I,
)
_DEGREE = re.compile(
    r"\b(?:(?:(?:Ph|MU|MV|MD|JU|RN|RS|Paed|Pharm|Th)Dr|Mgr|(?-i:MgA|BcA)|Ph\.? ?D|Th\.D|Ed\.D|CSc|DrSc|DSc|MSc"
    r"|MBA|LL\.M|ThLic|CISSP|CISM|MCSE|prof|professor)(?!\w)\.?"
    r"|(?:Ing|Bc|doc|Dr|DiS|arch|akad|mal|Mr|Mrs|Ms|Rev|dipl|h\. ?c)\.(?<=[a-zS]\.)"
    r"|(?:ING|BC|DOC|DR)\.|(?-i:Ing|Bc|Dr|Sir)(?= \w+ \w))(?: et\b)?",
    re.I,
)
_DATES = re.compile(
    r"(?:\b(?:nar|zemř|ca|asi|cca|činn[ýá]|b|d)\.? ?(?=\d{3})|[*†] ?)?\b\d{1,4}\b\??\.?"
    r"(?: ?(?:př|po)\. ?(?:Kr|n\. ?l)\.| stol\w*\.?)?(?: ?[-–] ?)?"
)
_BETWEEN_GROUPS = re.compile(r"[;|/•·~]| [-–—] ")
_CONJUNCTION = re.compile(r"[&+]|(?<!\S)(?:a|and|AND|And|und|with|With|et)(?= \S)")
_RUN_TOGETHER = re.compile(r"[A-Z](?<=[a-z]{3}.)(?<!Fitz.)(?=[a-z]+,)")
_TWO_WORDS = re.compile(r"([^\W\d_]{3,})(,?) ([^\W\d_]{3,})")
_DEGREE_LIKE_INITIALS = {("M.", "D."), ("M.", "A."), ("M.", "S."), ("B.", "A."), ("R.", "N."), ("J.", "D.")}


def parse_authors(text: str | None) -> list[Name]:
    """The authors in `text`, in order and each once."""
    text = unicodedata.normalize("NFC", html.unescape((text or "")[:LONGEST_FIELD]))
    text = " ".join(_APOSTROPHE.sub("'", text).replace("\n", ";").split())
    groups = _BETWEEN_GROUPS.split(_without_helpers(text))
    return list(dict.fromkeys(name for group in groups for name in _group_names(group.strip())))


def _without_helpers(text: str) -> str:
    def bracket(match: re.Match[str]) -> str:
        if is_generation(match[1]):
            return f" {match[1]} "
        if _ONLY_HELPER.fullmatch(match[1]):
            return f"{_DROP};"
        return ";" if _ANY_WRITER.search(match[1]) and text[: match.start()].strip()[-3:].lower() != "by" else " "

    text = _SQUARE_BRACKET.sub(" ", text)
    text = _BRACKETS.sub(bracket, text)
    if any(map(_names_helper, text.split())):
        text = _HELPER_BEFORE_NAMES.sub(";", _HELPER_AFTER_NAME.sub(f"{_DROP};", text))
    return text


@lru_cache(maxsize=1 << 17)
def _group_names(group: str) -> tuple[Name, ...]:
    """The names between two semicolons."""
    if (usual := _TWO_WORDS.fullmatch(group)) and (name := _usual_name(*usual.groups())):
        return (name,)
    drop_last, group = group.endswith(_DROP), group.rstrip(_DROP)
    group = _COLLECTIVE.sub(" ", group)
    if any(map(_names_organisation, group.split())):
        *before, last = group.split(",")
        people = [part for part in before if " " in part.strip() and not ORGANISATION.search(part)]
        if len(people) < len(before) or len(last.split()) < 2:
            people, last = [], group
        names = [*_comma_names(",".join(people)), Name("", " ".join(last.split()).strip(" ,:"))]
    else:
        group = _DATES.sub(" ", _DEGREE.sub(" ", _WRITER_MARK.sub(" ", group)))
        names = _share_surnames([_comma_names(part) for part in _CONJUNCTION.split(group)])
    return tuple(names[:-1] if drop_last else names)


def _usual_name(first: str, comma: str, second: str) -> Name | None:
    """A short cut for "Jan Novák" and "Novák, Jan", which most fields are."""
    given, surname = (second, first) if comma else (first, second)
    if given.istitle() and is_given_name(given) and _is_ordinary(surname):
        return Name(given, surname)
    return None


@lru_cache(maxsize=1 << 16)
def _is_ordinary(word: str) -> bool:
    special = (_COLLECTIVE, ORGANISATION, _DEGREE, _WRITER_MARK, _CONJUNCTION)
    return word.istitle() and not is_generation(word) and not any(pattern.match(word) for pattern in special)


@lru_cache(maxsize=1 << 17)
def _names_organisation(word: str) -> bool:
    return ORGANISATION.search(word) is not None


@lru_cache(maxsize=1 << 17)
def _names_helper(word: str) -> bool:
    return _HELPER_WORD.search(f"{word} by") is not None  # "by" completes "read by".


def _share_surnames(lists: list[list[Name]]) -> list[Name]:
    """In "Eva a Jan Novákovi" or "Liz and John Soars", the first name stands alone."""
    names = [name for some in lists for name in some]
    for place, name in enumerate(names[:-1]):
        following = names[place + 1]
        if len(lists) > 1 and not name.given and following.given and is_given_name(name.surname):
            names[place] = Name(name.surname, following.surname)
    return names


def _comma_names(text: str) -> list[Name]:
    """A comma stands between two people, or between one's surname and given name."""
    parts: list[list[str]] = []
    for words in filter(None, map(split_words, _RUN_TOGETHER.sub(r" \g<0>", text).split(","))):
        if not text.islower():  # Among names, a word in lower case is a remark.
            words = [word for word in words if not word.islower() or is_particle(word) or is_generation(word)]
        if parts and len(words) == 1 and is_generation(words[0]):
            parts[-1] += words
        elif words and not (parts and tuple(words) in _DEGREE_LIKE_INITIALS and _is_whole_name(parts[-1])):
            parts.append(words)
    if len(parts) > 2 and all(map(_is_one_surname, parts)) and not any(is_given_name(part[0]) for part in parts[1:]):
        return [plain_name(part) for part in parts]
    names: list[Name] = []
    while parts:
        first = parts.pop(0)
        if parts and _is_inverted(first, parts[0], is_last=len(parts) == 1):
            given = parts.pop(0)
            # "Hoare, Tony Wirth, Niklaus" has lost the mark between its two people.
            if len(given) > 1 and _starts_next_name(given[-1], parts):
                parts.insert(0, [given.pop()])
            names.append(inverted_name(first, given))
        else:
            names += map(plain_name, _cut_at_given_names(first))
    return names


def _is_inverted(left: list[str], right: list[str], is_last: bool) -> bool:
    if all(map(is_initial, right)):
        return not all(map(is_initial, left))
    if any(map(is_initial, left)):
        return False
    if _is_one_surname(left):
        # Not "Novák, Svoboda", nor "Novák, Petr Svoboda".
        return not (is_last and is_surname(right[-1]) and (len(right) > 1 or not is_given_name(left[0])))
    if is_given_name(left[0]) or is_surname(right[-1]):
        return False
    # A surname of two words, but not "Novák Jan, Svoboda Petr".
    only_given = all(is_given_name(word) or is_initial(word) or is_particle(word) for word in right)
    return (only_given and not is_given_name(left[-1])) or (len(right) == 1 and is_last)


def _starts_next_name(word: str, rest: list[list[str]]) -> bool:
    if not rest or is_initial(word) or is_generation(word) or (len(rest) % 2 == 0 and _is_one_surname(rest[0])):
        return False
    ends_with_given = len(rest[-1]) == 1 or is_initial(rest[-1][-1]) or is_given_name(rest[-1][-1])
    return ends_with_given and (is_given_name(rest[0][0]) or not is_given_name(word))


def _is_one_surname(words: list[str]) -> bool:
    return sum(not is_particle(word) and not is_generation(word) for word in words) <= 1 and not is_initial(words[0])


def _is_whole_name(words: list[str]) -> bool:
    return len(words) > 1 and (is_given_name(words[0]) or any(map(is_initial, words)))


def _cut_at_given_names(words: list[str]) -> Iterator[list[str]]:
    """People with only spaces between them: "Jan Novák Petr Svoboda"."""
    start = 0
    for place in range(2, len(words) - 1):
        before = words[place - 1]
        ends_name = not (is_given_name(before) or is_initial(before) or is_particle(before))
        if place - start > 1 and ends_name and (is_given_name(words[place]) or is_initial(words[place - 2])):
            yield words[start:place]
            start = place
    yield words[start:]
