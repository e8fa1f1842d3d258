"""Which spellings mean one person."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache

from tridic.books.clean.names.words import GENERATIONS, GIVEN_NAMES
from tridic.text.accents import fold

# A folded name in spoken order: ("jan", "a", "novak"). Its last word must match in full, so Novák is not Nováková.
Key = tuple[str, ...]


def author_key(spelling: str) -> Key:
    words = [part for word in spelling.split() for part in _folded(word)] or [spelling]
    if len(words) > 1 and words[-1] in GENERATIONS:
        words[-2:] = [" ".join(words[-2:])]
    return tuple(words)


@lru_cache(maxsize=1 << 17)
def _folded(word: str) -> list[str]:
    return fold(word.replace("'", "")).split()


def has_given_name(spelling: str) -> bool:
    return any(len(word) > 1 for word in author_key(spelling)[:-1])


def group_authors(
    spellings: Iterable[str], shared: Mapping[tuple[str, str], int], books: Mapping[str, int]
) -> dict[str, Key]:
    """The group of each spelling. `books` counts a spelling's ISBNs, and `shared` those that two have in common.

    "J. Novák" joins "Jan Novák" if no other Novák fits, or if most of its books are Jan's. A name that lacks a part,
    as "Novák" does, joins only by its books.
    """
    keys = {spelling: author_key(spelling) for spelling in spellings}
    turned = _turned_round(keys.values())
    keys = {spelling: turned.get(key, key) for spelling, key in keys.items()}
    own_books: Counter[Key] = Counter()
    for spelling, count in books.items():
        own_books[keys[spelling]] += count
    companions: defaultdict[Key, dict[Key, int]] = defaultdict(lambda: defaultdict(int))
    for (one, other), count in shared.items():
        companions[keys[one]][keys[other]] += count
        companions[keys[other]][keys[one]] += count

    owner: dict[Key, Key] = {}
    by_initials: defaultdict[Key, list[Key]] = defaultdict(list)
    fullness = {key: (sum(len(word) > 1 for word in key), len(key)) for key in set(keys.values())}
    for key in sorted(fullness, key=fullness.__getitem__, reverse=True):
        peers = by_initials[(*(word[0] for word in key[:-1]), key[-1])]
        votes: dict[Key, int] = {}
        for companion, count in companions.get(key, {}).items():
            if fullness[companion] > fullness[key] and _fits(key, companion):
                votes[owner[companion]] = votes.get(owner[companion], 0) + count
        best = max(sorted(votes), key=votes.__getitem__) if votes else None
        if best and (2 * votes[best] > own_books[key] or (len(votes) == 1 and _lacks_middle(key, best))):
            owner[key] = best
        elif fullness[key][0] < len(key):
            fitting = {owner[peer] for peer in peers if fullness[peer] > fullness[key] and _fits(key, peer)}
            owner[key] = fitting.pop() if len(fitting) == 1 else key
        else:
            owner[key] = key
        peers.append(key)
    return {spelling: owner[key] for spelling, key in keys.items()}


def _turned_round(keys: Iterable[Key]) -> dict[Key, Key]:
    """Names of two words that occur in both orders. Petr Pavel and Pavel Petr stay two people."""
    pairs = dict.fromkeys(key for key in keys if len(key) == 2 and min(map(len, key)) > 1)
    turned: dict[Key, Key] = {}
    for key in pairs:
        if key[::-1] in pairs and not GIVEN_NAMES.issuperset(key):
            turned[key] = min(key, key[::-1], key=lambda order: (order[0] not in GIVEN_NAMES, order))
    return turned


def _fits(short: Key, full: Key) -> bool:
    """Whether `short` is `full` with given names cut to initials or left out."""
    if short[-1] != full[-1] or len(full) - len(short) > 2:
        return False
    if len(short) > 1 and len(full[0]) > 1 and short[0] not in (full[0], full[0][0]):
        return False  # A first name can be left out only where it is an initial, as in "W. Richard Stevens".
    remaining = iter(full[:-1])
    return all(any(word in (whole, whole[0]) for whole in remaining) for word in short[:-1])


def _lacks_middle(short: Key, full: Key) -> bool:
    return len(short) > 1 and len(short[0]) > 1 and short[0] == full[0]
