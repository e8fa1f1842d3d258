"""Transcripts in text files: WebVTT, SRT, Whisper's JSON and plain "Name: text"."""

import html
import json
import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

import polars as pl

from tridic.errors import InputError
from tridic.tables.columns import find_column
from tridic.tables.formats.turns import CLOCK, SENTENCE_END, Turn, find_turns, time_span

TRANSCRIPT_COLUMNS = ("dialogue", "speaker", "start", "end", "text")
SUBTITLE_SUFFIXES = (".vtt", ".srt")

_SUBTITLES = re.compile(r"\s*(?:WEBVTT\b|\d+[ \t]*[\r\n]+[\d:.,]+ ?-->)")
_CUE_TIMES = re.compile(rf"\s*({CLOCK}) ?--> ?({CLOCK})")
_VOICE = re.compile(r"<v(?:\.[^\s>]*)?\s+([^>]*)>")
_WORD_TIME = r"<\d[\d:.]*>"
_MARKUP = re.compile(rf"</?(?:[biucv]|font|lang|ruby|rt)(?:[.\s][^>]*)?>|{_WORD_TIME}|\{{\\[^}}]*\}}")
_SEGMENTS = ("segments", "transcription", "speakers", "chunks")  # OpenAI and WhisperX; whisper.cpp; Hugging Face.
_SEGMENT_LIST = re.compile(rf'"(?:{"|".join(_SEGMENTS)})"\s*:\s*\[')
_LONGEST_PAUSE = 2.0  # Seconds, within a sentence.
_SAMPLE = 20_000


def is_transcript(sample: str, suffix: str, expect: Sequence[str] = ()) -> bool:
    """Whether text that is not JSON is a transcript. A header with an `expect`ed column makes it a table."""
    if suffix in SUBTITLE_SUFFIXES or _SUBTITLES.match(sample):
        return True
    if suffix not in (".txt", ".md", ""):
        return False
    first_line = sample.lstrip().partition("\n")[0]
    first_cells = re.split(r'[\t,;|"]', first_line)
    turns = find_turns(_paragraphs(sample[:_SAMPLE]))
    if not turns or any(find_column(first_cells, name) for name in expect):
        return False
    speakers = [turn.speaker for turn in turns if turn.speaker]
    if "\t" in first_line and turns[0].start is None and speakers.count(turns[0].speaker or "") < 2:
        return False  # The header of a table with tabs.
    return sum(bool(turn.speaker) or turn.start is not None for turn in turns) > len(turns) / 2


def text_turns(text: str, name: str) -> list[Turn]:
    """The turns of subtitles or of plain text."""
    if _SUBTITLES.match(text) or PurePath(name.lower()).suffix in SUBTITLE_SUFFIXES:
        if text.strip() and not _SUBTITLES.match(text) and "-->" not in text:
            raise InputError("no-cues", "{name} has no line with times, such as 00:01.000 --> 00:04.000", name=name)
        return _whole_sentences(find_turns(_cues(text)))
    return _whole_sentences(find_turns(_paragraphs(text)))


def may_be_whisper(sample: str) -> bool:
    """Whisper puts the whole text first, so the segments may lie past the sample."""
    opens_with_text = re.fullmatch(r'\s*\{\s*"text"\s*:\s*"(?:[^"\\]++|\\.)*+\\?', sample)
    return sample.lstrip().startswith("{") and bool(opens_with_text or _SEGMENT_LIST.search(sample))


def whisper_turns(text: str, expect: Sequence[str] = ()) -> list[Turn] | None:
    """The turns of speech recognition's JSON. None for other JSON, and for segments that have `expect`ed labels."""
    try:
        whole = json.loads(text)
        segments = next(whole[key] for key in _SEGMENTS if whole.get(key) and isinstance(whole[key][0], dict))
        turns = [Turn(str(part.get("speaker") or ""), part["text"].strip(), *_seconds(part)) for part in segments]
    except (ValueError, TypeError, KeyError, AttributeError, StopIteration, RecursionError):
        return None
    if any(find_column(segments[0], name) and not find_column(TRANSCRIPT_COLUMNS, name) for name in expect):
        return None
    return _whole_sentences(find_turns(turns))


