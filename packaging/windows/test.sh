#!/usr/bin/env bash
# The core and web tests under Wine, on the Python and the tridic of the zip. Arguments replace the list of tests.
set -euo pipefail
cd "$(dirname "$0")/../.."
tools=$PWD/build/windows/testing
"${UV:-.venv/bin/uv}" pip install -q --target "$tools" --python-platform x86_64-pc-windows-msvc --python-version 3.11 \
    --only-binary=:all: pytest hypothesis httpx openpyxl pandas pyarrow python-stdnum
[ $# -gt 0 ] || set -- packaging/windows/test_download.py tests/{cli,tables,text,labelling,web} tests/test_locale.py
# pandas brings its own NumPy, which must not stand in for the zip's.
rm -rf "$tools"/numpy*
PYTHONPATH=Z:$tools packaging/windows/wine.sh build/windows/tridic/python/python.exe \
    -m pytest -q -p no:cacheprovider "$@" </dev/null
