import email.utils
import logging
import os
import threading
import time
from pathlib import Path

import httpx
import pytest

from tridic.errors import ServiceError, UsageError
from tridic.translation.engines import backoff, service

every_service = pytest.mark.parametrize("engine", ["lindat", "google", "deepl", "libre"])
MANY = [f"Dog {number} isn't here. It ran & hid <b>." for number in range(450)]


def swapped(texts):
    return [text.swapcase() for text in texts]


def translations(result):
    return result.table["text_cs"].to_list()


@every_service
def test_each_distinct_text_is_sent_once_in_batches(run, server, engine):
    texts = MANY + MANY[::-1]
    assert translations(run(texts, engine)) == swapped(texts)
    assert sorted(server.billed) == sorted(MANY)
    assert len(server.requests) <= 9
    assert translations(run(texts, engine)) == swapped(texts)
    assert len(server.billed) == len(MANY)


@every_service
def test_long_cells_stay_within_the_limits(run, server, engine):
    texts = ["Příliš žluťoučký kůň úpěl. " * 6_000 + "Konec", *(f"{n} " + "𝒜漢" * 2_000 for n in range(30))]
    assert translations(run(texts, engine)) == swapped(texts)
    assert len(server.paths) == len(server.requests)


@every_service
@pytest.mark.parametrize("status", [429, 500, 502, 503, 529])
def test_passing_failures_are_retried(run, server, http_error, engine, status):
    server.fail(None, *[http_error(status, headers={"Retry-After": "0"})] * 4)
    assert translations(run(MANY, engine)) == swapped(MANY)
    assert sorted(server.billed) == sorted(MANY)


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured(run, server, http_error, as_date):
    earliest = int(time.time()) + 1 if as_date else time.time() + 0.2
    header = email.utils.formatdate(earliest, usegmt=True) if as_date else "0.2"
    server.fail(http_error(429, headers={"Retry-After": header}))
    assert translations(run(["Hi"])) == ["hI"]
    assert time.time() >= earliest - 0.01
    assert len(server.requests) == 2


def test_a_wait_of_many_hours_stops_the_run(run, server, http_error):
    server.fail(http_error(429, headers={"Retry-After": "86400"}))
    with pytest.raises(ServiceError, match=r"asks to wait 24\.0 hours"):
        run(["Hi"])


def test_googles_limit_by_the_minute_is_waited_out(run, server, http_error):
    server.fail(http_error(403, "User Rate Limit Exceeded"))
    assert translations(run(["Hi"], "google")) == ["hI"]


@every_service
def test_a_reply_slower_than_the_timeout_is_asked_for_again(run, server, monkeypatch, engine):
    monkeypatch.setattr(service, "TIMEOUT", httpx.Timeout(10, read=0.1))
    finished = threading.Event()
    server.before = lambda number, texts: number == 1 and finished.wait(30)
    assert translations(run(["One", "Two"], engine)) == ["oNE", "tWO"]
    assert len(server.requests) >= 2
    finished.set()


def test_a_server_too_slow_for_whole_batches_gets_smaller_ones(run, server, monkeypatch):
    monkeypatch.setattr(service, "TIMEOUT", httpx.Timeout(10, read=0.1))
    monkeypatch.setattr(backoff, "LEAST_PATIENCE", 0)
    finished = threading.Event()
    server.before = lambda number, texts: len(texts) > 10 and finished.wait(30)
    assert translations(run(MANY[:150], "libre")) == swapped(MANY[:150])
    assert [len(texts) for texts in server.requests if len(texts) > 10] == [50, 25, 13]
    finished.set()


@every_service
def test_replies_out_of_order_land_in_their_rows(run, server, engine):
    overtaken = threading.Event()
    server.before = lambda number, texts: overtaken.wait(30) if number == 2 else number > 2 and overtaken.set()
    assert translations(run(MANY, engine)) == swapped(MANY)


@pytest.mark.parametrize("engine, status, message", [("deepl", 456, ""), ("google", 403, "Daily Limit Exceeded")])
def test_a_spent_quota_stops_the_run_and_the_next_pays_only_for_the_rest(
    run, server, http_error, tmp_path, engine, status, message
):
    server.fail(None, None, http_error(status, message))
    with pytest.raises(ServiceError, match=r"the quota is spent.* of 450 texts are in the cache"):
        run(MANY, engine, output=tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())
    assert translations(run(MANY, engine)) == swapped(MANY)
    assert sorted(server.billed) == sorted(MANY)


@every_service
@pytest.mark.parametrize("reshape", [lambda texts: texts[1:], lambda texts: ["Extra", *texts]])
def test_a_miscounted_reply_is_thrown_away(run, server, engine, reshape):
    server.reshape = lambda texts: reshape(texts) if len(texts) > 3 else texts
    assert translations(run(MANY[:10], engine)) == swapped(MANY[:10])


@every_service
def test_a_service_that_always_loses_a_text_is_soon_given_up(run, server, engine):
    server.reshape = lambda texts: texts[1:]
    with pytest.raises(ServiceError, match="returned 0 texts for 1"):
        run(MANY, engine)
    assert len(server.requests) < 100


