"""The rule for "the same row": its code first, else its ISBN, either with an agreeing title; else its content."""

from enum import IntEnum

import polars as pl

from tridic.pipeline.memory.identity import IDENTITY
from tridic.text.accents import fold_column

# So many remembered rows are tried for one title or id. It keeps the work linear in a file of 50,000 "Čítanka".
_MOST_NAMESAKES = 32
_FEWEST_SHARED_TURNS, _SHARE_OF_TURNS = 3, 0.75
FORMER_PRINT = "former_print"  # An entry's `row_prints` as it was written, if a person has since mended its title.


class Match(IntEnum):
    """From the closest to the loosest."""

    CELLS = 0  # Every cell is the same.
    RECORD = 1  # The ids and all the text are.
    CODE = 2
    PUBLIC_ID = 3
    CONTENT = 4
    # The rest are guesses.
    COPY = 5  # The ISBN and the title, under another code.
    RETITLED = 6  # The ISBN with another title, or the code with a similar one.
    BARE_TITLE = 7  # The title, and one of the two lacks what else would tell.
    REUSED_CODE = 8  # The code with quite another title.
    NAMESAKE = 9  # The title, with another code or publisher.


LOOSEST_SURE = Match.CONTENT
LOOSEST_OFFERED = Match.BARE_TITLE  # A looser guess lends no labels; it only marks the row.

_TITLE = pl.when(pl.col("title").is_not_null()).then(pl.col("title").hash())
_BROAD_KEYS = (pl.col("code"), pl.col("public_id"), _TITLE)
_NARROW_KEYS = (pl.col("cells"), pl.col("text"), pl.struct("title", "author", "publisher").hash())


class Index:
    """Remembered rows, called entries, by their `identify` columns. Among many namesakes, the `latest` are tried."""

    def __init__(self, entries: pl.DataFrame, lasting_codes: bool, latest: pl.Series | None = None) -> None:
        self._entries, self._lasting_codes = entries, lasting_codes
        numbered = entries.with_row_index("entry")
        few, crowded = _first_few(_keys(numbered, "entry", _BROAD_KEYS), latest)
        # A turn of a renamed dialogue has no title to be found by, and neither has a row with no text.
        narrow = pl.col("entry").is_in(crowded.implode()) | _TITLE.is_null() | pl.col("dialogue").is_not_null()
        more, _ = _first_few(_keys(numbered.filter(narrow), "entry", _NARROW_KEYS), latest)
        self._keys = pl.concat([few, more], rechunk=True)
        self._asked_by = (*_BROAD_KEYS, *(_NARROW_KEYS if more.height else ()))
        former = entries.get_column(FORMER_PRINT, default=pl.Series(dtype=pl.UInt32).clear(entries.height))
        self.mended = numbered.select("entry", print=former).drop_nulls()

    def pairs(self, rows: pl.DataFrame, prints: pl.Series | None = None) -> pl.DataFrame:
        """Each `row` and `entry` that may be one, and their `match`. By their `prints`, rows find mended entries."""
        rows = rows.select(IDENTITY)
        asked = _keys(rows.with_row_index("row"), "row", self._asked_by)
        near = self._keys.filter(pl.col("key").is_in(asked["key"].implode()))  # A join with all keys takes much memory.
        found = asked.join(near, on="key").select("row", "entry", mended=False)
        if prints is not None:
            by_print = prints.to_frame().with_row_index("row").join(self.mended, on="print")
            found = pl.concat([by_print.select("row", "entry", mended=True), found])
        found = found.unique(["row", "entry"], keep="first")
        theirs = self._entries.select(rows.columns)[found["entry"]].rename(lambda name: f"{name}_then")
        pairs = pl.concat([found, rows[found["row"]], theirs], how="horizontal")
        pairs = pairs.with_columns(title=pl.when("mended").then("title_then").otherwise("title"))
        pairs = _with_title_likeness(pairs).with_columns(match=self._match()).drop_nulls("match")
        if pairs["dialogue"].count():
            pairs = _within_like_dialogues(pairs)
        return pairs.select("row", "entry", "match")

    def _match(self) -> pl.Expr:
        same_title = _same("title")
        agrees = _alike("title") | (pl.col("shortened") & self._lasting_codes)
        is_record = _alike("code") & _alike("public_id") & _same("text")
        named = pl.col("title").is_not_null() | pl.col("code").is_not_null()
        may_be_one = same_title & ~_differs("author") & ~_differs("public_id")
        told_apart = _differs("code") | _differs("publisher")
        same_content = _alike("author") & (_alike("publisher") | _same("author"))
        cases = {
            Match.CELLS: is_record & _same("cells"),
            Match.RECORD: is_record & named,
            Match.CODE: _same("code") & agrees,
            Match.PUBLIC_ID: _same("public_id") & agrees & ~_differs("code"),
            Match.CONTENT: may_be_one & ~told_apart & same_content,
            Match.COPY: _same("public_id") & agrees,
            Match.RETITLED: _same("public_id") | (_same("code") & pl.col("similar")),
            Match.BARE_TITLE: may_be_one & ~told_apart,
            Match.REUSED_CODE: _same("code") & self._lasting_codes,
            Match.NAMESAKE: may_be_one,
        }
        return pl.coalesce(pl.when(holds).then(pl.lit(match.value, pl.UInt8)) for match, holds in cases.items())


