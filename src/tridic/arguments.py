"""Checking the arguments of the library's functions by their annotations, so that a wrong one is named."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import wraps
from inspect import Parameter, isfunction, signature
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, cast, get_args, get_origin

from tridic.errors import UsageError
from tridic.messages import Message

Function = TypeVar("Function", bound=Callable[..., Any])

# What will do for each type. numpy's numbers are Integral or Real.
_ACCEPTED: dict[Any, Any] = {str: str, int: Integral, float: Real, NoneType: NoneType, os.PathLike: os.PathLike}
_KEYWORDS_OF_OPTIONS = {
    "set": "settings",
    "map": "renames",
    "encoding": "options",
    "separator": "options",
    "sheet": "options",
}


class ArgumentError(UsageError, TypeError):
    """An argument is unknown, missing or of the wrong type."""


def checked(function: Function, name: str | None = None) -> Function:
    """Have `function` refuse a wrong call with a TridicError, before it does any work."""
    expected = signature(function)

    @wraps(function)
    def check_and_call(*arguments: Any, **keywords: Any) -> Any:
        _check_call(name or function.__name__, expected.parameters, arguments, keywords)
        return function(*arguments, **keywords)

    return cast(Function, check_and_call)


def exported(found: Any, name: str, package: dict[str, Any]) -> Any:
    """Keep `found` among a package's globals; a function with its arguments `checked`."""
    if isfunction(found):
        found = checked(found, name)
        found.__module__, found.__qualname__ = package["__name__"], name  # Where pickle looks for it.
    package[name] = found
    return found


def _check_call(
    function: str, parameters: Mapping[str, Parameter], arguments: Sequence[Any], keywords: Mapping[str, Any]
) -> None:
    kinds = {parameter.kind for parameter in parameters.values()}
    named = {name: one for name, one in parameters.items() if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)}
    positional = [name for name, one in named.items() if one.kind != one.KEYWORD_ONLY]
    if len(arguments) > len(positional) and Parameter.VAR_POSITIONAL not in kinds:
        raise ArgumentError(
            "arguments-unnamed",
            "{function}: give the arguments after `{last}` by their names",
            function=function,
            last=positional[-1] if positional else function,
        )
    given = dict(zip(positional, arguments, strict=False))
    for name in keywords:
        if name in given:
            raise ArgumentError("argument-twice", "{function}: `{name}` is given twice", function=function, name=name)
        if name not in named and Parameter.VAR_KEYWORD not in kinds:
            meant = get_close_matches(_KEYWORDS_OF_OPTIONS.get(name, name), named, n=1)
            raise ArgumentError(
                "argument-unknown",
                "{function} has no argument `{name}`; try {known:all}",
                function=function,
                name=name,
                known=meant or [known for known in named if known != "self"],
            )
    given |= keywords
    for name, parameter in named.items():
        if name not in given and parameter.default is parameter.empty:
            raise ArgumentError(
                "argument-missing", "{function} needs the argument `{name}`", function=function, name=name
            )
        if name in given and not _fits(given[name], parameter.annotation):
            raise ArgumentError(
                "argument-type",
                "{function}: `{name}` cannot be {given}; see help({function})",
                function=function,
                name=name,
                given=_shown(given[name]),
            )


def _fits(value: Any, annotation: Any) -> bool:
    """Lenient: any iterable will do for a sequence, and anything for a type that is not known here."""
    kind, inner = get_origin(annotation) or annotation, get_args(annotation)
    if kind in (Union, UnionType):
        return any(_fits(value, choice) for choice in inner)
    if kind is bool:
        return not isinstance(value, str | Sequence | Mapping)
    if kind is Mapping:
        return isinstance(value, Mapping)
    if kind is Sequence and inner:
        if isinstance(value, str | Mapping) or not isinstance(value, Iterable):
            return isinstance(value, str) and inner[0] is str  # The function says what one name lacks.
        return not isinstance(value, Sequence) or all(_fits(item, inner[0]) for item in value[:10])
    if (
        isinstance(kind, type)
        and kind.__module__.startswith(("tridic.", "numpy"))
        and not getattr(kind, "_is_protocol", False)
    ):
        return isinstance(value, kind)
    return isinstance(value, _ACCEPTED.get(kind, object))


def _shown(value: Any) -> str | Message:
    if value is None or (isinstance(value, str | Real | list | tuple) and len(repr(value)) < 60):
        return repr(value)
    return Message("argument-of-type", "of the type {kind}", kind=type(value).__name__)
