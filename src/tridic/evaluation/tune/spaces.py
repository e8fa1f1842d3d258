"""The settings that `tune` varies, by kind of model."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from tridic.errors import UsageError
from tridic.models import model_class
from tridic.tables.roles import Roles


class Between(NamedTuple):
    """Whole numbers if both ends are."""

    low: float
    high: float
    log: bool = False


Space = dict[str, Between | list[Any]]

_FIELD_WEIGHTS = "field_weights"
_NETWORK: Space = {
    "learning_rate": Between(3e-4, 1e-2, log=True),
    "dropout": Between(0.1, 0.7),
    "dimensions": [50, 100, 200],
    "hidden": [0, 64, 128, 256],
    "batch_size": [16, 32, 64, 128],
}
_CONVOLUTION: Space = {"filters": Between(32, 256, log=True)}
_RECURRENCE: Space = {"units": [None, 32, 64, 100, 128]}
_SPACES: dict[str, Space] = {
    "fast": {
        "cost": Between(0.1, 10.0, log=True),
        "epochs": Between(3, 10),
        "gram_weight": Between(0.1, 1.5),
        "phrase_weight": Between(0.1, 1.5),
        "min_phrase_rows": Between(1, 3),
        "keep_accents": [False, True],
        _FIELD_WEIGHTS: Between(0.2, 2.0, log=True),
    },
    "bayes": {"smoothing": Between(0.003, 3.0, log=True), "words": ["forms", "lemmas"]},
    **dict.fromkeys(("cnn", "cnn1", "cnn2"), _NETWORK | _CONVOLUTION),
    **dict.fromkeys(("gru", "bilstm"), _NETWORK | _RECURRENCE),
    **dict.fromkeys(("deep-cnn-gru", "dual-cnn-gru"), _NETWORK | _CONVOLUTION | _RECURRENCE),
    "transformer": {
        "learning_rate": [None, 1e-5, 2e-5, 5e-5, 1e-4, 2e-4],
        "epochs": [None, 2, 3, 5, 8],
        "batch_size": [16, 32, 64],
    },
}


TUNABLE_KINDS = tuple(_SPACES)


def search_space(kind: str, roles: Roles, fixed: Mapping[str, Any]) -> tuple[Space, dict[str, Any]]:
    """What is left to vary once the user has `fixed` some settings, and the default of each."""
    kind = kind.partition(":")[0]
    if kind not in _SPACES:
        raise UsageError(
            "tune-kind-untunable",
            "{kind} chooses its own settings, so `tridic train` will do; tune takes {kinds:all}",
            kind=kind,
            kinds=TUNABLE_KINDS,
        )
    known, taken = model_class(kind).settings_type.model_fields, {key.replace("-", "_") for key in fixed}
    space = {name: values for name, values in _SPACES[kind].items() if name not in taken}
    defaults = {name: known[name].default for name in space if name != _FIELD_WEIGHTS}
    if (each_field := space.pop(_FIELD_WEIGHTS, None)) and len(roles.fields) > 1:
        space |= {f"{_FIELD_WEIGHTS}.{field}": each_field for field in roles.fields}
    if not space:
        raise UsageError("tune-nothing-left", "--set leaves nothing of {kind} to tune; use `tridic train`", kind=kind)
    return space, {name: defaults.get(name, 1.0) for name in space}


def takes_minutes(kind: str) -> bool:
    """Whether its training can be given a time limit."""
    return "minutes" in model_class(kind.partition(":")[0]).settings_type.model_fields


def suggest(trial: Any, space: Space) -> dict[str, Any]:
    """The settings of an Optuna trial."""
    settings: dict[str, Any] = {}
    for name, values in space.items():
        if isinstance(values, list):
            value = trial.suggest_categorical(name, values)
        elif isinstance(values.low, int):
            value = trial.suggest_int(name, values.low, values.high, log=values.log)
        else:
            value = float(f"{trial.suggest_float(name, values.low, values.high, log=values.log):.3g}")
        if value is None:  # The kind's own choice.
            continue
        setting, _, field = name.partition(".")
        settings[setting] = settings.get(setting, {}) | {field: value} if field else value
    return settings
