"""Messages as the page words them. Where the command line names an option, the page names its own control."""

import os
from typing import Any

from tridic.messages import Message

# These have the fields of the messages that they stand for, and are filled with those messages' values.
_ON_THE_PAGE = {
    "encoding-guessed": Message(
        "page-encoding-guessed",
        "{name} was read as {encoding}. If its letters look wrong, choose another encoding under “Read it "
        "differently”.",
        name="",
        encoding="",
    ),
    "encoding-broken": Message(
        "page-encoding-broken",
        "{name} is not all {encoding}: there is a bad character in {place!r}. Mend that place, or choose an "
        "encoding under “Read it differently”.",
        name="",
        encoding="",
        place="",
    ),
    "file-is-no-text": Message(
        "page-no-text", "{name} is neither a table nor text. Save it from Excel as a workbook (.xlsx).", name=""
    ),
    "marc-iso-5426": Message(
        "page-marc-iso-5426", "{name} is UNIMARC in ISO 5426, which is not read. Export it in UTF-8.", name=""
    ),
    "marc-wrong-encoding": Message(
        "page-marc-wrong-encoding",
        "{name}: record {number} is not in {encoding}. Choose an encoding under “Read it differently”.",
        name="",
        number=0,
        encoding="",
    ),
    "mend-separator": Message("page-mend-separator", "save it from Excel as a workbook (.xlsx)"),
    "page-undescribed": Message("page-no-book-on-page", "it describes no single book, like a search or category page"),
    "sheet-read": Message(
        "page-sheet-read", "The sheet “{sheet}” was read. Another can be chosen under “Read it differently”.", sheet=""
    ),
    "sheets-read": Message(
        "page-sheets-read",
        "These sheets were read: {sheets}. One can be chosen under “Read it differently”.",
        sheets="",
    ),
    "word-pictures-unread": Message(
        "page-pictures-unread", "{name} also has {n:picture|pictures}, whose text was not read.", name="", n=0
    ),
    "page-timeout": Message("page-page-timeout", "not read within {seconds:g} s", seconds=0),
    "page-illegible": Message(
        "page-page-illegible", "{page}: no readable text; check the scan and its language.", page=""
    ),
    "page-doubtful": Message(
        "page-page-doubtful",
        "{page}: read with only {confidence:.0%} confidence; check the scan and its language.",
        page="",
        confidence=0,
    ),
    "known-unsure": Message(
        "page-known-unsure",
        "{n:label|labels} in this file may be your corrections, or an earlier model's answers. They are "
        "marked for review.",
        n=0,
    ),
    "database-unusable": Message(
        "page-database-unusable",
        "the corrections cannot be saved or read ({cause}). Your file is fine; check the free space on the "
        "disk and try again",
        cause="",
    ),
    "tags-found": Message(
        "page-tags-found", "The cells of “{name}” hold several labels each, and are read so.", name=""
    ),
    "spellings-joined": Message(
        "page-spellings-joined",
        "{name}: labels that differ only in case or spacing are read as one: {forms}",
        name="",
        forms="",
    ),
    "all-text-empty": Message(
        "page-all-text-empty", "every row is empty in {names:all}; choose other columns", names=[]
    ),
    "too-many-classes": Message(
        "page-too-many-classes",
        "the column “{name}” has {n:,} different values, and the limit is {most:,}; choose another column",
        name="",
        n=0,
        most=0,
    ),
}
_ON_THE_PAGE |= dict.fromkeys(("marc-encoding", "xml-misdeclared"), _ON_THE_PAGE["encoding-guessed"])


def for_the_page(message: Message, folder: str | None = None) -> Message:
    """`folder` is one of the server's, which its paths should not show."""
    values = {name: _value(value, folder) for name, value in message.values.items()}
    own = _ON_THE_PAGE.get(message.code, message)
    return Message(own.code, own.template, **values)


def _value(value: Any, folder: str | None) -> Any:
    if isinstance(value, Message):
        return for_the_page(value, folder)
    return os.fspath(value).removeprefix(folder + os.sep) if folder and isinstance(value, str | os.PathLike) else value
