"""What checked labels cost: --known with many rows, and filtering, correcting and teaching on the page."""

import os
import resource
import tempfile
import time
from pathlib import Path

import httpx
import numpy as np
import polars as pl
from tasks import TRIDIC, argument_parser, print_table, run_command, server

from tridic.books.schema.labels import LEVELS, SUBJECTS
from tridic.books.starter.records import check_records


def catalogue(rows):
    """Different titles with codes, made of the starter's check titles and a number."""
    titles, random = check_records()["title"], np.random.default_rng(0)
    numbers = pl.int_range(rows, eager=True).cast(pl.String)
    picked = titles[random.integers(len(titles), size=rows)]
    return pl.DataFrame(
        {"Kód": "K" + numbers, "Název": picked + " č. " + numbers, "Cena": random.integers(500, size=rows)}
    )


def command_cost(*arguments):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds, megabytes = run_command(TRIDIC, "books", "classify", *arguments)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return [
        f"{seconds:.1f}",
        f"{after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime:.1f}",
        f"{megabytes:,.0f}",
    ]


def known(folder, rows):
    books, data, plain, earlier = catalogue(rows), *(folder / f"{name}.csv" for name in ("data", "plain", "earlier"))
    books.write_csv(data)
    books.with_columns(textbook=pl.lit("ano"), subject=pl.lit(SUBJECTS[0]), level=pl.lit(LEVELS[0])).write_csv(plain)
    results = [["none", *command_cost(data, "-o", earlier)]]
    for name, source in (("a plain table, all checked", plain), ("last week's output", earlier)):
        results.append([name, *command_cost(data, "--known", source, "-o", folder / f"after-{source.name}")])
    print_table([f"--known, {rows:,} rows", "Seconds", "CPU seconds", "MB"], results)


def page(folder, rows, corrections):
    os.environ["TRIDIC_HOME"] = str(folder / "home")
    with server("-m", "tridic", "serve", "--port", folder=folder) as (port, _):
        client = httpx.Client(base_url=f"http://127.0.0.1:{port}/v1/", timeout=600, trust_env=False)

        def upload(table):
            path = "uploads/" + client.post("uploads", files={"file": ("a.csv", table.write_csv())}).json()["id"]
            while client.get(path).json()["stage"] not in ("done", "failed"):
                time.sleep(0.2)
            return path

        path, numbers = upload(catalogue(rows)), iter(range(rows))
        filters = {
            "the last page": {"offset": rows - 50},
            "only to review": {"review": True},
            "one subject": {"label": f"subject={SUBJECTS[0]}"},
            "a search": {"search": "pro rocnik"},
        }
        steps = {name: lambda own=own: client.get(f"{path}/rows", params=own) for name, own in filters.items()}
        correction = {"labeller": "a", "labels": {"subject": SUBJECTS[1]}}
        steps["a correction"] = lambda: client.put(f"{path}/rows/{next(numbers)}", json=correction)
        results = [[name, f"{1000 * best_time(step):,.0f}"] for name, step in steps.items()]
        client.delete(path)
        checked = catalogue(corrections).with_columns(
            subject_predicted=pl.Series(SUBJECTS).sample(corrections, with_replacement=True, seed=0)
        )
        client.delete(upload(checked))
        results.append([f"teaching {corrections} corrections", f"{1000 * best_time(lambda: teach(client), 2):,.0f}"])
    print_table([f"The page, {rows:,} rows", "Milliseconds"], results)


def teach(client):
    """And go back, so that the corrections are new again. Only the teaching is timed."""
    answer = client.post("teaching")
    client.delete("teaching")
    return answer


def best_time(step, repeats=5):
    return min(step().raise_for_status().elapsed.total_seconds() for _ in range(repeats))


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--only", choices=["known", "page"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.only != "page":
            known(Path(folder), 500_000)
        if arguments.only != "known":
            page(Path(folder), 1_000_000, 500)


if __name__ == "__main__":
    main()
