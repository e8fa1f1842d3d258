"""The engines, chosen by name."""

from tridic.errors import UsageError, require_extra
from tridic.runner import Runner
from tridic.translation.engines.protocol import Engine
from tridic.translation.languages import Languages


def choose_engine(
    engine: str,
    languages: Languages,
    runner: Runner,
    *,
    url: str | None = None,
    connections: int | None = None,
    beam: int | None = None,
    prompt: str | None = None,
) -> Engine:
    """The engine that `engine` names. Choosing it loads, fetches and sends nothing."""
    require_extra("translate", "httpx", "sentencex", "babel")
    kind, _, model = engine.partition(":")
    kind = kind.lower()
    if kind == "local":
        from tridic.translation.engines.local import LocalEngine

        _refuse_options(kind, url=url, connections=connections)
        return LocalEngine(model, languages, runner, beam, prompt)

    from tridic.translation.engines.remote import RemoteEngine
    from tridic.translation.engines.services import SERVICES

    if kind not in SERVICES or (model and kind != "lindat"):
        raise UsageError(
            "engine-unknown",
            "there is no engine '{engine}'; choose local[:NAME], lindat[:MODEL], google, deepl or libre",
            engine=engine,
        )
    _refuse_options(kind, cluster=runner.cluster, beam=beam, prompt=prompt)
    return RemoteEngine(SERVICES[kind](languages, url, model), connections)


def _refuse_options(kind: str, **options: object) -> None:
    for option, value in options.items():
        if value is not None:
            raise UsageError(
                "engine-option-misplaced",
                "--{option} does not apply to the {engine} engine; leave it out, or name another --engine",
                option=option,
                engine=kind,
            )
