"""The columns that `books classify` adds to one batch of rows: labels, review marks and reasons."""

from dataclasses import dataclass

import polars as pl

from tridic.books.classify.category_map import CategoryMap
from tridic.books.classify.known import KnownBooks
from tridic.books.classify.labelled import identities
from tridic.books.classify.misplaced import names_as_titles
from tridic.books.schema.fields import book_fields, renamed, with_fields
from tridic.books.schema.labels import CHOICES, DEFINITIONS
from tridic.classifier import Classifier
from tridic.errors import InputError, UsageError
from tridic.tables import SheetStyle
from tridic.tables.roles import Renames

REVIEW_BELOW = 0.95
NO_TITLE = "No title."
NAME_AS_TITLE = "The title looks like a person's name."
PREDICTED = tuple(f"{name}_predicted" for name in CHOICES)

_HOW_TO_CHECK = (
    "JAK KONTROLOVAT",
    "Podbarvené řádky (review = TRUE) stojí za pohled; sloupec reason říká proč a která slova rozhodla.",
    "Opravujte přímo ve sloupcích textbook_predicted, subject_predicted a level_predicted.",
    "Uložený sešit příště předejte jako --known: všechny jeho řádky pak platí za zkontrolované.",
    "",
    *DEFINITIONS,
)


@dataclass(frozen=True)
class Sorter:
    classifier: Classifier
    known: KnownBooks | None = None
    categories: CategoryMap | None = None
    review_below: float = REVIEW_BELOW  # The chance that all of a row's labels are right.
    renames: Renames | None = None
    where: str = "the table"

    def __post_init__(self) -> None:
        if not 0 <= self.review_below <= 1:
            raise UsageError(f"--review-below {self.review_below:g}: give a share between 0 and 1, such as 0.9")

    def columns(self, batch: pl.DataFrame, explain: bool = True) -> pl.DataFrame:
        """Each `<label>_predicted`, `category_predicted`, `known`, `review`, each `<label>_confidence`, `reason`."""
        batch = renamed(batch, self.renames, self.where)
        fields = book_fields(batch, self.where)
        added = self._predict(batch, fields, explain)
        if self.known:
            added = _with_known(added, self.known.look_up(identities(batch, fields)))
        if self.categories:
            added = added.with_columns(category_predicted=self.categories.categories(added.select(PREDICTED)))
        return added.select(
            *PREDICTED,
            *(name for name in ("category_predicted", "known") if name in added.columns),
            pl.col("doubt").is_not_null().alias("review"),
            *(f"{name}_confidence" for name in CHOICES),
            reason=pl.concat_str("doubt", "evidence", separator=" ", ignore_nulls=True).replace("", None),
        )

    def style(self, suffix: str = "") -> SheetStyle:
        widths = {"subject_predicted": 27, "level_predicted": 27, "reason": 120}
        return SheetStyle(
            name="Knihy",
            choices={f"{name}_predicted{suffix}": choices for name, choices in choices_of(self.classifier).items()},
            highlight=[f"review{suffix}"],
            widths={name + suffix: width for name, width in widths.items()},
            notes={"Pokyny": _HOW_TO_CHECK},
        )

    def _predict(self, batch: pl.DataFrame, fields: pl.DataFrame, explain: bool) -> pl.DataFrame:
        untitled, is_name = fields["title"].is_null(), names_as_titles(fields["title"], fields["authors"])
        swapped = is_name & fields["authors"].is_not_null()
        fields = fields.with_columns(
            title=fields["authors"].zip_with(swapped, fields["title"]),
            authors=fields["title"].zip_with(swapped, fields["authors"]),
        )
        inputs = self.classifier.roles.select(with_fields(batch, fields), where=self.where)
        added = self.classifier.prediction_columns(inputs, explain=explain)
        is_textbook = pl.col("textbook_predicted") == "ano"
        added = added.select(
            pl.when(~untitled & (True if name == "textbook" else is_textbook)).then(pl.col(f"^{name}_.*$"))
            for name in CHOICES
        )
        sure = [pl.col(f"{name}_confidence").fill_null(1) for name in CHOICES]
        weakest = pl.coalesce(
            pl.when(one == pl.min_horizontal(sure)).then(pl.lit(f"Unsure of the {name} label."))
            for name, one in zip(CHOICES, sure, strict=True)
        )
        doubt = (
            pl.when(untitled)
            .then(pl.lit(NO_TITLE))
            .when(swapped)
            .then(pl.lit(f"{NAME_AS_TITLE} The author's cell was read as the title."))
            .when(is_name)
            .then(pl.lit(NAME_AS_TITLE))
            .when(sure[0] * sure[1] * sure[2] < self.review_below)
            .then(weakest)
        )
        return added.with_columns(doubt=doubt, evidence=_evidence() if explain else pl.lit(None, pl.String))


def choices_of(classifier: Classifier) -> dict[str, tuple[str, ...]]:
    """The standard labels, and any others that the model has learnt."""
    if not set(CHOICES) <= set(classifier.labels):
        raise InputError(
            f"this model predicts {', '.join(classifier.labels)}, not textbook, subject and level; "
            "use it with `tridic predict`, or make one with `tridic books train`"
        )
    return {name: tuple(dict.fromkeys((*usual, *classifier.labels[name].classes))) for name, usual in CHOICES.items()}


def _evidence() -> pl.Expr:
    """Such as `textbook (title: sešit), subject (title: Zlomky), level (pattern: grade 6-9)`."""
    parts = [f"{name} (" + pl.col(f"{name}_explanation") + ")" for name in CHOICES]
    return (
        pl.when(pl.col("textbook_predicted") == "ne")
        .then(("not a " + parts[0]).fill_null("no sign of a textbook"))
        .otherwise(pl.concat_str(parts, separator=", ", ignore_nulls=True).replace("", None))
    )


def _with_known(added: pl.DataFrame, checked: pl.DataFrame) -> pl.DataFrame:
    known = pl.col("textbook").is_not_null()
    model_differs = pl.any_horizontal(pl.col(name).ne_missing(pl.col(f"{name}_predicted")) for name in CHOICES)
    doubt = (
        pl.when(pl.col("old_title").is_not_null())
        .then("The title has changed from '" + pl.col("old_title") + "'.")
        .when(pl.col("by_wording") & model_differs)
        .then(pl.lit("Only the title and authors match a checked row."))
        .when(known & (pl.col("textbook") == "ano") & pl.col("subject").is_null())
        .then(pl.lit("The subject is missing."))
        .when(~known)
        .then("doubt")
    )
    return added.hstack(checked).with_columns(
        *(pl.when(known).then(name).otherwise(f"{name}_predicted").alias(f"{name}_predicted") for name in CHOICES),
        *(
            pl.when(~known)
            .then(f"{name}_confidence")
            .when(pl.col(name).is_not_null())
            .then(1.0)
            .alias(f"{name}_confidence")
            for name in CHOICES
        ),
        known=known & pl.col("old_title").is_null(),
        doubt=doubt,
        evidence=pl.when(known).then(pl.lit("checked before")).otherwise("evidence"),
    )
