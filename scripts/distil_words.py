"""Make the word table in src/tridic/models/words. It needs the extras `translate` and `scan`, and five minutes.

Each word is encoded alone. The vectors of all languages are centred and cut to their shared principal components.
"""

import argparse
import re
import tempfile
from pathlib import Path

import ctranslate2
import numpy as np
import simplemma
import wordfreq
from huggingface_hub import hf_hub_download
from safetensors.numpy import save_file
from tokenizers import Tokenizer

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
ENGLISH_SHARE = 0.6  # Of the English encoder in an English word's vector.
# By language: how many of the commonest forms are considered, and how many vectors they get.
SIZES = {"en": (80_000, 40_000), "cs": (220_000, 58_000), "de": (120_000, 42_000), "sk": (60_000, 22_000)}
FORMS_WITH_OWN_VECTOR = 12_000
COMMON_WORDS = 20_000  # Of each language. Its centre and the components are measured on these.
DIMENSIONS = 128
LEVELS = 31  # Finer steps change no accuracy, and compress worse.
HALVING_FREQUENCY = 0.0015  # A word this frequent counts half (Arora, Liang and Ma, 2017).
LENGTH_POWER = 0.75  # A word far from the centre says more than one near it, which the encoder may not know at all.
BATCH = 128
LATIN_WORD = re.compile("[a-zß-öø-ž]+")


def vocabulary(language: str) -> dict[str, str]:
    """Each form, commonest first, and the form whose vector it gets: a rare one borrows from its lemma's commonest."""
    most_forms, most_vectors = SIZES[language]
    lenders: dict[str, str] = {}
    by_lemma: dict[tuple[str, str], str] = {}
    vectors = 0
    for rank, form in enumerate(filter(str.isalpha, wordfreq.top_n_list(language, most_forms))):
        lemma = simplemma.lemmatize(form, language).lower(), form[:3]  # The start keeps `nemám` apart from `mám`.
        if rank >= FORMS_WITH_OWN_VECTOR and lemma in by_lemma:
            lenders[form] = by_lemma[lemma]
        elif vectors < most_vectors:
            lenders[form] = form
            by_lemma.setdefault(lemma, form)
            vectors += 1
    return lenders


def encode(name: str, words: list[str]) -> np.ndarray:
    tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
    tokenizer.no_padding()
    # The word lists are in lower case. A name or a German noun falls into fewer pieces with its capital.
    pieces = [min(tokenizer.encode(word).ids, tokenizer.encode(word.capitalize()).ids, key=len) for word in words]
    with tempfile.TemporaryDirectory() as folder:
        ctranslate2.converters.TransformersConverter(name).convert(folder, quantization="int8", force=True)
        encoder = ctranslate2.Encoder(folder)
    lengths, vectors = np.array([len(ids) for ids in pieces]), {}
    for length in np.unique(lengths):
        alike = np.flatnonzero(lengths == length)
        for batch in np.split(alike, range(BATCH, len(alike), BATCH)):
            states = np.asarray(encoder.forward_batch([pieces[at] for at in batch]).last_hidden_state)
            vectors.update(zip(batch, states.mean(axis=1), strict=True))
    return np.array([vectors[at] for at in range(len(words))], np.float16)


def encode_cached(name: str, words: list[str], cache: Path) -> np.ndarray:
    path = cache / f"{name.replace('/', '--')}.npz"
    known = {}
    if path.exists():
        with np.load(path) as stored:
            known = dict(zip(stored["words"].tolist(), stored["vectors"], strict=True))
    if missing := [word for word in words if word not in known]:
        known.update(zip(missing, encode(name, missing), strict=True))
        np.savez(path, words=list(known), vectors=list(known.values()))
    return np.array([known[word] for word in words], np.float32)


def centred(vectors: np.ndarray) -> np.ndarray:
    """With the common words around 0, at a mean distance of 1."""
    vectors = vectors - vectors[:COMMON_WORDS].mean(axis=0)
    return vectors / np.linalg.norm(vectors[:COMMON_WORDS], axis=1).mean()


def blended(multilingual: np.ndarray, english: np.ndarray) -> np.ndarray:
    """The English encoder knows English better. It is rotated onto the other, so that all languages share one space."""
    english = centred(english / np.linalg.norm(english, axis=1, keepdims=True))
    left, _, right = np.linalg.svd(english[:COMMON_WORDS].T @ multilingual[:COMMON_WORDS])
    return centred((1 - ENGLISH_SHARE) * multilingual + ENGLISH_SHARE * english @ (left @ right))


def write(path: Path, language: str, lenders: dict[str, str], words: list[str], vectors: np.ndarray) -> None:
    frequency_of = wordfreq.get_frequency_dict(language)
    frequencies = np.array([frequency_of[word] for word in words])
    weights = HALVING_FREQUENCY / (HALVING_FREQUENCY + frequencies)
    vectors = vectors * (weights * np.linalg.norm(vectors, axis=1) ** (LENGTH_POWER - 1))[:, None]
    steps = np.abs(vectors).max(axis=1) / LEVELS
    row_of = {word: row for row, word in enumerate(words)}
    forms = list(filter(LATIN_WORD.fullmatch, lenders))
    arrays = {
        "forms": np.frombuffer(" ".join(forms).encode(), np.uint8),
        "rows": np.array([row_of[lenders[form]] for form in forms], np.uint16),
        "vectors": np.rint(vectors / steps[:, None]).astype(np.int8),
        "steps": steps.astype(np.float16),
    }
    save_file(arrays, path, metadata={"licence": "CC BY-SA 4.0; see NOTICE.md beside this file"})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, required=True, help="A folder that keeps the encoders' vectors.")
    parser.add_argument("--output", type=Path, default=Path(__file__).parents[1] / "src/tridic/models/words")
    arguments = parser.parse_args()
    arguments.cache.mkdir(parents=True, exist_ok=True)

    lenders = {language: vocabulary(language) for language in SIZES}
    words = {language: list(dict.fromkeys(lenders[language].values())) for language in SIZES}
    vectors = {language: centred(encode_cached(MULTILINGUAL, words[language], arguments.cache)) for language in SIZES}
    vectors["en"] = blended(vectors["en"], encode_cached(ENGLISH, words["en"], arguments.cache))
    common = np.concatenate([of_language[:COMMON_WORDS] for of_language in vectors.values()])
    components = np.linalg.eigh(common.T @ common).eigenvectors[:, -DIMENSIONS:]
    for language in SIZES:
        path = arguments.output / f"{language}.safetensors"
        write(path, language, lenders[language], words[language], vectors[language] @ components)


if __name__ == "__main__":
    main()
