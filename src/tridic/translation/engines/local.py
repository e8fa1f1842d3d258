"""Marian, NLLB and T5 models on this machine or on Ray workers, through CTranslate2."""

import json
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from tridic.errors import InputError, UsageError, require_extra
from tridic.runner import Runner, thread_count
from tridic.translation.engines.conversion import converted_model, model_identity
from tridic.translation.engines.prompts import Prompt, choose_prompt
from tridic.translation.engines.protocol import Translated, batches
from tridic.translation.languages import Languages, without_variant
from tridic.translation.spelling import UNKNOWN, Alphabet
from tridic.translation.texts import cut, sentences

DEFAULT_BEAM = 2
WIDEST_BEAM = 16
# What a kill can lose per thread. Rounding in int8 depends a little on a sentence's neighbours in its batch, so
# batches depend on nothing but the order of the texts, and are saved in that order.
_TEXTS_PER_TASK = 256
_CHARACTERS_PER_TASK = 24_000
_TOKENS_PER_BATCH = 1_024
_LONGEST_SENTENCE = 160  # In tokens. The models were trained on sentences, and drop parts of longer inputs.
_END = "</s>"
_UNKNOWN_TOKEN = "<unk>"


class LocalEngine:
    reads_passages = False
    alphabet: Alphabet | None = None

    def __init__(self, name: str, languages: Languages, runner: Runner, beam: int | None, prompt: str | None) -> None:
        if beam is not None and not 1 <= beam <= WIDEST_BEAM:
            raise UsageError("beam-out-of-range", "--beam must be from 1 to {most}", most=WIDEST_BEAM)
        pair = f"{without_variant(languages.source)}-{without_variant(languages.target)}"
        self._name = name or f"Helsinki-NLP/opus-mt-{pair}"
        self._languages, self._runner, self._beam, self._prompt = languages, runner, beam or DEFAULT_BEAM, prompt
        self.identity = f"local {model_identity(self._name)} beam {self._beam}"
        if prompt is not None:
            self.identity += f" prompt {prompt!r}"

    def prepare(self) -> None:
        require_extra("translate", "ctranslate2", "sentencepiece", "tokenizers")
        folder, card = converted_model(self._name)
        prompt = choose_prompt(card, self._languages, self._prompt)
        self.alphabet = _read_alphabet(folder)
        # Workers get the model itself: they need neither this machine's disk nor the hub.
        files = _read_files(folder) if self._runner.cluster else None
        self._load = partial(_Model, folder, files, prompt, card.positions, self._beam, self._languages.source)

    def translate(self, texts: Iterable[str]) -> Iterator[Translated]:
        return self._runner.map(self._load, batches(texts, _TEXTS_PER_TASK, _CHARACTERS_PER_TASK))


def _read_files(folder: Path, *patterns: str) -> dict[str, bytes]:
    return {file.name: file.read_bytes() for pattern in patterns or ["*"] for file in folder.glob(pattern)}


class _MarianTokenizer:
    def __init__(self, model: bytes) -> None:
        from sentencepiece import SentencePieceProcessor

        self._pieces = SentencePieceProcessor(model_proto=model)

    def encode(self, text: str) -> list[str]:
        return self._pieces.encode(text, out_type=str)

    def decode(self, tokens: list[str]) -> str:
        return "".join(tokens).replace(_UNKNOWN_TOKEN, UNKNOWN).replace("▁", " ")


class _JsonTokenizer:
    def __init__(self, model: bytes) -> None:
        from tokenizers import Tokenizer

        self._tokenizer = Tokenizer.from_buffer(model)
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()

    def encode(self, text: str) -> list[str]:
        return self._tokenizer.encode(text, add_special_tokens=False).tokens

    def decode(self, tokens: list[str]) -> str:
        ids = map(self._tokenizer.token_to_id, tokens)
        text = self._tokenizer.decode([known for known in ids if known is not None])
        return text + UNKNOWN if _UNKNOWN_TOKEN in tokens else text  # Decoding skips it, as a special token.


def _open_tokenizer(files: dict[str, bytes]) -> _MarianTokenizer | _JsonTokenizer:
    return _MarianTokenizer(files["source.spm"]) if "source.spm" in files else _JsonTokenizer(files["tokenizer.json"])


def _read_alphabet(folder: Path) -> Alphabet:
    files = _read_files(folder, "*.json", "*.spm")
    tokenizer, vocabulary = _open_tokenizer(files), set(json.loads(files["shared_vocabulary.json"]))

    def spells(character: str) -> bool:
        tokens = tokenizer.encode(character)
        return vocabulary.issuperset(tokens) and tokenizer.decode(tokens).strip() == character

    return Alphabet(spells)


class _Model:
    def __init__(
        self, folder: Path, files: dict[str, bytes] | None, prompt: Prompt, positions: int, beam: int, language: str
    ) -> None:
        from ctranslate2 import Translator

        files = dict(files or _read_files(folder))
        self._tokenizer = _open_tokenizer(files)
        try:
            # A batch per core is faster than all cores on one batch.
            self._translator = Translator(
                str(folder), files=files, compute_type="int8", inter_threads=thread_count(), intra_threads=1
            )
        except RuntimeError as error:
            raise InputError(
                "converted-model-damaged",
                "the converted model is damaged ({cause}); delete {folder} and run again",
                cause=str(error),
                folder=folder,
            ) from error
        self._start = prompt.source_tokens + self._tokenizer.encode(prompt.text.strip())
        self._target_start, self._positions, self._beam = prompt.target_tokens, positions, beam
        self._longest = min(_LONGEST_SENTENCE, positions // 3)
        self._language = language

    def __call__(self, texts: list[str]) -> Translated:
        by_text = [
            [piece for sentence in sentences(text, self._language) for piece in self._encode(sentence.strip())]
            for text in texts
        ]
        inputs = [[*self._start, *piece, _END] for pieces in by_text for piece in pieces]
        results = self._translator.translate_batch(
            inputs,
            target_prefix=[self._target_start] * len(inputs) if self._target_start else None,
            beam_size=self._beam,
            max_batch_size=_TOKENS_PER_BATCH,
            batch_type="tokens",
            max_decoding_length=min(self._positions - 2, 3 * max(map(len, inputs), default=0) + 20),
        )
        outputs = (self._tokenizer.decode(result.hypotheses[0][len(self._target_start) :]) for result in results)
        return Translated(texts, [" ".join(" ".join(next(outputs) for _ in pieces).split()) for pieces in by_text])

    def _encode(self, sentence: str) -> list[list[str]]:
        """The tokens of a sentence, in several pieces if it is too long for the model."""
        tokens = self._tokenizer.encode(sentence)
        if len(tokens) <= self._longest or len(sentence) < 2:
            return [tokens] if tokens else []
        parts = cut(sentence, len(sentence) * 2 // 3, self._language)
        return [piece for part in parts for piece in self._encode(part)]
