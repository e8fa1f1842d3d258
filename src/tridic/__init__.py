"""Labels for text, Czech first. Each command of the command line is a function here."""

import os

import lazy_loader

__version__ = "0.1.0"

# These libraries call their makers unless told otherwise, and read the switch as they load. Every command, program and
# worker passes through here first, and child processes inherit the values.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # onnxruntime: usage events with a device id
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # the Hugging Face hub's client
os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")  # transformers: a service that converts old weights

# The names are listed in __init__.pyi and load on first use, so that `tridic --help` needs neither polars nor numba.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    from tridic.arguments import exported

    return exported(_load(name), name, globals())
