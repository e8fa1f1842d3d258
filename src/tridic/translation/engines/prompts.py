"""How each family of models is told which languages to translate between."""

from dataclasses import dataclass, field

from tridic.errors import UsageError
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
        known = ", ".join(card.prompts).replace("_", " ")
        raise UsageError(
            f"{card.name} translates {known}, not {source} to {target}; "
            "name another model or, if this one was tuned for the pair, give its --prompt"
        )
    return Prompt(card.prompts[task])


def _check_marian_pair(card: ModelCard, source: str, target: str) -> None:
    for own, wanted in zip(card.pair, (source, target), strict=True):
        # Longer codes name groups of languages, such as `sla` or `ces+slk`.
        if own and len(short_code(own)) == 2 and short_code(own) != wanted:
            raise UsageError(
                f"{card.name} translates {card.pair[0]} to {card.pair[1]}, not {source} to {target}; name another model"
            )


def _language_token(card: ModelCard, language: str) -> str:
    tokens = {token.removeprefix("<2").strip("<>"): token for token in card.language_tokens}
    code = closest_code(language, tokens)
    if code is None:
        raise UsageError(f"{card.name} does not know the language {language}; name another model")
    return tokens[code]
