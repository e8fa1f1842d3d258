"""The language of titles and descriptions, by which of simplemma's dictionaries know their words."""

from functools import cache
from importlib.metadata import version
from itertools import islice

import numpy as np
import polars as pl

from tridic.tables.cache import cached_table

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
_SPELT_IN = {code: "^[а-яё]+$" if code == "ru" else f"^[a-z{more}]+$" for code, more in _ALPHABETS.items()}
_CHARACTERS_READ = 300
_WORDS_AT_ONCE = 100_000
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
            votes = pl.DataFrame(_votes(new), LANGUAGES, orient="row")
            self._votes = pl.concat([self._votes, votes.insert_column(0, new)])
        sums = words.join(self._votes, on="word").group_by("index").agg(pl.col(LANGUAGES).sum())
        scores = sums.select(LANGUAGES).to_numpy()
        lead = np.array([_HEAD_START.get(code, 0.0) for code in LANGUAGES]) * (scores > 0)
        best = pl.Series(LANGUAGES).gather((scores + lead).round(3).argmax(axis=1))
        told = pl.Series(scores.sum(axis=1) > 0)
        result = pl.repeat(None, texts.len(), dtype=pl.String, eager=True)
        return result.scatter(sums["index"].filter(told), best.filter(told))


def _votes(words: pl.Series) -> np.ndarray:
    """For each word one vote, split among the languages that know it; failing that, half a vote by letters."""
    possible = np.stack([words.str.contains(_SPELT_IN[code]).to_numpy() for code in LANGUAGES], axis=1)
    is_open = possible.sum(axis=1) > 1
    knowing = possible & ~is_open[:, None]
    for place, code in enumerate(LANGUAGES):
        if len(asked := np.flatnonzero(possible[:, place] & is_open)):
            knowing[asked, place] = _knows(code, words[asked])
    is_known, is_ascii = knowing.any(axis=1), (words.str.len_bytes() == words.str.len_chars()).to_numpy()
    chosen, weights = np.where(is_known[:, None], knowing, possible), np.where(is_known, 1, np.where(is_ascii, 0, 0.5))
    return (chosen * (weights / np.maximum(chosen.sum(axis=1), 1))[:, None]).astype(np.float32)


def _knows(code: str, words: pl.Series) -> np.ndarray:
    known, forms = _dictionary(code), [words, words.str.to_titlecase()] if code == "de" else [words]
    hashes = np.stack([form.hash().to_numpy() for form in forms])
    return (known[np.searchsorted(known, hashes).clip(max=len(known) - 1)] == hashes).any(axis=0)


@cache
def _dictionary(code: str) -> np.ndarray:
    """The sorted hashes of a language's word forms. simplemma takes seconds to open its dictionaries."""

    def hash_words() -> pl.DataFrame:
        from simplemma.strategies.dictionaries import DefaultDictionaryFactory

        words = iter(DefaultDictionaryFactory(cache_max_size=0).get_dictionary(code))
        parts = iter(lambda: list(islice(words, _WORDS_AT_ONCE)), [])
        return pl.concat(pl.Series(part, dtype=pl.String).hash() for part in parts).sort().to_frame("hash")

    # polars' hashes may differ between its versions and between processors, so one stands in the key.
    source = f"{version('simplemma')} {pl.Series([code]).hash().item()}"
    return cached_table(f"words {code}", source.encode(), hash_words).to_series().to_numpy()
