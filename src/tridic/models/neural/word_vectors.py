"""Word vectors in the .vec text format: trained on unlabelled text, and read for the networks."""

import gzip
import tempfile
import warnings
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tridic.errors import InputError, UsageError, require_extra
from tridic.files import PathLike, atomic_path, check_output
from tridic.messages import Message, notify
from tridic.progress import progress
from tridic.tables import ReadOptions, Source, require_column, shard_paths, stream_table
from tridic.tables.roles import as_names, guess_text_columns, source_name
from tridic.text.lemmas import lemmatize
from tridic.text.tokens import tokenize

_SPREAD = 0.2  # Vectors from any source are scaled to it, so that one learning rate suits all.
_ENOUGH_WORDS = 10_000_000  # To be read in all epochs together.


class WordVectors(NamedTuple):
    hashes: np.ndarray  # Of the words, as `tokenize` gives them.
    vectors: np.ndarray


class Embedded(NamedTuple):
    words: int  # That have a vector.
    tokens: int  # In the text.


def embed(
    data: Source,
    output: PathLike,
    *,
    text: str | Sequence[str] | None = None,
    lemmas: str | None = None,
    dimensions: int = 100,
    epochs: int | None = None,
    min_count: int = 2,
    skip_gram: bool = False,
    threads: int = 1,
    seed: int = 0,
    options: ReadOptions | None = None,
) -> Embedded:
    """Train word2vec on unlabelled text, for the setting `word_vectors` of the networks.

    Args:
        data: A table with text.
        output: The .vec or .vec.gz file to write.
        text: Its columns of text. By default they are chosen from the table.
        lemmas: A language code, to learn lemmas in place of word forms.
        dimensions: The size of a vector.
        epochs: Passes over the text. By default 5, and up to 40 for little text.
        min_count: Rarer words get no vector.
        skip_gram: Use skip-gram in place of CBOW.
        threads: More are faster, but only one gives a repeatable result.
        seed: For the starting vectors and the sampling.
        options: The encoding, separator or sheet to read.
    """
    require_extra("embed", "gensim")
    if min(dimensions, min_count, threads, 1 if epochs is None else epochs) < 1:
        raise UsageError("embed-sizes", "dimensions, epochs, min_count and threads must each be at least 1")
    check_output(output, shard_paths(data))
    from gensim.models import Word2Vec

    model = Word2Vec(vector_size=dimensions, min_count=min_count, sg=int(skip_gram), workers=threads, seed=seed)
    with atomic_path(output) as partial, tempfile.TemporaryDirectory() as folder:
        corpus = Path(folder, "corpus.txt")
        _write_corpus(data, as_names(text), lemmas, options, corpus)
        model.build_vocab(corpus_file=str(corpus))
        if len(model.wv) < 2:
            raise InputError(
                "embed-too-little-text",
                "{where} has too few words that occur {n:time|times}; give more text",
                where=source_name(data),
                n=min_count,
            )
        _train(model, corpus, epochs or int(np.clip(_ENOUGH_WORDS // model.corpus_total_words, 5, 40)))
        lines = pl.DataFrame(model.wv.vectors).insert_column(0, pl.Series("word", model.wv.index_to_key))
        with _opener(output)(partial, "wb") as file:
            file.write(f"{len(model.wv)} {dimensions}\n".encode())
            for part in lines.iter_slices():
                file.write(
                    part.write_csv(include_header=False, separator=" ", quote_style="never", float_precision=5).encode()
                )
    return Embedded(len(model.wv), model.corpus_total_words)


def read_vectors(paths: Sequence[str], needed: np.ndarray, spare: int) -> WordVectors:
    """The vectors of the `needed` hashes, and of `spare` words from the tops of the files. A word's first one wins."""
    parts: list[WordVectors] = []
    for path in paths:
        tokens = tokenize(pl.Series([word.decode(errors="replace") for word, _ in _entries(path)], dtype=pl.String))
        lines = np.flatnonzero(np.diff(tokens.offsets) == 1)
        hashes = tokens.hashes[tokens.offsets[lines]]
        kept = np.isin(hashes, needed) | (np.arange(len(lines)) < spare // len(paths))
        parts.append(WordVectors(hashes[kept], _read_numbers(path, set(lines[kept].tolist()))))
        if len(sizes := {part.vectors.shape[1] for part in parts}) > 1:
            raise InputError(
                "word-vectors-sizes-differ",
                "{path} and {first} have vectors of different sizes, {sizes}; give aligned ones",
                path=path,
                first=paths[0],
                sizes=sorted(sizes),
            )
    hashes, firsts = np.unique(np.concatenate([part.hashes for part in parts]), return_index=True)
    vectors = np.concatenate([part.vectors for part in parts])[firsts]
    if not (covered := np.isin(needed, hashes).mean()) > 0:
        raise InputError(
            "word-vectors-foreign",
            "no word of the text is in {paths:all}; give vectors of its language",
            paths=list(paths),
        )
    notify("word-vectors-coverage", "The word vectors cover {share:.0%} of the text.", share=covered)
    return WordVectors(hashes, vectors * np.float32(_SPREAD / max(vectors.std(), 1e-9)))


def _write_corpus(
    data: Source, text: Sequence[str], lemmas: str | None, options: ReadOptions | None, corpus: Path
) -> None:
    with corpus.open("wb") as file:
        for batch in stream_table(data, options, expect=text):
            if not text:
                if not (text := guess_text_columns(batch)):
                    raise InputError(
                        "embed-no-text",
                        "no column of {where} looks like text; name one with --text",
                        where=source_name(data),
                    )
                notify(
                    "embed-text-chosen",
                    "Reading text from {columns:all}. Choose others with --text.",
                    columns=list(text),
                )
            for name in text:
                cells = batch[require_column(batch.columns, name, source_name(data))].drop_nulls()
                if lemmas:
                    cells = lemmatize(cells, lemmas)
                words = cells.str.normalize("NFKC").str.to_lowercase().str.extract_all(r"\w+|[^\s\p{C}]")
                file.write((words.list.join(" ") + "\n").str.join("").item().encode())


def _train(model: Any, corpus: Path, epochs: int) -> None:
    from gensim.models.callbacks import CallbackAny2Vec

    with progress(Message("bar-embedding", "Training word vectors"), epochs) as advance:
        report = CallbackAny2Vec()
        report.on_epoch_end = lambda model: advance(1)
        model.train(corpus_file=str(corpus), total_words=model.corpus_total_words, epochs=epochs, callbacks=[report])


def _entries(path: str) -> Iterator[tuple[bytes, bytes]]:
    """Each line's word and its numbers. GloVe's files lack the header line; the others have it."""
    try:
        with _opener(path)(Path(path).expanduser(), "rb") as file:
            for number, line in enumerate(file):
                parts = (line if number else line.removeprefix(b"\xef\xbb\xbf")).split(maxsplit=1)
                if len(parts) == 2 and (number or not all(part.strip().isdigit() for part in parts)):
                    yield parts[0], parts[1]
    except FileNotFoundError:
        raise InputError(
            "word-vectors-missing", "there is no file of word vectors {path}; make one with `tridic embed`", path=path
        ) from None
    except (gzip.BadGzipFile, zlib.error, EOFError) as cause:
        raise InputError("word-vectors-damaged", "{path} is cut short or damaged; copy it again", path=path) from cause


def _read_numbers(path: str, wanted: set[int]) -> np.ndarray:
    # The first entry tells the size even where none is wanted.
    lines = (numbers for place, (_, numbers) in enumerate(_entries(path)) if place in wanted or not place)
    try:
        with warnings.catch_warnings(action="error"):
            vectors = np.loadtxt(lines, np.float32, comments=None, ndmin=2)
    except (ValueError, UserWarning) as cause:
        if isinstance(cause, InputError):
            raise
        vectors = np.full((1, 1), np.nan)
    if not np.isfinite(vectors).all():
        raise InputError(
            "word-vectors-malformed",
            "{path} is cut short or no .vec file; each line must have a word and as many numbers as the others",
            path=path,
        )
    return vectors[0 not in wanted :]


def _opener(path: PathLike) -> Any:
    return gzip.open if str(path).endswith(".gz") else open
