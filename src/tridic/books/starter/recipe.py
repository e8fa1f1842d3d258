"""How the ordinary classifier is set up for books, and the starter trained."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from tridic.books.columns import HEADER_ALIASES
from tridic.books.schema.fields import FIELDS
from tridic.books.schema.keys import book_keys
from tridic.books.schema.labels import CHOICES
from tridic.books.starter.records import check_records, starter_records
from tridic.classifier import Classifier
from tridic.examples import Examples
from tridic.tables.roles import Roles
from tridic.training import fit

ROLES = Roles(
    text=FIELDS[:3],
    names=FIELDS[3:],
    optional=FIELDS[1:],
    hints=("category",),
    aliases={field: HEADER_ALIASES[field] for field in FIELDS},
    profile="books",
)

_ASCII_EDGE = r"(?-u:\b)"  # A Unicode word boundary sends any text with a dash or a quote to a slow matcher.
_YEAR = r"\s*(?:rocni|roc\b|r\.|trid|tr\b|zs\b)"
_CZECH, _MATHEMATICS = r"\b(?:cesk\w+ jazyk\w*|cestin\w+|cjl?)", r"(?:matematik\w+|matik\w+|mat?|m)\b"
_AND = r"\s*(?:[,+&/]|\b[ai]\b)\s*(?:z )?"
# A linear model cannot see that 6, 7, "osmý" and "kvarta" are alike, nor that two subjects together are neither.
# The text is in lower case, without diacritics.
_PATTERNS = {
    "grade 1-5": [
        rf"\b(?:[1-5]\.?|(?:prvn|druh|tret|ctvrt|pat)[a-z]{{1,3}}){_YEAR}",
        r"\b(?:1\.|i\.|prvni\w*)\s*st(?:up|\.)",
        r"\b(?:prvna|druha|treta|ctvrta|pata)[kc]",
    ],
    "grade 6-9": [
        rf"\b(?:[6-9]\.?|(?:sest|sedm|osm|devat)[a-z]{{1,3}}){_YEAR}",
        r"\b(?:2\.|ii\.|druh\w+)\s*st(?:up|\.)",
        r"\b(?:sesta|sedma|osma|devata)[kc]",
        r"\bpro (?:primu|sekundu|tercii|kvartu)\b|\bvicelet\w+ gymn",
    ],
    "secondary school": [
        r"\b(?:ss|sos|sou|sps\w{0,2}|spgs|sups|szs|oa)\b",
        r"\bstredn\w+ (?:\w+ ){0,2}(?:skol|ucil)|\bstredoskol|\bmaturi?t",
        r"\b(?:pro|rocnik\w*|ctyrlet\w+) gymn|\bucebni\w* obor|\bucilis",
        r"\bpro (?:(?:hotelove|zdravotnicke|zemedelske|lesnicke|prumyslove) skoly|obchodni akademie|konzervatore)",
    ],
    "university": [
        r"\b(?:posluchac|fakult|skript[ao]\b|vysokoskol|ucitelstvi|bakalar|pro (?:vysoke skoly|vs)\b)",
        r"\b(?:cvut|vut|vscht|mff|czu)\b|\bpro (?:mediky|farmaceuty|inzenyry|ekonomy|doktorandy)\b",
    ],
    "preschool": [r"\bpredskol|\bmatersk\w+ skol|\bskol[ck][aeiuy]\b|\bpro ms\b|\bpreschool|\bkindergarten"],
    "language level": [r"\b(?:[abc][12]|elementary|intermediate)\b"],
    "Slovak": [
        r"\bpre (?:[0-9b-hj-z]|a[a-z])",
        r"\b(?:zosit\w*|ucebnica|zakladnej|zbierka)\b",
    ],  # Not "pre intermediate" or "pre a1".
    # Only in the title, which is the first line: a textbook's description may give its format.
    "toy or stationery": [r"\A.*\b(?:pexeso|puzzle|kvarteto|\w+ hra|a[456]|\d+ (?:listu|dilku|barev|cm|mm)|obal na)\b"],
    "two subjects": [_CZECH + _AND + _MATHEMATICS, rf"\b{_MATHEMATICS}{_AND}{_CZECH}"],
}
FAST_SETTINGS: dict[str, Any] = {
    "cost": 5.0,
    "epochs": 20,
    "min_phrase_rows": 3,
    "patterns": {name: "|".join(forms).replace(r"\b", _ASCII_EDGE) for name, forms in _PATTERNS.items()},
    "meaning_weight": 0,  # Word vectors gained nothing on the check set, and add 5 MB.
    "pattern_weight": 0.8,
    "field_weights": {"description": 0.6, "category": 0.5, "authors": 0.4, "publisher": 0.7},
}
# A doubtful book counts as a textbook, so missing one costs twice as much as taking another book for one.
WEIGHT_OF_OTHER_BOOKS = 0.5
# Most of a shop's stock is no textbook, but most of the check set is.
WEIGHT_IN_CHECK = 1.5


def build_starter() -> Classifier:
    return fit_books(starter_records(), check_records())


def fit_books(
    records: pl.DataFrame,
    check: pl.DataFrame,
    model: str = "fast",
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
) -> Classifier:
    """Learn from `records`, by their `weight` if they have one, and calibrate on the titles of `check` that are new."""
    check = without_titles_of(records, check)
    settings = with_defaults(FAST_SETTINGS, model, settings)
    of_textbooks = dict.fromkeys(("subject", "level"), ("textbook", "ano"))
    return fit(
        _examples(records, WEIGHT_OF_OTHER_BOOKS),
        model,
        settings,
        dev=_examples(check, WEIGHT_IN_CHECK),
        seed=seed,
        applies_when=of_textbooks,
    )


def with_defaults(of_fast: Mapping[str, Any], model: str, settings: Mapping[str, Any] | None) -> dict[str, Any]:
    """The user's `settings` over those for `fast`, which is also a member of `best`."""
    defaults = {"fast": of_fast, "best": {"fast": of_fast}}.get(model.partition(":")[0], {})
    return {**defaults, **(settings or {})}


def without_titles_of(others: pl.DataFrame, records: pl.DataFrame) -> pl.DataFrame:
    """The `records` whose titles `others` do not have, whatever the case, diacritics and punctuation."""
    return records.filter(~book_keys(records.select("title")).is_in(book_keys(others.select("title")).implode()))


def book_weights(records: pl.DataFrame, weight_of_other_books: float) -> np.ndarray:
    weights = records["weight"].to_numpy() if "weight" in records.columns else np.ones(records.height)
    return (weights * np.where(records["textbook"].eq_missing("ne"), weight_of_other_books, 1)).astype(np.float32)


def _examples(records: pl.DataFrame, weight_of_other_books: float) -> Examples:
    weights = book_weights(records, weight_of_other_books)
    return Examples(records.select(ROLES.inputs), ROLES, records.select(*CHOICES), weights, pl.DataFrame())
