"""The language of titles and descriptions, by which of simplemma's dictionaries know their words."""

import re
from functools import cache
from typing import Any

import numpy as np
import polars as pl

# Each with the letters that it adds to a-z. In a tie the earlier one wins, as is likelier in a Czech catalogue.
_ALPHABETS = {
    "cs": "áčďéěíňóřšťúůýž",
    "en": "",
    "sk": "áäčďéíĺľňóôŕšťúýž",
    "de": "äöüß",
    "fr": "àâæçéèêëîïôœùûüÿ",
    "es": "áéíñóúü",
    "it": "àèéìòù",
    "pl": "ąćęłńóśźż",
    "ru": "",
}
LANGUAGES = tuple(_ALPHABETS)
_SPELT_IN = {code: re.compile("[а-яё]+" if code == "ru" else f"[a-z{more}]+") for code, more in _ALPHABETS.items()}
_CHARACTERS_READ = 300
_HEAD_START = {"cs": 0.3, "en": 0.15}  # The dictionaries of the others are larger and know more names and loan words.


class LanguageDetector:
    """Looks each distinct word up once, however many batches and rows it is in."""

    def __init__(self) -> None:
        self._votes = pl.DataFrame(schema={"word": pl.String, **dict.fromkeys(LANGUAGES, pl.Float32)})

    def detect(self, texts: pl.Series) -> pl.Series:
        """ISO 639-1 codes; null where no word tells."""
        start = pl.col("text").str.head(_CHARACTERS_READ).str.to_lowercase()
        words = texts.to_frame("text").with_row_index().select("index", word=start.str.extract_all(r"\p{L}{2,}"))
        words = words.explode("word").drop_nulls()
        new = words.select("word").unique().join(self._votes, on="word", how="anti")["word"]
        if new.len():
            votes = pl.DataFrame(np.array([_vote(word) for word in new.to_list()], np.float32), LANGUAGES, orient="row")
            self._votes = pl.concat([self._votes, votes.insert_column(0, new)])
        sums = words.join(self._votes, on="word").group_by("index").agg(pl.col(LANGUAGES).sum())
        scores = sums.select(LANGUAGES).to_numpy()
        lead = np.array([_HEAD_START.get(code, 0.0) for code in LANGUAGES]) * (scores > 0)
        best = pl.Series(LANGUAGES).gather((scores + lead).round(3).argmax(axis=1))
        told = pl.Series(scores.sum(axis=1) > 0)
        result = pl.repeat(None, texts.len(), dtype=pl.String, eager=True)
        return result.scatter(sums["index"].filter(told), best.filter(told))


def _vote(word: str) -> list[float]:
    """One vote, split among the languages that know the word; failing that, half a vote for its letters."""
    possible = [code for code in LANGUAGES if _SPELT_IN[code].fullmatch(word)]
    if len(possible) == 1:
        return [float(code in possible) for code in LANGUAGES]
    knowing = [code for code in possible if _knows(code, word)]
    weight = 1.0 if knowing else 0.0 if word.isascii() else 0.5
    chosen = knowing or possible
    return [weight / len(chosen) if code in chosen else 0.0 for code in LANGUAGES]


def _knows(code: str, word: str) -> bool:
    return word in _dictionary(code) or (code == "de" and word.capitalize() in _dictionary(code))


@cache
def _dictionary(code: str) -> Any:
    from simplemma.strategies.dictionaries import StreamDictionaryFactory

    return StreamDictionaryFactory().get_dictionary(code)  # A tenth of the default's memory, and quicker to load.
