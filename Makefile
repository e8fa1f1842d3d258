PYTHON ?= python3
BIN := .venv/bin
SYSTEM_PACKAGES := tesseract-ocr tesseract-ocr-ces tesseract-ocr-deu chromium firefox-esr curl openssl strace iproute2
WINE_PACKAGES := wine wine64 gcc-mingw-w64-x86-64-win32 locales
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

.PHONY: demo test test-browsers test-install windows test-windows messages api pictures bench system

demo: .venv/.core
	mkdir -p demo
	$(BIN)/tridic books classify examples/katalog.csv -o demo/roztrideno.xlsx
	$(BIN)/tridic split examples/dotazy.csv --label oddělení -o demo
	$(BIN)/tridic train demo/train.csv --text dotaz --label oddělení -o demo/dotazy.tridic
	$(BIN)/tridic evaluate demo/dotazy.tridic demo/test.csv
	$(BIN)/tridic predict demo/dotazy.tridic demo/test.csv --explain -o demo/dotazy.xlsx

test: .venv/.all .venv/axe.min.js system
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -q -n 2 --dist loadfile

test-browsers: .venv/.all .venv/axe.min.js system
	TRIDIC_ALL_BROWSERS=1 $(BIN)/pytest -q tests/web/test_browser_*.py

test-install: .venv/.all system
	$(BIN)/pytest -q -m install

windows: .venv/.uv
	$(BIN)/python packaging/windows/build.py

test-windows: SYSTEM_PACKAGES := $(WINE_PACKAGES)
test-windows: windows system
	packaging/windows/test.sh

messages: .venv/.core
	$(BIN)/python scripts/update_messages.py

api: .venv/.all
	$(BIN)/python scripts/api_reference.py

pictures: .venv/.all system
	$(BIN)/python scripts/take_pictures.py

bench: .venv/.bench
	$(BIN)/python benchmarks/linear.py
	$(BIN)/python benchmarks/one_text.py
	$(BIN)/python benchmarks/command.py

system:
	@dpkg -s $(SYSTEM_PACKAGES) >/dev/null 2>&1 || \
		{ $(SUDO) apt-get update -q && $(SUDO) apt-get install -y -q --no-install-recommends $(SYSTEM_PACKAGES); }

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	$(BIN)/python -m compileall -q src
	touch $@

.venv/.uv: | $(BIN)/python
	$(BIN)/pip install -q "uv>=0.9"
	touch $@

# Debian's npm conflicts with other builds of Node.js, so it is installed only where there is none.
.venv/axe.min.js: | $(BIN)/python
	$(if $(shell command -v npm),,$(MAKE) system SYSTEM_PACKAGES=npm)
	cd .venv && tar -xzf "$$(npm pack --silent --no-update-notifier axe-core@4.14.0)" --strip-components=1 package/axe.min.js

# PyTorch goes first and pinned: left to the resolver, it may bring gigabytes of CUDA libraries.
.venv/.all: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q torch==2.13.0
	$(BIN)/pip install -q -e ".[all,dev]"
	$(BIN)/python -m compileall -q src
	touch $@

.venv/.bench: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e ".[bench]"
	$(BIN)/python -m compileall -q src
	touch $@
