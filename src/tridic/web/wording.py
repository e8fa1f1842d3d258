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
        "the corrections cannot be saved or read. Your file is fine; check the free space on the disk and try again",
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
    # The parsers of XML and JSON give their causes only in English.
    "xml-broken": Message(
        "page-xml-broken", "{name} is broken on line {line}; export or download the file again", name="", line=0
    ),
    "json-invalid": Message("page-json-invalid", "this record is not valid JSON"),
    "language-found": Message(
        "page-language-found",
        "The scan was read as {languages:all}. Another language can be chosen under “Read it differently”.",
        languages=[],
    ),
    "page-foreign": Message(
        "page-page-foreign",
        "{page}: read as {language}, but few of its words are. Choose its language under “Read it differently”.",
        page="",
        language="",
    ),
    "word-columns-unread": Message(
        "page-columns-unread", "{name}: the columns {columns} were left out.", name="", columns=[]
    ),
    "extra-missing": Message(
        "page-extra-missing", "this copy of tridic cannot read such files, as it lacks its part “{extra}”", extra=""
    ),
    "column-clash": Message(
        "page-column-clash", "the file already has a column “{name}”; rename or delete it in Excel", name=""
    ),
    "class-names-meaningless": Message(
        "page-class-names-meaningless",
        "the classes' names are no words that the model knows; use everyday words, or label some rows yourself",
    ),
    "changed-meanwhile": Message("page-changed-meanwhile", "{who} has meanwhile chosen “{value}”", who="", value=""),
    "nothing-to-label": Message(
        "page-nothing-to-label", "every row is empty in {columns:all}; choose other columns", columns=[]
    ),
    "too-many-to-label": Message(
        "page-too-many-to-label", "the column “{name}” has {n:,} different values; choose another", name="", n=0
    ),
}
_ON_THE_PAGE["database-folder"] = _ON_THE_PAGE["database-unusable"]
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
