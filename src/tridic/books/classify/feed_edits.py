"""Which answers go into a shop's feed. A feed is published unseen, so only what is sure or checked does."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

import polars as pl

from tridic.books.classify.feed_categories import Edit
from tridic.books.schema.categories import category_key, is_unsorted, is_within, levels, split_categories
from tridic.pipeline.answers import Answered, Pipeline

_ANY_BOOK = {"knihy", "kniha", "books", "media", "zbozi", "ostatni"}  # Levels that say nothing of a book.


class FeedEdits:
    """`parameters` gives the name under which each label is written as a parameter."""

    def __init__(self, pipeline: Pipeline, parameters: Mapping[str, str]) -> None:
        self._pipeline, self._parameters = pipeline, parameters
        self._shelves = {category_key(name) for name in pipeline.profile.classes.get("category", ())}
        self._categories = lru_cache(1 << 16)(self._new_categories)

    def of(self, part: Answered) -> Iterator[Edit]:
        """An edit for each item."""
        answers = part.answers.with_columns(old=part.batch["category"])
        is_sure = ~self._pipeline.doubtful(answers)

        def is_checked(label: str) -> pl.Expr:
            return pl.col(f"{label}_time").is_not_null()

        def published(label: str) -> pl.Expr:
            if label not in self._pipeline.labels:
                return pl.lit(None, pl.String)
            # Of a doubtful answer, the model may still be sure of a branch, unless the doubt is of another kind.
            branch = pl.when(pl.col("about") == label).then(answers.get_column(f"{label}_sure", default=None))
            return pl.when(is_sure | is_checked(label)).then(f"{label}_predicted").otherwise(branch)

        categories = answers.select(
            "old",
            new=published("category"),
            is_checked=is_checked("category") if "category" in self._pipeline.labels else False,
            is_no_textbook=pl.col("textbook_predicted") == "ne" if "textbook" in self._pipeline.labels else False,
            was_seen=self._pipeline.all_checked,
        )
        parameters = answers.select(
            pl.struct(value=published(label), is_checked=is_checked(label)).alias(name)
            for label, name in self._parameters.items()
        )
        for row, own in zip(categories.rows(), parameters.to_dicts() or [{}] * answers.height, strict=True):
            added = {name: split_categories(cell["value"]) for name, cell in own.items() if cell["value"]}
            corrected = {name: split_categories(cell["value"]) for name, cell in own.items() if cell["is_checked"]}
            yield Edit(self._categories(*row), added, corrected)

    def _new_categories(
        self, old: str | None, new: str | None, is_checked: bool, is_no_textbook: bool | None, was_seen: bool
    ) -> Sequence[str]:
        wanted = [category for category in split_categories(new) if levels(category)]
        if is_checked:
            return wanted
        if len(self._shelves) > 1:  # To be sure of the root that the whole tree shares is to know nothing.
            wanted = [one for one in wanted if not self._is_root(category_key(one))]
        if not wanted:
            return ()
        present = [category for category in split_categories(old) if not is_unsorted(category)]
        if any(is_within(category, wanted[0]) for category in present):
            return ()
        # Those that the new category would only make more exact are no loss.
        telling = [one for one in present if not is_within(wanted[0], one) and set(category_key(one)) - _ANY_BOOK]
        if any(category_key(category) in self._shelves for category in telling):
            return ()  # The shop has shelved the book itself.
        if is_no_textbook and telling:
            # "No textbook" says less than "Detektivky". Only a person's word moves a book off the textbooks' shelf.
            return wanted if was_seen and "ucebnic" in " ".join(category_key(telling[0])) else ()
        return wanted

    def _is_root(self, key: tuple[str, ...]) -> bool:
        return all(shelf[: len(key)] == key for shelf in self._shelves)
