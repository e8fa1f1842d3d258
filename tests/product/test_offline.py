"""No command reaches for any address that the user did not name.

The commands run under strace in a network namespace that has only loopback, so even a failure sends nothing out.
"""

import os
import re
import shutil
import subprocess
import sys

import pytest

SWITCHES = ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY", "DISABLE_SAFETENSORS_CONVERSION")
ISOLATED = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
TRACED = ["strace", "--follow-forks", "--seccomp-bpf", "-qq", "--trace=connect,sendto,sendmsg,sendmmsg", "-o"]
COMMANDS = """
books classify examples/katalog.csv -o out.xlsx
books import feed.xml onix.xml library.mrc pages -o out.csv
books crawl shop.toml -o saved
train books.csv --label subject --model transformer:{encoder} --set epochs=1 -o out.tridic
evaluate out.tridic test.csv --report out.html
predict out.tridic shards --cluster local -o out.csv
tune books.csv --label subject --minutes 1 --trials 1 -o tuned.tridic
dialogue read rozhovory -o out.csv
translate pairs.csv --column premise --from en --to sk --engine libre --url {service} -o out.csv
"""
# The shop and the service start here, as those of the fixtures are outside the namespace.
PROGRAM = """
import pathlib, re, runpy, subprocess, sys, urllib.request
from tridic.cli import main

loopback, site = runpy.run_path(sys.argv[1]), pathlib.Path("shop.toml")
with loopback["shop"]("shop") as shop, loopback["translation_service"]() as service:
    site.write_text(re.sub(r"http://[^/]+", shop, site.read_text()))
    for line in sys.argv[3].strip().splitlines():
        try:
            main(line.format(service=service, encoder=sys.argv[2]).split())
        except SystemExit as stop:
            assert not stop.code, line

server = subprocess.Popen([sys.executable, "-m", "tridic", "serve", "--port", "0"], stderr=subprocess.PIPE, text=True)
try:
    page = next(found[0] for said in server.stderr if (found := re.search(r"http://[\\d.:]+", said)))
    urllib.request.urlopen(f"{page}/docs")
finally:
    server.terminate()
print(shop.rpartition(":")[2])
"""


def without_switches(**variables):
    kept = {name: value for name, value in os.environ.items() if name not in SWITCHES}
    return {name: value for name, value in kept.items() if not name.lower().endswith("_proxy")} | variables


def test_importing_tridic_turns_telemetry_off_before_any_library_loads():
    program = f"""
import os, sys, tridic
assert not {{"onnxruntime", "huggingface_hub", "transformers"}} & set(sys.modules)
print(*map(os.environ.get, {SWITCHES}))
"""
    assert subprocess.check_output([sys.executable, "-c", program], env=without_switches(), text=True) == "1 1 1\n"


def test_commands_reach_only_loopback(folder, tiny_encoder, tmp_path, request):
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("this system lets no user make a network namespace")
    trace, loopback = tmp_path / "trace", request.path.with_name("loopback.py")
    command = [*ISOLATED, *TRACED, trace, sys.executable, "-c", PROGRAM, loopback, tiny_encoder, COMMANDS]
    finished = subprocess.run(command, env=without_switches(TRIDIC_THREADS="1"), capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr
    reached = set(re.findall(r'_port=htons\((\d+)\), [^"}]*"([^"]+)"', trace.read_text(errors="replace")))
    assert (finished.stdout.split()[-1], "127.0.0.1") in reached  # The trace sees the crawler's own process.
    # A name server may be on loopback, but asking it shows the wish to leave.
    outside = {(port, host) for port, host in reached if port == "53" or not re.match(r"(::ffff:)?127\.|::1$", host)}
    assert outside == set()
