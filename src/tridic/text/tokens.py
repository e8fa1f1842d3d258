"""Text to hashed tokens, with no Python object per row or word.

A token is a run of letters and digits, or one other sign: punctuation, an emoji, a Chinese character.
Model files store these hashes, so a change to them is a change of the model format.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from tridic.errors import InputError
from tridic.kernels import inlined, kernel
from tridic.text.characters import KIND_SHIFT, LETTER, LONGEST_EXPANSION, PAGE_BITS, SPACE, character_table

_FNV_START = np.uint64(0xCBF29CE484222325)
_FNV_PRIME = np.uint64(0x100000001B3)
_FEW_CELLS = 1000  # Up to here, Python is done with the cells before polars has planned a query.
_MOST_BYTES = 1 << 30
_SCAN_BLOCK = 256
_FIRST_LEAD_PAST_LATIN = 0xC8  # Of U+0200: the pages under it are always filled.
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Tokens(NamedTuple):
    """The tokens of a column. Row N has those from `offsets[N]` up to `offsets[N + 1]`."""

    hashes: np.ndarray
    offsets: np.ndarray
    spans: np.ndarray  # Each token's first byte in `text`, and the byte after its last.
    text: np.ndarray
    characters: np.ndarray

    def of_rows(self, start: int, end: int) -> "Tokens":
        offsets = self.offsets[start : end + 1]
        tokens = slice(offsets[0], offsets[-1])
        return self._replace(hashes=self.hashes[tokens], offsets=offsets - offsets[0], spans=self.spans[tokens])


def tokenize(column: pl.Series, keep_accents: bool = False) -> Tokens:
    return tokenize_columns([column], keep_accents)


def tokenize_columns(columns: Sequence[pl.Series], keep_accents: bool = False) -> Tokens:
    """The tokens of all the first column's rows, then of the second's, and so on."""
    text, lengths, characters = _encode(columns, keep_accents)
    words = room_for_tokens(text, len(lengths), characters)
    split(lengths, words)
    return words._replace(hashes=words.hashes[: words.offsets[-1]], spans=words.spans[: words.offsets[-1]])


def room_for_tokens(text: np.ndarray, cells: int, characters: np.ndarray) -> Tokens:
    # Pages of an empty array cost nothing until written, and only rare signs expand to more tokens than bytes.
    room = len(text) * LONGEST_EXPANSION // 2 + 1
    # One block for both: given several large ones, malloc returns them to the system after every piece.
    hashes, spans = np.empty((2, room), np.uint64)
    return Tokens(hashes, np.zeros(cells + 1, np.int64), spans.view(np.uint32).reshape(room, 2), text, characters)


def empty_rows(table: pl.DataFrame, fields: Sequence[str]) -> np.ndarray:
    """The rows with no token in any of `fields`."""
    if table.height > _FEW_CELLS and fields:
        # Most cells start with a visible ASCII sign, which is quick to see.
        doubtful = (~table[fields[0]].is_between(pl.lit("!"), pl.lit("~"))).fill_null(True).to_numpy(writable=True)
        doubtful[doubtful] = _without_tokens(table.select(fields).filter(doubtful), fields)
        return doubtful
    return _without_tokens(table, fields)


def _without_tokens(table: pl.DataFrame, fields: Sequence[str]) -> np.ndarray:
    empty = np.ones(table.height, np.bool_)
    for field in fields:
        if not _keep_if_blank(*_encode([table[field]]), empty):
            break
    return empty


def fingerprints(table: pl.DataFrame, fields: Sequence[str]) -> np.ndarray:
    """A hash of each row's `fields` that ignores case, accents and spacing; 0 for a row with no text."""
    prints = np.zeros(table.height, np.uint64)
    for position, field in enumerate(fields):
        tokens = tokenize(table[field])
        _fold_rows(tokens.hashes, tokens.offsets, np.uint64(position), prints)
    return prints


def _encode(columns: Sequence[pl.Series], keep_accents: bool = False) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The cells' UTF-8 bytes end to end, their lengths, and a character table that covers them."""
    if sum(map(len, columns)) <= _FEW_CELLS:
        cells = [cell.encode() if cell else b"" for column in columns for cell in column.to_list()]
        joined, lengths = b"".join(cells), np.fromiter(map(len, cells), np.uint32, len(cells))
    else:
        cell = pl.col("cell").fill_null("")
        both = pl.concat(columns).alias("cell").to_frame()
        both = both.select(text=cell.str.join("").cast(pl.Binary), lengths=cell.str.len_bytes().implode())
        joined, lengths = both["text"].item(), both["lengths"].item().to_numpy(writable=True)
    if len(joined) > _MOST_BYTES:
        raise InputError(
            "too-much-text",
            "there is over 1 GB of text in {names}, the limit for training; take a sample",
            names=[column.name for column in columns],
        )
    text, table = np.frombuffer(joined, np.uint8), character_table(keep_accents)
    while (page := first_unfilled_page(text, table.filled)) >= 0:
        table.fill(page)
    return text, lengths, table.entries


