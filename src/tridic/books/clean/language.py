"""The language of titles and descriptions, by which of simplemma's dictionaries know their words."""

import numpy as np
import polars as pl

from tridic.books.clean.dictionaries import has_words, open_dictionary
from tridic.runner import map_threads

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
_HEAD_START = {"cs": 0.3, "en": 0.15}  # The dictionaries of the others are larger and know more names and loan words.


class LanguageDetector:
    """Looks each distinct word up once, however many batches and rows it is in."""

    def __init__(self) -> None:
        self._votes = pl.DataFrame(schema={"word": pl.String, **dict.fromkeys(LANGUAGES, pl.Float32)})
        for code in LANGUAGES:
            if code != "ru":  # Its letters alone tell it.
                open_dictionary(code)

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
    asked = {place: np.flatnonzero(possible[:, place] & is_open) for place in range(len(LANGUAGES))}
    places = [place for place in asked if len(asked[place])]
    for place, known in zip(
        places, map_threads(lambda at: _knows(LANGUAGES[at], words[asked[at]]), places), strict=True
    ):
        knowing[asked[place], place] = known
    is_known, is_ascii = knowing.any(axis=1), (words.str.len_bytes() == words.str.len_chars()).to_numpy()
    chosen, weights = np.where(is_known[:, None], knowing, possible), np.where(is_known, 1, np.where(is_ascii, 0, 0.5))
    return (chosen * (weights / np.maximum(chosen.sum(axis=1), 1))[:, None]).astype(np.float32)


def _knows(code: str, words: pl.Series) -> np.ndarray:
    forms = [words, words.str.to_titlecase()] if code == "de" else [words]
    return has_words(code, pl.concat(forms)).reshape(len(forms), -1).max(axis=0)
