"""How each family of models is told which languages to translate between."""

from dataclasses import dataclass, field

from tridic.errors import UsageError
from tridic.messages import Message
from tridic.translation.languages import Languages, closest_code, english_name, short_code


@dataclass(frozen=True)
class ModelCard:
    """What a model's own files say about it."""

    name: str
    family: str
    positions: int
    language_tokens: list[str]
    pair: list[str | None]
    prompts: dict[str, str]


@dataclass(frozen=True)
class Prompt:
    text: str = ""
    source_tokens: list[str] = field(default_factory=list)
    target_tokens: list[str] = field(default_factory=list)


def choose_prompt(card: ModelCard, languages: Languages, given: str | None) -> Prompt:
    """Refuses languages that the model does not know: it would fluently write another one."""
    if card.family == "nllb":
        source, target = (_language_token(card, code) for code in (languages.source, languages.target))
        return Prompt(given or "", [source], [target])
    if given is not None:
        return Prompt(source_tokens=[given]) if given in card.language_tokens else Prompt(given)
    source, target = short_code(languages.source), short_code(languages.target)
    if card.family == "marian":
        _check_marian_pair(card, source, target)
        return Prompt(source_tokens=[_language_token(card, languages.target)] if card.language_tokens else [])
    if card.language_tokens:
        return Prompt(_language_token(card, languages.target))
    if not card.prompts:
        return Prompt(f"translate {english_name(source)} to {english_name(target)}:")
    if (task := f"{source}_to_{target}") not in card.prompts:
        known = [_direction(*task.partition("_to_")[::2]) for task in card.prompts]
        raise UsageError(
            "translation-task-unknown",
            "{name} translates {known:all}, not {wanted}; "
            "name another model or, if this one was tuned for the pair, give its --prompt",
            name=card.name,
            known=known,
            wanted=_direction(source, target),
        )
    return Prompt(card.prompts[task])


def _direction(source: str | None, target: str | None) -> Message:
    return Message("translation-direction", "{source} to {target}", source=source, target=target)


def _check_marian_pair(card: ModelCard, source: str, target: str) -> None:
    for own, wanted in zip(card.pair, (source, target), strict=True):
        # Longer codes name groups of languages, such as `sla` or `ces+slk`.
        if own and len(short_code(own)) == 2 and short_code(own) != wanted:
            raise UsageError(
                "translation-pair-unknown",
                "{name} translates {known}, not {wanted}; name another model",
                name=card.name,
                known=_direction(*card.pair),
                wanted=_direction(source, target),
            )


def _language_token(card: ModelCard, language: str) -> str:
    tokens = {token.removeprefix("<2").strip("<>"): token for token in card.language_tokens}
    code = closest_code(language, tokens)
    if code is None:
        raise UsageError(
            "translation-language-unknown",
            "{name} does not know the language {language}; name another model",
            name=card.name,
            language=language,
        )
    return tokens[code]
