"""The two formats of the Verbmobil dialogue corpus, read as one row per utterance. Neither names the speaker."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import PurePath

import polars as pl

from tridic.errors import InputError

_ACT_AND_LANGUAGE = r"{0}[A-Z][A-Z_-]+{0}(?i:(?!id)[a-z][a-z])\s*"
_WORD_LINE = re.compile(r"\S+" + _ACT_AND_LANGUAGE.format("\t"))
_UTTERANCE_LINE = re.compile(".*" + _ACT_AND_LANGUAGE.format(";"))
_LINE_END = re.compile(r"\r\n?|\n")
_COLUMNS = ("dialogue", "text", "act", "lang")


def verbmobil_separator(sample: str, suffix: str) -> str | None:
    """A tab for CoNLL (a word a line), a semicolon for `text;ACT;lang`, None for any other file."""
    if suffix == ".conll":
        return "\t"
    lines = _LINE_END.split(sample[:20_000])
    lines = [line for line in lines[: -1 if len(sample) > 20_000 else None] if line.strip() not in ("", ";")]
    for separator, pattern in (("\t", _WORD_LINE), (";", _UTTERANCE_LINE)):
        if lines and all(map(pattern.fullmatch, lines)):
            return separator
    return None


def read_verbmobil(blocks: Iterator[bytes], name: str, separator: str) -> Iterator[pl.DataFrame]:
    lines = _lines(b"".join(blocks).decode(), name, separator)
    # The file's name keeps the dialogues of several files apart.
    stem = PurePath(name).name.removesuffix(".gz").rsplit(".", 1)[0]
    rows = [
        (f"{stem}-{dialogue}", " ".join(word for _, word in words).strip(), act, language)
        for (dialogue, _, act, language), words in groupby(lines, key=lambda line: line[0])
    ]
    yield pl.DataFrame(rows, dict.fromkeys(_COLUMNS, pl.String), orient="row")


def _lines(text: str, name: str, separator: str) -> Iterator[tuple[tuple[int, int, str, str], str]]:
    """Each line's text, after a key that is the same for the lines of one utterance."""
    dialogue, utterance, dialogue_ended = 0, 0, True
    for number, line in enumerate(_LINE_END.split(text), 1):
        if line.strip() in ("", ";"):
            utterance += 1
            dialogue_ended |= line.strip() == ";"
            continue
        cells = [cell.strip() for cell in line.rstrip().rsplit(separator, 2)]
        if len(cells) != 3 or (separator == "\t" and "\t" in cells[0]):
            where = {"name": name, "line": number, "text": line[:60]}
            if separator == ";":
                raise InputError(
                    "verbmobil-line", "{name}, line {line}: a Verbmobil line must be text;ACT;lang: {text!r}", **where
                )
            raise InputError(
                "conll-line",
                "{name}, line {line}: a Verbmobil line must be a word, its act and its language between tabs: {text!r}",
                **where,
            )
        dialogue += dialogue_ended
        utterance += separator == ";"
        dialogue_ended = False
        yield (dialogue, utterance, cells[1], cells[2]), cells[0]
