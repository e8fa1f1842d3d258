"""Reasons, notices and errors as data: a code, an English template and its values.

They become sentences only where they are shown, so that the terminal and the page can each use their own language.
"""

import logging
import string
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from gettext import NullTranslations
from numbers import Real
from typing import Any

ENGLISH = NullTranslations()
_MOST_LISTED = 5
_spoken: ContextVar[NullTranslations] = ContextVar("spoken", default=ENGLISH)


class Message:
    """Something to tell the user. `str()` gives it in English, or in the language of `speaking`.

    Args:
        code: A stable name, such as "column-missing". One code has one template.
        template: English text with `str.format` fields. `{n:row|rows}` gives the number with its noun. A value that
            is a list is shown as its first few items, or whole with `{names:all}`. A value may be a Message.
        values: What the fields stand for. They hold no English words, which could not be translated.
    """

    def __init__(self, code: str, template: str, /, **values: Any) -> None:
        self.code, self.template, self.values = code, template, values

    def words(self, language: NullTranslations = ENGLISH) -> str:
        """The sentence in the language of a gettext catalogue, in which the code is the entry's context.

        Args:
            language: A catalogue from `tridic.locale`. English by default.
        """
        with speaking(language):
            return _Wording().vformat(language.pgettext(self.code, self.template), (), self.values)

    def __str__(self) -> str:
        return self.words(_spoken.get())

    def __repr__(self) -> str:
        return f"Message({self.code!r}, {self.words()!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Message) and (self.code, self.values) == (other.code, other.values)

    def __hash__(self) -> int:
        return hash(self.code)


@contextmanager
def speaking(language: NullTranslations) -> Iterator[None]:
    """In this block and thread, `str()` gives messages and errors in another language.

    Args:
        language: A catalogue from `tridic.locale`.
    """
    token = _spoken.set(language)
    try:
        yield
    finally:
        _spoken.reset(token)


class _Wording(string.Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        if isinstance(value, list | tuple):
            return self._listed(value, len(value) if format_spec == "all" else _MOST_LISTED)
        if "|" in format_spec:
            forms = format_spec.split("|")
            plural = getattr(_spoken.get(), "plural", lambda count: count != 1)
            return f"{_number(value, ',')} {forms[min(plural(round(value)), len(forms) - 1)]}"
        if isinstance(value, Real) and format_spec:
            return _number(value, format_spec)
        return format(value, format_spec)

    def _listed(self, items: Sequence[Any], most: int) -> str:
        shown = ", ".join(self.format_field(item, "") for item in items[:most])
        if len(items) <= most:
            return shown
        return str(Message("and-more", "{shown} and {n:,} more", shown=shown, n=len(items) - most))


def _number(value: Real, format_spec: str) -> str:
    """1,200 is little more than one to a Czech reader."""
    marks = {
        ord(","): Message("thousands-separator", ","),
        ord("."): Message("decimal-separator", "."),
        ord("%"): Message("percent-sign", "%"),
    }
    return format(value, format_spec).translate({mark: str(local) for mark, local in marks.items()})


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
