"""One person's name, taken apart."""

import re
from functools import lru_cache
from typing import NamedTuple

from tridic.books.clean.names.words import ALSO_SURNAMES, GENERATIONS, PARTICLES, is_given_name, is_surname
from tridic.text.accents import fold

_WORD = re.compile(r"\w+(?:['-]\w+)*\.?")
_VOWELS = frozenset("AEIOUYÁÉÍÓÚÝĚŮÄÖÜ")


class Name(NamedTuple):
    """An organisation, or a person known by one name, has only a `surname`."""

    given: str
    surname: str
    generation: str = ""  # "ml." or "Jr."

    def __str__(self) -> str:
        return " ".join(filter(None, self))


def split_words(text: str) -> list[str]:
    """The words of a name. Each initial is a word of its own, with a full stop: "JK Rowling" starts "J.", "K."."""
    words = []
    for word in _WORD.findall(text):
        if word.istitle() and word.isalpha() and len(word) > 1:
            words.append(word)
            continue
        bare = word.rstrip(".")
        if len(bare) == 1 and bare.isalpha() and (word != bare or bare.isupper() or text.islower()):
            words.append(f"{bare.upper()}.")
        elif 1 < len(bare) <= 3 and word == bare and _is_run_of_initials(bare, text):
            words += [f"{letter}." for letter in bare]
        elif not bare.isdecimal():
            words.append(word if len(bare) <= 2 or is_generation(bare) else bare)
    return words


def _is_run_of_initials(word: str, text: str) -> bool:
    if not (word.isupper() and word.isalpha()) or is_generation(word):
        return False
    return (len(word) == 2 and not text.isupper()) or (word.isascii() and _VOWELS.isdisjoint(word) and word[1] != "R")


def is_initial(word: str) -> bool:
    return word[-1] == "." and len(word) <= 3 and not is_generation(word)


def is_particle(word: str) -> bool:
    return word.lower() in PARTICLES


@lru_cache(maxsize=1 << 16)
def is_generation(word: str) -> bool:
    # "St." is a saint, or short for Stanislav, and with a capital the others are surnames.
    return fold(word) in GENERATIONS and word not in ("St.", "Fils", "Pere", "Père", "Senior", "Junior")


def inverted_name(surname: list[str], given: list[str]) -> Name:
    """The name written as "Surname, Given"."""
    generation = [word for word in (*surname[1:], *given) if is_generation(word)]
    surname, given = ([word for word in words if word not in generation] for words in (surname, given))
    while len(given) > 1 and is_particle(given[-1]):  # "Beethoven, Ludwig van"
        surname = [given.pop(), *surname]
    return _name(given, surname or generation, generation[:1] if surname else [])


def plain_name(words: list[str]) -> Name:
    """The name written without a comma: "Jan Novák", but also "Novák Jan", "NOVÁK Jan" and "Novák J."."""
    generation = [word for word in words[1:] if is_generation(word)][:1]
    words = [words[0], *(word for word in words[1:] if not is_generation(word))]
    if cut := _leading_surname(words):
        return _name(words[cut:], words[:cut], generation)
    cut = len(words) - 1
    while cut > 1 and (is_particle(words[cut - 1]) or words[cut - 1].lower().endswith("ová")):
        cut -= 1
    if cut == 1 and words[0].islower() and is_particle(words[0]):
        cut = 0
    return _name(words[:cut], words[cut:], generation)


def _leading_surname(words: list[str]) -> int:
    """How many words of surname come first; 0 for the usual order."""
    first, last = words[0], words[-1]
    if len(words) == 1 or is_initial(first):
        return 0
    if first.isupper() and not last.isupper():
        return next(place for place, word in enumerate(words) if not word.isupper() or is_initial(word))
    if is_initial(last):
        return 0 if len(words) > 2 and is_given_name(first) and not is_initial(words[1]) else 1
    if is_given_name(first) or (last.isupper() and not first.isupper()):
        return 0
    if len(words) == 2:
        return int(is_given_name(last) and (is_surname(first) or last.lower() not in ALSO_SURNAMES))
    return next((place for place, word in enumerate(words) if not is_surname(word)), 0) if is_given_name(last) else 0


def _name(given: list[str], surname: list[str], generation: list[str]) -> Name:
    name = Name(" ".join(given), " ".join(surname))
    if not generation and name.given.istitle() and name.surname.istitle():
        return name
    shouted = all(word.isupper() for word in (*given, *surname))
    whispered = all(word.islower() or is_initial(word) for word in (*given, *surname))

    def written(word: str, first: bool) -> str:
        if (shouted or whispered) and is_particle(word) and not first and word is not surname[-1]:
            return word.lower()
        if whispered or word.isupper():
            word = word.title()
            return f"Mc{word[2:].title()}" if word.startswith("Mc") else word
        return word

    return Name(
        " ".join(written(word, place == 0) for place, word in enumerate(given)),
        " ".join(written(word, False) for word in surname),
        GENERATIONS[fold(generation[0])] if generation else "",
    )
