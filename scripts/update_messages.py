"""`make messages`: bring each catalogue in src/tridic/locale up to date with the messages in the source."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import polib

SOURCE = Path(__file__).parents[1] / "src" / "tridic"
_MAKER = re.compile(r"(.*\.)?(Message|notify|warn|\w+Error|__init__)")


class Found(NamedTuple):
    code: str
    template: str
    file: str
    values: frozenset[str | None]  # The names given. None stands for `**values`.


def find_messages() -> Iterator[Found]:
    """Every call that makes a message, a notice or an error from a literal code and template."""
    for file in sorted(SOURCE.rglob("*.py")):
        for call in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            match call:
                case ast.Call(args=[ast.Constant(str(code)), ast.Constant(str(template))]):
                    if _MAKER.fullmatch(ast.unparse(call.func)):
                        values = frozenset(keyword.arg for keyword in call.keywords)
                        yield Found(code, template, file.relative_to(SOURCE).as_posix(), values)


def update(path: Path, messages: list[Found]) -> polib.POFile:
    """A translation whose English has changed is kept but marked fuzzy, so that it is not used until it is checked."""
    catalogue = polib.pofile(str(path), wrapwidth=0)
    earlier = {entry.msgctxt: entry for entry in catalogue}
    entries = {}
    for code, template, file, _ in messages:
        entry = earlier.get(code) or polib.POEntry(msgctxt=code)
        if entry.msgstr and entry.msgid != template:
            entry.fuzzy = True
        entry.msgid, entry.occurrences = template, [(file, "")]
        entries[code] = entry
    catalogue[:] = entries.values()
    catalogue.save(newline="\n")
    return catalogue


if __name__ == "__main__":
    for path in sorted(SOURCE.glob("locale/*.po")):
        updated = update(path, list(find_messages()))
        print(f"{path.name}: {len(updated) - len(updated.translated_entries())} of {len(updated)} left to translate")
