"""From what each term adds to a row's score, to the words that explain it."""

import numpy as np
import polars as pl

from tridic.kernels import kernel
from tridic.models.explanations import describe
from tridic.models.linear.bags import BagMaker
from tridic.models.linear.lookup import Found
from tridic.models.linear.terms import OVERLAP, PATTERNS, PHRASES, Terms
from tridic.text.packing import END
from tridic.text.tokens import Tokens

UNEXPLAINED = -1  # In place of a row's chosen column.


class Explainer:
    """Of some rows that were looked up. Their patterns count as the words of one more field."""

    def __init__(self, maker: BagMaker, found: Found) -> None:
        self._found, self._recipes = found, maker.records
        self._fields, self._words = maker.fields, found.reading.words
        if names := list(maker.patterns.patterns):
            self._fields, self._words = [*maker.fields, "pattern"], _with_patterns(*found.reading, names)

    def __call__(self, chosen: np.ndarray) -> pl.Series:
        by_token, terms = np.zeros(len(self._words.hashes)), self._found.reading.terms
        by_entry = self._found.credits(chosen).astype(np.float32, copy=False)
        _credit_tokens(self._recipes, self._words.offsets, terms, by_entry, chosen, by_token)
        return describe(self._fields, self._words, by_token)


def _with_patterns(words: Tokens, terms: Terms, rows: int, names: list[str]) -> Tokens:
    """The bag of patterns is the last."""
    offsets, spelt = terms.offsets[-rows - 1 :], [name.replace(chr(END), "").encode() for name in names]
    starts = np.cumsum([len(words.text), *map(len, spelt)]).astype(np.uint32)
    return words._replace(
        hashes=np.concatenate([words.hashes, terms.keys[offsets[0] :]]),
        offsets=np.concatenate([words.offsets, offsets[1:] - offsets[0] + len(words.hashes)]),
        spans=np.concatenate([words.spans, np.stack([starts[:-1], starts[1:]], axis=1)[terms.tokens[offsets[0] :]]]),
        text=np.concatenate([words.text, np.frombuffer(b"".join(spelt), np.uint8)]),
    )


@kernel
def _credit_tokens(
    recipes: np.ndarray, cells: np.ndarray, terms: Terms, by_entry: np.ndarray, chosen: np.ndarray, by_token: np.ndarray
) -> None:
    """The two words of a phrase share its credit. That of a word with the row's start or end goes to the word."""
    rows = len(chosen)
    for bag in range(len(recipes)):
        kind = recipes[bag]["kind"]
        for row in range(rows):
            if kind == OVERLAP or chosen[row] == UNEXPLAINED:
                continue
            start, end = terms.offsets[bag * rows + row], terms.offsets[bag * rows + row + 1]
            first_token = cells[recipes[bag]["field"] * rows + row]
            for entry in range(start, end):
                token, credit = np.int64(terms.tokens[entry]), np.float64(by_entry[entry])
                if kind == PATTERNS:
                    token = np.int64(entry + len(by_token) - len(by_entry))
                elif kind == PHRASES and token > first_token and entry < end - 1:
                    credit /= 2
                    by_token[token - 1] += credit
                by_token[token] += credit