@inlined
def combine(first: np.uint64, second: np.uint64) -> np.uint64:
    """Hash two hashes, in order, to a well-mixed one that is never 0."""
    mixed = (first * _GOLDEN + second + np.uint64(1)) * _GOLDEN
    return (mixed ^ (mixed >> np.uint64(29))) | np.uint64(1)


@inlined
def decode(text: np.ndarray, at: int) -> tuple[np.int64, int]:
    """The code point at a byte of UTF-8, and where the next one starts."""
    lead = np.int64(text[np.uint64(at)])
    if lead < 0x80:
        return lead, at + 1
    size = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    code = lead & (0x7F >> size)
    for following in range(at + 1, at + size):
        code = code << 6 | (text[following] & 0x3F)
    return code, at + size


@kernel
def first_unfilled_page(text: np.ndarray, filled: np.ndarray) -> int:
    for block in range(0, len(text), _SCAN_BLOCK):
        piece, highest = text[block : block + _SCAN_BLOCK], np.uint8(0)
        for at in range(len(piece)):
            highest = max(highest, piece[at])
        if highest >= _FIRST_LEAD_PAST_LATIN:
            for at in range(len(piece)):
                if piece[at] >= _FIRST_LEAD_PAST_LATIN and not filled[decode(text, block + at)[0] >> PAGE_BITS]:
                    return int(decode(text, block + at)[0] >> PAGE_BITS)
    return -1


@kernel
def split(lengths: np.ndarray, words: Tokens) -> None:
    """Fill in the tokens of cells of these `lengths`, whose UTF-8 bytes lie end to end in `words.text`."""
    hashes, offsets, spans, text, characters = words
    count = at = 0
    for row in range(len(lengths)):
        row_end = at + lengths[row]
        running, start, in_word = _FNV_START, at, False
        while at < row_end:
            # ASCII has one part to a character. Every byte writes the open token, and counts it only if it has ended,
            # so there is no branch to mispredict.
            is_open = in_word
            while at < row_end and text[np.uint64(at)] < 0x80:
                entry, place = characters[text[np.uint64(at)], 0], np.uint64(count)
                is_letter = entry >> KIND_SHIFT == LETTER
                goes_on = in_word & is_letter
                hashes[place], spans[place, 0], spans[place, 1] = running, start, at
                count, start = count + (is_open > goes_on), start if goes_on else at
                before = running & -np.uint64(goes_on) | _FNV_START & -np.uint64(is_letter > goes_on)
                running = (before ^ np.uint64(entry)) * _FNV_PRIME
                at, in_word, is_open = at + 1, is_letter, entry >> KIND_SHIFT != SPACE
            if is_open > in_word:
                hashes[count], spans[count, 0], spans[count, 1] = running, start, at
                count += 1
            if at == row_end:
                break
            code, after = decode(text, at)
            for part in range(LONGEST_EXPANSION):
                entry = characters[code, part]
                if entry == 0:
                    break
                kind = entry >> KIND_SHIFT
                if kind == LETTER:
                    if not in_word:
                        running, start, in_word = _FNV_START, at, True
                    running = (running ^ np.uint64(entry)) * _FNV_PRIME
                    continue
                if in_word:
                    hashes[count], spans[count, 0], spans[count, 1] = running, start, after if part else at
                    count, in_word = count + 1, False
                if kind != SPACE:
                    hashes[count], spans[count, 0], spans[count, 1] = np.uint64(entry) * _FNV_PRIME, at, after
                    count += 1
            at = after
        if in_word:
            hashes[count], spans[count, 0], spans[count, 1] = running, start, at
            count += 1
        offsets[row + 1] = count


@inlined
def has_token(text: np.ndarray, at: int, end: int, characters: np.ndarray) -> bool:
    while at < end:
        code, at = decode(text, at)
        if characters[code, 0] != 0 and characters[code, 0] >> KIND_SHIFT != SPACE:
            return True
    return False


@kernel
def _keep_if_blank(text: np.ndarray, lengths: np.ndarray, characters: np.ndarray, empty: np.ndarray) -> int:
    """Clear `empty` where a row has a token; count the rows that stay empty."""
    row_end = count = 0
    for row in range(len(lengths)):
        at, row_end = row_end, row_end + lengths[row]
        empty[row] = empty[row] and not has_token(text, at, row_end, characters)
        count += empty[row]
    return count


@kernel
def _fold_rows(hashes: np.ndarray, offsets: np.ndarray, field: np.uint64, prints: np.ndarray) -> None:
    for row in range(len(prints)):
        if offsets[row] < offsets[row + 1]:
            running = combine(prints[row], field)
            for token in range(offsets[row], offsets[row + 1]):
                running = combine(running, hashes[token])
            prints[row] = running
