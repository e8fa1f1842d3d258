"""ONIX for Books 2.1 and 3, with reference names or short tags."""

import re
from collections.abc import Iterator

from tridic.books.schema.categories import join_categories
from tridic.books.sources.xml_stream import Element, Record, XmlStream, content, local_name
from tridic.text.accents import fold

# A composite's short tag is its reference name in lower case, so only data elements need this table.
_REFERENCE_NAMES = {
    "a001": "recordreference", "a002": "notificationtype", "b004": "isbn", "b005": "ean13",
    "b028": "distinctivetitle", "b029": "subtitle", "b030": "titleprefix", "b031": "titlewithoutprefix",
    "b034": "sequencenumber", "b035": "contributorrole", "b036": "personname", "b037": "personnameinverted",
    "b039": "namesbeforekey", "b040": "keynames", "b047": "corporatename", "b067": "subjectschemeidentifier",
    "b070": "subjectheadingtext", "b079": "imprintname", "b081": "publishername", "b202": "titletype",
    "b203": "titletext", "b221": "productidtype", "b244": "idvalue", "b247": "prefixtokey", "b295": "websitelink",
    "d100": "annotation", "d101": "maindescription", "d102": "texttypecode", "d104": "text", "j151": "priceamount",
    "j152": "currencycode", "x409": "titleelementlevel", "x410": "partnumber", "x426": "texttype",
    "b018": "titleofseries", "b019": "numberwithinseries", "b020": "yearofannual", "b023": "titleofset",
    "b024": "setpartnumber", "b025": "setparttitle", "b026": "itemnumberwithinset", "b281": "setitemtitle",
    "x478": "titlestatement",
}  # fmt: skip
_BLOCKS = ("descriptivedetail", "collateraldetail", "publishingdetail", "productsupply")  # ONIX 2.1 has none.
_ISBN_TYPES = ("15", "03", "02", "14", "25")
_DELETION = "05"
_KEYWORDS = "20"
_WRITERS = ("A01", "A02", "A03", "A04", "A05", "A09", "A14", "A38")
_EDITORS = ("B01", "B09", "B11", "B13", "C01")
_TITLE_LEVELS = {"02": 1, "03": 2, "01": 3}  # A collection, a subcollection, the product.
_NAMES_ONLY_A_PART = re.compile(
    r"(?:(?:\d+|[ivx]+|dil|cast|svazek|sesit|pracovni|ucebnice|metodicka|prirucka|ucitele|pro|rocnik|zs"
    r"|volume|vol|part|level|book|students?|teachers?|s|workbook|band|teil|tome) ?)+"
)
# Main or long description first, then the short one, the cover text and the contents.
_TEXT_TYPES = {"othertext": ("01", "03", "02", "18", "04"), "textcontent": ("03", "02", "05", "04")}


class _Node:
    """A composite, with its children by reference name."""

    def __init__(self, element: Element | None) -> None:
        self._children: dict[str, list[Element]] = {}
        self._add(() if element is None else element)

    def _add(self, element: Element) -> None:
        for child in element:
            name = local_name(child.tag)
            if name in _BLOCKS:
                self._add(child)
            else:
                self._children.setdefault(_REFERENCE_NAMES.get(name, name), []).append(child)

    def all(self, name: str) -> list["_Node"]:
        return [_Node(child) for child in self._children.get(name, ())]

    def first(self, name: str) -> "_Node":
        return _Node(self._children.get(name, [None])[0])

    def texts(self, name: str) -> list[str]:
        return [content(child) for child in self._children.get(name, ())]

    def text(self, *names: str) -> str:
        """The first of these data elements that is not empty."""
        return next((text for name in names for text in self.texts(name) if text), "")

    def joined(self, *names: str) -> str:
        return " ".join(filter(None, map(self.text, names)))


def read_onix(stream: XmlStream) -> Iterator[Record]:
    """One record for every product, apart from notices of deletion."""
    for element in stream.elements(["Product", "product"]):
        product = _Node(element)
        if product.text("notificationtype") == _DELETION:
            continue
        codes = {code.text("productidtype"): code.text("idvalue") for code in product.all("productidentifier")}
        yield {
            "isbn": "; ".join(filter(None, [*map(codes.get, _ISBN_TYPES), product.text("ean13", "isbn")])),
            "title": _title(product),
            "authors": _authors(product),
            "publisher": product.first("imprint").text("imprintname")
            or product.first("publisher").text("publishername")
            or product.text("imprintname", "publishername"),
            "description": _description(product),
            "id": product.text("recordreference"),
            "url": product.first("website").text("websitelink"),
            "price": product.first("supplydetail").first("price").joined("priceamount", "currencycode"),
            "category": _category(product),
        }


def _title(product: _Node) -> str:
    """The product's own title. That of its series or set goes first if the former is only "Díl 2" or "Učebnice"."""
    own = _title_parts(product)
    if own and not _NAMES_ONLY_A_PART.fullmatch(fold(own[0])):
        return ": ".join(own)
    collections = [*product.all("collection"), *product.all("set"), *product.all("series")]
    return ": ".join(dict.fromkeys([*next(filter(None, map(_title_parts, collections)), []), *own]))


def _title_parts(holder: _Node) -> list[str]:
    titles = [*holder.all("titledetail"), *holder.all("title")]
    title = min(titles, key=lambda title: title.text("titletype") != "01", default=holder)
    elements = sorted(title.all("titleelement"), key=_place_in_title) or [title]
    parts: list[str] = []
    for element in elements:
        name = element.text("titletext", "distinctivetitle", "titleofseries", "titleofset") or _prefixed(element)
        number = element.joined(
            "partnumber", "yearofannual", "numberwithinseries", "setpartnumber", "itemnumberwithinset"
        )
        if parts and number and not name:
            parts[-1] += f" {number}"
        else:
            parts.append(name if name.endswith(f" {number}") else f"{name} {number}".strip())
        parts += filter(None, (element.text("setparttitle"), element.text("setitemtitle"), element.text("subtitle")))
    parts.append(holder.text("subtitle"))
    return list(dict.fromkeys(filter(None, parts))) or title.texts("titlestatement")


def _place_in_title(element: _Node) -> tuple[str, int]:
    return element.text("sequencenumber").zfill(4), _TITLE_LEVELS.get(element.text("titleelementlevel"), 0)


def _prefixed(element: _Node) -> str:
    prefix, rest = element.text("titleprefix"), element.text("titlewithoutprefix")
    return prefix + rest if prefix.endswith(("'", "’")) else f"{prefix} {rest}".strip()


def _authors(product: _Node) -> str:
    people = sorted(product.all("contributor"), key=lambda person: person.text("sequencenumber").zfill(4))
    for roles in (_WRITERS, _EDITORS):
        if chosen := [person for person in people if set(person.texts("contributorrole")) & set(roles)]:
            names = (
                person.text("personname")
                or person.joined("namesbeforekey", "prefixtokey", "keynames")
                or person.text("personnameinverted", "corporatename")
                for person in chosen
            )
            return "; ".join(filter(None, names))
    return ""


def _description(product: _Node) -> str:
    for composite, wanted in _TEXT_TYPES.items():
        texts = {text.text("texttypecode", "texttype"): text for text in reversed(product.all(composite))}
        for code in wanted:
            if code in texts and (found := texts[code].text("text")):
                return found
    return product.text("maindescription", "annotation")


def _category(product: _Node) -> str:
    subjects = (*product.all("mainsubject"), *product.all("subject"))
    headings = (one.text("subjectheadingtext") for one in subjects if one.text("subjectschemeidentifier") != _KEYWORDS)
    return join_categories(filter(None, headings))
