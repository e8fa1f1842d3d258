"""Which pretrained encoders suit a table, and what they would cost on this machine."""

from typing import NamedTuple

import polars as pl

from tridic.models.neural.encoders import MAX_TOKENS, MULTILINGUAL
from tridic.tables.roles import Roles

_ENGLISH_SHARE = 0.85
_SHARE_OF_PEAK = 0.5  # What an encoder reaches of a bare matrix product's speed.


class Encoder(NamedTuple):
    name: str
    weights: float = 21e6  # Without the word vectors, which cost nothing to look up.
    enough_epochs: float = 2  # To beat the next quicker one.


class Candidates(NamedTuple):
    """Each list has the strongest first and the quickest last."""

    frozen: tuple[Encoder, ...]
    tuned: tuple[Encoder, ...]
    characters_per_token: float = 3.3


_MINI = Encoder("sentence-transformers/all-MiniLM-L6-v2", 11e6)
_MIDI = Encoder("sentence-transformers/all-MiniLM-L12-v2")
_BASE = Encoder("sentence-transformers/all-mpnet-base-v2", 85e6)
_ENGLISH = Candidates((_BASE, _MINI), (_BASE, _MIDI, _MINI), 4.2)
_ENGLISH_PAIRS = _ENGLISH._replace(tuned=(Encoder("cross-encoder/nli-MiniLM2-L6-H768", 43e6, 0.5), _MINI))
_ANY_LANGUAGE = Candidates(
    (Encoder(MULTILINGUAL),), (Encoder("FacebookAI/xlm-roberta-base", 85e6), Encoder(MULTILINGUAL))
)


def candidates(table: pl.DataFrame, roles: Roles) -> Candidates:
    if not _is_english(table, roles):
        return _ANY_LANGUAGE
    return _ENGLISH_PAIRS if roles.pair else _ENGLISH


def estimate_tokens(table: pl.DataFrame, roles: Roles, characters_per_token: float) -> float:
    row = pl.sum_horizontal(table[field].str.len_chars() for field in roles.fields) / characters_per_token
    return pl.select((row + len(roles.fields) + 1).clip(upper_bound=MAX_TOKENS).sum()).item()


def tuning_seconds(encoder: Encoder, tokens: float, operations_per_second: float, epochs: float) -> float:
    return 3 * epochs * reading_seconds(encoder, tokens, operations_per_second)


def reading_seconds(encoder: Encoder, tokens: float, operations_per_second: float) -> float:
    return 2 * encoder.weights * tokens / (_SHARE_OF_PEAK * operations_per_second)


def _is_english(table: pl.DataFrame, roles: Roles) -> bool:
    import simplemma

    sample = table.sample(min(table.height, 500), seed=0)
    texts = pl.concat([sample[field] for field in (*roles.text, *roles.pair) or roles.fields]).str.slice(0, 300)
    words = texts.str.to_lowercase().str.extract_all(r"\p{L}{3,}").explode().drop_nulls()
    return sum(simplemma.is_known(word, lang="en") for word in words) > _ENGLISH_SHARE * len(words)
