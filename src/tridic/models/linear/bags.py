"""Rows as bags of terms. A linear model lists a recipe for each of its bags."""

from collections.abc import Mapping, Sequence
from functools import cache
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
import polars as pl

from tridic.models.linear.keys import number_keys
from tridic.models.linear.terms import CROSSED, OVERLAP, PATTERNS, PHRASES, RECIPE, UNSHARED, Terms, make_terms
from tridic.text.lemmas import lemmatize
from tridic.text.patterns import Patterns
from tridic.text.tokens import Tokens, tokenize_columns

NO_GRAMS = np.uint64(0)
_LEAST_SAVED = 0.15  # Of the bytes to read.


class Recipe(NamedTuple):
    kind: int  # One of those in `terms`.
    name: str  # Keeps this bag's terms apart from other bags'.
    weight: float = 1.0
    field: str | None = None  # For CROSSED and OVERLAP, the second side of the pair.
    other: str | None = None  # The pair's other side.
    grams: str | None = None  # Bags with the same name here share their character grams; None has no grams.


class Bag(NamedTuple):
    terms: Terms
    weight: float
    words: Tokens  # The tokens of its field, which `terms.tokens` points into.
    gram_salt: np.uint64 = NO_GRAMS
    is_compound: bool = False  # Terms of two words: there are many, and the rare ones teach nothing.


class Reading(NamedTuple):
    """Some rows' tokens, field after field, and their terms, bag after bag."""

    words: Tokens
    terms: Terms
    rows: int


class BagMaker:
    """Follows `recipes`. A PATTERNS bag has those `patterns` that match `pattern_fields`.

    The fields in `lemmas` are read as their lemmas, in the language given there.
    """

    def __init__(
        self,
        recipes: Sequence[Recipe],
        keep_accents: bool = False,
        patterns: Mapping[str, str] | None = None,
        pattern_fields: Sequence[str] = (),
        lemmas: Mapping[str, str] | None = None,
    ) -> None:
        self.recipes, self.keep_accents, self.lemmas = recipes, keep_accents, lemmas or {}
        self.fields = list(dict.fromkeys(recipe.field for recipe in recipes if recipe.field is not None))
        self.patterns = Patterns(patterns or {}, pattern_fields)
        self.records = np.array([self._record(recipe) for recipe in recipes], RECIPE)

    def read(self, table: pl.DataFrame) -> Reading:
        lemmatized = {field: lemmatize(table[field], language) for field, language in self.lemmas.items()}
        words = tokenize_columns([lemmatized.get(field, table[field]) for field in self.fields], self.keep_accents)
        matches = np.frombuffer(self.patterns.match(table), np.uint8)
        return Reading(words, make_terms(self.records, words, table.height, matches), table.height)

    def without_repeats(self, table: pl.DataFrame) -> tuple[pl.DataFrame, np.ndarray] | None:
        """A table with each repeated cell, such as a publisher, only once; and by bags, the row there of each cell.

        None if that would save little. Fields that are read together with others are left as they are.
        """
        together = {name for recipe in self.recipes if recipe.other for name in (recipe.field, recipe.other)}
        together |= {*self.patterns.fields} if self.patterns.patterns else set()
        columns, rows, saved = {field: table[field] for field in self.fields}, {}, 0.0
        for field in set(self.fields) - together:
            # A hash has 64 bits, as a token's has.
            rows[field], firsts = number_keys(columns[field].hash().to_numpy())
            saved += columns[field].estimated_size() * (1 - len(firsts) / table.height)
            columns[field] = columns[field].gather(firsts)
        if saved < _LEAST_SAVED * table.select(self.fields).estimated_size():
            return None
        height, own = max(map(len, columns.values())), np.arange(table.height, dtype=np.uint32)
        distinct = pl.DataFrame([column.extend_constant(None, height - len(column)) for column in columns.values()])
        return distinct, np.stack([rows.get(recipe.field or "", own) for recipe in self.recipes])

    def bags(self, reading: Reading) -> list[Bag]:
        """The reading taken apart, with each bag's and field's entries counted from 0."""
        words, terms, rows = reading
        fields = [words.of_rows(place * rows, (place + 1) * rows) for place in range(len(self.fields))]
        bags = []
        for place, (recipe, record) in enumerate(zip(self.recipes, self.records, strict=True)):
            offsets = terms.offsets[place * rows : (place + 1) * rows + 1]
            entries, of_words = slice(offsets[0], offsets[-1]), recipe.kind not in (OVERLAP, PATTERNS)
            first_token = np.uint32(words.offsets[record["field"] * rows] if of_words else 0)
            bags.append(
                Bag(
                    Terms(terms.keys[entries], offsets - offsets[0], terms.tokens[entries] - first_token),
                    recipe.weight,
                    fields[record["field"]],
                    record["gram_salt"],
                    is_compound=recipe.kind in (PHRASES, CROSSED),
                )
            )
        return bags

    def _record(self, recipe: Recipe) -> tuple[object, ...]:
        field, other = (0 if name is None else self.fields.index(name) for name in (recipe.field, recipe.other))
        unshared = next((place for place, one in enumerate(self.recipes) if one.kind == UNSHARED), 0)
        gram_salt = salt(recipe.grams) if recipe.grams else NO_GRAMS
        return salt(recipe.name), gram_salt, recipe.weight, recipe.kind, field, other, unshared


@cache
def salt(name: str) -> np.uint64:
    return np.uint64(int.from_bytes(blake2b(name.encode(), digest_size=8).digest(), "little") | 1)
