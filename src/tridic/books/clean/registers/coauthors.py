"""Each record's list of authors, with the co-authors that its shop left out."""

import polars as pl

_LEAST_WITNESSES = 2
_LEAST_SHARE_WITH_SEVERAL = 0.25


def complete_lists(records: pl.DataFrame, people: pl.DataFrame) -> pl.DataFrame:
    """`author_ids` and `author_names` for each of `records`; `people` has the `id` and `name` in each `authors` field.

    Many shops give only the first author. A record that names some of a book's team, and nobody else, gets the whole
    team: the commonest list of several people under its ISBN. Two records must give that list, and a quarter of the
    book's records must name several people, so that a stray illustrator or series editor does not spread.
    """
    lists = people.group_by("authors").agg(
        ids=pl.col("id"), author_ids=pl.col("id").str.join("; "), author_names=pl.col("name").str.join("; ")
    )
    lists = lists.with_columns(team=pl.col("ids").list.sort().list.join("\n"), size=pl.col("ids").list.len())
    rows = (
        records.select("isbn", "authors").with_row_index().join(lists, on="authors", how="left", maintain_order="left")
    )
    named = rows.drop_nulls(["isbn", "team"])
    several = pl.col("size") > 1
    teams = (
        named.filter(several & (several.mean().over("isbn") >= _LEAST_SHARE_WITH_SEVERAL))
        .with_columns(witnesses=pl.len().over("isbn", "team"))
        .filter(pl.col("witnesses") >= _LEAST_WITNESSES)
        .sort("witnesses", "size", descending=True, maintain_order=True)
        .unique("isbn", keep="first")
    )
    partial = (
        named.select("index", "isbn", own="ids")
        .join(teams.drop("index"), on="isbn")
        .filter(pl.col("own").list.len() < pl.col("size"), pl.col("own").list.set_difference("ids").list.len() == 0)
    )
    columns = ("author_ids", "author_names")
    return rows.select("index", *columns).update(partial.select("index", *columns), on="index").drop("index")
