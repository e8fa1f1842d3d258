"""From the paragraphs of a typed transcript to its turns, with their speakers and times."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle, pairwise

CLOCK = r"\d{1,3}:\d{1,2}(?::\d{1,2})?(?:[.,-]\d{1,3})?"
TIME = rf"[\[(#]?{CLOCK}(?: ?(?:-->|[-–]) ?{CLOCK})?[\])#]?"
DASH = re.compile(r"(?:[-–—―]{1,2}|>>)(?: |(?=[^\W\d]))")
DASH_SPEAKERS = ("A", "B")
SENTENCE_END = re.compile(r"[.?!…][\"'“”«»)\]]*$")

_NAME = r"[^\W\d_][\w.'’@/&#-]{0,39}(?:,? [\w(#|–-][\w.'’@/()-]{0,29}){0,5}?"
_WHO = rf"(?:(?P<before>{TIME})[ \t]*(?:[-–] )?)?\[?(?P<name>{_NAME})\]?(?:[ \t]*(?P<after>(?<![\w:]){TIME}))?"
_LAYOUTS = {  # Left for `re` to compile when needed, since every command imports this.
    "colon": rf"{_WHO} ?:(?:\s+|$|(?=[^\W\d_]))(?P<text>.*)",
    "tab": rf"{_WHO} *\t\s*(?P<text>.+)",
    "heading": rf"{_WHO}(?P<text>)",
}
_OPENING_TIME = re.compile(rf"(?=[\[(#]|{CLOCK}(?:$|\t| ?-->)|\d+:\d\d:\d\d)({TIME})(?:\s+|$)")
_CLOSING_TIME = re.compile(rf"\s*#({CLOCK})#$")  # As f4 and easytranscript write it.
_LINE_NUMBER = re.compile(r"[(\[]?(\d{1,5})[.):\]]?\s+(?=\S)")
_WRAPPED_LINE = 45  # Characters; no one wraps text narrower.
_MOST = 0.8
_HEADERS = {
    "speaker": r"speakers?|name|who|person|participant|role|mluvčí|řečník|jméno|kdo|osoba|účastník|sprecher",
    "text": r"text|utterance|transcript\w*|speech|content|turn|dialog(ue)?|replika|promluva|výpověď|přepis|obsah",
    "time": r"time\w*( ?stamp| ?code)?|start|end|from|to|čas|začátek|konec|od|do|zeit",
}


@dataclass
class Turn:
    """`start` and `end` are seconds. `other` holds the further cells of a table's row, by their headers."""

    speaker: str | None
    text: str
    start: float | None = None
    end: float | None = None
    other: dict[str, str] = field(default_factory=dict)
    paragraph: int = 0  # The place of the paragraph in which it begins.


@dataclass
class _Line:
    """`label` is the line read as a speaker and what follows, if it can be read so."""

    text: str
    paragraph: int
    opens_paragraph: bool
    label: Turn | None = None
    layout: str = ""


def find_turns(paragraphs: Sequence[str | Turn]) -> list[Turn]:
    """A paragraph may have several lines. One that is a Turn already only gets its place and a missing speaker."""
    lines = _lines(paragraphs)
    _keep_true_labels(lines)
    given = [replace(turn, paragraph=at) for at, turn in enumerate(paragraphs) if isinstance(turn, Turn)]
    turns = sorted([*given, *_join_lines(lines, wraps=len(paragraphs) > 1)], key=lambda turn: turn.paragraph)
    speaker = None
    for turn in turns:
        # A speaker goes on until the next is named. An empty name is a speaker who is not known.
        speaker = speaker if turn.speaker is None else turn.speaker
        turn.speaker, turn.text = tidy(speaker or "") or None, tidy(turn.text)
    return [turn for turn in turns if turn.text]


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def time_span(text: str | None) -> tuple[float | None, float | None]:
    """The seconds of "1:05", "[00:01:05.5]" or "1:05 --> 1:09"."""
    clocks = re.findall(r"(\d+(?::\d+)+)(?:[.,](\d+)|-(\d+)(?![\d:]))?", text or "")
    seconds = [
        sum(int(part) * 60**place for place, part in enumerate(reversed(whole.split(":"))))
        + float(f"0.{decimals or tenths}")
        for whole, decimals, tenths in clocks
    ]
    start, end = [*seconds, None, None][:2]
    return start, end


def header_role(cell: str) -> str | None:
    """One of "speaker", "text" and "time", if a table's header is a usual one for that."""
    return next((role for role, words in _HEADERS.items() if re.fullmatch(words, cell.lower().strip(" :."))), None)


def looks_like_name(name: str) -> bool:
    """One word, or words with capitals. What is in brackets, such as a role, does not count."""
    words = re.sub(r"\(.*?\)", "", name).split()
    titles = [word for word in words[:-1] if word.endswith(".")]
    return len(words) == 1 or not any(word[0].islower() for word in words if word not in titles)


def read_heading(text: str) -> Turn | None:
    """The speaker and time of a line such as "Anna Malá  0:03", which stands above what is said."""
    label = _read_label(text, "heading")
    return label if label and label.start is not None and looks_like_name(label.speaker or "") else None


def _read_label(text: str, layout: str) -> Turn | None:
    found = re.fullmatch(_LAYOUTS[layout], text)
    return Turn(found["name"], found["text"], *time_span(found["before"] or found["after"])) if found else None


def _split_lines(paragraph: str) -> list[str]:
    composed = unicodedata.normalize("NFC", paragraph).replace("\xa0", " ")
    return [line.strip() for line in composed.splitlines() if line.strip()]


