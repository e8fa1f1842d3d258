"""The page of `tridic label`."""

import re
from pathlib import Path

import polars as pl
import pytest
from playwright.sync_api import expect

import tridic
from tridic.labelling import export_labels, open_session
from tridic.tables.roles import Roles
from tridic.web.guard import Access
from tridic.web.labelling_app import create_labelling_app

KATALOG = Path(__file__).parents[2] / "examples" / "katalog.csv"
MARKUP = "<img src=x onerror=alert(1)><b>x</b>"
TEXT = Roles.of(["text"])
LONG = "and so it went on for quite a while " * 30


@pytest.fixture
def labelling(serve, tmp_path):
    """Serve some rows for labelling. The answers go to `tmp_path / "db"`."""

    def start(data, labels="topic", roles=TEXT, access=None, **options):
        session = open_session(data, labels, tmp_path / "db", roles, seed=0, **options)
        return serve(create_labelling_app(session, name="data.csv", access=access))

    return start


def notes(count, text="some note"):
    return pl.DataFrame({"text": [f"{text} number {number}" for number in range(count)]})


def press(page, keys, outcome):
    for key in keys:
        page.keyboard.press(key)
    expect(page.locator("#saved")).to_contain_text(outcome)


@pytest.mark.main_flow
def test_books_are_labelled_by_keyboard_alone(visit, labelling, tmp_path):
    page = visit(labelling(KATALOG, ["textbook", "subject", "level"], None), name=None)
    page.answer("Jana")
    expect(page.locator("#guidelines")).to_contain_text("CO JE UČEBNICE")
    title = page.locator("#row h1")
    first = title.text_content()
    page.keyboard.press("a")
    page.audit()
    press(page, ["b", "Backspace", "m", "2"], "ano · Matematika a geometrie · 2. stupeň ZŠ")
    second = title.text_content()

    page.keyboard.press("ArrowLeft")
    expect(title).to_have_text(first)
    expect(page.locator("#hint")).to_contain_text("Vaše odpověď: ano · Matematika")
    page.keyboard.press("ArrowRight")
    expect(title).to_have_text(second)
    assert export_labels(tmp_path / "db").select("Název", "level").rows() == [(first, "2. stupeň ZŠ")]

    press(page, ["Control+z"], "zrušena")
    expect(title).to_have_text(first)
    press(page, ["n"], "Uloženo: ne")
    press(page, ["ArrowRight"], "Přeskočeno")
    press(page, ["a", "/", *"zemep", "Enter", "1"], "Zeměpis · 1. stupeň ZŠ")
    expect(page.locator("#labelled")).to_have_text("2")


def test_typed_classes_and_double_clicks_answer_one_row_each(visit, labelling, tmp_path):
    page = visit(labelling(notes(8)))
    expect(page.locator("#find")).to_be_focused()
    for done, name in enumerate(["nespokojeny", "spokojeny", "spok"], 1):
        page.keyboard.type(name)
        page.keyboard.press("Enter")
        expect(page.locator("#labelled")).to_have_text(str(done))
    choice = page.locator("#choices").get_by_role("button", name="nespokojeny")
    choice.click()
    expect(page.locator("#labelled")).to_have_text("4")
    choice.dispatch_event("click", {"detail": 2})  # The second of a double click, once the next row is there.
    press(page, ["ArrowRight"], "Přeskočeno")
    assert sorted(export_labels(tmp_path / "db")["topic"]) == ["nespokojeny"] * 2 + ["spokojeny"] * 2


def test_a_slow_save_swallows_no_letters_of_the_next_class(visit, labelling):
    page, held = visit(labelling(notes(3))), []
    expect(page.locator("#find")).to_be_focused()
    page.route("**/v1/answer", lambda route: held.append(route))
    page.keyboard.type("good\nba")
    expect(page.locator("#saving")).to_be_visible()
    held[0].continue_()
    expect(page.locator("#labelled")).to_have_text("1")
    expect(page.locator("#find")).to_have_value("ba")