def turns_table(turns: Sequence[Turn], name: str) -> pl.DataFrame:
    """The file's name keeps the dialogues of several files apart."""
    schema = dict.fromkeys(TRANSCRIPT_COLUMNS, pl.String) | dict.fromkeys(("start", "end"), pl.Float64)
    rows = [(PurePath(name).name, turn.speaker, turn.start, turn.end, turn.text) for turn in turns]
    headers = dict.fromkeys(
        header for turn in turns for header in turn.other if not find_column(TRANSCRIPT_COLUMNS, header)
    )
    others = [pl.Series(header, [turn.other.get(header) or None for turn in turns], pl.String) for header in headers]
    return pl.DataFrame(rows, schema, orient="row").with_columns(others)


def _paragraphs(text: str) -> list[str]:
    return re.split(r"\n\s*\n", "\n".join(text.splitlines()).strip())


def _cues(text: str) -> list[str | Turn]:
    """A Turn for each voice tag, and other cues as paragraphs under their times, since they may hold "Name:"."""
    lines = text.splitlines()
    starts = [at for at, line in enumerate(lines) if _CUE_TIMES.match(line)]
    rolls = re.search(_WORD_TIME, text) is not None  # Live captions show each line again above the next.
    cues: list[str | Turn] = []
    shown: list[str] = []
    for start, stop in zip(starts, [*starts[1:], len(lines)], strict=False):
        body = lines[start + 1 : stop]
        if "" in body:  # What follows is a note or the next cue's name.
            body = body[: body.index("")]
        elif body and stop < len(lines) and body[-1].strip().isdigit():
            body.pop()
        times = " --> ".join(_CUE_TIMES.findall(lines[start])[0])
        unvoiced, *voiced = _VOICE.split("\n".join(body))
        said = [line for line in map(str.strip, _plain(unvoiced).splitlines()) if line]
        if new := [line for line in said if not (rolls and line in shown[-1:])]:
            cues.append("\n".join([times, *new]))
        shown = said or shown
        for speaker, words in zip(voiced[::2], voiced[1::2], strict=True):
            cues.append(Turn(html.unescape(speaker), _plain(words), *time_span(times)))
    return cues


def _plain(marked_up: str) -> str:
    return html.unescape(_MARKUP.sub("", marked_up))


def _seconds(segment: dict[str, Any]) -> tuple[float | None, float | None]:
    if "offsets" in segment:
        return segment["offsets"]["from"] / 1000, segment["offsets"]["to"] / 1000
    start, end = segment.get("timestamp") or (segment["start"], segment["end"])
    return start and round(float(start), 3), end and round(float(end), 3)


def _whole_sentences(turns: list[Turn]) -> list[Turn]:
    """Cues are cut to fit a screen, so one that stops in mid-sentence takes in the next.

    Text with no punctuation stays as it was cut, which is at pauses.
    """
    if sum(bool(SENTENCE_END.search(turn.text)) for turn in turns) < len(turns) / 8:
        return turns
    joined = turns[:1]
    for turn in turns[1:]:
        last = joined[-1]
        if _goes_on(last, turn):
            last.text, last.end = f"{last.text} {turn.text}", turn.end
        else:
            joined.append(turn)
    return joined


def _goes_on(last: Turn, turn: Turn) -> bool:
    if last.end is None or turn.start is None or turn.start == last.start or turn.speaker != last.speaker:
        return False
    unfinished = not SENTENCE_END.search(last.text) and last.text[-1] not in "])♪"
    return unfinished and turn.start - last.end < _LONGEST_PAUSE