@every_service
def test_one_text_that_breaks_the_service_holds_up_no_other(run, server, http_error, engine):
    def before(number, texts):
        if MANY[5] in texts:
            raise http_error(500)

    server.before = before
    with pytest.raises(ServiceError, match=r"500.*Dog 5 isn't.*--skip-failed"):
        run(MANY[:12], engine)
    assert len(server.billed) == 11
    result = run(MANY[:12], engine, skip_failed=True)
    assert translations(result) == [*swapped(MANY[:5]), None, *swapped(MANY[6:12])]
    assert result.table["translation_flags_cs"][5] == "empty"
    server.fail()
    assert translations(run(MANY[:12], engine)) == swapped(MANY[:12])


@pytest.mark.parametrize("status, words", [(503, "answered 503"), (200, "not in the format of DeepL")])
def test_a_lasting_outage_ends_the_run(run, server, http_error, monkeypatch, status, words):
    monkeypatch.setattr(backoff, "LEAST_PATIENCE", 0.05)
    server.fail(*[http_error(status)] * 10_000)
    with pytest.raises(ServiceError, match=f"{words}.*nothing succeeded"):
        run(MANY)


def test_a_server_that_has_stopped_is_named(run, server, monkeypatch):
    monkeypatch.setattr(backoff, "LEAST_PATIENCE", 0.05)
    server.close()
    with pytest.raises(ServiceError, match=f"cannot reach DeepL at {server.url}"):
        run(["Hi"])


@every_service
@pytest.mark.parametrize("status", [302, 400, 404])
def test_other_errors_are_not_retried(run, server, http_error, engine, status):
    server.fail(http_error(status, "No such pair", {"Location": "/elsewhere"}))
    with pytest.raises(ServiceError, match=rf"answered {status} \(No such pair\); check --from"):
        run(MANY, engine)
    assert len(server.paths) == 1


def test_an_operators_limits_are_learnt(run, server):
    server.most_texts, server.most_characters = 7, 100
    texts = [*MANY[:30], " ".join(MANY[30:40]), *MANY[40:]]
    assert translations(run(texts, "libre")) == swapped(texts)
    assert len(server.paths) - len(server.requests) < 20
    assert len(server.requests) < 100


@pytest.mark.parametrize("engine", ["google", "deepl", "libre"])
def test_the_key_reaches_no_log_address_or_file(run, server, http_error, key, caplog, tmp_path, engine):
    caplog.set_level(logging.DEBUG)
    server.fail(http_error(500, f"Failed for {key}"))
    run(["Hi"], engine, output=tmp_path / "out.csv")
    files = [tmp_path / "out.csv", *Path(os.environ["TRIDIC_CACHE"]).rglob("*.sqlite*")]
    assert "Failed for [key]" in caplog.text
    assert key not in caplog.text + str(server.paths)
    assert not any(key.encode() in file.read_bytes() for file in files)


@pytest.mark.parametrize(
    "engine, variable",
    [("google", "GOOGLE_TRANSLATE_API_KEY"), ("deepl", "DEEPL_AUTH_KEY"), ("libre", "LIBRETRANSLATE_API_KEY")],
)
@pytest.mark.parametrize("wrong", ["hunter2", "hunter2\nč"])
def test_a_wrong_key_is_named_by_its_variable(run, monkeypatch, engine, variable, wrong):
    monkeypatch.setenv(variable, wrong)
    with pytest.raises((ServiceError, UsageError), match=variable) as failure:
        run(["Hi"], engine)
    assert "hunter2" not in str(failure.value)


def test_a_key_is_needed_only_to_send(run, monkeypatch):
    run(["Hi"])
    monkeypatch.delenv("DEEPL_AUTH_KEY")
    assert translations(run(["Hi"])) == ["hI"]
    assert run(["Bye"], dry_run=True).summary.characters_sent == 3
    with pytest.raises(UsageError, match="DEEPL_AUTH_KEY"):
        run(["Bye"])


@pytest.mark.parametrize(
    "engine, given, path",
    [
        ("deepl", "/", "/v2/translate"),
        ("deepl", "/v2", "/v2/translate"),
        ("google", "/language/translate/v2", "/language/translate/v2"),
        ("lindat", "/api/v2/", "/api/v2/models/en-cs"),
        ("lindat", "/api/v2/models/en-cs", "/api/v2/models/en-cs"),
        ("lindat", "/api/v2/languages/", "/api/v2/languages/"),
    ],
)
def test_the_url_may_be_the_base_or_the_endpoint(run, server, engine, given, path):
    run(["Hi"], engine, url=server.url + given)
    assert server.paths == [path]


def test_a_document_model_never_sees_two_rows_at_once(run, server):
    run(["One", "Two"], "lindat:doc-en-cs")
    assert server.requests == [["One"], ["Two"]]
    assert set(server.paths) == {"/api/v2/models/doc-en-cs"}


def test_deepl_gets_its_own_language_codes(run, server):
    run(["Olá"], source="pt-br", target="en")
    assert (server.bodies[0]["source_lang"], server.bodies[0]["target_lang"]) == ("PT", "EN-US")
