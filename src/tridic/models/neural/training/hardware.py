"""Where a network trains, and in which precision."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple

import torch

from tridic.errors import InputError, UsageError
from tridic.runner import thread_count

_one_training = threading.RLock()


class Hardware(NamedTuple):
    device: str
    bf16: bool

    @property
    def is_gpu(self) -> bool:
        return self.device == "cuda"

    def autocast(self) -> AbstractContextManager[Any]:
        # Cached casts would be baked into a CUDA graph.
        return torch.autocast(self.device, torch.bfloat16, enabled=self.bf16, cache_enabled=False)


def choose_hardware(device: str = "auto", precision: str = "auto") -> Hardware:
    """bf16 only where it is native: emulated, it is several times slower than fp32."""
    has_gpu = torch.cuda.is_available()
    if device == "cuda" and not has_gpu:
        raise UsageError("gpu-missing", "PyTorch finds no GPU here; install its CUDA build, or leave out device=cuda")
    if has_gpu and device != "cpu":
        device, native = "cuda", torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        abilities = torch.cpu.get_capabilities()
        device, native = "cpu", bool(abilities.get("avx512_bf16") or abilities.get("amx_bf16"))
    return Hardware(device, native if precision == "auto" else precision == "bf16")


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
    kind = torch.bfloat16 if hardware.bf16 else torch.float32
    left, right = (torch.ones(shape, dtype=kind, device=hardware.device) for shape in ((768, 768), (768, 1536)))
    (left @ right)[0, 0].item()
    started, products = time.perf_counter(), 0
    while (spent := time.perf_counter() - started) < 0.3:
        (left @ right)[0, 0].item()
        products += 1
    return products * 2 * len(left) * right.numel() / spent
