"""The model file: a zip of one JSON description, safetensors arrays and ONNX files. Nothing in it is pickled."""

import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import safetensors.numpy

from tridic.errors import InputError, TridicError
from tridic.files import PathLike, atomic_path
from tridic.models import JOINING_KINDS, KINDS, model_class
from tridic.models.base import Model, State
from tridic.models.trees import Nesting
from tridic.tables.roles import Roles

FORMAT_VERSION = 2
_DESCRIPTION = "tridic.json"
_ARRAYS = "arrays.safetensors"
_MOST_BYTES = 8 << 30
_MOST_EXPANSION = 200  # Times the file's size, for a model that unpacks to more than _ALWAYS_FINE bytes.
_ALWAYS_FINE = 256 << 20


def write_model(path: PathLike, own: State, model: Model[Any]) -> None:
    """Write the classifier's `own` state and the tree under it."""
    with atomic_path(path) as partial, zipfile.ZipFile(partial, "w") as archive:
        description = {"format_version": FORMAT_VERSION, **_put_state(archive, "", own)}
        description["model"] = _put_node(archive, "model/", model)
        _put(archive, _DESCRIPTION, json.dumps(description, ensure_ascii=False, indent=1).encode())


@contextmanager
def read_model(path: PathLike) -> Iterator[tuple[State, Model[Any]]]:
    """What `write_model` was given. Whatever is found amiss inside the block is reported as damage to the file."""
    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(archive, path)
            if _DESCRIPTION not in archive.namelist():
                raise InputError(
                    "not-a-model",
                    "{path} is not a tridic model; give the file that `tridic train` wrote",
                    path=str(path),
                )
            description = json.loads(archive.read(_DESCRIPTION))
            if (version := description["format_version"]) > FORMAT_VERSION:
                raise InputError(
                    "model-newer",
                    "{path} has model format {version}, newer than this tridic's; upgrade tridic",
                    path=str(path),
                    version=version,
                )
            yield _get_state(archive, "", description), _get_node(archive, "model/", description["model"], path)
    except TridicError:
        raise
    except FileNotFoundError:
        raise InputError(
            "model-file-missing", "there is no model file {path}; make one with `tridic train`", path=str(path)
        ) from None
    except (MemoryError, PermissionError, IsADirectoryError, ImportError):
        raise
    except Exception as cause:  # One flipped bit can raise nearly anything, in zipfile or in the model's own code.
        raise InputError(
            "model-damaged",
            "{path} is cut short, damaged or not a tridic model; copy it again or retrain",
            path=str(path),
        ) from cause


def _check_size(archive: zipfile.ZipFile, path: PathLike) -> None:
    packed, unpacked = (
        sum(getattr(item, size) for item in archive.infolist()) for size in ("compress_size", "file_size")
    )
    if unpacked > min(_MOST_BYTES, max(_ALWAYS_FINE, _MOST_EXPANSION * packed)):
        raise InputError(
            "model-too-large",
            "{path} unpacks to {size:.1f} GB, past the limit for a model file; retrain it",
            path=str(path),
            size=unpacked / 1e9,
        )


def _put(archive: zipfile.ZipFile, name: str, content: bytes) -> None:
    # A fixed date makes equal models equal files. Compressed, they would be half the size but slow to load.
    archive.writestr(zipfile.ZipInfo(name), content)


def _put_state(archive: zipfile.ZipFile, folder: str, state: State) -> dict[str, Any]:
    # safetensors writes an array's memory as it lies, whatever its strides say.
    arrays = {name: array if array.flags.c_contiguous else array.copy() for name, array in state.arrays.items()}
    _put(archive, folder + _ARRAYS, safetensors.numpy.save(arrays))
    for name, content in state.files.items():
        _put(archive, folder + name, content)
    return {"facts": state.facts, "files": list(state.files), "shapes": _shapes(arrays)}


def _get_state(archive: zipfile.ZipFile, folder: str, description: dict[str, Any]) -> State:
    files = {name: archive.read(folder + name) for name in description["files"]}
    arrays = safetensors.numpy.load(archive.read(folder + _ARRAYS))
    # Compiled code checks no bounds. Format 1 states no shapes.
    if description.get("shapes", _shapes(arrays)) != _shapes(arrays):
        raise ValueError(folder + _ARRAYS)
    return State(description["facts"], arrays, files)


def _shapes(arrays: Mapping[str, Any]) -> dict[str, str]:
    return {name: f"{array.dtype}{list(array.shape)}" for name, array in arrays.items()}


def _put_node(archive: zipfile.ZipFile, folder: str, model: Model[Any]) -> dict[str, Any]:
    return {
        "kind": model.kind,
        "settings": model.settings.model_dump(mode="json"),
        "roles": model.roles.model_dump(mode="json", exclude_defaults=True),
        "history": model.history,
        "nestings": [nesting.model_dump(mode="json") for nesting in model.nestings],
        **_put_state(archive, folder, model.state()),
        "children": [_put_node(archive, f"{folder}{place}/", child) for place, child in enumerate(model.children)],
    }


def _get_node(archive: zipfile.ZipFile, folder: str, node: dict[str, Any], path: PathLike) -> Model[Any]:
    if node["kind"] not in KINDS | JOINING_KINDS:
        raise InputError(
            "model-kind-newer",
            "{path} holds a model of the kind {kind!r}, unknown to this tridic; upgrade tridic",
            path=str(path),
            kind=node["kind"],
        )
    children = [_get_node(archive, f"{folder}{place}/", child, path) for place, child in enumerate(node["children"])]
    kind = model_class(node["kind"])
    model = kind(kind.settings_type(**node["settings"]), Roles(**node["roles"]), children)
    model.history = node["history"]
    model.nestings = [Nesting(**nesting) for nesting in node.get("nestings", ())]
    return model.restore(_get_state(archive, folder, node))
