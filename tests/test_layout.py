"""Imports point down the layers, and the three areas do not know each other."""

import ast
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "src" / "tridic"
LAYERS = [
    {"__main__"},
    {"cli"},
    {"web"},
    {"labelling"},
    {"books", "translation", "dialogue"},
    {"evaluation"},
    {"conversion", "estimator", "pipeline", "prediction", "splitting"},
    {"training"},
    {"guessing", "weights"},
    {"classifier", "examples"},
    {"hints"},
    {"hints", "one_text"},
    {"profile"},
    {"models"},
    {"text"},
    {"tables"},
    {"kernels"},
    {"arguments", "files", "http_headers", "progress", "runner"},
    {"compiling", "ray_session"},
    {"errors", "locale"},
    {"messages", "__version__"},
]
DEPTH = {part: depth for depth, parts in enumerate(LAYERS) for part in parts}
PARTS = sorted(
    {path.stem for path in [*SOURCE.glob("*.py"), *(f.parent for f in SOURCE.glob("*/__init__.py"))]} - {"__init__"}
)


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = ((prefix + alias.name).split(".") for alias in node.names)
            yield from (name[1] for name in names if name[0] == "tridic" and len(name) > 1)


@pytest.mark.parametrize("part", PARTS)
def test_imports_point_down(part):
    files = [*SOURCE.glob(f"{part}.py"), *SOURCE.glob(f"{part}/**/*.py")]
    wrong = [
        f"{file.relative_to(SOURCE)} imports {other}"
        for file in files
        for other in imported_parts(file)
        if other != part and DEPTH.get(other, -1) <= DEPTH[part]
    ]
    assert not wrong
