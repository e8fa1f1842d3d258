"""Where a network trains, and in which precision."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple

import torch

from tridic.errors import InputError, UsageError
from tridic.models.neural.training.int16 import Int16Products
from tridic.runner import thread_count

_one_training = threading.RLock()


class Hardware(NamedTuple):
    device: str
    precision: str  # Of matrix products: fp32, bf16 or int16.

    @property
    def is_gpu(self) -> bool:
        return self.device == "cuda"

    @property
    def dtype(self) -> torch.dtype:
        """Of what a matrix product gives."""
        return torch.bfloat16 if self.precision == "bf16" else torch.float32

    @property
    def is_slow(self) -> bool:
        """Whether products cost so much here that it pays to cut a batch in pieces, and to take out its padding."""
        return not self.is_gpu and self.precision != "bf16"

    def autocast(self) -> AbstractContextManager[Any]:
        if self.precision == "int16":
            return Int16Products()
        # Cached casts would be baked into a CUDA graph.
        return torch.autocast(self.device, torch.bfloat16, enabled=self.precision == "bf16", cache_enabled=False)


def choose_hardware(device: str = "auto", precision: str = "auto") -> Hardware:
    if device == "cuda" and precision == "int16":
        raise UsageError("int16-on-gpu", "precision=int16 works only on a CPU; leave out that or device=cuda")
    has_gpu = torch.cuda.is_available()
    if device == "cuda" and not has_gpu:
        raise UsageError("gpu-missing", "PyTorch finds no GPU here; install its CUDA build, or leave out device=cuda")
    if has_gpu and device != "cpu" and precision != "int16":
        device, fastest = "cuda", "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp32"
    else:
        device, fastest = "cpu", _fastest_on_cpu()
    return Hardware(device, fastest if precision == "auto" else precision)


def _fastest_on_cpu() -> str:
    """Emulated, bf16 is several times slower than fp32. With AVX-512, fp32 has as many lanes as int16 has here."""
    abilities = torch.cpu.get_capabilities()
    if abilities.get("avx512_bf16") or abilities.get("amx_bf16"):
        return "bf16"
    return "int16" if abilities.get("avx2") and not abilities.get("avx512_f") else "fp32"


@contextmanager
def exclusive_training(seed: int) -> Iterator[None]:
    """PyTorch's random state and threads belong to the process, so trainings take turns and put them back."""
    with _one_training, torch.random.fork_rng(range(torch.cuda.device_count())):
        threads = torch.get_num_threads()
        torch.set_num_threads(thread_count() if os.environ.get("TRIDIC_THREADS") else threads)
        torch.manual_seed(seed)
        try:
            yield
        except RuntimeError as failure:
            if not isinstance(failure, torch.OutOfMemoryError) and "allocate memory" not in str(failure):
                raise
            raise out_of_memory() from failure
        finally:
            torch.set_num_threads(threads)


def out_of_memory() -> InputError:
    return InputError(
        "training-out-of-memory",
        "there is too little memory to train this model; lower --set batch_size or max_tokens, or choose a "
        "smaller model (any checkpoint is kept)",
    )


def check_memory(needed: float, hardware: Hardware) -> None:
    """Refuse what cannot fit, before the system ends the process without a word."""
    if hardware.is_gpu or not hasattr(os, "sysconf"):
        return
    if needed > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
        raise out_of_memory()


def operations_per_second(hardware: Hardware) -> float:
    """The measured speed of a matrix product of the size that an encoder computes."""
    left, right = (torch.ones(rows, 768, dtype=hardware.dtype, device=hardware.device) for rows in (768, 1536))
    with hardware.autocast():
        torch.nn.functional.linear(left, right)[0, 0].item()
        started, products = time.perf_counter(), 0
        while (spent := time.perf_counter() - started) < 0.3:
            torch.nn.functional.linear(left, right)[0, 0].item()
            products += 1
    return products * 2 * len(left) * right.numel() / spent
