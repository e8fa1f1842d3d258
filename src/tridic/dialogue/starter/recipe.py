"""How the starter's few invented dialogues become many, and how the ordinary classifier learns from them."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from tridic.classifier import Classifier
from tridic.training import train

ACTS = {
    "st": "statement",
    "yn": "yes_no_question",
    "wh": "open_question",
    "rq": "request",
    "of": "offer",
    "ag": "agreement",
    "no": "disagreement",
    "bc": "backchannel",
    "re": "reaction",
    "th": "thanks",
    "ap": "apology",
    "gr": "greeting",
    "by": "goodbye",
    "fr": "fragment",
}

_FOLDER = Path(__file__).parent
_COPIES = 16
_SHARE_SWAPPED, _SHARE_UNPUNCTUATED, _SHARE_OPENED, _SHARE_HESITANT, _SHARE_RUN_ON = 0.55, 0.5, 0.3, 0.15, 0.15
_FULL_ACTS = {"statement", "yes_no_question", "open_question", "request", "offer"}
_OPENERS = {
    "en": [
        "well,",
        "so",
        "and",
        "and",
        "but",
        "uh,",
        "um,",
        "oh,",
        "I mean,",
        "you know,",
        "okay,",
        "right,",
        "yeah,",
        "erm",
    ],
    "cs": ["no,", "tak", "a", "a", "ale", "takže", "ehm,", "no a", "jako", "hele,", "jo,", "prostě"],
}
_FILLERS = {
    "en": ["uh,", "um,", "er", "you know,", "like,", "sort of"],
    "cs": ["eee,", "jako", "prostě", "vlastně", "no,"],
}

# A bag of words cannot see what an utterance opens with, or how short it is. The text has no capitals or accents.
_LEAD_IN = r"^\W*(?:(?:well|so|and|but|then|now|oh|okay|right|yeah|uh|um|er|erm|no|tak|takze|a|ale|ehm|hele|jo)\W+)*"
_OPENINGS = {
    "an auxiliary": r"(?:do|does|did|is|are|was|were|have|has|can|could|will|would|should|am)(?:n't)? "
    r"(?:you|i|we|he|she|they|it|that|this|there|your)",
    "a question word": r"(?:what|where|when|why|who|whose|which|how|co|kde|kdy|kdo|proc|jak|kam|odkud|kudy|kolik)",
    "which": r"(?:\w{1,2} )?(?:jak|kter)(?:y|a|e|ou|em|ych)",
    "the speaker": r"(?:i|we|my|our|ja|muj|moje)",
    "a third person": r"(?:he|she|they|it|that|there|the|this|on|ona|oni|ono|to|tam|tady)",
    "you": r"(?:you|vy|ty)",
    "a promise": r"(?:i'll|we'll|i will|let me|shall i|muzu|mohu)",
    "an order": r"(?:you )?(?:go|come|turn|take|keep|put|move|follow|try|"
    r"let's|please|just|make|give|tell|wait|draw|head)",
    "a Czech order": r"\w+(?:[^aei]te|ejte|[^aei]me|ej|uj)",
    "a Czech verb of you": r"(?:\w+(?:ate|ite|ete|as|is|es)|jste|jsi|\w+l[aiy]? (?:jste|jsi))",
    "yes": r"(?:yes|yeah|yep|ano|jo)",
    "no": r"(?:no|not|nope|ne)",
}
_PATTERNS = {
    **{f"opens with {name}": rf"{_LEAD_IN}{opening}(?-u:\b)" for name, opening in _OPENINGS.items()},
    "question mark": r"\?\W*$",
    "breaks off": r"(?-u:\b)(?:and|but|so|the|i|uh|um|er|erm|because|a|ale|takze|protoze|eee|ehm)\W*$",
    "one word": r"^\W*\S+\W*$",
    "up to three words": r"^\s*\S+(?:\s+\S+){0,2}\s*$",
    "over six words": r"(?:\S+\s+){6}\S",
}
FAST_SETTINGS: dict[str, Any] = {
    "cost": 0.3,
    "epochs": 10,
    "patterns": _PATTERNS,
    "pattern_weight": 0.8,
    "meaning_weight": 0,
}


class Utterance(NamedTuple):
    speaker: str
    text: str
    act: str


def build_starter(seed: int = 0) -> Classifier:
    roles: dict[str, Any] = {"text": "text", "dialogue": "dialogue", "speaker": "speaker", "group": "source"}
    return train(training_rows(seed), "act", **roles, settings=FAST_SETTINGS, dev=check_rows(), seed=seed)


def training_rows(seed: int = 0) -> pl.DataFrame:
    """Each dialogue many times, with other utterances of the same acts in it; then each listed utterance alone."""
    chance, dialogues = random.Random(seed), []
    for language in ("en", "cs"):
        phrases = _phrases(language)
        for number, written in enumerate(_dialogues(_FOLDER / "knowledge" / f"dialogues_{language}.txt")):
            for _ in range(_COPIES):
                varied = [_varied(utterance, phrases, language, chance) for utterance in written]
                is_plain = chance.random() < _SHARE_UNPUNCTUATED
                dialogues.append((f"{language} {number}", _unpunctuated(varied) if is_plain else varied))
        for act, texts in phrases.items():
            for text in dict.fromkeys(texts):
                alone = [Utterance("A", text, act)]
                dialogues += [(text, alone), (text, _unpunctuated(alone))]
    return _table(dialogues)


def check_rows() -> pl.DataFrame:
    written = list(_dialogues(_FOLDER / "check_set.txt"))
    return _table([("check", dialogue) for dialogue in (*written, *map(_unpunctuated, written))])


def _varied(utterance: Utterance, phrases: dict[str, list[str]], language: str, chance: random.Random) -> Utterance:
    """As it might have been said: in other words, after "well", with an "uh" in it, or running on."""
    text = chance.choice(phrases[utterance.act]) if chance.random() < _SHARE_SWAPPED else utterance.text
    if utterance.act not in _FULL_ACTS:
        return utterance._replace(text=text)
    words = text.split()
    if chance.random() < _SHARE_HESITANT and len(words) > 2:
        words.insert(chance.randrange(1, len(words)), chance.choice(_FILLERS[language]))
    if chance.random() < _SHARE_OPENED:
        words.insert(0, chance.choice(_OPENERS[language]))
    if utterance.act == "statement" and chance.random() < _SHARE_RUN_ON:
        words[-1] = words[-1].rstrip(".,") + ","
        words += chance.choice(phrases["statement"]).split()
    elif utterance.act == "statement" and chance.random() < _SHARE_RUN_ON:
        words[-1] = words[-1].rstrip(".,") + ","
    return utterance._replace(text=" ".join(words))


def _unpunctuated(dialogue: list[Utterance]) -> list[Utterance]:
    """As speech recognition gives it."""
    return [utterance._replace(text=re.sub(r"[.,?!]", "", utterance.text).lower()) for utterance in dialogue]


def _table(dialogues: list[tuple[str, list[Utterance]]]) -> pl.DataFrame:
    """Speakers have no name that recurs between dialogues, so that the model takes none for a role."""
    rows = [
        (source, str(number), f"{speaker}{number}", text, act)
        for number, (source, dialogue) in enumerate(dialogues)
        for speaker, text, act in dialogue
    ]
    return pl.DataFrame(rows, ["source", "dialogue", "speaker", "text", "act"], orient="row")


def _dialogues(path: Path) -> Iterator[list[Utterance]]:
    for block in _without_comments(path).split("\n\n"):
        yield [
            Utterance(speaker, part[3:], ACTS[part[:2]])
            for speaker, turn in (line.split(": ", 1) for line in block.splitlines())
            for part in turn.split(" | ")
        ]


def _phrases(language: str) -> dict[str, list[str]]:
    by_act: defaultdict[str, list[str]] = defaultdict(list)
    for line in _without_comments(_FOLDER / "knowledge" / f"phrases_{language}.txt").splitlines():
        by_act[ACTS[line[:2]]] += line[3:].split(" | ")
    return by_act


def _without_comments(path: Path) -> str:
    return re.sub(r"(?m)^#.*\n", "", path.read_text(encoding="utf-8")).strip()
