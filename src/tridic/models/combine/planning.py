"""Which members `best` trains, given the roles, the rows and the time."""

import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tridic.models.base import Task
from tridic.models.neural.encoders import ENGLISH, MAX_TOKENS, MULTILINGUAL, is_english
from tridic.tables.roles import Roles

_ROWS_TO_TUNE = 2000  # With fewer, a tuned encoder is no better than a frozen one, and too few rows can judge it.
_NETWORK_SHARE, _VECTORS_SHARE, _MOST_VECTORS_SHARE = 0.1, 0.2, 0.7  # Of the time.
_SHORTER_FIELDS = (64, 32)  # Tokens. The start of a field says most of what a frozen encoder makes of it.
_MANY_ROWS = 50_000
_LEAST_EPOCHS, _RUSHED_EPOCHS, _MOST_EPOCHS = 0.2, 3, 6
_READINGS = 1.5  # What `vectors` costs, in readings of the text.
_MOST_VIEWS = 4
_SHARE_OF_PEAK = 0.5  # What an encoder reaches of a bare matrix product's speed.

Recipe = tuple[str, dict[str, Any]]


class Encoder(NamedTuple):
    name: str
    weights: float = 21e6  # Without the word vectors, which cost nothing to look up.
    enough_epochs: float = 2  # To beat the next quicker one.


class Candidates(NamedTuple):
    """Each list has the strongest first and the quickest last."""

    frozen: tuple[Encoder, ...]
    tuned: tuple[Encoder, ...]
    characters_per_token: float = 3.3


_MINI = Encoder(ENGLISH, 11e6)
_MIDI = Encoder("sentence-transformers/all-MiniLM-L12-v2")
_BASE = Encoder("sentence-transformers/all-mpnet-base-v2", 85e6)
_ENGLISH = Candidates((_BASE, _MINI), (_BASE, _MIDI, _MINI), 4.2)
_ENGLISH_PAIRS = _ENGLISH._replace(tuned=(Encoder("cross-encoder/nli-MiniLM2-L6-H768", 43e6, 0.5), _MINI))
_ANY_LANGUAGE = Candidates(
    (Encoder(MULTILINGUAL),), (Encoder("FacebookAI/xlm-roberta-base", 85e6), Encoder(MULTILINGUAL))
)


def partial_views(roles: Roles) -> list[Roles]:
    """Parts of a row to learn from alone. In one model, a field that usually decides keeps the others from learning."""
    if roles.pair or roles.dialogue or len(roles.fields) < 2:
        return []
    if roles.text and roles.names:
        return [Roles(text=roles.text), Roles(names=roles.names)]
    return [Roles(text=(field,)) if roles.text else Roles(names=(field,)) for field in roles.fields[:_MOST_VIEWS]]


def neural_recipes(task: Task, roles: Roles, named: str | None, deadline: float) -> Iterator[Recipe]:
    """Each is chosen only when the one before it is trained, by the time that is left then."""
    from tridic.models.neural.encoders.network import count_weights
    from tridic.models.neural.training.hardware import choose_hardware, operations_per_second

    def seconds_left() -> float:
        return deadline - time.monotonic()

    choice = candidates(task.table, roles)
    if named:
        only = (Encoder(named, count_weights(named)),)
        choice = Candidates(only, only, choice.characters_per_token)
    tokens = estimate_tokens(task.table[list(roles.fields)], choice, MAX_TOKENS)
    speed = operations_per_second(choose_hardware())

    rows = np.count_nonzero(task.learnt)
    tunes = rows >= _ROWS_TO_TUNE / (4 if roles.pair else 1)
    if tunes and not roles.pair and seconds_left() > 0:
        yield "bilstm" if roles.dialogue else "cnn", {"minutes": _NETWORK_SHARE * seconds_left() / 60}
    quickest = choice.tuned[-1]
    if tunes and (roles.pair or roles.dialogue):
        share = 0.0  # A frozen encoder knows neither how two sentences relate nor what a turn does.
    elif tunes and tuning_seconds(quickest, tokens, speed, quickest.enough_epochs) < seconds_left():
        share = _VECTORS_SHARE
    else:
        share = _MOST_VECTORS_SHARE
    whole = [(encoder, MAX_TOKENS) for encoder in choice.frozen]
    for encoder, limit in whole + [(choice.frozen[-1], limit) for limit in _SHORTER_FIELDS]:
        read = sum(estimate_tokens(task.table[[field]].unique(), choice, limit) for field in roles.fields)
        if _READINGS * reading_seconds(encoder, read, speed) < share * seconds_left():
            yield "vectors", {"encoder": encoder.name, "max_tokens": limit}
            break
    for encoder in choice.tuned if tunes else ():
        epochs = _LEAST_EPOCHS if encoder is quickest else encoder.enough_epochs
        if tuning_seconds(encoder, tokens, speed, epochs) < (seconds := seconds_left()):
            # Larger batches read a fifth more in the same time, which pays only where the time is short of the rows.
            is_rushed = tuning_seconds(encoder, tokens, speed, _RUSHED_EPOCHS) > seconds and rows > _MANY_ROWS
            schedule = {"minutes": seconds / 60, "epochs": _MOST_EPOCHS, "batch_size": 64 if is_rushed else 32}
            yield "transformer", {"encoder": encoder.name, **schedule}
            break


def candidates(table: pl.DataFrame, roles: Roles) -> Candidates:
    if not is_english(pl.concat([table[field] for field in (*roles.text, *roles.pair) or roles.fields])):
        return _ANY_LANGUAGE
    return _ENGLISH_PAIRS if roles.pair else _ENGLISH


def estimate_tokens(texts: pl.DataFrame, choice: Candidates, limit: int) -> float:
    """In all rows, each with its columns joined and cut at `limit`."""
    row = pl.sum_horizontal(pl.all().str.len_chars()) / choice.characters_per_token
    return texts.select((row + texts.width + 1).clip(upper_bound=limit).sum()).item()


def tuning_seconds(encoder: Encoder, tokens: float, operations_per_second: float, epochs: float) -> float:
    return 3 * epochs * reading_seconds(encoder, tokens, operations_per_second)


def reading_seconds(encoder: Encoder, tokens: float, operations_per_second: float) -> float:
    return 2 * encoder.weights * tokens / (_SHARE_OF_PEAK * operations_per_second)
