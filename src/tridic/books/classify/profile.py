"""What is particular to books in the pipeline: their headers and feeds, ISBNs, and the three standard labels."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import polars as pl

from tridic.books.classify.evidence import translate_evidence, without_scraps
from tridic.books.classify.grade_and_kind import grades, kinds
from tridic.books.classify.misplaced import are_plainly_swapped, is_name_as_title, names_as_titles, titles_as_authors
from tridic.books.classify.spelling import label_columns, standard_labels
from tridic.books.columns import EXPECTED_HEADERS, HEADER_ALIASES, find_book_columns
from tridic.books.schema.fields import FIELDS, book_fields, field_headers, renamed, row_fields, with_fields
from tridic.books.schema.isbn import first_isbn
from tridic.books.schema.labels import CHOICES, DEFINITIONS, DETAILS
from tridic.books.sources.stream import list_files, stream_books
from tridic.classifier import Classifier
from tridic.errors import InputError
from tridic.files import PathLike
from tridic.messages import Message, notify
from tridic.profile import Profile, Reading, RowReader, Rule, Where
from tridic.tables import ReadOptions, SheetStyle, Source, as_text, find_column
from tridic.tables.roles import THE_TABLE, Renames, Roles
from tridic.text.accents import fold_column

REVIEW_BELOW = 0.95
# A shop's own categories overlap, so few books would ever pass the bar above.
REVIEW_OWN_LABEL_BELOW = 0.9
OF_TEXTBOOKS = dict.fromkeys(("subject", "level"), ("textbook", "ano"))

NO_TITLE = Message("doubt-no-title", "No title.")
NAME_AS_TITLE = Message("doubt-name-as-title", "The title looks like a person's name.")
SWAPPED = Message("doubt-swapped", "The title looks like a person's name. The author's cell was read as the title.")
PLAINLY_SWAPPED = "plainly-swapped"  # Mended with no mark.

_HOW_TO_CHECK = (
    "JAK KONTROLOVAT",
    "Podbarvené řádky (review = PRAVDA) stojí za pohled; sloupec reason říká proč a která slova rozhodla.",
    "Chybu opravte přímo ve sloupci, který končí na _predicted.",
    "Je-li celý řádek v pořádku, smažte buňku ve sloupci review.",
    "Za zkontrolované platí jen to, co jste opravili nebo takto potvrdili. Ostatní řádky se příště roztřídí znovu.",
    "Řádky můžete řadit a filtrovat a můžete si přidat vlastní sloupce.",
    "Uložený sešit příště přetáhněte na stránku, nebo ho předejte jako --known.",
    "",
    "CO JE VE SLOUPCÍCH",
    "textbook = učebnice, subject = předmět, level = úroveň, grade = ročník, kind = druh, category = kategorie",
    "…_predicted: odpověď; …_confidence: jistota od 0 do 1; …_sure: ta část odpovědi, která je jistá",
    "review: řádek ke kontrole; reason: důvod; known: něco v řádku už bylo zkontrolováno",
    "Skrytý sloupec tridic_state nemažte: podle něj se pozná, co jste změnili.",
)
_CZECH_LETTERS, _SHARE_OF_CZECH_TITLES = "(?i)[ěščřžůý]", 0.2


class BookProfile(Profile):
    doubts: ClassVar[Mapping[str, Message]] = {doubt.code: doubt for doubt in (NO_TITLE, NAME_AS_TITLE, SWAPPED)}
    label_words: ClassVar[Mapping[str, Message]] = {
        "textbook": Message("label-textbook", "textbook"),
        "subject": Message("label-subject", "subject"),
        "level": Message("label-level", "level"),
        "category": Message("label-category", "category"),
    }
    guidelines = DEFINITIONS
    review_below = REVIEW_BELOW
    category_pattern = "Učebnice | {level} | {subject}"
    lasting_codes = True

    @property
    def choices(self) -> dict[str, tuple[str, ...]]:
        """The standard answers, and any others that the model has learnt."""
        return {label: tuple(dict.fromkeys((*CHOICES.get(label, ()), *own))) for label, own in self.classes.items()}

    @property
    def rules(self) -> dict[str, Rule]:
        return {"grade": grades, "kind": kinds} if self.sorts_textbooks else {}

    @property
    def sorts_textbooks(self) -> bool:
        return set(CHOICES) <= set(self.classes)

    @property
    def mappable(self) -> Sequence[str]:
        return list(dict.fromkeys([*HEADER_ALIASES, *self.roles.inputs]))

    @property
    def shown_fields(self) -> Sequence[str]:
        first = [name for name in ("title", "authors", "publisher", "category") if name in self.roles.fields]
        return list(dict.fromkeys([*first, *self.roles.fields]))

    @property
    def example(self) -> dict[str, str]:
        return {"id": "A-17", "title": "Matematika pro 6. ročník ZŠ: Zlomky", "publisher": "Prometheus"}

    @classmethod
    def stream_records(cls, source: Source, options: ReadOptions | None) -> Iterator[pl.DataFrame] | None:
        return None if all(kind == "table" for _, kind in list_files(source)) else stream_books(source, options)

    def headers(self, renames: Renames | None = None) -> list[str]:
        return [*(renames or {}).values(), *EXPECTED_HEADERS]

    def field_of(self, header: str) -> str | None:
        return next(iter(find_book_columns([header])), None)

    def columns_read(self, headers: Sequence[str], renames: Renames | None = None) -> dict[str, str]:
        found = super().columns_read(headers, renames)
        return found and found | {
            name: header for name, header in find_book_columns(headers).items() if name not in (renames or ())
        }

    def read(self, table: pl.DataFrame, renames: Renames | None = None, where: Where = THE_TABLE) -> Reading:
        """A row with no title gets no labels, and a person's name in the title changes places with the author."""
        table = renamed(table, renames, where)
        fields = book_fields(table, where)
        if fields.is_empty():  # Only its columns are in question.
            return Reading(self.roles.select(with_fields(table, fields), where=where), pl.Series(dtype=pl.String))
        title, authors = fields["title"], fields["authors"]
        is_name = names_as_titles(title, authors)
        swapped = is_name & authors.is_not_null()
        rows = (swapped | title.is_null()).arg_true()
        plainly = pl.repeat(False, table.height, eager=True)
        if len(rows):
            in_place_of_none = title[rows].is_null() & titles_as_authors(authors[rows])
            plainly.scatter(rows, are_plainly_swapped(title[rows], authors[rows]) | in_place_of_none)
        swapped |= plainly
        fields = fields.with_columns(title=authors.zip_with(swapped, title), authors=title.zip_with(swapped, authors))
        inputs, untitled = self.roles.select(with_fields(table, fields), where=where), fields["title"].is_null()
        if untitled.any():
            inputs = inputs.select(pl.when(~untitled).then(pl.all()))
        cases = {NO_TITLE.code: untitled, PLAINLY_SWAPPED: plainly, SWAPPED.code: swapped, NAME_AS_TITLE.code: is_name}
        doubts = pl.select(pl.coalesce(pl.when(found).then(pl.lit(code)) for code, found in cases.items()))
        return Reading(inputs, doubts.to_series())

    def row_reader(self, headers: Sequence[Any]) -> RowReader | None:
        found = field_headers(headers) if all(isinstance(header, str) for header in headers) else None
        if found is None or not set(self.roles.fields) <= set(FIELDS):
            return None
        wanted = self.roles.fields

        def tidy(cells: list[str]) -> list[str] | None:
            if (fields := row_fields(cells)) is None:
                return None
            title, authors = fields["title"], fields["authors"]
            if authors and not title:
                return None
            if authors and is_name_as_title(title, authors):
                fields |= {"title": authors, "authors": title}
            return [fields[name] if title else "" for name in wanted]

        return RowReader(found, tidy)

    def shown(self, table: pl.DataFrame, renames: Renames | None = None) -> pl.DataFrame:
        """As they were typed. The model reads no HTML tags, but in a title a person must see them."""
        table = renamed(table, renames, THE_TABLE)
        fields, found = book_fields(table), find_book_columns(table.columns)
        typed = {name: as_text(table[found[name]]) for name in ("title", "authors", "publisher") if name in found}
        fields = fields.with_columns(
            cells.zip_with(cells.str.contains("<").fill_null(False), fields[name]).alias(name)
            for name, cells in typed.items()
        )
        return self.roles.select(with_fields(table, fields))

    def ids(self, table: pl.DataFrame, renames: Renames | None = None) -> pl.DataFrame:
        table = renamed(table, renames, THE_TABLE)
        code = find_book_columns(table.columns).get("id")
        codes = pl.Series(dtype=pl.String).clear(table.height) if code is None else as_text(table[code])
        return pl.DataFrame({"id": codes, "isbn": first_isbn(table)})

    def content(self, inputs: pl.DataFrame) -> pl.DataFrame:
        def folded(name: str, keep: str = "") -> pl.Expr:
            cells = pl.col(name) if name in inputs.columns else pl.lit(None, pl.String)
            return fold_column(cells, keep).replace("", None)

        # "+" and "#" are all that tells "C++" from "C#", or "B1" from "B1+".
        title = folded(self.shown_fields[0], keep="+#").fill_null(pl.col(self.shown_fields[0]))
        return inputs.select(title=title, author=folded("authors"), publisher=folded("publisher"))

    def label_columns(self, columns: Sequence[str]) -> dict[str, str]:
        if self.sorts_textbooks or set(self.classes) <= set(CHOICES):
            return {label: header for label, header in label_columns(columns).items() if label in self.classes}
        # Beside the answers, the catalogue's own column is what they were meant to replace.
        if any(find_column(columns, f"{label}_predicted") for label in self.classes):
            return {}
        found = find_book_columns(columns)
        return super().label_columns(columns) | {label: found[label] for label in self.classes if label in found}

    def spell(self, cells: pl.Series, label: str, where: Where = THE_TABLE, first_row: int = 0) -> pl.Series:
        if label in self.rules:
            return standard_labels(cells, label, DETAILS[label], where, first_row, own_classes=True)
        if label not in CHOICES or label not in self.classes:
            return super().spell(cells, label, where, first_row)
        return standard_labels(cells, label, self.choices[label], where, first_row, own_classes=True)

    def evidence(self, answers: pl.DataFrame) -> pl.Series:
        words = {label: pl.lit(without_scraps(answers[f"{label}_explanation"])) for label in self.classes}
        parts = [
            own if label in self.tags else f"{self.label_words.get(label, label)} (" + own + ")"
            for label, own in words.items()
        ]
        evidence = pl.concat_str(parts, separator=", ", ignore_nulls=True).replace("", None)
        if "textbook" in self.classes:
            sentence = Message("evidence-no-textbook", "not a textbook ({words})", words="\0")
            before, _, after = str(sentence).partition("\0")
            no_sign = str(Message("evidence-no-sign", "no sign of a textbook"))
            against = (before + words["textbook"] + after).fill_null(no_sign)
            evidence = pl.when(pl.col("textbook_predicted") == "ne").then(against).otherwise(evidence)
        return answers.select(translate_evidence(evidence)).to_series()

    def sheet_style(self, suffix: str) -> SheetStyle:
        widths = {"subject_predicted": 27, "level_predicted": 27, "kind_predicted": 16, "reason": 120}
        widths |= dict.fromkeys(("category_predicted", "category_sure"), 40)
        style = super().sheet_style(suffix)
        return replace(
            style,
            choices={**style.choices, **({f"kind_predicted{suffix}": DETAILS["kind"]} if self.rules else {})},
            name="Knihy",
            widths={name + suffix: width for name, width in widths.items()},
            notes={"Pokyny": (*_HOW_TO_CHECK, "", *DEFINITIONS) if "textbook" in self.classes else _HOW_TO_CHECK},
        )

    @classmethod
    def for_labels(cls, labels: Sequence[str]) -> Self | None:
        from tridic.books.starter.recipe import ROLES

        if not set(labels) <= set(CHOICES):
            return None
        conditions = {label: OF_TEXTBOOKS[label] for label in OF_TEXTBOOKS if {label, "textbook"} <= set(labels)}
        return cls(ROLES, {label: choices for label, choices in CHOICES.items() if label in labels}, conditions)

    @classmethod
    def for_labelling(cls, table: pl.DataFrame, labels: Sequence[str], roles: Roles) -> Profile | None:
        found, profile = find_book_columns(table.columns), cls.for_labels(labels)
        if profile is None or "title" not in found or roles.pair or roles.dialogue:
            return None
        # Any table may have a "subject" and a "name", and books of other countries have other subjects.
        titles = table[found["title"]].head(10_000).fill_null("")
        if "textbook" not in labels and titles.str.contains(_CZECH_LETTERS).to_numpy().mean() <= _SHARE_OF_CZECH_TITLES:
            return None
        try:
            for label, header in profile.label_columns(table.columns).items():
                standard_labels(table[header], label, CHOICES[label], THE_TABLE)
        except InputError as foreign:
            notify(
                "own-labels-no-starter",
                "The table has labels of its own, so the starter is not used: {cause}",
                cause=foreign.message,
            )
            return None
        read_by_starter = [found[name] for name in profile.roles.fields if name in found]
        if all(find_column(read_by_starter, name) for name in roles.fields):
            return profile
        return _OwnColumns(roles, profile.classes, profile.conditions)

    def writes_back(self, path: PathLike) -> bool:
        from tridic.books.classify.feed_categories import is_shop_feed

        return (self.sorts_textbooks or "category" in self.classes) and is_shop_feed(path)

    def write_back(
        self, classifier: Classifier, feed: PathLike, output: PathLike, known: Sequence[Source], pattern: str
    ) -> None:
        from tridic.books.classify.sorting import classify_file

        rules = None if "category" in self.classes else pl.DataFrame({"textbook": "ano", "category": pattern})
        classify_file(feed, output, model=classifier, known=list(known) or None, categories=rules)

    def learn(self, inputs: pl.DataFrame, labels: pl.DataFrame) -> Classifier | None:
        from tridic.books.classify.training import train_books
        from tridic.books.starter import load_starter

        if not all(column.drop_nulls().is_in(CHOICES[column.name]).all() for column in labels):
            return None
        if not inputs["title"].count():
            return load_starter()
        unasked: dict[str, Any] = dict.fromkeys(set(CHOICES) - set(labels.columns), pl.lit(None, pl.String))
        return train_books(inputs.hstack(labels).with_columns(**unasked))


