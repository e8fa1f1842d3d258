import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tridic.labelling import export_labels


def test_serve_answers_with_the_starter_and_stops_cleanly(command, tmp_path):
    process, url = command("serve")
    assert url.startswith("http://127.0.0.1:")
    answer = httpx.post(
        f"{url}v1/predict", json={"rows": [{"title": "Chemie pro 8. ročník"}]}, timeout=60, trust_env=False
    )
    assert answer.json()["rows"][0]["subject_predicted"] == "Chemie"
    process.send_signal(signal.SIGINT)
    assert (process.wait(60), process.stderr.read(), list(tmp_path.iterdir())) == (0, "", [])


def test_kill_9_loses_no_acknowledged_label_of_two_people(command, tmp_path):
    (tmp_path / "notes.csv").write_text("text\n" + "".join(f"some note number {row}\n" for row in range(2000)))
    process, url = command("label", "notes.csv", "--label", "topic", "--text", "text", "--choice", "a", "--choice", "b")
    acknowledged, enough = [], threading.Event()

    def label(name):
        with httpx.Client(base_url=url, timeout=60, trust_env=False) as client, pytest.raises(httpx.TransportError):
            state = client.post("v1/question", json={"labeller": name}).json()
            while True:
                question, topic = state["question"], "ab"[len(acknowledged) % 2]
                reply = {"labeller": name, "key": question["key"], "labels": {"topic": topic}}
                state = client.post("v1/answer", json=reply).raise_for_status().json()
                acknowledged.append((question["fields"]["text"], topic, name))
                if len(acknowledged) >= 40:
                    enough.set()

    with ThreadPoolExecutor(2) as pool:
        running = pool.map(label, ["Jana", "Petr"])
        assert enough.wait(120)
        process.kill()
        list(running)
    assert set(acknowledged) <= set(
        export_labels(tmp_path / "notes.labels.sqlite").select("text", "topic", "labeller_id").rows()
    )


def test_wrong_calls_are_refused_in_one_line(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TRIDIC_TOKEN", raising=False)
    (tmp_path / "notes.csv").write_text("text\nfirst note\nsecond note\n")
    label = ("label", "notes.csv", "--port", 0, "--label", "topic")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        cases = [
            (("serve", "--host", "0.0.0.0"), 2, "needs a token"),
            (("serve", "--port", taken.getsockname()[1]), 2, "is in use"),
            (("serve", "notes.csv", "--port", 0), 3, "model"),
            (("serve", "--db", "missing/db", "--port", 0), 2, "missing"),
            ((*label, "--text", "txet"), 3, "did you mean 'text'"),
            ((*label, "--label", "mood", "--choice", "good"), 2, "which label"),
            ((*label, "--db", "notes.csv"), 3, "no label database"),
        ]
        for arguments, code, cause in cases:
            finished = cli(*arguments)
            assert finished.code == code and cause in finished.err.splitlines()[-1]
    assert [path.name for path in tmp_path.iterdir()] == ["notes.csv"]
