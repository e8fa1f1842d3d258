#!/usr/bin/env bash
# The core and web tests under Wine, on the Python and the tridic of the zip. Arguments replace the list of tests.
set -euo pipefail
cd "$(dirname "$0")/../.."
tools=$PWD/build/windows/testing
"${UV:-.venv/bin/uv}" pip install -q --target "$tools" --python-platform x86_64-pc-windows-msvc --python-version 3.11 \
    --only-binary=:all: pytest hypothesis httpx openpyxl pandas pyarrow python-docx
# Left out: tests that need named pipes, signals, a browser, the runtime extra, or a second compiling of the kernels.
[ $# -gt 0 ] || set -- packaging/windows/test_download.py tests/{cli,pipeline,tables,text,labelling,web} \
    tests/test_{files,locale,one_text,stored_models}.py --ignore-glob='*test_browser_*' --ignore=tests/web/test_openapi.py \
    -k 'not (and_pipes or stops_cleanly or format1-cnn or within_bounds)'
# These come with the tools, and must not stand in for those of the zip.
rm -rf "$tools"/{numpy,lxml}*
PYTHONPATH=Z:$tools packaging/windows/wine.sh build/windows/tridic/python/python.exe \
    -m pytest -q --tb=short -p no:cacheprovider "$@" </dev/null
