"""The training matrix, as two factors: rows by terms, and terms by features.

A word's features are itself and its character grams, worked out once for each distinct word. Features that occur in
exactly the same words are one column, which changes no result and more than halves the work.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tridic.kernels import kernel
from tridic.kernels.lanes import WIDTH
from tridic.models.linear.bags import NO_GRAMS, Bag, salt
from tridic.models.linear.keys import number_keys
from tridic.models.linear.weighting import Weighting, bag_scales, word_parts, word_squared_norm
from tridic.runner import map_threads
from tridic.text.tokens import combine

TEXT_GRAMS = "text"  # The name under which the fields of text share their words' parts.
_COMMON_SHARE, _COMMON_ROWS = 0.15, 200
_DROPPED = np.uint32(0xFFFFFFFF)


class Links(NamedTuple):
    """A sparse matrix of ones. `columns` ends in one vector of padding."""

    offsets: np.ndarray
    columns: np.ndarray


class Sparse(NamedTuple):
    offsets: np.ndarray
    columns: np.ndarray
    values: np.ndarray


@dataclass(frozen=True)
class Design:
    rows: Sparse  # Rows by terms; each row has length about 1.
    terms: Links  # Terms by features.
    feature_squared_norms: np.ndarray
    term_keys: np.ndarray
    term_squared_norms: np.ndarray
    part_keys: np.ndarray  # The grams and bare words, from which an unseen word is scored.
    part_features: np.ndarray
    text_words: np.ndarray  # For each term that is a word of a text field, the hash of its token; else 0.


class Counted(NamedTuple):
    numbers: np.ndarray  # Each entry's term, counted within its bag.
    firsts: np.ndarray
    rows_with: np.ndarray


def build_design(bags: Sequence[Bag], weighting: Weighting, min_phrase_rows: int, most_terms: int) -> Design:
    counted = list(map_threads(count_terms, bags))
    kept = _kept_terms(bags, counted, min_phrase_rows, most_terms)
    firsts = [count.firsts[keep] for count, keep in zip(counted, kept, strict=True)]
    term_keys = np.concatenate([bag.terms.keys[first] for bag, first in zip(bags, firsts, strict=True)])

    spelt = [_parts_of(bag, first) for bag, first in zip(bags, firsts, strict=True)]
    part_keys, part_counts = (np.concatenate(arrays) for arrays in zip(*spelt, strict=True))
    parts, first_parts = number_keys(part_keys)
    signatures, part_squared_norms = np.zeros(len(first_parts), np.uint64), np.empty(len(first_parts), np.float32)
    _sign_parts(parts, part_counts, term_keys, weighting, signatures, part_squared_norms)

    # A part of one word alone has that word's key as its signature, and so joins the word's own feature.
    features, leaders = number_keys(np.concatenate([term_keys, signatures]))
    part_features = features[len(term_keys) :]
    feature_squared_norms = np.bincount(part_features, part_squared_norms, len(leaders)).astype(np.float32)
    feature_squared_norms[: len(term_keys)] += 1
    leads = np.zeros(len(features), np.bool_)
    leads[leaders] = True
    terms = Links(np.zeros(len(term_keys) + 1, np.uint32), np.zeros(len(parts) + len(term_keys) + WIDTH, np.uint32))
    term_squared_norms = np.empty(len(term_keys), np.float32)
    _link_terms(parts, part_counts, part_features, leads[len(term_keys) :], weighting, terms, term_squared_norms)

    return Design(
        _link_rows(bags, counted, kept, term_squared_norms, weighting),
        Links(terms.offsets, terms.columns[: terms.offsets[-1] + WIDTH]),
        feature_squared_norms,
        term_keys,
        term_squared_norms,
        part_keys[first_parts],
        part_features,
        np.concatenate([_text_words(bag, first) for bag, first in zip(bags, firsts, strict=True)]),
    )


def without_common_grams(design: Design) -> Design:
    """Grams that very many rows have say nothing that their words do not, and are half of the work on long texts."""
    links, term_count = design.terms.columns[:-WIDTH], len(design.term_keys)
    term_rows = np.bincount(design.rows.columns, minlength=term_count)
    feature_rows = np.bincount(links, np.repeat(term_rows, np.diff(design.terms.offsets)))
    is_rare = feature_rows <= max(_COMMON_ROWS, _COMMON_SHARE * len(design.rows.offsets))
    is_rare[:term_count] = True
    kept = is_rare[links]
    offsets = np.append(0, np.cumsum(kept))[design.terms.offsets].astype(np.uint32)
    return replace(design, terms=Links(offsets, np.append(links[kept], np.zeros(WIDTH, np.uint32))))


def count_terms(bag: Bag) -> Counted:
    numbers, firsts = number_keys(bag.terms.keys)
    return Counted(numbers, firsts, np.bincount(numbers, minlength=len(firsts)))


def _kept_terms(bags: Sequence[Bag], counted: Sequence[Counted], min_phrase_rows: int, most: int) -> list[np.ndarray]:
    """Each bag's terms that are common enough. When there are too many, the rarest go, phrases before words."""
    worth = [
        count.rows_with - (min_phrase_rows - 1 if bag.is_compound else 0)
        for bag, count in zip(bags, counted, strict=True)
    ]
    everything = np.concatenate(worth)
    chosen = everything > 0
    if np.count_nonzero(chosen) > most:
        chosen[np.argsort(-everything, kind="stable")[most:]] = False
    return [np.flatnonzero(part) for part in np.split(chosen, np.cumsum([len(bag) for bag in worth])[:-1])]