def test_on_a_phone_with_a_token_a_lost_connection_and_a_skipped_last_row(visit, labelling):
    page = visit(labelling(notes(3, MARKUP), access=Access(token="a-long-test-token")), phone=True, locale="en-US")
    page.answer("a-wrong-token")
    expect(page.locator("dialog")).to_contain_text("wrong")
    page.answer("a-long-test-token")
    expect(page.locator("#row h1")).to_contain_text(MARKUP)
    page.locator("#find").fill("<i>new</i>")
    page.button("New class").click()
    expect(page.locator("#labelled")).to_have_text("1")
    assert page.locator("main img, main b, main i").count() == 0

    page.route("**/v1/answer", lambda route: route.abort())
    page.locator("#choices button").click()
    expect(page.locator("#toast")).to_contain_text("does not answer")
    page.audit()
    page.unroute("**/v1/answer")
    page.locator("#choices button").click()
    expect(page.locator("#labelled")).to_have_text("2")
    page.button("Skip").click()
    expect(page.locator("#row h1")).to_have_text("Finished. Skipped rows left: 1")
    table = tridic.read_table(page.download(page.button("Download the labels")))
    assert table["topic"].to_list() == ["<i>new</i>"] * 2


@pytest.mark.parametrize("phone", [False, True])
@pytest.mark.side_flow
def test_long_earlier_turns_leave_the_judged_one_in_view(visit, labelling, phone):
    talk = pl.DataFrame({"call": "1", "who": list("ABAB"), "text": [f"{n} {LONG}" for n in "abc"] + ["Right."]})
    talk = talk.with_columns(act=pl.Series(["tell", "ask", "tell", None]))
    page = visit(labelling(talk, "act", Roles.of(["text"], None, None, "call", "who")), phone=phone)
    expect(page.locator("#row h1")).to_have_text("B: Right.")
    expect(page.locator("#row h1")).to_be_in_viewport(ratio=1)
    expect(page.locator("#choices button").first).to_be_in_viewport()
    page.audit()


@pytest.mark.side_flow
def test_on_a_phone_a_long_premise_leaves_the_hypothesis_in_view(visit, labelling):
    pairs = pl.DataFrame({"premise": [LONG], "hypothesis": ["It went on."]})
    roles = Roles.of(None, None, ["premise", "hypothesis"])
    page = visit(labelling(pairs, "label", roles, choices={"label": ["yes", "no"]}), phone=True)
    expect(page.get_by_text("It went on.", exact=True)).to_be_in_viewport(ratio=1)
    page.audit()


def test_on_a_phone_the_book_stays_in_view_for_every_question(visit, labelling):
    page = visit(labelling(KATALOG, ["textbook", "subject", "level"], None), phone=True)
    page.locator("#choices").get_by_role("button", name="ano").click()
    page.locator("#choices button").last.click()
    expect(page.locator("#prompt")).to_have_text("Úroveň")
    for part in ("#row h1", "#choices button >> nth=0"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)
    page.audit()


@pytest.mark.side_flow
def test_a_row_is_freed_by_a_mended_name_and_the_waiting_page_outlasts_a_failure(visit, labelling):
    server = labelling(notes(1), choices={"topic": ["a", "b"]})
    jana = visit(server, name="Jnaa")
    expect(jana.locator("#row h1")).to_contain_text("some note")
    jana.locator("#who").click()
    with jana.expect_response("**/v1/question"):
        jana.answer("Jana")
    expect(jana.locator("#row h1")).to_contain_text("some note")

    petr = visit(server, name="Petr")
    expect(petr.locator("#row h1")).to_contain_text("označují ostatní")
    petr.route("**/v1/question", lambda route: route.abort(), times=2)
    press(jana, ["a"], "Uloženo: a")
    expect(petr.locator("#row h1")).to_have_text("Všechny řádky jsou označeny")


@pytest.mark.side_flow
def test_the_later_of_two_people_chooses_whose_answer_holds(visit, serve, tmp_path):
    session = open_session(notes(1), "topic", tmp_path / "db", TEXT, choices={"topic": ["a", "b"]})
    petr = visit(serve(create_labelling_app(session)), name="Petr")
    expect(petr.locator("#row h1")).to_contain_text("some note")
    session.release("Petr")  # As after a restart, or a long lunch.
    session.answer("Jana", session.question("Jana").key, {"topic": "a"})
    petr.keyboard.press("b")
    expect(petr.locator("dialog")).to_contain_text(re.compile("někdo jiný.*Jana"))
    petr.audit()
    petr.button("Ponechat uloženou").click()
    expect(petr.locator("#row h1")).to_have_text("Všechny řádky jsou označeny")
    assert export_labels(tmp_path / "db").select("topic", "labeller_id").rows() == [("a", "Jana")]
