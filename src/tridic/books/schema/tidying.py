"""Plain, evenly spaced text in the fields of a record, and nothing where a shop only says "not stated"."""

import html
import html.entities
from collections.abc import Callable

import polars as pl

from tridic.text.accents import fold_column

TEXT_FIELDS = ("title", "authors", "publisher", "description")

# Only HTML's own names, and attributes only with values, so that "a<b a c>d" and "List<T>" stay.
_BLOCK_NAMES = "p|br|div|li|ul|ol|dl|dt|dd|h[1-6]|hr|tr|table|blockquote|pre|section|article|center|figure"
_INLINE_NAMES = (
    "a|b|i|u|s|em|strong|span|font|img|sub|sup|small|big|strike|del|ins|mark|cite|code|abbr|nobr|wbr|td|th|tbody|"
    r"thead|tfoot|caption|col|colgroup|figcaption|iframe|video|source|meta|link|html|head|body|\w+:\w+"
)
_ATTRIBUTES = r"""(?:\s+[\w:-]+\s*=(?:"[^"<]*"|'[^'<]*'|[^<>])*)?\s*/?>"""
_BLOCK_TAG = rf"(?i)</?(?:{_BLOCK_NAMES}){_ATTRIBUTES}"
_INLINE_TAG = rf"(?i)</?(?:{_INLINE_NAMES}){_ATTRIBUTES}"
_UNSEEN = r"(?is)<!--.*?-->|<script\b.*?</script\s*>|<style\b.*?</style\s*>|<!\[CDATA\[|<[!?](?:doctype|xml)[^<>]*>"
_ENTITY = r"&(?:[A-Za-z][A-Za-z0-9]{1,30}|#[0-9]{1,7}|#[xX][0-9A-Fa-f]{1,6});"

_INVISIBLE = r"[\x00-\x08\x0e-\x1f\x7f\u00ad\u200b\ufeff]"
_ODD_SPACE = r"[^\S\n]{2,}|[^\S \n]"
_UNEVEN = rf"{_INVISIBLE}|\s\s|[^\S \n]"

# Matched against the whole folded value, so a value of punctuation alone counts too.
_FIELD_NAME = r"(?:autor\w*|authors?|nakladatel\w*|vydavatel\w*|vyrobce|znacka|publisher|popis\w*|anotac\w|description)"
_PLACEHOLDER = (
    rf"^(?:(?:(?:bez|nema|no) )?(?:{_FIELD_NAME} )?(?:(?:zatim|dosud) )?"
    r"(?:ne(?:ni |byl\w? )?(?:uveden|zadan|urcen|zjisten|vyplnen|definovan|zarazen|dostupn)[aoyei]?|neuved"
    r"|neznam[yaoie]|neni k dispozici|neni znam[aoy]?|neni|chybi|nema|pripravujeme|se pripravuje"
    r"|bude doplnen[ao]?|doplnime|zadn[yae]"
    r"|unknown|not (?:available|stated|specified|applicable|given|listed)|unavailable|available|none|null|nan|n ?a"
    r"|undefined|unspecified|tb[ad]|s ?n|b n|0|x|xxx+)?"
    rf"(?: ?{_FIELD_NAME})?"
    r"|(?:popis|anotace) (?:produktu|zbozi|knihy) (?:zatim )?(?:neni (?:dostupn[ya]|k dispozici)|chybi|pripravujeme)"
    r"|(?:k teto knize|kniha|tato kniha|produkt) (?:zatim )?(?:nema|neni) (?:zadn[yaou]+ )?(?:popis|anotac[ei]))$"
)
_LONGEST_PLACEHOLDER = 60


def tidy_fields(records: pl.DataFrame) -> pl.DataFrame:
    """`records` with its TEXT_FIELDS tidied. Only a description keeps its lines, and a title is never a placeholder."""
    title, authors, publisher, description = (_even_out(strip_html(records[field])) for field in TEXT_FIELDS)
    tidied = records.with_columns(
        title.str.replace_all("\n", " ", literal=True).replace("", None),
        _without_placeholders(authors.str.replace_all("[,;]?\n", "; ")),
        _without_placeholders(publisher.str.replace_all("\n", " ", literal=True)),
        _without_placeholders(description),
    )
    # Feeds for price comparison sites name the book "Babička - Božena Němcová".
    before_author = pl.col("title").str.strip_suffix(pl.col("authors")).str.extract(r"^(.+) [-–—|/] $")
    return tidied.with_columns(title=pl.coalesce(before_author, "title"))


def strip_html(texts: pl.Series) -> pl.Series:
    """Text without tags or entities, in which paragraphs, line breaks and list items start new lines."""
    if not texts.str.contains("[<&]").any():
        return texts
    # Feeds often escape their HTML once too often; then the tags appear only when the entities are gone.
    escaped_twice = texts.str.contains(r"&(?:lt;|amp;#?\w+;)") & ~texts.str.contains("<", literal=True)
    texts = _change(texts, escaped_twice, _unescape)
    texts = _change(texts, texts.str.contains("<", literal=True), _drop_tags)
    return _change(texts, texts.str.contains(_ENTITY), _unescape)


def _drop_tags(texts: pl.Series) -> pl.Series:
    texts = texts.str.replace_all(_UNSEEN, "").str.replace(r"\]\]>\s*$", "")
    # Where tags make the lines, a line break in the source is only a space.
    wrapped = texts.str.contains("\n", literal=True) & texts.str.contains(_BLOCK_TAG)
    texts = _change(texts, wrapped, lambda some: some.str.replace_all("\n", " ", literal=True))
    return texts.str.replace_all(_BLOCK_TAG, "\n").str.replace_all("(?i)</t[dh]>", " ").str.replace_all(_INLINE_TAG, "")


def _unescape(texts: pl.Series) -> pl.Series:
    entities = texts.str.extract_all(_ENTITY).explode().drop_nulls().unique().to_list()
    # html.unescape would also read "&copyright;" as "©right;".
    characters = {one: html.unescape(one) for one in entities if one[1] == "#" or one[1:] in html.entities.html5}
    return texts.str.replace_many(characters) if characters else texts


def _even_out(texts: pl.Series) -> pl.Series:
    def respace(some: pl.Series) -> pl.Series:
        some = some.str.replace_all(_INVISIBLE, "").str.replace_all(r"[\r\u2028\u2029]", "\n")
        return some.str.replace_all(_ODD_SPACE, " ").str.replace_all(r" \n[ \n]*|\n[ \n]+", "\n")

    texts = _change(texts, texts.str.contains(r"[\u0300-\u036f]"), lambda some: some.str.normalize("NFC"))
    return _change(texts, texts.str.contains(_UNEVEN), respace).str.strip_chars()


def _without_placeholders(texts: pl.Series) -> pl.Series:
    def blank(short: pl.Series) -> pl.Series:
        return short.set(pl.select(fold_column(pl.lit(short)).str.contains(_PLACEHOLDER)).to_series(), None)

    return _change(texts, texts.str.len_bytes() <= _LONGEST_PLACEHOLDER, blank)


def _change(texts: pl.Series, where: pl.Series, change: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Most cells need no change, and testing them is several times quicker than rewriting them."""
    rows = where.arg_true()
    return texts.clone().scatter(rows, change(texts.gather(rows))) if rows.len() else texts