def _text_words(bag: Bag, firsts: np.ndarray) -> np.ndarray:
    if bag.gram_salt != salt(TEXT_GRAMS):
        return np.zeros(len(firsts), np.uint64)
    return bag.words.hashes[bag.terms.tokens[firsts]]


def _parts_of(bag: Bag, firsts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if bag.gram_salt == NO_GRAMS:
        return np.empty(0, np.uint64), np.zeros(len(firsts), np.int64)
    return word_parts(bag.words, bag.terms.tokens[firsts], bag.gram_salt)


def _link_rows(
    bags: Sequence[Bag],
    counted: Sequence[Counted],
    kept: Sequence[np.ndarray],
    term_squared_norms: np.ndarray,
    weighting: Weighting,
) -> Sparse:
    row_count = len(bags[0].terms.offsets) - 1
    sizes, squared_norms = np.zeros(row_count, np.int64), np.empty((len(bags), row_count), np.float32)
    renumberings, first_term = [], 0
    for bag, count, keep, bag_squared_norms in zip(bags, counted, kept, squared_norms, strict=True):
        renumbered = np.full(len(count.firsts), _DROPPED)
        renumbered[keep] = np.arange(first_term, first_term + len(keep))
        first_term += len(keep)
        renumberings.append(renumbered)
        _measure(bag.terms.offsets, count.numbers, renumbered, term_squared_norms, sizes, bag_squared_norms)
    offsets = np.concatenate([[0], np.cumsum(sizes)])
    rows = Sparse(offsets, np.empty(offsets[-1], np.uint32), np.empty(offsets[-1], np.float32))
    cursors = offsets[:-1].copy()
    scales = bag_scales(squared_norms, np.array([bag.weight for bag in bags], np.float32), weighting)
    for bag, count, renumbered, scale in zip(bags, counted, renumberings, scales, strict=True):
        _append(bag.terms.offsets, count.numbers, renumbered, scale, cursors, rows)
    return rows


@kernel
def _sign_parts(
    parts: np.ndarray,
    counts: np.ndarray,
    term_keys: np.ndarray,
    weighting: Weighting,
    signatures: np.ndarray,
    squared_norms: np.ndarray,
) -> None:
    """For each part, a hash of the terms that have it, and its squared norm."""
    at = 0
    for term in range(len(counts)):
        for entry in range(at, at + counts[term]):
            part = parts[entry]
            signatures[part] = combine(signatures[part], term_keys[term]) if signatures[part] else term_keys[term]
            squared_norms[part] = weighting.gram if entry > at else weighting.bare_word
        at += counts[term]


@kernel
def _link_terms(
    parts: np.ndarray,
    counts: np.ndarray,
    part_features: np.ndarray,
    leads: np.ndarray,
    weighting: Weighting,
    terms: Links,
    squared_norms: np.ndarray,
) -> None:
    offsets, columns = terms
    at = size = 0
    for term in range(len(counts)):
        columns[size] = term
        size += 1
        for entry in range(at, at + counts[term]):
            columns[size] = part_features[parts[entry]]
            size += leads[parts[entry]]
        at += counts[term]
        offsets[term + 1], squared_norms[term] = size, word_squared_norm(counts[term], weighting)


@kernel
def _measure(
    offsets: np.ndarray,
    numbers: np.ndarray,
    renumbered: np.ndarray,
    term_squared_norms: np.ndarray,
    sizes: np.ndarray,
    squared_norms: np.ndarray,
) -> None:
    """Write each row's squared norm in one bag, and add its count of kept terms to `sizes`."""
    for row in range(len(sizes)):
        squared_norm, size = np.float32(0), 0
        for entry in range(offsets[row], offsets[row + 1]):
            term = renumbered[numbers[entry]]
            squared_norm += np.float32(1) if term == _DROPPED else term_squared_norms[term]
            size += term != _DROPPED
        squared_norms[row] = squared_norm
        sizes[row] += size


@kernel
def _append(
    offsets: np.ndarray,
    numbers: np.ndarray,
    renumbered: np.ndarray,
    scales: np.ndarray,
    cursors: np.ndarray,
    rows: Sparse,
) -> None:
    for row in range(len(cursors)):
        at = cursors[row]
        for entry in range(offsets[row], offsets[row + 1]):
            term = renumbered[numbers[entry]]
            if term != _DROPPED:
                rows.columns[at], rows.values[at] = term, scales[row]
                at += 1
        cursors[row] = at
