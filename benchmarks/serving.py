"""`tridic serve` under load, beside the usual home-made server: fastText behind a FastAPI route.

The servers are started here, on loopback. The client runs on the same machine and takes its share of the cores.
"""

import argparse
import asyncio
import json
import re
import tempfile
import time
from importlib.util import find_spec
from itertools import cycle
from pathlib import Path

import numpy as np
import polars as pl
from tasks import argument_parser, server

import tridic

TEXT, NAMES = ["title", "subtitle"], ["authors", "publisher"]
MEASURES = (
    "One row, one client: median ms",
    "One row, 32 clients: requests/s",
    "1,000 rows a request, 2 clients: rows/s",
    "One row during an upload: median ms",
    "One row during an upload: 99th percentile ms",
    "That upload, from sending to sorted: s",
)


def words(row):
    return re.sub(r"[^\w\s]", r" \g<0> ", " ".join(row[name] or "" for name in (*TEXT, *NAMES)).lower())


def serve_peer(model_file, port):
    import fasttext
    import uvicorn
    from fastapi import FastAPI

    model, app = fasttext.load_model(model_file), FastAPI()

    @app.post("/v1/predict")
    async def predict(body: dict) -> dict:
        labels, shares = model.predict([words(row) for row in body["rows"]])
        for row, label, share in zip(body["rows"], labels, shares, strict=True):
            row |= {"subject_predicted": label[0].removeprefix("__label__"), "subject_confidence": float(share[0])}
        return body

    uvicorn.run(app, port=int(port), log_level="warning")


def train_peer(table, folder):
    import fasttext

    lines = (f"__label__{row['subject'].replace(' ', '_')} {words(row)}" for row in table.iter_rows(named=True))
    (folder / "peer.txt").write_text("\n".join(lines), "utf-8")
    settings = {"dim": 50, "wordNgrams": 2, "epoch": 5, "lr": 0.5, "bucket": 200_000}
    fasttext.train_supervised(str(folder / "peer.txt"), thread=2, verbose=0, **settings).save_model(f"{folder}/peer")
    return folder / "peer"


def request(path, body=None, kind="application/json"):
    head = f"{'GET' if body is None else 'POST'} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: {kind}\r\n"
    return f"{head}Content-Length: {len(body or b'')}\r\n\r\n".encode() + (body or b"")


async def exchange(connection, message):
    """A bare client: a library's would use more of the processor than the server does."""
    reader, writer = connection
    writer.write(message)
    head = await reader.readuntil(b"\r\n\r\n")
    body = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
    assert head[9:11] == b"20", body
    return body


async def repeat(port, messages, goes_on):
    connection, seconds = await asyncio.open_connection("127.0.0.1", port), []
    while goes_on():
        started = time.perf_counter()
        await exchange(connection, next(messages))
        seconds.append(time.perf_counter() - started)
    connection[1].close()
    return seconds


async def load(port, messages, clients, seconds):
    """Each request's time, and requests per second."""
    started = time.perf_counter()
    runs = (repeat(port, messages, lambda: time.perf_counter() < started + seconds) for _ in range(clients))
    times = np.concatenate(await asyncio.gather(*runs))
    return times, len(times) / (time.perf_counter() - started)


async def upload(port, content):
    form = b'--edge\r\nContent-Disposition: form-data; name="file"; filename="big.csv"\r\n\r\n%b\r\n--edge--\r\n'
    message = request("/v1/uploads", form % content, "multipart/form-data; boundary=edge")
    connection, started = await asyncio.open_connection("127.0.0.1", port), time.perf_counter()
    status = json.loads(await exchange(connection, message))
    while status["stage"] != "done":
        assert status["stage"] != "failed", status
        await asyncio.sleep(0.15)
        status = json.loads(await exchange(connection, request(f"/v1/uploads/{status['id']}")))
    connection[1].close()
    return time.perf_counter() - started


async def measure(port, table, seconds, upload_rows):
    def requests_of(size):
        parts = (part for part in table.iter_slices(size) if part.height == size)
        return cycle([request("/v1/predict", json.dumps({"rows": part.to_dicts()}).encode()) for part in parts])

    singles, batches = requests_of(1), requests_of(1000)
    await repeat(port, batches, iter([True, False]).__next__)
    figures = [
        1000 * np.median((await load(port, singles, 1, seconds))[0]),
        (await load(port, singles, 32, seconds))[1],
        1000 * (await load(port, batches, 2, seconds))[1],
    ]
    if upload_rows:
        content = table.sample(upload_rows, with_replacement=True, seed=0).write_csv().encode()
        uploading = asyncio.create_task(upload(port, content))
        times = await repeat(port, singles, lambda: not uploading.done())
        figures += [*(1000 * np.percentile(times, [50, 99])), await uploading]
    return figures


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--seconds", type=float, default=3, help="For each measure.")
    parser.add_argument("--upload-rows", type=int, default=300_000)
    parser.add_argument("--serve-peer", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.serve_peer:
        return serve_peer(*arguments.serve_peer)
    train, test = (tridic.read_table(arguments.data / "textbooks_it" / f"{part}.csv.gz") for part in ("train", "test"))
    italian = test.select(*TEXT, *NAMES)
    czech = tridic.read_table(Path(__file__).parents[1] / "examples" / "katalog.csv")
    with tempfile.TemporaryDirectory() as name:
        folder, results, serve = Path(name), {}, ["-m", "tridic", "serve"]
        tridic.train(train, "subject", text=TEXT, names=NAMES).save(folder / "fast.tridic")
        runs = {
            "tridic, `fast`": ([*serve, "fast.tridic", "--port"], italian, arguments.upload_rows),
            "tridic, the starter": ([*serve, "--port"], pl.concat([czech] * 50), arguments.upload_rows),
        }
        if find_spec("fasttext"):
            peer = [str(Path(__file__).resolve()), "--serve-peer", str(train_peer(train, folder))]
            runs["fastText behind FastAPI"] = (peer, italian, 0)
        for title, (command, table, upload_rows) in runs.items():
            with server(*command, folder=folder) as (port, _):
                results[title] = asyncio.run(measure(port, table, arguments.seconds, upload_rows))
    print(f"| | {' | '.join(results)} |\n|---|{'---|' * len(results)}")
    for place, title in enumerate(MEASURES):
        cells = [figures[place] if place < len(figures) else None for figures in results.values()]
        shown = ["" if cell is None else f"{cell:,.{2 if cell < 100 else 0}f}" for cell in cells]
        print(f"| {title} | {' | '.join(shown)} |")


if __name__ == "__main__":
    main()
