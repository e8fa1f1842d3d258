"""Reasons, notices and errors as data: a code, an English template and its values.

They become sentences only where they are shown, so that the terminal and the page can each use their own language.
"""

import logging
import string
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from gettext import NullTranslations
from typing import Any

ENGLISH = NullTranslations()
_MOST_LISTED = 5


class Message:
    """Something to tell the user. `str()` gives it in English.

    Args:
        code: A stable name, such as "column-missing". One code has one template.
        template: English text with `str.format` fields. `{n:row|rows}` gives the number with its noun. A value that
            is a list is shown as its first few items, or whole with `{names:all}`. A value may be a Message.
        values: What the fields stand for. They hold no English words, which could not be translated.
    """

    def __init__(self, code: str, template: str, /, **values: Any) -> None:
        self.code, self.template, self.values = code, template, values

    def words(self, language: NullTranslations = ENGLISH) -> str:
        """The sentence in the language of a gettext catalogue, in which the code is the entry's context."""
        return _Wording(language).vformat(language.pgettext(self.code, self.template), (), self.values)

    def __str__(self) -> str:
        return self.words()

    def __repr__(self) -> str:
        return f"Message({self.code!r}, {self.words()!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Message) and (self.code, self.values) == (other.code, other.values)

    def __hash__(self) -> int:
        return hash(self.code)


class _Wording(string.Formatter):
    def __init__(self, language: NullTranslations) -> None:
        self.language = language

    def format_field(self, value: Any, format_spec: str) -> str:
        if isinstance(value, Message):
            return value.words(self.language)
        if isinstance(value, list | tuple):
            return self._listed(value, len(value) if format_spec == "all" else _MOST_LISTED)
        if "|" in format_spec:
            forms = format_spec.split("|")
            plural = getattr(self.language, "plural", lambda count: count != 1)
            return f"{value:,} {forms[min(plural(value), len(forms) - 1)]}"
        return format(value, format_spec)

    def _listed(self, items: Sequence[Any], most: int) -> str:
        shown = ", ".join(self.format_field(item, "") for item in items[:most])
        if len(items) <= most:
            return shown
        return Message("and-more", "{shown} and {n:,} more", shown=shown, n=len(items) - most).words(self.language)


_log = logging.getLogger("tridic")
_collected: ContextVar[list[Message] | None] = ContextVar("collected", default=None)


def notify(code: str | Message, template: str = "", /, **values: Any) -> None:
    """Tell the user what was done or assumed. The arguments are a Message's, or a Message."""
    _send(logging.INFO, code if isinstance(code, Message) else Message(code, template, **values))


def warn(code: str | Message, template: str = "", /, **values: Any) -> None:
    """`notify` for something that the user should look into. The library prints these even with no logging set up."""
    _send(logging.WARNING, code if isinstance(code, Message) else Message(code, template, **values))


def _send(level: int, message: Message) -> None:
    if (collected := _collected.get()) is None:
        _log.log(level, message)
    else:
        collected.append(message)


@contextmanager
def collect_notices() -> Iterator[list[Message]]:
    """Gather this thread's notices and warnings in a list instead of logging them."""
    collected: list[Message] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)
