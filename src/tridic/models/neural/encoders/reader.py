"""Text to an encoder's tokens, with the `tokenizers` library alone."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
import polars as pl

from tridic.errors import require_extra
from tridic.messages import notify
from tridic.models.base import State
from tridic.models.combine.speakers import recurring_speakers, speaker_names, speaker_numbers
from tridic.models.neural.encoders.passages import Passages
from tridic.models.neural.training.batches import offsets_of
from tridic.tables.roles import Roles
from tridic.tables.splits import dialogue_numbers

_LONGEST_TOKEN = 16  # Characters, on average: what lies beyond so many for each token is not even read.
_ROWS_AT_ONCE = 10_000


@dataclass(frozen=True)
class Reader:
    tokenizer_json: str
    padding: int
    positions: int
    max_tokens: int
    first_token_only: bool = False
    lowered: Sequence[str] = ()  # Fields that come in capitals, which a cased vocabulary would shred.
    speakers: Sequence[str] = ()
    prompt: str = ""  # Stands before every text.

    def adapted(self, table: pl.DataFrame, roles: Roles) -> Self:
        """With what the training table tells about its fields and speakers."""
        lowered = [field for field in roles.fields if _is_in_capitals(table[field])]
        return replace(self, lowered=lowered, speakers=recurring_speakers(table, roles))

    @property
    def mark_count(self) -> int:
        return 3 + 2 * len(self.speakers)

    def rows(self, columns: Sequence[pl.Series], room: int | None = None) -> Passages:
        """Each row as one passage: its fields, joined as the encoder joins a pair."""
        opening, between, closing, second_type = self._template
        joints = [between] * (len(columns) - 1) + [closing]
        room = min(self.max_tokens, room or self.positions) - len(opening) - sum(map(len, joints))
        fields = [self._tokenize(column) for column in columns]
        whole = np.stack([lengths for _, lengths in fields], axis=1)
        kept = _share_room(whole, max(room, 0))
        if cut := np.count_nonzero((kept < whole).any(axis=1)):
            notify(
                "rows-cut-to-tokens",
                "{n:row is|rows are} cut at the model's limit of {limit} tokens.",
                n=int(cut),
                limit=min(self.max_tokens, self.positions),
            )
        sizes = kept + [len(joint) for joint in joints]
        starts = offsets_of(sizes.ravel())
        ids = np.empty(starts[-1], np.int32)
        for place, ((tokens, lengths), joint) in enumerate(zip(fields, joints, strict=True)):
            begins = starts[place : -1 : len(fields)]
            steps = np.arange(len(tokens)) - np.repeat(offsets_of(lengths)[:-1], lengths)
            inside = steps < np.repeat(kept[:, place], lengths)
            ids[(np.repeat(begins, lengths) + steps)[inside]] = tokens[inside]
            ids[(begins + kept[:, place])[:, None] + np.arange(len(joint))] = joint
        field_types = np.array([0] + [second_type] * (len(fields) - 1), np.int8)
        types = np.repeat(np.tile(field_types, len(sizes)), sizes.ravel())
        offsets = starts[:: len(fields)]
        return Passages(
            ids, types, offsets, opening, self.padding, self.positions, first_token_only=self.first_token_only
        )

    def passages(self, table: pl.DataFrame, roles: Roles) -> Passages:
        """Rows, or turns among their neighbours."""
        columns = [table[field] for field in roles.fields]
        if not roles.dialogue:
            return self.rows(columns)
        turns = self.rows(columns, self.positions // 2)
        turns.dialogues = dialogue_numbers(table[roles.dialogue])
        if roles.speaker:
            names = speaker_names(table, roles)
            changed = names.ne_missing(names.shift()).to_numpy() | (np.diff(turns.dialogues, prepend=-1) != 0)
            marks = (1 + changed + 2 * speaker_numbers(names, self.speakers)) * names.is_not_null().to_numpy()
            turns.marks = np.repeat(marks.astype(np.int8), np.diff(turns.offsets))
        return turns

    def state(self) -> State:
        facts = asdict(self)
        return State({"reader": facts}, files={"tokenizer.json": facts.pop("tokenizer_json").encode()})

    @classmethod
    def restored(cls, state: State) -> Self:
        require_extra("runtime", "tokenizers")
        return cls(state.files["tokenizer.json"].decode(), **state.facts["reader"])

    def __getstate__(self) -> dict[str, Any]:
        return asdict(self)

    @cached_property
    def _tokenizer(self) -> Any:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_str(self.tokenizer_json)
        tokenizer.no_padding()
        tokenizer.no_truncation()
        tokenizer.encode_special_tokens = True  # A "[SEP]" that a user typed is text.
        return tokenizer

    @cached_property
    def _template(self) -> tuple[tuple[int, ...], list[int], list[int], int]:
        """The special tokens before, between and after a pair, and the token type of its second side."""
        pair = self._tokenizer.encode("a", "a")
        first, second = ([at for at, side in enumerate(pair.sequence_ids) if side == wanted] for wanted in (0, 1))
        between, closing = pair.ids[first[-1] + 1 : second[0]], pair.ids[second[-1] + 1 :]
        # Every row needs a token, even where the tokenizer adds none.
        return tuple(pair.ids[: first[0]]), between, closing or [self.padding], pair.type_ids[second[0]]

    def _tokenize(self, column: pl.Series) -> tuple[np.ndarray, np.ndarray]:
        texts = column.fill_null("").str.slice(0, _LONGEST_TOKEN * self.max_tokens).str.normalize("NFKC")
        texts = texts.str.replace_all(r"[\s\u200b\ufeff]+", " ").str.strip_chars()
        if column.name in self.lowered:
            texts = texts.str.to_lowercase()
        if self.prompt:
            texts = self.prompt + texts
        tokens, lengths = [], []
        for first in range(0, len(texts), _ROWS_AT_ONCE):
            encoded = self._tokenizer.encode_batch_fast(
                texts.slice(first, _ROWS_AT_ONCE).to_list(), add_special_tokens=False
            )
            lines = [each.ids for each in encoded]
            tokens.append(np.fromiter(chain.from_iterable(lines), np.int32))
            lengths.append([len(line) for line in lines])
        return np.concatenate(tokens), np.concatenate(lengths)


def _share_room(lengths: np.ndarray, room: int) -> np.ndarray:
    """How much of each field is kept: short fields whole, and the long ones alike."""
    ordered = np.sort(lengths, axis=1)
    left = room - (np.cumsum(ordered, axis=1) - ordered)
    limits = (left // np.arange(lengths.shape[1], 0, -1)).max(axis=1, keepdims=True)
    return np.minimum(lengths, limits)


def _is_in_capitals(column: pl.Series) -> bool:
    sample = column.gather_every(max(1, len(column) // 2000)).str.slice(0, 200)
    return sample.str.count_matches(r"\p{Lu}").sum() > sample.str.count_matches(r"\p{Ll}").sum()
