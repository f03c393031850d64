PYTHON ?= python3
BIN := .venv/bin

# llama.cpp is compiled once, and pip keeps the wheel. Its multimodal part is not needed.
export CMAKE_ARGS += -DLLAVA_BUILD=OFF
export CMAKE_BUILD_PARALLEL_LEVEL ?= $(shell getconf _NPROCESSORS_ONLN)

# Metal is built by default on a Mac. pip's cache does not know one build's flags from another's.
ifneq ($(shell command -v nvcc >/dev/null && nvidia-smi -L 2>/dev/null | grep ^GPU),)
CMAKE_ARGS += -DGGML_CUDA=on
INSTALL_FLAGS := --no-cache-dir
endif

.PHONY: run install engine install-train test quick lint docs

run: install
	@$(BIN)/deskmate chat --example

install: .venv/installed

# Builds llama.cpp again, for a new GPU or another processor.
engine: .venv/installed
	$(BIN)/pip install --force-reinstall --no-deps --no-cache-dir "$$($(BIN)/pip freeze | grep -i '^llama.cpp.python')"

install-train: .venv/installed
	$(BIN)/pip install --editable '.[train]'

test: .venv/installed-dev
	$(BIN)/pytest --numprocesses 3 --dist worksteal

# The tests that run no model. tests/conftest.py says how they are chosen.
quick: .venv/installed-dev
	$(BIN)/pytest -m "not slow" --numprocesses 2 --dist worksteal

# Writes the reference pages on commands and settings. A test fails while they are out of date.
docs: .venv/installed
	$(BIN)/python docs/generate.py

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || \
		{ echo "deskmate needs Python 3.11 or newer. Install it, and name it with: make PYTHON=python3.12" >&2; exit 1; }
	@for compiler in $(firstword $(CC)) $(firstword $(CXX)); do command -v $$compiler >/dev/null || \
		{ echo "No $$compiler found, and llama.cpp needs a C and C++ compiler. Install one with" \
			"'apt install build-essential' (Debian, Ubuntu) or 'xcode-select --install' (macOS)." >&2; exit 1; }; done
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@echo "Installing into .venv. The first time, this compiles llama.cpp: about 8 minutes on two cores."
	$(BIN)/pip install $(INSTALL_FLAGS) --editable .
	@touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --editable '.[dev]'
	@touch $@