def related(rows: pl.DataFrame, others: pl.DataFrame) -> pl.Series:
    """Which `rows` share an id, a title or a text with any of the `others`. A dialogue counts as a whole."""
    keys = (*_BROAD_KEYS, pl.col("text"))
    shares = pl.any_horizontal(key.is_in(others.select(key).to_series().drop_nulls().implode()) for key in keys)
    found = rows.select(shares.fill_null(False)).to_series()
    return found | rows["dialogue"].is_in(rows["dialogue"].filter(found).drop_nulls().implode()).fill_null(False)


def _keys(rows: pl.DataFrame, number: str, keys: tuple[pl.Expr, ...]) -> pl.DataFrame:
    """One line for each key of each row. A code that reads like a title only adds a pair that does not match."""
    return pl.concat(rows.select(number, key=key).drop_nulls() for key in keys)


def _first_few(keys: pl.DataFrame, latest: pl.Series | None) -> tuple[pl.DataFrame, pl.Series]:
    """The first entries of each key, and all entries of the keys that have more."""
    repeated = keys["key"].is_duplicated()
    many = keys.filter(repeated)
    if latest is not None:
        many = many.sort(latest.gather(many["entry"]), descending=True, nulls_last=True, maintain_order=True)
    few = many.filter(pl.int_range(pl.len()).over("key") < _MOST_NAMESAKES)
    return pl.concat([keys.filter(~repeated), few]), many.filter(pl.len().over("key") > _MOST_NAMESAKES)["entry"]


def _same(name: str) -> pl.Expr:
    return (pl.col(name) == pl.col(f"{name}_then")).fill_null(False)


def _differs(name: str) -> pl.Expr:
    return (pl.col(name) != pl.col(f"{name}_then")).fill_null(False)


def _alike(name: str) -> pl.Expr:
    """The same, or missing from both."""
    return pl.col(name).eq_missing(pl.col(f"{name}_then"))


def _with_title_likeness(pairs: pl.DataFrame) -> pl.DataFrame:
    """Where an id has two titles: `similar` if they share words, `shortened` if one only lacks a few of the other's."""
    retitled = pl.col("title") != pl.col("title_then")
    places = pairs.select((retitled & (_same("code") | _same("public_id"))).arg_true()).to_series()
    now, then = (fold_column(pl.col(name), keep="+#").str.split(" ").list.unique() for name in ("title", "title_then"))
    words = pairs[places].select(now=now, then=then)
    shared = pl.col("now").list.set_intersection("then").list.len()
    shorter, longer = (pick(pl.col("now", "then").list.len()) for pick in (pl.min_horizontal, pl.max_horizontal))
    # "Matematika" and "Matematika 2" are two books, as are "Dějiny" and "Dějiny II".
    other_volume = pl.col("now").list.set_symmetric_difference("then").list.join(" ").str.contains(r"\d|\b[iv]{1,3}\b")
    likeness = words.select(
        similar=2 * shared > shorter, shortened=(shared == shorter) & (2 * shared >= longer) & ~other_volume
    )
    unlike = pl.repeat(False, pairs.height, eager=True)
    return pairs.hstack([unlike.clone().scatter(places, column).alias(column.name) for column in likeness])


def _within_like_dialogues(pairs: pl.DataFrame) -> pl.DataFrame:
    shared = pl.col("row").n_unique().over("dialogue", "dialogue_then")
    is_like = (shared >= _FEWEST_SHARED_TURNS) & (shared >= _SHARE_OF_TURNS * pl.min_horizontal("turns", "turns_then"))
    return pairs.filter((pl.col("match") <= Match.RECORD) | is_like)
