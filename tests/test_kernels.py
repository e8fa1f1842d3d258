import os
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest

from tridic.kernels import inlined, kernel
from tridic.kernels.lanes import WIDTH, any_above, load, positive_part, spread, store

CONSTANT = "FACTOR = {}\n"
CALLEE = "from tridic.kernels import inlined\n\n@inlined\ndef step(x):\n    return x + {}\n"
CALLER = """
from tridic.callee import step
from tridic.constant import FACTOR
from tridic.kernels import kernel

@kernel
def run(numbers, at):
    return step(numbers[at]) * FACTOR
"""
PROGRAM = """
import sys, numpy, tridic
tridic.__path__.append(sys.argv[1])
from tridic.caller import run
print(run(numpy.zeros(1, int), int(sys.argv[2])), "compiled" if "numba" in sys.modules else "loaded")
"""


class Pair(NamedTuple):
    table: np.ndarray
    factor: np.float32


@pytest.fixture
def run(tmp_path):
    def run(at=0, **settings):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")} | settings
        command = [sys.executable, "-B", "-c", PROGRAM, tmp_path, str(at)]
        finished = subprocess.run(command, env=environment, capture_output=True, text=True)
        return (finished.stdout or finished.stderr).splitlines()[-1]

    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "callee.py").write_text(CALLEE.format(1))
    (tmp_path / "constant.py").write_text(CONSTANT.format(10))
    return run


def test_a_cached_kernel_loads_without_numba_until_what_it_uses_changes(run, tmp_path):
    assert [run(), run()] == ["10 compiled", "10 loaded"]
    (tmp_path / "callee.py").write_text(CALLEE.format(2))
    assert run() == "20 compiled"
    (tmp_path / "constant.py").write_text(CONSTANT.format(7))
    assert [run(), run()] == ["14 compiled", "14 loaded"]


def test_damaged_code_is_compiled_again(run, tmp_path):
    run()
    (stored,) = (tmp_path / "cache").iterdir()
    stored.write_bytes(stored.read_bytes()[:-100])
    assert [run(), run()] == ["10 compiled", "10 loaded"]


def test_a_kernel_runs_with_no_folder_to_keep_it_in(run, tmp_path):
    assert run(NUMBA_CACHE_DIR=str(tmp_path / "caller.py" / "cache")) == "10 compiled"


def test_a_failed_bounds_check_raises(run):
    assert run(at=1, NUMBA_BOUNDSCHECK="1") == "IndexError: run"


@kernel
def _describe(pair, flag, large, small, out):
    out[0], out[1], out[2], out[3] = pair.table[1, 2] * pair.factor, flag, large >> np.uint64(60), small
    return -pair.table.shape[1]


@pytest.mark.parametrize("view", [np.s_[:], np.s_[::-1, 1::2]])
@pytest.mark.parametrize("dtype", [np.int16, np.float64])
def test_every_kind_of_argument_arrives(view, dtype):
    table, out = np.arange(24, dtype=dtype).reshape(3, 8)[view], np.zeros(4)
    returned = _describe(Pair(table, np.float32(0.5)), True, np.uint64(15 << 60), -2.25, out)
    assert (returned, out.tolist()) == (-table.shape[1], [table[1, 2] / 2, 1, 15, -2.25])


@kernel
def _count_up(counter):
    counter[0] += 1
    return counter[0]


def test_a_bound_kernel_keeps_its_arguments():
    count = _count_up.bind(np.zeros(1, np.int64))
    others = [np.full(1, 99) for _ in range(100)]
    assert [count(), count(), others[0][0]] == [1, 2, 99]


def test_what_a_kernel_cannot_take_or_give_is_refused():
    with pytest.raises(TypeError, match="takes no list"):
        _count_up([1])
    with pytest.raises(TypeError, match="not a whole number"):
        _count_up(np.zeros(1))


@inlined
def _mix(whole, floats, out):
    lanes = positive_part(load(whole, 1) * 2 - load(floats, 0)) / (1 + spread(3))
    store(out, 2, lanes)
    return any_above(lanes, 7)


@kernel
def _mix_compiled(whole, floats, out):
    return _mix(whole, floats, out)


@pytest.mark.parametrize("shift", [0, -5])
def test_lanes_compiled_do_what_they_do_in_numpy(shift):
    whole, floats = np.arange(shift, WIDTH + 1, dtype=np.int16), np.linspace(9, 0, WIDTH, dtype=np.float32)
    plain, compiled = np.zeros((2, WIDTH + 2), np.float32)
    assert _mix_compiled(whole, floats, compiled) == _mix(whole, floats, plain) == (shift == 0)
    assert compiled.tolist() == plain.tolist() and compiled.any()
