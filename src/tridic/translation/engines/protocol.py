"""What the pipeline asks of an engine."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

from tridic.messages import Message
from tridic.translation.spelling import Alphabet


@dataclass(frozen=True)
class Translated:
    texts: list[str]
    translations: list[str]


@dataclass(frozen=True)
class Refused:
    """One text that the engine fails on, though it works for others."""

    text: str
    reason: Message


class Engine(Protocol):
    @property
    def identity(self) -> str:
        """All that decides the translation, apart from the text and the languages. It never holds a key."""

    @property
    def reads_passages(self) -> bool:
        """Whether a text may hold several lines."""

    @property
    def alphabet(self) -> Alphabet | None:
        """After `prepare`, the characters that the engine can spell. None stands for all."""

    def prepare(self) -> None:
        """Do what may fail or take much memory, before the table is read."""

    def translate(self, texts: Iterable[str]) -> Iterator[Translated | Refused]:
        """Yield translations as soon as they are known, in any order, reading `texts` only a little ahead."""


def batches(texts: Iterable[str], most_texts: int, most_characters: int) -> Iterator[list[str]]:
    batch: list[str] = []
    characters = 0
    for text in texts:
        size = len(text) + 2  # Room for a separator.
        if batch and (len(batch) == most_texts or characters + size > most_characters):
            yield batch
            batch, characters = [], 0
        batch.append(text)
        characters += size
    if batch:
        yield batch
