"""What an encoder reads at once: one row, or a stretch of a dialogue with a score for each of its turns."""

from dataclasses import dataclass

import numpy as np

from tridic.models.neural.training.batches import NO_ROW, Batch, padded, pieces, scoring_batches, training_batches

_STRETCH = 96  # Tokens of a dialogue.
_SHARE_ANONYMOUS = 0.1  # Of training passages lose their speakers, and as many only the speakers' names.
_SCORING_TOKENS, _SCORING_TOKENS_ON_GPU = 512, 16384
PIECE_TOKENS = 1280  # With more, the states outgrow the CPU's cache, and fresh memory is fetched for each.


@dataclass
class Passages:
    """A feed. An entry has a line for each passage: its first token and its end, its first row and its end."""

    ids: np.ndarray  # The rows' tokens, one row after another, each closed by a separator.
    types: np.ndarray
    offsets: np.ndarray  # Where each row starts in `ids`, and where the last ends.
    opening: tuple[int, ...]  # The tokens that start a passage.
    padding: int
    positions: int  # The most tokens that the encoder takes.
    dialogues: np.ndarray | None = None
    # For each token. 0: the speaker is unknown; else 1 + (1 if the speaker changed) + 2 * (the speaker's number).
    marks: np.ndarray | None = None
    first_token_only: bool = False  # Stands for a row, in place of the mean of its tokens.
    batch_size: int = 32  # In rows.
    on_gpu: bool = False

    def plan(self, wanted: np.ndarray, random: np.random.Generator | None = None) -> list[np.ndarray]:
        passages = self._cut(random)
        counts = np.concatenate([[0], np.cumsum(wanted)])
        useful = counts[passages[:, 3]] - counts[passages[:, 2]]
        passages, lengths = passages[useful > 0], (passages[:, 1] - passages[:, 0])[useful > 0]
        if random is None:
            tokens = _SCORING_TOKENS_ON_GPU if self.on_gpu else _SCORING_TOKENS
            return [passages[batch] for batch in scoring_batches(lengths, tokens)]
        size = max(1, round(self.batch_size * len(passages) / counts[-1]))
        return [passages[batch] for batch in training_batches(lengths, size, random)]

    def split(self, entry: np.ndarray) -> list[np.ndarray]:
        return [entry[places] for places in pieces(entry[:, 1] - entry[:, 0] + len(self.opening), PIECE_TOKENS)]

    def load(self, entry: np.ndarray, random: np.random.Generator | None = None) -> Batch:
        starts, ends, first_rows, end_rows = entry.T
        lead = len(self.opening)
        lengths = ends - starts + lead
        width, slots = int(lengths.max()), int((end_rows - first_rows).max())
        if self.on_gpu and random is not None:
            width, slots = (
                min(_bucket(width), self.positions),
                slots if self.dialogues is None else 32 * -(-slots // 32),
            )

        def lines(values: np.ndarray, filler: int = 0) -> np.ndarray:
            matrix = np.zeros((len(entry), width), np.int64)
            matrix[:, lead:] = padded(values, starts, ends - starts, width - lead, filler)
            return matrix

        rows = first_rows[:, None] + np.arange(slots)
        rows[rows >= end_rows[:, None]] = NO_ROW
        span_starts, span_ends = (self.offsets[rows + side] - (starts - lead)[:, None] for side in (0, 1))
        if self.dialogues is None:
            span_starts[:] = 0
        if self.first_token_only:
            span_ends = span_starts + 1
        inputs = {"ids": lines(self.ids, self.padding), "types": lines(self.types), "lengths": lengths}
        inputs["ids"][:, :lead] = self.opening
        inputs |= {"starts": span_starts, "ends": np.where(rows == NO_ROW, 0, span_ends)}
        if self.marks is not None:
            inputs["marks"] = _anonymize(lines(self.marks), random)
        return Batch(inputs, rows.ravel())

    def _cut(self, random: np.random.Generator | None) -> np.ndarray:
        offsets, rows = self.offsets, np.arange(len(self.offsets))
        if self.dialogues is None:
            return np.stack([offsets[:-1], offsets[1:], rows[:-1], rows[1:]], axis=1)
        bounds = offsets[np.append(np.flatnonzero(np.diff(self.dialogues, prepend=-1)), -1)]
        stretch = min(_STRETCH, self.positions // 5)
        # Training cuts anew in every epoch. Scoring overlaps, so that a turn at the edge has its context too.
        if random is None:
            shifts, before, after = 0, stretch // 3, stretch // 6
        else:
            shifts, before, after = random.integers(stretch, size=len(bounds))[self.dialogues], 0, 0
        numbers = (offsets[:-1] - bounds[self.dialogues] + shifts) // stretch
        firsts = np.flatnonzero(np.diff(numbers, prepend=-1) | np.diff(self.dialogues, prepend=-1))
        ends, own = np.append(firsts[1:], len(numbers)), self.dialogues[firsts]
        tokens = np.maximum(offsets[firsts] - before, bounds[own]), np.minimum(offsets[ends] + after, bounds[own + 1])
        return np.stack([*tokens, firsts, ends], axis=1)


def _bucket(width: int) -> int:
    """One of a few widths, so that a few CUDA graphs serve all batches."""
    step = max(16, 1 << width.bit_length() - 2)
    return step * -(-width // step)


def _anonymize(marks: np.ndarray, random: np.random.Generator | None) -> np.ndarray:
    if random is None:
        return marks
    draw = random.random((len(marks), 1)) / _SHARE_ANONYMOUS
    return np.where((draw < 1) | (marks == 0), 0, np.where(draw < 2, 1 + (marks - 1) % 2, marks))
