"""Finding people's names in the column of titles, where a hand-typed table has its columns swapped."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from tridic.books.clean.names.words import GIVEN_NAMES
from tridic.text.accents import strip_accents, strip_accents_of
from tridic.text.patterns import matcher

_WORD = r"\p{Lu}[\p{L}'’-]+"
_GIVEN = rf"(?:{_WORD}|\p{{Lu}}\p{{Ll}}?\.)"
_PARTICLE = r"(?:van|von|de|der|da|di|du|la|le|y|z|ze|ml\.|st\.)"
_OTHERS = rf"(?:\s*(?:[;+/&–,-]|\sa\s)(?:[\s;+/&–,()\d-]|{_GIVEN}|{_PARTICLE}|a\s|kol\w*\.?)*)?"
_SURNAME = rf"{_WORD}(?:\s+(?:[–-]\s+)?(?:{_WORD}|{_PARTICLE})){{0,2}}"
_INVERTED = rf"^\s*{_SURNAME},\s*{_GIVEN}(?:\s*(?:{_GIVEN}|{_PARTICLE})){{0,3}}{_OTHERS}\s*$"
_PLAIN = rf"^\s*{_GIVEN}(?:\s+(?:{_GIVEN}|{_PARTICLE}))?\s+{_GIVEN}\s*$"
_NAME = f"{_INVERTED}|{_PLAIN}"
_INITIAL = r"(?:^|,)\s*\p{Lu}\."
_ABOUT_AUTHORS = r"(?i)kolektiv|autor|neuved|neznám|a další|a jiní|přelož|překlad|ilustr|editor|sestavil|starší|mladší"
_SEVERAL = rf"(?i:\bkol(?:\.|ektiv)|\bet al\b)|^{_WORD}\s*[/+;&]\s*{_WORD}"


def names_as_titles(titles: pl.Series, authors: pl.Series) -> pl.Series:
    """True where the title looks more like a person than the author does. *Anna Karenina* by Lev Tolstoj is fine."""
    rows = titles.str.contains(_NAME).arg_true()
    if len(rows):  # The further patterns take longer to compile than a small file takes to sort.
        rows = rows.filter(_is_misplaced(titles[rows], authors[rows].fill_null(""), _contain, _have_given_names))
    return pl.repeat(False, titles.len(), eager=True).scatter(rows, True)


def are_plainly_swapped(titles: pl.Series, authors: pl.Series) -> pl.Series:
    """Of the rows that `names_as_titles` found, the sure ones. *Karel Čapek* may be a title, but not *Čapek, Karel*."""
    is_name = _have_given_names(titles) | titles.str.contains(_INITIAL)
    return (titles.str.contains(_INVERTED) & (is_name | titles_as_authors(authors))).fill_null(False)


def titles_as_authors(authors: pl.Series) -> pl.Series:
    """True where the author's cell can only be a title: no name has a long word in lower case."""
    return (authors.str.contains(r"^\s*[\p{Lu}\d].*\s\p{Ll}{4,}") & ~authors.str.contains(_ABOUT_AUTHORS)).fill_null(
        False
    )


def is_name_as_title(title: str, author: str) -> bool:
    """`names_as_titles` for one book."""
    return matcher(_NAME)(title) and bool(_is_misplaced(title, author, _contains, _has_given_name))


def _is_misplaced(
    title: Any, author: Any, contains: Callable[[Any, str], Any], has_given_name: Callable[[Any], Any]
) -> Any:
    """For titles that have the form of a name: a column of them, or one."""
    inverted, named = contains(title, _INVERTED), has_given_name(title) | contains(title, _INITIAL)
    # In capitals, "Novák, Xaver" cannot be told from any two words with a comma.
    is_person = named | (inverted & contains(title, r"^[^,]*\p{Ll},[^,]*$"))
    author_inverted, author_named = contains(author, _INVERTED), has_given_name(author)
    has_author = contains(author, _SEVERAL) | (author_inverted & (author_named | ~(inverted & named)))
    has_author |= (author_named | contains(author, f"{_PLAIN}|{_INITIAL}")) & ~(inverted & named)
    return is_person & ~has_author


def _contain(texts: pl.Series, pattern: str) -> pl.Series:
    return texts.str.contains(pattern)


def _contains(text: str, pattern: str) -> np.bool_:
    return np.True_ if matcher(pattern)(text) else np.False_


def _have_given_names(texts: pl.Series) -> pl.Series:
    words = strip_accents(texts).str.extract_all(r"\w+")
    return words.list.eval(pl.element().is_in(list(GIVEN_NAMES))).list.any()


def _has_given_name(text: str) -> np.bool_:
    return np.bool_(any(word in GIVEN_NAMES for word in re.findall(r"\w+", strip_accents_of(text))))
