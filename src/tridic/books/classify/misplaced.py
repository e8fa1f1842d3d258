"""Finding people's names in the column of titles, where a hand-typed table has its columns swapped."""

import polars as pl

from tridic.books.clean.names.words import GIVEN_NAMES
from tridic.text.accents import strip_accents

_WORD = r"\p{Lu}[\p{L}'’-]+"
_GIVEN = rf"(?:{_WORD}|\p{{Lu}}\p{{Ll}}?\.)"
_PARTICLE = r"(?:van|von|de|der|da|di|du|la|le|y|z|ze|ml\.|st\.)"
_OTHERS = rf"(?:\s*(?:[;+/&–,-]|\sa\s)(?:[\s;+/&–,()\d-]|{_GIVEN}|{_PARTICLE}|a\s|kol\w*\.?)*)?"
_SURNAME = rf"{_WORD}(?:\s+(?:[–-]\s+)?(?:{_WORD}|{_PARTICLE})){{0,2}}"
_INVERTED = rf"^\s*{_SURNAME},\s*{_GIVEN}(?:\s*(?:{_GIVEN}|{_PARTICLE})){{0,3}}{_OTHERS}\s*$"
_PLAIN = rf"^\s*{_GIVEN}(?:\s+(?:{_GIVEN}|{_PARTICLE}))?\s+{_GIVEN}\s*$"
_INITIAL = r"(?:^|,)\s*\p{Lu}\."
_SEVERAL = rf"(?i:\bkol(?:\.|ektiv)|\bet al\b)|^{_WORD}\s*[/+;&]\s*{_WORD}"


def names_as_titles(titles: pl.Series, authors: pl.Series) -> pl.Series:
    """True where the title looks more like a person than the author does. *Anna Karenina* by Lev Tolstoj is fine."""
    rows = titles.str.contains(f"{_INVERTED}|{_PLAIN}").arg_true()
    title, author = titles.gather(rows), authors.gather(rows)
    inverted, named = title.str.contains(_INVERTED), _has_given_name(title) | title.str.contains(_INITIAL)
    # In capitals, "Novák, Xaver" cannot be told from any two words with a comma.
    is_person = named | (inverted & title.str.contains(r"^[^,]*\p{Ll},[^,]*$"))
    author_inverted, author_named = author.str.contains(_INVERTED), _has_given_name(author)
    has_author = author.str.contains(_SEVERAL) | (author_inverted & (author_named | ~(inverted & named)))
    has_author |= (author_named | author.str.contains(f"{_PLAIN}|{_INITIAL}")) & ~(inverted & named)
    found = rows.filter(is_person & ~has_author.fill_null(False))
    return pl.repeat(False, titles.len(), eager=True).scatter(found, True)


def _has_given_name(texts: pl.Series) -> pl.Series:
    words = strip_accents(texts).str.extract_all(r"\w+")
    return words.list.eval(pl.element().is_in(list(GIVEN_NAMES))).list.any()
