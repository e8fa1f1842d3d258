"""Which spellings mean one person."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Mapping
from functools import lru_cache

from tridic.books.clean.names.words import GENERATIONS, GIVEN_NAMES
from tridic.text.accents import fold

# A folded name in spoken order: ("jan", "a", "novak"). Its last word must match in full, so Novák is not Nováková.
Key = tuple[str, ...]

_SAME_GENERATION = {"jr": "ml", "sr": "st"}
# A surname that differs only in its accents is a slip, unless it has this many records and this share of the other's.
_WELL_ATTESTED, _LEAST_SHARE = 3, 0.05


def author_key(spelling: str) -> Key:
    words = [part for word in spelling.split() for part in _folded(word)] or [spelling]
    if len(words) > 1 and words[-1] in GENERATIONS:
        words[-2:] = [f"{words[-2]} {_SAME_GENERATION.get(words[-1], words[-1])}"]
    return tuple(words)


@lru_cache(maxsize=1 << 17)
def _folded(word: str) -> list[str]:
    return fold(word.replace("'", "")).split()


def has_given_name(spelling: str) -> bool:
    return any(len(word) > 1 for word in author_key(spelling)[:-1])


def group_authors(
    spellings: Iterable[str],
    shared: Mapping[tuple[str, str], int],
    books: Mapping[str, int],
    records: Mapping[str, int],
) -> dict[str, Key]:
    """The group of each spelling. `records` and `books` count its records and ISBNs, `shared` the ISBNs of two.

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
    fullness = {key: (sum(len(word) > 1 for word in key), len(key)) for key in set(keys.values())}
    # Each name is filed under the shortened forms that occur, so that namesakes are never compared in pairs.
    shortenings: defaultdict[Key, set[frozenset[int]]] = defaultdict(set)
    for key in fullness:
        if fullness[key][0] < len(key):
            shortenings[_initials(key)].add(_places_of_initials(key))
    fitting: defaultdict[Key, set[Key]] = defaultdict(set)
    for key in sorted(fullness, key=fullness.__getitem__, reverse=True):
        votes: dict[Key, int] = {}
        for companion, count in companions.get(key, {}).items():
            if fullness[companion] > fullness[key] and _fits(key, companion):
                votes[owner[companion]] = votes.get(owner[companion], 0) + count
        best = max(sorted(votes), key=votes.__getitem__) if votes else None
        if best and (2 * votes[best] > own_books[key] or (len(votes) == 1 and _lacks_middle(key, best))):
            owner[key] = best
        else:
            owner[key] = next(iter(fitting[key])) if len(fitting.get(key, ())) == 1 else key
        for places in shortenings.get(_initials(key), ()):
            if places > _places_of_initials(key):
                fitting[_shortened(key, places)].add(owner[key])
    return _split_by_accents({spelling: owner[key] for spelling, key in keys.items()}, shared, records)


def _initials(key: Key) -> Key:
    return (*[word[0] for word in key[:-1]], key[-1])


def _places_of_initials(key: Key) -> frozenset[int]:
    return frozenset(place for place, word in enumerate(key[:-1]) if len(word) == 1)


def _shortened(key: Key, places: Container[int]) -> Key:
    return tuple(word[0] if place in places else word for place, word in enumerate(key))


def _split_by_accents(
    groups: dict[str, Key], shared: Mapping[tuple[str, str], int], records: Mapping[str, int]
) -> dict[str, Key]:
    """Jana Šochová and Jana Sochová are two people if both are well attested and they have no book in common.

    A spelling with no accent at all may come from a shop that strips them. It follows its books, else the commoner.
    """
    counts: dict[Key, dict[str, int]] = {}
    for spelling, count in records.items():
        if not spelling.isascii():
            surnames, surname = counts.setdefault(groups[spelling], {}), _surname(spelling)
            surnames[surname] = surnames.get(surname, 0) + count
    apart: dict[Key, set[str]] = {}
    for group, surnames in counts.items():
        if len(surnames) > 1 and sum(surnames.values()) >= 2 * _WELL_ATTESTED:
            (commonest, most), *others = sorted(surnames.items(), key=lambda item: (-item[1], item[0]))
            least = max(_WELL_ATTESTED, most * _LEAST_SHARE)
            apart[group] = {name for name, count in others if count >= least and fold(name) == fold(commonest)}
    if not any(apart.values()):
        return groups
    together = [pair for pair in shared if apart.get(groups[pair[0]]) and groups[pair[0]] == groups[pair[1]]]
    for one, other in together:
        if not one.isascii() and not other.isascii() and _surname(one) != _surname(other):
            apart[groups[one]] -= {_surname(one), _surname(other)}
    moved = {
        spelling: (*group, _surname(spelling))
        for spelling, group in groups.items()
        if apart.get(group) and not spelling.isascii() and _surname(spelling) in apart[group]
    }
    followers = {
        plain: moved[other]
        for pair in together
        for plain, other in (pair, pair[::-1])
        if plain.isascii() and other in moved
    }
    return groups | moved | followers


def _surname(spelling: str) -> str:
    return spelling.rpartition(" ")[2].lower()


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
