"""Answering "what did people say of this row?" from all that they have checked, label by label."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from tridic.messages import warn
from tridic.pipeline.doubts import COPIES_DISAGREE, GUESSES, MAYBE_CORRECTED
from tridic.pipeline.memory.identity import inputs_of, row_prints
from tridic.pipeline.memory.matching import LOOSEST_OFFERED, LOOSEST_SURE, Index, Match, related
from tridic.profile import Profile

NOTE = "note:"
# As in their sources; but a dialogue's turns together and in order, however its workbook was sorted.
IN_ORDER = [
    pl.col("source"),
    pl.when(pl.col("dialogue").is_null()).then("position").otherwise(pl.col("position").min().over("dialogue")),
    pl.col("place"),
]


class Recalled(NamedTuple):
    """`rows` has a line for each row that was asked about.

    `<label>_value` is a person's label, "" for none. It is checked if `<label>_time` says when, and else a guess.
    `guess` is the code of the doubt that a guess raises, `lends` whether its labels may be shown, and `former` the
    title that was checked. Each `note:<header>` is a cell of a column that a person added.
    """

    rows: pl.DataFrame
    used: pl.Series  # The entries that these rows stand for, which need not be carried apart from them.
    overruled: pl.DataFrame  # `title`, `earlier` and `later`, where two sources differ on a label.


class Memory:
    """Entries are remembered rows, from any number of sources.

    Each has the columns of `record_of` and `identify`; `source`; `<label>_value` and `<label>_time`, which a label that
    nobody checked lacks, while a withdrawn check has only the time; `unsure`, if the values may be an older model's;
    `carried`, if its source only passed it on; and its notes. Rows that were seen but not checked count too: they tell
    namesakes apart.
    """

    def __init__(self, profile: Profile, labels: Sequence[str], entries: pl.DataFrame) -> None:
        self.profile, self.labels = profile, list(labels)
        self.notes = [name for name in entries.columns if name.startswith(NOTE)]
        self._holds = pl.any_horizontal(pl.col(*(f"{label}_value" for label in labels), *self.notes).is_not_null())
        entries = entries.with_columns(latest=pl.max_horizontal(f"{label}_time" for label in labels), holds=self._holds)
        matters = entries["holds"] | entries["latest"].is_not_null()
        if not matters.all():
            entries = entries.filter(matters | related(entries, entries.filter(matters)))
        self.entries, self._index = entries, Index(entries, profile.lasting_codes, entries["latest"])

    def recall(self, identities: pl.DataFrame, record: pl.DataFrame | None = None) -> Recalled:
        """With their `record`, rows also find the entries whose title a person has mended."""
        prints = row_prints(self.profile, record) if record is not None and self._index.mended.height else None
        pairs = self._index.pairs(identities, prints)
        pairs = pairs.hstack(self.entries.select("source", "unsure", "carried", "latest")[pairs["entry"]])
        # One source holds a row once, so all but its closest entries are the row's namesakes.
        is_sure = pl.col("match") <= LOOSEST_SURE
        is_closest = pl.col("match") == pl.col("match").min().over("row", "source")
        sure = pairs.filter(is_sure & is_closest)
        guesses = pairs.filter(~(is_sure & is_closest)).with_columns(
            match=pl.when(is_sure).then(pl.lit(Match.NAMESAKE.value, pl.UInt8)).otherwise("match")
        )
        rows = pl.select(row=pl.int_range(identities.height, dtype=pl.UInt32))
        unsettled, overruled = [], []
        for label in self.labels:
            checks = self._checks(sure, label)
            latest = checks.sort("time", "source").unique("row", keep="last")
            settled = latest.filter(~pl.col("disputed") & ~pl.col("unsure"))
            named = {"value": f"{label}_value", "time": f"{label}_time"}
            rows = _beside(rows, settled.select("row", *named).rename(named))
            unsettled.append(latest.filter(pl.col("disputed") | pl.col("unsure")))
            overruled.append(self._overruled(checks, settled))
        doubted = pl.concat(unsettled)
        rows = self._with_notes(self._with_guess(rows, doubted, guesses), sure)
        used = sure.filter(~pl.col("row").is_in(doubted["row"].implode()))["entry"]
        return Recalled(rows.drop("row"), used.unique(), pl.concat(overruled))

    def examples(self) -> pl.DataFrame:
        """The inputs and labels of the entries, to learn from. A record takes the checks of another of its book."""
        rows, profile = self.recall(self.entries).rows, self.profile
        of_same_book = [GUESSES[Match.COPY].code, GUESSES[Match.RETITLED].code, COPIES_DISAGREE.code]
        lent = pl.col("lends") & pl.col("guess").is_in(of_same_book)
        labels = rows.select(
            pl.when(pl.col(f"{label}_time").is_not_null() | lent).then(f"{label}_value").alias(label)
            for label in profile.classes
        )
        for label, (parent, value) in profile.conditions.items():
            is_later = labels[label].is_not_null() & (rows[f"{label}_time"] > rows[f"{parent}_time"])
            labels = labels.with_columns(pl.when(is_later).then(pl.lit(value)).otherwise(labels[parent]).alias(parent))
        labels = profile.with_implied(labels)
        labels = labels.with_columns(
            pl.when(labels[parent] == value).then(labels[label]).alias(label)
            for label, (parent, value) in profile.conditions.items()
        )
        columns = [column if column.name in profile.tags else column.replace("", None) for column in labels]
        return inputs_of(self.entries, profile).hstack(columns)[self.entries.select(pl.arg_sort_by(IN_ORDER))[:, 0]]

    def unused(self, used: pl.Series) -> pl.DataFrame:
        """The rows that hold something and are not among the `used` entries, each once; of a turn, its dialogue."""
        entries, is_used = self.entries.with_row_index("entry"), pl.col("entry").is_in(used.implode())
        left = entries.filter(~is_used)
        if self.entries["source"].n_unique() > 1:
            left = pl.concat([left.clear(), *self._merged(left)])
        in_dialogue = pl.col("dialogue").is_in(left.filter(self._holds)["dialogue"].drop_nulls().implode())
        return pl.concat([left.filter(self._holds | in_dialogue), entries.filter(in_dialogue, is_used)]).sort(IN_ORDER)

    def _merged(self, left: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """The latest source's entry of a row takes over what the earlier ones say of it."""
        while left.height:
            is_latest = pl.col("source") == pl.col("source").max()
            own, recalled = left.filter(is_latest), self.recall(left.filter(is_latest))
            left = left.filter(~is_latest, ~pl.col("entry").is_in(recalled.used.implode()))
            found = recalled.rows
            yield own.with_columns(
                *(found[name].fill_null(own[name]) for name in self.notes),
                *(
                    found[name].zip_with(found[f"{label}_time"].is_not_null(), own[name])
                    for label in self.labels
                    for name in (f"{label}_value", f"{label}_time")
                ),
            )

    def _checks(self, sure: pl.DataFrame, label: str) -> pl.DataFrame:
        """The pairs that say something of `label`. They are `disputed` where one source says several things."""
        cells = self.entries.select(value=f"{label}_value", time=f"{label}_time")[sure["entry"]]
        checks = sure.hstack(cells).filter(pl.col("time").is_not_null() | (pl.col("match") > Match.RECORD))
        crowded = pl.struct("row", "source").is_duplicated()
        disputed = pl.col("value").n_unique().over("row", "source") > 1
        # A doubt that was carried along is over once a person has answered it in the table.
        is_answer = ~pl.col("carried") & ~pl.col("unsure") & pl.col("time").is_not_null()
        is_over = pl.col("carried") & is_answer.any().over("row", "source")
        parts = [
            checks.filter(~crowded).with_columns(disputed=False),
            checks.filter(crowded).filter(~is_over).with_columns(disputed=disputed),
        ]
        return pl.concat(parts).drop_nulls("time")

    def _with_guess(self, rows: pl.DataFrame, doubted: pl.DataFrame, guesses: pl.DataFrame) -> pl.DataFrame:
        """One guess a row fills the labels that are not settled: a doubted check, else the closest look-alike."""
        values = [f"{label}_value" for label in self.labels]
        has_labels = self.entries.select(pl.any_horizontal(pl.col(values).is_not_null())).to_series()
        codes = {match.value: doubt.code for match, doubt in GUESSES.items()}
        doubt = pl.when("unsure").then(pl.lit(MAYBE_CORRECTED.code)).otherwise(pl.lit(COPIES_DISAGREE.code))
        alike = guesses.filter(has_labels.gather(guesses["entry"]))
        alike = alike.sort("match", -pl.col("latest"), "entry", nulls_last=True)
        best = pl.concat(
            [
                doubted.select("row", "entry", guess=doubt, lends=True),
                alike.select(
                    "row",
                    "entry",
                    guess=pl.col("match").replace_strict(codes, return_dtype=pl.String),
                    lends=pl.col("match") <= LOOSEST_OFFERED,
                ),
            ]
        ).unique("row", keep="first")
        lent = self.entries.select(*(pl.col(name).alias(f"{name}_lent") for name in values), former=self._title)
        rows = _beside(rows, best.drop("entry").hstack(lent[best["entry"]]))
        return rows.with_columns(
            pl.when(pl.col(f"{label}_time").is_null()).then(f"{value}_lent").otherwise(value).alias(value)
            for label, value in zip(self.labels, values, strict=True)
        ).drop(f"{name}_lent" for name in values)

    def _with_notes(self, rows: pl.DataFrame, sure: pl.DataFrame) -> pl.DataFrame:
        alone = sure.filter(~pl.struct("row", "source").is_duplicated() | (pl.col("match") <= Match.RECORD))
        for name in self.notes:
            noted = alone.select("row", "source").with_columns(self.entries[name].gather(alone["entry"])).drop_nulls()
            rows = _beside(rows, noted.sort("source").unique("row", keep="last").drop("source"))
        return rows

    def _overruled(self, checks: pl.DataFrame, settled: pl.DataFrame) -> pl.DataFrame:
        rivals = checks.filter(pl.col("row").is_duplicated()).select("row", "entry", earlier="value")
        lost = rivals.join(settled.select("row", later="value"), on="row").filter(pl.col("earlier") != pl.col("later"))
        return self.entries.select(title=self._title)[lost["entry"]].hstack(lost.select("earlier", "later"))

    @property
    def _title(self) -> pl.Expr:
        return pl.col(f"input:{self.profile.shown_fields[0]}")


def warn_of_overruled(overruled: pl.DataFrame) -> None:
    if overruled.height:
        title, earlier, later = overruled.row(0)
        warn(
            "checks-overruled",
            "{n:label was|labels were} checked twice with different results, and the later check holds. "
            "For example, '{title}' is now '{later}', not '{earlier}'.",
            n=overruled.height,
            title=(title or "")[:80],
            earlier=earlier,
            later=later,
        )


def _beside(rows: pl.DataFrame, found: pl.DataFrame) -> pl.DataFrame:
    return rows.join(found, on="row", how="left", maintain_order="left")
