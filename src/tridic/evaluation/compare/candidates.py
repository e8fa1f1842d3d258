"""What `compare` compares: a kind of model with its settings and columns, as in `bayes fields=title words=lemmas`."""

import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from tridic.errors import UsageError
from tridic.examples import Examples
from tridic.models import KINDS, create_model, model_class
from tridic.tables import find_column
from tridic.tables.roles import Roles

# Several of these can train side by side; the others use every core themselves, and seed PyTorch's global generator.
_LIGHT_KINDS = ("fast", "bayes")


@dataclass(frozen=True)
class Candidate:
    name: str
    kind: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    fields: tuple[str, ...] = ()  # With `pair`, the only columns that it reads; without both, it reads all.
    pair: tuple[str, ...] = ()
    context: bool = True  # Whether it may see the neighbouring turns of a dialogue.

    @classmethod
    def parse(cls, text: str) -> Self:
        words = shlex.shlex(text, posix=True)
        words.whitespace_split, words.commenters, words.escape = True, "", ""
        malformed = UsageError(
            "candidate-malformed",
            '--model {text!r}: write a candidate as "KIND KEY=VALUE ...", such as "bayes fields=title words=lemmas"',
            text=text,
        )
        try:
            kind, *assignments = words
            settings = dict(assignment.split("=", 1) for assignment in assignments)
        except ValueError:
            raise malformed from None
        if "=" in kind:
            raise malformed
        fields, pair = (tuple(filter(None, settings.pop(key, "").split(","))) for key in ("fields", "pair"))
        context = settings.pop("context", "yes").lower()
        if len(pair) not in (0, 2) or context not in ("yes", "no"):
            raise UsageError(
                "candidate-pair-or-context",
                "--model {text!r}: write pair=FIRST,SECOND and context=yes or context=no",
                text=text,
            )
        return cls(settings.pop("name", text.strip()), kind, settings, fields, pair, context == "yes")

    @property
    def is_light(self) -> bool:
        return self.kind in _LIGHT_KINDS

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.fields, *self.pair)

    def roles_within(self, shared: Roles, read: Roles) -> Roles:
        """Its own roles, given those of the command and those of the rows as they were read."""
        changes: dict[str, Any] = {} if self.context else {"dialogue": None, "speaker": None}
        if self.columns:
            fields, pair = ([find_column(read.fields, name) for name in names] for names in (self.fields, self.pair))
            if not pair and shared.pair and set(shared.pair) <= set(fields):
                pair = list(shared.pair)
            fields = [name for name in dict.fromkeys(fields) if name not in pair]
            changes |= {
                "text": tuple(name for name in fields if name not in shared.names),
                "names": tuple(name for name in fields if name in shared.names),
                "pairs": (tuple(pair),) if pair else (),
            }
        return shared.model_copy(update=changes)


def as_candidates(
    models: str | Sequence[str | Candidate], shared_settings: Mapping[str, Any] | None
) -> list[Candidate]:
    """Checked candidates with distinct names. A shared setting goes to every kind that has it."""
    candidates, times, unused = [], Counter[str](), dict(shared_settings or {})
    for model in [models] if isinstance(models, str) else models:
        candidate = Candidate.parse(model) if isinstance(model, str) else model
        kind = candidate.kind.partition(":")[0]
        known = model_class(kind).settings_type.model_fields if kind in KINDS else {}
        shared = {key: value for key, value in (shared_settings or {}).items() if key.replace("-", "_") in known}
        unused = {key: value for key, value in unused.items() if key not in shared}
        times[candidate.name] += 1
        name = candidate.name if times[candidate.name] == 1 else f"{candidate.name} #{times[candidate.name]}"
        candidates.append(replace(candidate, name=name, settings={**shared, **candidate.settings}))
        create_model(candidate.kind, Roles(), candidates[-1].settings)
    if not candidates:
        raise UsageError("candidates-missing", "name the candidates with --model, as in --model fast --model bayes")
    if unused:
        raise UsageError(
            "candidate-setting-unused", "--set {key}: no candidate has such a setting", key=next(iter(unused))
        )
    return candidates


def narrowed(examples: Examples, roles: Roles) -> Examples:
    """The same rows with only the columns of `roles`."""
    if roles == examples.roles:
        return examples
    return replace(examples, table=examples.table[list(roles.inputs)], roles=roles)
