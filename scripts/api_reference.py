"""`make api`: write docs/api.md from the docstrings of the library's public names."""

import inspect
import re
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from textwrap import dedent
from typing import Any, Never

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
# None stands for all that the module exports. The others export more, for use within tridic.
PUBLIC = {
    "tridic": None,
    "tridic.books": None,
    "tridic.dialogue": None,
    "tridic.labelling": ["open_session", "Session"],
    "tridic.tables": ["csv_dialect", "Origin", "ReadOptions", "SheetStyle", "open_writer", "stream_table"],
    "tridic.messages": ["Message", "collect_notices", "speaking"],
    "tridic.locale": ["catalogue"],
}
INTRODUCTION = """\
# API reference

[The Python library](library.md) shows these at work. `make api` writes this page from the docstrings.
"""
_ARGUMENTS = re.compile(r"^Args:\n((?: {4}.*\n?)+)", re.MULTILINE)


def public_names(module_name: str) -> Iterator[tuple[str, Callable[..., Any]]]:
    """Functions and classes, each class followed by those of its methods that are meant for users."""
    module = import_module(module_name)
    for name in sorted(PUBLIC[module_name] or module.__all__, key=str.lower):
        member = getattr(module, name)
        if callable(member):
            yield f"{module_name}.{name}", member
        if inspect.isclass(member):
            for method_name, method in vars(member).items():
                if inspect.isfunction(method) and _is_for_users(method):
                    yield f"{name}.{method_name}", method


def _is_for_users(method: Callable[..., Any]) -> bool:
    """Its docstring has `Args:`, or the manual uses it."""
    pages = (page for page in PAGE.parent.glob("*.md") if page.stem not in ("api", "architecture"))
    manual = "".join(page.read_text(encoding="utf-8") for page in pages)
    in_manual = re.search(rf"[.`]{method.__name__}\(|{method.__qualname__}\b", manual)
    return not method.__name__.startswith("_") and bool(explanations(method) or in_manual)


def explanations(member: Callable[..., Any]) -> dict[str, str]:
    """What the docstring's `Args:` section says of each parameter. One entry may name several."""
    section = _ARGUMENTS.search(inspect.getdoc(member) or "")
    entries = [entry.partition(":") for entry in re.split(r"\n(?=\S)", dedent(section[1]))] if section else []
    return {name.strip(" *"): " ".join(text.split()) for names, _, text in entries for name in names.split(",")}


def parameters(member: Callable[..., Any]) -> list[inspect.Parameter]:
    """None for a class that users get back rather than make, which its docstring shows by having no `Args:`."""
    if inspect.isclass(member) and not explanations(member):
        return []
    listed = inspect.signature(member).parameters.values()
    return [parameter for parameter in listed if parameter.name != "self" and parameter.annotation is not Never]


def _entry(name: str, member: Callable[..., Any]) -> Iterator[str]:
    yield f"### `{name}`"
    explained, listed = explanations(member), parameters(member)
    if listed or not inspect.isclass(member):
        call = inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in listed])
        yield re.sub(r"=<[^>]*>", "=...", f"`{name.rpartition('.')[2]}{call}`")  # Such defaults have no short form.
    prose = _ARGUMENTS.sub("", inspect.getdoc(member) or "")
    yield re.sub(r"\n{3,}", "\n\n", prose).strip()
    if listed:
        yield "\n".join(f"- `{parameter.name}`: {explained.get(parameter.name, '')}" for parameter in listed)


def reference() -> str:
    blocks = []
    for module_name in PUBLIC:
        blocks.append(f"## `{module_name}`")
        for name, member in public_names(module_name):
            blocks.extend(_entry(name, member))
    return "\n\n".join([INTRODUCTION.strip(), *blocks]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8", newline="\n")
