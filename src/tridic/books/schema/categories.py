"""A book's categories: several to a cell, each a path that every platform spells in its own way."""

import re
from collections.abc import Iterable
from functools import lru_cache

from tridic.text.accents import fold

_PORTAL = re.compile(r"heureka\.(?:cz|sk)", re.I)
_UNSORTED = re.compile(
    r"(?:nezarazen|nezatriden|neroztriden|nezaraden)\w*(?: \w+)?|bez (?:kategorie|zarazeni)|uncategori[sz]ed|import\w*"
)


@lru_cache(maxsize=1 << 16)
def levels(category: str) -> tuple[str, ...]:
    """The parts of a path that is joined by `|` or `>`, without the name of Heureka at its start."""
    parts = tuple(filter(None, map(str.strip, category.split("|" if "|" in category else ">"))))
    return parts[1:] if parts and _PORTAL.fullmatch(parts[0]) else parts


@lru_cache(maxsize=1 << 16)
def category_key(category: str) -> tuple[str, ...]:
    """The same for all spellings of one path."""
    return tuple(map(fold, levels(category)))


def is_within(category: str, branch: str) -> bool:
    """Whether `category` is `branch`, or lies below it."""
    return category_key(category)[: len(category_key(branch))] == category_key(branch)


def is_unsorted(category: str) -> bool:
    """Whether a category only says that the item has none, as "Knihy > Nezařazeno" does."""
    key = category_key(category)
    return not key or _UNSORTED.fullmatch(key[-1]) is not None


def split_categories(cell: str | None) -> list[str]:
    return [category.strip() for category in (cell or "").split(";") if category.strip()]


def join_categories(categories: Iterable[str]) -> str:
    """One cell, in the order given. A branch is left out beside its own leaf, which implies it."""
    distinct: dict[tuple[str, ...], str] = {}
    for category in categories:
        distinct.setdefault(category_key(category), category)
    branches = {key[:depth] for key in distinct for depth in range(len(key))}
    return "; ".join(category for key, category in distinct.items() if key not in branches)
