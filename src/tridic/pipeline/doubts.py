"""Why a row is marked for review. Rows carry a doubt's code, and in `about` the one value that its sentence names."""

import polars as pl

from tridic.messages import Message
from tridic.pipeline.memory.matching import Match
from tridic.profile import Profile

_ABOUT = "\0"

UNSURE = Message("doubt-unsure", "Unsure of the {label} label.", label=_ABOUT)
MISSING = Message("doubt-missing", "The {label} is missing from the check, so it is the model's guess.", label=_ABOUT)
CONTRADICTION = Message("doubt-contradiction", "A {label} is filled in, but another label ruled it out.", label=_ABOUT)
COPIES_DISAGREE = Message("doubt-copies", "Copies of this row were checked differently; confirm which this one is.")
MAYBE_CORRECTED = Message("doubt-older-model", "This label may be a correction, or only an earlier model's answer.")
RETITLED = Message("doubt-retitled", "The title has changed from '{title}'.", title=_ABOUT)
GUESSES = {
    Match.COPY: Message("doubt-other-copy", "Another copy was checked as: {labels}.", labels=_ABOUT),
    Match.RETITLED: RETITLED,
    Match.BARE_TITLE: Message("doubt-bare-title", "Only the title matches a row checked as: {labels}.", labels=_ABOUT),
    Match.REUSED_CODE: RETITLED,
    Match.NAMESAKE: Message("doubt-namesake", "Another row with this title was checked as: {labels}.", labels=_ABOUT),
}
CHECKED_BEFORE = Message("evidence-checked", "checked before")

_DOUBTS = {
    doubt.code: doubt for doubt in (UNSURE, MISSING, CONTRADICTION, COPIES_DISAGREE, MAYBE_CORRECTED, *GUESSES.values())
}


def doubt_sentences(answers: pl.DataFrame, profile: Profile) -> pl.Series:
    """Each row's doubt in words, or null."""
    doubts = _DOUBTS | dict(profile.doubts)
    parts = {code: str(doubts[code]).partition(_ABOUT) for code in answers["doubt"].drop_nulls().unique()}
    before, after = (
        pl.col("doubt").replace_strict({code: part[side] for code, part in parts.items()}, default=None)
        for side in (0, 2)
    )
    of_a_label = pl.col("doubt").is_in([UNSURE.code, MISSING.code, CONTRADICTION.code])
    in_words = pl.col("about").replace({label: str(words) for label, words in profile.label_words.items()})
    about = pl.when(of_a_label).then(in_words).otherwise("about").fill_null("")
    return answers.select(before.cast(pl.String) + about + after.cast(pl.String)).to_series()
