"""The kinds of model, imported only when asked for."""

from collections.abc import Mapping
from difflib import get_close_matches
from importlib import import_module
from typing import Any

from pydantic import ValidationError

from tridic.errors import UsageError
from tridic.models.base import Model, Settings
from tridic.tables.roles import Roles

# Kind to "module:class". Importing a module must not import PyTorch: saved models predict without it.
KINDS = {
    "fast": "linear.fast:Fast",
    "bayes": "linear.bayes:Bayes",
    "cnn": "neural.networks:Cnn",
    "gru": "neural.networks:Gru",
    "deep-cnn-gru": "neural.networks:DeepCnnGru",
    "dual-cnn-gru": "neural.networks:DualCnnGru",
    "cnn1": "neural.networks:Cnn1",
    "cnn2": "neural.networks:Cnn2",
    "bilstm": "neural.networks:BiLstm",
    "vectors": "neural.vectors:Vectors",
    "transformer": "neural.transformer:Transformer",
    "best": "combine.best:Best",
}
# Nodes that only other models make, and that so cannot be named in `--model`.
JOINING_KINDS = {
    "context": "combine.context:Context",
    "ensemble": "combine.ensemble:Ensemble",
    "many-classes": "linear.many_classes:ManyClasses",
}


def model_class(kind: str) -> type[Model[Any]]:
    module, name = (KINDS | JOINING_KINDS)[kind].split(":")
    return getattr(import_module(f"tridic.models.{module}"), name)


def create_model(kind: str, roles: Roles, settings: Mapping[str, Any] | None = None) -> Model[Any]:
    """An untrained model. In `KIND:NAME`, NAME becomes the setting `encoder`."""
    kind, _, encoder = kind.partition(":")
    if kind not in KINDS:
        raise UsageError(
            "kind-unknown",
            "there is no kind of model called {kind!r}; choose one of {kinds:all}",
            kind=kind,
            kinds=list(KINDS),
        )
    chosen = model_class(kind)
    given = dict(settings or {}) | ({"encoder": encoder} if encoder else {})
    model = chosen(_validate(chosen.settings_type, given, kind), roles)
    if roles.dialogue and model.stacks_context:
        context = model_class("context")
        return context(context.settings_type(), roles, [model])
    return model


def _validate(settings_type: type[Settings], given: Mapping[str, Any], kind: str) -> Settings:
    try:
        return settings_type(**{key.replace("-", "_"): value for key, value in given.items()})
    except ValidationError as invalid:
        problem = invalid.errors()[0]
        key = str(problem["loc"][0]) if problem["loc"] else "--set"
        if problem["type"] == "extra_forbidden":
            known = get_close_matches(key, settings_type.model_fields, n=1) or settings_type.model_fields
            raise UsageError(
                "setting-unknown",
                "{kind} has no setting {key!r}; try {known:all}",
                kind=kind,
                key=key,
                known=list(known),
            ) from None
        raise UsageError(
            "setting-invalid",
            "{kind}: {key}={value!r} will not do: {cause}",
            kind=kind,
            key=key,
            value=problem["input"],
            cause=problem["msg"],
        ) from None
