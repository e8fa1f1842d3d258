"""Label cells as people type them."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import polars as pl

from tridic.messages import notify, warn
from tridic.tables.columns import column_key
from tridic.tables.formats.snli import without_consensus

_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]00?")
_PATH_GAP = re.compile(r" ?([|>]) ?")


def spelling_key(label: str) -> str:
    """Equal for labels that differ only in case or spacing, or as 1 and 1.0 do."""
    key = column_key(label)
    if "|" in key or ">" in key:
        return _PATH_GAP.sub(r"\1", key)
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(key)) else key


def clean_labels(cells: pl.Series, is_pair: bool, exact: bool = False) -> pl.Series:
    """Null for a row with no label. Labels that differ only in case or spacing take their commonest spelling."""
    if is_pair and (undecided := without_consensus(cells)).any():
        notify(
            "no-consensus-left-out",
            "{name}: {n:pair|pairs} labelled '-' (no consensus) are left out.",
            name=cells.name,
            n=int(undecided.sum()),
        )
        cells = cells.set(undecided, None)
    spellings = defaultdict(list)
    for spelling, _ in sorted(cells.drop_nulls().alias("").value_counts().rows(), key=lambda row: (-row[1], row[0])):
        spellings[spelling_key(spelling)].append(spelling)
    changes: dict[str, str | None] = dict.fromkeys(spellings.pop("", ()))
    if alike := [forms for forms in spellings.values() if len(forms) > 1]:
        shown = [" = ".join(map(repr, forms)) for forms in alike]
        if exact:
            warn(
                "spellings-apart",
                "{name}: labels that differ only in case or spacing are kept apart: {forms}",
                name=cells.name,
                forms=shown,
            )
        else:
            warn(
                "spellings-joined",
                "{name}: labels that differ only in case or spacing are read as one "
                "(--exact-labels keeps them apart): {forms}",
                name=cells.name,
                forms=shown,
            )
    if not exact:
        changes |= {
            form: forms[0].strip() for forms in spellings.values() for form in forms if form != forms[0].strip()
        }
    return cells.replace(changes) if changes else cells


def in_spelling_of(cells: pl.Series, classes: Sequence[str]) -> pl.Series:
    """Labels as a model's `classes` spell them, where they differ only in case or spacing."""
    strangers = set(cells.drop_nulls().unique()) - set(classes)
    known = {spelling_key(name): name for name in classes} if strangers else {}
    changes = {name: known[key] for name in strangers if (key := spelling_key(name)) in known}
    return cells.replace(changes) if changes else cells


def class_numbers(cells: pl.Series, classes: Sequence[str]) -> np.ndarray:
    """Each cell's place among `classes`; -1 for an empty cell or another label."""
    known = in_spelling_of(cells, classes).cast(pl.Enum(classes), strict=False)
    return known.to_physical().cast(pl.Int32).fill_null(-1).to_numpy(writable=True)
