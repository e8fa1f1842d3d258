"""A model as the server asks it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from tridic.classifier import Classifier
from tridic.dialogue import SCAN_SUFFIXES
from tridic.errors import InputError, UsageError
from tridic.messages import Message
from tridic.models.base import Model
from tridic.models.linear.model import LinearModel
from tridic.pipeline.answers import Pipeline
from tridic.tables.cells import text_series, value_text

PRECISION = 0.97
_THE_REQUEST = Message("the-request", "the request")


class Served:
    def __init__(self, classifier: Classifier, precision: float = PRECISION) -> None:
        if not 0 < precision < 1:
            raise UsageError(
                "precision-range", "--precision {share:g}: give a share between 0 and 1, such as 0.98", share=precision
            )
        self.classifier, self.profile, self._precision = classifier, classifier.profile, precision
        self.is_quick = _is_linear(classifier.model)
        self.reads_scans = len(classifier.roles.fields) == 1

    def for_file(self, name: str) -> Pipeline:
        """With review marks and, where they cost little, the words that decided."""
        below = self.profile.review_below
        pipeline = Pipeline(
            self.classifier,
            explain=self.is_quick,
            precision=self._precision if below is None else None,
            review_below=below,
            rules=self.profile.rules,
            where=name,
        )
        if not is_scan(name):
            return pipeline
        if not self.reads_scans:
            raise InputError(
                "scan-for-table-model",
                "{name} is a picture or a document, and this model reads tables; give a CSV or xlsx file",
                name=name,
            )
        return replace(pipeline, renames=self.classifier.roles.in_transcript)

    def predict_records(
        self, records: Sequence[Mapping[str, Any]], headers: Sequence[str], **options: Any
    ) -> pl.DataFrame:
        """The prediction columns for records that have no keys but `headers`."""
        cells = ([record.get(header) for record in records] for header in headers)
        pipeline = Pipeline(self.classifier, where=_THE_REQUEST, **options)
        return pipeline.columns(pipeline.answer(pl.DataFrame(list(map(_text_column, headers, cells)))).answers)


def is_scan(name: str) -> bool:
    return name.lower().endswith(SCAN_SUFFIXES)


def _is_linear(model: Model[Any]) -> bool:
    return isinstance(model, LinearModel) or (model.kind == "context" and _is_linear(model.children[0]))


def _text_column(name: str, values: list[Any]) -> pl.Series:
    return text_series(name, [value if type(value) is str else value_text(value) for value in values])
