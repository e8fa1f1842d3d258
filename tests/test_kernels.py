import subprocess
import sys

CALLEE = "from tridic.kernels import inlined\n\n@inlined\ndef step(x):\n    return x + {}\n"
CALLER = (
    "from tridic.callee import step\nfrom tridic.kernels import kernel\n\n@kernel\ndef run(x):\n    return step(x)\n"
)
PROGRAM = """
import sys, tridic
tridic.__path__.append(sys.argv[1])
from tridic.caller import run
print(run(0), bool(run.stats.cache_hits), "scipy.linalg" in sys.modules)
"""


def test_a_cached_kernel_loads_without_the_compiler_until_its_callee_changes(tmp_path):
    def run():
        return subprocess.check_output([sys.executable, "-B", "-c", PROGRAM, tmp_path], text=True).split()

    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "callee.py").write_text(CALLEE.format(1))
    assert run()[:2] == ["1", "False"]
    assert run() == ["1", "True", "False"]
    (tmp_path / "callee.py").write_text(CALLEE.format(2))
    assert run()[:2] == ["2", "False"]
