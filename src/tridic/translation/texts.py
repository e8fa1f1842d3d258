"""From cells to the texts that an engine gets, and back.

A cell is taken apart into lines, since engines treat line breaks differently. Only lines with words are sent.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence

import polars as pl

# Under every service's limit for one text, so that a cell of any length can be sent in pieces.
LONGEST_TEXT = 4_500

_LINE = re.compile(r"(\S(?:[^\n\r\v\f\x85\u2028\u2029]*\S)?)")
_LETTER = re.compile(r"[^\W\d_]")
_LINK = re.compile(r"https?://\S+")
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\xad\u200b\ufeff]")

# Even items are copied and odd items are translated.
Layout = list[str]
Row = Sequence[Layout]


def lay_out(cell: str, language: str) -> Layout:
    layout = [""]
    for position, part in enumerate(_LINE.split(cell)):
        if position % 2 == 0 or not _LETTER.search(part) or _LINK.fullmatch(part):
            layout[-1] += part
            continue
        line = unicodedata.normalize("NFC", " ".join(_INVISIBLE.sub("", part).split()))
        for piece in cut(line, LONGEST_TEXT, language):
            layout += piece, " "
        layout[-1] = ""
    return layout


def lay_out_rows(cells: pl.DataFrame, language: str) -> list[Row]:
    """A layout for every cell, row by row. A missing cell has an empty one."""
    columns = [column.to_list() for column in cells]
    layouts = {cell: [] if cell is None else lay_out(cell, language) for cell in set().union(*columns)}
    return list(zip(*(map(layouts.__getitem__, column) for column in columns), strict=True))


def sentences(line: str, language: str) -> list[str]:
    """The sentences of a line, each with the space after it."""
    from sentencex import segment

    found = segment(language, line)
    return found if "".join(found) == line else [line]


def cut(line: str, longest: int, language: str) -> list[str]:
    """Pieces of at most `longest` characters, cut between sentences where it can be, else between words."""
    if len(line) <= longest:
        return [line]
    run_of_words = re.compile(rf".{{1,{longest}}}$|.{{0,{longest - 1}}} |.{{{longest}}}")
    pieces = [""]
    for sentence in sentences(line, language):
        for part in run_of_words.findall(sentence):
            if len(pieces[-1]) + len(part) > longest:
                pieces.append("")
            pieces[-1] += part
    return [piece.strip() for piece in pieces if piece.strip()]


def lines_of(rows: Iterable[Row]) -> Iterator[str]:
    return (line for row in rows for layout in row for line in layout[1::2])


def passage_of(row: Row) -> str | None:
    """The lines of a row as one text, unless there is only one or they are too long together."""
    passage = "\n".join(dict.fromkeys(lines_of([row])))
    return passage if "\n" in passage and len(passage) <= LONGEST_TEXT else None


def split_passage(passage: str | None, replies: Mapping[str, str]) -> dict[str, str] | None:
    """Each line of `passage` with its translation, if the reply has just as many lines and none is blank."""
    if passage is None or passage not in replies:
        return None
    lines, parts = passage.split("\n"), [part.strip() for part in replies[passage].split("\n")]
    return dict(zip(lines, parts, strict=True)) if len(parts) == len(lines) and all(parts) else None


def fill(layout: Layout, translations: Mapping[str, str]) -> str | None:
    """The translated cell. It is empty if any of its lines has no translation: half a text would mislead."""
    parts = layout.copy()
    for position in range(1, len(parts), 2):
        if not (translation := translations.get(parts[position])):
            return None
        parts[position] = translation
    return "".join(parts) or None
