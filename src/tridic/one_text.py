"""Answering one text or record without making a table of it, for the models that can."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from tridic.models.base import Model
from tridic.models.label import Label
from tridic.profile import Profile
from tridic.tables.cells import value_text
from tridic.tables.roles import Roles

Answer = dict[str, Any]
_HEADER_SETS_KEPT = 256
_WORD = re.compile("[0-9A-Za-z\u00c0-\u024f]")  # A side of a pair that has one of these is surely not empty.


def needed_columns(roles: Roles) -> Sequence[str]:
    """The columns without which a model cannot predict. If it is one, bare texts go into it."""
    return [name for name in roles.fields if name not in roles.optional] or roles.fields


def quick_predictor(
    model: Model[Any], labels: Mapping[str, Label], profile: Profile, classes: Mapping[str, Sequence[Any]]
) -> Callable[[Any], Answer | None]:
    """A function that answers as `Classifier.predict` does, or gives None for a row that only that can read.

    `classes` has, by label, the values to answer with.
    """
    from tridic.models.linear.one_row import row_predictor, row_scorer

    if (scorer := row_scorer(model)) is None:
        return lambda row: None
    predict, needed = row_predictor(scorer, labels, classes), needed_columns(profile.roles)
    reader_for = lru_cache(_HEADER_SETS_KEPT)(profile.row_reader)
    hints = [profile.roles.fields.index(name) for name in profile.roles.hints]
    sides = [profile.roles.fields.index(name) for name in profile.roles.pair]
    is_whole_row = len(profile.roles.fields) == 1 and type(profile) is Profile

    def answer(row: Any) -> Answer | None:
        if isinstance(row, str):
            if is_whole_row:
                return predict((row,))
            if len(needed) > 1:
                return None
            row = {needed[0]: row}
        elif not isinstance(row, dict):
            return None
        if (reader := reader_for(tuple(row))) is None:
            return None
        headers, tidy = reader
        cells = [cell if type(cell) is str else value_text(cell) or "" for cell in map(row.get, headers)]
        tidied = tidy(cells) if tidy else cells
        if tidied is None or (hints and any(tidied[place] for place in hints)):
            return None
        return None if sides and not all(_WORD.search(tidied[place]) for place in sides) else predict(tidied)

    return answer
