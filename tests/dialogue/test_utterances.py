import pytest

from tridic.dialogue.layout.margins import without_line_numbers, without_running_lines
from tridic.dialogue.layout.utterances import Dialogue

FULL = "this line runs on and on until it meets the right hand margin"


def turns_of(*pages):
    dialogue = Dialogue()
    for number, page in enumerate(pages):
        dialogue.add_page(page, number)
    return [(utterance.speaker, utterance.text) for utterance in dialogue.utterances]


def texts_of(*pages):
    return [text for _, text in turns_of(*pages)]


def lines_of(page):
    return [line.text for line in page.lines]


def test_gaps_part_utterances_even_after_a_full_line(set_page):
    assert texts_of(set_page(FULL, "and ends", "", FULL, "", "yes")) == [f"{FULL} and ends", FULL, "yes"]


def test_the_longest_of_evenly_spaced_lines_does_not_swallow_the_next(set_page):
    assert texts_of(set_page("yes", "", FULL, "", "no", "", "bye")) == ["yes", FULL, "no", "bye"]


def test_without_gaps_only_a_full_line_wraps(set_page):
    assert texts_of(set_page("yes", "no", FULL, "and ends", "bye")) == ["yes", "no", f"{FULL} and ends", "bye"]


def test_among_evenly_spaced_lines_names_or_full_stops_show_a_wrap(set_page):
    assert texts_of(set_page("A: yes", "", f"B: {FULL[3:]}", "", "here", "", "A: no"))[1] == f"{FULL[3:]} here"
    assert texts_of(set_page("Yes.", "", FULL, "", "here.", "", "No."))[1] == f"{FULL} here."


def test_double_spaced_prose_still_wraps(set_page):
    page = set_page(FULL, "", FULL, "", "ends", "", FULL, "", "too")
    assert texts_of(page) == [f"{FULL} {FULL} ends", f"{FULL} too"]


def test_an_indent_opens_a_paragraph_after_a_full_line(set_page):
    page = set_page(f"   {FULL[3:]}", FULL, "end.", f"   {FULL[3:]}", FULL, FULL, "   Yes.")
    assert [text[-4:] for text in texts_of(page)] == ["end.", "rgin", "Yes."]


def test_a_broken_word_is_made_whole(set_page):
    assert texts_of(set_page(FULL[:-3] + "-", "gin here"))[0].endswith("hand margin here")


@pytest.mark.parametrize(
    ("first", "second", "names"),
    [
        ("Anna: ", "Mr. Novák: ", ("Anna", "Mr. Novák")),
        ("a:", "b: ", ("a", "b")),
        ("[00:01:02] Speaker 1: ", "Speaker 2 (01:10): ", ("Speaker 1", "Speaker 2")),
        ("INT      ", "RESP     ", ("INT", "RESP")),
        ("– ", "— ", ("A", "B")),
    ],
)
def test_speakers(set_page, first, second, names):
    page = set_page(f"{first}hello", f"{second}at 10:30", f"{first}fine", f"{second}bye")
    assert turns_of(page) == list(zip(names * 2, ["hello", "at 10:30", "fine", "bye"], strict=True))


def test_a_colon_or_dash_inside_a_turn_is_no_speaker(set_page):
    page = set_page(f"A: {FULL[3:]}", f"said: {FULL[6:]}", "– and so on", "B: yes")
    assert turns_of(page) == [("A", f"{FULL[3:]} said: {FULL[6:]} – and so on"), ("B", "yes")]
    assert turns_of(set_page("Hello.", "", "Note: it rains.", "", "Bye."))[1] == (None, "Note: it rains.")


def test_an_unsure_name_is_taken_for_the_frequent_one(set_page):
    page = set_page(*["Anna: yes", "b: no"] * 3, "Anma: so", "6: oh", "Hanna: hi")
    for line in page.lines[6:8]:
        line.words[0] = line.words[0]._replace(confidence=0.6)
    assert turns_of(page)[6:] == [("Anna", "so"), ("b", "oh"), ("Hanna", "hi")]


def test_a_name_may_stand_above_its_turn(set_page):
    assert turns_of(set_page("Anna:", "Hello.", "", "Petr:", "Hi.")) == [("Anna", "Hello."), ("Petr", "Hi.")]


def test_a_turn_runs_over_a_page_break(set_page):
    first, second = set_page("A: Hello.", f"B: {FULL[3:]}", top=950), set_page("and ends.", "A: Yes.")
    assert turns_of(first, second) == [("A", "Hello."), ("B", f"{FULL[3:]} and ends."), ("A", "Yes.")]
    assert texts_of(set_page(FULL, "yes", top=950), set_page("no")) == [f"{FULL} yes", "no"]


def test_a_last_page_of_one_paragraph_wraps_as_narrowly_as_the_page_before(set_page):
    narrow = FULL[:33]
    first = set_page("Yes.", "", narrow, narrow, narrow, narrow, "ends.", "", "No.")
    assert texts_of(first, set_page(narrow, "too."))[-1] == f"{narrow} too."


def test_sentences_keep_their_speaker_and_their_own_box(set_page):
    dialogue = Dialogue()
    dialogue.add_page(set_page("A: Dr. Smith came. Did he? Yes!", "B: No."), 0)
    sentences = list(dialogue.utterances[0].sentences("en"))
    assert [(part.speaker, part.text) for part in sentences] == [
        ("A", "Dr. Smith came."),
        ("A", "Did he?"),
        ("A", "Yes!"),
    ]
    assert sentences[1].boxes()[0][::2] == (290, 360)


def test_line_numbers_go_and_spoken_numbers_stay(set_page):
    assert lines_of(without_line_numbers(set_page("1  yes", "2  no", "a  so", "4  20 pounds"), False)) == [
        "yes", "no", "so", "20 pounds"
    ]  # fmt: skip
    every_fifth = set_page("5   one", *["    more"] * 4, "10  two")
    assert lines_of(without_line_numbers(every_fifth, False)) == ["one", *["more"] * 4, "two"]
    for spoken in (set_page("how much", "20 pounds", "pardon", "25 pounds", "fine"), set_page("1 night", "2 nights")):
        assert lines_of(without_line_numbers(spoken, False)) == lines_of(spoken)


def test_running_heads_and_page_numbers_go(set_page):
    def page(number, text):
        return set_page(f"{' ' * 30}Interview with Anna", "", text, "yes", "", f"{' ' * 30}- {number} -", top=60)

    body, left_out = without_running_lines(page(1, "hello"), [page(2, "bye")])
    assert (lines_of(body), left_out) == (["hello", "yes"], ["Interview with Anna"])


def test_a_greeting_on_every_page_and_a_spoken_number_stay(set_page):
    page = set_page("good morning to you", "", "how many", "", "yes", "", "42")
    assert lines_of(without_running_lines(page, [page, page])[0]) == lines_of(page)
