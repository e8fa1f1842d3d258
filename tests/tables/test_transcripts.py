import io
import json
import unicodedata

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tridic.errors import InputError
from tridic.tables import read_table, stream_table
from tridic.tables.formats import word
from tridic.tables.formats.transcripts import text_turns
from tridic.tables.roles import Roles

TURNS = [("Anna Malá", "Máte dnes otevřeno?"), ("Boris", "Ano: do pěti, přijďte v 10:30."), ("Anna Malá", "Děkuji.")]
STARTS = [3.0, 9.0, 14.0]


def each(pattern):
    return [
        pattern.format(n=n + 1, who=who, text=text, s=int(start), e=int(start) + 2)
        for n, ((who, text), start) in enumerate(zip(TURNS, STARTS, strict=True))
    ]


def read(path, *columns):
    return next(stream_table(path, expect=["text"], keep_types=True)).select(columns or ("speaker", "text")).rows()


def written(tmp_path, name, text, encoding="utf-8"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return tmp_path / name


def document(tmp_path, paragraphs=(), rows=()):
    made = docx.Document()
    for text in paragraphs:
        made.add_paragraph(text)
    table = made.add_table(0, len(rows[0])) if rows else None
    for row in rows:
        for cell, text in zip(table.add_row().cells, row, strict=True):
            cell.text = text
    made.save(tmp_path / "talk.docx")
    return tmp_path / "talk.docx"


@pytest.mark.parametrize("newline, encoding", [("\n", "utf-8"), ("\r\n", "utf-16"), ("\r\n", "cp1250")])
@pytest.mark.parametrize(
    ("name", "head", "pattern"),
    [
        ("teams.vtt", "WEBVTT\n\nNOTE x\n\n", "a1/{n}-0\n00:00:{s:02}.000 --> 00:00:{e:02}.000\n<v {who}>{text}</v>\n"),
        ("zoom.vtt", "WEBVTT\n\n", "{n}\n00:{s:02}.000 --> 00:{e:02}.000 align:start\n{who}: {text}\n"),
        ("film.srt", "", "{n}\n00:00:{s:02},000 --> 00:00:{e:02},000\n[{who}]: <i>{text}</i>\n"),
        ("no-gaps.txt", "", "{n}\n00:00:{s:02},000 --> 00:00:{e:02},000\n{who}: {text}"),
        ("before.txt", "", "[00:00:{s:02}] {who}: {text}"),
        ("after.txt", "", "{who} (0:{s:02}): {text}\n"),
        ("zoom.txt", "", "[{who}] 00:00:{s:02}\n{text}\n"),
        ("otter.txt", "", "{who}  0:{s:02}\n{text}\n"),
    ],
)
def test_timed_text_files(tmp_path, name, head, pattern, newline, encoding):
    path = written(tmp_path, name, (head + "\n".join(each(pattern))).replace("\n", newline), encoding)
    assert read(path) == TURNS
    assert read(path, "dialogue", "start") == [(name, start) for start in STARTS]


@pytest.mark.parametrize("pattern", ["{who}: {text}", "{who}:\n{text}\n", "{who}\t{text}", "{n}  {who}: {text}"])
def test_plain_text(tmp_path, pattern):
    decomposed = unicodedata.normalize("NFD", "\n".join(each(pattern)))
    assert read(written(tmp_path, "talk.txt", decomposed)) == TURNS


def test_a_wrapped_turn_stays_whole_and_a_new_paragraph_keeps_its_speaker(tmp_path):
    text = "Rozhovor\n\nA: And then he\nsaid: never.\n\nSo I left.\n\nB: Oh. #00:01:02-5#\n"
    assert read(written(tmp_path, "talk.txt", text), "speaker", "text", "end") == [
        (None, "Rozhovor", None),
        ("A", "And then he said: never.", None),
        ("A", "So I left.", None),
        ("B", "Oh.", 62.5),
    ]


def test_cues_join_into_sentences_but_not_across_speakers_or_pauses(tmp_path):
    cues = [(0, "<v A>We went\nto R&amp;D"), (1, "<v A>by bus."), (2, "<v A>And"), (3, "<v B>So"), (9, "<v B>x < y.")]
    text = "WEBVTT\n\n" + "".join(f"00:0{at}.000 --> 00:0{at}.900\n{said}\n\n" for at, said in cues)
    assert read(written(tmp_path, "a.vtt", text), "speaker", "text", "start", "end") == [
        ("A", "We went to R&D by bus.", 0, 1.9),
        ("A", "And", 2, 2.9),
        ("B", "So", 3, 3.9),
        ("B", "x < y.", 9, 9.9),
    ]


def test_subtitles_without_names_keep_every_word(tmp_path):
    cues = ["Good Morning\nto you.", "- Yes?\n- No.", "42", "Note: it rains.", "Fine."]
    text = "".join(f"{n}\n00:00:{n}0,000 --> 00:00:{n}1,000\n{said}\n\n" for n, said in enumerate(cues))
    texts = ["Good Morning to you.", "Yes?", "No.", "42", "Note: it rains.", "Fine."]
    assert read(written(tmp_path, "a.srt", text)) == [(None, text) for text in texts]


def test_short_speech_after_a_time_is_no_name(tmp_path):
    text = "[00:00.000 --> 00:03.000]  Hello there.\n[00:03.000 --> 00:05.000]  Okay\n[00:09.000 --> 00:10.000]  Yes.\n"
    assert read(written(tmp_path, "a.txt", text)) == [(None, "Hello there."), (None, "Okay"), (None, "Yes.")]


@given(
    st.lists(
        st.lists(st.sampled_from(["Yes", "no", "Okay", "At", "10:30", "x.", "Anna"]), min_size=1, max_size=3),
        min_size=2,
    )
)
def test_whatever_named_speakers_say_stays_their_text(said):
    turns = [("AB"[number % 2], " ".join(words)) for number, words in enumerate(said)]
    for pattern in ("{}: {}\n", "00:01.000 --> 00:02.000\n{}: {}\n\n", "{}\t{}\n"):
        found = text_turns("".join(pattern.format(*turn) for turn in turns), "a.txt")
        assert [(turn.speaker, turn.text) for turn in found] == turns


def test_rolling_captions_give_each_line_once(tmp_path):
    cues = [" \nso<00:00:00.500><c> today</c>", "so today\n ", "so today\nwe<00:00:02.500><c> start</c>"]
    text = "WEBVTT\n\n" + "".join(f"00:0{at}.000 --> 00:0{at}.900\n{said}\n\n" for at, said in enumerate(cues))
    assert read(written(tmp_path, "a.vtt", text), "text") == [("so today",), ("we start",)]


@pytest.mark.parametrize(
    ("whole", "speaker"),
    [
        ({"text": " Hi. " * 30_000, "segments": [{"id": 0, "start": 1.0, "end": 2.5, "text": " Hi."}]}, None),
        (
            {"segments": [{"start": 1, "end": 2.5, "text": "Hi.", "speaker": "SPEAKER_00"}], "word_segments": []},
            "SPEAKER_00",
        ),
        ({"model": {}, "transcription": [{"offsets": {"from": 1000, "to": 2500}, "text": " Hi."}]}, None),
        ({"text": "Hi.", "chunks": [{"timestamp": [1.0, 2.5], "text": " Hi."}]}, None),
    ],
)
def test_whisper(tmp_path, whole, speaker):
    path = written(tmp_path, "a.json", json.dumps(whole))
    assert read(path, "speaker", "text", "start", "end") == [(speaker, "Hi.", 1, 2.5)]


@pytest.mark.parametrize(
    ("name", "text", "columns"),
    [
        ("a.txt", "text\nRe: hello\nRe: bye\n", ["text"]),
        ("a.txt", "kind\tbody\nspam\tWin\nspam\tNow\n", ["kind", "body"]),
        ("a.csv", "Anna: hi\nPetr: ho\n", ["Anna: hi"]),
        ("a.json", '{"text": "a", "segments": [{"n": 1}]}', ["text", "segments"]),
    ],
)
def test_tables_stay_tables(tmp_path, name, text, columns):
    assert read_table(written(tmp_path, name, text), expect=["text"] * ("text" in columns)).columns == columns


@pytest.mark.parametrize(
    ("pattern", "timed"),
    [
        ("\n{who}   0:{s:02}\n{text}", True),
        ("0:0:{s}.0 --> 0:0:{e}.0\n{who}\n{text}", True),
        ("00:00:{s:02} {who}|{text}", True),
        ("{who}\t0:{s:02}|{text}", True),
        ("00:{s:02}\t{who}\t{text}", True),
        ("{who}\t{text}", False),
        ("{who}:\t{text}", False),
    ],
)
def test_word_paragraphs(tmp_path, pattern, timed):
    path = document(tmp_path, "|".join(each(pattern)).split("|"))
    assert read(path) == TURNS
    assert read(path, "start") == [(start if timed else None,) for start in STARTS]


@pytest.mark.parametrize(
    ("header", "pattern"),
    [
        ("", "{who}|0:{s:02}|{text}"),
        ("", "{n}.|{who}:|{text}"),
        ("", "0:{s:02}|{who}: {text}"),
        ("Speaker|Text", "{who}|{text}"),
        ("Čas|Replika|Mluvčí", "0:{s:02}|{text}|{who}"),
        ("Časová značka|Kdo mluví|Co říká", "0:{s:02}|{who}|{text}"),
    ],
)
def test_word_tables(tmp_path, header, pattern):
    assert read(document(tmp_path, rows=[row.split("|") for row in [header, *each(pattern)] if row])) == TURNS


def test_a_word_table_keeps_its_further_columns(tmp_path):
    rows = [("Speaker", "Text", "act"), ("A", "Hi.", "greeting"), ("", "How are you?", "question")]
    assert read(document(tmp_path, rows=rows), "speaker", "act") == [("A", "greeting"), ("A", "question")]


def test_word_is_read_as_it_is_shown(tmp_path):
    made = docx.Document()
    paragraph = made.add_paragraph("A: I ")
    for markup in ("<w:del {}><w:r><w:t>hate</w:t></w:r></w:del>", "<w:ins {}><w:r><w:t>like it</w:t></w:r></w:ins>"):
        paragraph._p.append(parse_xml(markup.format(nsdecls("w"))))
    made.add_paragraph("B: Yes.")
    made.save(tmp_path / "talk.docx")
    assert read(tmp_path / "talk.docx") == [("A", "I like it"), ("B", "Yes.")]


def test_a_picture_in_word_is_named_as_unread(tmp_path, caplog):
    made, picture = docx.Document(document(tmp_path, each("{who}: {text}"))), io.BytesIO()
    Image.new("L", (400, 200)).save(picture, "PNG")
    made.add_picture(picture)
    made.save(tmp_path / "talk.docx")
    assert read(tmp_path / "talk.docx") == TURNS
    assert "1 picture" in caplog.text


def test_refusals(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="no line with times"):
        read_table(written(tmp_path, "a.srt", "just words"))
    monkeypatch.setattr(word, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match=r"talk\.docx: the document unpacks to over"):
        read_table(document(tmp_path, ["A: hi"]))


def test_a_model_finds_its_columns_in_a_transcript_and_needs_no_dialogue_column(tmp_path):
    roles = Roles.of("said", dialogue="call", speaker="who")
    transcript = read_table(written(tmp_path, "a.txt", "A: Hi.\nB: Ho."))
    assert roles.select(transcript).row(1, named=True) == {"said": "Ho.", "call": "a.txt", "who": "B"}
    assert roles.select(read_table([{"said": "Hi."}])).row(0) == ("Hi.", None, None)
