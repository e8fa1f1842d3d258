"""The previous turn's predicted act, as an input for the next turn."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from tridic.kernels import kernel
from tridic.models.neural.training.batches import Batch, Feed
from tridic.tables.roles import Roles
from tridic.tables.splits import dialogue_numbers, value_codes

# Who said the previous turn.
NOBODY, ANYONE, SAME_SPEAKER, OTHER_SPEAKER = range(4)
_SHARE_ANONYMOUS = 0.15  # Of training turns, so that the model also works where speakers are not known.


class Turns(NamedTuple):
    dialogues: np.ndarray
    follows: np.ndarray

    @classmethod
    def of(cls, table: pl.DataFrame, roles: Roles) -> Self:
        dialogues = dialogue_numbers(table[str(roles.dialogue)])
        speakers = value_codes(table[roles.speaker]) if roles.speaker else np.zeros(table.height)
        before = np.roll(speakers, 1)
        follows = np.where(speakers == before, SAME_SPEAKER, OTHER_SPEAKER)
        follows[(speakers == 0) | (before == 0)] = ANYONE
        follows[np.diff(dialogues, prepend=-1) != 0] = NOBODY
        return cls(dialogues, follows)

    def around(self, rows: np.ndarray) -> np.ndarray:
        """The mask `rows`, widened to whole dialogues."""
        return np.isin(self.dialogues, self.dialogues[rows])


@dataclass
class WithTurns:
    """A training feed that also tells the network which rows it has, and whom they follow."""

    words: Feed
    follows: np.ndarray

    def plan(self, wanted: np.ndarray, random: np.random.Generator | None = None) -> list[np.ndarray]:
        return self.words.plan(wanted, random)

    def load(self, entry: np.ndarray, random: np.random.Generator | None = None) -> Batch:
        inputs, rows = self.words.load(entry, random)
        follows = self.follows[rows]
        if random is not None:
            follows = np.where(random.random(len(rows)) < _SHARE_ANONYMOUS, np.minimum(follows, ANYONE), follows)
        return Batch({**inputs, "rows": rows, "follows": follows}, rows)


@kernel
def add_previous_acts(scores: np.ndarray, follows: np.ndarray, transitions: np.ndarray, bounds: np.ndarray) -> None:
    """Turn by turn, add what the act just predicted says of the next. A label's classes lie between two `bounds`."""
    for row in range(len(scores)):
        for label in range(len(bounds) - 1):
            previous = bounds[label]
            if follows[row] != NOBODY:
                for rival in range(bounds[label], bounds[label + 1]):
                    if scores[row - 1, rival] > scores[row - 1, previous]:
                        previous = rival
            for column in range(scores.shape[1]):
                scores[row, column] += transitions[follows[row], previous, column]