class _OwnColumns(Profile):
    """The standard labels of books, learnt from columns that the starter does not read."""

    guidelines = DEFINITIONS

    def label_columns(self, columns: Sequence[str]) -> dict[str, str]:
        return {label: header for label, header in label_columns(columns).items() if label in self.classes}

    def spell(self, cells: pl.Series, label: str, where: Where = THE_TABLE, first_row: int = 0) -> pl.Series:
        return standard_labels(cells, label, self.choices[label], where, first_row)


def as_book_model(classifier: Classifier) -> Classifier:
    """A model from `tridic train` sorts books too, if it has their three labels, or a category."""
    if isinstance(classifier.profile, BookProfile):
        return classifier
    if not set(CHOICES) <= set(classifier.labels) and "category" not in classifier.labels:
        raise InputError(
            "not-a-book-model",
            "this model predicts {labels:all}, not textbook, subject and level; "
            "use it with `tridic predict`, or make one with `tridic books train`",
            labels=list(classifier.labels),
        )
    labels = {
        name: label.model_copy(update={"applies_when": OF_TEXTBOOKS.get(name, label.applies_when)})
        for name, label in classifier.labels.items()
    }
    roles = classifier.roles.model_copy(update={"profile": "books"})
    return Classifier(classifier.model, roles, labels, classifier.training, classifier.seen)