def _lines(paragraphs: Sequence[str | Turn]) -> list[_Line]:
    lines = [
        _Line(text, at, number == 0)
        for at, paragraph in enumerate(paragraphs)
        if isinstance(paragraph, str)
        for number, text in enumerate(_split_lines(paragraph))
    ]
    numbers = [int(found[1]) for line in lines if (found := _LINE_NUMBER.match(line.text))]
    rising = sum(0 < later - earlier <= 10 for earlier, later in pairwise(numbers))
    all_tabbed = sum("\t" in line.text for line in lines) > _MOST * len(lines)
    for line in lines:
        if rising >= max(2, 0.5 * len(lines)) and (number := _LINE_NUMBER.match(line.text)):
            line.text = line.text[number.end() :]
        for layout in _LAYOUTS:
            label = _read_label(line.text, layout)
            # A name, a tab and a time make a heading, unless every turn follows its name so.
            if label and (layout != "tab" or all_tabbed or not re.fullmatch(TIME, label.text)):
                line.label, line.layout = label, layout
                break
    return lines


def _keep_true_labels(lines: list[_Line]) -> None:
    """Much looks like a label ("Note: it rains", "At 10:30"). The true ones are those of the file's usual layout."""
    uses = Counter(line.label.speaker for line in lines if line.label)
    headings = _headings(lines, uses)
    for above, line in pairwise(lines):
        waits_for_words = above.label and above.layout == "colon" and not above.label.text
        if waits_for_words and line.label and line.label.text and uses[line.label.speaker] == 1:
            line.label = None
    inline = [line for line in lines if line.label and line.layout != "heading"]
    spoken = sum(not re.fullmatch(TIME, line.text) for line in lines)
    if len(inline) < _MOST * spoken or len(lines) == 1:
        inline = [line for line in inline if _may_be_speaker(line, uses)]
    paragraphs = sum(line.opens_paragraph for line in lines)
    recurring = sum(uses[line.label.speaker] > 1 for line in inline if line.label)
    if len(inline) < min(max(2, 0.2 * paragraphs), spoken) and recurring < 4:
        inline = []
    true = {id(line) for line in (headings if len(headings) > len(inline) else inline)}
    for line in lines:
        if id(line) not in true:
            line.label = None


def _may_be_speaker(line: _Line, uses: Counter[str | None]) -> bool:
    name = line.label.speaker or "" if line.label else ""
    if uses[name] > 1:
        return line.opens_paragraph or len(name.split()) <= 2 or looks_like_name(name)
    return looks_like_name(name) and (line.opens_paragraph or name[0].isupper())


def _headings(lines: list[_Line], uses: Counter[str | None]) -> list[_Line]:
    """The lines that only name who speaks next: under a time, with a time, or alone in every other place."""
    is_time = [bool(re.fullmatch(TIME, line.text)) for line in lines]
    timed, under_time, alone = [], [], []
    for at, line in enumerate(lines[:-1]):
        if not line.label or line.layout != "heading":
            continue
        name = line.label.speaker or ""
        if line.label.start is not None:
            if (looks_like_name(name) or uses[name] > 1) and not _OPENING_TIME.match(lines[at + 1].text):
                timed.append(at)
        elif looks_like_name(name) and name[0].isupper() and not SENTENCE_END.search(name):
            if at and is_time[at - 1] and not is_time[at + 1]:
                under_time.append(at)
            if uses[name] > 1:
                alone.append(at)
    if under_time and len(under_time) >= _MOST * sum(is_time):
        places = under_time
    elif len(timed) >= max(1 + (len(lines) > 5), sum(bool(_OPENING_TIME.match(line.text)) for line in lines) / 2):
        places = timed
    else:
        places = alone if len(alone) >= max(3, 0.3 * (len(lines) - sum(is_time))) else []
    # The line after a heading is speech, whatever it looks like.
    headings: list[int] = []
    for at in places:
        if not headings or at > headings[-1] + 1:
            headings.append(at)
    return [lines[at] for at in headings]


def _join_lines(lines: list[_Line], wraps: bool) -> Iterable[Turn]:
    """With `wraps`, paragraphs stand apart, so a long line within one goes on in the next."""
    named = any(line.label for line in lines)
    by_dashes = not named and sum(bool(DASH.match(line.text)) for line in lines) >= len(lines) / 3
    dash_speakers = cycle(DASH_SPEAKERS if by_dashes else [""])
    turns: list[Turn] = []
    above, is_open = "", False
    for line in lines:
        if line.label:
            turn, is_open = line.label, True
        elif time := _OPENING_TIME.match(line.text):
            turn, is_open = Turn(None, line.text[time.end() :], *time_span(time[1])), True
        elif not named and (dash := DASH.match(line.text)):
            turn, is_open = Turn(next(dash_speakers), line.text[dash.end() :]), True
        else:
            turn = Turn("" if by_dashes else None, line.text)  # Between dashes stands the narrator.
            goes_on = not line.opens_paragraph and (is_open or named or (wraps and len(above) > _WRAPPED_LINE))
            if turns and (goes_on or not turns[-1].text):
                turns[-1].text += f" {line.text}"
                above = line.text
                continue
            is_open = False
        turn.paragraph, above = line.paragraph, line.text
        if turns and turn.start is None:
            shares_cue = not line.opens_paragraph and turns[-1].end is not None
            if shares_cue or not turns[-1].text:
                turn.start, turn.end = turns[-1].start, turns[-1].end
        turns.append(turn)
    for turn in turns:
        if time := _CLOSING_TIME.search(turn.text):
            turn.text, turn.end = turn.text[: time.start()], time_span(time[1])[0]
    return turns
