import random

import polars as pl
import pytest
from simplemma.strategies.dictionaries import DefaultDictionaryFactory

from tridic.books.clean.dictionaries import has_words
from tridic.books.clean.language import LANGUAGES


@pytest.mark.parametrize("language", ["cs", "en"])
@pytest.mark.parametrize("count", [3, 20_000])
def test_the_words_found_are_those_that_simplemma_has(language, count):
    dictionary = DefaultDictionaryFactory().get_dictionary(language)
    every = list(dictionary)
    some = [every[0], every[-1], max(every, key=len), *random.Random(0).sample(every, count)]
    words = [*some, *(word[:-1] for word in some), *(f"{word}a" for word in some), *some[:3], "😀", "a" * 400]
    assert has_words(language, pl.Series(words)).tolist() == [word in dictionary for word in words]


def test_every_language_has_its_dictionary():
    books = ["kniha", "book", "kniha", "Buch", "livre", "libro", "libro", "książka", "книга"]
    for language, book in zip(LANGUAGES, books, strict=True):
        assert has_words(language, pl.Series(["qqzx", book])).tolist() == [False, True]
