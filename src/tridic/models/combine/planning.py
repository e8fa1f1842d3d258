"""Which members `best` trains, given the roles, the rows and the time."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from tridic.models.base import UNLABELLED, Task
from tridic.models.neural.encoders.choice import (
    Candidates,
    Encoder,
    candidates,
    estimate_tokens,
    reading_seconds,
    tuning_seconds,
)
from tridic.tables.roles import Roles

_ROWS_TO_TUNE = 2000  # With fewer, a tuned encoder is no better than a frozen one, and too few rows can judge it.
_NETWORK_SHARE, _VECTORS_SHARE = 0.1, 0.2  # Of the time.
_MANY_ROWS = 50_000
_LEAST_EPOCHS, _RUSHED_EPOCHS, _MOST_EPOCHS = 0.2, 3, 6
_READINGS = 1.5  # What `vectors` costs, in readings of the text.
_MOST_VIEWS = 4

Recipe = tuple[str, dict[str, Any]]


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
    tokens = estimate_tokens(task.table, roles, choice.characters_per_token)
    speed = operations_per_second(choose_hardware())

    labelled = np.any([codes != UNLABELLED for codes in task.targets.values()], axis=0)
    rows = np.count_nonzero(labelled & task.learnable)
    tunes = rows >= _ROWS_TO_TUNE / (4 if roles.pair else 1)
    if tunes and not roles.pair and seconds_left() > 0:
        yield "bilstm" if roles.dialogue else "cnn", {"minutes": _NETWORK_SHARE * seconds_left() / 60}
    # A frozen encoder knows neither how two sentences relate nor what a turn does.
    share = 0.7 if not tunes else 0 if roles.pair or roles.dialogue else _VECTORS_SHARE
    for encoder in choice.frozen:
        if _READINGS * reading_seconds(encoder, tokens, speed) < share * seconds_left():
            yield "vectors", {"encoder": encoder.name}
            break
    for encoder in choice.tuned if tunes else ():
        epochs = _LEAST_EPOCHS if encoder is choice.tuned[-1] else encoder.enough_epochs
        if tuning_seconds(encoder, tokens, speed, epochs) < (seconds := seconds_left()):
            # Larger batches read a fifth more in the same time, which pays only where the time is short of the rows.
            is_rushed = tuning_seconds(encoder, tokens, speed, _RUSHED_EPOCHS) > seconds and rows > _MANY_ROWS
            schedule = {"minutes": seconds / 60, "epochs": _MOST_EPOCHS, "batch_size": 64 if is_rushed else 32}
            yield "transformer", {"encoder": encoder.name, **schedule}
            break
