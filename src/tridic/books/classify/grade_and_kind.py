"""The school years and the kind of a textbook, as its title or description states them.

They are read by rules and not learnt: "pro 6. a 7. ročník" has one exact meaning, which a bag of words would blur.
All patterns are for the ASCII text that `_plain` makes.
"""

import re
from collections.abc import Callable

import polars as pl

from tridic.books.schema.labels import FOREIGN_LANGUAGES, LEVELS
from tridic.text.accents import strip_accents, strip_accents_of

_DESCRIPTION_READ = 300  # Characters. Further on, a description tells of the other books of its series.

_ORDINALS = ("prvn", "druh", "tret", "ctvrt", "pat", "sest", "sedm", "osm", "devat")
_ROMAN = ("i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
# The eight classes of a gymnázium are years 6 to 9, and then 1 to 4.
_GYMNASIUM = {"prim": 6, "sekund": 7, "terci": 8, "kvart": 9, "kvint": 1, "sext": 2, "septim": 3, "oktav": 4}
_YEAR_OF_STEM = {stem: year for year, stem in enumerate(_ORDINALS, 1)} | _GYMNASIUM

_IN_LETTERS = rf"(?:(?:{'|'.join(_ROMAN)})\.|(?:{'|'.join(_ORDINALS)})(?:[aeiouy][a-z]{{0,2}})?\b)"
_ORDINAL = rf"(?:[1-9]\.?|{_IN_LETTERS})"
_AND_OR_TO = r"\s*(?:[-,+/]|\b(?:a|i|az|do|nebo)\b)\s*"
_YEAR = r"\s*(?:(?:postupn\w+ )?roc(?:ni\w*|\b)|r\b|trid|tr\b)"
_PUPILS = rf"(?:{'|'.join(_ORDINALS)})a(?:k|c|ck)(?:[aeiouy][a-z]{{0,2}})?\b"
# Not at the start or among other words, where "Prima" only means "great".
_CLASS_OF_GYMNASIUM = rf"(?:\b(?:pro|a|az|gymnazi\w+) |[(,:-] ?)(?:{'|'.join(_GYMNASIUM)})(?:[aeiu]|any)\b"
# A bare number in front, as in "Písanka 2, 1. ročník", is no part of the list, so only its last may lack a full stop.
_EARLIER = rf"(?:(?:[1-9]\.|{_IN_LETTERS}){_AND_OR_TO}|[1-9](?:-| a | az ))"
_STATED = "|".join(
    (
        rf"\b{_EARLIER}*{_ORDINAL}{_YEAR}",
        r"\b[1-9]\. ?zs\b",
        r"\b(?:rocnik|trida):? [1-9](?:$|[^.\d])",
        rf"\b{_PUPILS}",
        _CLASS_OF_GYMNASIUM,
    )
)
_PRIMER = r"slabikar|ziv\w abeced"
_RANGE_OR_YEAR = re.compile(
    rf"(?P<to>-|\baz\b|\bdo\b)|[1-9]|\b(?:{'|'.join(_ROMAN)})(?=\.)|\b(?:{'|'.join(_YEAR_OF_STEM)})"
)

_NOT_A_YEAR = (
    r"\d+\.?(?:\s*[-a]\s*\d\.)?\s*(?:dil|cast|vyd|pololeti|stup|st\.|sesit|svaz|stol|let|ks|cd|x\b|v\s?1\b)"
    r"|\b(?:dil|cast|sesit c|c|do|od|ze?|nasobilk\w|sada|cd|mp)\.? ?\d+\b|\d\d+|[a-z]\d[.\d]*"
)
_NUMBER = r"\b([1-9](?:\s?(?:-|az?)\s?[1-9]\b)?)(?:$|[^\w])"
_SUBJECT_NAME = (
    r"\b(?:jazyk|cestin|matemati|matik|geometri|pocetnik|citank|literatur|cteni|pravopis|prvouk|vlastived|prirodoved"
    r"|vychov|informatik|anglictin|nemcin|svet|spolecnost|priroda|clovek|zemi|\w*minutovk|ulohy)"
    r"\w*(?: [a-z]+){0,3}[ ,:(-]+"
)
_YEARS_OF_LEVEL = {LEVELS[0]: range(1, 6), LEVELS[1]: range(6, 10)}

_WORKBOOK = (
    r"prac(?:ovni\w*|\.)? ?(?:ses|list|knih|kniz|kart)|\bps\b|cvicebnic|pisank|procvicovaci sesit|work ?book"
    r"|(?:activity|practice) book|\b[wa]b\b|(?:arbeits|ubungs)(?:buch|heft)|cahier|cuaderno|ejercicios|quaderno"
    r"|eserciziario|TETRAD|tetrad"
)
_COURSEBOOK = (
    r"ucebnice\b|\buc\b|\buceb\.|ucebni text"
    r"|(?:student|pupil)\W?s?\W? ?(?:book|pack)|(?:class|course|text) ?book|\b[sp]b\b"
    r"|(?:kurs|lehr|schuler)(?:buch|- und)|livre de l\Weleve|libro del(?:lo)? (?:alumno|studente)|UCHEBNIK"
)
# What comes with a book does not say what the book is: "Workbook with key", "učebnice + CD".
_ENCLOSED = (
    r"(?:\+|&|\b(?:se?|vcetne|vc\.|bez|with|without|mit|and|und|con|avec)\b)\s*"
    r"(?:\d\s?x?\s?)?(?:answer |online |audio[ -]?)?"
    r"(?:klic\w*|key|answers|resenim?\b|cds?\b|mp3|dvd|audio\w*|nahravk\w+|slovni\w+|test\w*|prehled\w*|metodi\w+)"
)
# The first that fits wins: a guide, a key or a workbook also names the book that it belongs to.
_KINDS = {
    "metodika": (
        r"metodi(?:k|ck)|\bmetod\.|\b(?:mp|pu|tb)\b"
        r"|(?:prirucka|pruvodce|kniha|manual|poznamky) (?:pro )?(?:ucitel|vyucuj)"
        r"|\bpro ucitele\b|ucitelsk\w+ (?:prirucka|verze|vydani|sada)|teacher|lehrer|unterrichtshandbuch"
        r"|guide pedagogique|(?:del|du) prof+es|insegnante"
    ),
    "klíč": (
        r"\bklic(?:$| *[(,-]| (?:k|ke|s)\b)|answer key|losung"
        r"|\b(?:reseni|vysledky) (?:k|ke|uloh|cviceni|prac\w+)\b"
        r"|[(,:-] *(?:reseni|vysledky)\)?$"
    ),
    "audio": r"\b(?:cds?|mp3|audio\w*|nahravky)\b",
    "učebnice": rf"(?:{_COURSEBOOK})\s*(?:[+&/]|\b(?:s|a|with|and|und|mit)\b)\s*(?:\w+ )?(?:{_WORKBOOK})|kurs- und",
    "pracovní sešit": _WORKBOOK,
}
_LESSER_KINDS = {
    "sbírka úloh": r"\bsbirk\w+ (?:\w+ ){0,2}(?:uloh|priklad|cvicen)|^sbirka\b|resene (?:ulohy|priklady)",
    "testy": r"\btest(?:y|u|ove|s)?\b|proverk|pisemk|kontrolni prac",
    "učebnice": _COURSEBOOK,
    "čítanka": r"\bcitank",
    "slovník": r"slovni(?:k|cek)|dictionary|worterbuch",
    "atlas": r"\batlas",
    "přehled": r"\bprehled|\bv kostce\b|\btabulk[ay]\b|odmaturuj",
    "pracovní sešit": r"\bsesit\b|minutovk|pocetnik|procvic|\bcviky\b|zpameti|chvilky",
}
_USUAL_KIND = "učebnice"  # Shops name every other kind, and leave this one unsaid.

_IN_ASCII = {"–": "-", "—": "-", "’": "'", "„": '"', "“": '"', "\n": " ", "тетрадь": "TETRAD", "учебник": "UCHEBNIK"}
_ASCII_CLASSES = {r"\b": r"(?-u:\b)", r"\w": "[[:word:]]", r"\W": "[[:^word:]]", r"\d": "[0-9]", r"\s": "[[:space:]]"}


def grades(labels: pl.DataFrame, inputs: pl.DataFrame) -> pl.Series:
    """For each textbook its years, such as "6; 7"; null where the record does not tell, and for other books."""
    return _of_textbooks(_grades, labels, inputs)


def kinds(labels: pl.DataFrame, inputs: pl.DataFrame) -> pl.Series:
    return _of_textbooks(_kinds, labels, inputs)


def stated_years(cell: str) -> str | None:
    """The years that a person typed, such as "6.–7. ročník", as `grades` writes them."""
    return "; ".join(map(str, _years(strip_accents_of(cell).replace("–", "-")))) or None


def _of_textbooks(read: Callable[[pl.DataFrame], pl.Series], labels: pl.DataFrame, inputs: pl.DataFrame) -> pl.Series:
    rows, nothing = (labels["textbook"] == "ano").arg_true(), pl.Series(dtype=pl.String).clear(labels.height)
    if rows.is_empty():
        return nothing
    title, description = (inputs.get_column(name, default=nothing)[rows] for name in ("title", "description"))
    return nothing.scatter(
        rows, read(labels[rows].select("subject", "level", title=_plain(title), description=description))
    )


def _plain(texts: pl.Series) -> pl.Series:
    """In lower case and without accents. Any other letter that is not ASCII becomes `_`, and any other sign `~`."""
    texts = strip_accents(texts)
    rows = texts.str.contains(r"[^\x00-\t\x0b-\x7f]").arg_true()
    if len(rows):
        some = pl.lit(texts[rows]).str.replace_many(_IN_ASCII).str.replace_all(r"[\w--[:ascii:]]", "_")
        texts.scatter(rows, pl.select(some.str.replace_all("[[:^ascii:]]", "~")).to_series())
    return texts


def _ascii(pattern: str) -> str:
    """With classes of ASCII alone. Those of Unicode are slower to compile and to match."""
    return re.sub(r"\\.", lambda escape: _ASCII_CLASSES.get(escape[0], escape[0]), pattern)


def _in_turn(books: pl.DataFrame, *readers: Callable[[pl.DataFrame], pl.Series]) -> pl.Series:
    """Each book's first answer. A reader is asked only of the books that have none yet."""
    answers = pl.Series(dtype=pl.String).clear(books.height)
    for read in readers:
        if len(rows := answers.is_null().arg_true()):
            answers.scatter(rows, read(books[rows]))
    return answers


def _described(books: pl.DataFrame) -> pl.Series:
    return _plain(books["description"].str.head(_DESCRIPTION_READ))


def _grades(books: pl.DataFrame) -> pl.Series:
    return _in_turn(books, _stated_in_title, _primer, _numbered, _stated_in_description)


def _stated_in_title(books: pl.DataFrame) -> pl.Series:
    return _spelt(books["title"].str.extract_all(_ascii(_STATED)).list.join(" "))


def _primer(books: pl.DataFrame) -> pl.Series:
    return books.select(pl.when(pl.col("title").str.contains(_ascii(_PRIMER))).then(pl.lit("1"))).to_series()


def _numbered(books: pl.DataFrame) -> pl.Series:
    years = pl.Series(dtype=pl.String).clear(books.height)
    for level, allowed in _YEARS_OF_LEVEL.items():
        rows = ((books["level"] == level) & books["title"].str.contains("[1-9]")).arg_true()
        title = books["title"][rows].str.replace_all(_ascii(_NOT_A_YEAR), " | ")
        number = title.str.extract(_ascii(_SUBJECT_NAME + _NUMBER))
        # "Fyzika 7" is for year 7, but "Project 2" and "Písanka 3" are volumes.
        if level == LEVELS[1]:
            any_counts = (number.is_null() & ~books["subject"][rows].is_in(FOREIGN_LANGUAGES)).arg_true()
            number.scatter(any_counts, title[any_counts].str.extract(_ascii(_NUMBER)))
        years.scatter(rows, _spelt(number, allowed))
    return years


def _stated_in_description(books: pl.DataFrame) -> pl.Series:
    phrases = pl.lit(_described(books).str.extract_all(_ascii(_STATED)).list.unique())
    return _spelt(pl.select(pl.when(phrases.list.len() == 1).then(phrases.list.first())).to_series())


def _spelt(phrases: pl.Series, allowed: range = range(10)) -> pl.Series:
    """The years in each phrase as a cell."""
    distinct = phrases.drop_nulls().unique()
    cells = ["; ".join(str(year) for year in _years(phrase) if year in allowed) or None for phrase in distinct]
    return phrases.replace_strict(distinct, pl.Series(cells, dtype=pl.String), default=None, return_dtype=pl.String)


def _years(phrase: str | None) -> list[int]:
    years: list[int] = []
    is_range = False
    for found in _RANGE_OR_YEAR.finditer(phrase or ""):
        if not found["to"]:
            word = found[0]
            year = int(word) if word.isdecimal() else _YEAR_OF_STEM.get(word) or _ROMAN.index(word) + 1
            years += [*range(years[-1], year), year] if is_range and years else [year]
        is_range = bool(found["to"])
    return sorted(set(years))


def _kinds(books: pl.DataFrame) -> pl.Series:
    books = books.with_columns(pl.col("title").str.replace_all(_ascii(_ENCLOSED), " "))
    return _in_turn(books, _kind_in_title, _lesser_kind, _kind_in_opening).fill_null(_USUAL_KIND)


def _kind_in_title(books: pl.DataFrame) -> pl.Series:
    # "Učebnice CD" is a book with its disc, and "CD k učebnici" a disc.
    return _first_fit(books["title"], _KINDS, unless={"audio": f"{_COURSEBOOK}|{_WORKBOOK}"})


def _lesser_kind(books: pl.DataFrame) -> pl.Series:
    return _first_fit(books["title"], _LESSER_KINDS, unless={})


def _kind_in_opening(books: pl.DataFrame) -> pl.Series:
    """A description counts only where it opens with the kind, as in "Barevný pracovní sešit navazuje..."."""
    return _first_fit(_described(books).str.extract(_ascii(r"^(?:\W*\w+){1,3}"), 0), _KINDS, unless={})


def _first_fit(texts: pl.Series, patterns: dict[str, str], unless: dict[str, str]) -> pl.Series:
    found = pl.Series(dtype=pl.String).clear(len(texts))
    rows = texts.is_not_null().arg_true()
    for kind, pattern in patterns.items():
        if rows.is_empty():
            break
        fitting = rows.filter(texts[rows].str.contains(_ascii(pattern)))
        if kind in unless and len(fitting):
            fitting = fitting.filter(~texts[fitting].str.contains(_ascii(unless[kind])))
        rows = rows.filter(found.scatter(fitting, kind)[rows].is_null())
    return found
