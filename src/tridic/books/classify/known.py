"""Finding this week's rows among those that were checked before."""

import polars as pl

from tridic.books.schema.labels import CHOICES
from tridic.classifier import Classifier

IS_ISBN = pl.col("key").str.starts_with("97")
_LABELS = pl.struct(*CHOICES)


def corrections_first(labelled: pl.DataFrame, classifier: Classifier) -> pl.DataFrame:
    """The rows with a label, in the order in which they count where rows of one book disagree.

    Whoever corrects a workbook mends one copy of a book and overlooks the next, so what differs from the model leads.
    """
    rows = labelled.drop_nulls("textbook")
    disputed = rows.select(_LABELS.n_unique().over("key") > 1).to_series()
    if not disputed.any() or not set(classifier.roles.inputs) <= set(rows.columns):
        return rows
    some = rows.filter(disputed)
    guesses = classifier.prediction_columns(some.select(classifier.roles.inputs))
    untouched = pl.all_horizontal(pl.col(name).eq_missing(guesses[f"{name}_predicted"]) for name in CHOICES)
    return pl.concat([some.sort(untouched & pl.col("from_classify"), maintain_order=True), rows.filter(~disputed)])


class _Index:
    """The first row with given values. A join would read all the checked rows again for every batch."""

    def __init__(self, rows: pl.DataFrame, *columns: str, among: pl.Expr | bool = True) -> None:
        self._hash = (
            pl.when(pl.all_horizontal(pl.col(columns).is_not_null())).then(pl.struct(columns).hash()).alias("hash")
        )
        numbered = rows.with_row_index("place").filter(among).select(self._hash, "place").drop_nulls()
        self._sorted = numbered.sort("hash", "place")

    def places(self, identities: pl.DataFrame) -> pl.Series:
        hashes = identities.select(self._hash).to_series()
        if self._sorted.is_empty():
            return self._sorted["place"].clear(hashes.len())
        nearest = self._sorted[self._sorted["hash"].search_sorted(hashes, "left").clip(0, self._sorted.height - 1)]
        return nearest.select(pl.when(pl.col("hash") == hashes).then("place")).to_series()


class KnownBooks:
    def __init__(self, labelled: pl.DataFrame, classifier: Classifier) -> None:
        rows = corrections_first(labelled, classifier)
        self._rows = rows.select("key", "title", "from_classify", *CHOICES)
        # From the closest match to the loosest.
        self._indexes = {
            "record": _Index(rows, "key", "wording", "record"),
            "title": _Index(rows, "key", "plain_title"),
            "isbn": _Index(rows, "key", among=IS_ISBN),
            "wording": _Index(rows, "wording"),
            "no author": _Index(rows, "plain_title", among=pl.col("wording") == pl.col("plain_title")),
            "id": _Index(rows, "key"),
        }

    def look_up(self, identities: pl.DataFrame) -> pl.DataFrame:
        """Each row's checked labels or nulls; `old_title` if its title has changed, `by_wording` if its key has."""
        found = {name: index.places(identities) for name, index in self._indexes.items()}
        found["wording"] = found["wording"].fill_null(found.pop("no author"))
        places = pl.DataFrame([*(place.alias(name) for name, place in found.items()), identities["key"]])
        # Two ISBNs are two books, however alike their titles: a textbook and its next volume, say.
        other_book = IS_ISBN & self._rows["key"].gather(found["wording"]).str.starts_with("97")
        places = places.with_columns(wording=pl.when(~other_book.fill_null(False)).then("wording")).select(
            same=pl.coalesce("record", "title"),
            # An id under another title may have been given to another book, so its labels are not taken.
            place=pl.coalesce("record", "title", "isbn", "wording"),
            by_wording=pl.coalesce("record", "title", "isbn").is_null() & pl.col("wording").is_not_null(),
            namesake="id",
        )
        rows, namesakes = self._rows[places["place"]], self._rows[places["namesake"]]
        # A sheet shows the longest of a book's titles, so there another title is no change.
        changed = places["same"].is_null() & ~places["by_wording"]
        changed &= (namesakes["from_classify"] | places["place"].is_null()) & places["namesake"].is_not_null()
        return rows.select(
            *CHOICES, old_title=pl.when(changed).then(namesakes["title"].fill_null("")), by_wording=places["by_wording"]
        )
